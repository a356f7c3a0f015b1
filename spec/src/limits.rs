//! The limits on what users bring. docs/limits.md lists them.

pub const SWEEP_FILE_BYTES: usize = 4 << 20;
pub const YAML_DEPTH: usize = 32;
/// Counted before `exclude` and `where`, so that a refusal need not expand the grid.
pub const JOBS_PER_SWEEP: usize = 1_000_000;
/// Inputs, summed over a sweep's jobs.
pub const INPUTS_PER_SWEEP: usize = 5_000_000;
pub const NAME_CHARS: usize = 100;
pub const CODE_BYTES: u64 = 256 << 20;
/// In one snapshot, one job's artifacts or one checkpoint.
pub const FILES_PER_FOLDER: usize = 100_000;
pub const FILE_BYTES: u64 = 64 << 30;
pub const LOG_BYTES_PER_ATTEMPT: u64 = 64 << 20;
/// Of each attempt of a result that is taken from another home folder.
pub const REUSED_LOG_BYTES: usize = 256 << 10;
pub const METRIC_LINE_BYTES: usize = 1 << 20;
/// Different pairs of metric and labels.
pub const SERIES_PER_ATTEMPT: usize = 20_000;
pub const CURVE_POINTS_PER_ATTEMPT: u64 = 5_000_000;
pub const REQUEST_BYTES: usize = 64 << 20;
pub const SQL_ROWS: usize = 1_000_000;
pub const SQL_BYTES: usize = 256 << 20;
pub const SQL_SECONDS: u64 = 30;
pub const TABLE_CELLS: usize = 2_000_000;
/// How often in a row a job may lose its worker without saving a checkpoint.
pub const LOSSES_PER_JOB: u32 = 10;
/// A file of examples for a built-in task, once unzipped.
pub const DATA_FILE_BYTES: u64 = 2 << 30;
pub const JOBS_PER_CURVE_FIGURE: usize = 2_000;
/// Samples times parameters, in one random search.
pub const RANDOM_VALUES: usize = 500_000;
