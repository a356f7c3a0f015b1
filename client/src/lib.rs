//! The typed HTTP client, and what goes from a user's disk into a submission.

mod api;
pub mod folder;
mod http;
pub mod snapshot;
mod submission;
mod transfer;

pub use http::{Client, Endpoint, Error, Result};
pub use submission::{Draft, read_text};
pub use transfer::permissions;
