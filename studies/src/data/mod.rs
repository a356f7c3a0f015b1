//! The data sets, and the parameters that choose one.

pub mod scan;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sweepr_spec::choices;
use sweepr_spec::task::{ParamError, ParamReader};

/// Both sides are words with one space between them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Example {
    pub input: String,
    pub output: String,
}

/// A data set's parts as published.
#[derive(Debug, Clone, Default)]
pub struct Parts {
    pub train: Vec<Example>,
    /// Empty if there is no official one.
    pub dev: Vec<Example>,
    pub test: Vec<Example>,
}

impl Parts {
    pub fn all(&self) -> impl Iterator<Item = &Example> {
        self.train.iter().chain(&self.dev).chain(&self.test)
    }
}

choices!(Dataset { Scan = "scan" });

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DataParams {
    pub dataset: Dataset,
    pub split: scan::Split,
}

impl DataParams {
    pub const NAMES: &[&str] = &["dataset", "split"];

    pub fn read(reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        Ok(Self { dataset: reader.choice("dataset", Some(Dataset::Scan))?, split: reader.choice("split", None)? })
    }

    pub fn load(&self) -> Result<Parts> {
        Ok(scan::generate(self.split))
    }

    /// The most tokens that decoding produces, the end token included.
    pub fn decoding_steps(&self) -> usize {
        50
    }

    pub fn is_correct(&self, predicted: &str, expected: &str) -> bool {
        predicted == expected
    }
}
