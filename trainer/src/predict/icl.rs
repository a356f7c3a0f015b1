//! Predicting with the model of an `icl-eval` job.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use sweepr_spec::task::ParamReader;
use sweepr_spec::text::count;
use sweepr_studies::data::Parts;
use sweepr_studies::icl::{Arch, EvalParams, Relabelling, Supports, TrainParams, prompt};
use sweepr_studies::ood::{KnownNgrams, name_scores};
use sweepr_studies::prediction::{Calibration, Prediction, Request, Response, cut_off_warning};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{Pair, Token};
use tch::Device;

use super::known_words::KnownWords;
use crate::decoding::greedy;
use crate::detector::ScoredOutput;
use crate::job::seed_of;
use crate::models::{Model, as_rows};
use crate::saved::{ModelCard, read_examples};
use crate::tasks::icl_eval::support_stream;
use crate::tasks::icl_train::{DEV_PART, TEST_PART, TRAIN_PART};

/// They are decoded at each call, each after its support.
const MOST_CALIBRATION_EXAMPLES: usize = 200;

struct Predictor<'a> {
    card: &'a ModelCard,
    model: Model,
    params: &'a EvalParams,
    k: usize,
    max_steps: usize,
    seed: i64,
    ngrams: KnownNgrams,
    /// The user's. It wins over `supports`.
    given: Option<Vec<Pair>>,
    supports: Supports<'a>,
    /// The place of each input that the job has tested, by which it gets the same support again.
    places: HashMap<&'a str, usize>,
}

pub fn answer(request: &Request) -> Result<Response> {
    let params = EvalParams::read(&mut ParamReader::new(&request.params))?;
    let folder = request
        .models
        .first()
        .context("the job has no trained model")?;
    let card = ModelCard::read(folder)?;
    let training = TrainParams::read(&mut ParamReader::new(&card.params))?;
    ensure!(
        request.support.is_none() || training.arch == Arch::Causal,
        "an encoder-decoder takes no support examples"
    );
    let given = request
        .support
        .as_deref()
        .map(|examples| card.encode(examples));
    let given = given.transpose().context("in the support examples")?;

    let seed = seed_of(&request.params);
    let [train, dev, test] = read_examples(folder, [TRAIN_PART, DEV_PART, TEST_PART])?;
    let ngrams = KnownNgrams::of(train.iter().map(|row| row.input.as_str()));
    let validation =
        Stream::new("calibration").sample(dev.clone(), Some(MOST_CALIBRATION_EXAMPLES));
    let (queries, pool) = params.queries_and_pool(Parts { train, dev, test }, seed)?;
    let pool = card.encode(&pool)?;
    let mut places = HashMap::new();
    for (place, query) in queries.iter().enumerate() {
        places.entry(query.input.as_str()).or_insert(place);
    }
    let predictor = Predictor {
        model: card.load_model(folder, &training.model, Device::Cpu)?,
        card: &card,
        params: &params,
        k: params.k.unwrap_or(training.rollout - 1),
        max_steps: params.max_steps.unwrap_or(card.decoding_steps),
        seed,
        ngrams,
        given,
        supports: Supports::new(&pool, params.selection),
        places,
    };

    let mut calibration = None;
    if training.data.validates_in_distribution() {
        let inputs: Vec<String> = validation.into_iter().map(|row| row.input).collect();
        let scores = predictor
            .predict(&inputs)?
            .into_iter()
            .map(|one| one.scores);
        calibration = Some(Calibration::new("validation examples", scores));
    }
    let predictions = predictor.predict(&request.inputs)?;
    let mut warnings = Vec::new();
    let shown = predictor.given.as_ref().map_or(predictor.k, Vec::len);
    if shown >= training.rollout {
        warnings.push(format!(
            "the model is shown {}, but was trained with at most {}. Its answers may be nonsense, which is_ood will not show",
            count(shown, "support example"),
            training.rollout - 1
        ));
    }
    warnings.extend(cut_off_warning(&predictions, predictor.max_steps));
    Ok(Response {
        predictions,
        calibration,
        warnings,
    })
}

impl Predictor<'_> {
    fn predict(&self, texts: &[String]) -> Result<Vec<Prediction>> {
        let trained_on = self.ngrams.words();
        let mut predictions = Vec::new();
        for batch in texts.chunks(self.params.eval_batch) {
            let inputs: Vec<KnownWords<'_>> = batch
                .iter()
                .map(|text| KnownWords::of(text, &self.card.input_vocabulary, &trained_on))
                .collect();
            let mut prompts = Vec::new();
            for input in inputs.iter().filter(|input| !input.tokens.is_empty()) {
                prompts.push(self.prompt_for(input)?);
            }
            let network = self.model.network.as_ref();
            let decoded = if prompts.is_empty() {
                Vec::new()
            } else {
                greedy(&[network], &as_rows(&prompts), self.max_steps, Device::Cpu)?
            };
            let mut decoded = decoded.into_iter();
            for input in &inputs {
                let mut output = ScoredOutput::none();
                if !input.tokens.is_empty() {
                    let own = decoded.next().context("an input got no output")?;
                    output = ScoredOutput::new(&own.tokens, &own.steps);
                }
                let scores = name_scores(
                    output.scores,
                    output.further,
                    self.ngrams.count_novel(input.text),
                    false,
                );
                predictions.push(
                    input.answered(self.card.output_vocabulary.decode(&output.tokens), scores),
                );
            }
        }
        Ok(predictions)
    }

    fn prompt_for(&self, input: &KnownWords<'_>) -> Result<Vec<Token>> {
        let labels = Relabelling::default();
        if let Some(given) = &self.given {
            return Ok(prompt(given.iter(), &labels, &input.tokens));
        }
        let stream = match self.places.get(input.text) {
            Some(place) => support_stream(self.seed).with(place),
            None => support_stream(self.seed).with(input.text),
        };
        let support = self.supports.choose(&input.tokens, self.k, stream)?;
        Ok(prompt(support.into_iter(), &labels, &input.tokens))
    }
}
