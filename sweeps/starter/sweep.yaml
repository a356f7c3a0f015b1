name: sweep
command: [python3, train.py, "${args}"]   # --lr=0.1 --method=sgd --seed=0
seeds: 3
grid:
  method: [sgd, momentum]
  lr: [0.001, 0.01, 0.1]
# resources: {cpus: 1, gpus: 0.5, memory: 4G}

tables:
  main:
    caption: Error after 200 steps
    rows: [method]
    columns: [lr]
    metrics: [{name: error, better: lower}]

figures:
  training: {panels: [method], series: [lr], x: step, metric: error, y_scale: log}
