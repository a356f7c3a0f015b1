//! What all of a sweep's pages share: the heading, the progress bar and the tabs.

use std::hash::Hash;

use sweepr_coordinator::Access;
use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::wire::SweepStatus;

use crate::html::Chrome;
use crate::links::{job_path, sweep_path};
use crate::view::View;

pub struct SweepFrame {
    pub status: SweepStatus,
    /// As the link has it, which may be `SWEEP@N`.
    pub name: String,
    pub path: String,
    pub tab: &'static str,
    /// What holds from one tab to the next.
    pub selection: View,
    /// A job may be retried and fail again between two looks, which leaves the counts as they were.
    pub last_attempt: i64,
}

/// Each with its path, and whether it takes the selection.
const TABS: [(&str, &str, bool); 9] = [
    ("Overview", "", false),
    ("Leaderboard", "/leaderboard", true),
    ("Explore", "/explore", true),
    ("Curves", "/curves", true),
    ("Compare", "/compare", true),
    ("Jobs", "/jobs", true),
    ("Tables", "/tables", false),
    ("Figures", "/figures", false),
    ("File", "/file", false),
];

/// One state's part of the progress bar, in per cent of the whole.
pub struct Segment {
    pub state: JobState,
    pub start: f64,
    pub width: f64,
}

impl SweepFrame {
    pub fn new(status: SweepStatus, tab: &'static str) -> Self {
        Self {
            path: sweep_path(&status.name),
            name: status.name.clone(),
            status,
            tab,
            selection: View::default(),
            last_attempt: 0,
        }
    }

    pub fn tabs(&self) -> Vec<(&'static str, String)> {
        let mut tabs = Vec::new();
        for (name, path, takes_selection) in TABS {
            let path = format!("{}{path}", self.path);
            let link = if takes_selection {
                self.selection.link_to(&path)
            } else {
                path
            };
            tabs.push((name, link));
        }
        tabs
    }

    pub fn job_link(&self, job: &JobId) -> String {
        job_path(*job, &self.name)
    }

    pub fn chrome(&self, access: Access) -> Chrome {
        Chrome::new(&format!("{} · {}", self.status.name, self.tab), "/", access)
    }

    /// Changes whenever a job changes its state.
    pub fn jobs_version(&self) -> impl Hash + use<> {
        let running: Vec<_> = self.status.running.iter().map(|job| job.job).collect();
        // A search scores a trial a moment after its job has ended.
        let scored = self
            .status
            .progress
            .as_ref()
            .map(|progress| format!("{progress:?}"));
        (
            self.status.counts.clone(),
            self.status.deferred,
            running,
            scored,
            self.last_attempt,
        )
    }

    /// Curves also grow while no job changes its state.
    pub fn curves_version(&self) -> impl Hash + use<> {
        let seconds = self.status.running.first().map(|job| job.seconds as u64);
        (self.jobs_version(), seconds)
    }

    pub fn cache_key(&self, what: &str) -> String {
        // A removed revision's id may be given to a new one.
        let status = &self.status;
        format!("{} {} {what}", status.revision_id.0, status.submitted_at)
    }

    pub fn done(&self) -> usize {
        self.status.done()
    }

    pub fn can_be_retried(&self) -> bool {
        let stopped = self.status.count(JobState::Failed) + self.status.count(JobState::Cancelled);
        self.status.is_latest && stopped > 0
    }

    pub fn segments(&self) -> Vec<Segment> {
        use JobState::{Cancelled, Failed, Pruned, Running, Skipped, Succeeded};
        let total = self.status.total().max(1) as f64;
        let mut segments = Vec::new();
        let mut start = 0.0;
        for state in [Succeeded, Pruned, Failed, Skipped, Cancelled, Running] {
            let width = 100.0 * self.status.count(state) as f64 / total;
            if width > 0.0 {
                segments.push(Segment {
                    state,
                    start,
                    width,
                });
            }
            start += width;
        }
        segments
    }
}
