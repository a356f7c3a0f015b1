# An unchanged argparse script, swept to a table: `sweepr run sweep.yaml`, with a python3 that has torch.
name: spirals
command: python3 train.py ${flags}
patterns:
  - 'epoch (?P<step>\d+): loss (?P<loss>\S+)'
  - 'dev accuracy (?P<dev>\S+), test accuracy (?P<test>\S+)'
seeds: 3
grid: {width: [8, 64], layer-norm: [false, true]}
random:
  samples: 3
  params: {lr: {log_uniform: [1e-3, 1e-1]}}

tables:
  main:
    caption: Test accuracy, with the rate chosen on the dev set
    rows: [layer-norm]
    columns: [width]
    metrics: [{name: test, better: higher}]
    best_of: {over: lr, by: dev, better: higher}
    percent: true

figures:
  loss: {panels: [width, layer-norm], series: [lr], x: step, metric: loss, y_scale: log}
