//! An input as far as a model has words for it.

use std::collections::HashSet;

use sweepr_studies::ood::NamedScores;
use sweepr_studies::prediction::Prediction;
use sweepr_studies::vocabulary::{Token, Vocabulary};

pub struct KnownWords<'a> {
    pub text: &'a str,
    /// It may be empty, which no model can read.
    pub tokens: Vec<Token>,
    unknown: Vec<String>,
}

impl<'a> KnownWords<'a> {
    /// The vocabulary also has the test set's words. The model reads those as its job did, but has not learned them.
    pub fn of(text: &'a str, vocabulary: &Vocabulary, trained_on: &HashSet<&str>) -> Self {
        let mut tokens = Vec::new();
        let mut unknown = Vec::new();
        for word in text.split_whitespace() {
            tokens.extend(vocabulary.encode(word).unwrap_or_default());
            if !trained_on.contains(word) {
                unknown.push(word.to_owned());
            }
        }
        Self {
            text,
            tokens,
            unknown,
        }
    }

    pub fn answered(&self, predicted: String, scores: NamedScores) -> Prediction {
        Prediction {
            input: self.text.to_owned(),
            predicted,
            scores,
            is_ood: None,
            threshold: None,
            unknown_words: self.unknown.clone(),
        }
    }
}
