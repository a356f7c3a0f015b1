//! Sweep files to job graphs, and the types that the other crates exchange. No I/O and nothing async.

mod assignment;
pub mod changes;
pub mod cluster;
pub mod config;
pub mod error;
pub mod expr;
pub mod file;
pub mod files;
pub mod filter;
mod filter_index;
pub mod ids;
pub mod job;
pub mod job_filter;
mod job_paths;
pub mod limits;
pub mod metrics;
mod pattern;
pub mod plan;
pub mod project;
mod python;
pub mod resources;
pub mod selection;
mod size;
pub mod task;
pub mod text;
pub mod value;
mod value_set;
pub mod wandb;
pub mod wire;
mod yaml;
mod yaml_writer;

pub use error::SpecError;
pub use value::{Params, Value};
pub use yaml_writer::{yaml_key, yaml_value};
