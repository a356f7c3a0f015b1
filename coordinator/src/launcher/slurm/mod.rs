//! Workers in Slurm's allocations, through its commands.

mod squeue;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use sweepr_spec::cluster::Pool;
use sweepr_spec::ids::Digest;
use sweepr_spec::text::shorten;
use tokio::process::Command;

use self::squeue::FORMAT_OPTION;
pub use self::squeue::parse_line;
use super::backend::{Backend, Log, Purpose, script, time_limit_option, worker_arguments};
use super::entry::QueueEntry;

pub struct SlurmCommands {
    program: PathBuf,
    home: PathBuf,
    /// Allocations are found by this start of their name, so one that was submitted just before a crash is too.
    prefix: String,
    /// `None` is this machine's own cluster.
    clusters_by_pool: BTreeMap<String, Option<String>>,
}

impl SlurmCommands {
    pub fn new(program: PathBuf, home: &Path, pools: &[Pool]) -> Result<Self> {
        std::fs::create_dir_all(home.join("slurm"))?;
        let prefix = format!(
            "sweepr-{:08x}-",
            Digest::of(home.as_os_str().as_encoded_bytes()).short() as u32
        );
        Ok(Self {
            program,
            home: home.to_owned(),
            prefix,
            clusters_by_pool: pools
                .iter()
                .map(|pool| (pool.name.clone(), pool.cluster.clone()))
                .collect(),
        })
    }

    async fn sbatch(&self, pool: &Pool, purpose: Purpose<'_>) -> Result<String> {
        let script = format!("#!/bin/bash\n{}", script(pool, &self.line(pool, purpose)?));
        let answer = call("sbatch", &self.sbatch_options(pool), &script).await?;
        let id = job_id_in(&answer)
            .with_context(|| format!("sbatch gave no job id: {}", shorten(&answer, 200)))?;
        Ok(allocation_id(pool.cluster.as_deref(), &id.to_string()))
    }

    fn sbatch_options(&self, pool: &Pool) -> Vec<String> {
        let logs = self.home.join("slurm").to_string_lossy().replace('%', "%%");
        let cluster = pool.cluster.as_deref();
        let mut options = vec![
            "--parsable".to_owned(),
            "--nodes=1".to_owned(),
            "--ntasks=1".to_owned(),
            "--no-requeue".to_owned(),
            // Some sites' default is NONE, with which jobs would get the system's Python.
            "--export=ALL".to_owned(),
            format!("--job-name={}{}", self.prefix, pool.name),
            format!("--output={logs}/{}.log", allocation_id(cluster, "%j")),
            format!("--time={}", pool.time.as_secs().div_ceil(60)),
            format!("--cpus-per-task={}", pool.cpus),
        ];
        options.extend(cluster_option(cluster));
        if pool.gpus > 0 {
            match &pool.gpu_type {
                Some(kind) => options.push(format!("--gres=gpu:{kind}:{}", pool.gpus)),
                None => options.push(format!("--gres=gpu:{}", pool.gpus)),
            }
        }
        if let Some(name) = &pool.partition {
            options.push(format!("--partition={name}"));
        }
        if let Some(name) = &pool.account {
            options.push(format!("--account={name}"));
        }
        if let Some(bytes) = pool.memory_bytes {
            options.push(format!("--mem={}M", bytes.div_ceil(1 << 20)));
        }
        options.extend_from_slice(&pool.sbatch);
        options
    }

    /// Others can read a script, so it holds no token: the worker finds that in the home folder.
    fn line(&self, pool: &Pool, purpose: Purpose<'_>) -> Result<String> {
        let mut words = vec![
            self.program.to_string_lossy().into_owned(),
            format!("--home={}", self.home.to_string_lossy()),
        ];
        let mut unquoted = String::new();
        match purpose {
            Purpose::Worker => {
                words.extend(worker_arguments(pool));
                let id = allocation_id(pool.cluster.as_deref(), "$SLURM_JOB_ID");
                unquoted = format!("--temporary --allocation={id} {}", time_limit_option(pool));
            }
            Purpose::Command(arguments) => words.extend_from_slice(arguments),
        }
        let quoted = shlex::try_join(words.iter().map(String::as_str))?;
        Ok(format!("{quoted} {unquoted}"))
    }

    async fn squeue(&self) -> Result<Vec<QueueEntry>> {
        let user = format!("--user={}", rustix::process::getuid().as_raw());
        let mut entries = Vec::new();
        for cluster in BTreeSet::from_iter(self.clusters_by_pool.values()) {
            let options = ["--noheader", "--all", "--states=all", FORMAT_OPTION, &user];
            let mut options = options.map(String::from).to_vec();
            options.extend(cluster_option(cluster.as_deref()));
            for line in call("squeue", &options, "").await?.lines() {
                if let Some(mut entry) = parse_line(line, &self.prefix)
                    && self.is_listed_by(&entry.pool, cluster.as_deref())
                {
                    entry.id = allocation_id(cluster.as_deref(), &entry.id);
                    entries.push(entry);
                }
            }
        }
        Ok(entries)
    }

