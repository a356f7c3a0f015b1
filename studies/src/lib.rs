//! Data sets, scores, metrics and the built-in tasks' parameters. Nothing here links libtorch.

pub mod data;
pub mod detection;
pub mod model;
pub mod ood;
pub mod random;
pub mod vocabulary;

use std::sync::Arc;

use sweepr_spec::task::Tasks;

pub fn tasks() -> Tasks {
    Tasks::new(vec![Arc::new(ood::TrainTask), Arc::new(ood::DetectTask)])
}

/// The upper end for parameters that have no natural one.
const MANY: usize = 1_000_000_000;

/// What every task that trains a model reports.
const TRAINING_METRICS: &[&str] =
    &["loss", "validation_accuracy", "kept_step", "kept_validation_accuracy", "parameters"];
