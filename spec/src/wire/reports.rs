//! Asking for results: tables, figures, queries, exports, and all that is known of a job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sweeps::{Attachments, CarryOver};
use super::workers::{GpuLoad, WorkerInfo};
use crate::files::{Files, Snapshot};
use crate::ids::JobId;
use crate::job::{JobSpec, JobState};
use crate::metrics::{Labels, Point, Real};
use crate::project::{Project, Usage};
use crate::resources::{Capacity, Share};
use crate::value::{Params, Value};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SqlRequest {
    pub query: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
    Markdown,
    Latex,
    /// LaTeX's bare `tabular`, for `\input`.
    Tabular,
    /// A table's cells as LaTeX macros.
    Macros,
    Html,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TableQuery {
    /// The latest if not given.
    pub revision: Option<i64>,
    /// All of the sweep's tables if not given.
    pub table: Option<String>,
    /// `--only` arguments, one to a line.
    pub only: String,
    pub format: Format,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LeaderboardQuery {
    /// Such as `lr<1e-3 val_acc>0.9`.
    pub filter: String,
    /// By default, the one with the most settings that have reported something.
    pub stage: String,
    /// `last`, `best`, `max:METRIC`, `min:METRIC` or a step. By default as in the objective, or else `last`.
    pub at: String,
    /// A parameter or a metric. By default the objective, or a validation metric.
    pub sort: String,
    /// By default, a metric's best and a parameter's least come first.
    pub descending: Option<bool>,
    /// One to a line. By default, the first few.
    pub metrics: String,
    /// A row for each job, instead of each setting.
    pub seeds: bool,
    pub top: Option<usize>,
    pub format: Format,
}

/// A sweep file whose tables and figures are to be made from the stored results, instead of the submitted ones.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Declarations {
    pub path: String,
    pub source: String,
    pub attachments: Attachments,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FigureQuery {
    /// The latest if not given.
    pub revision: Option<i64>,
    /// `--only` arguments, one to a line.
    pub only: String,
    pub format: Picture,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Picture {
    #[default]
    Svg,
    Png,
    Pdf,
}

/// Among the warnings that come with a PDF, each of the figure's notes starts with this.
pub const CAPTION_NOTE: &str = "note for the caption: ";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PaperQuery {
    /// The latest if not given.
    pub revision: Option<i64>,
    /// `--only` arguments, one to a line.
    pub only: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExportQuery {
    pub relation: Relation,
    /// JSON Lines instead of CSV.
    pub as_lines: bool,
    /// Only these columns of the CSV, one to a line. In JSON Lines, they are then the keys.
    pub columns: String,
    /// Only the rows of these metrics, one to a line.
    pub metrics: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    #[default]
    Results,
    Curves,
    Jobs,
    Summary,
    Trials,
    /// A [`JobCurves`] on each line, whatever else the query says of the format. It is far quicker than `Curves`.
    JobCurves,
}

/// All the curves of one job of a sweep.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct JobCurves {
    pub sweep: String,
    pub stage: String,
    pub job: JobId,
    pub state: JobState,
    /// With the seed.
    pub params: Params,
    pub curves: Vec<CurveColumns>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CurveColumns {
    pub metric: String,
    pub labels: Labels,
    pub steps: Vec<f64>,
    pub values: Vec<Real>,
}

/// Where a number came from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct JobDetail {
    pub job: JobId,
    pub state: JobState,
    /// Why it is waiting, queued or skipped.
    pub reason: Option<String>,
    pub spec: JobSpec,
    /// Its code and data.
    pub snapshot: Option<Snapshot>,
    /// Its place in each sweep that holds it, the newest first.
    pub places: Vec<JobPlace>,
    /// The newest first.
    pub attempts: Vec<AttemptView>,
    /// The last value of each metric. They are its result once it has succeeded.
    pub metrics: Vec<Point>,
    pub artifacts: Files,
    /// What its last failed attempt left, until it succeeds.
    #[serde(default)]
    pub failed_files: Files,
    #[serde(default)]
    pub project: Option<Project>,
    /// What it read and wrote, if that is known.
    #[serde(default)]
    pub usage: Option<Usage>,
    #[serde(default)]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct JobPlace {
    /// Set if other code than that revision's made the result.
    #[serde(default)]
    pub carried_over: Option<CarryOver>,
    pub sweep: String,
    pub revision: i64,
    pub stage: String,
    pub label: String,
    /// The step at which that sweep pruned it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AttemptView {
    pub number: u32,
    pub host: String,
    pub device: String,
    pub cpus: u32,
    pub started_at: String,
    pub seconds: f64,
    /// `None` while it runs.
    pub ending: Option<String>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WorkerView {
    pub info: WorkerInfo,
    pub silent_seconds: f64,
    pub takes_jobs: bool,
    /// Why it is being kept from some jobs.
    pub trouble: Option<String>,
    pub jobs: Vec<HeldJob>,
    pub gpu_loads: Vec<GpuLoad>,
}

/// Empty if the coordinator has no cluster file.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ClusterView {
    pub pools: Vec<PoolView>,
    /// The current ones and the latest that have ended, the newest first.
    pub allocations: Vec<AllocationView>,
    /// Why Slurm or Kubernetes could not be asked.
    pub trouble: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PoolView {
    pub name: String,
    /// Of one allocation.
    pub capacity: Capacity,
    pub allocations: usize,
    pub max_allocations: usize,
    /// Why no more are being submitted.
    pub paused: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AllocationView {
    /// Slurm's job id, or a pod's name.
    pub id: String,
    pub pool: String,
    /// In lower case, such as pending, running or timeout.
    pub state: String,
    pub has_ended: bool,
    pub node: String,
    /// As Slurm writes it. Empty for a pod.
    pub time_left: String,
    /// Why it waits, or why it came to nothing.
    pub note: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HeldJob {
    pub job: JobId,
    pub place: Option<JobPlace>,
    pub share: Share,
    pub progress: Option<f64>,
}
