//! One module for each page, and a template of the same name.

pub mod compare;
pub mod curves;
pub mod declare;
pub mod explore;
pub mod figures;
mod grid;
pub mod job;
pub mod jobs;
pub mod leaderboard;
pub mod overview;
pub mod sql;
pub mod submit;
pub mod sweep_file;
pub mod sweeps;
mod table_cell;
pub mod tables;
pub mod workers;
