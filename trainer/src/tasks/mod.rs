//! One module for each built-in task.

pub(crate) mod icl_eval;
pub(crate) mod icl_train;
pub mod ood_detect;
mod ood_train;

use anyhow::{Result, anyhow, bail, ensure};
use sweepr_spec::task::Task;
use sweepr_studies::{icl, ood};

use crate::job::Job;
use crate::libtorch::without_panics;

/// Runs the job that the environment describes.
pub fn run(name: &str, version: u32) -> Result<()> {
    let own_version = sweepr_studies::tasks()
        .get(name)
        .map(Task::version)
        .map_err(|message| anyhow!(message))?;
    ensure!(
        version == own_version,
        "the job needs version {version} of {name}, but this sweepr-train has version {own_version}"
    );
    let run_task = if name == ood::TrainTask.name() {
        ood_train::run
    } else if name == ood::DetectTask.name() {
        ood_detect::run
    } else if name == icl::TrainTask.name() {
        icl_train::run
    } else if name == icl::EvalTask.name() {
        icl_eval::run
    } else {
        bail!("this sweepr-train cannot run {name}");
    };
    without_panics(|| run_task(&mut Job::from_environment()?))
}
