//! The built-in tasks on libtorch. They run in a child process, under the same job contract as a user's script.

mod checkpoint;
mod cuda_library;
pub mod decoding;
mod detector;
pub mod device;
mod job;
mod kernels;
pub mod libtorch;
pub mod models;
pub mod optimizer;
mod predict;
pub mod ranks;
mod saved;
mod tasks;
mod training;

pub use predict::predict;
pub use tasks::{ood_detect, run};
