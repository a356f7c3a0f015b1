//! The worker's side of the job contract: an attempt's folder, and the command that runs in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use sweepr_spec::Params;
use sweepr_spec::job::{self, InputFolder, Program};
use sweepr_spec::metrics::NOTE;
use sweepr_spec::resources::Share;
use sweepr_spec::wire::Work;
use tokio::process::Command;

use crate::cache::Cache;
use crate::connection::Connection;
use crate::copy::{ProjectCopy, Source};
use crate::trainer::{LIBRARY_PATH, Trainer};
use crate::{gpus, task_variables};

const PARAMS_FILE: &str = "params.json";
const INPUTS_FILE: &str = "inputs.json";
const THREAD_VARIABLES: [&str; 4] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
];

pub struct AttemptFolder {
    pub path: PathBuf,
    /// The contract's variables.
    variables: Vec<(&'static str, OsString)>,
}

impl AttemptFolder {
    pub fn new(folder: PathBuf, attempt: u32, share: &Share) -> Self {
        let path = |name: &str| folder.join(name).into_os_string();
        let variables = vec![
            (job::PARAMS_VARIABLE, path(PARAMS_FILE)),
            (job::METRICS_VARIABLE, path("metrics.jsonl")),
            (job::OUT_VARIABLE, path("out")),
            (job::INPUTS_VARIABLE, path(INPUTS_FILE)),
            (job::CHECKPOINT_VARIABLE, path("checkpoint")),
            (job::ATTEMPT_VARIABLE, attempt.to_string().into()),
            (job::CPUS_VARIABLE, share.cpus.to_string().into()),
            (job::GPUS_VARIABLE, share.gpus.len().to_string().into()),
        ];
        Self {
            path: folder,
            variables,
        }
    }

    pub fn metrics(&self) -> PathBuf {
        self.path.join("metrics.jsonl")
    }

    /// The metrics that the worker has found in the job's own logs, as lines like the job's.
    pub fn found_metrics(&self) -> PathBuf {
        self.path.join("found.jsonl")
    }

    /// The stand-in for `wandb` makes this file when the script asks for `sync_tensorboard`.
    pub fn tensorboard_request(&self) -> PathBuf {
        self.path.join("sync_tensorboard")
    }

    pub fn out(&self) -> PathBuf {
        self.path.join("out")
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path.join("checkpoint")
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("log")
    }

    /// Where Python's hook records the job's imports.
    pub fn imports(&self) -> PathBuf {
        self.path.join("imports")
    }

    fn config(&self) -> PathBuf {
        self.path.join("config.yaml")
    }

    /// Leaves only the empty folders and the two files that every attempt overwrites. Making and removing them costs
    /// a brief job as much as its process does.
    pub fn clear(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name();
            if entry.file_type()?.is_dir() && (name == "out" || name == "checkpoint") {
                for inner in fs::read_dir(entry.path())? {
                    remove_entry(&inner?)?;
                }
            } else if !is_reusable_file(&entry)? {
                remove_entry(&entry)?;
            }
        }
        Ok(())
    }

    /// Writes everything but the code and the checkpoint's files.
    pub async fn write_inputs(
        &self,
        connection: &Connection,
        cache: &Cache,
        work: &Work,
    ) -> Result<()> {
        let unwritable = || format!("cannot write in {}", self.path.display());
        for folder in [&self.path, &self.out(), &self.checkpoint()] {
            if !folder.is_dir() {
                fs::create_dir_all(folder).with_context(unwritable)?;
            }
        }
        cache
            .write_out(connection, &work.data, &self.path.join("data"))
            .await?;
        let mut inputs = Vec::new();
        for (index, (input, files)) in work.spec.inputs.iter().zip(&work.inputs).enumerate() {
            let dir = self.path.join(format!("inputs/{index}"));
            fs::create_dir_all(&dir).with_context(unwritable)?;
            cache
                .write_out(connection, files, &dir)
                .await
                .with_context(|| format!("in the result of job {}", input.job))?;
            inputs.push(InputFolder {
                stage: input.stage.clone(),
                params: input.params.clone(),
                dir,
            });
        }
        let params = self.fill_in_params(&work.spec.params);
        overwrite(&self.path.join(PARAMS_FILE), &serde_json::to_vec(&params)?)
            .with_context(unwritable)?;
        if work.spec.uses_config() {
            let yaml = sweepr_spec::config::yaml(&params).map_err(anyhow::Error::msg)?;
            fs::write(self.config(), yaml).with_context(unwritable)?;
        }
        overwrite(&self.path.join(INPUTS_FILE), &serde_json::to_vec(&inputs)?)
            .with_context(unwritable)?;
        fs::write(self.metrics(), "").with_context(unwritable)
    }

    /// Writes out a built-in task's data, and returns where the task starts.
    pub async fn write_task_data(
        &self,
        connection: &Connection,
        cache: &Cache,
        source: Option<&Source>,
    ) -> Result<PathBuf> {
        let root = self.path.join("code");
        let start = root.join(source.map_or("", |source| &source.snapshot.start));
        fs::create_dir_all(&start).with_context(|| format!("cannot make {}", start.display()))?;
        if let Some(source) = source {
            cache
                .write_out(connection, &source.snapshot.files, &root)
                .await?;
        }
        Ok(start)
    }

