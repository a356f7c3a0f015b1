//! The bodies of the HTTP API.

mod history;
mod reports;
mod results;
mod searches;
mod sweeps;
mod workers;

pub use history::*;
pub use reports::*;
pub use results::*;
pub use searches::*;
pub use sweeps::*;
pub use workers::*;

pub const API_PREFIX: &str = "/api/v1";
/// A PEM file of certificates to trust instead of the system's.
pub const CA_VARIABLE: &str = "SWEEPR_CA";
/// sweepr's own clients send their protocol in this header, and their version after a space. Others need not.
pub const PROTOCOL_HEADER: &str = "sweepr-protocol";
/// With a table or a figure: what its reader has to know, form-encoded as `warning=…&warning=…`.
pub const WARNINGS_HEADER: &str = "sweepr-warnings";
/// Raised whenever a worker comes to send or expect something that an older coordinator would misread.
pub const PROTOCOL: u32 = 2;
/// The first that knows `root`, `links`, `outputs`, `stall` and `${config}`.
pub const PROJECT_PROTOCOL: u32 = 2;
/// The oldest that a coordinator still understands.
pub const OLDEST_PROTOCOL: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The body of every response that is not a success.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct ErrorBody {
    pub error: String,
}
