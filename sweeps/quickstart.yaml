# Table 1 of "Detecting compositionally out-of-distribution examples" on SCAN's length split, from small models:
# width 64 where the paper has 384, plain encoders, and ensembles of two.
name: quickstart
seeds: 2
params: {split: length}

stages:
  train:
    task: ood-train
    params: {dim: 64, encoder: plain, bucket: true, warmup_epochs: 0, decay: cosine}
    grid: {member: [0, 1]}
    cases:
      - {arch: transformer, params: {layers: 2, heads: 4, dropout: 0.05, epochs: 14, batch: 32, lr: 2e-3}}
      - {arch: gru, params: {layers: 1, epochs: 10, batch: 64, lr: 3e-3}}

  detect:
    task: ood-detect
    tags: [ensemble]
    cases:
      - grid: {arch: [transformer, gru]}
        cases:
          - {method: single, needs: {train: {member: 0}}}
          - {method: mc_dropout, samples: 5, needs: {train: {member: 0}}}
          - {method: ensemble, ensemble: "2", needs: {train: {member: "*"}}}
      - {method: hetero_mc_dropout, samples: 5, ensemble: 1+1, needs: {train: {arch: "*", member: 0}}}
      - {method: hetero_ensemble, ensemble: 2+2, needs: {train: {arch: "*", member: "*"}}}

tables:
  accuracy:
    caption: Exact-match accuracy of the single small models
    stage: detect
    where: {method: single}
    rows: [{by: arch, title: Model, labels: {transformer: TM, gru: GRU}}]
    columns: [split]
    metrics: [{name: id_accuracy, title: ID}, {name: ood_accuracy, title: OOD}]
    percent: true

  table1:
    caption: OOD detection on SCAN by small models
    stage: detect
    where: {score: [avg_entropy, sum_nll]}
    rows:
      - {by: method, hide: true}
      - by: [arch, score]
        title: Method
        missing: HE
        labels: {transformer: TM, gru: GRU, avg_entropy: avgENT, sum_nll: sumNLL}
      - {by: samples, title: MC Drop, missing: "-"}
      - {by: ensemble, title: Ensemble, missing: "-"}
    columns: [split]
    metrics:
      - {name: auroc, title: AUROC, better: higher}
      - {name: auprc, title: AUPRC, better: higher}
      - {name: fpr90, title: FPR90, better: lower}
    percent: true
