//! The state of things in Prometheus's text format.

use std::collections::BTreeMap;

use sweepr_spec::job::JobState;
use sweepr_spec::wire::{ClusterView, SweepStatus, VERSION, WorkerView};

use super::app::App;
use crate::error::Result;

impl App {
    pub(crate) async fn metrics(&self) -> Result<String> {
        let sweeps = self.statuses().await?;
        let workers = self.workers().await?;
        let mut info = Gauge::new("info", "The coordinator's version.");
        info.add(&[("version", VERSION)], 1.0);
        let sections = [
            info.text,
            sweep_gauges(&sweeps),
            worker_gauges(&workers),
            gpu_gauges(&workers),
            pool_gauges(&self.cluster()),
        ];
        Ok(sections.concat())
    }
}

struct Gauge {
    name: &'static str,
    text: String,
}

impl Gauge {
    fn new(name: &'static str, help: &str) -> Self {
        let text = format!("# HELP sweepr_{name} {help}\n# TYPE sweepr_{name} gauge\n");
        Self { name, text }
    }

    fn add(&mut self, labels: &[(&str, &str)], value: f64) {
        self.text += &format!("sweepr_{}", self.name);
        if !labels.is_empty() {
            let labels: Vec<String> = labels
                .iter()
                .map(|(label, text)| format!("{label}=\"{}\"", escaped(text)))
                .collect();
            self.text += &format!("{{{}}}", labels.join(","));
        }
        self.text += &format!(" {value}\n");
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
}

fn sweep_gauges(sweeps: &[SweepStatus]) -> String {
    let mut jobs = Gauge::new("jobs", "The jobs of each sweep's latest revision.");
    let mut remaining = Gauge::new(
        "remaining_seconds",
        "An estimate of how long a sweep has to go.",
    );
    for sweep in sweeps {
        let name = ("sweep", sweep.name.as_str());
        for state in JobState::ALL {
            jobs.add(&[name, ("state", state.name())], sweep.count(state) as f64);
        }
        if let Some(seconds) = sweep.seconds_left {
            remaining.add(&[name], seconds);
        }
    }
    [jobs.text, remaining.text].concat()
}

fn worker_gauges(workers: &[WorkerView]) -> String {
    let mut all_cpus = 0.0;
    let mut busy_cpus = 0.0;
    for worker in workers {
        all_cpus += f64::from(worker.info.capacity.cpus);
        for job in &worker.jobs {
            busy_cpus += f64::from(job.share.cpus);
        }
    }
    let mut connected = Gauge::new("workers", "Connected workers.");
    connected.add(&[], workers.len() as f64);
    let mut cpus = Gauge::new("cpus", "Their CPUs.");
    cpus.add(&[], all_cpus);
    let mut busy = Gauge::new("busy_cpus", "The CPUs that jobs hold.");
    busy.add(&[], busy_cpus);
    [connected.text, cpus.text, busy.text].concat()
}

fn gpu_gauges(workers: &[WorkerView]) -> String {
    // Workers on one host may share a device, and a series may appear only once.
    let mut loads = BTreeMap::new();
    for worker in workers {
        for load in &worker.gpu_loads {
            loads.insert((worker.info.host.as_str(), load.id.as_str()), load);
        }
    }
    let mut utilisation = Gauge::new(
        "gpu_utilisation_ratio",
        "The share of time in which a device ran a kernel.",
    );
    let mut used = Gauge::new("gpu_memory_used_bytes", "A device's memory in use.");
    let mut total = Gauge::new("gpu_memory_bytes", "A device's memory.");
    for ((host, gpu), load) in loads {
        let labels = [("host", host), ("gpu", gpu)];
        utilisation.add(&labels, f64::from(load.busy_percent) / 100.0);
        used.add(&labels, load.used_bytes as f64);
        total.add(&labels, load.total_bytes as f64);
    }
    [utilisation.text, used.text, total.text].concat()
}

fn pool_gauges(cluster: &ClusterView) -> String {
    let mut allocations = Gauge::new("allocations", "Pending and running allocations.");
    let mut paused = Gauge::new("pool_paused", "1 while a pool is paused after failures.");
    for pool in &cluster.pools {
        let labels = [("pool", pool.name.as_str())];
        allocations.add(&labels, pool.allocations as f64);
        paused.add(&labels, f64::from(pool.paused.is_some()));
    }
    [allocations.text, paused.text].concat()
}
