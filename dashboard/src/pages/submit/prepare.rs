//! From a draft to a submission, as far as that is possible without the user's disk.

use sweepr_coordinator::{App, Error, Result};
use sweepr_spec::file::{Run, SweepFile};
use sweepr_spec::plan::Plan;
use sweepr_spec::wire::{Attachments, Submission};

use super::examples;
use crate::drafts::Draft;

pub struct Prepared {
    pub submission: Submission,
    pub plan: Plan,
    /// Why the dashboard cannot submit it.
    pub needs_terminal: Option<&'static str>,
}

impl Prepared {
    pub async fn new(app: &App, draft: &Draft) -> Result<Self> {
        let mut submission = Submission {
            path: draft.path.clone(),
            source: draft.source.clone(),
            set: words("--set", &draft.set)?,
            only: words("--only", &draft.only)?,
            ..Submission::default()
        };
        let plan = app
            .plan(&submission.path, &submission.source, &submission.set)
            .await?;
        submission.attachments = attachments(app, &plan, &draft.origin).await;
        // Being signed in to the dashboard must not be enough to run a command, nor to set a job's environment.
        let needs_terminal = if has_command_or_env(&plan.file) {
            Some("this sweep has `command` or `env`")
        } else if !plan.requests.is_empty() || !has_attachments(&plan, &submission) {
            Some("this sweep needs files from your disk")
        } else {
            None
        };
        Ok(Self {
            submission,
            plan,
            needs_terminal,
        })
    }

    /// Returns false if there can be no preview. Afterwards it must not be submitted.
    pub async fn complete_for_preview(&mut self, app: &App) -> Result<bool> {
        if !has_attachments(&self.plan, &self.submission) {
            return Ok(false);
        }
        if self.plan.requests.is_empty() {
            return Ok(true);
        }
        app.borrow_code(&mut self.submission, &self.plan).await
    }
}

/// The flag itself may have been typed too.
fn words(flag: &str, text: &str) -> Result<Vec<String>> {
    let mut words = shlex::split(text)
        .ok_or_else(|| Error::Invalid(format!("in {flag}, a quote is not closed")))?;
    words.retain(|word| word != flag);
    Ok(words)
}

/// The files of published figures: those that came with the sweep before, or else those that ship with sweepr.
async fn attachments(app: &App, plan: &Plan, origin: &str) -> Attachments {
    let mut stored = Attachments::new();
    for sweep in [&plan.name, origin] {
        if let Ok(source) = app.source(sweep).await {
            stored.extend(source.submission.attachments);
        }
    }
    let mut attachments = Attachments::new();
    for (path, _) in plan.file.attachments() {
        if let Some(text) = stored
            .get(path)
            .map(String::as_str)
            .or(examples::published(path))
        {
            attachments.insert(path.to_owned(), text.to_owned());
        }
    }
    attachments
}

fn has_attachments(plan: &Plan, submission: &Submission) -> bool {
    plan.file
        .attachments()
        .all(|(path, _)| submission.attachments.contains_key(path))
}

fn has_command_or_env(file: &SweepFile) -> bool {
    file.blocks()
        .any(|block| matches!(block.run, Some(Run::Command(_))) || !block.settings.env.is_empty())
}
