//! Storing the metrics that attempts report.

use indexmap::IndexMap;
use sqlx::QueryBuilder;
use sweepr_spec::ids::JobId;
use sweepr_spec::metrics::{Labels, Point};

use super::sql::{Db, json};
use crate::error::Result;

pub async fn add(db: &mut Db, job: JobId, attempt: u32, points: &[Point]) -> Result<()> {
    let mut by_series: IndexMap<(&str, &Labels), Vec<&Point>> = IndexMap::new();
    for point in points {
        let series = by_series.entry((&point.metric, &point.labels)).or_default();
        series.push(point);
    }
    let job = job.to_string();
    let mut last_steps = Vec::new();
    for ((metric, labels), points) in by_series {
        let labels = json(labels)?;
        let curve: Vec<(f64, f64)> = points
            .iter()
            .filter_map(|point| Some((point.step?, point.value.0)))
            .collect();
        if attempt > 1
            && let Some((resumed_at, _)) = curve.first()
        {
            // An earlier attempt may have got further than its checkpoint.
            for sql in [
                "DELETE FROM point WHERE step >= ?
                 AND series = (SELECT id FROM series WHERE job = ? AND metric = ? AND labels = ? AND attempt < ?)",
                "DELETE FROM step_time WHERE step >= ?
                 AND series = (SELECT id FROM series WHERE job = ? AND metric = ? AND labels = ? AND attempt < ?)",
            ] {
                let query = sqlx::query(sql).bind(resumed_at).bind(&job);
                let query = query.bind(metric).bind(&labels).bind(attempt);
                query.execute(&mut *db).await?;
            }
        }
        let query = sqlx::query_scalar(
            "INSERT INTO series (job, metric, labels, value, attempt) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET value = excluded.value, attempt = excluded.attempt RETURNING id",
        );
        let series: i64 = query
            .bind(&job)
            .bind(metric)
            .bind(&labels)
            .bind(points.last().map(|point| point.value.0))
            .bind(attempt)
            .fetch_one(&mut *db)
            .await?;
        insert_curve(db, series, &curve).await?;
        last_steps.extend(curve.last().map(|(step, _)| (series, *step)));
    }
    note_times(db, &job, &last_steps).await
}

/// A result that is taken from another home folder has no open attempt, and so gets no times.
async fn note_times(db: &mut Db, job: &str, last_steps: &[(i64, f64)]) -> Result<()> {
    if last_steps.is_empty() {
        return Ok(());
    }
    let query = sqlx::query(
        "INSERT OR REPLACE INTO step_time
         SELECT value->>0, value->>1, number, (julianday('now') - julianday(started_at)) * 86400
         FROM attempt CROSS JOIN json_each(?) WHERE job = ? AND ending IS NULL",
    );
    query.bind(json(last_steps)?).bind(job).execute(db).await?;
    Ok(())
}

/// Numbers are bound rather than passed as JSON, which has no infinity and which SQLite may round.
async fn insert_curve(db: &mut Db, series: i64, mut curve: &[(f64, f64)]) -> Result<()> {
    while !curve.is_empty() {
        // Powers of two, so that a few prepared statements serve every length.
        let (now, later) = curve.split_at(1 << curve.len().ilog2().min(9));
        let mut insert = QueryBuilder::new("INSERT OR REPLACE INTO point (series, step, value) ");
        insert.push_values(now, |mut row, (step, value)| {
            row.push_bind(series).push_bind(*step).push_bind(*value);
        });
        insert.build().execute(&mut *db).await?;
        curve = later;
    }
    Ok(())
}
