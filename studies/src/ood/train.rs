//! The task that trains one model. Its defaults are the paper's settings.

use anyhow::{Result, ensure};
use rand::RngExt;
use sweepr_spec::task::{ParamError, ParamReader, Task, TaskInput};
use sweepr_spec::{Params, choices};

use crate::data::{DataParams, Dataset, Example, Parts};
use crate::limits::MAX_COUNT;
use crate::model::{
    Decay, Details, Encoder, Execution, GruConfig, Init, Keep, ModelConfig, Norm, OptimizerConfig,
    OptimizerKind, Positions, TransformerConfig,
};
use crate::random::Stream;
use crate::vocabulary::{BLANK, Pair};

choices!(Arch { Transformer = "transformer", Gru = "gru" });

const TRANSFORMER: TransformerConfig = TransformerConfig {
    dim: 384,
    layers: 6,
    heads: 6,
    feedforward: 1536,
    dropout: 0.25,
    positions: Positions::Learned,
    max_distance: 16,
    norm: Norm::Pre,
    bias: false,
    init: Init::T5,
    shared_layers: false,
    encoder: Encoder::Original,
    details: Details::PLAIN,
};
const GRU: GruConfig = GruConfig {
    dim: 384,
    layers: 2,
    dropout: 0.1,
    encoder: Encoder::Original,
    memory_dropout: true,
};
const ADAM: OptimizerConfig = OptimizerConfig {
    kind: OptimizerKind::Adam,
    lr: 5e-4,
    betas: (0.9, 0.999),
    clip: 2.0,
    decay: Decay::None,
};

#[derive(Debug, Clone, PartialEq)]
pub struct TrainParams {
    pub data: DataParams,
    pub arch: Arch,
    /// Tells an ensemble's members apart. It changes the initialisation but not the data split.
    pub member: usize,
    pub model: ModelConfig,
    pub optimizer: OptimizerConfig,
    pub execution: Execution,
    pub epochs: usize,
    pub warmup_epochs: usize,
    pub batch: usize,
    /// Batches of similar lengths.
    pub bucket: bool,
    /// Members see the same batches in the same order, as in the authors' code.
    pub shared_batches: bool,
    pub keep: Keep,
    /// Training rows with just this input are moved to random positions.
    pub shifted_input: Option<String>,
    pub train_examples: Option<usize>,
    /// Caps the validation set and each test set.
    pub test_examples: Option<usize>,
}

