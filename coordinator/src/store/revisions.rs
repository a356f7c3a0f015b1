//! The revisions of sweeps.

use serde::{Deserialize, Serialize};
use sqlx::Connection;
use sweepr_spec::error::unknown;
use sweepr_spec::file::SweepFile;
use sweepr_spec::ids::{Digest, RevisionId};
use sweepr_spec::wire::{Attachments, Declarations, GitState, Progress};

use super::growth::Basis;
use super::sql::{Db, for_rows, from_json, json};
use crate::error::{Error, Result};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Revision {
    id: i64,
    pub sweep: String,
    pub number: i64,
    pub is_latest: bool,
    pub path: String,
    pub source: String,
    attachments: String,
    set_options: String,
    only_options: String,
    outline: Option<String>,
    git: Option<String>,
    code: Option<String>,
    growth: Option<String>,
    is_growing: Option<bool>,
    progress: Option<String>,
    pub submitted_at: String,
}

/// The names in a sweep file, in the file's order. They are stored so that a status need not parse the file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub stages: Vec<String>,
    pub tables: Vec<String>,
    pub figures: Vec<String>,
}

/// What a revision was submitted with: one of each for each of the plan's file requests.
#[derive(Debug, Serialize, Deserialize)]
pub struct Code {
    pub snapshots: Vec<Digest>,
    pub projects: Vec<Option<Digest>>,
}

impl Outline {
    pub fn of(file: &SweepFile) -> Self {
        let figures = file.figures.iter().map(|figure| figure.table.name.clone());
        Self {
            stages: file.stages.iter().map(|stage| stage.name.clone()).collect(),
            tables: file.tables.iter().map(|table| table.name.clone()).collect(),
            figures: figures.collect(),
        }
    }
}

impl Revision {
    pub fn id(&self) -> RevisionId {
        RevisionId(self.id)
    }

    /// Empty for a revision from before outlines were stored, if its file no longer parses.
    pub fn outline(&self) -> Result<Outline> {
        match &self.outline {
            Some(outline) => from_json(outline),
            None => Ok(Outline::default()),
        }
    }

    pub fn attachments(&self) -> Result<Attachments> {
        from_json(&self.attachments)
    }

    /// `SWEEP@N`
    pub fn full_name(&self) -> String {
        format!("{}@{}", self.sweep, self.number)
    }

    pub fn set_options(&self) -> Result<Vec<String>> {
        from_json(&self.set_options)
    }

    pub fn only_options(&self) -> Result<Vec<String>> {
        from_json(&self.only_options)
    }

    pub fn git(&self) -> Result<Option<GitState>> {
        self.git.as_deref().map(from_json).transpose()
    }

    /// `None` for a revision from before this was stored.
    pub fn code(&self) -> Result<Option<Code>> {
        self.code.as_deref().map(from_json).transpose()
    }

    /// `None` if it never grows.
    pub fn basis(&self) -> Result<Option<Basis>> {
        self.growth.as_deref().map(from_json).transpose()
    }

    pub fn is_growing(&self) -> bool {
        self.is_growing == Some(true)
    }

    /// `None` if it never grows.
    pub fn progress(&self) -> Result<Option<Progress>> {
        self.progress.as_deref().map(from_json).transpose()
    }

    /// The tables and figures that were submitted.
    pub fn declarations(&self) -> Result<Declarations> {
        Ok(Declarations {
            path: self.path.clone(),
            source: self.source.clone(),
            attachments: self.attachments()?,
        })
    }
}

/// The newest submission first.
pub async fn all_latest(db: &mut Db) -> Result<Vec<Revision>> {
    let query = sqlx::query_as("SELECT * FROM revision WHERE is_latest ORDER BY id DESC");
    Ok(query.fetch_all(db).await?)
}

pub async fn latest(db: &mut Db, sweep: &str) -> Result<Option<Revision>> {
    let query = sqlx::query_as("SELECT * FROM revision WHERE sweep = ? AND is_latest");
    Ok(query.bind(sweep).fetch_optional(db).await?)
}

pub async fn get(db: &mut Db, id: RevisionId) -> Result<Revision> {
    let query = sqlx::query_as("SELECT * FROM revision WHERE id = ?");
    Ok(query.bind(id.0).fetch_one(db).await?)
}

/// The oldest first.
pub async fn of_sweep(db: &mut Db, sweep: &str) -> Result<Vec<Revision>> {
    let query = sqlx::query_as("SELECT * FROM revision WHERE sweep = ? ORDER BY number");
    Ok(query.bind(sweep).fetch_all(db).await?)
}

/// The one that `SWEEP@N` or `number` names, or else the latest. A sweep whose own name is `a@2` comes first.
pub async fn find(db: &mut Db, name: &str, number: Option<i64>) -> Result<Revision> {
    if let Some(latest) = latest(db, name).await? {
        return numbered(db, latest, number).await;
    }
    let mut sweep = name;
    if let Some((before, after)) = name.rsplit_once('@') {
        if let Some(latest) = latest(db, before).await? {
            let named = after.parse().map_err(|_| {
                Error::NotFound(format!(
                    "in `{name}`, a revision's number goes after the @; the latest is {}",
                    latest.number
                ))
            })?;
            if let Some(other) = number.filter(|other| *other != named) {
                let message = format!("`{name}` and revision {other} are two revisions; name one");
                return Err(Error::Invalid(message));
            }
            return numbered(db, latest, Some(named)).await;
        }
        if after.parse::<i64>().is_ok() {
            sweep = before;
        }
    }
    let known = all_latest(db).await?;
    let names = known.into_iter().map(|revision| revision.sweep);
    Err(Error::NotFound(unknown("sweep", sweep, names)))
}

async fn numbered(db: &mut Db, latest: Revision, number: Option<i64>) -> Result<Revision> {
    let number = number.unwrap_or(latest.number);
    if number == latest.number {
        return Ok(latest);
    }
    let sweep = &latest.sweep;
    let query = sqlx::query_as("SELECT * FROM revision WHERE sweep = ? AND number = ?");
    match query.bind(sweep).bind(number).fetch_optional(db).await? {
        Some(older) => Ok(older),
        None => Err(Error::NotFound(format!(
            "{sweep} has no revision {number}; its latest is {}",
            latest.number
        ))),
    }
}

pub async fn before(db: &mut Db, revision: &Revision) -> Result<Option<Revision>> {
    let query = sqlx::query_as(
        "SELECT * FROM revision WHERE sweep = ? AND number < ? ORDER BY number DESC LIMIT 1",
    );
    let query = query.bind(&revision.sweep).bind(revision.number);
    Ok(query.fetch_optional(db).await?)
}

/// For revisions from before the column. A migration cannot do it, since SQLite cannot parse a sweep file.
pub async fn fill_in_outlines(db: &mut Db) -> Result<()> {
    let query = sqlx::query_as("SELECT id, source FROM revision WHERE outline IS NULL");
    let rows: Vec<(i64, String)> = query.fetch_all(&mut *db).await?;
    let mut outlines = Vec::new();
    for (id, source) in rows {
        // A file that no longer parses must not keep the folder shut. A later sweepr gets to try it again.
        if let Ok(file) = SweepFile::parse(&source) {
            outlines.push((id, json(&Outline::of(&file))?));
        }
    }
    if outlines.is_empty() {
        return Ok(());
    }
    let sql = "UPDATE revision SET outline = new.value->>1 FROM json_each(?) AS new WHERE revision.id = new.value->>0";
    let mut transaction = db.begin().await?;
    for_rows(&mut transaction, sql, outlines).await?;
    Ok(transaction.commit().await?)
}
