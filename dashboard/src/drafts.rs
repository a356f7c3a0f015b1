//! Sweep files that are being edited. They are kept here, so that a preview has a link which Back and Reload can open.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use sweepr_spec::ids::Digest;
use sweepr_spec::wire::Submission;

const MOST_KEPT: usize = 32;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub source: String,
    /// Of the file that it began as. It names a sweep that has no `name`.
    pub path: String,
    /// The sweep that it began as.
    pub origin: String,
    /// What `--set` and `--only` would be given, as a shell would split it.
    pub set: String,
    pub only: String,
    /// Why it was not submitted.
    #[serde(skip)]
    pub refusal: Option<String>,
}

#[derive(Default)]
pub struct Drafts {
    kept: Mutex<VecDeque<(String, Draft)>>,
    /// Held from looking at a sweep's latest revision until the next is stored.
    pub submitting: tokio::sync::Mutex<()>,
}

impl Drafts {
    /// Returns its id.
    pub fn keep(&self, draft: Draft) -> String {
        let id = format!("{:016x}", Digest::of(format!("{draft:?}")).short());
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.retain(|(own, _)| *own != id);
        kept.push_front((id.clone(), draft));
        kept.truncate(MOST_KEPT);
        id
    }

    pub fn get(&self, id: &str) -> Option<Draft> {
        let kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let found = kept.iter().find(|(own, _)| own == id);
        found.map(|(_, draft)| draft.clone())
    }
}

/// As a shell reads them.
pub fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// `sweepr submit sweep.yaml --set lr=0.1`
pub fn command_line(submission: &Submission) -> String {
    let mut words = vec!["sweepr".to_owned(), "submit".to_owned()];
    match submission.path.as_str() {
        "-" => words.push(file_name("-").to_owned()),
        path if path.starts_with('-') => words.push(format!("./{path}")),
        path => words.push(path.to_owned()),
    }
    for (flag, values) in [("--set", &submission.set), ("--only", &submission.only)] {
        for value in values {
            words.extend([flag.to_owned(), value.clone()]);
        }
    }
    quoted(&words)
}

pub fn file_name(path: &str) -> &str {
    match path.rsplit('/').next() {
        None | Some("" | "-") => "sweep.yaml",
        Some(name) => name,
    }
}
