//! Jobs that go on under earlier code, and how their work passes to the job that the new code has in their place.

use sweepr_spec::ids::{JobId, LeaseId};

use super::sql::{Db, for_rows};
use crate::error::Result;

#[derive(Debug, Clone)]
pub struct Handover {
    pub job: JobId,
    pub successor: JobId,
    pub sweep: String,
}

pub async fn all(db: &mut Db) -> Result<Vec<Handover>> {
    let rows: Vec<(String, String, String)> =
        sqlx::query_as("SELECT job, successor, sweep FROM handover ORDER BY rowid")
            .fetch_all(db)
            .await?;
    let mut handovers = Vec::new();
    for (job, successor, sweep) in rows {
        handovers.push(Handover {
            job: job.parse()?,
            successor: successor.parse()?,
            sweep,
        });
    }
    Ok(handovers)
}

pub async fn insert(db: &mut Db, handovers: &[Handover]) -> Result<()> {
    let sql =
        "INSERT OR REPLACE INTO handover SELECT value->>0, value->>1, value->>2 FROM json_each(?)";
    let mut rows = Vec::new();
    for handover in handovers {
        rows.push((handover.job, handover.successor, &handover.sweep));
    }
    for_rows(db, sql, rows).await
}

pub async fn remove(db: &mut Db, handover: &Handover) -> Result<()> {
    sqlx::query("DELETE FROM handover WHERE successor = ?")
        .bind(handover.successor.to_string())
        .execute(db)
        .await?;
    Ok(())
}

pub struct Copied {
    /// How many attempts the successor has now.
    pub attempts: u32,
    pub last_lease: LeaseId,
}

/// Gives the successor the job's attempts, logs, metrics, notes, usage and checkpoint. Neither may be running.
pub async fn copy_work(db: &mut Db, handover: &Handover) -> Result<Copied> {
    let from = handover.job.to_string();
    let to = handover.successor.to_string();
    let query = sqlx::query_scalar("SELECT attempts FROM job WHERE id = ?");
    let own_attempts: u32 = query.bind(&to).fetch_one(&mut *db).await?;
    let query = sqlx::query_as("SELECT id, number FROM attempt WHERE job = ? ORDER BY number");
    let attempts: Vec<(i64, u32)> = query.bind(&from).fetch_all(&mut *db).await?;

    let mut copied = Copied {
        attempts: own_attempts,
        last_lease: LeaseId::random(),
    };
    for (id, number) in attempts {
        copied = Copied {
            attempts: own_attempts + number,
            last_lease: LeaseId::random(),
        };
        let query = sqlx::query(
            "INSERT INTO attempt (lease, job, number, revision, worker, host, device, share, started_at, ended_at, ending, error)
             SELECT ?, ?, ?, revision, worker, host, device, share, started_at, ended_at, ending, error
             FROM attempt WHERE id = ?",
        );
        let query = query
            .bind(copied.last_lease.to_string())
            .bind(&to)
            .bind(copied.attempts)
            .bind(id);
        let copy = query.execute(&mut *db).await?.last_insert_rowid();
        let query = sqlx::query(
            "INSERT INTO log (attempt, text) SELECT ?, text FROM log WHERE attempt = ? ORDER BY id",
        );
        query.bind(copy).bind(id).execute(&mut *db).await?;
    }
    // ?1 is the job, ?2 its successor, ?3 the successor's own attempts, and ?4 all of its attempts.
    for sql in [
        "DELETE FROM series WHERE job = ?2",
        "INSERT INTO series (job, metric, labels, value, attempt)
         SELECT ?2, metric, labels, value, attempt + ?3 FROM series WHERE job = ?1 ORDER BY id",
        "INSERT INTO point SELECT new.id, step, point.value FROM series AS old
         JOIN series AS new USING (metric, labels) JOIN point ON point.series = old.id WHERE old.job = ?1 AND new.job = ?2",
        "INSERT INTO step_time SELECT new.id, step, step_time.attempt + ?3, seconds FROM series AS old
         JOIN series AS new USING (metric, labels) JOIN step_time ON step_time.series = old.id WHERE old.job = ?1 AND new.job = ?2",
        "INSERT OR IGNORE INTO note SELECT ?2, text FROM note WHERE job = ?1",
        "INSERT OR IGNORE INTO shared_write SELECT ?2, path, modified, job_started, job_ended FROM shared_write WHERE job = ?1",
        "UPDATE job SET attempts = ?4, (usage, checkpoint, state) = (
             SELECT old.usage, old.checkpoint, iif(old.state = 'succeeded', old.state, job.state)
             FROM job AS old WHERE old.id = ?1) WHERE id = ?2",
        "UPDATE membership SET attempts = ?4 WHERE job = ?2",
    ] {
        let query = sqlx::query(sql).bind(&from).bind(&to);
        let query = query.bind(own_attempts).bind(copied.attempts);
        query.execute(&mut *db).await?;
    }
    Ok(copied)
}
