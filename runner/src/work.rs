//! A worker of its own, which takes any sweep's jobs.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sweepr_worker::trainer::Trainer;

use crate::interruption::Interruption;
use crate::location::Location;
use crate::machine::Machine;

pub struct WorkOptions {
    pub machine: Machine,
    /// Where jobs run; by default `work/` in the home folder.
    pub folder: Option<PathBuf>,
    /// Jobs run in a temporary folder instead.
    pub is_temporary: bool,
    /// It ends once it has had no job for this long.
    pub idle: Option<Duration>,
    pub time_limit: Option<Duration>,
    pub requires_gpu: bool,
    /// A further name for its GPUs, which a sweep's `gpu_type` may match.
    pub gpu_type: Option<String>,
    /// By default the Slurm job that it runs in, if any.
    pub allocation: Option<String>,
}

pub async fn work(
    location: &Location,
    options: &WorkOptions,
    interruption: &Interruption,
) -> Result<()> {
    let started = Instant::now();
    let temporary;
    let folder = if options.is_temporary {
        temporary =
            tempfile::TempDir::with_prefix("sweepr-").context("cannot make a temporary folder")?;
        temporary.path().to_owned()
    } else {
        options
            .folder
            .clone()
            .unwrap_or(location.home()?.path().join("work"))
    };
    // Its first built-in task fetches a torch, if there is none.
    let trainer = Trainer::find_even_without_torch(&sweepr_studies::tasks())
        .inspect_err(|error| tracing::info!("built-in tasks cannot run here: {error:#}"))
        .ok();

    let mut worker = options.machine.worker_options(folder, trainer)?;
    ensure!(
        !options.requires_gpu || !worker.capacity.gpus.is_empty(),
        "this worker should have a GPU, but finds none; check CUDA_VISIBLE_DEVICES, and that the driver's libnvidia-ml.so.1 can be loaded"
    );
    worker.idle = options.idle;
    if options.allocation.is_some() {
        worker.allocation = options.allocation.clone();
    }
    worker.deadline = options
        .time_limit
        .and_then(|limit| started.checked_add(limit));
    if let Some(gpu_type) = &options.gpu_type {
        for gpu in &mut worker.capacity.gpus {
            gpu.model = match &gpu.model {
                Some(model) => Some(format!("{model}, {gpu_type}")),
                None => Some(gpu_type.clone()),
            };
        }
    }
    tracing::info!(
        "working with {} in {}",
        worker.capacity,
        worker.folder.display()
    );
    sweepr_worker::run(location.client()?, worker, interruption.token.clone()).await
}
