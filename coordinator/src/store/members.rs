//! The jobs that a revision holds, one by one and counted.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use sweepr_report::bundle::Trial;
use sweepr_spec::Params;
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::job::JobState;
use sweepr_spec::metrics::Real;
use sweepr_spec::selection::Candidate;
use sweepr_spec::value::SEED;
use sweepr_spec::wire::{CarryOver, JobPlace};

use super::sql::{Db, from_json};
use crate::error::Result;

#[derive(Debug, Clone)]
pub struct Member {
    pub job: JobId,
    pub setting: i64,
    pub stage: String,
    pub label: String,
    /// With the seed.
    pub params: Params,
    pub state: JobState,
    /// Left out by `--only`, and asked for by no other slice or sweep.
    pub is_left_for_later: bool,
}

impl Member {
    pub fn as_candidate(&self) -> Candidate<'_> {
        (&self.stage, self.job, &self.params)
    }
}

/// In the order of starting.
pub async fn list(
    db: &mut Db,
    revision: RevisionId,
    state: Option<JobState>,
) -> Result<Vec<Member>> {
    type Row = (
        String,
        i64,
        String,
        String,
        String,
        Option<i64>,
        String,
        bool,
    );
    let query = sqlx::query_as::<_, Row>(
        "SELECT job, setting, stage, label, params, seed, state,
             demand = 'deferred' AND (SELECT state FROM job WHERE id = membership.job) = 'cancelled'
         FROM membership WHERE revision = ?1 AND (?2 IS NULL OR state = ?2) ORDER BY position",
    );
    let mut rows = query
        .bind(revision.0)
        .bind(state.map(JobState::name))
        .fetch(db);
    let mut members = Vec::new();
    while let Some(row) = rows.try_next().await? {
        let (job, setting, stage, label, params, seed, state, is_left_for_later) = row;
        let mut params: Params = from_json(&params)?;
        if let Some(seed) = seed {
            params.insert(SEED.to_owned(), seed.into());
        }
        members.push(Member {
            job: job.parse()?,
            setting,
            stage,
            label,
            params,
            state: state.parse()?,
            is_left_for_later,
        });
    }
    Ok(members)
}

/// One for each of the revision's members, in the order of [`list`].
pub async fn trials(db: &mut Db, revision: RevisionId) -> Result<Vec<Option<Trial>>> {
    let query = sqlx::query_as(
        "SELECT trial, score, CAST(stopped_at AS REAL) FROM membership WHERE revision = ? ORDER BY position",
    );
    let rows: Vec<(Option<i64>, Option<f64>, Option<f64>)> =
        query.bind(revision.0).fetch_all(db).await?;
    let mut trials = Vec::new();
    for (number, score, stopped_at) in rows {
        trials.push(number.map(|number| Trial {
            number,
            value: score.map(Real),
            stopped_at,
        }));
    }
    Ok(trials)
}

#[derive(sqlx::FromRow)]
struct PlaceRow {
    sweep: String,
    revision: i64,
    stage: String,
    label: String,
    carried_over: Option<String>,
    stopped_at: Option<f64>,
}

/// The job's membership in the newest revision of each sweep that has held it, the newest first.
pub async fn of_job(db: &mut Db, job: JobId) -> Result<Vec<JobPlace>> {
    let query = sqlx::query_as(
        "SELECT sweep, max(number) AS revision, stage, label, carried_over, CAST(stopped_at AS REAL) AS stopped_at
         FROM membership CROSS JOIN revision ON revision.id = membership.revision
         WHERE job = ? GROUP BY sweep ORDER BY revision.id DESC",
    );
    let rows: Vec<PlaceRow> = query.bind(job.to_string()).fetch_all(db).await?;
    let mut memberships = Vec::new();
    for row in rows {
        memberships.push(JobPlace {
            sweep: row.sweep,
            revision: row.revision,
            stage: row.stage,
            label: row.label,
            carried_over: row.carried_over.as_deref().map(from_json).transpose()?,
            stopped_at: row.stopped_at,
        });
    }
    Ok(memberships)
}

/// A revision that holds a job.
#[derive(Debug, Clone)]
pub struct Holder {
    pub sweep: String,
    pub revision: i64,
    pub is_latest: bool,
    /// Neither cancelled nor left for later.
    pub is_wanted: bool,
    /// As that revision sees it.
    pub state: JobState,
}

/// The newest first.
pub async fn holders(db: &mut Db, job: JobId) -> Result<Vec<Holder>> {
    let query = sqlx::query_as(
        "SELECT sweep, number, is_latest, demand = 'wanted', state
         FROM membership CROSS JOIN revision ON revision.id = membership.revision
         WHERE job = ? ORDER BY revision.id DESC",
    );
    let rows: Vec<(String, i64, bool, bool, String)> =
        query.bind(job.to_string()).fetch_all(db).await?;
    let mut holders = Vec::new();
    for (sweep, revision, is_latest, is_wanted, state) in rows {
        holders.push(Holder {
            sweep,
            revision,
            is_latest,
            is_wanted,
            state: state.parse()?,
        });
    }
    Ok(holders)
}

/// For those of the revision's jobs whose result other code made.
pub async fn carried_over(db: &mut Db, revision: RevisionId) -> Result<HashMap<JobId, CarryOver>> {
    let query = sqlx::query_as(
        "SELECT job, carried_over FROM membership WHERE revision = ? AND carried_over IS NOT NULL",
    );
    let rows: Vec<(String, String)> = query.bind(revision.0).fetch_all(db).await?;
    let mut found = HashMap::new();
    for (job, how) in rows {
        found.insert(job.parse()?, from_json(&how)?);
    }
    Ok(found)
}

/// How many of a stage's jobs are in one state.
pub struct JobCount {
    pub stage: String,
    pub state: JobState,
    is_deferred: bool,
    pub jobs: usize,
}

impl JobCount {
    /// Whether `--only` left these jobs for later, and they have no result.
    pub fn is_left_out(&self) -> bool {
        self.is_deferred && self.state != JobState::Succeeded
    }
}

pub async fn counts(db: &mut Db, revision: RevisionId) -> Result<Vec<JobCount>> {
    let sql =
        "SELECT stage, state, demand = 'deferred', count(*) FROM membership WHERE revision = ?
               GROUP BY stage, state, demand";
    fetch_counts(db, sql, revision).await
}

/// The jobs without a result that the revision left for later, but that another has asked for.
pub async fn counts_of_other_slices(db: &mut Db, revision: RevisionId) -> Result<Vec<JobCount>> {
    let sql = "SELECT stage, job.state, 1, count(*) FROM membership CROSS JOIN job ON job.id = membership.job
               WHERE revision = ? AND demand = 'deferred' AND job.state NOT IN ('cancelled', 'succeeded')
               GROUP BY stage, job.state";
    fetch_counts(db, sql, revision).await
}

async fn fetch_counts(
    db: &mut Db,
    sql: &'static str,
    revision: RevisionId,
) -> Result<Vec<JobCount>> {
    let rows: Vec<(String, String, bool, u32)> =
        sqlx::query_as(sql).bind(revision.0).fetch_all(db).await?;
    let mut counts = Vec::new();
    for (stage, state, is_deferred, jobs) in rows {
        counts.push(JobCount {
            stage,
            state: state.parse()?,
            is_deferred,
            jobs: jobs as usize,
        });
    }
    Ok(counts)
}
