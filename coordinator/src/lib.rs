//! The store, the scheduler and the HTTP API. Nothing here knows of any data set or model.
//!
//! Imports point one way, down this list:
//!
//! 1. `server` starts and stops everything.
//! 2. `api` turns HTTP requests into operations.
//! 3. `operations` is what users and workers can ask for, and `launcher` starts workers.
//! 4. `writer` is the one task that changes anything.
//! 5. `carry_over` decides whether a result outlives an edit.
//! 6. `store` holds the SQL, and `scheduler` decides which job runs where.
//! 7. `home`, `blobs`, `access` and `error` serve all of them.

mod access;
mod api;
mod blobs;
mod carry_over;
mod error;
mod growth;
mod home;
mod launcher;
mod operations;
mod scheduler;
mod server;
mod store;
mod writer;

pub use access::{Access, READ_ONLY_PREFIX, Tokens, read_only_token};
pub use api::{Route, routes};
pub use error::{Error, Result};
pub use home::{Home, HomeLock};
pub use launcher::{ClusterOptions, Slurm, Trial, try_pools};
pub use operations::{
    App, Download, DraftFormat, Drafted, FormerWorker, Made, StageBoard, StageChoice, SweepSource,
};
pub use server::{Coordinator, Options};
pub use store::browse::{Failures, JobRow, Listing, Order};
pub use store::curves::{CurveGroup, SeriesName};
pub use store::members::{Holder, Member};
