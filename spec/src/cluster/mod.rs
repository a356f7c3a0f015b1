//! A cluster file: the kinds of allocation that a coordinator may ask Slurm or Kubernetes for.

mod kubernetes;

use std::time::Duration;

pub use self::kubernetes::{LOADER_NAME, Namespace, PodSettings, WORKER_CONTAINER};
use crate::error::{Line, Result, refuse};
use crate::resources::{Capacity, Gpu, Gpus, Resources, WHOLE_GPU};
use crate::yaml::{self, Node, read_all};

/// With these, an allocation could not be found again, or would not be one worker.
const OWN_OPTIONS: [(&str, &str); 8] = [
    ("--job-name", "-J"),
    ("--output", "-o"),
    ("--error", "-e"),
    ("--time", "-t"),
    ("--time-min", "--time-min"),
    ("--array", "-a"),
    ("--wait", "-W"),
    ("--wrap", "--wrap"),
];

const SLURM_KEYS: [&str; 4] = ["cluster", "partition", "account", "sbatch"];

#[derive(Debug, Clone)]
pub struct Cluster {
    pub pools: Vec<Pool>,
    /// How often the cluster is asked about the allocations.
    pub poll: Duration,
}

#[derive(Debug, Clone)]
pub struct Pool {
    pub name: String,
    /// Which of a site's Slurm clusters. Without it, the one that this machine belongs to.
    pub cluster: Option<String>,
    pub partition: Option<String>,
    pub account: Option<String>,
    pub cpus: u32,
    pub gpus: u32,
    pub gpu_type: Option<String>,
    pub memory_bytes: Option<u64>,
    /// [`Duration::MAX`] for pods without a limit.
    pub time: Duration,
    pub max_allocations: usize,
    /// How long a worker waits for a job before it lets its allocation go.
    pub idle: Duration,
    /// How long a job has to save its checkpoint. The upload gets as long again.
    pub grace: Duration,
    pub setup: Vec<String>,
    pub sbatch: Vec<String>,
    /// Without it, the pool is Slurm's.
    pub kubernetes: Option<PodSettings>,
}

impl Cluster {
    pub fn parse(source: &str) -> Result<Self> {
        let root = yaml::parse(source)?;
        let mut cluster = Self {
            pools: Vec::new(),
            poll: Duration::from_secs(15),
        };
        for entry in root.entries()? {
            match entry.key.as_str() {
                "pools" => cluster.pools = read_all(entry.entries()?, Pool::read)?,
                "poll" => cluster.poll = entry.duration()?.max(Duration::from_millis(100)),
                key if key.starts_with("x-") => {}
                _ => return Err(entry.unknown_key(&["pools", "poll"])),
            }
        }
        if cluster.pools.is_empty() {
            refuse!(
                root.line,
                "a cluster file needs a pool, as in `pools: {{gpu: {{partition: gpu, gpus: 1, time: 4h}}}}`"
            );
        }
        Ok(cluster)
    }
}

impl Pool {
    const KEYS: &[&str] = &[
        "cluster",
        "partition",
        "account",
        "cpus",
        "gpus",
        "gpu_type",
        "memory",
        "time",
        "max_allocations",
        "idle",
        "grace",
        "setup",
        "sbatch",
        "kubernetes",
    ];

    fn read(node: &Node) -> Result<Self> {
        let name = node.key.clone();
        let entries = node.entries()?;
        check_pool_name(&name, node.line)?;
        for entry in entries {
            if !Self::KEYS.contains(&entry.key.as_str()) {
                return Err(entry.unknown_key(Self::KEYS));
            }
        }
        let given = |key: &str| entries.iter().find(|entry| entry.key == key);
        let number = |key: &str, default, least| {
            given(key).map_or(Ok(default), |entry| entry.integer(least..=4096))
        };
        let text = |key: &str| given(key).map(Node::text).transpose();
        let time_or = |key: &str, default| given(key).map_or(Ok(default), read_time);
        let items = |key: &str| given(key).map(Node::items).unwrap_or_default();
        let kubernetes = given("kubernetes").map(PodSettings::read).transpose()?;
        if kubernetes.is_some()
            && let Some(entry) = SLURM_KEYS.into_iter().find_map(given)
        {
            refuse!(
                entry.line,
                "`{}` is for Slurm, but pool `{name}` has `kubernetes`",
                entry.key
            );
        }
        let time = time_or("time", Duration::MAX)?;
        let minute = Duration::from_secs(60);
        let mut pool = Self {
            cluster: text("cluster")?,
            partition: text("partition")?,
            account: text("account")?,
            cpus: number("cpus", 1, 1)?,
            gpus: number("gpus", 0, 0)?,
            gpu_type: text("gpu_type")?,
            memory_bytes: given("memory").map(Node::bytes).transpose()?,
            max_allocations: number("max_allocations", 1, 1)? as usize,
            idle: time_or("idle", minute)?,
            grace: time_or("grace", (time / 10).min(minute))?,
            setup: read_all(items("setup"), Node::text)?,
            sbatch: read_all(items("sbatch"), read_option)?,
            kubernetes,
            time,
            name,
        };
        // `sbatch` takes this for --clusters, which the other commands have to be given too.
        for option in &pool.sbatch {
            if let Some(cluster) = option.strip_prefix("--cluster=") {
                pool.cluster = Some(cluster.to_owned());
            }
        }
        pool.check(node.line)?;
        Ok(pool)
    }

