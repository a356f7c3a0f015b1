//! The page of a sweep's file, its revisions, and where its results came from.

use std::sync::Arc;

use askama::Template;
use axum::extract::Path;
use indexmap::IndexMap;
use sweepr_coordinator::{App, Download, Result};
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::wire::{RevisionView, Submission};

use crate::drafts::{command_line, file_name};
use crate::html::{Chrome, Failure, Rendered, render};
use crate::links::{path_part, sweep_path};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;

const LINES_SHOWN: usize = 3000;
const REVISIONS_SHOWN: usize = 200;
const JOBS_NAMED: usize = 8;

struct Stored {
    submission: Submission,
    /// By how they came to stand for this revision's code: each job with its name.
    carried_over: IndexMap<String, Vec<(JobId, String)>>,
}

#[derive(Template)]
#[template(path = "sweep_file.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    stored: Option<Arc<Stored>>,
    /// The oldest first.
    revisions: Option<Arc<Vec<RevisionView>>>,
}

impl Page {
    fn revision_path(&self, revision: &i64) -> String {
        sweep_path(&format!("{}@{revision}", self.sweep.status.name))
    }
}

pub async fn page(context: Context, Path(name): Path<String>) -> Rendered {
    let sweep = context.sweep(&name, "File").await?;
    let read = stored(context.app.clone(), name, sweep.status.revision_id);
    let stored = context
        .cache
        .get_patiently(sweep.cache_key("file"), sweep.jobs_version(), read)
        .await?;

    let latest = context.sweep(&sweep.status.name, "").await?;
    let (app, name) = (context.app.clone(), latest.name.clone());
    let read = async move { app.history(&name).await };
    let revisions = context
        .cache
        .get_patiently(latest.cache_key("history"), latest.done(), read)
        .await?;
    render(Page {
        chrome: sweep.chrome(context.access),
        sweep,
        stored,
        revisions,
    })
}

async fn stored(app: Arc<App>, name: String, revision: RevisionId) -> Result<Stored> {
    let source = app.source(&name).await?;
    let mut carried_over: IndexMap<String, Vec<_>> = IndexMap::new();
    if !source.carried_over.is_empty() {
        for member in app.members(revision).await? {
            if let Some(how) = source.carried_over.get(&member.job) {
                let name = format!("{} {}", member.stage, member.label);
                carried_over
                    .entry(how.to_string())
                    .or_default()
                    .push((member.job, name));
            }
        }
    }
    Ok(Stored {
        submission: source.submission,
        carried_over,
    })
}

pub async fn download(
    context: Context,
    Path(name): Path<String>,
) -> std::result::Result<Download, Failure> {
    let Submission { path, source, .. } = context.app.source(&name).await?.submission;
    Ok(Download::new(
        "text/plain; charset=utf-8",
        file_name(&path),
        source,
    ))
}
