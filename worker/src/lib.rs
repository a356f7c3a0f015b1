//! Leases jobs and runs each as a child process. It knows the coordinator only through HTTP.
//!
//! [`run`] is the worker's loop, and `attempt::run` takes one job from its lease to its outcome.
//! [`Prepared`] runs a single job in the foreground.

mod attempt;
mod attempt_folder;
mod by_hand;
mod cache;
mod checkpoint;
mod connection;
mod context;
mod copy;
mod failure;
mod folders;
mod gpu_load;
pub mod gpus;
mod leasing;
mod log_files;
mod memory_kills;
mod mutex;
mod output;
mod ports;
mod prefetch;
mod process;
mod procfs;
pub mod python_packages;
pub mod reaper;
mod slot;
mod stall;
mod strays;
mod task_variables;
pub mod torch;
pub mod trainer;

use std::path::PathBuf;
use std::time::Duration;

pub use by_hand::{HandRun, Prepared};
pub use leasing::run;
use sweepr_spec::ids::RevisionId;
use sweepr_spec::resources::Capacity;

pub struct Options {
    /// Several workers may be given the same one.
    pub folder: PathBuf,
    pub capacity: Capacity,
    /// Without it, the worker runs only commands.
    pub trainer: Option<trainer::Trainer>,
    /// A GPU on which others compute gets no job meanwhile.
    pub only_free_gpus: bool,
    pub only_revision: Option<RevisionId>,
    /// How long a job has between SIGTERM and SIGKILL.
    pub grace: Duration,
    /// When it stops its jobs, so that they have saved before its allocation ends.
    pub deadline: Option<std::time::Instant>,
    /// It ends once it has had no job for this long.
    pub idle: Option<Duration>,
    /// The id of the allocation that it runs in.
    pub allocation: Option<String>,
    /// The command line of a process that calls [`reaper::watch`] with the argument that is added to it.
    pub reaper: Vec<std::ffi::OsString>,
}
