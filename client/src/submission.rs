//! A sweep file with everything that it needs from this disk.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sweepr_spec::file::SweepFile;
use sweepr_spec::ids::Digest;
use sweepr_spec::plan::Plan;
use sweepr_spec::task::Tasks;
use sweepr_spec::wire::{Attachments, Declarations, Receipt, Shelf, Submission};
use sweepr_spec::{SpecError, limits, selection, text};

use crate::http::{Client, Result};
use crate::snapshot::Camera;

pub struct Draft {
    pub submission: Submission,
    /// The sweep file's.
    pub folder: PathBuf,
    pub uses_tasks: bool,
    pub uses_datasets: bool,
    sources: BTreeMap<Digest, PathBuf>,
}

impl Draft {
    /// Refuses a faulty sweep before anything is sent or stored.
    pub fn read(path: &Path, set: Vec<String>, only: Vec<String>, fresh: bool, tasks: &Tasks) -> anyhow::Result<Self> {
        let (name, source) = (path.display().to_string(), read_text(path)?);
        let plan = Plan::new(&name, &source, &set, tasks)?;
        selection::Selection::parse(&only)?;
        let mut camera = Camera::new(path)?;
        let snapshots = plan.requests.iter().map(|request| camera.take(request)).collect::<anyhow::Result<_>>();
        let snapshots = snapshots.with_context(|| name.clone())?;
        let attachments = attachments(path, &plan.file)?;
        let submission =
            Submission { path: name, source, set, only, fresh, snapshots, attachments, datasets: BTreeMap::new() };
        let uses_tasks = plan.jobs.iter().any(|job| job.task().is_some());
        let uses_datasets = plan.jobs.iter().any(|job| !job.datasets().is_empty());
        Ok(Self { uses_datasets, submission, folder: camera.folder().to_owned(), uses_tasks, sources: camera.sources })
    }

    /// Brings a published data set along, given its files by their names in a data folder.
    pub fn add_dataset(&mut self, name: &str, paths: BTreeMap<String, PathBuf>) -> anyhow::Result<()> {
        for (file, path) in paths {
            let entry = crate::folder::hash_file(&path)?;
            self.submission.datasets.entry(name.to_owned()).or_default().insert(file, entry);
            self.sources.insert(entry.digest, path);
        }
        Ok(())
    }

    pub async fn submit(&self, client: &Client) -> Result<Receipt> {
        client.upload(Shelf::default(), &self.sources).await?;
        client.submit(&self.submission).await
    }
}

/// A sweep file's name and its tables and figures, for making those from results that are already stored.
pub fn declarations(path: &Path) -> anyhow::Result<(String, Declarations)> {
    let (shown, source) = (path.display().to_string(), read_text(path)?);
    let file = SweepFile::parse(&source).map_err(|error| error.in_file(&shown))?;
    let name = file.name.clone().unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    Ok((name, Declarations { attachments: attachments(path, &file)?, path: shown, source }))
}

fn attachments(path: &Path, file: &SweepFile) -> std::result::Result<Attachments, SpecError> {
    let attach = |(name, line): (&str, _)| match read_text(&path.with_file_name(name)) {
        Ok(text) => Ok((name.to_owned(), text)),
        Err(error) => Err(SpecError::at(line, format!("{error:#}")).in_file(&path.display().to_string())),
    };
    file.attachments().map(attach).collect()
}

/// A file that a person wrote, from whatever editor.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let (mut bytes, limit) = (Vec::new(), limits::SWEEP_FILE_BYTES);
    let read = std::fs::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= limit, "{} is over the limit of {} MiB", path.display(), limit >> 20);
    Ok(text::decode(&bytes).map_err(|error| error.in_file(&path.display().to_string()))?)
}
