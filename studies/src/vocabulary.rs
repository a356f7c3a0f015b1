//! Words to token ids and back.

use anyhow::{Result, bail};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub type Token = i64;

/// Stands before an output, and before a marked input.
pub const START: Token = 0;
/// Stands after an output, and after a marked input.
pub const END: Token = 1;
/// Takes up a position in training, but nothing attends to it, and no loss falls on it.
pub const BLANK: Token = -100;
/// With a space in them, they cannot be mistaken for a word of the data.
const MARKERS: [&str; 2] = ["<start of output>", "<end of output>"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vocabulary(IndexSet<String>);

impl Vocabulary {
    pub fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut words: IndexSet<&str> = IndexSet::new();
        for text in texts {
            words.extend(text.split_whitespace());
        }
        words.sort();
        let all = MARKERS.into_iter().chain(words);
        Self(all.map(str::to_owned).collect())
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        for word in text.split_whitespace() {
            let Some(index) = self.0.get_index_of(word) else {
                bail!("the model does not know the word {word:?}");
            };
            tokens.push(index as Token);
        }
        Ok(tokens)
    }

    /// The words up to the end token.
    pub fn decode(&self, tokens: &[Token]) -> String {
        let mut words = Vec::new();
        for &token in tokens {
            if token == END {
                break;
            }
            if let Some(word) = self.0.get_index(token as usize) {
                words.push(word.as_str());
            }
        }
        words.join(" ")
    }
}

/// An example as tokens. The output ends with the end token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub input: Vec<Token>,
    pub output: Vec<Token>,
}
