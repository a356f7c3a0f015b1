//! A finished job's answers to the user's own inputs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sweepr_client::Client;
use sweepr_spec::error::unknown;
use sweepr_spec::job::{JobState, Program};
use sweepr_spec::task::Task;
use sweepr_spec::text::count;
use sweepr_spec::wire::{BlobScope, JobDetail};
use sweepr_studies::data::{Example, pairs};
use sweepr_studies::prediction::{Prediction, Request, Response};
use sweepr_studies::{icl, ood};

use crate::machine;
use crate::observer::Observer;

/// Attention's cost grows with the square of these.
const MOST_WORDS: usize = 1000;
const MOST_SUPPORT_WORDS: usize = 5000;

pub struct PredictOptions {
    /// A job's id, or the start of one.
    pub job: String,
    /// An input on each line that is not empty.
    pub text: String,
    /// A file of pairs.
    pub support: Option<PathBuf>,
    /// The one that decides `is_ood`.
    pub score: String,
    pub false_alarms: f64,
}

pub async fn predict(
    client: &Client,
    options: &PredictOptions,
    observer: &dyn Observer,
) -> Result<Vec<Prediction>> {
    ensure!(
        options.false_alarms > 0.0 && options.false_alarms < 1.0,
        "the rate of false alarms is a share between 0 and 1, such as 0.05"
    );
    let inputs = read_inputs(&options.text)?;
    let detail = client.job(&options.job).await?;
    let task = task_of(&detail)?;
    ensure!(
        options.support.is_none() || task == icl::EvalTask.name(),
        "only the model of an icl-eval job takes support examples"
    );
    let support = options.support.as_deref().map(read_support).transpose()?;
    let trainer = machine::obtain_trainer(observer).await?;

    let scratch = tempfile::TempDir::with_prefix("sweepr-predict-")
        .context("cannot make a temporary folder")?;
    let folder = scratch.path().join("job");
    client
        .download_all(BlobScope::default(), &detail.artifacts, &folder)
        .await?;
    let mut models = Vec::new();
    for (index, input) in detail.spec.inputs.iter().enumerate() {
        let model = scratch.path().join(index.to_string());
        let files = client.artifacts(input.job).await?;
        client
            .download_all(BlobScope::default(), &files, &model)
            .await?;
        models.push(model);
    }
    let request = Request {
        task: task.to_owned(),
        params: detail.spec.params.clone(),
        folder,
        models,
        inputs,
        support,
    };
    let [asked, answered] = ["request.json", "response.json"].map(|name| scratch.path().join(name));
    std::fs::write(&asked, serde_json::to_vec(&request)?)?;
    trainer.predict(&asked, &answered).await?;
    let mut response: Response = serde_json::from_slice(&std::fs::read(answered)?)?;

    // Even without a threshold, it chooses what is shown.
    if let Some(prediction) = response.predictions.first() {
        let names = &prediction.scores;
        ensure!(
            names.contains_key(&options.score),
            unknown("score", &options.score, names.keys())
        );
    }
    for warning in &response.warnings {
        observer.say(&format!("warning: {warning}"));
    }
    let mut threshold = None;
    if let Some(calibration) = &response.calibration {
        let found = calibration.threshold(&options.score, options.false_alarms)?;
        observer.say(&format!(
            "is_ood: an unknown word, or {} above {:.4}. By {} {}, about {:.1}% of in-distribution inputs are above that, or fewer",
            found.score, found.value, found.examples, calibration.source, 100.0 * found.false_alarms
        ));
        if found.false_alarms > options.false_alarms {
            observer.say("warning: there are too few such examples for the rate of false alarms that was asked for");
        }
        threshold = Some(found);
    } else {
        observer.say("is_ood is given only for unknown words: this model's validation examples may be out of distribution, so they give no threshold");
    }
    for prediction in &mut response.predictions {
        prediction.flag(threshold.as_ref());
    }
    Ok(response.predictions)
}

fn read_inputs(text: &str) -> Result<Vec<String>> {
    let mut inputs = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let words: Vec<&str> = line.split_whitespace().collect();
        ensure!(
            words.len() <= MOST_WORDS,
            "line {} has {}, and an input may have {MOST_WORDS}",
            index + 1,
            count(words.len(), "word")
        );
        if !words.is_empty() {
            inputs.push(words.join(" "));
        }
    }
    ensure!(
        !inputs.is_empty(),
        "there is no input; give one on each line"
    );
    Ok(inputs)
}

fn read_support(path: &Path) -> Result<Vec<Example>> {
    let examples = pairs::read(path, &[None, None])?;
    let words: usize = examples
        .iter()
        .map(|row| row.input.split(' ').count() + row.output.split(' ').count())
        .sum();
    ensure!(
        words <= MOST_SUPPORT_WORDS,
        "{} has {words} words, and support may have {MOST_SUPPORT_WORDS}: all of it is shown before each input",
        path.display()
    );
    Ok(examples)
}

fn task_of(detail: &JobDetail) -> Result<&'static str> {
    let job = detail.job;
    let tasks: [&dyn Task; 2] = [&ood::DetectTask, &icl::EvalTask];
    for task in tasks {
        if let Program::Task { name, version } = &detail.spec.program
            && name == task.name()
        {
            ensure!(
                detail.state == JobState::Succeeded,
                "job {job} has no result: it is {}",
                detail.state
            );
            ensure!(
                *version == task.version(),
                "job {job} ran version {version} of {name}, and this sweepr has {}. Run its sweep again, which keeps the trained models",
                task.version()
            );
            return Ok(task.name());
        }
    }
    bail!(
        "job {job} runs {}, but only an ood-detect or icl-eval job can predict; `sweepr status SWEEP` lists the jobs",
        detail.spec.program
    )
}