    fn check(&self, line: Line) -> Result<()> {
        let name = &self.name;
        if !self.has_time_limit() && self.kubernetes.is_none() {
            refuse!(
                line,
                "pool `{name}` needs `time`: how long each allocation may last, such as 4h"
            );
        }
        if self.working_time().is_zero() {
            refuse!(
                line,
                "twice `grace` leaves nothing of pool `{name}`'s `time`"
            );
        }
        if self.gpu_type.is_some() && self.gpus == 0 {
            refuse!(line, "pool `{name}` has a `gpu_type` but no `gpus`");
        }
        if self.gpu_type.is_some()
            && self
                .kubernetes
                .as_ref()
                .is_some_and(|pods| !pods.chooses_nodes())
        {
            refuse!(
                line,
                "Kubernetes knows no `gpu_type`, so pool `{name}` also needs a `nodeSelector` for such nodes in its template"
            );
        }
        if let Some(cluster) = &self.cluster
            && !is_one_cluster(cluster)
        {
            refuse!(
                line,
                "pool `{name}` needs the name of one cluster, not {cluster:?}; give each cluster a pool"
            );
        }
        Ok(())
    }

    /// From an allocation's start until its jobs are told to stop.
    pub fn working_time(&self) -> Duration {
        self.time.saturating_sub(self.stopping_time())
    }

    pub fn has_time_limit(&self) -> bool {
        self.time != Duration::MAX
    }

    /// For jobs to save, and for the upload.
    pub fn stopping_time(&self) -> Duration {
        self.grace.saturating_mul(2)
    }

    pub fn system(&self) -> &'static str {
        if self.kubernetes.is_some() {
            "Kubernetes"
        } else {
            "Slurm"
        }
    }

    /// `None` for a pool of Slurm's.
    pub fn namespace(&self) -> Option<&Namespace> {
        Some(&self.kubernetes.as_ref()?.namespace)
    }

    /// What a new allocation's worker will have. Without `memory`, the default is unknown, so none is promised.
    pub fn capacity(&self) -> Capacity {
        let gpu = |index: u32| Gpu {
            id: index.to_string(),
            model: self.gpu_type.clone(),
            thousandths: WHOLE_GPU,
            is_exclusive: false,
        };
        // Starting takes a moment too.
        let seconds = self.working_time().saturating_sub(self.grace).as_secs();
        Capacity {
            cpus: self.cpus,
            memory_bytes: Some(self.memory_bytes.unwrap_or(0)),
            gpus: (0..self.gpus).map(gpu).collect(),
            seconds_left: self.has_time_limit().then_some(seconds),
        }
    }
}

/// Which of the pools may be started for a job. A GPU is neither wasted on a job without one, nor withheld from `auto`.
pub fn pools_for<'a>(wanted: &Resources, pools: impl Iterator<Item = &'a Capacity>) -> Vec<usize> {
    let wants_no_gpu = wanted.gpus == Gpus::Thousandths(0);
    let mut preferred = Vec::new();
    let mut others = Vec::new();
    for (index, pool) in pools.enumerate() {
        if pool.place(wanted).is_none() {
            continue;
        }
        if pool.gpus.is_empty() == wants_no_gpu {
            preferred.push(index);
        } else {
            others.push(index);
        }
    }
    if preferred.is_empty() {
        others
    } else {
        preferred
    }
}

