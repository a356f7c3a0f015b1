//! Users' SQL, and exports of a sweep's rows or of the whole database.

use std::time::Duration;

use axum::body::Body;
use sweepr_spec::limits;
use sweepr_spec::wire::{ExportQuery, Relation, Rows};

use super::app::App;
use super::download::Download;
use crate::error::{Error, Result};
use crate::store::{export, job_curves, revisions, user_sql};
use crate::writer::Event;

impl App {
    /// With `first`, the query ends after that many rows.
    pub async fn sql(&self, query: &str, first: Option<usize>) -> Result<Rows> {
        self.refresh_statistics().await;
        let _turn = self.querying.acquire().await;
        let time_limit = Duration::from_secs(limits::SQL_SECONDS);
        user_sql::run(&self.home, query, time_limit, first).await
    }

    /// A view's columns. It does not wait for the queries that are running.
    pub async fn columns_of(&self, view: &str) -> Result<Vec<String>> {
        user_sql::columns_of(&mut *self.read().await?, view).await
    }

    pub async fn export(&self, sweep: &str, query: ExportQuery) -> Result<Download> {
        self.refresh_statistics().await;
        let revision = revisions::find(&mut *self.read().await?, sweep, None).await?;
        if query.relation == Relation::JobCurves {
            let metrics = query.metrics.lines().map(str::to_owned).collect();
            let lines = job_curves::lines(&self.home, revision, metrics).await?;
            let name = format!("{sweep}.jsonl");
            return Ok(Download::new(
                "application/jsonl",
                &name,
                Body::from_stream(lines),
            ));
        }
        let (kind, extension) = if query.as_lines {
            ("application/jsonl", "jsonl")
        } else {
            ("text/csv; charset=utf-8", "csv")
        };
        let rows = export::rows(&self.home, revision.id(), query).await?;
        let name = format!("{sweep}.{extension}");
        Ok(Download::new(kind, &name, Body::from_stream(rows)))
    }

    pub(crate) async fn copy_database(&self) -> Result<Download> {
        self.refresh_statistics().await;
        let folder = tempfile::tempdir_in(self.home.path())
            .or_else(|_| tempfile::tempdir())
            .map_err(|error| Error::Unavailable(format!("there is no room for a copy: {error}")))?;
        let copy = folder.path().join("copy.db");
        export::copy(&self.home, &copy).await?;
        // The open file outlives its folder.
        Download::of_file(&copy, "sweepr.db").await
    }

    async fn refresh_statistics(&self) {
        if let Some(writer) = &self.writer {
            // Reading must go on working when the disk is full.
            _ = writer.ask(Event::RefreshStatistics).await;
        }
    }
}
