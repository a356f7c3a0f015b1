//! A copy of the project while one job has it, and what the job has done with it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sweepr_client::project::Survey;
use sweepr_client::snapshot::is_source;
use sweepr_spec::files::{FileEntry, Files};
use sweepr_spec::ids::Digest;
use sweepr_spec::job::JobSpec;
use sweepr_spec::project::{Usage, file_name, folders_of, is_within, seen_from};
use sweepr_spec::text::list_some;
use sweepr_spec::wire::SharedWrite;

use super::absent;
use super::leftovers::Leftovers;
use super::place::{Place, Written};
use super::python;
use super::reads::Activity;
use super::shared::{self, Change};
use super::source::Source;
use super::tree::{Differences, Tree};

/// Files get their time from a clock that lags by up to this much.
const CLOCK_TICK_MS: i64 = 10;

/// Going through a copy this small costs less than handing that to another thread.
const FEW_ENTRIES: usize = 32;
/// A job this brief has not written much.
const BRIEF_MS: i64 = 50;

/// A copy while one job has it.
pub struct ProjectCopy {
    pub(super) tree: Tree,
    source: Arc<Source>,
    pub(super) imports_log: PathBuf,
    /// Why reads are not being recorded.
    unwatched_because: Option<String>,
    /// The content of each loose file, which the tree forgets if the job changes it.
    loose: HashMap<String, Digest>,
    pub(super) links: Vec<PathBuf>,
    /// Those under `outputs` that were made for the job.
    output_folders: BTreeSet<String>,
    /// In milliseconds since 1970.
    started: i64,
}

/// What a job did with its copy.
#[derive(Default)]
pub struct Findings {
    pub usage: Option<Usage>,
    pub notes: Vec<String>,
    pub shared_writes: Vec<SharedWrite>,
    pub place: Option<Place>,
}

impl ProjectCopy {
    pub(super) fn new(
        tree: Tree,
        source: Arc<Source>,
        imports_log: PathBuf,
        unwatched_because: Option<String>,
    ) -> Self {
        Self {
            tree,
            source,
            imports_log,
            unwatched_because,
            loose: HashMap::new(),
            links: Vec::new(),
            output_folders: BTreeSet::new(),
            started: 0,
        }
    }

    /// Returns the files that have to come from the store.
    pub(super) fn update(&mut self) -> io::Result<Files> {
        let Source {
            snapshot,
            project,
            rules,
            ..
        } = &*self.source;
        let was_submitted = |name: &str| {
            let path = self.tree.top.join(name);
            // What jobs leave for each other comes later, and may well be JSON.
            let is_shared = project
                .shared_folders
                .iter()
                .any(|folder| is_within(name, folder))
                && !is_source(&path);
            let is_known = project.loose.contains_key(name) || project.links.contains_key(name);
            is_known || is_shared || (!self.source.has_project && path.is_dir())
        };
        let layout = Survey {
            snapshot,
            rules,
            top: &self.tree.top,
            within: &project.folder,
            was_submitted: &was_submitted,
        }
        .layout();
        let lacking = self.tree.update(&self.source, &layout)?;
        self.loose.clear();
        for name in layout.loose.into_keys() {
            if let Some(file) = self.tree.files.get(&name) {
                self.loose.insert(name, file.entry.digest);
            }
        }
        self.links = layout.links.into_iter().collect();
        self.output_folders = &layout.output_folders | &project.output_folders;
        Ok(lacking)
    }

    pub(super) fn is_small(&self) -> bool {
        let Source {
            snapshot, project, ..
        } = &*self.source;
        snapshot.files.len() + project.loose.len() + project.links.len() <= FEW_ENTRIES
    }

    pub fn is_quick_to_finish(&self) -> bool {
        self.is_small()
            && self.links.is_empty()
            && shared::milliseconds(SystemTime::now()) - self.started < BRIEF_MS
    }

    pub fn start(&self) -> PathBuf {
        self.tree
            .root
            .join(&self.source.snapshot.start)
            .components()
            .collect()
    }

    /// A word such as `/home/me/lab/train.py` or `--config=/home/me/lab/a.yaml` comes to name the copy's file.
    pub fn redirect(&self, word: String) -> String {
        // The path may follow any `=`, as in `--set=config=/home/me/lab/a.yaml`, and may hold one itself.
        let after_signs = word.match_indices('=').map(|(at, _)| at + 1);
        for at in std::iter::once(0).chain(after_signs) {
            if let Some(name) = self.name_in_snapshot(Path::new(&word[at..])) {
                return format!("{}{}", &word[..at], self.tree.root.join(name).display());
            }
        }
        word
    }

