//! A score that needs no model: how many runs of words in an input the training set lacks.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

const WORDS: usize = 4;

/// Each as its words with a space between. An input's start and end count as an empty word.
#[derive(Debug, Serialize, Deserialize)]
pub struct KnownNgrams(BTreeSet<String>);

impl KnownNgrams {
    pub fn of<'a>(training_inputs: impl Iterator<Item = &'a str>) -> Self {
        Self(training_inputs.flat_map(ngrams).collect())
    }

    /// Those of the training inputs.
    pub fn words(&self) -> HashSet<&str> {
        self.0
            .iter()
            .flat_map(|run| run.split_whitespace())
            .collect()
    }

    pub fn count_novel(&self, input: &str) -> usize {
        ngrams(input)
            .iter()
            .filter(|ngram| !self.0.contains(*ngram))
            .count()
    }
}

/// An input that is too short for one is one.
fn ngrams(input: &str) -> Vec<String> {
    let mut words = vec![""];
    words.extend(input.split_whitespace());
    words.push("");
    words
        .windows(WORDS.min(words.len()))
        .map(|run| run.join(" "))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_and_the_end_count_and_so_does_a_single_word() {
        let known = KnownNgrams::of(["a b c d", "jump"].into_iter());
        let counts = [
            "a  b c d",
            "jump",
            "a",
            "a b c",
            "b c d",
            "a b c x",
            "jump jump",
        ]
        .map(|input| known.count_novel(input));
        assert_eq!(counts, [0, 0, 1, 1, 1, 2, 1]);
    }
}
