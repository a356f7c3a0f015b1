//! Attempts: their starts and their endings.

use sweepr_spec::ids::{JobId, LeaseId, RevisionId};
use sweepr_spec::wire::AttemptView;

use super::sql::{Db, for_rows, from_json};
use crate::error::Result;
use crate::scheduler::{Ending, Lease, Time};

/// Each lease with the name of its device.
pub async fn start(db: &mut Db, leases: &[(&Lease, String)]) -> Result<()> {
    let sql = "INSERT INTO attempt (lease, job, number, revision, worker, host, device, share)
               SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->7 FROM json_each(?)";
    let mut rows = Vec::new();
    for (lease, device) in leases {
        rows.push((
            lease.id,
            lease.job,
            lease.attempt,
            lease.revision.0,
            lease.worker,
            &lease.host,
            device,
            &lease.share,
        ));
    }
    for_rows(db, sql, rows).await?;
    // Without a checkpoint a job starts over, and what earlier attempts reported is void.
    let again: Vec<JobId> = leases
        .iter()
        .filter(|(lease, _)| lease.attempt > 1)
        .map(|(lease, _)| lease.job)
        .collect();
    for sql in [
        "DELETE FROM series WHERE job IN (SELECT job.id FROM json_each(?) CROSS JOIN job ON job.id = value WHERE checkpoint IS NULL)",
        "DELETE FROM note WHERE job IN (SELECT job.id FROM json_each(?) CROSS JOIN job ON job.id = value WHERE checkpoint IS NULL)",
        "UPDATE job SET usage = NULL WHERE id IN (SELECT value FROM json_each(?)) AND checkpoint IS NULL",
    ] {
        for_rows(db, sql, &again).await?;
    }
    Ok(())
}

pub async fn end(db: &mut Db, endings: &[(LeaseId, Ending)]) -> Result<()> {
    let sql =
        "UPDATE attempt SET ending = new.value->>1, error = new.value->>2, ended_at = strftime('%Y-%m-%dT%H:%M:%fZ')
               FROM json_each(?) AS new WHERE lease = new.value->>0";
    let mut rows = Vec::new();
    for (lease, ending) in endings {
        let (name, error) = match ending {
            Ending::Succeeded => ("succeeded", None),
            Ending::Failed(error) => ("failed", Some(error)),
            Ending::HandedBack => ("handed_back", None),
            Ending::Preempted => ("preempted", None),
            Ending::OutOfGpuMemory(error) => ("out_of_memory", Some(error)),
            Ending::Lost => ("lost", None),
            Ending::Cancelled => ("cancelled", None),
        };
        rows.push((lease, name, error));
    }
    for_rows(db, sql, rows).await
}

pub async fn set_sequence(db: &mut Db, lease: &Lease) -> Result<()> {
    let query = sqlx::query("UPDATE attempt SET sequence = ? WHERE lease = ?")
        .bind(lease.sequence.cast_signed());
    query.bind(lease.id.to_string()).execute(db).await?;
    Ok(())
}

pub async fn open(db: &mut Db) -> Result<Vec<Lease>> {
    type Row = (String, String, u32, i64, String, String, String, i64);
    let sql = "SELECT lease, job, number, revision, worker, host, share, sequence FROM attempt WHERE ending IS NULL";
    let rows: Vec<Row> = sqlx::query_as(sql).fetch_all(db).await?;
    let mut leases = Vec::new();
    for (id, job, attempt, revision, worker, host, share, sequence) in rows {
        leases.push(Lease {
            id: id.parse()?,
            job: job.parse()?,
            attempt,
            revision: RevisionId(revision),
            worker: worker.parse()?,
            host,
            share: from_json(&share)?,
            sequence: sequence.cast_unsigned(),
            progress: None,
            is_restored: false,
            started: Time::ZERO,
            expires: Time::ZERO,
        });
    }
    Ok(leases)
}

pub struct OpenAttempt {
    pub job: JobId,
    pub stage: String,
    pub label: String,
    pub host: String,
    pub seconds: f64,
}

/// Which of a revision's jobs count, when `--only` has cut the sweep into slices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slices {
    /// Those that the revision wants.
    Own,
    /// Also those that it left for later.
    All,
}

/// The oldest first.
pub async fn open_for(
    db: &mut Db,
    revision: RevisionId,
    slices: Slices,
) -> Result<Vec<OpenAttempt>> {
    type Row = (String, String, String, String, f64);
    let query = sqlx::query_as(
        "SELECT attempt.job, stage, label, host, (julianday('now') - julianday(started_at)) * 86400
         FROM attempt INDEXED BY open_attempt CROSS JOIN membership ON membership.job = attempt.job
         WHERE ending IS NULL AND +membership.revision = ? AND (demand = 'wanted' OR ? AND demand = 'deferred')
         GROUP BY attempt.job ORDER BY attempt.id",
    );
    let with_deferred = slices == Slices::All;
    let rows: Vec<Row> = query
        .bind(revision.0)
        .bind(with_deferred)
        .fetch_all(db)
        .await?;
    let mut attempts = Vec::new();
    for (job, stage, label, host, seconds) in rows {
        attempts.push(OpenAttempt {
            job: job.parse()?,
            stage,
            label,
            host,
            seconds,
        });
    }
    Ok(attempts)
}

/// The newest first.
pub async fn of_job(db: &mut Db, job: JobId) -> Result<Vec<AttemptView>> {
    type Row = (
        u32,
        String,
        String,
        u32,
        String,
        f64,
        Option<String>,
        Option<String>,
    );
    let query = sqlx::query_as(
        "SELECT number, host, device, share ->> 'cpus', started_at,
             round((julianday(coalesce(ended_at, 'now')) - julianday(started_at)) * 86400, 3), ending, error
         FROM attempt WHERE job = ? ORDER BY number DESC",
    );
    let rows: Vec<Row> = query.bind(job.to_string()).fetch_all(db).await?;
    let mut views = Vec::new();
    for (number, host, device, cpus, started_at, seconds, ending, error) in rows {
        views.push(AttemptView {
            number,
            host,
            device,
            cpus,
            started_at,
            seconds,
            ending,
            error,
        });
    }
    Ok(views)
}

#[derive(sqlx::FromRow)]
pub struct WorkerRecord {
    pub worker: String,
    pub host: String,
    pub seconds_since: f64,
    pub attempts: u32,
    pub lost: u32,
}

/// Of the latest attempts, for the workers that have none open.
pub async fn by_worker(db: &mut Db) -> Result<Vec<WorkerRecord>> {
    let query = sqlx::query_as(
        "SELECT worker, host, (julianday('now') - julianday(max(ended_at))) * 86400 AS seconds_since,
             count(*) AS attempts, sum(ending = 'lost') AS lost
         FROM (SELECT * FROM attempt ORDER BY id DESC LIMIT 20000) WHERE length(worker) >= 32
         GROUP BY worker HAVING count(ending) = count(*)",
    );
    Ok(query.fetch_all(db).await?)
}

/// Of any sweep. 0 if there is none.
pub async fn last_id(db: &mut Db) -> Result<i64> {
    Ok(
        sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM attempt")
            .fetch_one(db)
            .await?,
    )
}