    /// The name of the snapshot's file whose original is at `path`.
    fn name_in_snapshot(&self, path: &Path) -> Option<String> {
        // A cluster's /home is often a link.
        let real = with_real_folder(path).unwrap_or_default();
        let top = &self.tree.top;
        let name = [path, &real]
            .into_iter()
            .find_map(|path| path.strip_prefix(top).ok()?.to_str())?;
        if top.is_absolute() && self.source.snapshot.files.contains_key(name) {
            Some(name.to_owned())
        } else {
            None
        }
    }

    /// From here on, what happens in the copy is the job's doing.
    pub(super) fn start_recording(&mut self) {
        if let Err(error) = self.tree.watch() {
            self.unwatched_because = Some(format!("{error}; raise fs.inotify.max_user_watches"));
        }
        self.started = shared::milliseconds(SystemTime::now()) - CLOCK_TICK_MS;
    }

    pub(super) fn end_recording(&self) -> Activity {
        match &self.tree.watcher {
            Some(watcher) => watcher.end(self.tree.id),
            None => Activity::default(),
        }
    }

    pub fn place(&self) -> Place {
        Place {
            root: self.tree.root.clone(),
            top: self.tree.top.clone(),
            source: self.source.clone(),
            links: self.links.clone(),
            started: SystemTime::UNIX_EPOCH + Duration::from_millis(self.started.unsigned_abs()),
        }
    }

    /// Going through the whole copy instead would count as the job's own listing of every folder.
    pub fn written_so_far(&self) -> Written {
        let watcher = self
            .tree
            .watcher
            .as_ref()
            .filter(|_| self.unwatched_because.is_none());
        let activity = watcher.map(|watcher| watcher.so_far(self.tree.id));
        let mut written = Written::default();
        let Some(activity) = activity.filter(|activity| !activity.has_gaps) else {
            written.names.push(String::new());
            return written;
        };
        written
            .names
            .extend(&activity.new_folders | &self.output_folders);
        for (name, accesses) in activity.files {
            if accesses.is_written
                && accesses.is_read_before_written
                && self.tree.files.contains_key(&name)
            {
                written.edited.push(self.tree.root.join(&name));
            }
            if accesses.is_written {
                written.names.push(name);
            }
        }
        written
    }

    /// What the job's loose files held when it started, by their paths.
    pub fn loose_files(&self) -> HashMap<PathBuf, FileEntry> {
        let mut files = HashMap::new();
        for (name, file) in &self.tree.files {
            if file.is_loose() {
                files.insert(self.tree.root.join(name), file.entry);
            }
        }
        files
    }

    /// While the job runs.
    pub fn usage_so_far(&self) -> Option<Usage> {
        let activity = match &self.tree.watcher {
            Some(watcher) => watcher.so_far(self.tree.id),
            None => Activity::default(),
        };
        if !self.source.has_project {
            return None;
        }
        Some(self.usage(&activity, &Differences::default(), &mut Vec::new()))
    }

    /// Also moves what the job wrote to where it belongs. The findings hold even if that fails.
    pub(super) fn collect_findings(
        &self,
        activity: &Activity,
        differences: &Differences,
        spec: &JobSpec,
        out: &Path,
        has_succeeded: bool,
    ) -> (Findings, io::Result<()>) {
        let mut notes = Vec::new();
        let mut usage = self.usage(activity, differences, &mut notes);
        notes.extend(self.note_on_absent(&usage, spec));
        let mut leftovers = Leftovers {
            tree: &self.tree,
            source: &self.source,
            outputs: &spec.paths.outputs,
            out,
            usage: &mut usage,
            notes: &mut notes,
        };
        let moved = leftovers.hand_over(differences, has_succeeded);
        if let Some(note) = self.note_on_later_edits(&usage) {
            notes.push(note);
        }
        let shared_writes = self.shared_writes(moved.as_deref().unwrap_or_default(), &mut usage);
        let usage = if self.source.has_project {
            Some(usage)
        } else {
            None
        };
        (
            Findings {
                usage,
                notes,
                shared_writes,
                place: Some(self.place()),
            },
            moved.map(drop),
        )
    }

