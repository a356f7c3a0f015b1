//! The training loop, with checkpoints and the choice of which one to keep.
//!
//! Every random draw is a function of the step, so weights, optimiser and step are all that resuming needs.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::json;
use sweepr_spec::metrics::Real;
use sweepr_studies::model::{Keep, OptimizerConfig};
use tch::{Kind, Tensor};

use crate::job::{Job, StopRequest};
use crate::models::{Model, Network};
use crate::optimizer::Optimizer;

const CHECKPOINT_FILE: &str = "training.safetensors";
const CHECKPOINT_SECONDS: u64 = 120;
/// Set on a worker that is often pre-empted without warning.
const CHECKPOINT_SECONDS_VARIABLE: &str = "SWEEPR_CHECKPOINT_SECONDS";

/// What a task teaches a model. Steps count from 0.
pub trait Course {
    fn steps(&self) -> usize;

    /// Steps between validations.
    fn period(&self) -> usize;

    fn rate(&self, step: usize) -> f64;

    fn loss(&mut self, network: &dyn Network, step: usize) -> Tensor;

    fn validation_accuracy(&self, network: &dyn Network) -> Result<f64>;
}

struct Progress {
    steps_done: usize,
    /// Since the last validation. It stays on the device, so that no step waits for it.
    loss_sum: Tensor,
    kept_step: usize,
    kept_accuracy: f64,
    /// Only while the best checkpoint is to be kept.
    kept_weights: Option<Tensor>,
}

pub fn train(
    job: &mut Job,
    model: &mut Model,
    config: OptimizerConfig,
    keep: Keep,
    course: &mut dyn Course,
) -> Result<()> {
    let stop = StopRequest::listen()?;
    let mut optimizer = Optimizer::new(config, &model.weights.flat);
    let loss_sum = Tensor::zeros([], (Kind::Double, job.device));
    let mut progress = Progress { steps_done: 0, loss_sum, kept_step: 0, kept_accuracy: 0.0, kept_weights: None };
    let checkpoint = job.checkpoint.join(CHECKPOINT_FILE);
    if checkpoint.exists() {
        progress.restore(&checkpoint, model, &mut optimizer).context("cannot resume from the checkpoint")?;
        println!("resuming after step {}", progress.steps_done);
    }
    let (steps, period, parameters) = (course.steps(), course.period(), model.weights.flat.numel());
    println!("training {parameters} parameters for {steps} steps on {:?}", job.device);

    let seconds = std::env::var(CHECKPOINT_SECONDS_VARIABLE).ok().and_then(|text| text.parse().ok());
    let between_checkpoints = Duration::from_secs(seconds.unwrap_or(CHECKPOINT_SECONDS));
    let (started, mut saved) = (Instant::now(), Instant::now());
    for step in progress.steps_done..steps {
        let loss = course.loss(model.network.as_ref(), step);
        let gradient = model.weights.gradient(&loss);
        optimizer.update(&mut model.weights.flat, gradient, step, course.rate(step));
        progress.loss_sum += loss.detach();
        progress.steps_done = step + 1;

        if progress.steps_done.is_multiple_of(period) || progress.steps_done == steps {
            let loss = progress.loss_sum.double_value(&[]) / (step % period + 1) as f64;
            let accuracy = course.validation_accuracy(model.network.as_ref())?;
            job.report(&json!({"step": step + 1, "loss": Real(loss), "validation_accuracy": accuracy}))?;
            let seconds = started.elapsed().as_secs_f64();
            println!("step {}: loss {loss:.4}, validation accuracy {accuracy:.4}, {seconds:.1} s", step + 1);
            progress.loss_sum = progress.loss_sum.zeros_like();
            if keep == Keep::Last || accuracy >= progress.kept_accuracy {
                (progress.kept_step, progress.kept_accuracy) = (step + 1, accuracy);
                progress.kept_weights = (keep == Keep::Best).then(|| model.weights.flat.copy());
            }
            if !loss.is_finite() {
                println!("the loss has diverged, so training ends here");
                break;
            }
        }
        job.progress(step + 1, steps)?;
        let is_stopping = stop.is_made();
        if is_stopping || saved.elapsed() >= between_checkpoints {
            progress.save(&checkpoint, model, &optimizer).context("cannot write the checkpoint")?;
            saved = Instant::now();
        }
        if is_stopping {
            bail!("stopped by SIGTERM after step {}, with a checkpoint", step + 1);
        }
    }
    if let Some(weights) = &progress.kept_weights {
        model.weights.flat.copy_(weights);
    }
    let Progress { kept_step, kept_accuracy, .. } = progress;
    job.report(&json!({"kept_step": kept_step, "kept_validation_accuracy": kept_accuracy, "parameters": parameters}))
}

impl Progress {
    fn save(&self, path: &Path, model: &Model, optimizer: &Optimizer) -> Result<()> {
        let loss_sum = self.loss_sum.double_value(&[]);
        let counters =
            Tensor::from_slice(&[self.steps_done as f64, loss_sum, self.kept_step as f64, self.kept_accuracy]);
        let mut tensors = vec![
            ("counters", &counters),
            ("weights", &model.weights.flat),
            ("mean", &optimizer.mean),
            ("square", &optimizer.square),
        ];
        tensors.extend(self.kept_weights.as_ref().map(|weights| ("kept", weights)));
        let unfinished = path.with_extension("tmp");
        Tensor::write_safetensors(&tensors, &unfinished)?;
        Ok(std::fs::rename(unfinished, path)?)
    }

    fn restore(&mut self, path: &Path, model: &mut Model, optimizer: &mut Optimizer) -> Result<()> {
        let mut saved: HashMap<String, Tensor> = Tensor::read_safetensors(path)?.into_iter().collect();
        let mut take = |name: &str| saved.remove(name).with_context(|| format!("it has no `{name}`"));
        let [steps_done, loss_sum, kept_step, kept_accuracy] = Vec::<f64>::try_from(take("counters")?)?[..] else {
            bail!("its counters are damaged");
        };
        model.weights.flat.f_copy_(&take("weights")?)?;
        optimizer.mean.f_copy_(&take("mean")?)?;
        optimizer.square.f_copy_(&take("square")?)?;
        *self = Self {
            steps_done: steps_done as usize,
            loss_sum: self.loss_sum.full_like(loss_sum),
            kept_step: kept_step as usize,
            kept_accuracy,
            kept_weights: take("kept").ok(),
        };
        Ok(())
    }
}
