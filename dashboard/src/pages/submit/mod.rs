//! The page that edits, previews and submits a sweep.

mod examples;
mod prepare;

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::Redirect;
use serde::Deserialize;
use sweepr_coordinator::{App, Download, Error, Result};
use sweepr_spec::ids::Digest;
use sweepr_spec::wire::{Preview, PreviewJob};

use self::prepare::Prepared;
use crate::drafts::{Draft, command_line, file_name, quoted};
use crate::html::{Chrome, Failure, Rendered, render};
use crate::links::sweep_path;
use crate::site::{Context, Site};
use crate::view::View;

const JOBS_SHOWN: usize = 100;

#[derive(Deserialize)]
pub struct Fields {
    #[serde(flatten)]
    draft: Draft,
    /// Set by the button that submits. The other one only previews.
    start: Option<String>,
    /// The [`consent`] of the preview that was on the page.
    #[serde(default)]
    previewed: String,
}

#[derive(Template)]
#[template(path = "submit.html")]
struct Page {
    chrome: Chrome,
    /// Empty unless it is being previewed.
    id: String,
    draft: Draft,
    fault: Option<Fault>,
    /// Why it has to be submitted from a terminal, and the line for that.
    by_hand: Option<(&'static str, String)>,
    preview: Option<Preview>,
    consent: String,
}

struct Fault {
    message: String,
    /// Its number, and its text.
    line: Option<(usize, String)>,
}

fn done(plan: &Preview) -> usize {
    plan.jobs.iter().filter(|job| job.done).count()
}

fn to_run(plan: &Preview) -> usize {
    plan.jobs
        .iter()
        .filter(|job| !job.done && !job.given_up)
        .count()
}

fn those_to_run_first(plan: &Preview) -> Vec<&PreviewJob> {
    let mut jobs: Vec<&PreviewJob> = plan.jobs.iter().collect();
    jobs.sort_by_key(|job| job.done || job.given_up);
    jobs.truncate(JOBS_SHOWN);
    jobs
}

pub async fn page(context: Context, State(site): State<Site>, view: View) -> Rendered {
    let id = view.get("draft");
    let mut page = Page {
        chrome: Chrome::new("Submit", "/submit", context.access),
        id: id.to_owned(),
        draft: Draft::default(),
        fault: None,
        by_hand: None,
        preview: None,
        consent: String::new(),
    };
    if !page.chrome.can_write() {
        return render(page);
    }
    if !id.is_empty() {
        page.draft = kept(&site, id)?;
        let previewed = page.add_preview(&context.app).await;
        let message = previewed
            .err()
            .map(|error| error.to_string())
            .or(page.draft.refusal.clone());
        page.fault = message.map(|message| Fault::new(message, &page.draft));
    } else if !view.get("sweep").is_empty() {
        let stored = context.app.source(view.get("sweep")).await?.submission;
        page.draft = Draft {
            origin: view.get("sweep").to_owned(),
            set: quoted(&stored.set),
            only: quoted(&stored.only),
            source: stored.source,
            path: stored.path,
            refusal: None,
        };
    } else {
        page.draft = examples::draft(view.get("example"))?;
    }
    render(page)
}

pub async fn download(
    context: Context,
    State(site): State<Site>,
    view: View,
) -> std::result::Result<Download, Failure> {
    // A draft is for those who may submit it.
    if context.access != sweepr_coordinator::Access::Write {
        return Err(gone().into());
    }
    let draft = kept(&site, view.get("draft"))?;
    Ok(Download::new(
        "text/plain; charset=utf-8",
        file_name(&draft.path),
        draft.source,
    ))
}

fn kept(site: &Site, id: &str) -> Result<Draft> {
    site.drafts.get(id).ok_or_else(gone)
}

fn gone() -> Error {
    Error::NotFound("This draft is no longer kept. Go back to the editor for its text.".to_owned())
}

impl Page {
    async fn add_preview(&mut self, app: &App) -> Result<()> {
        let mut prepared = Prepared::new(app, &self.draft).await?;
        if let Some(reason) = prepared.needs_terminal {
            self.by_hand = Some((reason, command_line(&prepared.submission)));
        }
        if prepared.complete_for_preview(app).await? {
            let preview = app.preview(prepared.submission).await?;
            self.consent = consent(&self.draft, preview.replaces);
            self.preview = Some(preview);
        }
        Ok(())
    }
}

impl Fault {
    fn new(message: String, draft: &Draft) -> Self {
        let after_path = message
            .strip_prefix(&draft.path)
            .and_then(|rest| rest.strip_prefix(':'));
        let number = after_path.and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
        let text = number.and_then(|number| draft.source.lines().nth(number.checked_sub(1)?));
        Self {
            line: number.zip(text.map(|text| sweepr_spec::text::shorten(text, 300))),
            message,
        }
    }
}

/// Stands for having seen what this very text would do to this very revision.
fn consent(draft: &Draft, replaces: Option<i64>) -> String {
    let Draft {
        source,
        path,
        set,
        only,
        ..
    } = draft;
    Digest::of(format!("{:?}", (source, path, set, only, replaces))).to_string()
}

pub async fn send(
    State(site): State<Site>,
    Form(fields): Form<Fields>,
) -> std::result::Result<Redirect, Failure> {
    let mut draft = fields.draft;
    draft.source = sweepr_spec::text::decode(draft.source.as_bytes())?;
    if draft.path.is_empty() {
        draft.path = file_name("").to_owned();
    }
    if fields.start.is_some() {
        // A second click makes the browser hang up, and this must not stop half-way.
        let submitting = tokio::spawn(submit(site.clone(), draft.clone(), fields.previewed));
        match submitting.await? {
            Ok(sweep) => return Ok(Redirect::to(&sweep_path(&sweep))),
            Err(error) => draft.refusal = Some(error.to_string()),
        }
    }
    Ok(Redirect::to(&format!(
        "/submit?draft={}",
        site.drafts.keep(draft)
    )))
}

/// Returns the sweep's name.
async fn submit(site: Site, draft: Draft, previewed: String) -> Result<String> {
    let app = &site.app;
    let Prepared {
        submission,
        plan,
        needs_terminal,
    } = Prepared::new(app, &draft).await?;
    if let Some(reason) = needs_terminal {
        return Err(Error::Invalid(format!(
            "Nothing was submitted. This page submits built-in tasks only, and {reason}."
        )));
    }
    let _turn = site.drafts.submitting.lock().await;
    if app.sweep_names().await?.contains(&plan.name) {
        let latest = app.status(&plan.name, None).await?.revision;
        if previewed != consent(&draft, Some(latest)) {
            let stored = app.source(&plan.name).await?.submission;
            if (&stored.source, &stored.set, &stored.only)
                == (&submission.source, &submission.set, &submission.only)
            {
                return Ok(plan.name);
            }
            return Err(Error::Invalid(format!(
                "Nothing was submitted yet, since there is a sweep `{}` already. Read the preview, and then submit again.",
                plan.name
            )));
        }
    }
    Ok(app.submit(submission).await?.sweep)
}
