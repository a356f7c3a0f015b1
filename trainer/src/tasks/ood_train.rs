//! `ood-train`: one encoder-decoder model.

use anyhow::Result;
use serde_json::json;
use sweepr_spec::task::{Choice, ParamReader};
use sweepr_studies::data::Library;
use sweepr_studies::ood::TrainParams;
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{Pair, Vocabulary};
use tch::{Device, Reduction, Tensor};

use crate::decoding::{count_exact, teacher_forced};
use crate::job::Job;
use crate::models::{Model, Network, Noise, indexes};
use crate::saved::{ModelCard, sides};
use crate::training::{Course, train};

pub const TEST_PARTS: [&str; 2] = ["id", "ood"];

pub fn run(job: &mut Job) -> Result<()> {
    let params = TrainParams::read(&mut ParamReader::new(&job.params))?;
    let parts = params.data.load(&Library::from_environment())?;
    let vocabularies = [
        Vocabulary::of(parts.all().map(|row| row.input.as_str())),
        Vocabulary::of(parts.all().map(|row| row.output.as_str())),
    ];
    let decoding_steps = params.data.decoding_steps(&parts);
    let card = ModelCard::new(&job.params, vocabularies, parts.longest().max(decoding_steps), decoding_steps);
    let partition = params.partition(parts, job.seed)?;
    job.report(&json!({
        "train_size": partition.train.len(),
        "validation_size": partition.validation.len(),
        "id_test_size": partition.id_test.len(),
        "ood_test_size": partition.ood_test.len(),
    }))?;

    let identity = Stream::new("model").with(job.seed).with(params.arch.name()).with(params.member);
    let mut model = Model::new(&params.model, card.shape, identity.with("initialisation"), job.device);
    let mut course = Epochs {
        params: &params,
        train: card.encode(&partition.train)?,
        validation: card.encode(&partition.validation)?,
        seed: job.seed,
        dropout: identity.with("dropout"),
        device: job.device,
        epoch: None,
        batches: Vec::new(),
    };
    train(job, &mut model, params.optimizer, params.keep, &mut course)?;
    card.save(&job.out, &model, &[(TEST_PARTS[0], &partition.id_test), (TEST_PARTS[1], &partition.ood_test)])
}

struct Epochs<'a> {
    params: &'a TrainParams,
    train: Vec<Pair>,
    validation: Vec<Pair>,
    seed: i64,
    dropout: Stream,
    device: Device,
    /// The epoch that `batches` belongs to.
    epoch: Option<usize>,
    batches: Vec<Vec<usize>>,
}

impl Course for Epochs<'_> {
    fn steps(&self) -> usize {
        self.params.epochs * self.period()
    }

    fn period(&self) -> usize {
        self.train.len().div_ceil(self.params.batch)
    }

    fn rate(&self, step: usize) -> f64 {
        self.params.rate(step, self.period())
    }

    /// Summed over tokens and averaged over examples.
    fn loss(&mut self, network: &dyn Network, step: usize) -> Tensor {
        let epoch = step / self.period();
        if self.epoch.replace(epoch) != Some(epoch) {
            let lengths: Vec<usize> = self.train.iter().map(|pair| pair.output.len()).collect();
            self.batches = self.params.batches(&lengths, self.seed, epoch);
        }
        let batch = &self.batches[step % self.period()];
        let (inputs, outputs) = sides(batch.iter().map(|row| &self.train[*row]));
        let noise = Noise::new(self.params.model.dropout(), self.dropout.with(step), 0..batch.len(), self.device);
        let logits = teacher_forced(network, &inputs, &outputs, &noise);
        let targets = indexes(&outputs.concat(), self.device);
        logits.cross_entropy_loss::<Tensor>(&targets, None, Reduction::Sum, -100, 0.0) / batch.len() as f64
    }

    fn validation_accuracy(&self, network: &dyn Network) -> Result<f64> {
        let count = |batch: &[Pair]| {
            let (inputs, outputs) = sides(batch.iter());
            count_exact(network, &inputs, &outputs)
        };
        let exact: usize = self.validation.chunks(self.params.batch).map(count).sum::<Result<_>>()?;
        Ok(exact as f64 / self.validation.len() as f64)
    }
}
