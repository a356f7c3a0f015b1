//! What users and workers can ask for, whichever page or route they ask through. Each is a method of [`App`].

mod app;
mod board;
mod bundle;
mod curves;
mod datasets;
mod download;
mod editing;
mod exchange;
mod garbage;
mod grow;
mod history;
mod jobs;
mod leases;
mod metrics;
mod notes;
mod queries;
mod reports;
mod status;
mod submission;
mod sweeps;
mod workers;

pub use app::App;
pub use board::{DraftFormat, Drafted, StageBoard, StageChoice};
pub use download::Download;
pub use editing::SweepSource;
pub use reports::Made;
pub use workers::FormerWorker;