    /// This machine's own cluster may also be asked by its name, and an allocation must not get two ids.
    fn is_listed_by(&self, pool: &str, cluster: Option<&str>) -> bool {
        match self.clusters_by_pool.get(pool) {
            Some(own) => own.as_deref() == cluster,
            None => true,
        }
    }

    /// A cluster that does not answer keeps no other's allocations from being cancelled.
    async fn scancel(&self, ids: &[String]) -> Result<()> {
        let mut jobs_by_cluster: BTreeMap<Option<&str>, Vec<String>> = BTreeMap::new();
        for (cluster, job) in ids.iter().filter_map(|id| self.split_id(id)) {
            jobs_by_cluster
                .entry(cluster)
                .or_default()
                .push(job.to_owned());
        }
        let mut outcome = Ok(());
        for (cluster, jobs) in jobs_by_cluster {
            let mut options = vec!["--quiet".to_owned()];
            options.extend(cluster_option(cluster));
            options.extend(jobs);
            if let Err(error) = call("scancel", &options, "").await {
                outcome = Err(error);
            }
        }
        outcome
    }

    /// An allocation's cluster and job id. `None` if it is not Slurm's.
    fn split_id<'a>(&self, id: &'a str) -> Option<(Option<&'a str>, &'a str)> {
        let Some((cluster, job)) = id.rsplit_once('-') else {
            return Some((None, id));
        };
        let mut known = self.clusters_by_pool.values().flatten();
        known
            .any(|name| name == cluster)
            .then_some((Some(cluster), job))
    }
}

impl Backend for SlurmCommands {
    fn submit<'a>(&'a self, pool: &'a Pool, purpose: Purpose<'a>) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.sbatch(pool, purpose))
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<QueueEntry>>> {
        Box::pin(async { self.squeue().await.context("Slurm cannot be reached") })
    }

    fn cancel<'a>(&'a self, ids: &'a [String]) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.scancel(ids))
    }

    fn log(&self, id: &str) -> Option<Log> {
        self.split_id(id)?;
        let folder = self.home.join("slurm");
        // NFS remembers that a file was absent, until its folder is opened.
        let _opened = std::fs::read_dir(&folder);
        let file = folder.join(format!("{id}.log"));
        let path = file.display().to_string();
        Some(match std::fs::read(file) {
            Ok(log) => Log::Found {
                text: String::from_utf8_lossy(&log).into_owned(),
                path,
            },
            Err(_) => Log::Missing(format!("it left no {path}; can the nodes see that folder?")),
        })
    }
}

/// Each cluster counts its jobs by itself.
fn allocation_id(cluster: Option<&str>, job: &str) -> String {
    match cluster {
        Some(cluster) => format!("{cluster}-{job}"),
        None => job.to_owned(),
    }
}

fn cluster_option(cluster: Option<&str>) -> Option<String> {
    cluster.map(|name| format!("--clusters={name}"))
}

/// `sbatch` answers "ID" or "ID;cluster", perhaps after a site's own notices.
fn job_id_in(answer: &str) -> Option<u64> {
    for line in answer.lines().rev() {
        let id = line.split_once(';').map_or(line, |(id, _cluster)| id);
        if let Ok(id) = id.trim().parse() {
            return Some(id);
        }
    }
    None
}

/// A coordinator that is itself a Slurm job must not pass its own allocation on, nor a user's filters for `squeue`.
fn is_withheld(name: &str) -> bool {
    match name {
        "CUDA_VISIBLE_DEVICES" | "SWEEPR_TOKEN" | "SWEEPR_URL" => true,
        // With these, an allocation would not be one worker with one log, or `sbatch` would not return.
        "SBATCH_WAIT" | "SBATCH_ARRAY_INX" | "SBATCH_ERROR" => true,
        // Some sites' commands sign in with it.
        "SLURM_JWT" => false,
        "TMPDIR" => std::env::var_os("SLURM_JOB_ID").is_some(),
        _ if name.starts_with("SLURM_CONF") => false,
        _ => ["SLURM_", "SQUEUE_", "SCANCEL_"]
            .iter()
            .any(|prefix| name.starts_with(prefix)),
    }
}

/// Runs one of Slurm's commands with `input` on its standard input, and returns its standard output.
async fn call(program: &str, options: &[String], input: &str) -> Result<String> {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if is_withheld(&name.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    command.args(options);
    super::call::call(command, input).await
}
