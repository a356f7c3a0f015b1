//! The typed HTTP client, and what goes from a user's disk into a submission.

mod api;
mod convert;
mod fetch;
pub mod folder;
mod git;
mod http;
pub mod project;
mod reuse;
mod rules;
pub mod snapshot;
mod stall;
mod submission;
mod transfer;

pub use convert::{Converted, convert};
pub use fetch::fetch;
pub use http::{Client, Endpoint, Error, Result, host};
pub use reuse::Reused;
pub use submission::{Draft, declarations, read_text, read_text_from};
pub use transfer::permissions;
