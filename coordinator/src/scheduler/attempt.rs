//! One attempt at a job: its lease, its progress, and how it ends.

use sweepr_spec::ids::{JobId, LeaseId, RevisionId, WorkerId};
use sweepr_spec::resources::Share;
use sweepr_spec::wire::Outcome;

use super::time::Time;

/// How long a worker may take to send what piled up while the coordinator was away.
const BACKLOG: Time = Time::from_secs(2);

#[derive(Debug, Clone)]
pub struct Lease {
    pub id: LeaseId,
    pub job: JobId,
    pub attempt: u32,
    /// The revision whose turn it was.
    pub revision: RevisionId,
    pub worker: WorkerId,
    pub host: String,
    pub share: Share,
    /// Of the last report applied.
    pub sequence: u64,
    pub progress: Option<Progress>,
    /// It is from before the coordinator started, so the first reports may have waited for a long time.
    pub is_restored: bool,
    pub started: Time,
    pub expires: Time,
}

/// The first and the latest progress that an attempt has reported, each as a time and the fraction done by then.
/// A resumed attempt does not start from 0.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    /// Until then, the measuring starts anew with each report.
    settles: Time,
    pub first: (Time, f64),
    pub latest: (Time, f64),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Succeeded,
    Failed(String),
    HandedBack,
    Preempted,
    OutOfGpuMemory(String),
    Lost,
    Cancelled,
}

impl Lease {
    pub(super) fn note_progress(&mut self, fraction: f64, now: Time) {
        let latest = (now, fraction);
        let backlog = if self.is_restored {
            BACKLOG
        } else {
            Time::ZERO
        };
        let settles = self
            .progress
            .map_or(now + backlog, |progress| progress.settles);
        let first = match self.progress {
            Some(progress) if now >= settles && progress.latest.0 >= settles => progress.first,
            _ => latest,
        };
        self.progress = Some(Progress {
            settles,
            first,
            latest,
        });
    }
}

impl Progress {
    /// How long the whole job takes at the speed so far. `None` until the attempt has advanced.
    pub fn seconds_in_all(&self) -> Option<f64> {
        let (first_time, first_fraction) = self.first;
        let (latest_time, latest_fraction) = self.latest;
        let elapsed = (latest_time - first_time).as_secs_f64();
        (latest_fraction > first_fraction).then(|| elapsed / (latest_fraction - first_fraction))
    }

    pub fn seconds_left(&self, now: Time) -> Option<f64> {
        let (latest_time, latest_fraction) = self.latest;
        let left_then = self.seconds_in_all()? * (1.0 - latest_fraction);
        let since_then = now.saturating_sub(latest_time).as_secs_f64();
        Some((left_then - since_then).max(0.0))
    }
}

impl From<&Outcome> for Ending {
    fn from(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Succeeded { .. } => Self::Succeeded,
            Outcome::Failed { error } => Self::Failed(error.clone()),
            Outcome::HandedBack => Self::HandedBack,
            Outcome::Preempted => Self::Preempted,
            Outcome::OutOfGpuMemory { error } => Self::OutOfGpuMemory(error.clone()),
        }
    }
}
