//! Looking at jobs: many at a time, or one in full.

use sweepr_report::render::Screen;
use sweepr_spec::files::{FileEntry, Files, Snapshot};
use sweepr_spec::ids::{Digest, JobId, RevisionId};
use sweepr_spec::job::JobState;
use sweepr_spec::project::Project;
use sweepr_spec::wire::{JobDetail, JobView, LogPage, LogQuery};

use super::app::App;
use super::download::Download;
use crate::error::{Error, Result};
use crate::store::browse::{self, Failures, JobRow, Listing};
use crate::store::members::{self, Holder, Member};
use crate::store::{attempts, jobs, logs, notes, results, usage};

impl App {
    /// `prefix` is an id or the start of one.
    pub async fn job(&self, prefix: &str) -> Result<JobDetail> {
        let db = &mut *self.read().await?;
        let job = jobs::find(db, prefix).await?;
        let jobs::Specification { spec, project, .. } = jobs::specification(db, job).await?;
        let places = members::of_job(db, job).await?;
        let mut state = jobs::state(db, job).await?;
        if state == JobState::Cancelled && places.iter().any(|place| place.stopped_at.is_some()) {
            state = JobState::Pruned;
        }
        let project = match project {
            Some(digest) => Some(usage::project(db, digest).await?),
            None => None,
        };
        let snapshot = match spec.snapshot {
            Some(digest) => Some(jobs::snapshot(db, digest).await?),
            None => None,
        };
        let explained = self
            .inspect(move |scheduler, _| scheduler.explain(job))
            .await?;
        let reason = match explained {
            Some(None) if state == JobState::Waiting => Some(JobView::LEFT_FOR_LATER.to_owned()),
            Some(reason) => reason,
            None if state.is_pending() => Some("no coordinator is running".to_owned()),
            None => None,
        };
        Ok(JobDetail {
            job,
            state,
            reason,
            spec,
            snapshot,
            places,
            attempts: attempts::of_job(db, job).await?,
            metrics: results::last_values(db, job).await?,
            artifacts: results::artifacts(db, job).await?.unwrap_or_default(),
            failed_files: jobs::failed_files(db, job).await?,
            project,
            usage: usage::of_job(db, job).await?,
            notes: notes::of_job(db, job).await?,
        })
    }

    /// What the scheduler says of each of these jobs, if one is running.
    pub(super) async fn reasons_for_waiting(&self, ids: Vec<JobId>) -> Result<Vec<Option<String>>> {
        let count = ids.len();
        let reasons = self
            .inspect(move |scheduler, _| ids.iter().map(|id| scheduler.explain(*id)).collect())
            .await?;
        Ok(reasons.unwrap_or_else(|| vec![None; count]))
    }

    /// It changes whenever any job starts.
    pub async fn last_attempt(&self) -> Result<i64> {
        attempts::last_id(&mut *self.read().await?).await
    }

    pub async fn holders(&self, job: JobId) -> Result<Vec<Holder>> {
        members::holders(&mut *self.read().await?, job).await
    }

    pub async fn members(&self, revision: RevisionId) -> Result<Vec<Member>> {
        members::list(&mut *self.read().await?, revision, None).await
    }

    /// One page of jobs, and how many there are on all pages.
    pub async fn list_jobs(
        &self,
        revision: RevisionId,
        listing: &Listing,
    ) -> Result<(Vec<JobRow>, usize)> {
        let (mut rows, total) = browse::list(&mut *self.read().await?, revision, listing).await?;
        let ids: Vec<JobId> = rows.iter().map(|row| row.job).collect();
        let reasons = self.reasons_for_waiting(ids).await?;
        for (row, reason) in rows.iter_mut().zip(reasons) {
            if row.note.is_none() && row.state != JobState::Cancelled {
                row.note = reason;
            }
        }
        Ok((rows, total))
    }

    pub async fn failures(&self, revision: RevisionId) -> Result<Vec<Failures>> {
        browse::failures(&mut *self.read().await?, revision).await
    }

    /// The revision's jobs that failed for the same cause as this one.
    pub async fn failed_like(&self, revision: RevisionId, prefix: &str) -> Result<Vec<JobId>> {
        let db = &mut *self.read().await?;
        let job = jobs::find(db, prefix).await?;
        let causes = browse::failures(db, revision).await?;
        let cause = causes.into_iter().find(|cause| cause.all.contains(&job));
        Ok(cause.map(|cause| cause.all).unwrap_or_default())
    }

    /// The end of an attempt's log as a terminal would show it, and whether there is more before it.
    pub async fn log_on_screen(
        &self,
        job: JobId,
        attempt: u32,
        bytes: usize,
    ) -> Result<(String, bool)> {
        let raw = self.log_text(job, attempt).await?;
        let show = move || {
            let mut screen = Screen::default();
            screen.write(&raw);
            let mut text = screen.finish();
            if text.len() <= bytes {
                return (text, false);
            }
            let start = text.ceil_char_boundary(text.len() - bytes);
            let line_start = text[start..text.len() - 1]
                .find('\n')
                .map_or(start, |end| start + end + 1);
            (text.split_off(line_start), true)
        };
        Ok(tokio::task::spawn_blocking(show).await?)
    }

    pub(crate) async fn log_page(&self, prefix: &str, query: &LogQuery) -> Result<LogPage> {
        let db = &mut *self.read().await?;
        let job = jobs::find(db, prefix).await?;
        logs::page(db, job, query).await
    }

    /// About the last `bytes` of an attempt's log, and whether there is more before them.
    pub async fn log_tail(&self, job: JobId, attempt: u32, bytes: usize) -> Result<(String, bool)> {
        let tail = logs::tail(&mut *self.read().await?, job, attempt, bytes).await?;
        Ok((tail.text, tail.is_cut))
    }

    pub async fn whole_log(&self, job: JobId, attempt: u32) -> Result<Download> {
        let text = self.log_text(job, attempt).await?;
        let name = format!("{job}-{attempt}.log");
        Ok(Download::new("text/plain; charset=utf-8", &name, text))
    }

    async fn log_text(&self, job: JobId, attempt: u32) -> Result<String> {
        let db = &mut *self.read().await?;
        let mut text = String::new();
        let mut query = LogQuery {
            attempt: Some(attempt),
            after: 0,
        };
        loop {
            let page = logs::page(db, job, &query).await?;
            if page.text.is_empty() {
                break;
            }
            text += &page.text;
            query.after = page.cursor;
        }
        Ok(text)
    }

    pub(crate) async fn artifacts(&self, prefix: &str) -> Result<Files> {
        let db = &mut *self.read().await?;
        let job = jobs::find(db, prefix).await?;
        let artifacts = results::artifacts(db, job).await?;
        artifacts.ok_or_else(|| Error::NotFound(format!("job {job} has no result")))
    }

    pub(crate) async fn snapshot(&self, digest: Digest) -> Result<Snapshot> {
        jobs::snapshot(&mut *self.read().await?, digest).await
    }

    pub(crate) async fn project(&self, digest: Digest) -> Result<Project> {
        usage::project(&mut *self.read().await?, digest).await
    }

    pub async fn file(&self, entry: FileEntry, name: &str) -> Result<Download> {
        Download::of_file(&self.blobs.path(entry.digest), name).await
    }

    /// `None` for a file that is larger than `most_bytes`, is not UTF-8, or is no longer stored.
    pub async fn text_of(&self, entry: FileEntry, most_bytes: u64) -> Option<String> {
        if entry.size > most_bytes {
            return None;
        }
        tokio::fs::read_to_string(self.blobs.path(entry.digest))
            .await
            .ok()
    }
}
