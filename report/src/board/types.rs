//! The jobs of a leaderboard, and what they reported.

use sweepr_spec::file::{At, Better};
use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::metrics::Labels;
use sweepr_spec::value::SEED;
use sweepr_spec::{Params, Value};

#[derive(Debug)]
pub struct Board {
    /// In the order of starting.
    pub jobs: Vec<Job>,
    pub settings: Vec<Setting>,
    /// Those that differ between settings.
    pub parameters: Vec<String>,
    /// The most telling first.
    pub columns: Vec<Column>,
    pub series: Vec<SeriesKey>,
    /// Where the stage's objective, or a table of the first column, takes its values.
    pub(super) declared_step: Option<At>,
    /// Seeds were added by looking at the results, so a t-test would mislead.
    pub is_sequential: bool,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub id: JobId,
    pub stage: String,
    pub label: String,
    /// With the seed.
    pub params: Params,
    /// Equal for the repeats of one setting. In a board, it is an index into the settings.
    pub setting: usize,
    pub state: JobState,
    pub attempts: u32,
    pub seconds: Option<f64>,
    pub trial: Option<Box<Trial>>,
    /// The step that a curve chose.
    pub step: Option<f64>,
    /// Also those of a job that has not succeeded. In a board, they are in the order of their columns.
    pub values: Vec<JobValue>,
}

#[derive(Debug, Clone)]
pub struct Trial {
    /// Equal for the trials of one search.
    pub search: String,
    pub number: i64,
    pub score: Option<f64>,
    pub stopped_at: Option<f64>,
}

#[derive(Debug, Clone, Copy)]
pub struct JobValue {
    /// An index into the board's series.
    pub series: usize,
    /// An index into the board's columns, which [`Board::new`] sets.
    pub column: usize,
    pub last: f64,
    /// At the board's step. `None` if the job logged nothing there.
    pub value: Option<f64>,
    pub has_steps: bool,
}

/// A metric with its labels, as a job reported it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SeriesKey {
    pub metric: String,
    pub labels: Labels,
}

#[derive(Debug, Clone)]
pub struct Setting {
    /// It names the setting in a link, and is the same in every revision.
    pub key: String,
    /// Indexes into the board's jobs.
    pub jobs: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Column {
    /// `val_acc`, or `auroc[score=sum_nll]` where a metric has several columns.
    pub name: String,
    pub metric: String,
    /// Without those that only identify a job.
    pub labels: Labels,
    pub has_steps: bool,
    pub better: Option<Better>,
    /// The sweep file does not say which way is better, so its name had to.
    pub is_guessed: bool,
    pub is_objective: bool,
}

impl Job {
    pub fn seed(&self) -> Option<i64> {
        self.params.get(SEED).and_then(Value::as_i64)
    }

    pub fn value_in(&self, column: usize) -> Option<&JobValue> {
        let at = self.values.binary_search_by_key(&column, |one| one.column);
        self.values.get(at.ok()?)
    }
}

impl Board {
    pub fn first_job(&self, setting: usize) -> &Job {
        &self.jobs[self.settings[setting].jobs[0]]
    }

    pub fn has_several_stages(&self) -> bool {
        self.jobs
            .windows(2)
            .any(|pair| pair[0].stage != pair[1].stage)
    }
}
