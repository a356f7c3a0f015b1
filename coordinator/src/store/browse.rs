//! Filtering, sorting and paging a revision's jobs, without reading them all.

use futures_util::TryStreamExt;
use indexmap::{IndexMap, IndexSet};
use sqlx::{QueryBuilder, Sqlite};
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::job::{JobState, cause_of};

use super::sql::{Db, json};
use crate::error::Result;

const MOST_WORDS: usize = 64;
const EXAMPLES_OF_A_CAUSE: usize = 5;

#[derive(Debug, Clone, Default)]
pub struct Listing {
    pub state: Option<JobState>,
    pub stage: Option<String>,
    /// Words that a job's id or label must all hold. `name=value` has to match whole.
    pub search: String,
    pub among: Option<Vec<JobId>>,
    pub order: Order,
    pub is_descending: bool,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Position,
    Stage,
    Label,
    State,
    Attempts,
    Time,
}

#[derive(Debug, Clone)]
pub struct JobRow {
    pub job: JobId,
    pub stage: String,
    pub label: String,
    pub state: JobState,
    pub attempts: u32,
    pub seconds: Option<f64>,
    pub host: Option<String>,
    /// Why it failed or waits.
    pub note: Option<String>,
}

/// Jobs that failed for one cause.
#[derive(Debug, Clone, Default)]
pub struct Failures {
    pub error: String,
    pub jobs: usize,
    /// A few of them, each with its stage and label.
    pub examples: Vec<(JobId, String)>,
    pub all: Vec<JobId>,
    /// The first lines of their errors, which may differ in their numbers.
    pub messages: IndexSet<String>,
}

/// Adds the `WHERE` clause over `membership`.
pub(super) fn filter(
    query: &mut QueryBuilder<Sqlite>,
    revision: RevisionId,
    listing: &Listing,
) -> Result<()> {
    match &listing.among {
        Some(jobs) => query
            .push(" WHERE membership.job IN (SELECT value FROM json_each(")
            .push_bind(json(jobs)?)
            .push(")) AND +"),
        None => query.push(" WHERE "),
    };
    query.push("membership.revision = ").push_bind(revision.0);
    if let Some(state) = listing.state {
        query
            .push(" AND membership.state = ")
            .push_bind(state.name());
    }
    if let Some(stage) = &listing.stage {
        query
            .push(" AND membership.stage = ")
            .push_bind(stage.clone());
    }
    for word in listing.search.split_whitespace().take(MOST_WORDS) {
        let needle = if word.contains('=') && !word.ends_with('=') {
            format!(" {word} ")
        } else {
            word.to_owned()
        };
        query
            .push(" AND instr(membership.job || ' ' || label || ' ', ")
            .push_bind(needle)
            .push(")");
    }
    Ok(())
}

/// One page of jobs, and how many there are on all pages.
pub async fn list(
    db: &mut Db,
    revision: RevisionId,
    listing: &Listing,
) -> Result<(Vec<JobRow>, usize)> {
    let mut count = QueryBuilder::new("SELECT count(*) FROM membership");
    filter(&mut count, revision, listing)?;
    let total: u32 = count.build_query_scalar().fetch_one(&mut *db).await?;
    let page = memberships_on_page(db, revision, listing).await?;
    Ok((job_rows(db, &page).await?, total as usize))
}

async fn memberships_on_page(
    db: &mut Db,
    revision: RevisionId,
    listing: &Listing,
) -> Result<Vec<i64>> {
    let key = match listing.order {
        Order::Position => "position",
        Order::Stage => "stage",
        Order::Label => "label",
        Order::State => "state",
        Order::Attempts => "attempts",
        Order::Time => "seconds",
    };
    let mut page = QueryBuilder::new("SELECT id FROM membership");
    filter(&mut page, revision, listing)?;
    let direction = if listing.is_descending { "DESC" } else { "ASC" };
    page.push(format_args!(" ORDER BY {key} {direction}, position LIMIT "));
    page.push_bind(listing.limit as i64)
        .push(" OFFSET ")
        .push_bind(listing.offset as i64);
    Ok(page.build_query_scalar().fetch_all(db).await?)
}

async fn job_rows(db: &mut Db, memberships: &[i64]) -> Result<Vec<JobRow>> {
    type Row = (
        String,
        String,
        String,
        String,
        u32,
        Option<f64>,
        Option<String>,
        Option<String>,
    );
    let query = sqlx::query_as(
        "SELECT membership.job, stage, label, membership.state, job.attempts, seconds, host, CASE
             WHEN membership.state = 'failed' THEN job.error
             WHEN demand = 'deferred' AND job.state = 'cancelled' THEN 'left for later by --only' END
         FROM json_each(?) AS page CROSS JOIN membership ON membership.id = page.value
         CROSS JOIN job ON job.id = membership.job
         LEFT JOIN attempt ON attempt.job = job.id AND number = job.attempts
         ORDER BY page.key",
    );
    let rows: Vec<Row> = query.bind(json(memberships)?).fetch_all(db).await?;
    let mut jobs = Vec::new();
    for (job, stage, label, state, attempts, seconds, host, note) in rows {
        jobs.push(JobRow {
            job: job.parse()?,
            stage,
            label,
            state: state.parse()?,
            attempts,
            seconds,
            host,
            note,
        });
    }
    Ok(jobs)
}

/// The commonest cause first.
pub async fn failures(db: &mut Db, revision: RevisionId) -> Result<Vec<Failures>> {
    let query = sqlx::query_as(
        "SELECT job, stage || ' ' || label, coalesce(error, '') FROM membership CROSS JOIN job ON job.id = membership.job
         WHERE revision = ? AND membership.state = 'failed'",
    );
    let mut rows = query.bind(revision.0).fetch(db);
    let mut causes: IndexMap<String, Failures> = IndexMap::new();
    while let Some(row) = rows.try_next().await? {
        let (job, name, error): (String, String, String) = row;
        let message = error.lines().next().unwrap_or_default().to_owned();
        let cause = causes.entry(cause_of(&error)).or_insert(Failures {
            error,
            ..Failures::default()
        });
        cause.jobs += 1;
        cause.all.push(job.parse()?);
        cause.messages.insert(message);
        if cause.examples.len() < EXAMPLES_OF_A_CAUSE {
            cause.examples.push((job.parse()?, name));
        }
    }
    causes.sort_by_cached_key(|_, cause| std::cmp::Reverse(cause.jobs));
    Ok(causes.into_values().collect())
}
