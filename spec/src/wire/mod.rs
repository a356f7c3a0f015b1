//! The bodies of the HTTP API.

mod reports;
mod sweeps;
mod workers;

pub use reports::*;
pub use sweeps::*;
pub use workers::*;

pub const API_PREFIX: &str = "/api/v1";

/// The body of every response that is not a success.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct ErrorBody {
    pub error: String,
}
