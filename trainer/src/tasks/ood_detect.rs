//! `ood-detect`: how well a set of trained models tells out-of-distribution examples by its own uncertainty.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sweepr_spec::Params;
use sweepr_spec::metrics::Real;
use sweepr_spec::task::ParamReader;
use sweepr_spec::value::canonical_params;
use sweepr_studies::data::{Example, Library};
use sweepr_studies::detection::Detection;
use sweepr_studies::ood::{DetectParams, KnownNgrams, NamedScores, Partition, TrainParams};
use sweepr_studies::prediction::Calibration;
use sweepr_studies::random::Stream;
use sweepr_studies::risk::{Answer, RiskCurve};
use sweepr_studies::vocabulary::{END, Pair, Token};
use tch::Device;

use super::ood_train::{ID_PART, OOD_PART};
#[allow(deprecated)]
pub use crate::detector::Verdict;
pub use crate::detector::{Detector, Member, ScoredOutput};
use crate::job::{Job, PREDICTIONS_FILE, seed_of, write_lines};
use crate::saved::{ModelCard, read_examples};

// What `sweepr predict` needs beside the models.
pub(crate) const NGRAMS_FILE: &str = "ngrams.json";
pub(crate) const CALIBRATION_FILE: &str = "calibration.json";

/// One of the job's inputs.
pub(crate) struct TrainedModel {
    params: TrainParams,
    pub card: ModelCard,
    folder: PathBuf,
}

/// What the detector made of one example.
struct Row<'a> {
    example: &'a Example,
    /// In tokens.
    length: usize,
    scores: NamedScores,
    predicted: String,
    is_correct: bool,
}

pub(super) fn run(job: &mut Job) -> Result<()> {
    job.share_cpus(1)?;
    let folders: Vec<PathBuf> = job.inputs.iter().map(|input| input.dir.clone()).collect();
    let (detector, model) = load_detector(&job.params, &folders, job.device)?;
    let Partition {
        train,
        mut validation,
        id_test,
        ood_test,
    } = partition_of(&model)?;
    let ngrams = KnownNgrams::of(train.iter().map(|row| row.input.as_str()));
    if !model.params.data.validates_in_distribution() {
        validation.clear();
    }

    let id_count = id_test.len();
    let test_count = id_count + ood_test.len();
    let examples = [id_test, ood_test, validation].concat();
    let outputs = score_all(job, &detector, &model.card.encode(&examples)?, test_count)?;
    let mut rows = Vec::new();
    for (example, output) in examples.iter().zip(outputs) {
        let predicted = model.card.output_vocabulary.decode(&output.tokens);
        let has_ended = output.tokens.last() == Some(&END);
        rows.push(Row {
            example,
            length: output.tokens.len(),
            scores: detector.name_scores(&output, ngrams.count_novel(&example.input)),
            is_correct: has_ended && model.params.data.is_correct(&predicted, &example.output),
            predicted,
        });
    }

    let (tested, validation) = rows.split_at(test_count);
    let (id, ood) = tested.split_at(id_count);
    write_predictions(&job.out, id, ood)?;
    let (source, unseen) = if validation.is_empty() {
        ("held-out training examples", id)
    } else {
        ("validation examples", validation)
    };
    let calibration = Calibration::new(source, unseen.iter().map(|row| row.scores.clone()));
    std::fs::write(
        job.out.join(CALIBRATION_FILE),
        serde_json::to_vec(&calibration)?,
    )?;
    std::fs::write(job.out.join(NGRAMS_FILE), serde_json::to_vec(&ngrams)?)?;

    for score in calibration.scores.keys() {
        report_detection(job, score, id, ood)?;
        report_wrong_answers(job, score, tested)?;
    }
    if detector.params.lengths {
        report_lengths(job, ID_PART, id, detector.max_steps)?;
        report_lengths(job, OOD_PART, ood, detector.max_steps)?;
    }
    report_accuracy(job, accuracy(id), accuracy(ood))
}

/// Also gives one of the models, which all have the same test sets.
pub(crate) fn load_detector(
    job_params: &Params,
    folders: &[PathBuf],
    device: Device,
) -> Result<(Detector, TrainedModel)> {
    let mut trained = Vec::new();
    for folder in folders {
        let card = ModelCard::read(folder)?;
        let params = TrainParams::read(&mut ParamReader::new(&card.params))?;
        trained.push(TrainedModel {
            params,
            card,
            folder: folder.clone(),
        });
    }
    // The order of the sum must not depend on how the sweep named its stages.
    trained.sort_by_cached_key(|model| canonical_params(&model.card.params));
    let mut members = Vec::new();
    for TrainedModel {
        params,
        card,
        folder,
    } in &trained
    {
        members.push(Member {
            model: card.load_model(folder, &params.model, device)?,
            dropout: params.model.dropout(),
        });
    }
    let most_examples = |model: &TrainedModel| model.params.train_examples.unwrap_or(usize::MAX);
    // A smaller cap takes a part of what a larger one does, so this one has seen all that any has.
    let first = trained.into_iter().rev().max_by_key(most_examples);
    let first = first.context("the job has no trained model among its inputs")?;
    let params = DetectParams::read(&mut ParamReader::new(job_params))?;
    let detector = Detector {
        members,
        max_steps: params.max_steps.unwrap_or(first.card.decoding_steps),
        params,
        dropout: Stream::new("MC dropout").with(seed_of(job_params)),
        device,
    };
    Ok((detector, first))
}

