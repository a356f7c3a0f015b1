//! What Slurm and MPI tell the worker about its place among tasks. None of it is true of the worker's jobs.

use std::sync::LazyLock;

use tokio::process::Command;

const NAMES: [&str; 7] = [
    "SLURM_GTIDS",
    "SLURM_LOCALID",
    "SLURM_NODEID",
    "SLURM_NPROCS",
    "SLURM_PROCID",
    "SLURM_TASKS_PER_NODE",
    "SLURM_TASK_PID",
];
const PREFIXES: [&str; 5] = [
    "SLURM_NTASKS",
    "SLURM_STEP",
    "PMI_",
    "PMIX_",
    "OMPI_COMM_WORLD_",
];
/// Scripts size their data loaders by it.
const CPUS: &str = "SLURM_CPUS_PER_TASK";

static INHERITED: LazyLock<Vec<String>> = LazyLock::new(|| {
    std::env::vars_os()
        .map(|(name, _)| name.to_string_lossy().into_owned())
        .filter(|name| is_withheld(name))
        .collect()
});

pub fn is_withheld(name: &str) -> bool {
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// With `SLURM_NTASKS` set, Lightning takes it that Slurm has started all its ranks. It then trains the one that there
/// is on that rank's part of the data, and says nothing.
pub fn withhold(command: &mut Command, cpus: u32) {
    for name in INHERITED.iter() {
        command.env_remove(name);
    }
    if std::env::var_os(CPUS).is_some() {
        command.env(CPUS, cpus.to_string());
    }
}
