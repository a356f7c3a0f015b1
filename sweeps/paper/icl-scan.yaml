# "Towards understanding the relationship between in-context learning and compositional generalization" on SCAN:
# Table 1 and Figures 2 to 4.
# Sizes, rates, steps and label shuffling are the tasks' defaults, which are the paper's.
name: icl-scan
seeds: 5
params: {dataset: scan, form: short}
grid: {split: [mcd1, mcd2, mcd3]}
resources: {gpus: auto}

stages:
  train:
    task: icl-train
    tags: [method]
    cases:
      - {method: transformer, arch: transformer, M: 1}
      - {method: universal, arch: universal, M: 1}
      - {method: causal, arch: causal, M: 1}
      - {method: meta_icl, arch: causal, grid: {M: [10, 25, 50]}}

  # Experiments 1 and 2.
  test:
    task: icl-eval
    each: train
    params: {k: "${M - 1}"}

  # Experiment 3.
  vary_k:
    task: icl-eval
    each: {train: {method: meta_icl}}
    grid: {k: &k [1, 3, 5, 9, 12, 16, 24, 49]}
    where: k < M

  # Experiment 4. Both kinds of support are scored on the test examples that remain.
  test_support:
    task: icl-eval
    each: {train: {method: meta_icl}}
    params: {held_out: 49}
    grid: {k: *k, support: [train, held_out]}
    where: k < M

tables:
  table1: &accuracy
    caption: Sequence accuracy on SCAN, with M = 25 and k = 24 for meta-ICL
    stage: test
    where: {dataset: scan, M: [1, 25]}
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
    columns: [{by: dataset, labels: {scan: SCAN}}, {by: split, labels: {mcd1: MCD1, mcd2: MCD2, mcd3: MCD3}}]
    metrics: [{name: accuracy, title: Accuracy, better: higher}]
    published: ../published/icl-quoted.csv
    percent: true

  table1_published:
    <<: *accuracy
    caption: Sequence accuracy on SCAN, with the paper's own figures
    published: [../published/icl-quoted.csv, ../published/icl.csv]

  by_length:
    caption: Sequence accuracy on SCAN by the length of training trajectories, with the paper's own figures
    stage: test
    where: {dataset: scan, arch: causal}
    rows: [M]
    columns: [{by: split, labels: {mcd1: MCD1, mcd2: MCD2, mcd3: MCD3}}]
    metrics: [{name: accuracy, title: Accuracy}]
    published: [../published/icl.csv, ../published/icl-figure2.csv]
    percent: true

figures:
  loss: &curves
    caption: Training loss of meta-ICL
    stage: train
    where: {method: meta_icl}
    panels: [split]
    series: [M]
    x: step
    metric: {name: loss, title: Loss}
    y_includes: 0

  validation:
    <<: *curves
    caption: Validation accuracy of meta-ICL
    metric: {name: validation_accuracy, title: Validation accuracy}
    percent: true
    y_includes: [0, 100]

  figure2:
    caption: Accuracy by the length of training trajectories, with k = M - 1
    kind: bars
    stage: test
    where: {arch: causal}
    panels: [split]
    x: M
    metric: {name: accuracy, title: Accuracy}
    percent: true

  figure3:
    caption: Accuracy by the number of support examples
    stage: vary_k
    panels: [split]
    series: [M]
    x: k
    metric: {name: accuracy, title: Accuracy}
    percent: true

  figure4:
    caption: Support from held-out test examples, against support from the training set
    stage: test_support
    # As in the paper, k = 1 is left out: its base is so near 0 that it would dwarf the rest.
    where: [{support: held_out}, k > 1]
    relative_to: {support: train}
    compare: change
    panels: [split]
    series: [M]
    x: k
    metric: {name: accuracy, title: Relative improvement}
    percent: true
