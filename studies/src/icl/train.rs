//! The task that trains one model on trajectories. Its defaults are the paper's settings.

use anyhow::{Result, ensure};
use sweepr_spec::task::{ParamError, ParamReader, Task, TaskInput};
use sweepr_spec::{Params, choices};

use super::trajectory::{Relabelling, Trajectory};
use crate::data::{DataParams, Dataset, Parts};
use crate::limits::MAX_COUNT;
use crate::model::{
    Decay, Details, Encoder, Execution, Init, Keep, ModelConfig, Norm, OptimizerConfig,
    OptimizerKind, Positions, TransformerConfig,
};
use crate::random::Stream;
use crate::vocabulary::{Pair, Token};

choices!(Arch { Causal = "causal", Transformer = "transformer", Universal = "universal" });

const CAUSAL: TransformerConfig = TransformerConfig {
    dim: 512,
    layers: 8,
    heads: 8,
    feedforward: 2048,
    dropout: 0.1,
    positions: Positions::Sinusoidal,
    max_distance: 64,
    norm: Norm::Pre,
    bias: true,
    init: Init::Pytorch,
    shared_layers: false,
    encoder: Encoder::Plain,
    details: Details::PLAIN,
};
const ENCODER_DECODER: TransformerConfig = TransformerConfig {
    dim: 128,
    layers: 3,
    feedforward: 256,
    norm: Norm::Post,
    ..CAUSAL
};
const RADAM: OptimizerConfig = OptimizerConfig {
    kind: OptimizerKind::RAdam,
    lr: 1e-4,
    betas: (0.9, 0.99),
    clip: 5.0,
    decay: Decay::None,
};
const ADAM: OptimizerConfig = OptimizerConfig {
    kind: OptimizerKind::Adam,
    ..RADAM
};

/// The defaults that depend on the architecture, the data set and M.
struct Defaults {
    model: TransformerConfig,
    optimizer: OptimizerConfig,
    steps: usize,
    warmup_steps: usize,
    batch: usize,
    keep: Keep,
}

