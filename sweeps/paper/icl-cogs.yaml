# "Towards understanding the relationship between in-context learning and compositional generalization" on COGS:
# Table 1 and Figures 2 and 3.
# Sizes, rates and steps are the tasks' defaults, which are the paper's. Like it, the table quotes its other rows.
name: icl-cogs
seeds: 3
params: {dataset: cogs, split: gen, form: short}
resources: {gpus: auto}

stages:
  train:
    task: icl-train
    tags: [method]
    cases:
      - {method: causal, arch: causal, M: 1}
      - {method: meta_icl, arch: causal, grid: {M: [5, 10, 25]}}

  # Experiments 1 and 2.
  test:
    task: icl-eval
    each: train
    params: {k: "${M - 1}"}

  # Experiment 3.
  vary_k:
    task: icl-eval
    each: {train: {method: meta_icl}}
    params: {test_share: 0.2}
    grid: {k: [1, 4, 9, 24]}
    where: k < M

tables:
  table1: &accuracy
    caption: Sequence accuracy on COGS, with M = 25 and k = 24 for meta-ICL
    stage: test
    where: {dataset: cogs, M: [1, 25]}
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
    caption: Sequence accuracy on COGS, with the paper's own figures
    published: [../published/icl-quoted.csv, ../published/icl.csv]

  categories:
    caption: Accuracy by generalisation category
    stage: test
    rows: [category]
    columns: [M]
    metrics: [{name: category_accuracy, title: Accuracy}]
    percent: true

figures:
  figure2:
    caption: Accuracy by the length of training trajectories, with k = M - 1
    kind: bars
    stage: test
    where: {arch: causal}
    x: M
    metric: {name: accuracy, title: Accuracy}
    percent: true

  figure3:
    caption: Accuracy by the number of support examples
    stage: vary_k
    series: [M]
    x: k
    metric: {name: accuracy, title: Accuracy}
    percent: true