impl TrainParams {
    /// The parameters that decide what a model is tested on.
    pub fn test_set_names() -> Vec<&'static str> {
        [
            DataParams::NAMES,
            &["test_examples", sweepr_spec::value::SEED],
        ]
        .concat()
    }

    pub fn read(reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let data = DataParams::read(reader, false)?;
        let is_cfq = data.dataset == Dataset::Cfq;
        let arch = reader.choice("arch", None)?;
        let member = reader.integer("member", 0, 0..=MAX_COUNT)?;
        let encoder = reader.choice("encoder", Some(Encoder::Original))?;
        let model = match arch {
            Arch::Transformer => {
                let defaults = TransformerConfig {
                    encoder,
                    details: Details::read(reader)?,
                    ..TRANSFORMER
                };
                ModelConfig::Transformer(defaults.read(reader)?)
            }
            Arch::Gru => ModelConfig::Gru(GruConfig { encoder, ..GRU }.read(reader)?),
        };
        let default_epochs = match arch {
            Arch::Transformer if is_cfq => 20,
            Arch::Transformer => 25,
            Arch::Gru => 40,
        };
        let default_batch = match arch {
            Arch::Transformer => 50,
            Arch::Gru if is_cfq => 128,
            Arch::Gru => 256,
        };
        // An MCD split's validation set is itself out of distribution.
        let default_keep = if data.is_mcd() {
            Keep::Last
        } else {
            Keep::Best
        };
        let shifted_input = reader.optional_text("shifted_input")?;
        if shifted_input.is_some() && arch != Arch::Transformer {
            return Err(ParamError::new(
                "shifted_input",
                "`shifted_input` is for a transformer: a GRU has no positions",
            ));
        }
        Ok(Self {
            shifted_input,
            arch,
            member,
            model,
            execution: Execution::read(reader)?,
            optimizer: ADAM.read(reader)?,
            epochs: reader.integer("epochs", default_epochs, 1..=1_000_000)?,
            warmup_epochs: reader.integer("warmup_epochs", 3, 0..=1_000_000)?,
            batch: reader.integer("batch", default_batch, 1..=1_000_000)?,
            bucket: reader.flag("bucket", false)?,
            shared_batches: reader.flag("shared_batches", false)?,
            keep: reader.choice("keep", Some(default_keep))?,
            train_examples: reader.optional_integer("train_examples", 1..=MAX_COUNT)?,
            test_examples: reader.optional_integer("test_examples", 1..=MAX_COUNT)?,
            data,
        })
    }

    /// Sets a validation set and an in-distribution test set aside. Neither depends on the model.
    pub fn partition(&self, parts: Parts, seed: i64) -> Result<Partition> {
        let (validation, rest) = if parts.dev.is_empty() {
            split_off_tenth(parts.train, Stream::new("validation set"))
        } else {
            (parts.dev, parts.train)
        };
        let (id_test, train) =
            split_off_tenth(rest, Stream::new("in-distribution test set").with(seed));
        ensure!(
            !train.is_empty(),
            "too few training examples to set a validation set and a test set aside"
        );
        let capped = |rows, count| Stream::new("cap").with(seed).sample(rows, count);
        Ok(Partition {
            train: capped(train, self.train_examples),
            validation: capped(validation, self.test_examples),
            id_test: capped(id_test, self.test_examples),
            ood_test: capped(parts.test, self.test_examples),
        })
    }

    /// Puts as many blanks before the input and the output of each row with `shifted_input`, as the authors' code does for
    /// "jump". No row gets longer than the longest. `pairs` are the `rows` as tokens.
    pub fn shift(&self, rows: &[Example], pairs: &mut [Pair], seed: i64) -> Result<()> {
        let Some(input) = &self.shifted_input else {
            return Ok(());
        };
        ensure!(
            rows.iter().any(|row| row.input == *input),
            "`shifted_input` is {input:?}, but no training row has just that input"
        );
        let length = |pair: &Pair| pair.input.len().max(pair.output.len() - 1);
        let longest = pairs.iter().map(length).max().unwrap_or(0);
        let mut rng = Stream::new("blanks").with(seed).rng();
        for (row, pair) in rows.iter().zip(pairs) {
            if row.input == *input {
                let blanks = vec![BLANK; rng.random_range(0..(longest - length(pair)).max(1))];
                pair.input.splice(0..0, blanks.clone());
                pair.output.splice(0..0, blanks);
            }
        }
        Ok(())
    }

    /// One epoch's batches, as indexes into rows of these output lengths.
    pub fn batches(&self, lengths: &[usize], seed: i64, epoch: usize) -> Vec<Vec<usize>> {
        const BATCHES_SORTED_TOGETHER: usize = 20;
        let member = if self.shared_batches { 0 } else { self.member };
        let stream = Stream::new("batches").with(seed).with(member).with(epoch);
        let mut order = stream.shuffled((0..lengths.len()).collect());
        if self.bucket {
            for pool in order.chunks_mut(BATCHES_SORTED_TOGETHER * self.batch) {
                pool.sort_by_key(|row| lengths[*row]);
            }
        }
        let batches = order.chunks(self.batch).map(<[usize]>::to_vec).collect();
        stream.with("order").shuffled(batches)
    }

    /// Three warm-up epochs run at 1/6, 1/2 and 5/6 of the rate.
    pub fn rate(&self, step: usize, steps_per_epoch: usize) -> f64 {
        let warmed_up = ((step / steps_per_epoch) as f64 + 0.5) / self.warmup_epochs as f64;
        let done = step as f64 / (self.epochs * steps_per_epoch) as f64;
        self.optimizer.rate(warmed_up, done)
    }
}

/// A random tenth of the rows, and the rest.
fn split_off_tenth(rows: Vec<Example>, stream: Stream) -> (Vec<Example>, Vec<Example>) {
    let mut tenth = stream.shuffled(rows);
    let rest = tenth.split_off(tenth.len().div_ceil(10));
    (tenth, rest)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub train: Vec<Example>,
    pub validation: Vec<Example>,
    pub id_test: Vec<Example>,
    pub ood_test: Vec<Example>,
}

