//! Storing a submission as its sweep's latest revision.

use std::collections::BTreeMap;

use sweepr_spec::files::{Files, Snapshot};
use sweepr_spec::ids::RevisionId;
use sweepr_spec::job::JobState;
use sweepr_spec::project::Project;
use sweepr_spec::wire::{Attachments, GitState, Receipt};

use super::additions::{self, Additions};
use super::growth::{self, Basis};
use super::revisions::{self, Code, Outline};
use super::sql::{Db, json};
use super::{datasets, members, usage};
use crate::error::Result;
use crate::growth::Changes;

pub struct NewRevision {
    pub additions: Additions,
    pub path: String,
    pub source: String,
    pub attachments: Attachments,
    pub set_options: Vec<String>,
    pub only_options: Vec<String>,
    pub git: Option<GitState>,
    /// One for each of the plan's file requests, in their order.
    pub snapshots: Vec<Snapshot>,
    pub projects: Vec<Option<Project>>,
    pub datasets: BTreeMap<String, Files>,
    /// If more members may come.
    pub growth: Option<(Basis, Changes)>,
}

/// The receipt's `cancelled` and `explanations` are left for the callers, who know them.
pub async fn insert(db: &mut Db, new: &NewRevision) -> Result<Receipt> {
    let sweep = &new.additions.plan.name;
    for (name, files) in &new.datasets {
        datasets::insert(db, name, files).await?;
    }
    insert_code(db, new).await?;

    // The new revision has taken up the trials of the earlier ones.
    growth::stop(db, sweep, None).await?;
    let previous = revisions::latest(db, sweep).await?;
    let number = previous.map_or(1, |previous| previous.number + 1);
    let revision = insert_revision(db, new, number).await?;
    additions::insert(db, revision, &new.additions).await?;

    let mut done = 0;
    let mut deferred = 0;
    if let Some((basis, changes)) = &new.growth {
        growth::begin(db, revision, basis).await?;
        growth::update(db, revision, changes).await?;
        // These are not to run either. A failed job that has succeeded since has a score, and is counted below.
        let given_up = changes.members.iter().filter(|member| member.is_given_up);
        done = given_up
            .filter(|member| member.stopped_at.is_some() || member.score.is_none())
            .count();
    }
    for count in members::counts(db, revision).await? {
        if count.state == JobState::Succeeded {
            done += count.jobs;
        } else if count.is_left_out() {
            deferred += count.jobs;
        }
    }
    Ok(Receipt {
        is_growing: new
            .growth
            .as_ref()
            .is_some_and(|(_, changes)| !changes.progress.has_ended),
        sweep: sweep.clone(),
        revision: number,
        revision_id: revision,
        jobs: new.additions.members.len(),
        done,
        deferred,
        cancelled: 0,
        explanations: Vec::new(),
    })
}

async fn insert_code(db: &mut Db, new: &NewRevision) -> Result<()> {
    for (snapshot, digest) in new.snapshots.iter().zip(&new.additions.snapshots) {
        sqlx::query("INSERT OR REPLACE INTO snapshot VALUES (?, ?)")
            .bind(digest.to_string())
            .bind(json(snapshot)?)
            .execute(&mut *db)
            .await?;
    }
    for project in new.projects.iter().flatten() {
        usage::insert_project(db, project).await?;
    }
    Ok(())
}

async fn insert_revision(db: &mut Db, new: &NewRevision, number: i64) -> Result<RevisionId> {
    sqlx::query("UPDATE revision SET is_latest = 0 WHERE sweep = ? AND is_latest")
        .bind(&new.additions.plan.name)
        .execute(&mut *db)
        .await?;
    let sql = "INSERT INTO revision (sweep, number, is_latest, path, source, attachments, set_options, only_options, outline, git, code)
               VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?)";
    let inserted = sqlx::query(sql)
        .bind(&new.additions.plan.name)
        .bind(number)
        .bind(&new.path)
        .bind(&new.source)
        .bind(json(&new.attachments)?)
        .bind(json(&new.set_options)?)
        .bind(json(&new.only_options)?)
        .bind(json(&Outline::of(&new.additions.plan.file))?)
        .bind(new.git.as_ref().map(json).transpose()?)
        .bind(json(&Code {
            snapshots: new.additions.snapshots.clone(),
            projects: new.additions.projects.clone(),
        })?)
        .execute(db)
        .await?;
    Ok(RevisionId(inserted.last_insert_rowid()))
}
