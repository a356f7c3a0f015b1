//! `icl-eval`: greedy decoding after k support examples.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;
use sweepr_spec::task::ParamReader;
use sweepr_studies::data::Parts;
use sweepr_studies::icl::{EvalParams, Labelling, Relabelling, Supports, TrainParams, prompt};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{END, Pair, Token};

use super::icl_train::{DEV_PART, TEST_PART, TRAIN_PART};
use crate::decoding::greedy;
use crate::job::{Job, PREDICTIONS_FILE, write_lines};
use crate::saved::{ModelCard, read_examples};

#[derive(Serialize)]
struct Row<'a> {
    input: &'a str,
    expected: String,
    predicted: String,
    correct: bool,
    category: Option<&'a str>,
}

pub fn run(job: &mut Job) -> Result<()> {
    job.share_cpus(1)?;
    let params = EvalParams::read(&mut ParamReader::new(&job.params))?;
    let input = job
        .inputs
        .first()
        .context("the job has no trained model among its inputs")?;
    let card = ModelCard::read(&input.dir)?;
    let training = TrainParams::read(&mut ParamReader::new(&card.params))?;
    let model = card.load_model(&input.dir, &training.model, job.device)?;
    let [train, dev, test] = read_examples(&input.dir, [TRAIN_PART, DEV_PART, TEST_PART])?;
    let labels = Relabelling::labels_of(&card.encode(&train)?);
    let (examples, pool) = params.queries_and_pool(Parts { train, dev, test }, job.seed)?;
    let queries = card.encode(&examples)?;
    let pool = card.encode(&pool)?;
    let prompts = PromptBuilder {
        k: params.k.unwrap_or(training.rollout - 1),
        supports: Supports::new(&pool, params.selection),
        labelling: params.labelling,
        labels,
        stream: support_stream(job.seed),
    };
    let max_steps = params.max_steps.unwrap_or(card.decoding_steps);

    let mut rows = Vec::new();
    let indexes: Vec<usize> = (0..queries.len()).collect();
    for batch in indexes.chunks(params.eval_batch) {
        let mut problems = Vec::new();
        for &index in batch {
            problems.push(prompts.build(index, &queries[index])?);
        }
        let inputs: Vec<&[Token]> = problems.iter().map(|pair| pair.input.as_slice()).collect();
        let predictions = greedy(&[model.network.as_ref()], &inputs, max_steps, job.device)?;
        for ((index, problem), prediction) in batch.iter().zip(&problems).zip(predictions) {
            let example = &examples[*index];
            let expected = card.output_vocabulary.decode(&problem.output);
            let predicted = card.output_vocabulary.decode(&prediction.tokens);
            // Shuffled words no longer mean anything, so only the very same ones count.
            let means_the_same = params.labelling == Labelling::Original
                && training.data.is_correct(&predicted, &expected);
            let has_ended = prediction.tokens.last() == Some(&END);
            let correct = has_ended && (predicted == expected || means_the_same);
            rows.push(Row {
                input: &example.input,
                expected,
                predicted,
                correct,
                category: example.category.as_deref(),
            });
        }
        job.report_progress(rows.len(), queries.len())?;
    }
    write_lines(&job.out.join(PREDICTIONS_FILE), rows.iter())?;
    report(job, &rows, prompts.k)
}

/// Each query takes its own from this, by its place among them.
pub fn support_stream(seed: i64) -> Stream {
    Stream::new("support").with(seed)
}

struct PromptBuilder<'a> {
    k: usize,
    supports: Supports<'a>,
    labelling: Labelling,
    labels: Vec<Token>,
    stream: Stream,
}

impl PromptBuilder<'_> {
    /// The `index`th query after its k support examples, and the output that is expected of it.
    fn build(&self, index: usize, query: &Pair) -> Result<Pair> {
        let stream = self.stream.with(index);
        let shuffle = |purpose: &str| Relabelling::shuffle(&self.labels, stream.with(purpose));
        let (support_labels, target_labels) = match self.labelling {
            Labelling::Original => (Relabelling::default(), Relabelling::default()),
            Labelling::Shuffled => (shuffle("target"), shuffle("target")),
            Labelling::Mismatched => (shuffle("support"), shuffle("target")),
        };
        let support = self.supports.choose(&query.input, self.k, stream)?;
        Ok(Pair {
            input: prompt(support.into_iter(), &support_labels, &query.input),
            output: target_labels.apply(&query.output),
        })
    }
}

fn report(job: &mut Job, rows: &[Row<'_>], k: usize) -> Result<()> {
    let all: Vec<&Row<'_>> = rows.iter().collect();
    let overall = accuracy(&all);
    println!(
        "accuracy {overall:.4} on {} examples with k = {k}",
        rows.len()
    );
    job.report(&json!({"accuracy": overall, "examples": rows.len()}))?;

    let mut categories: BTreeMap<&str, Vec<&Row<'_>>> = BTreeMap::new();
    for row in rows {
        if let Some(name) = row.category {
            categories.entry(name).or_default().push(row);
        }
    }
    for (name, rows) in categories {
        job.report(&json!({"category": name, "category_accuracy": accuracy(&rows)}))?;
    }
    Ok(())
}

fn accuracy(rows: &[&Row<'_>]) -> f64 {
    rows.iter().filter(|row| row.correct).count() as f64 / rows.len() as f64
}
