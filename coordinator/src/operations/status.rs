//! Where a sweep stands, and how long it has to go.

use std::collections::HashMap;

use indexmap::IndexMap;
use sweepr_report::stats::Summary;
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::job::JobState;
use sweepr_spec::wire::{Counts, RunningJob, StageStatus, SweepStatus};

use super::app::App;
use crate::error::Result;
use crate::scheduler::{Scheduler, Time};
use crate::store::attempts::{self, Slices};
use crate::store::revisions::{self, Revision};
use crate::store::{Db, members, results};

impl App {
    pub async fn statuses(&self) -> Result<Vec<SweepStatus>> {
        let mut db = self.read().await?;
        let mut statuses = Vec::new();
        for revision in revisions::all_latest(&mut db).await? {
            statuses.push(self.status_of(&mut db, revision, Slices::All).await?);
        }
        Ok(statuses)
    }

    pub async fn status(&self, sweep: &str, revision: Option<i64>) -> Result<SweepStatus> {
        let mut db = self.read().await?;
        let is_numbered = revision.is_some();
        let revision = revisions::find(&mut db, sweep, revision).await?;
        // Whoever follows a submission waits for its own jobs. Whoever asks after the sweep means earlier slices too.
        let slices = if is_numbered || revision.sweep != sweep {
            Slices::Own
        } else {
            Slices::All
        };
        self.status_of(&mut db, revision, slices).await
    }

    async fn status_of(
        &self,
        db: &mut Db,
        revision: Revision,
        slices: Slices,
    ) -> Result<SweepStatus> {
        let id = revision.id();
        let outline = revision.outline()?;
        let live = self
            .inspect(move |scheduler, now| Live::new(scheduler, id, now))
            .await?;
        let totals = count_jobs(db, id, outline.stages, slices).await?;
        let running = running_jobs(db, id, slices, live.as_ref()).await?;
        let mut estimate = None;
        let stuck = live.as_ref().and_then(|live| live.obstacle.clone());
        // A sweep with jobs that cannot start has no end to estimate.
        if let Some(live) = &live
            && stuck.is_none()
        {
            estimate = estimate_time(db, id, &totals.stages, &running, live).await?;
        }
        let blocked = why_blocked(&totals.counts, &running, live.as_ref());
        Ok(SweepStatus {
            stuck: stuck.filter(|_| blocked.is_none()),
            seconds_left: estimate.map(|estimate| estimate.seconds_left),
            untimed: estimate.map_or(0, |estimate| estimate.untimed_jobs),
            blocked,
            workers: live.map_or(0, |live| live.workers),
            pending_allocations: self.pending_allocations(),
            is_growing: revision.is_growing(),
            progress: revision.progress()?,
            tables: outline.tables,
            figures: outline.figures,
            name: revision.sweep,
            revision: revision.number,
            revision_id: id,
            is_latest: revision.is_latest,
            submitted_at: revision.submitted_at,
            counts: totals.counts,
            deferred: totals.deferred,
            deferred_under_way: totals.deferred_under_way,
            stages: totals.stages,
            running,
        })
    }

    fn pending_allocations(&self) -> usize {
        let cluster = self.cluster.borrow();
        let allocations = cluster.allocations.iter();
        allocations.filter(|one| one.state == "pending").count()
    }
}

/// What only a running coordinator knows.
struct Live {
    progress: HashMap<JobId, JobProgress>,
    blockage: Option<String>,
    obstacle: Option<String>,
    workers: usize,
}

struct JobProgress {
    fraction: f64,
    /// At its speed so far.
    seconds_left: Option<f64>,
    seconds_in_all: Option<f64>,
}

impl Live {
    fn new(scheduler: &Scheduler, revision: RevisionId, now: Time) -> Self {
        let mut progress = HashMap::new();
        for lease in scheduler.leases() {
            if let Some(reported) = lease.progress {
                let of_job = JobProgress {
                    fraction: reported.latest.1,
                    seconds_left: reported.seconds_left(now),
                    seconds_in_all: reported.seconds_in_all(),
                };
                progress.insert(lease.job, of_job);
            }
        }
        Self {
            progress,
            blockage: scheduler.blockage(revision),
            obstacle: scheduler.first_obstacle(revision),
            workers: scheduler.workers_for(revision).count(),
        }
    }

    fn seconds_left(&self, job: JobId) -> Option<f64> {
        self.progress.get(&job)?.seconds_left
    }
}

struct Totals {
    counts: Counts,
    stages: Vec<StageStatus>,
    /// The jobs that `--only` left for later, and how many of them another slice is waiting for.
    deferred: usize,
    deferred_under_way: usize,
}

