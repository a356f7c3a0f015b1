//! `ood-train`: one encoder-decoder model.

use anyhow::Result;
use serde_json::json;
use sweepr_spec::task::{Choice, ParamReader};
use sweepr_studies::data::Library;
use sweepr_studies::ood::TrainParams;
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{Pair, Token, Vocabulary};
use tch::{Device, Tensor};

use crate::decoding::teacher_forced;
use crate::job::Job;
use crate::models::{Dropout, Model, Network};
use crate::ranks::Shard;
use crate::saved::ModelCard;
use crate::training::{Recipe, Trainer, summed_loss};

// The names under which test examples are saved with the model.
pub const ID_PART: &str = "id";
pub const OOD_PART: &str = "ood";

/// The fewest examples in one pass of validation.
const VALIDATION_BATCH: usize = 128;

pub fn run(job: &mut Job) -> Result<()> {
    let params = TrainParams::read(&mut ParamReader::new(&job.params))?;
    let mut trainer = Trainer::new(job, params.execution)?;
    let parts = params.data.load(&Library::from_environment())?;
    let input_vocabulary = Vocabulary::of(parts.all().map(|row| row.input.as_str()));
    let output_vocabulary = Vocabulary::of(parts.all().map(|row| row.output.as_str()));
    let decoding_steps = params.data.decoding_steps(&parts);
    let markers = if params.model.marks_inputs() { 2 } else { 0 };
    let longest = parts.longest() + markers;
    let card = ModelCard::new(
        &job.params,
        input_vocabulary,
        output_vocabulary,
        longest.max(decoding_steps),
        decoding_steps,
    );
    let partition = params.partition(parts, job.seed)?;
    job.report(&json!({
        "train_size": partition.train.len(),
        "validation_size": partition.validation.len(),
        "id_test_size": partition.id_test.len(),
        "ood_test_size": partition.ood_test.len(),
    }))?;

    let model_stream = Stream::new("model")
        .with(job.seed)
        .with(params.arch.name())
        .with(params.member);
    let mut model = Model::new(
        &params.model,
        card.shape,
        model_stream.with("initialisation"),
        job.device,
    );
    let mut train = card.encode(&partition.train)?;
    params.shift(&partition.train, &mut train, job.seed)?;
    let mut recipe = OodRecipe {
        params: &params,
        train,
        validation: card.encode(&partition.validation)?,
        seed: job.seed,
        dropout_stream: model_stream.with("dropout"),
        device: job.device,
        epoch: None,
    };
    trainer.train(job, &mut model, params.optimizer, params.keep, &mut recipe)?;
    if !trainer.world.is_lead() {
        return Ok(());
    }
    card.save(
        &job.out,
        &model,
        &[
            (ID_PART, &partition.id_test),
            (OOD_PART, &partition.ood_test),
        ],
    )
}

struct OodRecipe<'a> {
    params: &'a TrainParams,
    train: Vec<Pair>,
    validation: Vec<Pair>,
    seed: i64,
    dropout_stream: Stream,
    device: Device,
    /// The latest that a step was in.
    epoch: Option<Epoch>,
}

struct Epoch {
    number: usize,
    /// For each step, indexes into the training set.
    batches: Vec<Vec<usize>>,
}

impl OodRecipe<'_> {
    fn steps_per_epoch(&self) -> usize {
        self.train.len().div_ceil(self.params.batch)
    }

    /// A step's examples, as indexes into the training set.
    fn batch(&mut self, step: usize) -> Vec<usize> {
        let steps_per_epoch = self.steps_per_epoch();
        let number = step / steps_per_epoch;
        let epoch = match self.epoch.take() {
            Some(epoch) if epoch.number == number => epoch,
            _ => {
                let lengths: Vec<usize> = self.train.iter().map(|pair| pair.output.len()).collect();
                Epoch {
                    number,
                    batches: self.params.batches(&lengths, self.seed, number),
                }
            }
        };
        let batch = epoch.batches[step % steps_per_epoch].clone();
        self.epoch = Some(epoch);
        batch
    }
}

impl Recipe for OodRecipe<'_> {
    fn total_steps(&self) -> usize {
        self.params.epochs * self.steps_per_epoch()
    }

    fn validate_every(&self) -> usize {
        self.steps_per_epoch()
    }

    fn learning_rate(&self, step: usize) -> f64 {
        self.params.rate(step, self.steps_per_epoch())
    }

    /// Summed over tokens and averaged over examples.
    fn loss(&mut self, network: &dyn Network, step: usize, shard: Shard) -> Option<Tensor> {
        let batch = self.batch(step);
        let own_rows = shard.of(batch.len());
        if own_rows.is_empty() {
            return None;
        }
        let mut inputs: Vec<&[Token]> = Vec::new();
        let mut outputs: Vec<&[Token]> = Vec::new();
        for &index in &batch[own_rows.clone()] {
            inputs.push(&self.train[index].input);
            outputs.push(&self.train[index].output);
        }
        let stream = self.dropout_stream.with(step);
        let dropout = Dropout::new(self.params.model.dropout(), stream, own_rows, self.device);
        let logits = teacher_forced(network, &inputs, &outputs, &dropout);
        Some(summed_loss(&logits, &outputs.concat()) / batch.len() as f64)
    }

    fn validation_set(&self) -> &[Pair] {
        &self.validation
    }

    fn validation_batch_size(&self) -> usize {
        self.params.batch.max(VALIDATION_BATCH)
    }
}