pub struct TrainTask;

impl Task for TrainTask {
    fn name(&self) -> &'static str {
        "ood-train"
    }

    fn version(&self) -> u32 {
        3
    }

    fn parameters(&self) -> Vec<&'static str> {
        let own = &[
            "arch",
            "member",
            "encoder",
            "memory_dropout",
            "shifted_input",
            "epochs",
            "warmup_epochs",
            "batch",
            "bucket",
            "shared_batches",
            "keep",
            "train_examples",
            "test_examples",
        ];
        [
            DataParams::NAMES,
            TransformerConfig::NAMES,
            Details::NAMES,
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
            "train_size",
            "validation_size",
            "id_test_size",
            "ood_test_size",
        ]
    }

    fn labels(&self) -> &'static [&'static str] {
        &[]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn params(given: serde_json::Value) -> TrainParams {
        TrainParams::read(&mut ParamReader::new(given.as_object().unwrap())).unwrap()
    }

    #[test]
    fn members_of_either_architecture_share_a_split_that_changes_with_the_seed() {
        let partition = |arch: &str, member: usize, seed: i64| {
            let params = params(json!({"split": "length", "arch": arch, "member": member}));
            let library = crate::data::Library::from_environment();
            let parts = params.data.load(&library).unwrap();
            params.partition(parts, seed).unwrap()
        };
        let first = partition("gru", 0, 1);
        let other_seed = partition("gru", 0, 2);
        assert!(first == partition("transformer", 3, 1));
        assert!(first.validation == other_seed.validation && first.id_test != other_seed.id_test);
        let parts = [
            &first.train,
            &first.validation,
            &first.id_test,
            &first.ood_test,
        ];
        assert_eq!(parts.map(Vec::len), [13_761, 1_699, 1_530, 3_920]);
        let distinct: std::collections::BTreeSet<_> = parts.into_iter().flatten().collect();
        assert_eq!(distinct.len(), 20_910);
    }

    #[test]
    fn only_the_named_rows_are_shifted_on_both_sides_to_every_position() {
        let params =
            params(json!({"split": "jump", "arch": "transformer", "shifted_input": "jump"}));
        let rows = crate::data::scan::primitive_split("jump").train;
        let words = |text: &str| vec![2; text.split(' ').count()];
        let encode = |row: &Example| Pair {
            input: words(&row.input),
            output: [words(&row.output), vec![1]].concat(),
        };
        let mut pairs: Vec<Pair> = rows.iter().map(encode).collect();
        params.shift(&rows, &mut pairs, 0).unwrap();
        let mut shifts = std::collections::BTreeSet::new();
        for (row, pair) in rows.iter().zip(&pairs) {
            let blanks = vec![BLANK; pair.input.len() - encode(row).input.len()];
            assert_eq!(pair.output, [blanks.clone(), encode(row).output].concat());
            assert!(blanks.is_empty() || row.input == "jump");
            shifts.insert(blanks.len());
        }
        assert_eq!(shifts, (0..47).collect());
    }

    #[test]
    fn the_warm_up_follows_the_authors_code() {
        let params = params(json!({"split": "jump", "arch": "gru", "lr": 6}));
        assert_eq!(
            [0, 9, 10, 20, 30, 399].map(|step| params.rate(step, 10)),
            [1.0, 1.0, 3.0, 5.0, 6.0, 6.0]
        );
        assert_eq!(
            TrainParams {
                warmup_epochs: 0,
                ..params
            }
            .rate(0, 10),
            6.0
        );
    }

    #[test]
    fn an_epoch_holds_each_row_once() {
        let lengths: Vec<usize> = (0..1003).map(|row| row % 17).collect();
        for bucket in [false, true] {
            let params =
                params(json!({"split": "jump", "arch": "gru", "batch": 10, "bucket": bucket}));
            let mut rows = params.batches(&lengths, 0, 0).concat();
            assert_ne!(rows, params.batches(&lengths, 0, 1).concat());
            rows.sort();
            assert_eq!(rows, (0..1003).collect::<Vec<_>>());
        }
    }
}
