//! What this machine offers to jobs.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use sweepr_spec::cluster::LOADER_NAME;
use sweepr_spec::resources::Capacity;
use sweepr_worker::trainer::Trainer;

use crate::observer::Observer;

/// What is not given is found.
#[derive(Clone, Default)]
pub struct Devices {
    pub cpus: Option<u32>,
    /// As `--gpus` takes them.
    pub gpus: Option<String>,
}

pub struct Machine {
    pub devices: Devices,
    pub memory_bytes: Option<u64>,
    pub only_free_gpus: bool,
    /// How long a job has between SIGTERM and SIGKILL.
    pub grace: Duration,
}

pub fn cpus() -> u32 {
    match std::thread::available_parallelism() {
        Ok(count) => count.get().try_into().unwrap_or(u32::MAX),
        Err(_) => 1,
    }
}

/// It fetches a torch if this machine has none that fits.
pub async fn obtain_trainer(observer: &dyn Observer) -> Result<Trainer> {
    let trainer = Trainer::find_even_without_torch(&sweepr_studies::tasks());
    let trainer = trainer.context("built-in tasks cannot run here")?;
    trainer.with_torch(|line| observer.say(line)).await
}

pub(crate) fn has_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
}

/// What starts this program again.
fn own_command() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    if program.ends_with(LOADER_NAME) {
        return Ok(program.with_file_name("sweepr"));
    }
    Ok(program)
}

impl Devices {
    pub fn capacity(&self) -> Result<Capacity> {
        let gpus = sweepr_worker::gpus::find(self.gpus.as_deref())?;
        Ok(Capacity {
            cpus: self.cpus.unwrap_or_else(cpus),
            gpus,
            ..Capacity::default()
        })
    }
}

impl Machine {
    /// For a worker that takes any sweep's jobs, for as long as it is left to.
    pub(crate) fn worker_options(
        &self,
        folder: PathBuf,
        trainer: Option<Trainer>,
    ) -> Result<sweepr_worker::Options> {
        Ok(sweepr_worker::Options {
            folder,
            capacity: Capacity {
                memory_bytes: self.memory_bytes,
                ..self.devices.capacity()?
            },
            trainer,
            only_free_gpus: self.only_free_gpus,
            only_revision: None,
            grace: self.grace,
            deadline: None,
            idle: None,
            allocation: std::env::var("SLURM_JOB_ID").ok(),
            reaper: vec![own_command()?.into(), "reap".into()],
        })
    }
}
