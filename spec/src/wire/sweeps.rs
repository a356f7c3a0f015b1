//! Between a user's commands and the coordinator.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::GitState;
use super::searches::Progress;
use super::workers::Work;
use crate::files::{Files, Snapshot};
use crate::ids::{Digest, JobId, RevisionId};
use crate::job::JobState;
use crate::project::Project;
use crate::resources::Resources;
use crate::text::{count, duration};
use crate::value::Params;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Submission {
    /// The sweep file's path as the user typed it, for messages.
    pub path: String,
    pub source: String,
    pub set: Vec<String>,
    pub only: Vec<String>,
    pub fresh: bool,
    /// One for each of the plan's file requests, in their order.
    pub snapshots: Vec<Snapshot>,
    /// What lies around each of those snapshots. Without it, a result counts only for the very same snapshot.
    pub projects: Vec<Option<Project>>,
    /// Why finished jobs keep their results although code that they read has changed.
    pub keep_results: Option<String>,
    pub attachments: Attachments,
    /// The files of published data sets that the coordinator lacks, by name.
    pub datasets: BTreeMap<String, Files>,
    pub git: Option<GitState>,
}

/// The text of each file of published figures, by the path that the sweep file gives.
pub type Attachments = BTreeMap<String, String>;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub sweep: String,
    /// 1, 2, … within the sweep.
    pub revision: i64,
    pub revision_id: RevisionId,
    pub jobs: usize,
    /// Jobs that already have a result.
    pub done: usize,
    /// Jobs without a result that `--only` leaves for later.
    pub deferred: usize,
    /// Jobs that earlier revisions were waiting for, and have given up for this one.
    #[serde(default)]
    pub cancelled: usize,
    /// More jobs may come, even if all so far are done.
    #[serde(default)]
    pub is_growing: bool,
    /// Which results were carried over to new code, and why the others were not.
    #[serde(default)]
    pub explanations: Vec<Remark>,
}

/// Something that holds for several jobs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub text: String,
    pub jobs: usize,
    /// One of them.
    pub example: JobId,
}

/// How a result that other code made came to stand for a revision's code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CarryOver {
    /// The revision's own snapshot. The job's specification has the one that made the result.
    pub snapshot: Digest,
    /// The reason that was given to `--keep-results`.
    pub kept: Option<String>,
    /// The result is from before reads were recorded and whole projects were copied.
    pub is_unchecked: bool,
}

impl std::fmt::Display for CarryOver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.kept {
            Some(reason) => write!(f, "kept across a change of code: {reason}"),
            None if self.is_unchecked => {
                write!(
                    f,
                    "unchecked: made by an older sweepr, which recorded only part of the code"
                )
            }
            None => write!(f, "carried over: no file that was read has changed"),
        }
    }
}

/// What a submission would do.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub sweep: String,
    /// Those that `--only` picks and what they need, in the order of starting.
    pub jobs: Vec<PreviewJob>,
    /// Published data sets that the jobs still to run need, and that the submission would have to bring.
    pub lacking_datasets: Vec<String>,
    /// The sweep's latest revision, if its name is in use.
    #[serde(default)]
    pub replaces: Option<i64>,
    /// Jobs that earlier revisions are waiting for, and would give up.
    #[serde(default)]
    pub cancelled: usize,
    /// More jobs may follow from the results.
    #[serde(default)]
    pub is_growing: bool,
    #[serde(default)]
    pub explanations: Vec<Remark>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PreviewJob {
    pub stage: String,
    /// With the seed.
    pub params: Params,
    pub job: JobId,
    pub label: String,
    pub done: bool,
    /// It counts as done without a result: a trial that was pruned, or that failed and is not to run again.
    #[serde(default)]
    pub given_up: bool,
    /// False for a job that is here only because a picked one needs it.
    pub picked: bool,
    /// Why the job runs although the last revision had one in its place.
    pub reason: Option<String>,
    #[serde(default)]
    pub carried_over: Option<CarryOver>,
    pub inputs: Vec<JobId>,
}

/// A job to run by hand.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SoleWork {
    pub work: Work,
    pub resources: Resources,
    /// Which of the submission's snapshots is the job's.
    #[serde(default)]
    pub request: Option<usize>,
}

pub type Counts = BTreeMap<JobState, usize>;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SweepStatus {
    pub name: String,
    pub revision: i64,
    pub revision_id: RevisionId,
    /// False once the name has been submitted again.
    pub is_latest: bool,
    pub submitted_at: String,
    /// Jobs by state, without the deferred ones.
    pub counts: Counts,
    /// Jobs without a result that `--only` left for later.
    pub deferred: usize,
    /// Those of them that an earlier slice or another sweep is still waiting for. If the query names no revision,
    /// such jobs are in `counts` instead.
    #[serde(default)]
    pub deferred_under_way: usize,
    pub stages: Vec<StageStatus>,
    pub running: Vec<RunningJob>,
    /// `None` until some job has shown how long it takes.
    pub seconds_left: Option<f64>,
    /// Jobs that the estimate leaves out, since none of their stage has been timed.
    pub untimed: usize,
    /// Why nothing is running although jobs are queued.
    pub blocked: Option<String>,
    /// Why some queued jobs cannot start, although others run.
    #[serde(default)]
    pub stuck: Option<String>,
    /// How many connected workers would take this sweep's jobs.
    pub workers: usize,
    /// Allocations, for any sweep, that have not started yet.
    #[serde(default)]
    pub pending_allocations: usize,
    pub tables: Vec<String>,
    pub figures: Vec<String>,
    /// More jobs may come, even if none is pending now.
    #[serde(default)]
    pub is_growing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
}

