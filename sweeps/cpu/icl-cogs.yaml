# "Towards understanding the relationship between in-context learning and compositional generalization" on COGS,
# scaled down for a CPU.
# Departures from ../paper/icl-cogs.yaml:
# - One seed, 4 pre-norm layers of width 128 with 4 heads and rotary positions, and no dropout.
# - 8,000 steps instead of 150,000, in batches of 50 where M = 1, at a higher rate that warms up over 500 steps and
#   falls to 0 over the last quarter, with 300 dev examples for the curves.
# - M is 5 or 10, and Table 1 takes M = 10. It uses 20% of the test set, and experiment 3 uses 5%.
name: icl-cogs-cpu
seeds: 1
params: {dataset: cogs, split: gen, form: short}

stages:
  train:
    task: icl-train
    tags: [method]
    params: {layers: 4, dim: 128, heads: 4, norm: pre, positions: rotary, dropout: 0, lr: 2e-3, warmup_steps: 500,
             decay: late, steps: 8000, dev_examples: 300}
    cases:
      - {method: causal, arch: causal, M: 1, params: {batch: 50}}
      - {method: meta_icl, arch: causal, grid: {M: [5, 10]}}

  # Experiments 1 and 2.
  test:
    task: icl-eval
    each: train
    params: {k: "${M - 1}", test_share: 0.2}

  # Experiment 3.
  vary_k:
    task: icl-eval
    each: {train: {method: meta_icl}}
    params: {test_share: 0.05}
    grid: {k: [1, 4, 9]}
    where: k < M

  # COGS's dev set is in distribution.
  in_distribution:
    task: icl-eval
    each: train
    params: {part: dev, test_examples: 1000}

tables:
  table1: &accuracy
    caption: Sequence accuracy of small models on COGS, with M = 10 and k = 9 for meta-ICL
    stage: test
    where: {dataset: cogs, M: [1, 10]}
    rows:
      - by: method
        title: Method
        order: [transformer, universal, maml, causal, meta_icl]
        labels:
          transformer: Transformer
          universal: Universal Transformer
          maml: Transformer + MAML
          causal: Causal Transformer
          meta_icl: Causal Transformer + meta-ICL
      - {by: arch, title: Bidir, labels: {transformer: +, universal: +, causal: "-"}}
      - {by: form, title: IntRep, order: [plain, short], labels: {plain: "-", short: +}}
    columns: [{by: dataset, labels: {cogs: COGS}}, split]
    metrics: [{name: accuracy, title: Accuracy, better: higher}]
    published: ../published/icl-quoted.csv
    percent: true

  table1_published:
    <<: *accuracy
    caption: Sequence accuracy of small models on COGS, with the paper's own figures
    published: [../published/icl-quoted.csv, ../published/icl.csv, ../published/icl-figure2.csv]

  categories:
    caption: Accuracy of small models by generalisation category
    stage: test
    rows: [category]
    columns: [M]
    metrics: [{name: category_accuracy, title: Accuracy}]
    percent: true

  in_distribution:
    caption: In-distribution accuracy of small models
    stage: in_distribution
    rows: [method, M]
    metrics: [accuracy]
    percent: true

figures:
  figure2:
    caption: Accuracy of small models by the length of training trajectories, with k = M - 1
    kind: bars
    stage: test
    where: {arch: causal}
    x: M
    metric: {name: accuracy, title: Accuracy}
    percent: true

  figure3:
    caption: Accuracy of small models by the number of support examples
    stage: vary_k
    series: [M]
    x: k
    metric: {name: accuracy, title: Accuracy}
    percent: true
    y_includes: 0
