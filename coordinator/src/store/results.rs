//! Results, and the statistics over seeds that are kept beside them.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use indexmap::IndexMap;
use sweepr_report::stats::Summary;
use sweepr_report::{Measure, Run};
use sweepr_spec::files::Files;
use sweepr_spec::ids::{JobId, LeaseId, RevisionId};
use sweepr_spec::job::{JobSpec, JobState};
use sweepr_spec::limits;
use sweepr_spec::metrics::{Point, Real};
use sweepr_spec::selection::Selection;

use super::members;
use super::sql::{Db, for_rows, from_json, json};
use crate::error::{Error, Result};

pub struct NewResult {
    pub job: JobId,
    /// Of the attempt that counts.
    pub lease: LeaseId,
    pub artifacts: Files,
}

/// The attempts must have been ended.
pub async fn insert(db: &mut Db, results: &[NewResult]) -> Result<()> {
    let sql = "INSERT INTO result (job, lease, artifacts, seconds)
               SELECT value->>0, value->>1, value->2, (
                   SELECT round(total(julianday(ended_at) - julianday(started_at)) * 86400, 3) FROM attempt WHERE job = value->>0)
               FROM json_each(?)";
    let mut rows = Vec::new();
    for result in results {
        rows.push((result.job, result.lease, &result.artifacts));
    }
    for_rows(db, sql, rows).await?;
    let sql = "UPDATE setting SET is_stale = 1 WHERE id IN (
                   SELECT setting FROM json_each(?) CROSS JOIN membership ON job = value
                   WHERE EXISTS (SELECT 1 FROM series WHERE series.job = membership.job))";
    let jobs: Vec<JobId> = results.iter().map(|result| result.job).collect();
    for_rows(db, sql, jobs).await
}

/// `None` for a job without a result.
pub async fn artifacts(db: &mut Db, job: JobId) -> Result<Option<Files>> {
    let query =
        sqlx::query_scalar("SELECT artifacts FROM result WHERE job = ?").bind(job.to_string());
    let files: Option<String> = query.fetch_optional(db).await?;
    files.as_deref().map(from_json).transpose()
}

/// In the order of the job's inputs.
pub async fn artifacts_of_inputs(db: &mut Db, spec: &JobSpec) -> Result<Vec<Files>> {
    let mut inputs = Vec::new();
    for input in &spec.inputs {
        inputs.push(artifacts(db, input.job).await?.unwrap_or_default());
    }
    Ok(inputs)
}

pub async fn last_values(db: &mut Db, job: JobId) -> Result<Vec<Point>> {
    let query =
        sqlx::query_as("SELECT metric, labels, value FROM series WHERE job = ? ORDER BY id")
            .bind(job.to_string());
    let rows: Vec<(String, String, Option<f64>)> = query.fetch_all(db).await?;
    let mut points = Vec::new();
    for (metric, labels, value) in rows {
        points.push(Point {
            metric,
            labels: from_json(&labels)?,
            step: None,
            value: Real(value.unwrap_or(f64::NAN)),
        });
    }
    Ok(points)
}

/// What one row of `statistic` is about.
#[derive(PartialEq, Eq, Hash)]
struct StatisticKey {
    setting: i64,
    metric: String,
    labels: String,
}

