//! What the launcher needs of Slurm or Kubernetes.

use anyhow::Result;
use futures_util::future::BoxFuture;
use sweepr_spec::cluster::Pool;

use super::entry::QueueEntry;

/// What sweepr does in an allocation. Either way it gets a `--home` through which it finds the coordinator.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Worker,
    /// With its arguments.
    Command(&'a [String]),
}

/// One Slurm cluster, or one namespace of Kubernetes.
pub trait Backend: Send + Sync {
    /// Returns the allocation's id.
    fn submit<'a>(&'a self, pool: &'a Pool, purpose: Purpose<'a>) -> BoxFuture<'a, Result<String>>;

    /// This home folder's allocations. One that has ended is listed at least briefly, and has its log by then.
    fn list(&self) -> BoxFuture<'_, Result<Vec<QueueEntry>>>;

    /// Their workers get SIGTERM. Ids that are not this backend's are ignored.
    fn cancel<'a>(&'a self, ids: &'a [String]) -> BoxFuture<'a, Result<()>>;

    /// `None` if the id is not this backend's.
    fn log(&self, id: &str) -> Option<Log>;
}

pub enum Log {
    Found {
        text: String,
        path: String,
    },
    /// With what can be said instead.
    Missing(String),
}

impl Log {
    /// Its end on one line, and where it is.
    pub fn tail(&self) -> String {
        match self {
            Self::Found { text, path } => format!("{} (in {path})", super::call::last_lines(text)),
            Self::Missing(why) => why.clone(),
        }
    }
}

/// The arguments of a pool's worker, as far as they are the same everywhere.
pub fn worker_arguments(pool: &Pool) -> Vec<String> {
    let mut words = vec![
        "worker".to_owned(),
        format!("--cpus={}", pool.cpus),
        format!("--memory={}B", pool.memory_bytes.unwrap_or(0)),
        format!("--idle={}ms", pool.idle.as_millis()),
        format!("--grace={}ms", pool.grace.as_millis()),
    ];
    if pool.gpus == 0 {
        words.push("--gpus=none".to_owned());
    } else {
        words.push("--require-gpu".to_owned());
    }
    if let Some(kind) = &pool.gpu_type {
        words.push(format!("--gpu-type={kind}"));
    }
    words
}

/// A script that runs the pool's `setup`, and then becomes the program in `line`.
pub fn script(pool: &Pool, line: &str) -> String {
    let setup = pool.setup.join("\n");
    format!(
        "set -e\n\
         {setup}\n\
         unset SWEEPR_URL\n\
         exec {line}\n"
    )
}

/// An option for a line of bash. The time that the script has taken so far is deducted.
pub fn time_limit_option(pool: &Pool) -> String {
    if !pool.has_time_limit() {
        return String::new();
    }
    let seconds = pool.working_time().as_secs();
    format!("--time-limit=$(({seconds} > SECONDS ? {seconds} - SECONDS : 0))s")
}
