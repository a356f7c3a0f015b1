//! Between a worker and the coordinator.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::files::Files;
use crate::ids::{Digest, JobId, LeaseId, RevisionId, WorkerId};
use crate::job::JobSpec;
use crate::metrics::Point;
use crate::project::Usage;
use crate::resources::{Capacity, Share};

/// Sent with every request for leases, so that a restarted coordinator knows its workers at once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerInfo {
    pub id: WorkerId,
    pub host: String,
    pub capacity: Capacity,
    /// The built-in tasks that it can run, and their versions.
    #[serde(default)]
    pub tasks: BTreeMap<String, u32>,
    /// Set for the worker inside `sweepr run`, which ends with its sweep.
    #[serde(default)]
    pub only_revision: Option<RevisionId>,
    /// The worker that used this one's folder before. It has ended, and so have its jobs.
    #[serde(default)]
    pub replaces: Option<WorkerId>,
    /// The Slurm job or the pod that it runs in.
    #[serde(default)]
    pub allocation: Option<String>,
    /// 0 from a worker that is too old to say.
    #[serde(default)]
    pub protocol: u32,
}

/// Asks for work, and renews the leases held.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LeaseRequest {
    pub worker: WorkerInfo,
    /// Rises with each request, so that a late one can be ignored.
    pub sequence: u64,
    pub held: Vec<LeaseId>,
    /// `None` if it takes no more jobs.
    pub free: Option<Capacity>,
    #[serde(default)]
    pub gpu_loads: Vec<GpuLoad>,
}

/// What the driver says of a whole device, other users' processes included.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GpuLoad {
    pub id: String,
    pub busy_percent: u32,
    pub used_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct LeaseResponse {
    pub assignments: Vec<Assignment>,
    /// Held leases that no longer count. Their jobs are to be stopped.
    pub revoked: Vec<LeaseId>,
    /// How long a lease lasts unless it is renewed.
    pub lease_ms: u64,
    /// Pass this to `GET /work` to wait until asking again may be worthwhile.
    pub epoch: u64,
    /// Why the worker is being kept from some jobs.
    #[serde(default)]
    pub trouble: Option<String>,
}

/// Which part of the artifact store a request is about.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlobScope {
    /// A job's checkpoint is kept apart, so that it can be deleted as soon as the next one is in.
    pub checkpoint_of: Option<JobId>,
}

#[deprecated(note = "renamed to `BlobScope`")]
pub type Shelf = BlobScope;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkQuery {
    /// The `epoch` of the last response.
    pub after: u64,
    /// A worker with no room wants to hear only of revoked leases.
    pub is_full: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub lease: LeaseId,
    pub attempt: u32,
    pub share: Share,
    pub timeout_ms: Option<u64>,
    #[serde(default)]
    pub stall_ms: Option<u64>,
    /// The job may be stopped for what it reports, so its metrics and its reads should come soon.
    #[serde(default)]
    pub may_be_pruned: bool,
    pub work: Work,
    pub checkpoint: Files,
    /// That of the attempts which led to the checkpoint. The worker adds to it.
    #[serde(default)]
    pub usage: Usage,
}

/// What it takes to start a job.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub job: JobId,
    pub spec: JobSpec,
    /// What lay around the snapshot's files.
    #[serde(default)]
    pub project: Option<Digest>,
    /// The artifacts of each of the spec's inputs.
    pub inputs: Vec<Files>,
    /// The files of the spec's data sets, laid out as in a data folder.
    #[serde(default)]
    pub data: Files,
}

/// What has happened in an attempt since its last report.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Report {
    /// 1, 2, …, so that a repeated report changes nothing.
    pub sequence: u64,
    pub log: String,
    pub points: Vec<Point>,
    pub progress: Option<f64>,
    pub checkpoint: Option<Files>,
    /// All of it so far. A checkpoint or an outcome without it counts as having read everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What the user has to know beside the job's result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared_writes: Vec<SharedWrite>,
    /// What an attempt that fails has left.
    #[serde(skip_serializing_if = "Files::is_empty")]
    pub failed_files: Files,
    /// Ends the attempt.
    pub outcome: Option<Outcome>,
}

/// A linked file that changed while a job ran. The times are milliseconds since 1970.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SharedWrite {
    /// As the job would write it.
    pub path: String,
    pub modified: i64,
    pub job_started: i64,
    pub job_ended: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded {
        artifacts: Files,
    },
    Failed {
        error: String,
    },
    /// The worker is stopping. The job is queued again at no cost in retries.
    HandedBack,
    /// The worker has reached its time limit, or the cluster has stopped it. The job is queued again at no cost in retries.
    Preempted,
    /// On a device that it shared. The job is queued again for a whole one, at no cost in retries.
    OutOfGpuMemory {
        error: String,
    },
}
