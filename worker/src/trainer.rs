//! Finding `sweepr-train`, and starting it with a libtorch. An rpath would break as soon as either moved.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sweepr_spec::task::Tasks;

use crate::torch::{self, non_empty_variable};
pub use crate::torch::{TORCH_VARIABLE, TORCH_VERSION};

pub const LIBRARY_PATH: &str = if cfg!(target_os = "macos") {
    "DYLD_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

const HOW_TO_INSTALL: &str =
    "install it with pip, from its wheel or its git URL, or run `make build` in a checkout";

#[derive(Debug, Clone)]
pub struct Trainer {
    pub program: PathBuf,
    /// Empty while there is none on this machine.
    pub torch: PathBuf,
    pub tasks: BTreeMap<String, u32>,
}

impl Trainer {
    pub fn find(tasks: &Tasks) -> Result<Self> {
        let trainer = Self::find_even_without_torch(tasks)?;
        ensure!(
            trainer.has_torch(),
            "torch {TORCH_VERSION} is not installed. The first built-in task fetches it, and `sweepr install-torch` does so now"
        );
        Ok(trainer)
    }

    pub fn find_even_without_torch(tasks: &Tasks) -> Result<Self> {
        let program = torch::own_program()?.with_file_name("sweepr-train");
        ensure!(
            program.is_file(),
            "this sweepr was built without libtorch, so there is no {}; {HOW_TO_INSTALL}",
            program.display()
        );
        let tasks = tasks
            .iter()
            .map(|task| (task.name().to_owned(), task.version()))
            .collect();
        Ok(Self {
            torch: torch::find()?.unwrap_or_default(),
            program,
            tasks,
        })
    }

    pub fn has_torch(&self) -> bool {
        !self.torch.as_os_str().is_empty()
    }

    /// Fetches one if need be, and tells `say` how that goes.
    pub async fn with_torch(mut self, say: impl Fn(&str)) -> Result<Self> {
        if !self.has_torch() {
            self.torch = torch::obtain(say)
                .await
                .context("cannot fetch torch; on a machine with a network, `sweepr install-torch` does it ahead of time")?;
        }
        Ok(self)
    }

    /// The trainer's answer on `libtorch`, `cuda`, `nccl` or `nvrtc`. That on `nvrtc` is empty if torch has none.
    pub fn probe(&self, what: &str) -> Result<String> {
        let mut command = std::process::Command::new(&self.program);
        crate::gpus::number_as_nvidia_smi(&mut command);
        let output = command
            .args(["--probe", what])
            .env(LIBRARY_PATH, self.library_path())
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            last_line(&output.stderr).trim_start_matches("error: ")
        );
        Ok(last_line(&output.stdout))
    }

    /// Has it answer the request in one file, into the other.
    pub async fn predict(&self, request: &Path, response: &Path) -> Result<()> {
        let mut command = tokio::process::Command::new(&self.program);
        command
            .arg("--predict")
            .args([request, response])
            .env(LIBRARY_PATH, self.library_path())
            .kill_on_drop(true);
        let output = command.output().await?;
        ensure!(
            output.status.code().is_some(),
            "sweepr-train was ended while predicting, by {}",
            output.status
        );
        ensure!(
            output.status.success(),
            "{}",
            last_line(&output.stderr).trim_start_matches("error: ")
        );
        Ok(())
    }

    pub fn library_path(&self) -> OsString {
        let mut path = self.torch.join("lib").into_os_string();
        if let Some(inherited) = non_empty_variable(LIBRARY_PATH) {
            path.push(":");
            path.push(inherited);
        }
        path
    }
}

fn last_line(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    text.lines().last().unwrap_or("it crashed").to_owned()
}
