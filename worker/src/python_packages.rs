//! The Python packages that jobs can import without having installed them: `sweepr`, and the stand-in for `wandb`.

use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, include_dir};
use sweepr_spec::wire::Work;
use tokio::process::Command;

use crate::process::variable;
use crate::task_variables;

static SWEEPR: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../python/sweepr");
static STAND_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../python/stand_in");

/// What launchers tell a process its rank by. `python/sweepr/_job.py` has the same list.
const RANK_VARIABLES: [&str; 6] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
    "NODE_RANK",
    "LOCAL_RANK",
];

pub fn install(folder: &Path) -> io::Result<()> {
    write_out(&SWEEPR, &folder.join("packages/sweepr"))?;
    write_out(&STAND_IN, &folder.join("stand_in"))
}

fn write_out(files: &Dir<'_>, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join(files.path()))?;
    for file in files.files() {
        fs::write(folder.join(file.path()), file.contents())?;
    }
    for inner in files.dirs() {
        if !inner.path().ends_with("__pycache__") {
            write_out(inner, folder)?;
        }
    }
    Ok(())
}

/// `folder` is where they were installed.
pub(crate) fn apply(folder: &Path, command: &mut Command, work: &Work) {
    add_to_path(folder, command, work.spec.wandb);
    if work.spec.wandb {
        command
            .env("WANDB_RUN_ID", work.job.to_string())
            .env("WANDB_SWEEP_ID", "sweepr");
    }
    // A worker may itself be rank 3 of `torchrun`, which must not silence its jobs.
    let mut inherited = Vec::new();
    for name in RANK_VARIABLES {
        if let Ok(rank) = std::env::var(name)
            && !task_variables::is_withheld(name)
        {
            inherited.push(format!("{name}={rank}"));
        }
    }
    command.env("SWEEPR_WORKER_RANKS", inherited.join(" "));
}

pub fn add_to_path(folder: &Path, command: &mut Command, has_stand_in: bool) {
    let mut path = folder.join("packages").into_os_string();
    if has_stand_in {
        path.push(":");
        path.push(folder.join("stand_in"));
        // For a process that drops PYTHONPATH, and so gets the real client.
        command.env("WANDB_MODE", "offline");
    }
    if let Some(own) = variable(command, "PYTHONPATH")
        && !own.is_empty()
    {
        path.push(":");
        path.push(own);
    }
    command.env("PYTHONPATH", path);
}