async fn count_jobs(
    db: &mut Db,
    revision: RevisionId,
    stage_names: Vec<String>,
    slices: Slices,
) -> Result<Totals> {
    let mut counted = Vec::new();
    let mut deferred = 0;
    let mut deferred_under_way = 0;
    for group in members::counts(db, revision).await? {
        if group.is_left_out() {
            deferred += group.jobs;
        } else {
            counted.push(group);
        }
    }
    if deferred > 0 {
        for group in members::counts_of_other_slices(db, revision).await? {
            if slices == Slices::All {
                deferred = deferred.saturating_sub(group.jobs);
                counted.push(group);
            } else if group.state.is_pending() {
                deferred_under_way += group.jobs;
            }
        }
    }

    let mut counts = Counts::new();
    let mut by_stage: IndexMap<String, Counts> = stage_names
        .into_iter()
        .map(|name| (name, Counts::new()))
        .collect();
    for group in counted {
        *counts.entry(group.state).or_default() += group.jobs;
        let of_stage = by_stage.entry(group.stage).or_default();
        *of_stage.entry(group.state).or_default() += group.jobs;
    }
    let stages = by_stage
        .into_iter()
        .map(|(name, counts)| StageStatus { name, counts })
        .collect();
    Ok(Totals {
        counts,
        stages,
        deferred,
        deferred_under_way,
    })
}

async fn running_jobs(
    db: &mut Db,
    revision: RevisionId,
    slices: Slices,
    live: Option<&Live>,
) -> Result<Vec<RunningJob>> {
    let mut running = Vec::new();
    for attempt in attempts::open_for(db, revision, slices).await? {
        let progress = live.and_then(|live| live.progress.get(&attempt.job));
        running.push(RunningJob {
            job: attempt.job,
            stage: attempt.stage,
            label: attempt.label,
            host: attempt.host,
            seconds: attempt.seconds,
            progress: progress.map(|progress| progress.fraction),
        });
    }
    Ok(running)
}

fn why_blocked(counts: &Counts, running: &[RunningJob], live: Option<&Live>) -> Option<String> {
    match live {
        None if counts.keys().any(|state| state.is_pending()) => Some(
            "no coordinator is running; start one with `sweepr run` or `sweepr serve`".to_owned(),
        ),
        Some(live) if running.is_empty() && counts.contains_key(&JobState::Queued) => {
            live.blockage.clone()
        }
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Estimate {
    seconds_left: f64,
    /// The jobs that it leaves out, because their time is unknown.
    untimed_jobs: usize,
}

/// The work left, shared among as many jobs as are running now.
async fn estimate_time(
    db: &mut Db,
    revision: RevisionId,
    stages: &[StageStatus],
    running: &[RunningJob],
    live: &Live,
) -> Result<Option<Estimate>> {
    if running.is_empty() {
        return Ok(None);
    }
    let mut typical: HashMap<&str, f64> = HashMap::new();
    for stage in stages {
        let measured = results::typical_seconds(db, revision, &stage.name).await?;
        if let Some(seconds) = measured.or_else(|| projected_seconds(&stage.name, running, live)) {
            typical.insert(&stage.name, seconds);
        }
    }
    if typical.is_empty() {
        return Ok(None);
    }

    let mut work = 0.0;
    let mut longest: f64 = 0.0;
    for job in running {
        let seconds = match (live.seconds_left(job.job), typical.get(job.stage.as_str())) {
            (Some(seconds), _) => seconds,
            (None, Some(typical)) => (typical - job.seconds).max(0.0),
            (None, None) => continue,
        };
        work += seconds;
        longest = longest.max(seconds);
    }
    let mut untimed_jobs = 0;
    for stage in stages {
        let count = |state: JobState| stage.counts.get(&state).copied().unwrap_or(0);
        let not_started = count(JobState::Waiting) + count(JobState::Queued);
        match typical.get(stage.name.as_str()) {
            Some(seconds) => work += seconds * not_started as f64,
            None => untimed_jobs += not_started + count(JobState::Running),
        }
    }
    Ok(Some(Estimate {
        seconds_left: longest.max(work / running.len() as f64),
        untimed_jobs,
    }))
}

/// How long the stage's running jobs will have taken on average, going by their progress.
fn projected_seconds(stage: &str, running: &[RunningJob], live: &Live) -> Option<f64> {
    let mut totals = Vec::new();
    for job in running {
        if job.stage == stage
            && let Some(progress) = live.progress.get(&job.job)
            && let (Some(left), Some(in_all)) = (progress.seconds_left, progress.seconds_in_all)
        {
            // The first counts the time to start up, and the second the part that a checkpoint has spared it.
            totals.push(f64::max(job.seconds + left, in_all));
        }
    }
    Summary::of(totals).mean
}
