//! A submission once each of its jobs has an id, and the revision that it becomes.

use std::collections::{HashMap, HashSet};

use sweepr_spec::files::Snapshot;
use sweepr_spec::ids::{Digest, JobId};
use sweepr_spec::job::JobSpec;
use sweepr_spec::plan::{Plan, PlannedJob};
use sweepr_spec::project::Project;
use sweepr_spec::wire::Submission;

use crate::error::Result;
use crate::growth::Changes;
use crate::store::additions::{Additions, NewMember};
use crate::store::growth::Basis;
use crate::store::handovers::Handover;
use crate::store::new_revision::NewRevision;
use crate::store::versions::Baseline;
use crate::store::{Db, demand};

pub struct Resolved {
    pub submission: Submission,
    pub plan: Plan,
    /// One for each of the plan's jobs, in their order.
    pub jobs: Vec<ResolvedJob>,
    /// Set for a revision that grows, of whose jobs only those are here that are known so far.
    pub(super) growth: Option<Changes>,
    /// The published data sets that later jobs may need.
    pub later_datasets: Vec<String>,
    pub(super) baselines: HashMap<JobId, Baseline>,
    pub(super) handovers: Vec<Handover>,
    /// [`Plan::spec`] takes the snapshots' digests and the jobs' ids as plain slices, so they are kept that way too.
    snapshot_digests: Vec<Digest>,
    ids: Vec<JobId>,
    project_digests: Vec<Option<Digest>>,
}

/// There may be a million of these, so what only some jobs have is boxed.
pub struct ResolvedJob {
    pub member: NewMember,
    pub is_done: bool,
    /// By `--only`.
    pub is_picked: bool,
    /// A trial that was pruned, or that failed and is not to run again.
    pub is_given_up: bool,
    pub earlier_work: Option<Box<EarlierWork>>,
}

/// What became of an earlier result or checkpoint, where that is worth saying.
pub enum EarlierWork {
    CarriedOver {
        /// The changes that do not matter to it.
        despite: String,
    },
    GoesOn,
    RunsAgain {
        reason: String,
    },
}

impl ResolvedJob {
    pub fn id(&self) -> JobId {
        self.member.job
    }

    pub fn has_to_run(&self) -> bool {
        self.member.is_wanted && !self.is_done
    }
}

impl Resolved {
    pub(super) fn without_jobs(submission: Submission, plan: Plan) -> Self {
        let projects = submission.projects.iter();
        Self {
            project_digests: projects
                .map(|project| project.as_ref().map(Project::digest))
                .collect(),
            growth: None,
            later_datasets: Vec::new(),
            snapshot_digests: submission.snapshots.iter().map(Snapshot::digest).collect(),
            jobs: Vec::with_capacity(plan.jobs.len()),
            ids: Vec::with_capacity(plan.jobs.len()),
            baselines: HashMap::new(),
            handovers: Vec::new(),
            submission,
            plan,
        }
    }

    pub(super) fn push(&mut self, job: ResolvedJob) {
        self.ids.push(job.id());
        self.jobs.push(job);
    }

    /// The job's inputs must have been pushed.
    pub(super) fn spec(&self, index: usize) -> JobSpec {
        self.plan
            .spec(&self.plan.jobs[index], &self.snapshot_digests, &self.ids)
    }

    /// The same for a job that has its inputs' ids, and is not among the plan's.
    pub(super) fn spec_of(&self, job: &PlannedJob) -> JobSpec {
        self.plan.spec(job, &self.snapshot_digests, &[])
    }

    pub fn is_growing(&self) -> bool {
        let growth = self.growth.as_ref();
        growth.is_some_and(|changes| !changes.progress.has_ended)
    }

    /// What [`demand::superseded`] will find once the revision is stored.
    pub async fn count_cancelled(&self, db: &mut Db) -> Result<usize> {
        let mut held = HashSet::new();
        let mut kept: HashSet<JobId> = self.handovers.iter().map(|handover| handover.job).collect();
        for job in &self.jobs {
            held.insert(job.id());
            if job.member.is_wanted {
                kept.insert(job.id());
            }
        }
        let mut pending = HashSet::new();
        for (job, outlasts_a_slice) in demand::pending_jobs(db, &self.plan.name).await? {
            pending.insert(job);
            if outlasts_a_slice && held.contains(&job) {
                kept.insert(job);
            }
        }
        Ok(pending.difference(&kept).count())
    }

    /// Takes out the jobs so far, to be stored.
    pub(super) fn take_additions(&mut self) -> Additions {
        self.ids = Vec::new();
        let jobs = std::mem::take(&mut self.plan.jobs);
        let resolved = std::mem::take(&mut self.jobs);
        Additions {
            plan: self.plan.with_jobs(jobs),
            members: resolved.into_iter().map(|job| job.member).collect(),
            snapshots: self.snapshot_digests.clone(),
            projects: self.project_digests.clone(),
            baselines: std::mem::take(&mut self.baselines),
            handovers: std::mem::take(&mut self.handovers),
        }
    }

    pub fn into_revision(mut self) -> NewRevision {
        let additions = self.take_additions();
        let submission = self.submission;
        let basis = Basis {
            snapshots: self.snapshot_digests,
            projects: self.project_digests,
            fresh: submission.fresh,
            keep_results: submission.keep_results,
        };
        NewRevision {
            additions,
            path: submission.path,
            source: submission.source,
            attachments: submission.attachments,
            set_options: submission.set,
            only_options: submission.only,
            git: submission.git,
            snapshots: submission.snapshots,
            projects: submission.projects,
            datasets: submission.datasets,
            growth: self.growth.map(|changes| (basis, changes)),
        }
    }
}
