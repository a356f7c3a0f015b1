//! Submitting a sweep, listing its jobs, and cancelling or retrying them.

use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::selection::Selection;
use sweepr_spec::wire::{JobQuery, JobView, Preview, Receipt, SoleWork, Submission};

use super::app::App;
use super::board;
use super::submission::resolve;
use crate::error::{Error, Result};
use crate::store::Db;
use crate::store::jobs::{self, History};
use crate::store::members::{self, Member};
use crate::store::revisions::{self, Revision};
use crate::writer::Event;

impl App {
    pub async fn submit(&self, submission: Submission) -> Result<Receipt> {
        // Which jobs a revision reuses depends on the revision before it.
        let _turn = self.submitting.lock().await;
        let mut db = self.read().await?;
        let mut resolved = resolve(&mut db, self, submission).await?;
        self.complete_datasets(&mut db, &mut resolved).await?;
        drop(db);
        for snapshot in &resolved.submission.snapshots {
            self.blobs.require(&snapshot.files).await?;
        }
        for files in resolved.submission.datasets.values() {
            self.blobs.require(files).await?;
        }
        let writer = self.writer()?;
        let explanations = resolved.explanations();
        let revision = Box::new(resolved.into_revision());
        let receipt = writer.ask(|reply| Event::Submit(revision, reply)).await?;
        self.growth_asked.notify_one();
        Ok(Receipt {
            explanations,
            ..receipt
        })
    }

    pub async fn preview(&self, submission: Submission) -> Result<Preview> {
        let mut db = self.read().await?;
        let resolved = resolve(&mut db, self, submission).await?;
        let mut lacking_datasets = Vec::new();
        for dataset in self.unstored_datasets(&mut db, &resolved).await? {
            if dataset.local_files.is_err() {
                lacking_datasets.push(dataset.name);
            }
        }
        let latest = revisions::latest(&mut db, &resolved.plan.name).await?;
        Ok(Preview {
            replaces: latest.map(|latest| latest.number),
            cancelled: resolved.count_cancelled(&mut db).await?,
            is_growing: resolved.is_growing(),
            jobs: resolved.preview(),
            explanations: resolved.explanations(),
            sweep: resolved.plan.name,
            lacking_datasets,
        })
    }

    pub(crate) async fn sole_work(&self, submission: Submission) -> Result<SoleWork> {
        let mut db = self.read().await?;
        let resolved = resolve(&mut db, self, submission).await?;
        resolved.sole_work(&mut db).await
    }

    /// The newest submission first.
    pub async fn sweep_names(&self) -> Result<Vec<String>> {
        let latest = revisions::all_latest(&mut *self.read().await?).await?;
        Ok(latest.into_iter().map(|revision| revision.sweep).collect())
    }

    pub async fn jobs(&self, sweep: &str, query: &JobQuery) -> Result<Vec<JobView>> {
        let mut db = self.read().await?;
        let revision = revisions::find(&mut db, sweep, query.revision).await?;
        let only: Vec<String> = query.only.lines().map(str::to_owned).collect();
        let picked = pick(&mut db, &revision, &only, query.state).await?;
        let page: Vec<Member> = picked
            .into_iter()
            .skip(query.offset)
            .take(query.limit.unwrap_or(usize::MAX))
            .collect();

        let ids: Vec<JobId> = page.iter().map(|member| member.job).collect();
        let histories = jobs::histories(&mut db, &ids).await?;
        let reasons = self.reasons_for_waiting(ids).await?;
        let mut views = Vec::with_capacity(page.len());
        for (member, reason) in page.into_iter().zip(reasons) {
            let history = histories.get(&member.job).cloned().unwrap_or_default();
            views.push(job_view(member, history, reason));
        }
        Ok(views)
    }

    pub async fn cancel(&self, sweep: &str, only: &[String]) -> Result<usize> {
        // Otherwise a trial could be added unseen.
        let _turn = self.submitting.lock().await;
        let mut db = self.read().await?;
        let revision = revisions::find(&mut db, sweep, None).await?;
        let mut jobs = None;
        if !only.is_empty() {
            let picked = pick(&mut db, &revision, only, None).await?;
            jobs = Some(picked.iter().map(|member| member.job).collect());
        }
        let is_numbered = revision.sweep != sweep;
        let event = |reply| Event::Cancel {
            revision: is_numbered.then(|| revision.id()),
            sweep: revision.sweep.clone(),
            jobs,
            reply,
        };
        self.writer()?.ask(event).await
    }

    pub async fn retry(&self, sweep: &str, only: &[String]) -> Result<usize> {
        // Otherwise a revision could stop growing just as it gets jobs again.
        let _turn = self.submitting.lock().await;
        let mut db = self.read().await?;
        let revision = revisions::find(&mut db, sweep, None).await?;
        if !revision.is_latest {
            return Err(Error::Invalid(format!(
                "{sweep} is not the latest revision, and only that one can be retried"
            )));
        }
        let mut stopped = Vec::new();
        for member in pick(&mut db, &revision, only, None).await? {
            if !member.state.is_pending() && !member.state.is_done() {
                stopped.push(member.job);
            }
        }
        let event = |reply| Event::Retry {
            revision: revision.id(),
            jobs: stopped,
            reply,
        };
        let retried = self.writer()?.ask(event).await?;
        self.growth_asked.notify_one();
        Ok(retried)
    }
}

fn job_view(member: Member, history: History, scheduler_reason: Option<String>) -> JobView {
    let reason = match (scheduler_reason, member.state) {
        (None, JobState::Waiting) if member.is_left_for_later => {
            Some(JobView::LEFT_FOR_LATER.to_owned())
        }
        (None, JobState::Skipped) => Some("needs a job that failed".to_owned()),
        (_, JobState::Cancelled | JobState::Pruned) => None,
        (reason, _) => reason,
    };
    let error = match member.state {
        JobState::Failed => history.last_error,
        _ => None,
    };
    JobView {
        job: member.job,
        stage: member.stage,
        label: member.label,
        params: member.params,
        state: member.state,
        attempts: history.attempts,
        error,
        reason,
    }
}

/// The members that `--only` arguments pick. Arguments that fit no job in any state are an error.
async fn pick(
    db: &mut Db,
    revision: &Revision,
    only: &[String],
    state: Option<JobState>,
) -> Result<Vec<Member>> {
    let mut selection = Selection::parse(only)?;
    if selection.is_everything() {
        return members::list(db, revision.id(), state).await;
    }
    let mut members = members::list(db, revision.id(), None).await?;
    let on_results = selection.take_filters_on_results(members.iter().map(Member::as_candidate));
    selection.check(members.iter().map(Member::as_candidate))?;
    members.retain(|member| {
        selection.selects(member.as_candidate()) && state.is_none_or(|state| member.state == state)
    });
    for filter in on_results {
        let passing = board::jobs_that_pass(db, revision, &filter).await?;
        members.retain(|member| passing.contains(&member.job));
    }
    Ok(members)
}