/// Brings the `summary` view up to date.
pub async fn refresh_statistics(db: &mut Db) -> Result<()> {
    let query = sqlx::query_as(
        "SELECT setting.id, metric, labels, value FROM setting INDEXED BY stale_setting
         CROSS JOIN membership ON membership.setting = setting.id CROSS JOIN series ON series.job = membership.job
         WHERE is_stale AND state = 'succeeded'",
    );
    let mut repeats: IndexMap<StatisticKey, Vec<f64>> = IndexMap::new();
    let mut rows = query.fetch(&mut *db);
    while let Some(row) = rows.try_next().await? {
        let (setting, metric, labels, value): (i64, String, String, Option<f64>) = row;
        let key = StatisticKey {
            setting,
            metric,
            labels,
        };
        repeats
            .entry(key)
            .or_default()
            .push(value.unwrap_or(f64::NAN));
    }
    drop(rows);
    let statistics: Vec<_> = repeats
        .into_iter()
        .map(|(key, values)| (key, Summary::of(values)))
        .collect();
    for chunk in statistics.chunks(32) {
        let mut insert = sqlx::QueryBuilder::new("INSERT OR REPLACE INTO statistic ");
        insert.push_values(chunk, |mut row, (key, summary)| {
            let (low, high) = summary.interval().unzip();
            row.push_bind(key.setting)
                .push_bind(&key.metric)
                .push_bind(&key.labels);
            row.push_bind(summary.n as i64)
                .push_bind(summary.diverged as i64);
            row.push_bind(summary.mean)
                .push_bind(summary.sd)
                .push_bind(low)
                .push_bind(high);
        });
        insert.build().execute(&mut *db).await?;
    }
    sqlx::query("UPDATE setting SET is_stale = 0 WHERE is_stale")
        .execute(db)
        .await?;
    Ok(())
}

/// Every job of the revision, with the results of those that `slice` picks. Call it in a transaction, so that the
/// two agree.
pub async fn runs(db: &mut Db, revision: RevisionId, slice: &Selection) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for member in members::list(db, revision, None).await? {
        runs.push(Run {
            job: member.job,
            stage: member.stage,
            params: member.params,
            setting: member.setting,
            state: member.state,
            measures: Vec::new(),
        });
    }
    add_measures(db, &mut runs, |run| slice.selects(run.as_candidate())).await?;
    Ok(runs)
}

/// Gives their results to those of the runs that have succeeded, and that `is_wanted` accepts.
pub async fn add_measures(
    db: &mut Db,
    runs: &mut [Run],
    is_wanted: impl Fn(&Run) -> bool,
) -> Result<()> {
    let mut wanted: HashMap<JobId, Vec<usize>> = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        if run.state == JobState::Succeeded && is_wanted(run) {
            wanted.entry(run.job).or_default().push(index);
        }
    }
    let query = sqlx::query_as(
        "SELECT job, metric, labels, value FROM series WHERE job IN (SELECT value FROM json_each(?)) ORDER BY id",
    );
    let jobs = json(&wanted.keys().collect::<Vec<_>>())?;
    let mut rows = query.bind(jobs).fetch(db);
    let mut bytes = 0;
    while let Some(row) = rows.try_next().await? {
        let (job, metric, labels, value): (String, String, String, Option<f64>) = row;
        let measure = Measure {
            metric,
            labels: from_json(&labels)?,
            value: value.unwrap_or(f64::NAN),
        };
        for &index in wanted.get(&job.parse()?).into_iter().flatten() {
            bytes += measure.bytes();
            runs[index].measures.push(measure.clone());
        }
        if bytes > limits::REPORT_BYTES {
            return Err(Error::Invalid(format!(
                "these results would take over {} MiB of memory; pick some with --only, or use `export` or `sql`",
                limits::REPORT_BYTES >> 20
            )));
        }
    }
    Ok(())
}

/// The mean over the stage's last few hundred results. One that took several attempts may have lost or saved any time.
pub async fn typical_seconds(
    db: &mut Db,
    revision: RevisionId,
    stage: &str,
) -> Result<Option<f64>> {
    let query = sqlx::query_scalar(
        "SELECT avg(seconds) FROM (
             SELECT seconds FROM membership INDEXED BY membership_by_state
             WHERE revision = ? AND stage = ? AND state = 'succeeded' AND attempts = 1
             ORDER BY demand DESC, membership.id DESC LIMIT 300)",
    );
    Ok(query.bind(revision.0).bind(stage).fetch_one(db).await?)
}
