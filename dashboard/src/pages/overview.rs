//! A sweep's first page, with its failures and a grid for each stage, and the buttons that cancel and retry.

use std::sync::Arc;

use askama::Template;
use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use serde::Deserialize;
use sweepr_coordinator::{App, Error, Failures};
use sweepr_spec::ids::RevisionId;

use super::grid::Grid;
use crate::html::{Chrome, Failure, Rendered, render};
use crate::links::{path_part, sweep_path};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;

const RUNNING_SHOWN: usize = 12;
const CAUSES_SHOWN: usize = 10;
const MESSAGES_SHOWN: usize = 6;

struct Summary {
    grids: Vec<Grid>,
    failures: Vec<Failures>,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    summary: Option<Arc<Summary>>,
}

/// A job's own page has these buttons too.
#[derive(Deserialize)]
pub struct Target {
    job: Option<String>,
}

pub async fn page(context: Context, Path(name): Path<String>) -> Rendered {
    let sweep = context.sweep(&name, "Overview").await?;
    let key = sweep.cache_key("overview");
    let stages = sweep
        .status
        .stages
        .iter()
        .map(|stage| stage.name.clone())
        .collect();
    let make = summarise(context.app.clone(), sweep.status.revision_id, stages, name);
    let summary = context.cache.get(key, sweep.jobs_version(), make).await?;
    render(Page {
        chrome: sweep.chrome(context.access),
        sweep,
        summary,
    })
}

async fn summarise(
    app: Arc<App>,
    revision: RevisionId,
    stages: Vec<String>,
    sweep: String,
) -> Result<Summary, Error> {
    let members = app.members(revision).await?;
    let grids =
        tokio::task::spawn_blocking(move || Grid::for_each_stage(&members, &stages, &sweep))
            .await?;
    let failures = app.failures(revision).await?;
    Ok(Summary { grids, failures })
}

pub async fn cancel(
    context: Context,
    Path(name): Path<String>,
    Form(target): Form<Target>,
) -> Result<Redirect, Failure> {
    context.app.cancel(&name, &target.only()).await?;
    Ok(target.redirect_back(&name))
}

pub async fn retry(
    context: Context,
    Path(name): Path<String>,
    Form(target): Form<Target>,
) -> Result<Redirect, Failure> {
    context.app.retry(&name, &target.only()).await?;
    Ok(target.redirect_back(&name))
}

impl Target {
    /// As `--only` would say it. Empty for the whole sweep.
    fn only(&self) -> Vec<String> {
        match &self.job {
            Some(job) => vec![format!("job={job}")],
            None => Vec::new(),
        }
    }

    fn redirect_back(&self, sweep: &str) -> Redirect {
        let path = match &self.job {
            Some(job) => format!("/jobs/{}?sweep={}", path_part(job), path_part(sweep)),
            None => sweep_path(sweep),
        };
        Redirect::to(&path)
    }
}
