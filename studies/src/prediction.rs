//! Using a finished job's models on new inputs: what the trainer is asked, what it answers, and when an input is flagged.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sweepr_spec::Params;
use sweepr_spec::error::unknown;
use sweepr_spec::metrics::Real;
use sweepr_spec::text::count;

use crate::data::Example;
use crate::ood::NamedScores;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub task: String,
    pub params: Params,
    /// The job's own artifacts.
    pub folder: PathBuf,
    /// Those of each job that it needed.
    pub models: Vec<PathBuf>,
    /// Each has words, with one space between them.
    pub inputs: Vec<String>,
    /// Shown before each input, in place of the examples that the job would draw.
    pub support: Option<Vec<Example>>,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub predictions: Vec<Prediction>,
    /// `None` if there are no examples that are known to be in distribution, and that training has not seen.
    pub calibration: Option<Calibration>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Prediction {
    pub input: String,
    pub predicted: String,
    pub scores: NamedScores,
    /// `None` until it has been held against a threshold, or if there is none.
    pub is_ood: Option<bool>,
    /// Above which the deciding score is flagged.
    pub threshold: Option<f64>,
    /// Those that no training input has.
    pub unknown_words: Vec<String>,
}

/// If some outputs had not ended after `max_steps` words.
pub fn cut_off_warning(predictions: &[Prediction], max_steps: usize) -> Option<String> {
    let is_cut_off = |one: &&Prediction| one.predicted.split_whitespace().count() >= max_steps;
    let first = predictions.iter().find(is_cut_off)?;
    Some(format!(
        "decoding stopped at its limit of {} for {}, such as {:?}",
        count(max_steps, "word"),
        count(predictions.iter().filter(is_cut_off).count(), "input"),
        first.input
    ))
}

/// The scores of in-distribution examples that training has not seen.
#[derive(Serialize, Deserialize)]
pub struct Calibration {
    /// Such as "validation examples".
    pub source: String,
    pub scores: IndexMap<String, Vec<Real>>,
}

pub struct Threshold {
    pub score: String,
    /// Inputs above it are flagged.
    pub value: f64,
    pub examples: usize,
    /// At most this share of in-distribution inputs is expected above it.
    pub false_alarms: f64,
}

impl Calibration {
    pub fn new(source: &str, examples: impl Iterator<Item = NamedScores>) -> Self {
        let mut scores: IndexMap<String, Vec<Real>> = IndexMap::new();
        for (name, value) in examples.flatten() {
            scores.entry(name).or_default().push(value);
        }
        Self {
            source: source.to_owned(),
            scores,
        }
    }

    /// A new example is as likely to have any rank among these as any other, which bounds its chance of being above
    /// one of them. With too few for `false_alarms`, it is the greatest, and has a higher rate.
    pub fn threshold(&self, score: &str, false_alarms: f64) -> Result<Threshold> {
        let values = self
            .scores
            .get(score)
            .with_context(|| unknown("score", score, self.scores.keys()))?;
        let mut values: Vec<f64> = values.iter().map(|value| value.0).collect();
        ensure!(
            !values.is_empty() && !values.iter().any(|value| value.is_nan()),
            "`{score}` has no value for some {}; has the model diverged?",
            self.source
        );
        values.sort_by(f64::total_cmp);
        let ranks = values.len() + 1;
        let ranks_above = ((false_alarms * ranks as f64) as usize).clamp(1, values.len());
        Ok(Threshold {
            score: score.to_owned(),
            value: values[values.len() - ranks_above],
            examples: values.len(),
            false_alarms: false_alarms.max(ranks_above as f64 / ranks as f64),
        })
    }
}

impl Prediction {
    pub fn flag(&mut self, threshold: Option<&Threshold>) {
        let is_above = |threshold: &Threshold| {
            let score = self.scores.get(&threshold.score);
            !score.is_some_and(|score| score.0 <= threshold.value)
        };
        self.threshold = threshold.map(|threshold| threshold.value);
        self.is_ood = if self.unknown_words.is_empty() {
            threshold.map(is_above)
        } else {
            Some(true)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_without_room_for_its_end_token_was_cut_off() {
        let predictions = ["A B", "A B C"].map(|output| Prediction {
            input: output.to_lowercase(),
            predicted: output.to_owned(),
            scores: NamedScores::default(),
            is_ood: None,
            threshold: None,
            unknown_words: Vec::new(),
        });
        assert_eq!(cut_off_warning(&predictions, 4), None);
        assert_eq!(
            cut_off_warning(&predictions, 3).unwrap(),
            "decoding stopped at its limit of 3 words for 1 input, such as \"a b c\""
        );
    }

    #[test]
    fn the_threshold_leaves_the_stated_share_of_ranks_above_it() {
        let threshold = |examples: u32, rate| {
            let scores = (1..=examples)
                .rev()
                .map(|value| NamedScores::from([("nll".to_owned(), Real(value.into()))]));
            let threshold = Calibration::new("examples", scores)
                .threshold("nll", rate)
                .unwrap();
            (threshold.value, threshold.false_alarms)
        };
        assert_eq!(threshold(99, 0.05), (95.0, 0.05));
        assert_eq!(threshold(98, 0.05), (95.0, 0.05));
        assert_eq!(threshold(9, 0.05), (9.0, 0.1));
    }
}
