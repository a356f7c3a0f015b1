//! A connected worker, and which jobs it may be given.

use std::collections::HashMap;
use std::time::Duration;

use sweepr_spec::ids::{JobId, RevisionId, WorkerId};
use sweepr_spec::resources::Capacity;
use sweepr_spec::wire::{GpuLoad, WorkerInfo};

use super::job::Shape;
use super::time::Time;

/// How long a worker on which everything fails is kept from a revision's jobs.
pub(super) const SUSPENSION: Duration = Duration::from_secs(300);

#[derive(Debug, Clone)]
pub struct Worker {
    pub info: WorkerInfo,
    pub seen: Time,
    /// Of its last request.
    pub(super) sequence: u64,
    pub takes_jobs: bool,
    pub gpu_loads: Vec<GpuLoad>,
    /// What its last request left free.
    pub(super) free: Capacity,
    /// The count of lease requests at its last one.
    pub(super) asked_at: u64,
    pub(super) streaks: HashMap<RevisionId, FailureStreak>,
}

/// A worker that is no longer heard from.
#[derive(Debug, Clone)]
pub struct Departure {
    pub id: WorkerId,
    pub host: String,
    pub seen: Time,
    /// It had not said that it was stopping.
    pub took_jobs: bool,
}

/// One worker's failures in a row with one revision's jobs.
#[derive(Debug, Clone, Default)]
pub(super) struct FailureStreak {
    pub failures: usize,
    /// Those that have not been given another chance yet.
    pub jobs: Vec<JobId>,
    pub last_error: String,
    pub suspended_until: Option<Time>,
}

impl FailureStreak {
    pub fn is_suspended(&self) -> bool {
        self.suspended_until.is_some()
    }
}

impl Worker {
    /// Whether it is there for this revision's jobs, even if it is suspended from them just now.
    pub(super) fn serves(&self, revision: RevisionId) -> bool {
        self.takes_jobs && self.info.only_revision.is_none_or(|only| only == revision)
    }

    pub(super) fn is_open_to(&self, revision: RevisionId) -> bool {
        self.serves(revision) && !self.is_suspended_from(revision)
    }

    fn is_suspended_from(&self, revision: RevisionId) -> bool {
        self.streaks
            .get(&revision)
            .is_some_and(FailureStreak::is_suspended)
    }

    pub(super) fn has_task(&self, shape: &Shape) -> bool {
        match &shape.task {
            Some((name, version)) => self.info.tasks.get(name) == Some(version),
            None => true,
        }
    }

    /// Whether the job would fit the worker if it were idle.
    pub(super) fn can_run(&self, shape: &Shape) -> bool {
        self.has_task(shape)
            && self.info.protocol >= shape.policy.protocol
            && self.info.capacity.place(&shape.policy.resources).is_some()
    }

    pub(super) fn gpu_model(&self, id: &str) -> Option<&str> {
        let gpu = self.info.capacity.gpus.iter().find(|gpu| gpu.id == id)?;
        gpu.model.as_deref()
    }

    /// Why it takes no jobs of this revision, or with `None` of some revision.
    pub fn trouble(&self, revision: Option<RevisionId>) -> Option<String> {
        let streak = match revision {
            Some(revision) => self.streaks.get(&revision)?,
            None => self.streaks.values().find(|streak| streak.is_suspended())?,
        };
        if !streak.is_suspended() {
            return None;
        }
        Some(format!(
            "the worker on {} has stopped taking a sweep's jobs, since {} in a row failed at once, the last with \"{}\"; \
             it tries again within {} minutes, or at `sweepr retry`",
            self.info.host,
            streak.failures,
            streak.last_error,
            SUSPENSION.as_secs() / 60
        ))
    }
}
