//! An input as far as a model has words for it.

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
    pub fn of(text: &'a str, vocabulary: &Vocabulary) -> Self {
        let mut tokens = Vec::new();
        let mut unknown = Vec::new();
        for word in text.split_whitespace() {
            match vocabulary.encode(word) {
                Ok(token) => tokens.extend(token),
                Err(_) => unknown.push(word.to_owned()),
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
            unknown_words: self.unknown.clone(),
        }
    }
}
