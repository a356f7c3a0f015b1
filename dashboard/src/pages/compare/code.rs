//! How the code that really ran differs from the first side's.

use std::collections::BTreeSet;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};
use sweepr_coordinator::{App, Result};
use sweepr_spec::files::{FileEntry, Snapshot};
use sweepr_spec::text::shorten;
use sweepr_spec::wire::JobDetail;

const FILES_SHOWN: usize = 20;
const LINES_SHOWN: usize = 300;
const MOST_BYTES: u64 = 1 << 20;

pub struct ChangedFile {
    /// The index of the side that differs.
    pub side: usize,
    pub path: String,
    /// Each with its class: `added`, `removed`, `place` or none. Empty if it is not text.
    pub lines: Vec<(&'static str, String)>,
}

pub async fn changed_files(app: &App, details: &[JobDetail]) -> Result<Vec<ChangedFile>> {
    let none = Snapshot::default();
    let snapshots: Vec<&Snapshot> = details
        .iter()
        .map(|job| job.snapshot.as_ref().unwrap_or(&none))
        .collect();
    let mut changed = Vec::new();
    for (side, own) in snapshots.iter().enumerate().skip(1) {
        let first = snapshots[0];
        // Several settings of one revision differ from another revision in the same way.
        if snapshots[..side].contains(own) {
            continue;
        }
        let paths: BTreeSet<&String> = first.files.keys().chain(own.files.keys()).collect();
        for path in paths {
            let [before, after] = [first, own].map(|snapshot| snapshot.files.get(path).copied());
            if before.map(|file| file.digest) == after.map(|file| file.digest) {
                continue;
            }
            let mut lines = Vec::new();
            if changed.len() < FILES_SHOWN
                && let (Some(before), Some(after)) =
                    (text_of(app, before).await, text_of(app, after).await)
            {
                lines = tokio::task::spawn_blocking(move || changed_lines(&before, &after)).await?;
            }
            let path = path.clone();
            changed.push(ChangedFile { side, path, lines });
        }
        let outside: BTreeSet<&String> = first.outside.keys().chain(own.outside.keys()).collect();
        for path in outside
            .into_iter()
            .filter(|path| first.outside.get(*path) != own.outside.get(*path))
        {
            let (path, lines) = (path.clone(), Vec::new());
            changed.push(ChangedFile { side, path, lines });
        }
    }
    Ok(changed)
}

/// A file that one side lacks is empty there.
async fn text_of(app: &App, file: Option<FileEntry>) -> Option<String> {
    match file {
        Some(file) => app.text_of(file, MOST_BYTES).await,
        None => Some(String::new()),
    }
}

fn changed_lines(before: &str, after: &str) -> Vec<(&'static str, String)> {
    let diff = TextDiff::configure()
        .timeout(Duration::from_millis(200))
        .diff_lines(before, after);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(("place", hunk.header().to_string()));
        for change in hunk.iter_changes() {
            let class = match change.tag() {
                ChangeTag::Insert => "added",
                ChangeTag::Delete => "removed",
                ChangeTag::Equal => "",
            };
            let text = shorten(change.value().trim_end_matches(['\r', '\n']), 400);
            lines.push((class, format!("{}{text}", change.tag())));
        }
    }
    if lines.len() > LINES_SHOWN {
        let more = format!("and {} more lines", lines.len() - LINES_SHOWN);
        lines.truncate(LINES_SHOWN);
        lines.push(("place", more));
    }
    lines
}
