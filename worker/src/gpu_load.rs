//! How a worker's GPUs are doing, and which of them other people are using.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use nvml_wrapper::{Device, Nvml};
use sweepr_spec::resources::Gpu;
use sweepr_spec::wire::GpuLoad;

use crate::gpus::device;
use crate::mutex::lock;
use crate::procfs;

const PAUSE: Duration = Duration::from_secs(2);
/// A desktop and the driver itself take less of a card than this. Processes in other containers are not listed.
const MOST_IDLE_MEMORY: f64 = 0.1;

#[derive(Default, Clone)]
pub struct Reading {
    pub loads: Vec<GpuLoad>,
    /// The ids of the devices that are to be left to others for now.
    pub taken: BTreeSet<String>,
}

/// The latest reading. A thread of its own asks, since a driver in trouble can hang for minutes.
#[derive(Default)]
pub struct LoadMonitor(Arc<Mutex<Reading>>);

struct Meter {
    ids: Vec<String>,
    /// Where the worker's own jobs run. `None` if other people's processes do not matter.
    own_jobs: Option<PathBuf>,
}

impl LoadMonitor {
    pub fn start(gpus: &[Gpu], own_jobs: Option<PathBuf>) -> Result<Self> {
        let monitor = Self::default();
        if gpus.is_empty() {
            return Ok(monitor);
        }
        let ids = gpus.iter().map(|gpu| gpu.id.clone()).collect();
        let meter = Meter { ids, own_jobs };
        // No job may be taken before it is known which devices are free.
        if meter.own_jobs.is_some() {
            let nvml = Nvml::init()
                .context("--only-free-gpus needs NVIDIA's driver to say which GPUs are in use")?;
            monitor.update(meter.measure(&nvml));
        }
        let latest = Arc::downgrade(&monitor.0);
        std::thread::spawn(move || meter.keep_measuring(&latest));
        Ok(monitor)
    }

    pub fn read(&self) -> Reading {
        lock(&self.0).clone()
    }

    fn update(&self, reading: Reading) {
        let mut latest = lock(&self.0);
        for id in reading.taken.difference(&latest.taken) {
            tracing::info!("GPU {id} is in use by others, so it gets no new job");
        }
        for id in latest.taken.difference(&reading.taken) {
            tracing::info!("GPU {id} is free again");
        }
        *latest = reading;
    }
}

impl Meter {
    /// Returns once the monitor is gone.
    fn keep_measuring(&self, latest: &Weak<Mutex<Reading>>) {
        let Ok(nvml) = Nvml::init() else { return };
        loop {
            let reading = self.measure(&nvml);
            let Some(latest) = latest.upgrade() else {
                return;
            };
            LoadMonitor(latest).update(reading);
            std::thread::sleep(PAUSE);
        }
    }

    fn measure(&self, nvml: &Nvml) -> Reading {
        let mut reading = Reading::default();
        let own_processes: Option<BTreeSet<u32>> = self.own_jobs.as_deref().map(|folder| {
            let processes = procfs::of_jobs(folder);
            processes
                .map(|process| process.id.as_raw_pid().unsigned_abs())
                .collect()
        });
        for id in &self.ids {
            let Some(device) = device(nvml, id) else {
                continue;
            };
            reading.loads.extend(load_of(&device, id));
            if own_processes
                .as_ref()
                .is_some_and(|own| is_taken(&device, own))
            {
                reading.taken.insert(id.clone());
            }
        }
        reading
    }
}

fn load_of(device: &Device<'_>, id: &str) -> Option<GpuLoad> {
    let memory = device.memory_info().ok()?;
    Some(GpuLoad {
        id: id.to_owned(),
        busy_percent: device.utilization_rates().ok()?.gpu,
        used_bytes: memory.used,
        total_bytes: memory.total,
    })
}

fn is_taken(device: &Device<'_>, own_processes: &BTreeSet<u32>) -> bool {
    let processes = device.running_compute_processes().unwrap_or_default();
    if !processes.is_empty() {
        return processes
            .iter()
            .any(|process| !own_processes.contains(&process.pid));
    }
    let memory = device.memory_info();
    memory.is_ok_and(|memory| memory.used as f64 > MOST_IDLE_MEMORY * memory.total as f64)
}
