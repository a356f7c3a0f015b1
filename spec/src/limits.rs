//! The limits on what users bring. docs/limits.md lists them.

pub const SWEEP_FILE_BYTES: usize = 4 << 20;
pub const YAML_DEPTH: usize = 32;
/// Counted before `exclude` and `where`, so that a refusal need not expand the grid.
pub const JOBS_PER_SWEEP: usize = 1_000_000;
/// Inputs, summed over a sweep's jobs.
pub const INPUTS_PER_SWEEP: usize = 5_000_000;
/// `${…}` and conditions in one file, with its anchors written out, and the texts that hold them.
pub const EXPRESSIONS_PER_FILE: usize = 50_000;
pub const EXPRESSION_TEXT_BYTES: usize = 16 << 20;
pub const EXPRESSION_OPERATORS: usize = 5_000;
/// Brackets inside each other, and filters after each other.
pub const EXPRESSION_DEPTH: usize = 32;
/// minijinja's fuel: one for an operation, for 2 items or for 64 bytes of text.
pub const EXPRESSION_STEPS: u64 = 20_000;
/// Of the parameters that one evaluation reads, and again of the values that it makes on the way.
pub const EXPRESSION_BYTES: usize = 32 << 20;
/// Of an expression's value, in characters or items.
pub const VALUE_LENGTH: usize = 1 << 16;
/// Of an expression's value with all that is inside it, and of a text with expressions.
pub const VALUE_BYTES: usize = 8 << 20;
pub const VALUE_DEPTH: usize = 64;
/// Of one job's parameters, of its command, and of its variables and paths.
pub const JOB_BYTES: usize = 64 << 20;
/// What a job's values may take without counting towards the next limit.
pub const ORDINARY_JOB_BYTES: usize = 2 << 10;
pub const LARGE_VALUE_BYTES_PER_SWEEP: usize = 512 << 20;
/// Of the seeds, random points and tables' filters that a file's few words stand for.
pub const GENERATED_BYTES_PER_FILE: usize = 256 << 20;
pub const NAME_CHARS: usize = 100;
pub const CODE_BYTES: u64 = 256 << 20;
/// In one snapshot, one job's artifacts or one checkpoint.
pub const FILES_PER_FOLDER: usize = 100_000;
pub const FILE_BYTES: u64 = 64 << 30;
pub const LOG_BYTES_PER_ATTEMPT: u64 = 64 << 20;
/// Of each attempt of a result that is taken from another home folder.
pub const REUSED_LOG_BYTES: usize = 256 << 10;
pub const METRIC_LINE_BYTES: usize = 1 << 20;
/// A JSON document that `metrics_from` matches. It is read anew whenever it changes.
pub const METRIC_DOCUMENT_BYTES: u64 = 64 << 20;
/// That `metrics_from` matches, in one attempt.
pub const METRIC_FILES: usize = 10_000;
/// Different pairs of metric and labels.
pub const SERIES_PER_ATTEMPT: usize = 20_000;
pub const CURVE_POINTS_PER_ATTEMPT: u64 = 5_000_000;
pub const REQUEST_BYTES: usize = 64 << 20;
pub const SQL_ROWS: usize = 1_000_000;
pub const SQL_BYTES: usize = 256 << 20;
pub const SQL_SECONDS: u64 = 30;
pub const TABLE_CELLS: usize = 2_000_000;
/// One for each seed in each cell.
pub const TABLE_VALUES: usize = 5_000_000;
/// Each cell counts its headings, as it repeats them in JSON.
pub const TABLE_HEADING_BYTES: usize = 512 << 20;
/// Of memory, for the results from which tables and figures are made.
pub const REPORT_BYTES: usize = 1 << 30;
/// A bundle's files, once unzipped.
pub const BUNDLE_BYTES: u64 = 8 << 30;
/// Table cells that `diff` lists.
pub const MOVED_CELLS: usize = 100_000;
/// How often in a row a job may lose its worker without saving a checkpoint.
pub const LOSSES_PER_JOB: u32 = 10;
/// A file of examples for a built-in task, once unzipped.
pub const DATA_FILE_BYTES: u64 = 2 << 30;
pub const JOBS_PER_CURVE_FIGURE: usize = 2_000;
/// A baseline's curve counts for each line that is compared with it, here and in the next.
pub const FIGURE_CURVES: usize = 10_000;
pub const FIGURE_CURVE_POINTS: usize = 100_000_000;
/// Of one metric in the figure's jobs, whether it shows them or not.
pub const FIGURE_CURVES_SEARCHED: usize = 200_000;
/// Of memory, for the labels of those.
pub const FIGURE_LABEL_BYTES: usize = 256 << 20;
/// Different steps against which a figure's conditions are held.
pub const FILTERED_STEPS: usize = 1_000_000;
/// Listed in a figure's `where`.
pub const NAMED_STEPS: usize = 200;
pub const FIGURE_PANELS: usize = 200;
/// Summed over the panels.
pub const FIGURE_SERIES: usize = 2_000;
/// After thinning.
pub const FIGURE_POINTS: usize = 500_000;
pub const FIGURE_BARS: usize = 20_000;
pub const AXIS_TITLE_CHARS: usize = 300;
/// Of all the text in a PNG or a PDF.
pub const PICTURE_CHARS: usize = 50_000;
pub const PNG_POINTS: usize = 100_000;
pub const PNG_PIXELS: usize = 64_000_000;
/// Samples times parameters, in one random search.
pub const RANDOM_VALUES: usize = 500_000;
pub const TRIALS_PER_SEARCH: usize = 10_000;
pub const PARAMETERS_PER_SEARCH: usize = 200;
pub const CHOICES_PER_PARAMETER: usize = 1_000;
/// Files and folders that are looked at in search of a project's code.
pub const PROJECT_ENTRIES: usize = 200_000;
/// The same within one ignored or hidden folder, whose upper levels come first.
pub const IGNORED_FOLDER_ENTRIES: usize = 20_000;
/// Summed over a submission's different snapshots.
pub const FILES_PER_SUBMISSION: usize = 250_000;
/// A larger loose file is linked, and so are those past the next two limits.
pub const LOOSE_FILE_BYTES: u64 = 64 << 20;
pub const LOOSE_BYTES: u64 = 256 << 20;
pub const LOOSE_FILES: usize = 2_000;
/// Of what a job leaves in its working folder without naming it under `outputs`.
pub const KEPT_BYTES: u64 = 2 << 30;
pub const KEPT_FILES: usize = 1_000;
/// How much of the linked folders is searched for files that changed while a job ran.
pub const LINKED_FOLDER_ENTRIES: usize = 2_000;
/// In the folders that are a job's own only because of their names. Years of earlier runs may lie there.
pub const LIKELY_OUTPUT_ENTRIES: usize = 2_000;
pub const FILTER_BYTES: usize = 64 << 10;
/// Jobs' last values, in the stage that a leaderboard shows.
pub const LEADERBOARD_VALUES: usize = 5_000_000;
/// Of a table in a PDF.
pub const PDF_TABLE_ROWS: usize = 500;
/// On the dashboard's page of curves, over all its metrics.
pub const PAGE_CURVES: usize = 2_000;
pub const PAGE_CURVE_POINTS: usize = 50_000_000;
