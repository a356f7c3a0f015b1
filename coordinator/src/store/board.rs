//! A revision's jobs with their values, for a leaderboard.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use indexmap::IndexSet;
use sweepr_report::board::{Board, Job, JobValue, SeriesKey, Step, Trial};
use sweepr_spec::file::Better;
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::value::SEED;
use sweepr_spec::{Params, limits};

use super::sql::{Db, from_json, json};
use crate::error::{Error, Result};

#[derive(sqlx::FromRow)]
pub struct StageSize {
    pub stage: String,
    pub settings: u32,
    pub has_values: bool,
    pub has_curves: bool,
}

/// Only those that have jobs.
pub async fn stages(db: &mut Db, revision: RevisionId) -> Result<Vec<StageSize>> {
    let query = sqlx::query_as(
        "SELECT stage, count(*) AS settings,
             EXISTS (SELECT 1 FROM membership CROSS JOIN series USING (job)
                 WHERE revision = ?1 AND stage = setting.stage) AS has_values,
             EXISTS (SELECT 1 FROM membership CROSS JOIN series USING (job) CROSS JOIN point ON point.series = series.id
                 WHERE revision = ?1 AND stage = setting.stage) AS has_curves
         FROM setting WHERE revision = ?1 GROUP BY stage ORDER BY min(id)",
    );
    Ok(query.bind(revision.0).fetch_all(db).await?)
}

#[derive(sqlx::FromRow)]
struct JobRow {
    job: String,
    setting: u32,
    stage: String,
    label: String,
    params: String,
    seed: Option<i64>,
    state: String,
    attempts: u32,
    seconds: Option<f64>,
    search: Option<String>,
    trial: Option<i64>,
    score: Option<f64>,
    stopped_at: Option<f64>,
}

/// Of one stage, or of all. They have no values yet.
pub async fn jobs(db: &mut Db, revision: RevisionId, stage: Option<&str>) -> Result<Vec<Job>> {
    let query = sqlx::query_as::<_, JobRow>(
        "SELECT job, setting, stage, label, params, seed, state, attempts, seconds, search, trial, score,
             CAST(stopped_at AS REAL) AS stopped_at
         FROM membership WHERE revision = ?1 AND (?2 IS NULL OR stage = ?2) ORDER BY position",
    );
    let mut rows = query.bind(revision.0).bind(stage).fetch(db);
    let mut jobs = Vec::new();
    while let Some(row) = rows.try_next().await? {
        let mut params: Params = from_json(&row.params)?;
        if let Some(seed) = row.seed {
            params.insert(SEED.to_owned(), seed.into());
        }
        let trial = row.trial.map(|number| Trial {
            search: row.search.unwrap_or_default(),
            number,
            score: row.score,
            stopped_at: row.stopped_at,
        });
        jobs.push(Job {
            id: row.job.parse()?,
            stage: row.stage,
            label: row.label,
            params,
            setting: row.setting as usize,
            state: row.state.parse()?,
            attempts: row.attempts,
            seconds: row.seconds,
            trial: trial.map(Box::new),
            step: None,
            values: Vec::new(),
        });
    }
    Ok(jobs)
}

/// The database's id for each job's series. They hold only within one transaction.
pub type SeriesIds = HashMap<(JobId, usize), i64>;

/// Gives the jobs their last values, and returns the series that those point into.
pub async fn add_values(db: &mut Db, jobs: &mut [Job]) -> Result<(Vec<SeriesKey>, SeriesIds)> {
    let query = sqlx::query_as(
        "SELECT wanted.key, series.id, metric, labels, series.value, EXISTS (SELECT 1 FROM point WHERE point.series = series.id)
         FROM json_each(?) AS wanted CROSS JOIN series ON series.job = wanted.value",
    );
    let wanted: Vec<JobId> = jobs.iter().map(|job| job.id).collect();
    let mut rows = query.bind(json(&wanted)?).fetch(db);
    let mut names: IndexSet<(String, String)> = IndexSet::new();
    let mut ids = SeriesIds::new();
    while let Some(row) = rows.try_next().await? {
        let (index, id, metric, labels, value, has_steps): (
            u32,
            i64,
            String,
            String,
            Option<f64>,
            bool,
        ) = row;
        let (series, _) = names.insert_full((metric, labels));
        let job = &mut jobs[index as usize];
        let last = value.unwrap_or(f64::NAN);
        job.values.push(JobValue {
            series,
            column: 0,
            last,
            value: Some(last),
            has_steps,
        });
        ids.insert((job.id, series), id);
        if ids.len() > limits::LEADERBOARD_VALUES {
            return Err(Error::Invalid(format!(
                "these jobs have over {} values, which is too many for a leaderboard; use `table --only`, `export` or `sql`",
                limits::LEADERBOARD_VALUES
            )));
        }
    }
    let mut keys = Vec::new();
    for (metric, labels) in names {
        let labels = from_json(&labels)?;
        keys.push(SeriesKey { metric, labels });
    }
    Ok((keys, ids))
}