    pub fn command(
        &self,
        work: &Work,
        share: &Share,
        trainer: Option<&Trainer>,
        start: &Path,
        copy: Option<&ProjectCopy>,
    ) -> Result<Command> {
        let mut command = match &work.spec.program {
            Program::Command(words) => {
                self.user_command(&self.with_variables(words, &work.spec.env)?, copy)?
            }
            Program::Task { name, version } => {
                let trainer = trainer.context("this worker cannot run built-in tasks")?;
                let mut command = Command::new(&trainer.program);
                command.arg(name).arg(version.to_string());
                command.env(LIBRARY_PATH, trainer.library_path());
                // cuBLAS repeats its numbers only with a workspace of a fixed size.
                command.env("CUBLAS_WORKSPACE_CONFIG", ":4096:8");
                if !work.data.is_empty() {
                    command.env(job::DATA_VARIABLE, self.path.join("data"));
                }
                command
            }
        };
        command
            .current_dir(start)
            .env("PWD", start)
            .env_remove(job::TOKEN_VARIABLE)
            .env("PYTHONUNBUFFERED", "1");
        for name in THREAD_VARIABLES {
            command.env(name, share.cpus.to_string());
        }
        task_variables::withhold(&mut command, share.cpus);
        command.env("CUDA_VISIBLE_DEVICES", share.gpus.join(","));
        gpus::number_as_nvidia_smi(command.as_std_mut());
        for (name, value) in &work.spec.env {
            command.env(name, self.fill_in(value));
        }
        for (name, value) in &self.variables {
            command.env(name, value);
        }
        Ok(command)
    }

    /// Fills in each `${SWEEPR_ENV:NAME}`. As in W&B's `${envvar:NAME}`, an unset variable gives its own name.
    fn with_variables(
        &self,
        words: &[String],
        env: &BTreeMap<String, String>,
    ) -> Result<Vec<String>> {
        let mut filled_words = Vec::new();
        for word in words {
            let mut filled = String::new();
            let mut rest = word.as_str();
            while let Some((before, after)) = rest.split_once(job::INHERITED_START)
                && let Some((name, after)) = after.split_once('}')
            {
                let value = env.get(name).cloned().or_else(|| std::env::var(name).ok());
                let value = value.filter(|_| name != job::TOKEN_VARIABLE);
                if value.is_none() {
                    let note = format!(
                        "{name} is not set on its worker, so its command got that name for a value"
                    );
                    let mut found = fs::File::options()
                        .create(true)
                        .append(true)
                        .open(self.found_metrics())?;
                    writeln!(found, "{}", serde_json::json!({NOTE: note}))?;
                }
                filled += before;
                filled += value.as_deref().unwrap_or(name);
                rest = after;
            }
            filled_words.push(filled + rest);
        }
        Ok(filled_words)
    }

    fn user_command(&self, words: &[String], copy: Option<&ProjectCopy>) -> Result<Command> {
        let config = format!("${{{}}}", job::CONFIG_VARIABLE);
        let expand = |word: &String| {
            let word = self
                .fill_in(word)
                .replace(&config, &self.config().to_string_lossy());
            match copy {
                Some(copy) => copy.redirect(word),
                None => word,
            }
        };
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let mut command = Command::new(expand(program));
        command.args(arguments.iter().map(expand));
        // torchrun reads the second, and a script that sets up its own ranks the first.
        let port = crate::ports::next_free().to_string();
        command
            .env("MASTER_PORT", &port)
            .env("PET_MASTER_PORT", &port);
        Ok(command)
    }

    fn fill_in_params(&self, params: &Params) -> Params {
        let mut filled = params.clone();
        for value in filled.values_mut() {
            if let Some(text) = value.as_str() {
                *value = self.fill_in(text).into();
            }
        }
        filled
    }

    /// `${SWEEPR_OUT}` and its like are known only here.
    fn fill_in(&self, text: &str) -> String {
        let mut filled = text.to_owned();
        if text.contains("${") {
            for (name, value) in &self.variables {
                filled = filled.replace(&format!("${{{name}}}"), &value.to_string_lossy());
            }
        }
        filled
    }
}

fn is_reusable_file(entry: &fs::DirEntry) -> io::Result<bool> {
    const OWNER_READS_AND_WRITES: u32 = 0o600;
    let name = entry.file_name();
    if name != PARAMS_FILE && name != INPUTS_FILE {
        return Ok(false);
    }
    // The job may have linked it among its artifacts, which must not change.
    let metadata = entry.metadata()?;
    Ok(metadata.is_file()
        && metadata.nlink() == 1
        && metadata.mode() & OWNER_READS_AND_WRITES == OWNER_READS_AND_WRITES)
}

/// Cuts the file only afterwards, since ext4 flushes a file that is emptied and then written.
fn overwrite(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = fs::File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    file.write_all(content)?;
    file.set_len(content.len() as u64)
}

fn remove_entry(entry: &fs::DirEntry) -> io::Result<()> {
    if entry.file_type()?.is_dir() {
        fs::remove_dir_all(entry.path())
    } else {
        fs::remove_file(entry.path())
    }
}
