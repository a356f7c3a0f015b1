//! Which revisions want which unfinished jobs.

use std::collections::HashSet;

use sweepr_spec::ids::{JobId, RevisionId};

use super::sql::{Db, for_rows, json};
use crate::error::Result;

/// The unfinished jobs that the sweep's older revisions want and should give up for `new`. One that `new` only holds
/// goes on if it is running, or if it belongs to another `--only` slice. So does one whose result `new` may take over.
pub async fn superseded(
    db: &mut Db,
    sweep: &str,
    new: RevisionId,
) -> Result<Vec<(RevisionId, JobId)>> {
    let query = sqlx::query_as(
        "SELECT old.revision, old.job FROM revision CROSS JOIN membership AS old ON old.revision = revision.id
         WHERE revision.sweep = ?1 AND revision.id <> ?2 AND old.demand = 'wanted' AND old.state <> 'succeeded'
         AND NOT EXISTS (
             SELECT 1 FROM membership AS new WHERE new.job = old.job AND +new.revision = ?2
             AND (new.demand = 'wanted' OR revision.only_options <> '[]' OR old.state = 'running'))
         AND old.job NOT IN (
             SELECT handover.job FROM handover CROSS JOIN membership ON membership.job = successor AND +revision = ?2)",
    );
    parse_memberships(query.bind(sweep).bind(new.0).fetch_all(db).await?)
}

/// What any of the sweep's revisions is still waiting for.
pub async fn pending(db: &mut Db, sweep: &str) -> Result<Vec<(RevisionId, JobId)>> {
    let query = sqlx::query_as(
        "SELECT revision, job FROM revision CROSS JOIN membership ON membership.revision = revision.id
         WHERE sweep = ? AND demand = 'wanted' AND state IN ('waiting', 'queued', 'running')",
    );
    parse_memberships(query.bind(sweep).fetch_all(db).await?)
}

/// The same jobs, each with whether it goes on under a new revision that only holds it.
pub async fn pending_jobs(db: &mut Db, sweep: &str) -> Result<Vec<(JobId, bool)>> {
    let query = sqlx::query_as(
        "SELECT job, only_options <> '[]' OR state = 'running'
         FROM revision CROSS JOIN membership ON membership.revision = revision.id
         WHERE sweep = ? AND demand = 'wanted' AND state IN ('waiting', 'queued', 'running')",
    );
    let rows: Vec<(String, bool)> = query.bind(sweep).fetch_all(db).await?;
    rows.into_iter()
        .map(|(job, flag)| Ok((job.parse()?, flag)))
        .collect()
}

/// The sweep's revisions before `new` that still want a job without a result.
pub async fn unfinished_before(
    db: &mut Db,
    sweep: &str,
    new: RevisionId,
) -> Result<Vec<RevisionId>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM revision WHERE sweep = ? AND id < ? AND EXISTS (
             SELECT 1 FROM membership WHERE revision = revision.id AND demand = 'wanted' AND state <> 'succeeded')",
    );
    let ids: Vec<i64> = query.bind(sweep).bind(new.0).fetch_all(db).await?;
    Ok(ids.into_iter().map(RevisionId).collect())
}

/// The sweep's earlier revisions that want the job, unless the latest holds it too.
pub async fn earlier_wants(
    db: &mut Db,
    sweep: &str,
    job: JobId,
) -> Result<Vec<(RevisionId, JobId)>> {
    let query = sqlx::query_as(
        "WITH holder AS (
             SELECT membership.*, is_latest FROM membership CROSS JOIN revision ON revision.id = membership.revision
             WHERE job = ? AND sweep = ?)
         SELECT revision, job FROM holder WHERE demand = 'wanted' AND NOT EXISTS (SELECT 1 FROM holder WHERE is_latest)",
    );
    let query = query.bind(job.to_string()).bind(sweep);
    parse_memberships(query.fetch_all(db).await?)
}

pub async fn count_pending(db: &mut Db, sweep: &str) -> Result<usize> {
    let memberships = pending(db, sweep).await?;
    let jobs: HashSet<JobId> = memberships.into_iter().map(|(_, job)| job).collect();
    Ok(jobs.len())
}

fn parse_memberships(rows: Vec<(i64, String)>) -> Result<Vec<(RevisionId, JobId)>> {
    rows.into_iter()
        .map(|(revision, job)| Ok((RevisionId(revision), job.parse()?)))
        .collect()
}

pub async fn withdraw(db: &mut Db, memberships: &[(RevisionId, JobId)]) -> Result<()> {
    let sql = "UPDATE membership SET demand = 'withdrawn' WHERE id IN (
                   SELECT membership.id FROM json_each(?) CROSS JOIN membership
                   ON job = value->>1 AND +revision = value->>0 AND demand = 'wanted')";
    for_rows(db, sql, memberships).await
}

/// Wants these jobs again, and whatever they need. Returns those among them that had stopped without a result.
pub async fn want_again(db: &mut Db, revision: RevisionId, jobs: &[JobId]) -> Result<Vec<JobId>> {
    let query = sqlx::query_scalar(
        "WITH RECURSIVE needed (job) AS (
             SELECT value FROM json_each(?2) UNION SELECT input FROM dependency JOIN needed USING (job))
         UPDATE membership SET demand = 'wanted'
         WHERE +revision = ?1 AND job IN needed AND state <> 'succeeded'
             AND (demand <> 'wanted' OR state IN ('failed', 'skipped'))
         RETURNING job",
    );
    let jobs: Vec<String> = query
        .bind(revision.0)
        .bind(json(jobs)?)
        .fetch_all(db)
        .await?;
    jobs.iter().map(|job| Ok(job.parse()?)).collect()
}
