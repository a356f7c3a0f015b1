# The coordinator in a cluster. docs/guides/kubernetes.md has the steps.
namespace: sweepr
resources: [rights.yaml, coordinator.yaml]
images:
  - {name: sweepr, newName: registry.example/sweepr, newTag: latest}
# Its name carries a hash, so applying an edited file restarts the coordinator.
configMapGenerator:
  - {name: sweepr-cluster, files: [cluster.yaml]}
