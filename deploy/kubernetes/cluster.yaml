# The pools. Their pods go to the coordinator's own namespace.
pools:
  gpu:
    gpus: 1
    cpus: 4
    memory: 16G
    max_allocations: 4
    kubernetes: {image: registry.example/my-project:1}