/// Slurm also takes a list or `all`, and then chooses by itself.
pub fn is_one_cluster(name: &str) -> bool {
    is_plain_name(name) && name != "all"
}

fn is_plain_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=40).contains(&name.len()) && name.chars().all(is_allowed)
}

fn check_pool_name(name: &str, line: Line) -> Result<()> {
    if !is_plain_name(name) {
        refuse!(
            line,
            "{name:?} cannot name a pool: use up to 40 letters, digits, `-`, `_` and `.`"
        );
    }
    Ok(())
}

/// Slurm would read a bare number as minutes and a sweep file as seconds, so neither is guessed.
fn read_time(entry: &Node) -> Result<Duration> {
    match entry.duration() {
        Ok(time) if entry.value().is_string() => Ok(time),
        _ => Err(entry.expected("a time with its unit, such as 30m, 4h or 2d")),
    }
}

fn read_option(entry: &Node) -> Result<String> {
    let option = entry.text()?;
    let name = option.split(['=', ' ']).next().unwrap_or_default();
    if !option.starts_with('-') || option[name.len()..].starts_with(' ') {
        refuse!(
            entry.line,
            "write each of `sbatch`'s options as one word, such as --qos=long, not {option:?}"
        );
    }
    if name == "--clusters" || name.starts_with("-M") {
        refuse!(
            entry.line,
            "`sbatch` cannot hold --clusters: name the cluster with the pool's key `cluster`"
        );
    }
    if let Some((own, _)) = OWN_OPTIONS
        .iter()
        .find(|(long, short)| name == *long || name.starts_with(short))
    {
        refuse!(
            entry.line,
            "`sbatch` cannot hold {own}: sweepr has to name, time and follow each allocation itself"
        );
    }
    Ok(option)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_offers_what_is_left_after_starting_and_saving() {
        let cluster = Cluster::parse(
            "pools:\n  a100: {cpus: 8, gpus: 2, gpu_type: a100, memory: 32G, time: 4h}",
        )
        .unwrap();
        assert_eq!(
            cluster.pools[0].capacity().to_string(),
            "8 CPUs and 2 GPUs (a100) with 32.0 GiB for 3h 57m"
        );
    }

    #[test]
    fn a_faulty_file_is_refused_with_its_line() {
        for (pool, complaint) in [
            ("{cpus: 2}", "needs `time`"),
            ("{time: 60}", "a time with its unit"),
            ("{time: '04:00:00'}", "a time with its unit"),
            ("{time: 1h, partiton: gpu}", "did you mean `partition`"),
            ("{time: 1m, grace: 30s}", "leaves nothing"),
            ("{time: 1h, gpu_type: a100}", "no `gpus`"),
            ("{time: 1h, sbatch: [--qos long]}", "one word"),
            ("{time: 1h, sbatch: [-Jmine]}", "cannot hold --job-name"),
            ("{time: 1h, sbatch: [-Mgpu]}", "key `cluster`"),
            ("{time: 1h, cluster: 'a,b'}", "one cluster"),
            ("{time: 1h, sbatch: [--cluster=all]}", "one cluster"),
            ("{time: 1h, max_allocations: 0}", "from 1 to"),
            ("{kubernetes: {namespace: lab}}", "needs `image`"),
            (
                "{kubernetes: {image: a, namspace: b}}",
                "did you mean `namespace`",
            ),
            ("{kubernetes: {image: a}, partition: gpu}", "is for Slurm"),
            (
                "{kubernetes: {image: a}, gpus: 1, gpu_type: t4}",
                "`nodeSelector`",
            ),
            (
                "{kubernetes: {image: a, template: {volumes: []}}}",
                "`volumes`",
            ),
            (
                "{kubernetes: {image: a, template: {metadata: {name: b}}}}",
                "cannot hold `name`",
            ),
            (
                "{kubernetes: {image: a, template: {spec: {containers: [{}, {}]}}}}",
                "sidecar",
            ),
            (
                "{kubernetes: {image: a, template: {spec: {containers: [{args: [b]}]}}}}",
                "cannot hold `args`",
            ),
        ] {
            let error = Cluster::parse(&format!("pools:\n  main: {pool}")).unwrap_err();
            assert!(
                error.line == 2 && error.message.contains(complaint),
                "{pool}: {error}"
            );
        }
        assert!(
            Cluster::parse("poll: 1s")
                .unwrap_err()
                .message
                .contains("needs a pool")
        );
    }
}
