//! Predicting with the models of an `ood-detect` job.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use sweepr_studies::ood::{KnownNgrams, NamedScores};
use sweepr_studies::prediction::{Request, Response, cut_off_warning};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::Token;
use tch::Device;

use super::known_words::KnownWords;
use crate::detector::ScoredOutput;
use crate::job::{PREDICTIONS_FILE, read_json};
use crate::tasks::ood_detect::{CALIBRATION_FILE, NGRAMS_FILE, load_detector};

/// A line of the job's predictions.
#[derive(Deserialize)]
struct Tested {
    input: String,
    predicted: String,
    scores: NamedScores,
}

pub fn answer(request: &Request) -> Result<Response> {
    let (detector, model) = load_detector(&request.params, &request.models, Device::Cpu)?;
    let ngrams: KnownNgrams = read_json(&request.folder.join(NGRAMS_FILE))?;
    let trained_on = ngrams.words();
    // Dropout's masks go by an example's place in the test set and by the device, so only the stored scores are the job's.
    let tested = read_tested(&request.folder)?;

    let mut predictions = Vec::new();
    for batch in request.inputs.chunks(detector.params.eval_batch) {
        let inputs: Vec<KnownWords<'_>> = batch
            .iter()
            .map(|text| KnownWords::of(text, &model.card.input_vocabulary, &trained_on))
            .collect();
        let needs_model =
            |input: &KnownWords<'_>| !input.tokens.is_empty() && !tested.contains_key(input.text);
        let mut rows: Vec<&[Token]> = Vec::new();
        let mut ids = Vec::new();
        for input in inputs.iter().filter(|input| needs_model(input)) {
            rows.push(&input.tokens);
            // So its masks do not depend on what else is asked.
            ids.push(Stream::new(input.text).number() as usize);
        }
        let mut outputs = if rows.is_empty() {
            Vec::new()
        } else {
            detector.score(&rows, &ids)?
        }
        .into_iter();
        for input in &inputs {
            if let Some(row) = tested.get(input.text) {
                predictions.push(input.answered(row.predicted.clone(), row.scores.clone()));
                continue;
            }
            let output = if needs_model(input) {
                outputs.next().context("an input got no output")?
            } else {
                ScoredOutput::none()
            };
            let scores = detector.name_scores(&output, ngrams.count_novel(input.text));
            predictions
                .push(input.answered(model.card.output_vocabulary.decode(&output.tokens), scores));
        }
    }
    Ok(Response {
        warnings: Vec::from_iter(cut_off_warning(&predictions, detector.max_steps)),
        predictions,
        calibration: Some(read_json(&request.folder.join(CALIBRATION_FILE))?),
    })
}

/// By input. Of one that was tested several times, the first.
fn read_tested(folder: &Path) -> Result<HashMap<String, Tested>> {
    let mut tested = HashMap::new();
    for line in std::fs::read_to_string(folder.join(PREDICTIONS_FILE))?.lines() {
        let row: Tested = serde_json::from_str(line)?;
        tested.entry(row.input.clone()).or_insert(row);
    }
    Ok(tested)
}
