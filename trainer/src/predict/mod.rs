//! Answering new inputs with a finished job's models, on the CPU.

mod icl;
mod known_words;
mod ood;

use std::path::Path;

use anyhow::{Result, bail};
use sweepr_spec::task::Task;
use sweepr_studies::prediction::Request;

use crate::job::read_json;
use crate::libtorch::without_panics;

/// Reads a [`Request`] from one file, and writes its response to the other.
pub fn predict(request: &Path, response: &Path) -> Result<()> {
    let request: Request = read_json(request)?;
    let answer = if request.task == sweepr_studies::ood::DetectTask.name() {
        ood::answer
    } else if request.task == sweepr_studies::icl::EvalTask.name() {
        icl::answer
    } else {
        bail!("{} jobs cannot predict", request.task);
    };
    let answered = without_panics(|| answer(&request))?;
    Ok(std::fs::write(response, serde_json::to_vec(&answered)?)?)
}
