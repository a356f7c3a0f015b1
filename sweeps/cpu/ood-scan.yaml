# "Detecting compositionally out-of-distribution examples" on SCAN, scaled down for a CPU.
# Departures from ../paper/ood-scan.yaml:
# - Width 64 instead of 384. The transformer has 2 + 2 layers, 4 heads and dropout 0.05; the GRU has 1 layer.
# - Plain encoders, without the three details of the authors' code that docs/tasks.md lists under `encoder`.
# - Batches of 32 similar lengths, higher rates with cosine decay and no warm-up, and other numbers of epochs.
# - 2 seeds instead of 3. Ensembles of 3 instead of 5, and the GRUs' has the same dropout as the single GRU.
name: ood-scan-cpu
seeds: [42, 87646464]

stages:
  train:
    task: ood-train
    params: &small {dim: 64, encoder: plain, batch: 32, bucket: true, warmup_epochs: 0, decay: cosine}
    grid: {split: &splits [jump, turn_left, length, mcd1, mcd2, mcd3], member: [0, 1, 2]}
    cases:
      - arch: transformer
        params: &transformer {layers: 2, heads: 4, dropout: 0.05, lr: 2e-3, epochs: "${25 if 'mcd' in split else 14}"}
      - arch: gru
        params: &gru {layers: 1, lr: 3e-3, epochs: "${25 if 'mcd' in split else 14}"}

  detect:
    task: ood-detect
    grid: {split: *splits}
    tags: [ensemble]
    cases:
      - grid: {arch: [transformer, gru]}
        cases:
          - {method: single, needs: {train: {member: 0}}}
          - {method: mc_dropout, samples: 5, needs: {train: {member: 0}}}
          - {method: ensemble, ensemble: 3, needs: {train: {member: "*"}}}
      - {method: hetero_mc_dropout, samples: 5, ensemble: 1+1, needs: {train: {arch: "*", member: 0}}}
      - {method: hetero_ensemble, ensemble: 3+3, needs: {train: {arch: "*", member: "*"}}}

  # The analyses of sections 5 and 6. The transformer with learned positions on `length` is the one trained above.
  analysis_train:
    task: ood-train
    params: *small
    cases:
      - {split: length, arch: transformer, grid: {positions: [learned, relative]}, params: *transformer}
      - {split: jump_anywhere, arch: transformer, params: *transformer}
      - {split: random, arch: transformer, params: *transformer}
      - {split: random, arch: gru, params: *gru}

  analysis:
    task: ood-detect
    each: analysis_train
    params: {method: single, lengths: true}

tables:
  table1: &detection
    caption: OOD detection on SCAN by small models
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

  table1_published: &published
    <<: *detection
    caption: OOD detection on SCAN by small models, with the published figures
    rows: [{by: method, title: Approach}, *model_and_score]
    published: ../published/ood-scan.csv
    spread: sd
    bold: none

  # The rows that `--set detect.count_end_token=true` changes.
  without_dropout:
    <<: *published
    caption: AUROC of small single models and ensembles, with the published figures
    where: {score: [avg_entropy, sum_nll], method: [single, ensemble, hetero_ensemble]}
    metrics: [{name: auroc, title: AUROC}]

  table2:
    caption: Accuracy of small models on the in- and out-of-distribution test sets
    stage: detect
    where: {method: single}
    rows: [{by: arch, title: Model, labels: {transformer: TM, gru: GRU}}]
    columns: [split]
    groups: {MCD: [mcd1, mcd2, mcd3]}
    metrics: [{name: id_accuracy, title: ID}, {name: ood_accuracy, title: OOD}]
    published: ../published/ood-scan.csv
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

  analysis:
    caption: OOD detection by small models with relative positions, "jump" in every position, or a random split
    stage: analysis
    where: {score: [avg_entropy, sum_nll]}
    rows: [split, *model_and_score, {by: positions, missing: ""}]
    metrics: [{name: auroc, title: AUROC}, {name: auprc, title: AUPRC}, {name: fpr90, title: FPR90}]
    percent: true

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

figures:
  figure1:
    caption: Lengths of small transformers' outputs on the length split
    kind: histogram
    stage: analysis
    where: {split: length}
    panels: [{by: positions, labels: {learned: Absolute positions, relative: Relative positions}}]
    series: [{by: part, labels: {id: ID, ood: OOD}}]
    x: {by: length, title: Output length}
    metric: {name: outputs, title: Outputs}
