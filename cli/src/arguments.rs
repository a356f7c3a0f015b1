//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use sweepr_spec::job::JobState;
use sweepr_spec::wire;

/// Runs a grid of seeds, splits and methods, and gives back the paper's tables.
#[derive(Parser)]
#[command(name = "sweepr", version, max_term_width = 110)]
pub struct Arguments {
    #[command(flatten)]
    pub location: LocationArguments,
    /// For the Python package: progress comes as lines of JSON, and the command stops once nobody reads them
    #[arg(long, hide = true)]
    pub events: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Where the sweeps are")]
pub struct LocationArguments {
    /// The folder that holds sweepr.db and the artifacts; by default also looked for in the folders above
    #[arg(
        long,
        global = true,
        env = "SWEEPR_HOME",
        default_value = ".sweepr",
        value_name = "FOLDER"
    )]
    pub home: PathBuf,
    /// A remote coordinator, to use instead of the home folder; its token goes in SWEEPR_TOKEN
    #[arg(long, global = true, env = "SWEEPR_URL")]
    pub url: Option<String>,
    /// A file that holds the token, instead of SWEEPR_TOKEN
    #[arg(long, global = true, env = "SWEEPR_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Draft a sweep for your script, or write a starter sweep or one that ships with sweepr
    Init {
        /// A script such as train.py, which is started with --help; or a name such as quickstart or paper/ood-scan
        #[arg(default_value = "starter", value_name = "SCRIPT|NAME")]
        name: String,
        /// List the names instead
        #[arg(long)]
        list: bool,
        #[arg(long, default_value = ".", value_name = "FOLDER")]
        dir: PathBuf,
    },
    /// Print a W&B sweep file as a sweepr file, to which you can add seeds and tables
    Convert { file: PathBuf },
    /// Run a sweep, on this machine or through Slurm or Kubernetes, and print its tables
    Run(Run),
    /// List a sweep's jobs, and which are already done
    Plan {
        #[command(flatten)]
        sweep: SweepFile,
        #[command(flatten)]
        output: Output,
    },
    /// Start a coordinator on the home folder
    Serve(Serve),
    /// Start a worker
    Worker(Worker),
    /// Hand a sweep to the coordinator
    Submit {
        #[command(flatten)]
        sweep: SweepFile,
        #[command(flatten)]
        others: OtherHomes,
        /// Follow it to its end and print its tables
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Show where every sweep stands, or one sweep's jobs
    Status(Status),
    /// Print what jobs printed
    Logs(Logs),
    /// List a sweep's settings with their means over seeds, the best first
    Leaderboard(Leaderboard),
    /// Print a sweep's tables
    Table(Table),
    /// Draw one of a sweep's figures
    Figure(Figure),
    /// Write all of a sweep's tables, figures and macros into a folder, for LaTeX
    Paper {
        #[command(flatten)]
        results: ResultArguments,
        /// Only the files that changed are written again
        #[arg(long, short, alias = "output", value_name = "FOLDER")]
        out: PathBuf,
    },
    /// List a sweep's revisions, with their time, git commit and changes
    #[command(alias = "revisions")]
    History {
        sweep: String,
        #[command(flatten)]
        output: Output,
    },
    /// Show the parameters, files, data and table cells that differ between two revisions or sweeps
    Diff {
        /// A sweep, or SWEEP@REVISION. Alone, it is compared with the revision before it
        #[arg(value_name = "A")]
        first: String,
        #[arg(value_name = "B")]
        second: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Write one zip file with a sweep's code, results, curves and provenance, which `table` and `figure` can read
    Bundle {
        /// A sweep, or SWEEP@REVISION
        sweep: String,
        #[arg(long, short, alias = "output", value_name = "FILE")]
        out: PathBuf,
    },
    /// Remove a sweep, and the results and files that only it holds
    Rm {
        /// A sweep, or SWEEP@REVISION for one earlier revision
        sweep: String,
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
        /// Do not ask, as it otherwise does on a terminal
        #[arg(long, short)]
        yes: bool,
    },
    /// Write a sweep's rows as CSV or JSON Lines, or a copy of the whole database
    Export(Export),
    /// Parse your own inputs with the models of an ood-detect or icl-eval job, and flag those that are out of distribution
    Predict(Predict),
    /// Show where a job's numbers came from: parameters, code, data, host, device and time
    Show {
        /// A job's id, or the start of one
        job: String,
        #[command(flatten)]
        output: Output,
    },
    /// Print a link that signs in to the dashboard
    Dashboard {
        /// A link to share: it does not expire, and can change nothing
        #[arg(long)]
        read_only: bool,
    },
    /// Run a read-only query over jobs, results, curves, summary, best_steps, trials and revisions
    Sql {
        /// The query, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        query: String,
        #[command(flatten)]
        output: Output,
    },
    /// Run one job in the foreground, for a debugger; nothing is stored
    Exec {
        #[command(flatten)]
        sweep: SweepFile,
        #[command(flatten)]
        devices: Devices,
    },
    /// List jobs' files, or copy them out
    Artifacts {
        /// A sweep, or a job's id or the start of one
        #[arg(value_name = "SWEEP|JOB")]
        target: String,
        #[command(flatten)]
        only: Only,
        /// Copy them here, with a folder for each job if there are several
        #[arg(long, short, value_name = "FOLDER")]
        out: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Give up a sweep's unfinished jobs, except those that another sweep needs
    Cancel(Slice),
    /// Queue a sweep's failed and cancelled jobs again, and what was skipped for them
    Retry(Slice),
    /// Remove stored files that no sweep refers to
    Gc {
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
        /// Also forget sweeps' earlier revisions, and the results that only they hold
        #[arg(long)]
        old_revisions: bool,
        /// Spare newer files, which may belong to a result that is on its way
        #[arg(long, default_value = "1h", value_parser = humantime::parse_duration, value_name = "TIME")]
        older_than: Duration,
    },
    /// List, fetch and verify the published data sets, or check a file of your own
    Data {
        #[command(subcommand)]
        action: Option<DataAction>,
        #[command(flatten)]
        output: Output,
    },
    /// Fetch the torch that built-in tasks need into sweepr's cache, unless this machine has it
    InstallTorch,
    /// List the allocations: Slurm jobs and Kubernetes pods
    Allocations(Output),
    /// Check libtorch, driver, GPUs, NCCL, data, home folder and coordinator, and say how to mend each. With --cluster, check each pool on a node
    Doctor(Doctor),
    /// Print a script that completes sweepr's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of sweep files, for an editor
    Schema,
    #[command(hide = true)]
    Reap { scratch: PathBuf },
    /// For the Python package's data frames
    #[command(hide = true, subcommand)]
    Frame(Frame),
}

#[derive(Subcommand)]
pub enum Frame {
    /// A line of JSON for each row, or for each job's curves
    Rows {
        #[arg(value_parser = ["results", "curves", "jobs", "trials"])]
        rows: String,
        sweep: String,
        #[arg(long)]
        metric: Vec<String>,
    },
    /// The columns and rows of the query on stdin
    Sql,
}

#[derive(Subcommand)]
pub enum DataAction {
    /// Which data sets there are, and which are on this machine
    List,
    /// Download data sets; all of them if none is named
    Fetch { names: Vec<String> },
    /// Check that the files on this machine hold the published examples
    Verify { names: Vec<String> },
    /// Print the examples in a TSV, CSV or JSON Lines file as a task would read them
    Show {
        file: PathBuf,
        #[arg(long, value_name = "NAME")]
        input_column: Option<String>,
        #[arg(long, value_name = "NAME")]
        output_column: Option<String>,
    },
}

#[derive(Args)]
pub struct SweepFile {
    /// The sweep's YAML file, in sweepr's keys or W&B's; - reads it from stdin
    pub file: PathBuf,
    /// Override a parameter, or seeds, trials, retries, timeout, stall, priority or resources.NAME
    #[arg(long, value_name = "[STAGE.]KEY=VALUE", num_args = 1)]
    pub set: Vec<String>,
    #[command(flatten)]
    pub only: Only,
    /// Run again what would be reused, and what follows from it
    #[arg(long)]
    pub fresh: bool,
    /// Finished jobs keep their results although code that they read has changed; say why that is safe
    #[arg(long, value_name = "REASON")]
    pub keep_results: Option<String>,
}

#[derive(Args)]
pub struct OtherHomes {
    /// Take the results that another home folder has for these jobs, instead of running them; may be repeated
    #[arg(long, value_name = "FOLDER", conflicts_with = "fresh")]
    pub reuse: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Only {
    /// Only the jobs with this value of a parameter, or of seed, stage or job; may be repeated. Of several
    /// '{KEY: VALUE, KEY: VALUE}', one must match. A filter such as 'lr<1e-3 seed!=2' works too
    #[arg(long, value_name = "KEY=VALUE")]
    pub only: Vec<String>,
}

#[derive(Args)]
pub struct Slice {
    pub sweep: String,
    #[command(flatten)]
    pub only: Only,
}

#[derive(Args)]
pub struct Devices {
    /// How many CPUs jobs may use [default: all]
    #[arg(long, value_name = "N")]
    pub cpus: Option<u32>,
    /// The GPUs that jobs may use, such as 0,1, or `none` [default: all that are visible]
    #[arg(long, value_name = "LIST")]
    pub gpus: Option<String>,
}

#[derive(Args)]
pub struct Machine {
    #[command(flatten)]
    pub devices: Devices,
    /// Start no job on a GPU while other people's processes use it
    #[arg(long)]
    pub only_free_gpus: bool,
    /// How much memory jobs may ask for in all, such as 64G [default: no limit]
    #[arg(long, value_parser = sweepr_spec::resources::parse_size, value_name = "SIZE")]
    pub memory: Option<u64>,
    /// How long a job that is stopped has to save its checkpoint
    #[arg(long, default_value = "20s", value_parser = humantime::parse_duration, value_name = "TIME")]
    pub grace: Duration,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub sweep: SweepFile,
    #[command(flatten)]
    pub others: OtherHomes,
    #[command(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    pub serve: Serve,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Serve {
    /// The address to listen on; 0.0.0.0:7979 lets other machines in [default: 127.0.0.1:7979, or any free port]
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// The name or address at which other machines reach this one. It then listens on every interface by default [default: its host name]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub advertise: Option<String>,
    /// Start workers through Slurm or Kubernetes, in the pools of this file. It then listens on every interface by default
    #[arg(long, value_name = "FILE")]
    pub cluster: Option<PathBuf>,
    /// How long a silent worker keeps its jobs
    #[arg(long, default_value = "30s", value_parser = lease_term, value_name = "TIME")]
    pub lease: Duration,
    /// Serve over TLS, with this PEM certificate chain
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Predict {
    /// A job's id, or the start of one
    pub job: String,
    /// An input on each line, or - for stdin
    #[arg(long, value_name = "FILE")]
    pub input: PathBuf,
    /// Pairs that a meta-ICL model is shown before each input [default: as in the job]
    #[arg(long, value_name = "FILE")]
    pub support: Option<PathBuf>,
    /// The score that decides `is_ood`
    #[arg(long, default_value = "combined", value_name = "NAME")]
    pub score: String,
    /// The share of in-distribution inputs that may be flagged
    #[arg(long, default_value_t = 0.05, value_name = "RATE")]
    pub false_alarms: f64,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    pub serve: Serve,
    /// How long to wait for the allocations of --cluster
    #[arg(long, default_value = "10m", value_parser = humantime::parse_duration, value_name = "TIME")]
    pub wait: Duration,
    /// What to check in one of those allocations
    #[arg(long, hide = true)]
    pub on_node: Option<String>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Worker {
    #[command(flatten)]
    pub machine: Machine,
    /// Where jobs run [default: work/ in the home folder]
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
    /// Run jobs in a new folder under $TMPDIR, and remove it at the end
    #[arg(long, conflicts_with = "dir")]
    pub temporary: bool,
    /// End after this long without a job
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
    pub idle: Option<Duration>,
    /// After this long, have jobs save their checkpoints and end; a job whose `time` is longer does not start
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
    pub time_limit: Option<Duration>,
    /// Fail if there is no GPU, instead of running `gpus: auto` jobs on CPUs
    #[arg(long)]
    pub require_gpu: bool,
    /// A further name for the GPUs, that a job's `gpu_type` may ask for
    #[arg(long, value_name = "NAME")]
    pub gpu_type: Option<String>,
    /// The allocation that it runs in, as `sweepr allocations` lists it [default: $SLURM_JOB_ID]
    #[arg(long, value_name = "ID")]
    pub allocation: Option<String>,
}

#[derive(Args)]
pub struct Status {
    pub sweep: Option<String>,
    #[command(flatten)]
    pub only: Only,
    /// Only the jobs in this state
    #[arg(long, requires = "sweep", value_parser = |text: &str| text.parse::<JobState>())]
    pub state: Option<JobState>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Leaderboard {
    /// A sweep, or SWEEP@REVISION
    pub sweep: String,
    /// Such as 'lr<1e-3 layers=2,4 val_acc>0.9'. A metric is held against a setting's mean
    pub filter: Vec<String>,
    /// The same as FILTER
    #[arg(long, visible_alias = "filter", alias = "where", value_name = "FILTER")]
    pub only: Vec<String>,
    /// [default: of those that have reported something, the one with the most settings]
    #[arg(long)]
    pub stage: Option<String>,
    /// The step: last, best, max:METRIC, min:METRIC or a number [default: the objective's, or last]
    #[arg(long, value_name = "STEP")]
    pub at: Option<String>,
    /// A parameter or a metric [default: the objective, or a validation metric]
    #[arg(long, value_name = "NAME")]
    pub sort: Option<String>,
    /// The least first, which is the default for a parameter and a loss
    #[arg(long, conflicts_with = "descending")]
    pub ascending: bool,
    /// The greatest first
    #[arg(long)]
    pub descending: bool,
    /// The metrics to show; may be repeated [default: the first 8]
    #[arg(long, alias = "metric", value_name = "A,B")]
    pub metrics: Vec<String>,
    /// A row for each seed
    #[arg(long)]
    pub seeds: bool,
    /// Only the first N rows
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Table {
    #[command(flatten)]
    pub results: ResultArguments,
    /// One of its tables; all if not given
    pub table: Option<String>,
    #[arg(long, value_enum, default_value = "text")]
    pub format: TableFormat,
}

#[derive(Args)]
pub struct Figure {
    #[command(flatten)]
    pub results: ResultArguments,
    pub figure: String,
    /// Write it here instead of to stdout
    #[arg(long, short, alias = "output", value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// [default: png or pdf if the file's name ends so, otherwise svg]
    #[arg(long, value_parser = ["svg", "png", "pdf"])]
    pub format: Option<String>,
}

#[derive(Args)]
pub struct ResultArguments {
    /// A sweep's name, NAME@REVISION, a bundle, or the sweep's file to try that file's declarations on the stored results
    pub sweep: String,
    /// An earlier revision of the sweep
    #[arg(long)]
    pub revision: Option<i64>,
    /// Take the results from this CSV file of `sweepr export` or this bundle, not from a home folder; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "revision")]
    pub from: Vec<PathBuf>,
    /// With --from: what the sweep was run with
    #[arg(long, value_name = "[STAGE.]KEY=VALUE", requires = "from")]
    pub set: Vec<String>,
    #[command(flatten)]
    pub only: Only,
}

#[derive(Args)]
pub struct Export {
    #[arg(required_unless_present = "database")]
    pub sweep: Option<String>,
    /// Which of its rows
    #[arg(long, default_value = "results", value_parser = ["results", "curves", "jobs", "summary", "trials"])]
    pub rows: String,
    /// Only these columns, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// Only the rows of these metrics
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub metrics: Vec<String>,
    /// [default: jsonl if the file's name ends so, otherwise csv]
    #[arg(long, value_parser = ["csv", "jsonl", "json"])]
    pub format: Option<String>,
    /// Write them here instead of to stdout
    #[arg(long, short, alias = "output", value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Write a consistent copy of the database here
    #[arg(long, value_name = "FILE")]
    pub database: Option<PathBuf>,
}

#[derive(Args)]
pub struct Logs {
    /// A sweep, or a job's id or the start of one
    #[arg(value_name = "SWEEP|JOB")]
    pub target: String,
    #[command(flatten)]
    pub only: Only,
    /// Only the jobs in this state
    #[arg(long, value_parser = |text: &str| text.parse::<JobState>())]
    pub state: Option<JobState>,
    /// An earlier attempt
    #[arg(long, value_name = "N")]
    pub attempt: Option<u32>,
    /// As it was written, with every state of a progress bar and all escape codes
    #[arg(long)]
    pub raw: bool,
    /// Keep printing until the attempt ends; this is raw too
    #[arg(long, short)]
    pub follow: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Output {
    #[arg(long, value_enum, default_value = "text", global = true)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "tex")]
    Latex,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TableFormat {
    Text,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "tex")]
    Latex,
    Tabular,
    Macros,
    Html,
}

impl From<TableFormat> for wire::Format {
    fn from(format: TableFormat) -> Self {
        match format {
            TableFormat::Text => Self::Text,
            TableFormat::Json => Self::Json,
            TableFormat::Csv => Self::Csv,
            TableFormat::Markdown => Self::Markdown,
            TableFormat::Latex => Self::Latex,
            TableFormat::Tabular => Self::Tabular,
            TableFormat::Macros => Self::Macros,
            TableFormat::Html => Self::Html,
        }
    }
}

impl Output {
    pub fn format(self) -> wire::Format {
        match self.format {
            Format::Text => wire::Format::Text,
            Format::Json => wire::Format::Json,
            Format::Csv => wire::Format::Csv,
            Format::Markdown => wire::Format::Markdown,
            Format::Latex => wire::Format::Latex,
        }
    }
}

fn lease_term(text: &str) -> Result<Duration, String> {
    let term = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_sensible = (Duration::from_millis(500)..=Duration::from_secs(86_400)).contains(&term);
    if is_sensible {
        Ok(term)
    } else {
        Err("a lease lasts from 500ms to 1day".to_owned())
    }
}
