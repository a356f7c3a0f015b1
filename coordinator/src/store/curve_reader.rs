//! Whole curves, for a report that is being made on a blocking thread.

use sqlx::{Sqlite, Transaction};
use sweepr_report::curves::{Curve, CurveKey, Curves};
use sweepr_spec::SpecError;
use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::Better;
use sweepr_spec::ids::JobId;
use sweepr_spec::metrics::Labels;
use tokio::runtime::Handle;

use super::sql::{Db, from_json, json};
use super::whole_curve;
use crate::error::Result;

/// A query for some points of one curve. Its first parameters are a [`CurveKey`]'s parts.
macro_rules! of_curve {
    ($rest:literal) => {
        concat!(
            "SELECT CAST(step AS REAL), value FROM point WHERE series = (SELECT id FROM series WHERE job = ?1 AND metric = ?2 AND labels = ?3) ",
            $rest
        )
    };
}

type Read<T> = std::result::Result<T, SpecError>;

pub struct CurveReader {
    /// The one in which the results were read, so that the two agree.
    db: Transaction<'static, Sqlite>,
    runtime: Handle,
}

impl CurveReader {
    /// Call this in the runtime, and use it outside.
    pub fn new(db: Transaction<'static, Sqlite>) -> Self {
        Self {
            db,
            runtime: Handle::current(),
        }
    }

    /// For any other query in the same transaction.
    pub fn block_on<T>(&mut self, query: impl AsyncFnOnce(&mut Db) -> Result<T>) -> Result<T> {
        self.runtime.block_on(query(&mut self.db))
    }

    /// The job's running time at some of the curve's steps, summed over the attempts that made it.
    pub fn times(&mut self, curve: CurveKey<'_>) -> Result<Curve> {
        self.block_on(async |db| {
            let query = sqlx::query_as(
                "SELECT CAST(step AS REAL), attempt, seconds FROM step_time WHERE series = ? ORDER BY step",
            );
            let query = query.bind(series_id(db, curve).await?);
            let rows: Vec<(f64, u32, f64)> = query.fetch_all(db).await?;
            let mut times = Curve::new();
            for of_attempt in rows.chunk_by(|a, b| a.1 == b.1) {
                let earlier = times.last().map_or(0.0, |(_, seconds)| *seconds);
                times.extend(of_attempt.iter().map(|(step, _, seconds)| (*step, earlier + seconds)));
            }
            Ok(times)
        })
    }

    fn read<T>(&mut self, query: impl AsyncFnOnce(&mut Db) -> Result<T>) -> Read<T> {
        let read = self.block_on(query);
        read.map_err(|error| SpecError::at(NO_LINE, format!("cannot read a curve: {error}")))
    }

    /// Rows of a step and a value. SQLite stores NaN as NULL.
    fn rows(&mut self, sql: &'static str, curve: CurveKey<'_>, step: Option<f64>) -> Read<Curve> {
        self.read(async |db| {
            let mut query = sqlx::query_as(sql)
                .bind(curve.job.to_string())
                .bind(curve.metric)
                .bind(json(curve.labels)?);
            if let Some(step) = step {
                query = query.bind(step);
            }
            let rows: Vec<(f64, Option<f64>)> = query.fetch_all(db).await?;
            let points = rows.into_iter();
            Ok(points
                .map(|(step, value)| (step, value.unwrap_or(f64::NAN)))
                .collect())
        })
    }
}

async fn series_id(db: &mut Db, curve: CurveKey<'_>) -> Result<Option<i64>> {
    let query =
        sqlx::query_scalar("SELECT id FROM series WHERE job = ? AND metric = ? AND labels = ?");
    let query = query
        .bind(curve.job.to_string())
        .bind(curve.metric)
        .bind(json(curve.labels)?);
    Ok(query.fetch_optional(db).await?)
}

impl Curves for CurveReader {
    fn labels(&mut self, job: JobId, metric: &str) -> Read<Vec<Labels>> {
        self.read(async |db| {
            let query = sqlx::query_scalar(
                "SELECT labels FROM series WHERE job = ? AND metric = ?
                 AND EXISTS (SELECT 1 FROM point WHERE point.series = series.id) ORDER BY id",
            );
            let rows: Vec<String> = query
                .bind(job.to_string())
                .bind(metric)
                .fetch_all(db)
                .await?;
            rows.iter().map(|labels| from_json(labels)).collect()
        })
    }

    fn points(&mut self, curve: CurveKey<'_>) -> Read<Curve> {
        self.read(async |db| match series_id(db, curve).await? {
            Some(series) => whole_curve::read(db, series).await,
            None => Ok(Curve::new()),
        })
    }

    fn count(&mut self, curve: CurveKey<'_>) -> Read<usize> {
        self.read(async |db| {
            let query = sqlx::query_scalar("SELECT count(*) FROM point WHERE series = ?");
            let count: u32 = query
                .bind(series_id(db, curve).await?)
                .fetch_one(db)
                .await?;
            Ok(count as usize)
        })
    }

    fn best_step(&mut self, curve: CurveKey<'_>, better: Better) -> Read<Option<f64>> {
        let sql = match better {
            Better::Higher => of_curve!("AND value IS NOT NULL ORDER BY value DESC, step LIMIT 1"),
            Better::Lower => of_curve!("AND value IS NOT NULL ORDER BY value, step LIMIT 1"),
        };
        Ok(self.rows(sql, curve, None)?.pop().map(|(step, _)| step))
    }

    fn value_at(&mut self, curve: CurveKey<'_>, step: f64) -> Read<Option<f64>> {
        let sql = of_curve!("AND step = ?4");
        Ok(self
            .rows(sql, curve, Some(step))?
            .pop()
            .map(|(_, value)| value))
    }
}
