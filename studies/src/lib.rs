//! Data sets, scores, metrics and the built-in tasks' parameters. Nothing here links libtorch.

pub mod data;
pub mod detection;
pub mod forms;
pub mod icl;
mod limits;
pub mod model;
pub mod ood;
pub mod prediction;
pub mod random;
pub mod risk;
pub mod vocabulary;

use std::sync::Arc;

use sweepr_spec::task::Tasks;

pub fn tasks() -> Tasks {
    Tasks::new(vec![
        Arc::new(ood::TrainTask),
        Arc::new(ood::DetectTask),
        Arc::new(icl::TrainTask),
        Arc::new(icl::EvalTask),
    ])
}
