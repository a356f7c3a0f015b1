//! What is said on stderr beside a plan or a table.

use indexmap::{IndexMap, IndexSet};
use sweepr_client::Draft;
use sweepr_report::render::printable;
use sweepr_spec::job::{JobState, cause_of};
use sweepr_spec::text::{count, list_some};
use sweepr_spec::wire::{JobView, Remark, SweepStatus};

use crate::terminal::say;

const MOST_SHOWN: usize = 8;
const MOST_SEARCHES: usize = 50;
const CAUSES_SHOWN: usize = 5;

/// "12 of 40 jobs done, 2 running, 1 failed, about 3m 20s left"
pub fn summary(status: &SweepStatus) -> String {
    let mut parts = vec![format!(
        "{} of {} done",
        status.done(),
        count(status.total(), "job")
    )];
    for state in [
        JobState::Pruned,
        JobState::Running,
        JobState::Failed,
        JobState::Skipped,
        JobState::Cancelled,
    ] {
        if let Some(jobs) = status.counts.get(&state) {
            parts.push(format!("{jobs} {state}"));
        }
    }
    if let Some(left_out) = status.left_out() {
        parts.push(left_out);
    }
    if status.pending_allocations > 0 && status.pending() > 0 {
        parts.push(format!(
            "{} pending",
            count(status.pending_allocations, "allocation")
        ));
    }
    // The estimate knows only the jobs so far.
    if status.is_growing {
        parts.push("more to come".to_owned());
    } else if let Some(estimate) = status.estimate() {
        parts.push(estimate);
    }
    parts.join(", ")
}

/// A line for each of the first searches, with its best so far.
pub fn searches(status: &SweepStatus, most: usize) -> Vec<String> {
    let all = status
        .progress
        .iter()
        .flat_map(|progress| &progress.searches);
    let mut lines: Vec<String> = all
        .map(|search| format!("  {}", printable(&search.to_string())))
        .collect();
    if lines.len() > most {
        lines.truncate(most);
        lines.push("  and further searches, in the view `trials`".to_owned());
    }
    lines
}

/// With what went wrong in them, or may have.
pub fn say_searches(status: &SweepStatus) {
    for line in searches(status, MOST_SEARCHES) {
        say(line);
    }
    if let Some(progress) = &status.progress {
        say_warnings(&progress.warnings);
    }
    for problem in status.problems() {
        say(format!("error: {}", printable(&problem)));
    }
}

pub fn say_budget(draft: &Draft) {
    for line in &draft.budget {
        say(format!("  {}", printable(line)));
    }
}

/// Which results stand, and why the others do not.
pub fn say_explanations(explanations: &[Remark], draft: &Draft) {
    for remark in explanations.iter().take(MOST_SHOWN) {
        say(format!(
            "  {} {}",
            count(remark.jobs, "job"),
            printable(&remark.text)
        ));
    }
    if explanations.len() > MOST_SHOWN {
        let others = count(explanations.len() - MOST_SHOWN, "other reason");
        say(format!("  and {others}, which `sweepr plan` lists by job"));
    }
    if let Some(reason) = &draft.submission.keep_results
        && !explanations
            .iter()
            .any(|remark| remark.text.contains(reason))
    {
        say(
            "warning: --keep-results kept nothing. It is for finished jobs whose code changed, not their parameters or data",
        );
    }
}

pub fn say_unchecked(draft: &Draft) {
    if !draft.unchecked.is_empty() {
        let paths = list_some(&draft.unchecked);
        say(format!(
            "  unchecked, since jobs reach it through a link: {}. List under `data` what should rerun them",
            printable(&paths)
        ));
    }
}

pub fn say_warnings(warnings: &[String]) {
    for warning in warnings {
        say(format!("warning: {}", printable(warning)));
    }
}

pub fn say_notes(notes: &[Remark]) {
    for note in notes.iter().take(MOST_SHOWN) {
        let jobs = if note.jobs == 1 {
            "job".to_owned()
        } else {
            format!("{} jobs, such as", note.jobs)
        };
        say(format!(
            "note on {jobs} {}: {}",
            note.example,
            printable(&note.text)
        ));
    }
    if notes.len() > MOST_SHOWN {
        say(format!(
            "and {}, in the `notes` column of `jobs`",
            count(notes.len() - MOST_SHOWN, "other note")
        ));
    }
}

/// One job stands for all that failed of the same cause.
pub fn say_failures(jobs: &[JobView]) {
    let mut by_cause: IndexMap<String, Vec<&JobView>> = IndexMap::new();
    for job in jobs {
        by_cause
            .entry(cause_of(job.error.as_deref().unwrap_or_default()))
            .or_default()
            .push(job);
    }
    for jobs in by_cause.values().take(CAUSES_SHOWN) {
        let example = jobs[0];
        let mut lines = example.error.as_deref().unwrap_or_default().lines();
        say(format!(
            "\n{} failed: {}",
            count(jobs.len(), "job"),
            printable(lines.next().unwrap_or_default())
        ));
        let messages = jobs
            .iter()
            .filter_map(|job| job.error.as_deref()?.lines().next());
        let others = list_some(messages.collect::<IndexSet<_>>().into_iter().skip(1));
        if !others.is_empty() {
            say(format!("  or, with other numbers: {}", printable(&others)));
        }
        for line in lines {
            say(format!("  │ {}", printable(line)));
        }
        say(format!(
            "  {} {}: see `sweepr logs {}`",
            example.stage,
            printable(&example.label),
            example.job
        ));
    }
    if by_cause.len() > CAUSES_SHOWN {
        say(format!(
            "\nand {}",
            count(by_cause.len() - CAUSES_SHOWN, "other cause")
        ));
    }
}