/// Takes every metric that has steps at this one, by the rules of a table's `at`.
pub async fn take_at(db: &mut Db, board: &mut Board, ids: &SeriesIds, step: Step) -> Result<()> {
    let mut diverged = Vec::new();
    let (steps, column) = match step {
        Step::Last => return Ok(()),
        Step::Fixed(step) => (vec![Some(step); board.jobs.len()], None),
        Step::Extreme { column, better } => (
            best_steps(db, board, ids, column, better).await?,
            Some(column),
        ),
    };
    // Each with the job's index, and the value's among the job's.
    let mut wanted: Vec<(i64, f64)> = Vec::new();
    let mut places: Vec<(usize, usize)> = Vec::new();
    for (index, (job, step)) in board.jobs.iter_mut().zip(steps).enumerate() {
        let chooser = column.and_then(|column| job.value_in(column));
        let is_all_nan = step.is_none() && chooser.is_some_and(|own| own.has_steps);
        job.step = step.filter(|_| column.is_some());
        for (place, own) in job.values.iter_mut().enumerate() {
            if !board.columns[own.column].has_steps {
                continue;
            }
            own.value = None;
            if let (Some(step), Some(id)) = (step, ids.get(&(job.id, own.series))) {
                wanted.push((*id, step));
                places.push((index, place));
            } else if is_all_nan {
                diverged.push((index, place));
            }
        }
    }
    for (job, place) in diverged {
        board.jobs[job].values[place].value = Some(f64::NAN);
    }

    // SQLite may read a fraction in JSON one digit off, so it gets a range and the step is checked here.
    let query = sqlx::query_as(
        "SELECT wanted.key, CAST(step AS REAL), point.value FROM json_each(?) AS wanted CROSS JOIN point
         ON point.series = wanted.value->>0
         AND step BETWEEN (wanted.value->>1) - 1e-9 AND (wanted.value->>1) + 1e-9",
    );
    let mut rows = query.bind(json(&wanted)?).fetch(db);
    while let Some(row) = rows.try_next().await? {
        let (index, step, value): (u32, f64, Option<f64>) = row;
        let (job, place) = places[index as usize];
        if step == wanted[index as usize].1 {
            board.jobs[job].values[place].value = Some(value.unwrap_or(f64::NAN));
        }
    }
    Ok(())
}

/// One for each job.
async fn best_steps(
    db: &mut Db,
    board: &Board,
    ids: &SeriesIds,
    column: usize,
    better: Better,
) -> Result<Vec<Option<f64>>> {
    let sql = match better {
        Better::Higher => {
            "SELECT (SELECT CAST(step AS REAL) FROM point WHERE series = wanted.value AND value IS NOT NULL
                 ORDER BY value DESC, step LIMIT 1) FROM json_each(?) AS wanted ORDER BY wanted.key"
        }
        Better::Lower => {
            "SELECT (SELECT CAST(step AS REAL) FROM point WHERE series = wanted.value AND value IS NOT NULL
                 ORDER BY value, step LIMIT 1) FROM json_each(?) AS wanted ORDER BY wanted.key"
        }
    };
    let id_of = |job: &Job| ids.get(&(job.id, job.value_in(column)?.series));
    let choosers: Vec<Option<&i64>> = board.jobs.iter().map(id_of).collect();
    Ok(sqlx::query_scalar(sql)
        .bind(json(&choosers)?)
        .fetch_all(db)
        .await?)
}
