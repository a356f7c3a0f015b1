//! This process's side of the job contract.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use sweepr_spec::job::{self, InputFolder};
use sweepr_spec::metrics::PROGRESS;
use sweepr_spec::value::SEED;
use sweepr_spec::{Params, Value};
use tch::Device;

/// What a job that tests leaves: each example with its prediction.
pub const PREDICTIONS_FILE: &str = "predictions.jsonl";
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub struct Job {
    pub params: Params,
    pub seed: i64,
    pub device: Device,
    pub gpus: usize,
    cpus: usize,
    pub out: PathBuf,
    pub checkpoint: PathBuf,
    pub inputs: Vec<InputFolder>,
    metrics: File,
    last_progress: Instant,
}

impl Job {
    pub fn from_environment() -> Result<Self> {
        let gpus = count(job::GPUS_VARIABLE).unwrap_or(0);
        let cpus = count(job::CPUS_VARIABLE).unwrap_or(1);
        // First, since libtorch decides once and for all whether it has CUDA.
        let device = crate::device::open(gpus)?;
        crate::libtorch::keep_freed_memory();
        let params: Params = read_json(&path(job::PARAMS_VARIABLE)?)?;
        let metrics = path(job::METRICS_VARIABLE)?;
        Ok(Self {
            seed: seed_of(&params),
            params,
            device,
            gpus,
            cpus,
            out: path(job::OUT_VARIABLE)?,
            checkpoint: path(job::CHECKPOINT_VARIABLE)?,
            inputs: read_json(&path(job::INPUTS_VARIABLE)?)?,
            metrics: File::options()
                .append(true)
                .create(true)
                .open(metrics)
                .context("cannot open the metrics file")?,
            last_progress: Instant::now(),
        })
    }

    /// Takes this process's part of the job's CPUs. It is called once.
    pub fn share_cpus(&self, processes: usize) -> Result<()> {
        let threads = (self.cpus / processes).max(1);
        tch::set_num_threads(threads.try_into()?);
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global()?;
        Ok(())
    }

    /// Adds a line to the metrics file. Only rank 0 does.
    pub fn report(&mut self, line: &Value) -> Result<()> {
        if crate::ranks::own_rank() > 0 {
            return Ok(());
        }
        self.metrics
            .write_all(format!("{line}\n").as_bytes())
            .context("cannot write the metrics file")
    }

    pub fn report_progress(&mut self, done: usize, total: usize) -> Result<()> {
        if self.last_progress.elapsed() >= PROGRESS_INTERVAL {
            self.last_progress = Instant::now();
            self.report(&json!({PROGRESS: done as f64 / total as f64}))?;
        }
        Ok(())
    }
}

/// Notes SIGTERM instead of dying of it, for as long as there is a checkpoint to write.
pub struct StopRequest(Arc<AtomicBool>);

impl StopRequest {
    pub fn listen() -> Result<Self> {
        let flag = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(signal_hook::consts::SIGTERM, flag.clone())?;
        Ok(Self(flag))
    }

    pub fn is_made(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn seed_of(params: &Params) -> i64 {
    params.get(SEED).and_then(Value::as_i64).unwrap_or(0)
}

fn count(variable: &str) -> Option<usize> {
    let count: u16 = std::env::var(variable).ok()?.parse().ok()?;
    Some(count.into())
}

fn path(variable: &str) -> Result<PathBuf> {
    let value = std::env::var_os(variable);
    value.map(PathBuf::from).with_context(|| {
        format!("{variable} is not set; to run one job by hand, use `sweepr exec`")
    })
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// One JSON object to a line.
pub fn write_lines<T: serde::Serialize>(path: &Path, rows: impl Iterator<Item = T>) -> Result<()> {
    let mut text = Vec::new();
    for row in rows {
        serde_json::to_writer(&mut text, &row)?;
        text.push(b'\n');
    }
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