    fn usage(
        &self,
        activity: &Activity,
        differences: &Differences,
        notes: &mut Vec<String>,
    ) -> Usage {
        let mut usage = Usage {
            listed: activity.listed.clone(),
            ..Usage::default()
        };
        for (name, accesses) in &activity.files {
            // What a job reads back after adding to a file is the original too.
            let has_read_original = accesses.saw_the_original()
                || (accesses.is_read && self.has_grown(name, differences));
            if !has_read_original {
                continue;
            }
            if let Some(digest) = self.loose.get(name) {
                usage.loose_read.insert(name.clone(), *digest);
            } else if self.source.snapshot.files.contains_key(name)
                && !self.source.project.data.contains(name)
            {
                usage.read.insert(name.clone());
            }
        }
        if activity.has_gaps || self.unwatched_because.is_some() {
            usage.read_everything = true;
            usage.loose_read = self.loose.clone().into_iter().collect();
        }
        if let Some(cause) = &self.unwatched_because
            && self.source.has_project
        {
            notes.push(format!(
                "its worker cannot see which files it reads, so any edit runs it again: {cause}"
            ));
        }
        python::add_imports(
            &self.imports_log,
            &self.tree.root,
            &self.source,
            &mut usage,
            notes,
        );
        usage
    }

    /// Whether the job has changed the file, but left what was there at its start.
    fn has_grown(&self, name: &str, differences: &Differences) -> bool {
        let change = differences
            .changed
            .iter()
            .find(|(changed, _)| changed == name);
        change.is_some_and(|(_, copied)| copied.is_start_of(&self.tree.root.join(name)))
    }

    /// Loose files are copied only when a job starts, so one sweep's jobs may have read different content.
    fn note_on_later_edits(&self, usage: &Usage) -> Option<String> {
        let mut edited = Vec::new();
        for (name, seen) in &usage.loose_read {
            let is_edited = self
                .source
                .project
                .loose
                .get(name)
                .is_some_and(|submitted| submitted != seen);
            if is_edited && !usage.appended.contains(name) {
                edited.push(seen_from(&self.source.snapshot.start, name));
            }
        }
        if edited.is_empty() {
            return None;
        }
        Some(format!(
            "it read {}, which had changed since the submission, so earlier jobs may have read other content. Run the \
             sweep again to renew those, or list the path under `data`",
            list_some(edited)
        ))
    }

    fn note_on_absent(&self, usage: &Usage, spec: &JobSpec) -> Option<String> {
        let Source {
            snapshot, project, ..
        } = &*self.source;
        let present: HashSet<&Path> = self.links.iter().map(PathBuf::as_path).collect();
        let links = project
            .links
            .keys()
            .filter(|name| !present.contains(Path::new(name)));
        let loose = project
            .loose
            .keys()
            .filter(|name| !self.loose.contains_key(*name));
        let lacking: Vec<&str> = links.chain(loose).map(String::as_str).collect();
        if lacking.is_empty() {
            return None;
        }
        let params: Vec<_> = spec.params.values().collect();
        let env: Vec<_> = spec.env.values().collect();
        let mut text = serde_json::json!([spec.program, params, env, spec.paths.links]).to_string();
        for name in snapshot.files.keys() {
            if usage.read.contains(name) || (usage.read_everything && !project.data.contains(name))
            {
                text.push('\n');
                text += &String::from_utf8_lossy(
                    &std::fs::read(self.tree.root.join(name)).unwrap_or_default(),
                );
            }
        }
        let named = absent::named_in(&text, &lacking);
        if named.is_empty() {
            return None;
        }
        Some(format!(
            "its worker did not have {}, which it names, so it ran WITHOUT that. List what it reads under `data`, which \
             travels, and what it writes under `outputs`",
            list_some(named.iter().map(|name| seen_from(&snapshot.start, name)))
        ))
    }

    fn shared_writes(&self, moved: &[String], usage: &mut Usage) -> Vec<SharedWrite> {
        let is_hidden = |link: &&PathBuf| file_name(&link.to_string_lossy()).starts_with('.');
        let links = self.links.iter().filter(|link| !is_hidden(link)).cloned();
        let mut changed = shared::changed_since(&self.tree.top, links, self.started);
        let job_ended = shared::milliseconds(SystemTime::now());
        for name in moved.iter().take(shared::MOST_REPORTED) {
            changed.push(Change {
                name: name.clone(),
                modified: job_ended,
            });
        }
        let mut writes = Vec::new();
        for Change { name, modified } in changed {
            // Runs differ in their files' names, but not in the folder that they write to.
            let link = folders_of(&name)
                .find(|folder| self.links.iter().any(|link| link == Path::new(folder)));
            usage.written.insert(link.unwrap_or(&name).to_owned());
            let path = seen_from(&self.source.snapshot.start, &name);
            writes.push(SharedWrite {
                path,
                modified,
                job_started: self.started,
                job_ended,
            });
        }
        writes
    }
}

/// An absolute path with the links among its folders resolved.
fn with_real_folder(path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    let folder = path.parent()?.canonicalize().ok()?;
    Some(folder.join(path.file_name()?))
}