/// A trained model has only its test sets with it, so the others are set aside again.
fn partition_of(model: &TrainedModel) -> Result<Partition> {
    let parts = model.params.data.load(&Library::from_environment())?;
    let partition = model.params.partition(parts, seed_of(&model.card.params))?;
    let [id, ood] = read_examples(&model.folder, [ID_PART, OOD_PART])?;
    ensure!(
        partition.id_test == id && partition.ood_test == ood,
        "the data is no longer what the model was trained with; train it again with --fresh"
    );
    Ok(partition)
}

/// No batch reaches over `test_count`, so what follows the test sets cannot change the rounding of their scores.
fn score_all(
    job: &mut Job,
    detector: &Detector,
    pairs: &[Pair],
    test_count: usize,
) -> Result<Vec<ScoredOutput>> {
    let started = Instant::now();
    let all_ids: Vec<usize> = (0..pairs.len()).collect();
    let (tested, others) = all_ids.split_at(test_count);
    let size = detector.params.eval_batch;
    let mut outputs = Vec::new();
    for ids in tested.chunks(size).chain(others.chunks(size)) {
        let inputs: Vec<&[Token]> = ids.iter().map(|id| pairs[*id].input.as_slice()).collect();
        outputs.extend(detector.score(&inputs, ids)?);
        job.report_progress(outputs.len(), pairs.len())?;
    }
    println!(
        "decoded and scored {} examples in {:.3} s",
        pairs.len(),
        started.elapsed().as_secs_f64()
    );
    Ok(outputs)
}

fn write_predictions(folder: &Path, id: &[Row<'_>], ood: &[Row<'_>]) -> Result<()> {
    let line = |part: &str, row: &Row<'_>| {
        json!({
            "part": part,
            "input": row.example.input,
            "expected": row.example.output,
            "predicted": row.predicted,
            "correct": row.is_correct,
            "scores": row.scores,
        })
    };
    let id_lines = id.iter().map(|row| line(ID_PART, row));
    let ood_lines = ood.iter().map(|row| line(OOD_PART, row));
    write_lines(&folder.join(PREDICTIONS_FILE), id_lines.chain(ood_lines))
}

fn report_detection(job: &mut Job, score: &str, id: &[Row<'_>], ood: &[Row<'_>]) -> Result<()> {
    let found = Detection::measure(&values(score, id.iter()), &values(score, ood.iter()));
    println!(
        "{score}: AUROC {:.4}, AUPRC {:.4}, FPR90 {:.4}",
        found.auroc, found.auprc, found.fpr90
    );
    job.report(&json!({
        "score": score,
        "auroc": Real(found.auroc),
        "auprc": Real(found.auprc),
        "average_precision": Real(found.average_precision),
        "fpr90": Real(found.fpr90),
    }))
}

/// Over both test sets together.
fn report_wrong_answers(job: &mut Job, score: &str, rows: &[Row<'_>]) -> Result<()> {
    let answer = |row: &Row<'_>| Answer {
        score: row.scores[score].0,
        is_wrong: !row.is_correct,
    };
    let curve = RiskCurve::measure(rows.iter().map(answer).collect());
    job.report(&json!({"score": score, "aurc": Real(curve.area())}))?;
    for percent in (10..=100).step_by(10) {
        job.report(&json!({"score": score, "coverage": percent.to_string(), "risk": Real(curve.at(percent))}))?;
    }
    let right = values(score, rows.iter().filter(|row| row.is_correct));
    let wrong = values(score, rows.iter().filter(|row| !row.is_correct));
    // Without both there is nothing to tell apart, and NaN would pass for a job that diverged.
    if !right.is_empty() && !wrong.is_empty() {
        let auroc = Detection::measure(&right, &wrong).auroc;
        job.report(&json!({"score": score, "error_auroc": Real(auroc)}))?;
    }
    Ok(())
}

fn values<'a>(score: &str, rows: impl Iterator<Item = &'a Row<'a>>) -> Vec<f64> {
    rows.map(|row| row.scores[score].0).collect()
}

/// As in the paper's Figure 1, the start and end tokens count. Every length is reported, so that seeds can be averaged.
fn report_lengths(job: &mut Job, part: &str, rows: &[Row<'_>], max_steps: usize) -> Result<()> {
    for tokens in 1..=max_steps {
        let outputs = rows.iter().filter(|row| row.length == tokens).count();
        job.report(&json!({"part": part, "length": (tokens + 1).to_string(), "outputs": outputs}))?;
    }
    Ok(())
}

fn report_accuracy(job: &mut Job, id: f64, ood: f64) -> Result<()> {
    println!("accuracy: {id:.4} in distribution, {ood:.4} out of distribution");
    job.report(&json!({"id_accuracy": id, "ood_accuracy": ood}))
}

fn accuracy(rows: &[Row<'_>]) -> f64 {
    rows.iter().filter(|row| row.is_correct).count() as f64 / rows.len() as f64
}
