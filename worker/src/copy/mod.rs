//! A command's private copy of its project: making it, watching what the job reads, and clearing up afterwards.

mod absent;
mod leftovers;
mod place;
mod project_copy;
mod python;
mod reads;
mod shared;
mod source;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
pub use leftovers::is_cache;
pub use place::{Place, Written, starts_with};
pub use project_copy::{Findings, ProjectCopy};
pub use source::Source;
use sweepr_spec::job::JobSpec;
use sweepr_spec::wire::Work;
use tokio::process::Command;

use self::reads::Watcher;
use self::source::Sources;
use self::tree::Tree;
use crate::cache::Cache;
use crate::connection::Connection;
use crate::mutex::lock;
use crate::python_packages;

/// A worker's copies.
pub struct Copies {
    folder: PathBuf,
    hook: PathBuf,
    /// Or why there is none.
    watcher: Result<Arc<Watcher>, String>,
    pub sources: Sources,
    /// The most recently used last.
    idle: Mutex<Vec<Tree>>,
    made: AtomicU64,
}

impl Copies {
    pub fn new(scratch: &Path) -> Result<Self> {
        let folder = scratch.join("code");
        let unwritable = || format!("cannot write in {}", scratch.display());
        std::fs::create_dir_all(&folder).with_context(unwritable)?;
        Ok(Self {
            hook: python::install_hook(scratch).with_context(unwritable)?,
            watcher: Watcher::start(&folder).map_err(|error| error.to_string()),
            folder,
            sources: Sources::default(),
            idle: Mutex::default(),
            made: AtomicU64::new(0),
        })
    }

    /// `imports_log` is a file of the attempt's own.
    pub async fn prepare(
        &self,
        connection: &Connection,
        cache: &Cache,
        source: Arc<Source>,
        imports_log: PathBuf,
    ) -> Result<ProjectCopy> {
        let top = PathBuf::from(&source.project.top);
        let (tree, unwanted) = self.take_tree(top);
        let unwatched_because = self.watcher.as_ref().err().cloned();
        let mut copy = ProjectCopy::new(tree, source, imports_log, unwatched_because);
        let unwritable = || {
            format!(
                "cannot make the job's copy of the project in {}",
                self.folder.display()
            )
        };
        let is_quick = copy.is_small() && !copy.tree.folders.is_empty();
        let update = move || {
            drop(unwanted);
            copy.update().map(|lacking| (copy, lacking))
        };
        let updated = if is_quick {
            update()
        } else {
            tokio::task::spawn_blocking(update).await?
        };
        let (mut copy, lacking) = updated.with_context(unwritable)?;
        if !lacking.is_empty() {
            cache
                .write_out(connection, &lacking, &copy.tree.root)
                .await?;
            let record = move || copy.tree.record_fetched(&lacking).map(|()| copy);
            copy = tokio::task::spawn_blocking(record)
                .await?
                .with_context(unwritable)?;
        }
        copy.start_recording();
        Ok(copy)
    }

    /// An idle tree of the same project, or else a new one, and an idle one that makes way for it.
    fn take_tree(&self, top: PathBuf) -> (Tree, Option<Tree>) {
        let mut idle = lock(&self.idle);
        if let Some(at) = idle.iter().rposition(|tree| tree.top == top) {
            return (idle.remove(at), None);
        }
        let id = self.made.fetch_add(1, Ordering::Relaxed) + 1;
        let tree = Tree::new(
            id,
            self.folder.join(id.to_string()),
            top,
            self.watcher.as_ref().ok().cloned(),
        );
        if idle.is_empty() {
            (tree, None)
        } else {
            (tree, Some(idle.remove(0)))
        }
    }

    pub fn set_up_python(&self, command: &mut Command, copy: &ProjectCopy, work: &Work) {
        python_packages::apply(&self.hook, command, work);
        if copy.tree.top.is_absolute() {
            let hook = python::Hook {
                folder: &self.hook,
                original: &copy.tree.top,
                copy: &copy.tree.root,
                log: &copy.imports_log,
            };
            hook.apply(command);
        }
        let has_linked_environment = copy.links.iter().any(|link| link.ends_with(".venv"));
        python::keep_uv_from_syncing(command, &work.spec, has_linked_environment);
    }

    /// Moves what the job wrote to where it belongs, and keeps the copy for another job. This blocks.
    pub fn finish(
        &self,
        mut copy: ProjectCopy,
        spec: &JobSpec,
        out: &Path,
        has_succeeded: bool,
    ) -> (Findings, Result<()>) {
        let activity = copy.end_recording();
        let differences = copy.tree.take_differences();
        let (findings, outcome) =
            copy.collect_findings(&activity, &differences, spec, out, has_succeeded);
        if !differences.is_broken && copy.tree.tidy(&differences).is_ok() {
            lock(&self.idle).push(copy.tree);
        }
        (
            findings,
            outcome.context("cannot keep the files that the job wrote"),
        )
    }
}
