# "Detecting compositionally out-of-distribution examples" on CFQ, scaled down for a CPU.
# Departures from ../paper/ood-cfq.yaml:
# - MCD1 only, one seed, and 2,000 examples of each test set.
# - Width 96 instead of 384. The transformer has 2 + 2 layers, 4 heads and dropout 0.05; the GRU has 1 layer.
# - Plain encoders, without the three details of the authors' code that docs/tasks.md lists under `encoder`.
# - 7 epochs in batches of 64 similar lengths, at higher rates with cosine decay and no warm-up.
# - Ensembles of 3 instead of 5, and the GRUs' has the same dropout as the single GRU.
name: ood-cfq-cpu
seeds: [42]
params: {dataset: cfq}
grid: {split: [mcd1]}

stages:
  train:
    task: ood-train
    params: {dim: 96, encoder: plain, batch: 64, bucket: true, epochs: 7, warmup_epochs: 0, decay: cosine, test_examples: 2000}
    grid: {member: [0, 1, 2]}
    cases:
      - {arch: transformer, params: {layers: 2, heads: 4, dropout: 0.05, lr: 2e-3}}
      - {arch: gru, params: {layers: 1, lr: 4e-3}}

  detect:
    task: ood-detect
    tags: [ensemble]
    cases:
      - grid: {arch: [transformer, gru]}
        cases:
          - {method: single, needs: {train: {member: 0}}}
          - {method: mc_dropout, samples: 5, needs: {train: {member: 0}}}
          - {method: ensemble, ensemble: 3, needs: {train: {member: "*"}}}
      - {method: hetero_mc_dropout, samples: 5, ensemble: 1+1, needs: {train: {arch: "*", member: 0}}}
      - {method: hetero_ensemble, ensemble: 3+3, needs: {train: {arch: "*", member: "*"}}}

tables:
  table3: &detection
    caption: OOD detection on CFQ by small models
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
    metrics:
      - {name: auroc, title: AUROC, better: higher}
      - {name: auprc, title: AUPRC, better: higher}
      - {name: fpr90, title: FPR90, better: lower}
    percent: true
    spread: none

  table3_published:
    <<: *detection
    caption: OOD detection on CFQ by small models, with the published figures (ours on MCD1, theirs over MCD1-3)
    rows: [{by: method, title: Approach}, *model_and_score]
    columns: &with_their_mean [{by: split, order: [mcd1, MCD]}]
    published: ../published/ood-cfq.csv
    spread: sd
    bold: none

  table2:
    caption: Accuracy of small models on the in- and out-of-distribution test sets
    stage: detect
    where: {method: single}
    rows: [{by: arch, title: Model, labels: {transformer: TM, gru: GRU}}]
    columns: *with_their_mean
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
    caption: AUROC of small models, by the paper's scores and by further ones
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
    caption: Area under the curve of risk against coverage for small models, over both test sets
    metrics: [{name: aurc, title: AURC}]
