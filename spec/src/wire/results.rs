//! A result on its way from one home folder to another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AttemptView;
use crate::files::Files;
use crate::ids::JobId;
use crate::metrics::{Labels, Real};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WholeResult {
    /// Its id where it was made, which `--fresh` may have made differ from its id elsewhere.
    pub job: JobId,
    /// The oldest first, each with the end of its log. The last one made the result.
    pub attempts: Vec<(AttemptView, String)>,
    pub series: Vec<Series>,
    pub artifacts: Files,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    pub metric: String,
    pub labels: Labels,
    /// Steps and values.
    pub curve: Vec<(f64, Real)>,
    pub last: Real,
}
