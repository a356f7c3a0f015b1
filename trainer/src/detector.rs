//! Scoring inputs by the uncertainty of one model, an ensemble or MC dropout.
//!
//! Lukovnikov, Däubener and Fischer (2021), "Detecting Compositionally Out-of-Distribution Examples in Semantic
//! Parsing".

use anyhow::Result;
use sweepr_studies::ood::{DetectParams, FurtherScores, NamedScores, Scores, Step, name_scores};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{END, Token};
use tch::Device;

use crate::decoding::{greedy, rescore};
use crate::models::{Dropout, Model, Network, Rows};

pub struct Member {
    pub model: Model,
    /// The rate that it was trained with, which MC dropout uses too.
    pub dropout: f64,
}

pub struct Detector {
    pub members: Vec<Member>,
    pub params: DetectParams,
    pub max_steps: usize,
    pub dropout: Stream,
    pub device: Device,
}

#[derive(Debug, Clone)]
pub struct ScoredOutput {
    pub tokens: Vec<Token>,
    pub scores: Scores,
    pub further: FurtherScores,
}

impl ScoredOutput {
    /// `steps` are those that count.
    pub(crate) fn new(tokens: &[Token], steps: &[Step]) -> Self {
        Self {
            tokens: tokens.to_vec(),
            scores: Scores::of(steps),
            further: FurtherScores::of(steps),
        }
    }

    /// For an input that no model can read.
    pub(crate) fn none() -> Self {
        Self::new(
            &[],
            &[Step {
                nll: f64::NAN,
                entropy: f64::NAN,
                mutual_information: f64::NAN,
            }],
        )
    }
}

#[deprecated(note = "renamed to `ScoredOutput`")]
pub type Verdict = ScoredOutput;

impl Detector {
    /// Decodes and scores each input. `ids` tells the examples apart, so that each gets the same dropout in any batch.
    pub fn score(&self, inputs: &Rows<'_>, ids: &[usize]) -> Result<Vec<ScoredOutput>> {
        match self.params.samples {
            Some(samples) => self.score_with_dropout(inputs, ids, samples),
            None => self.score_without_dropout(inputs),
        }
    }

    pub fn name_scores(&self, output: &ScoredOutput, novel_ngrams: usize) -> NamedScores {
        let passes = self.members.len() * self.params.samples.unwrap_or(1);
        name_scores(output.scores, output.further, novel_ngrams, passes > 1)
    }

    #[deprecated(note = "renamed to `score`")]
    pub fn judge(&self, inputs: &Rows<'_>, ids: &[usize]) -> Result<Vec<ScoredOutput>> {
        self.score(inputs, ids)
    }

    fn score_without_dropout(&self, inputs: &Rows<'_>) -> Result<Vec<ScoredOutput>> {
        let networks: Vec<_> = self.members.iter().map(Member::network).collect();
        let mut scored = Vec::new();
        for prediction in greedy(&networks, inputs, self.max_steps, self.device)? {
            scored.push(self.scored_output(&prediction.tokens, &prediction.steps));
        }
        Ok(scored)
    }

    /// Appendix C: each model predicts alone, and all of them score each prediction. One model is plain MC dropout.
    fn score_with_dropout(
        &self,
        inputs: &Rows<'_>,
        ids: &[usize],
        samples: usize,
    ) -> Result<Vec<ScoredOutput>> {
        // For each input, one from each model.
        let mut candidates: Vec<Vec<ScoredOutput>> = vec![Vec::new(); inputs.len()];
        for member in &self.members {
            let predictions = greedy(&[member.network()], inputs, self.max_steps, self.device)?;
            let outputs: Vec<&[Token]> = predictions
                .iter()
                .map(|prediction| prediction.tokens.as_slice())
                .collect();
            let steps = rescore(self.dropout_passes(ids, samples), inputs, &outputs)?;
            for (row, (tokens, steps)) in outputs.iter().zip(steps).enumerate() {
                candidates[row].push(self.scored_output(tokens, &steps));
            }
        }
        Ok(candidates.into_iter().filter_map(pool).collect())
    }

    /// Each model `samples` times. This has to be lazy: making a [`Dropout`] seeds a GPU's generator for its pass.
    fn dropout_passes(
        &self,
        ids: &[usize],
        samples: usize,
    ) -> impl Iterator<Item = (&dyn Network, Dropout)> {
        let members = self.members.iter().enumerate();
        members.flat_map(move |(index, member)| {
            (0..samples).map(move |sample| {
                let stream = self.dropout.with(index).with(sample);
                let dropout =
                    Dropout::new(member.dropout, stream, ids.iter().copied(), self.device);
                (member.network(), dropout)
            })
        })
    }

    fn scored_output(&self, tokens: &[Token], steps: &[Step]) -> ScoredOutput {
        let mut counted = steps.len();
        if !self.params.count_end_token && tokens.last() == Some(&END) {
            counted -= 1;
        }
        ScoredOutput::new(tokens, &steps[..counted])
    }
}

impl Member {
    fn network(&self) -> &dyn Network {
        self.model.network.as_ref()
    }
}

/// The most pessimistic scores, with the likeliest output.
fn pool(candidates: Vec<ScoredOutput>) -> Option<ScoredOutput> {
    let scores = candidates
        .iter()
        .map(|candidate| candidate.scores)
        .reduce(Scores::max_pool)?;
    let further = candidates
        .iter()
        .map(|candidate| candidate.further)
        .reduce(FurtherScores::max_pool)?;
    let likeliest = candidates
        .into_iter()
        .min_by(|a, b| a.scores.sum_nll.0.total_cmp(&b.scores.sum_nll.0))?;
    Some(ScoredOutput {
        tokens: likeliest.tokens,
        scores,
        further,
    })
}