impl SweepStatus {
    /// Jobs that succeeded or were pruned.
    pub fn done(&self) -> usize {
        self.count(JobState::Succeeded) + self.count(JobState::Pruned)
    }

    /// Why some of a sweep that grows did not run.
    pub fn problems(&self) -> Vec<String> {
        let Some(progress) = &self.progress else {
            return Vec::new();
        };
        let mut problems = progress.problems.clone();
        if !progress.has_ended && !self.is_growing {
            problems.push(
                "this revision did not get all of its jobs, since the sweep was cancelled, or a later revision took over".to_owned(),
            );
        }
        problems
    }

    /// Whether everything has run that should. A failed trial is no fault, as long as its search has a winner.
    pub fn has_succeeded(&self) -> bool {
        let harmless = self
            .progress
            .as_ref()
            .map_or(0, |progress| progress.failed_trial_jobs);
        !self.is_growing && self.problems().is_empty() && self.done() + harmless >= self.total()
    }

    pub fn count(&self, state: JobState) -> usize {
        self.counts.get(&state).copied().unwrap_or(0)
    }

    pub fn total(&self) -> usize {
        self.counts.values().sum()
    }

    /// "about 3m 20s left". A sweep that grows has none, since only its jobs so far are known.
    pub fn estimate(&self) -> Option<String> {
        if self.is_growing {
            return None;
        }
        let mut text = format!("about {} left", duration(self.seconds_left?));
        if self.untimed > 0 {
            text += &format!(", and {} not yet timed", count(self.untimed, "job"));
        }
        Some(text)
    }

    /// "90 left out by --only (40 under way for another slice or sweep)"
    pub fn left_out(&self) -> Option<String> {
        if self.deferred == 0 {
            return None;
        }
        let elsewhere = match self.deferred_under_way {
            0 => String::new(),
            jobs => format!(" ({jobs} under way for another slice or sweep)"),
        };
        Some(format!("{} left out by --only{elsewhere}", self.deferred))
    }

    pub fn pending(&self) -> usize {
        self.counts
            .iter()
            .filter(|(state, _)| state.is_pending())
            .map(|(_, count)| count)
            .sum()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StageStatus {
    pub name: String,
    pub counts: Counts,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunningJob {
    pub job: JobId,
    pub stage: String,
    pub label: String,
    pub host: String,
    pub seconds: f64,
    pub progress: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RevisionQuery {
    /// The latest if not given.
    pub revision: Option<i64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct JobQuery {
    /// The latest if not given.
    pub revision: Option<i64>,
    /// `--only` arguments, one to a line.
    pub only: String,
    pub state: Option<JobState>,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// The jobs that a `cancel` or a `retry` is for.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Slice {
    /// `--only` arguments. Without any, the whole sweep.
    pub only: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct JobView {
    pub job: JobId,
    pub stage: String,
    pub label: String,
    /// With the seed.
    pub params: Params,
    pub state: JobState,
    pub attempts: u32,
    pub error: Option<String>,
    /// Why a job is waiting, queued or skipped.
    pub reason: Option<String>,
}

impl JobView {
    /// The `reason` of a job that nobody has asked for yet.
    pub const LEFT_FOR_LATER: &str = "left for later by --only";
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogQuery {
    /// The latest if not given.
    pub attempt: Option<u32>,
    /// The `cursor` of the previous page.
    pub after: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    /// `None` if the job has not started.
    pub attempt: Option<u32>,
    pub text: String,
    pub cursor: i64,
    /// Whether the attempt has ended and this page reaches the end of its log.
    pub complete: bool,
}

/// How many jobs a `cancel` or a `retry` changed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    pub jobs: usize,
}

/// What the coordinator's home folder says about the process that holds it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Address {
    /// For commands on the same host. It is plain HTTP on loopback if the other is TLS.
    pub url: String,
    /// For people and remote workers.
    pub public_url: String,
    pub token: String,
    pub pid: u32,
    #[serde(default)]
    pub host: String,
}

impl Address {
    /// Only its owner may read it.
    pub const FILE: &str = "address.json";
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Collection {
    pub dry_run: bool,
    /// Also forget finished revisions that are not the latest, and the results that only they hold.
    pub old_revisions: bool,
    /// A newer file may belong to a result that is still on its way. An hour if not given.
    pub older_than_seconds: Option<u64>,
}

/// What `gc` removed, or would remove.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Collected {
    pub revisions: usize,
    pub jobs: usize,
    pub files: usize,
    pub bytes: u64,
}
