# "Towards understanding the relationship between in-context learning and compositional generalization" on SCAN,
# scaled down for a CPU.
# Departures from ../paper/icl-scan.yaml:
# - 2 seeds instead of 5, no dropout, higher rates that fall to 0 over the last quarter, and the last checkpoint.
# - 2,500 steps, in batches of 50 where M = 1, with 300 dev examples for the curves.
# - The causal model has 4 layers of width 128 instead of 8 of 512, and M is 5, 10 or 25 instead of 10, 25 or 50.
# - Most meta-ICL models keep their labels (`fixed_labels`), since a small model is slow to learn from shuffled ones.
#   The one that shuffles them has width 96 and rotary positions, and takes 14,000 steps of 10 trajectories.
#   With 5 to a batch, it seldom learns to read its labels in that time.
# - Table 1 takes M = 10. Label shuffling and experiments 2 to 4 use MCD1 only.
name: icl-scan-cpu
seeds: 2
params: {dataset: scan, form: short}
grid: {split: [mcd1, mcd2, mcd3]}

stages:
  train:
    task: icl-train
    tags: [method]
    params: {dim: 128, dropout: 0, lr: 1e-3, decay: late, steps: 2500, keep: last, dev_examples: 300}
    cases:
      - {method: transformer, arch: transformer, M: 1, params: {batch: 50}}
      - {method: universal, arch: universal, M: 1, params: {batch: 50}}
      - {method: causal, arch: causal, M: 1, params: {layers: 4, batch: 50}}
      - method: fixed_labels
        arch: causal
        grid: {M: [5, 10, 25]}
        params: {layers: 4, shuffle_labels: false}
        where: M == 10 or split == 'mcd1'
      - method: meta_icl
        arch: causal
        M: 10
        params: {layers: 4, dim: 96, positions: rotary, lr: 1.25e-3, steps: 14000, batch: 10}
        where: split == 'mcd1'

  # Experiments 1 and 2.
  test:
    task: icl-eval
    each: train
    params: {k: "${M - 1}"}

  # Experiment 3.
  vary_k:
    task: icl-eval
    each: {train: {split: mcd1, method: [fixed_labels, meta_icl]}}
    grid: {k: &k [1, 3, 4, 5, 9, 12, 16, 24]}
    where: k < M

  # Experiment 4. Both kinds of support are scored on the test examples that remain.
  test_support:
    task: icl-eval
    each: {train: {split: mcd1, method: [fixed_labels, meta_icl]}}
    params: {held_out: 49}
    grid: {k: *k, support: [train, held_out]}
    where: k < M

  # Whether a model has learnt its training examples, and whether it takes the labels from its context.
  probe:
    task: icl-eval
    each: {train: {M: [1, 10]}}
    params: {part: train, test_examples: 1000}
    grid: {labels: [original, shuffled, mismatched]}
    where: labels == 'original' or method == 'meta_icl'

tables:
  table1: &accuracy
    caption: Sequence accuracy of small models on SCAN, with M = 10 and k = 9 for meta-ICL
    stage: test
    where: {dataset: scan, M: [1, 10]}
    rows:
      - by: method
        title: Method
        order: [transformer, universal, maml, causal, fixed_labels, meta_icl]
        labels:
          transformer: Transformer
          universal: Universal Transformer
          maml: Transformer + MAML
          causal: Causal Transformer
          fixed_labels: Causal Transformer + meta-ICL, labels not shuffled
          meta_icl: Causal Transformer + meta-ICL
      - {by: arch, title: Bidir, labels: {transformer: +, universal: +, causal: "-"}}
      - {by: form, title: IntRep, order: [plain, short], labels: {plain: "-", short: +}}
    columns: [{by: dataset, labels: {scan: SCAN}}, {by: split, labels: {mcd1: MCD1, mcd2: MCD2, mcd3: MCD3}}]
    metrics: [{name: accuracy, title: Accuracy, better: higher}]
    published: ../published/icl-quoted.csv
    percent: true

  table1_published:
    <<: *accuracy
    caption: Sequence accuracy of small models on SCAN, with the paper's own figures
    published: [../published/icl-quoted.csv, ../published/icl.csv, ../published/icl-figure2.csv]

  probe:
    caption: Accuracy of small models on their training examples
    stage: probe
    rows: [method, M, labels]
    columns: [split]
    metrics: [accuracy]
    percent: true

figures:
  figure2:
    caption: Accuracy of small models by the length of training trajectories, with k = M - 1
    kind: bars
    stage: test
    where: {arch: causal, split: mcd1}
    series: [method]
    x: M
    metric: {name: accuracy, title: Accuracy}
    percent: true

  figure3:
    caption: Accuracy of small models by the number of support examples
    stage: vary_k
    series: [method, M]
    x: k
    metric: {name: accuracy, title: Accuracy}
    percent: true

  figure4:
    caption: Support from held-out test examples, against support from the training set (small models)
    stage: test_support
    # As in the paper, k = 1 is left out: its base is so near 0 that it would dwarf the rest.
    where: [{support: held_out}, k > 1]
    relative_to: {support: train}
    compare: change
    series: [method, M]
    x: k
    metric: {name: accuracy, title: Relative improvement}
    percent: true