impl Defaults {
    fn new(arch: Arch, dataset: Dataset, rollout: usize) -> Self {
        let mut defaults = Self {
            model: CAUSAL,
            optimizer: RADAM,
            steps: 20_000,
            warmup_steps: 500,
            batch: 5,
            keep: Keep::Best,
        };
        if rollout == 1 {
            defaults.steps = 10_000;
            defaults.batch = 256;
        }
        if dataset == Dataset::Cogs {
            defaults.model.norm = Norm::Post;
            defaults.steps = 150_000;
            defaults.warmup_steps = 5000;
            defaults.keep = Keep::Last;
        }
        if arch != Arch::Causal {
            defaults.model = ENCODER_DECODER;
            defaults.model.shared_layers = arch == Arch::Universal;
            defaults.optimizer = ADAM;
            defaults.warmup_steps = 0;
        }
        defaults
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct TrainParams {
    pub data: DataParams,
    pub arch: Arch,
    /// The paper's M: examples to a trajectory.
    pub rollout: usize,
    pub shuffle_labels: bool,
    pub model: ModelConfig,
    pub optimizer: OptimizerConfig,
    pub execution: Execution,
    pub steps: usize,
    pub warmup_steps: usize,
    pub validate_every: usize,
    /// In trajectories.
    pub batch: usize,
    pub keep: Keep,
    pub train_examples: Option<usize>,
    pub dev_examples: Option<usize>,
}

impl TrainParams {
    pub fn read(reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let data = DataParams::read(reader, true)?;
        let arch = reader.choice("arch", Some(Arch::Causal))?;
        let is_causal = arch == Arch::Causal;
        let rollout = reader.integer("M", if is_causal { 25 } else { 1 }, 1..=10_000)?;
        if !is_causal && rollout > 1 {
            return Err(ParamError::new(
                "M",
                "an encoder-decoder sees one example at a time, so `M` must be 1",
            ));
        }
        let defaults = Defaults::new(arch, data.dataset, rollout);
        let config = defaults.model.read(reader)?;
        let model = match arch {
            Arch::Causal => ModelConfig::Causal(config),
            Arch::Transformer | Arch::Universal => ModelConfig::Transformer(config),
        };
        Ok(Self {
            arch,
            rollout,
            // With no example before it, nothing would show what the labels mean.
            shuffle_labels: rollout > 1
                && reader.flag("shuffle_labels", data.dataset == Dataset::Scan)?,
            model,
            execution: Execution::read(reader)?,
            optimizer: defaults.optimizer.read(reader)?,
            steps: reader.integer("steps", defaults.steps, 1..=MAX_COUNT)?,
            warmup_steps: reader.integer("warmup_steps", defaults.warmup_steps, 0..=MAX_COUNT)?,
            validate_every: reader.integer("validate_every", 1000, 1..=MAX_COUNT)?,
            batch: reader.integer("batch", defaults.batch, 1..=1_000_000)?,
            keep: reader.choice("keep", Some(defaults.keep))?,
            train_examples: reader.optional_integer("train_examples", 1..=MAX_COUNT)?,
            dev_examples: reader.optional_integer("dev_examples", 1..=MAX_COUNT)?,
            data,
        })
    }

    /// Sets a tenth of the training set aside if there is no official dev set, and applies `train_examples`.
    pub fn partition(&self, mut parts: Parts, seed: i64) -> Result<Parts> {
        if parts.dev.is_empty() {
            parts.dev = Stream::new("validation set").shuffled(parts.train);
            parts.train = parts.dev.split_off(parts.dev.len().div_ceil(10));
        }
        parts.train = Stream::new("cap")
            .with(seed)
            .sample(parts.train, self.train_examples);
        ensure!(
            parts.train.len() >= self.rollout,
            "M is {}, but there are only {} training examples",
            self.rollout,
            parts.train.len()
        );
        Ok(parts)
    }

    /// One step's trajectories. `labels` are the words that a shuffle moves.
    pub fn trajectories(
        &self,
        train: &[Pair],
        labels: &[Token],
        seed: i64,
        step: usize,
    ) -> Vec<Trajectory> {
        let stream = Stream::new("trajectories").with(seed).with(step);
        (0..self.batch)
            .map(|row| self.trajectory(train, labels, stream.with(row)))
            .collect()
    }

    fn trajectory(&self, train: &[Pair], labels: &[Token], stream: Stream) -> Trajectory {
        let rows = rand::seq::index::sample(&mut stream.rng(), train.len(), self.rollout);
        let examples: Vec<&Pair> = rows.iter().map(|row| &train[row]).collect();
        let relabelling = if self.shuffle_labels {
            Relabelling::shuffle(labels, stream.with("labels"))
        } else {
            Relabelling::default()
        };
        Trajectory::new(&examples, &relabelling)
    }

    pub fn rate(&self, step: usize) -> f64 {
        let warmed_up = (step + 1) as f64 / self.warmup_steps as f64;
        let done = step as f64 / self.steps as f64;
        self.optimizer.rate(warmed_up, done)
    }
}

pub struct TrainTask;

impl Task for TrainTask {
    fn name(&self) -> &'static str {
        "icl-train"
    }

    fn version(&self) -> u32 {
        2
    }

    fn parameters(&self) -> Vec<&'static str> {
        let own = &[
            "arch",
            "M",
            "shuffle_labels",
            "steps",
            "warmup_steps",
            "validate_every",
            "batch",
            "keep",
            "train_examples",
            "dev_examples",
        ];
        [
            DataParams::NAMES,
            TransformerConfig::NAMES,
            OptimizerConfig::NAMES,
            Execution::NAMES,
            own,
        ]
        .concat()
    }

    fn read(&self, reader: &mut ParamReader<'_>) -> Result<(), ParamError> {
        TrainParams::read(reader).map(drop)
    }

    fn check_inputs(&self, _: &Params, _: &[TaskInput<'_>]) -> Result<(), String> {
        Ok(())
    }

    fn metrics(&self) -> &'static [&'static str] {
        &[
            "loss",
            "validation_accuracy",
            "kept_step",
            "kept_validation_accuracy",
            "parameters",
        ]
    }

    fn labels(&self) -> &'static [&'static str] {
        &[]
    }
}
