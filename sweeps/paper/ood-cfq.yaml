# "Detecting compositionally out-of-distribution examples" on CFQ: Tables 2, 3 and 4.
# Sizes and epochs are the tasks' defaults, which are the paper's. It used one or two seeds for each split.
name: ood-cfq
seeds: [42, 87646464]
params: {dataset: cfq}
grid: {split: [mcd1, mcd2, mcd3]}
resources: {gpus: auto}

# Where the authors' code differs from the task's defaults.
x-transformer: &their_transformer
  lr: 1e-4
  init: original
  attention_dropout: false
  norm_bias: true
  output_bias: true
  embedding_norm: true
x-gru: &their_gru {memory_dropout: false}

stages:
  train:
    task: ood-train
    cases:
      - {arch: transformer, dropout: 0.25, params: *their_transformer, grid: {member: [0, 1, 2, 3, 4]}}
      - {arch: gru, dropout: 0.1, params: *their_gru, grid: {member: [0, 1, 2]}}
      # Only the GRUs' own ensemble has the higher dropout (footnote 2).
      - {arch: gru, dropout: 0.25, params: *their_gru, grid: {member: [0, 1, 2, 3, 4]}}

  detect:
    task: ood-detect
    tags: [ensemble]
    cases:
      - {method: single, arch: transformer, needs: {train: &transformer {arch: transformer, member: 0}}}
      - {method: single, arch: gru, needs: {train: &gru {arch: gru, dropout: 0.1, member: 0}}}
      - {method: mc_dropout, samples: 5, arch: transformer, needs: {train: *transformer}}
      - {method: mc_dropout, samples: 5, arch: gru, needs: {train: *gru}}
      - {method: ensemble, ensemble: 5, grid: {arch: [transformer, gru]}, needs: {train: {dropout: 0.25, member: "*"}}}
      - {method: hetero_mc_dropout, samples: 5, ensemble: 1+1, needs: {train: [*transformer, *gru]}}
      - method: hetero_ensemble
        ensemble: 3+3
        needs: {train: [{arch: transformer, member: [0, 1, 2]}, {arch: gru, dropout: 0.1, member: "*"}]}

tables:
  table3: &detection
    caption: OOD detection on CFQ
    stage: detect
    where: {score: [avg_entropy, sum_nll]}
    rows:
      - {by: method, hide: true}
      - &model_and_score
        by: [arch, score]
        title: Method
        missing: HE
        labels: {transformer: TM, gru: GRU, avg_entropy: avgENT, sum_nll: sumNLL}
      - {by: samples, title: MC Drop, missing: "No"}
      - {by: ensemble, title: Ensemble, missing: "No"}
    columns: [split]
    groups: {MCD: [mcd1, mcd2, mcd3]}
    metrics:
      - {name: auroc, title: AUROC, better: higher}
      - {name: auprc, title: AUPRC, better: higher}
      - {name: fpr90, title: FPR90, better: lower}
    percent: true
    spread: none

  table3_published:
    <<: *detection
    caption: OOD detection on CFQ, with the published figures
    rows: [{by: method, title: Approach}, *model_and_score]
    published: ../published/ood-cfq.csv
    spread: sd
    bold: none

  table2:
    caption: Accuracy on the in- and out-of-distribution test sets
    stage: detect
    where: {method: single}
    rows: [{by: arch, title: Model, labels: {transformer: TM, gru: GRU}}]
    columns: [split]
    groups: {MCD: [mcd1, mcd2, mcd3]}
    metrics: [{name: id_accuracy, title: ID}, {name: ood_accuracy, title: OOD}]
    published: ../published/ood-cfq.csv
    percent: true

  table4:
    caption: Examples in each split
    stage: train
    where: {arch: transformer, member: 0}
    rows: [split]
    metrics:
      - {name: train_size, title: Train}
      - {name: validation_size, title: Dev}
      - {name: id_test_size, title: ID test}
      - {name: ood_test_size, title: OOD test}
    spread: none

  # Beyond the paper.
  further_scores: &further
    caption: AUROC of the models, by the paper's scores and by further ones
    stage: detect
    rows:
      - {by: method, title: Approach}
      - {by: arch, title: Model, missing: HE, labels: {transformer: TM, gru: GRU}}
      - {by: score, title: Score}
    columns: [split]
    metrics: [{name: auroc, title: AUROC}]
    percent: true

  wrong_answers:
    <<: *further
    caption: Area under the curve of risk against coverage for the models, over both test sets
    metrics: [{name: aurc, title: AURC}]
