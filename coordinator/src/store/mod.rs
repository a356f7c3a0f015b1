//! Every SQL statement. The writer runs those that change something, inside its transaction.

pub mod additions;
pub mod attempts;
pub mod board;
pub mod browse;
pub mod connection;
pub mod curve_reader;
pub mod curves;
pub mod datasets;
pub mod demand;
pub mod exchange;
pub mod export;
pub mod garbage;
pub mod growth;
pub mod handovers;
pub mod inventory;
pub mod job_curves;
pub mod jobs;
pub mod logs;
pub mod members;
pub mod new_revision;
pub mod notes;
pub mod objective;
pub mod points;
pub mod removal;
pub mod results;
pub mod revisions;
pub mod shared_writes;
mod sql;
mod sql_functions;
mod sql_quotes;
pub mod usage;
pub mod user_sql;
pub mod versions;
mod whole_curve;
pub mod write_conflicts;

pub use sql::{Db, ROWS_PER_STATEMENT};
