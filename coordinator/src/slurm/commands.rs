//! Slurm's commands, and the script that starts a worker.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sweepr_spec::cluster::Pool;
use sweepr_spec::ids::Digest;
use sweepr_spec::text::shorten;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::squeue::{FORMAT_OPTION, QueueEntry};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Commands {
    program: PathBuf,
    home: PathBuf,
    /// Allocations are found by this start of their name, so one that was submitted just before a crash is too.
    prefix: String,
    /// `None` is this machine's own cluster.
    clusters_by_pool: BTreeMap<String, Option<String>>,
}

impl Commands {
    pub fn new(program: PathBuf, home: &Path, pools: &[Pool]) -> Result<Self> {
        let home = home.canonicalize()?;
        std::fs::create_dir_all(home.join("slurm"))?;
        let prefix = format!(
            "sweepr-{:08x}-",
            Digest::of(home.as_os_str().as_encoded_bytes()).short() as u32
        );
        Ok(Self {
            program,
            home,
            prefix,
            clusters_by_pool: pools
                .iter()
                .map(|pool| (pool.name.clone(), pool.cluster.clone()))
                .collect(),
        })
    }

    /// Returns the allocation's id.
    pub async fn submit(&self, pool: &Pool) -> Result<String> {
        self.submit_line(pool, &self.worker_line(pool)?).await
    }

    /// An allocation that runs sweepr with these arguments, in place of a worker.
    pub async fn submit_command(&self, pool: &Pool, arguments: &[String]) -> Result<String> {
        let program = self.program.to_string_lossy();
        let words = [&*program]
            .into_iter()
            .chain(arguments.iter().map(String::as_str));
        self.submit_line(pool, &shlex::try_join(words)?).await
    }

    async fn submit_line(&self, pool: &Pool, line: &str) -> Result<String> {
        let setup = pool.setup.join("\n");
        let script = format!(
            "#!/bin/bash\n\
             set -e\n\
             {setup}\n\
             unset SWEEPR_URL\n\
             exec {line}\n"
        );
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
    fn worker_line(&self, pool: &Pool) -> Result<String> {
        let mut words = vec![
            self.program.to_string_lossy().into_owned(),
            "worker".to_owned(),
            format!("--home={}", self.home.to_string_lossy()),
            format!("--cpus={}", pool.cpus),
            format!("--memory={}B", pool.memory_bytes.unwrap_or(0)),
            format!("--idle={}ms", pool.idle.as_millis()),
            format!("--grace={}ms", pool.grace.as_millis()),
            "--temporary".to_owned(),
        ];
        if pool.gpus == 0 {
            words.push("--gpus=none".to_owned());
        }
        if let Some(kind) = &pool.gpu_type {
            words.push(format!("--gpu-type={kind}"));
        }
        let worker = shlex::try_join(words.iter().map(String::as_str))?;
        let seconds = pool.working_time().as_secs();
        let id = allocation_id(pool.cluster.as_deref(), "$SLURM_JOB_ID");
        Ok(format!(
            "{worker} --allocation={id} --time-limit=$(({seconds} > SECONDS ? {seconds} - SECONDS : 0))s"
        ))
    }

    /// This home folder's allocations, with those that Slurm still remembers after their end.
    pub async fn list(&self) -> Result<Vec<QueueEntry>> {
        let user = format!("--user={}", rustix::process::getuid().as_raw());
        let mut entries = Vec::new();
        for cluster in BTreeSet::from_iter(self.clusters_by_pool.values()) {
            let options = ["--noheader", "--all", "--states=all", FORMAT_OPTION, &user];
            let mut options = options.map(String::from).to_vec();
            options.extend(cluster_option(cluster.as_deref()));
            for line in call("squeue", &options, "").await?.lines() {
                if let Some(mut entry) = QueueEntry::parse(line, &self.prefix)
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
    pub async fn cancel(&self, ids: &[String]) -> Result<()> {
        let mut jobs_by_cluster: BTreeMap<Option<&str>, Vec<String>> = BTreeMap::new();
        for id in ids {
            let (cluster, job) = match id.rsplit_once('-') {
                Some((cluster, job)) => (Some(cluster), job),
                None => (None, id.as_str()),
            };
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

    fn log_path(&self, id: &str) -> PathBuf {
        self.home.join(format!("slurm/{id}.log"))
    }

    /// On one line.
    pub fn last_lines_of_log(&self, id: &str) -> Option<String> {
        // NFS remembers that a file was absent, until its folder is opened.
        let _folder = std::fs::read_dir(self.home.join("slurm")).ok()?;
        Some(last_lines(&std::fs::read(self.log_path(id)).ok()?))
    }

    /// The same, with where the log is.
    pub fn log_tail(&self, id: &str) -> String {
        let path = self.log_path(id);
        match self.last_lines_of_log(id) {
            Some(lines) => format!("{lines} (in {})", path.display()),
            None => format!(
                "it left no {}; can the nodes see that folder?",
                path.display()
            ),
        }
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

fn last_lines(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let lines: Vec<String> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| shorten(line.trim(), 300))
        .collect();
    if lines.is_empty() {
        "it said nothing".to_owned()
    } else {
        lines[lines.len().saturating_sub(3)..].join("; ")
    }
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
    // Its own group keeps the terminal's Ctrl-C from cutting a submission short.
    command
        .args(options)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .kill_on_drop(true);
    let finish = async {
        let mut child = command.spawn()?;
        if let Some(mut pipe) = child.stdin.take() {
            // A command that refuses its options does not read, and says why.
            _ = pipe.write_all(input.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(COMMAND_TIMEOUT, finish)
        .await
        .with_context(|| format!("{program} does not answer"))?;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{}", last_lines(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
