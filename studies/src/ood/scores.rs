//! The paper's three measures of how unsure a model is of its output, and some beyond it.

use indexmap::IndexMap;
use serde::Serialize;
use sweepr_spec::metrics::Real;

/// One output token under the predictive distribution.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub nll: f64,
    pub entropy: f64,
    /// That entropy, less the mean of the entropies of the models or passes that were averaged.
    pub mutual_information: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Scores {
    pub avg_entropy: Real,
    pub sum_nll: Real,
    pub avg_nll: Real,
}

impl Scores {
    pub const NAMES: [&str; 3] = ["avg_entropy", "sum_nll", "avg_nll"];

    pub fn of(steps: &[Step]) -> Self {
        let mut nll = 0.0;
        let mut entropy = 0.0;
        for step in steps {
            nll += step.nll;
            entropy += step.entropy;
        }
        let length = steps.len().max(1) as f64;
        Self {
            avg_entropy: Real(entropy / length),
            sum_nll: Real(nll),
            avg_nll: Real(nll / length),
        }
    }

    /// In the order of [`Self::NAMES`].
    pub fn values(self) -> [f64; 3] {
        [self.avg_entropy.0, self.sum_nll.0, self.avg_nll.0]
    }

    /// The more pessimistic of each score, as in the paper's appendix C.
    #[must_use]
    pub fn max_pool(self, other: Self) -> Self {
        Self {
            avg_entropy: worse(self.avg_entropy, other.avg_entropy),
            sum_nll: worse(self.sum_nll, other.sum_nll),
            avg_nll: worse(self.avg_nll, other.avg_nll),
        }
    }
}

/// NaN wins, so that it is not hidden.
fn worse(a: Real, b: Real) -> Real {
    if a.0.is_nan() || a.0 > b.0 { a } else { b }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FurtherScores {
    pub max_nll: Real,
    /// The mean over tokens. See Malinin and Gales (2021), "Uncertainty Estimation in Autoregressive Structured Prediction".
    pub mutual_information: Real,
}

impl FurtherScores {
    pub fn of(steps: &[Step]) -> Self {
        let mut max_nll = Real(0.0);
        let mut mutual_information = 0.0;
        for step in steps {
            max_nll = worse(max_nll, Real(step.nll));
            mutual_information += step.mutual_information;
        }
        Self {
            max_nll,
            mutual_information: Real(mutual_information / steps.len().max(1) as f64),
        }
    }

    #[must_use]
    pub fn max_pool(self, other: Self) -> Self {
        Self {
            max_nll: worse(self.max_nll, other.max_nll),
            mutual_information: worse(self.mutual_information, other.mutual_information),
        }
    }
}

pub type NamedScores = IndexMap<String, Real>;

/// All of an input's scores, the paper's first. A single pass cannot disagree with itself, so it has no such score.
pub fn name_scores(
    papers: Scores,
    further: FurtherScores,
    novel_ngrams: usize,
    has_several_passes: bool,
) -> NamedScores {
    let mut named: Vec<(&str, f64)> = Scores::NAMES.into_iter().zip(papers.values()).collect();
    named.push(("max_nll", further.max_nll.0));
    if has_several_passes {
        named.push(("mutual_information", further.mutual_information.0));
    }
    named.push(("novel_ngrams", novel_ngrams as f64));
    // Each novel 4-gram counts as one nat. No weight was fitted or tried.
    named.push(("combined", novel_ngrams as f64 + papers.sum_nll.0));
    named
        .into_iter()
        .map(|(name, value)| (name.to_owned(), Real(value)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_and_their_pooling() {
        let long = Scores::of(&[
            Step {
                nll: 1.0,
                entropy: 0.5,
                mutual_information: 0.0,
            },
            Step {
                nll: 2.0,
                entropy: 1.5,
                mutual_information: 0.0,
            },
        ]);
        let short = Scores::of(&[Step {
            nll: 2.0,
            entropy: 0.25,
            mutual_information: 0.0,
        }]);
        assert_eq!(long.values(), [1.0, 3.0, 1.5]);
        assert_eq!(long.max_pool(short).values(), [1.0, 3.0, 2.0]);
        assert_eq!(Scores::of(&[]).values(), [0.0; 3]);
        let diverged = Scores::of(&[Step {
            nll: f64::NAN,
            entropy: 0.0,
            mutual_information: 0.0,
        }]);
        assert!(
            long.max_pool(diverged).sum_nll.0.is_nan()
                && diverged.max_pool(long).sum_nll.0.is_nan()
        );
    }
}
