//! A job's code and data as they are at submission.

mod kinds;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
pub use kinds::{OUTPUT_MARK, may_be_linked};
use sweepr_spec::files::{Code, FileEntry, FileRequest, Snapshot};
use sweepr_spec::ids::Digest;
use sweepr_spec::limits;

use crate::folder::{self, hash_file, readable, relative_name};

/// Takes the snapshots of one sweep, reading each file once.
pub struct Camera {
    /// The sweep file's folder, without links or `..`.
    folder: PathBuf,
    sweep_file: PathBuf,
    source_files: Option<Vec<PathBuf>>,
    entries: HashMap<PathBuf, FileEntry>,
    pub sources: BTreeMap<Digest, PathBuf>,
}

impl Camera {
    pub fn new(sweep_file: &Path) -> Result<Self> {
        let parent = sweep_file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let folder = parent.canonicalize().with_context(|| format!("cannot find {}", parent.display()))?;
        let sweep_file = folder.join(sweep_file.file_name().unwrap_or_default());
        Ok(Self { folder, sweep_file, source_files: None, entries: HashMap::new(), sources: BTreeMap::new() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn take(&mut self, request: &FileRequest) -> Result<Snapshot> {
        let mut paths = BTreeSet::new();
        let (listed_code, words) = match &request.code {
            Code::None => (&[][..], &[][..]),
            Code::Listed(patterns) => (patterns.as_slice(), &[][..]),
            Code::Folder { command_words } => {
                paths.extend(self.source_files()?.iter().cloned());
                (&[][..], command_words.as_slice())
            }
        };
        for pattern in listed_code {
            ensure!(Path::new(pattern).is_relative(), "`code` takes paths relative to the sweep file, not {pattern}");
            paths.extend(self.matches(pattern, true).context("in `code`")?);
        }
        refuse_too_much_code(&paths)?;
        paths.extend(words.iter().filter_map(|word| self.named_file(word)));

        let mut outside = BTreeMap::new();
        for pattern in &request.data {
            let found = self.matches(pattern, false).context("in `data`")?;
            if Path::new(pattern).is_relative() {
                paths.extend(found);
                continue;
            }
            let mut content = blake3::Hasher::new();
            for path in found {
                content.update(format!("{path:?} {}\n", self.entry(&path)?.digest).as_bytes());
            }
            outside.insert(pattern.clone(), content.finalize().into());
        }
        ensure!(
            paths.len() <= limits::FILES_PER_FOLDER,
            "code and data are over the limit of {} files",
            limits::FILES_PER_FOLDER
        );

        let holds_all = |ancestor: &&Path| paths.iter().all(|path| path.starts_with(ancestor));
        let root = self.folder.ancestors().find(holds_all).unwrap_or(Path::new("/")).to_owned();
        let start = relative_name(&root, &self.folder)?;
        let origin = self.folder.to_str().filter(|_| request.code != Code::None).map(str::to_owned);
        let mut snapshot = Snapshot { start, files: BTreeMap::new(), outside, origin };
        for path in paths {
            let entry = self.entry(&path)?;
            snapshot.files.insert(relative_name(&root, &path)?, entry);
            self.sources.insert(entry.digest, path);
        }
        Ok(snapshot)
    }

    fn entry(&mut self, path: &Path) -> Result<FileEntry> {
        if !self.entries.contains_key(path) {
            self.entries.insert(path.to_owned(), hash_file(path)?);
        }
        Ok(self.entries[path])
    }

    fn source_files(&mut self) -> Result<&[PathBuf]> {
        if self.source_files.is_none() {
            let mut walk = ignore::WalkBuilder::new(&self.folder);
            // Ignore files above the folder count only within its repository, and its own count in any case.
            let is_in_repository = self.folder.ancestors().any(|folder| folder.join(".git").exists());
            walk.ignore(false).require_git(is_in_repository).parents(is_in_repository).follow_links(true);
            walk.filter_entry(|entry| {
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                !is_folder || !kinds::is_output_folder(entry.path()) && !kinds::is_environment(entry.path())
            });
            let mut found = Vec::new();
            for entry in walk.build() {
                let is_denied = |error: &ignore::Error| {
                    error.io_error().is_some_and(|io| io.kind() == std::io::ErrorKind::PermissionDenied)
                };
                // A job could not have read it either.
                if entry.as_ref().is_err_and(is_denied) {
                    continue;
                }
                let file = readable(entry)?.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
                found.extend(
                    file.map(ignore::DirEntry::into_path)
                        .filter(|path| *path != self.sweep_file && kinds::is_code(path)),
                );
                let limit = limits::FILES_PER_FOLDER;
                ensure!(
                    found.len() <= limit,
                    "{} holds over {limit} source files; list the ones needed under `code`",
                    self.folder.display()
                );
            }
            self.source_files = Some(found);
        }
        Ok(self.source_files.as_deref().unwrap_or_default())
    }

    /// The file that a word such as `run.x` or `--vocabulary=words.txt` names.
    fn named_file(&self, word: &str) -> Option<PathBuf> {
        let text = word.rsplit('=').next().filter(|text| Path::new(text).is_relative())?;
        let path = normalise(&self.folder.join(text));
        let is_installed =
            path.ancestors().any(|folder| ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists()));
        (path.is_file() && path != self.sweep_file && !is_installed).then_some(path)
    }

    /// A file, all that is in a folder, or what a pattern such as `src/**/*.py` matches.
    fn matches(&self, pattern: &str, is_code: bool) -> Result<Vec<PathBuf>> {
        let path = normalise(&self.folder.join(pattern));
        if path.is_file() {
            return Ok(vec![path]);
        }
        let is_wild = |folder: &&Path| {
            folder.file_name().is_some_and(|name| name.to_string_lossy().contains(['*', '?', '[', '{']))
        };
        let first_wild = path.ancestors().take_while(|folder| !folder.exists()).filter(is_wild).last();
        let (root, glob) = match first_wild.and_then(Path::parent) {
            Some(root) => {
                (root, Some(globset::GlobBuilder::new(&relative_name(root, &path)?).literal_separator(true).build()?))
            }
            None if path.is_dir() => (path.as_path(), None),
            None => bail!("there is no {}", path.display()),
        };
        let (glob, base, sweep_file) =
            (glob.map(|glob| glob.compile_matcher()), root.to_owned(), self.sweep_file.clone());
        let keep = move |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match path.is_dir() {
                _ if is_code && name.starts_with('.') => false,
                true => name != "__pycache__" && !kinds::is_sweeprs(path),
                false => {
                    path != sweep_file
                        && glob
                            .as_ref()
                            .is_none_or(|glob| path.strip_prefix(&base).is_ok_and(|name| glob.is_match(name)))
                }
            }
        };
        let found: Vec<PathBuf> = folder::list(root, keep)?.keys().map(|name| root.join(name)).collect();
        ensure!(!found.is_empty(), "{pattern} matches no file");
        Ok(found)
    }
}

fn refuse_too_much_code(paths: &BTreeSet<PathBuf>) -> Result<()> {
    let sizes = || paths.iter().map(|path| (path.metadata().map_or(0, |metadata| metadata.len()), path));
    let total: u64 = sizes().map(|(size, _)| size).sum();
    match sizes().max().filter(|_| total > limits::CODE_BYTES) {
        Some((size, largest)) => bail!(
            "the code is {}, over the limit of {}; the largest file is {} ({}). List what is needed under `code`, and data under `data`",
            ByteSize(total),
            ByteSize(limits::CODE_BYTES),
            largest.display(),
            ByteSize(size)
        ),
        None => Ok(()),
    }
}

/// Resolves `..` by name, as it will be resolved in the job's copy.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = normal.pop(),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Files that the request takes from a folder that holds `files`, with the sweep in `project/`.
    fn taken(files: &[(&str, &str)], code: Code, data: &[&str]) -> Result<(String, Vec<String>)> {
        let root = tempfile::tempdir()?;
        for (name, content) in [("sweep.yaml", "")].iter().chain(files) {
            let path = root.path().join("project").join(name);
            std::fs::create_dir_all(path.parent().unwrap())?;
            std::fs::write(path, content)?;
        }
        let request = FileRequest { code, data: data.iter().map(|path| (*path).to_owned()).collect() };
        let snapshot = Camera::new(&root.path().join("project/sweep.yaml"))?.take(&request)?;
        Ok((snapshot.start, snapshot.files.into_keys().collect()))
    }

    #[test]
    fn code_is_source_and_configuration_but_never_output() {
        let code = [
            ("conf/base.yaml", "lr: 1"),
            ("config.json", "{}"),
            ("lib/a.py", ""),
            ("run", "#!/bin/sh"),
            ("words.txt", ""),
        ];
        let others = [
            (".gitignore", "secret.py"),
            ("secret.py", ""),
            ("other.yaml", "command: [x]\nseeds: 2"),
            ("t1.tex", ""),
            ("t1.json", "[]"),
            ("t1.csv", ""),
            ("nohup.out", ""),
            ("log", "text"),
            ("outputs/1/config.yaml", "lr: 1"),
            ("env/pyvenv.cfg", ""),
            ("env/bin/python", "#!"),
            ("home/sweepr.db", ""),
            ("home/address.json", "{}"),
        ];
        let command_words = ["env/bin/python", "--vocabulary=words.txt"].map(str::to_owned).to_vec();
        let (_, names) = taken(&[code.as_slice(), &others].concat(), Code::Folder { command_words }, &[]).unwrap();
        assert_eq!(names, code.map(|(name, _)| name));
    }

    #[test]
    fn listed_paths_may_be_patterns_and_may_lie_above_the_folder() {
        let files = [("a.py", ""), ("b.py", ""), ("src/c.py", ""), ("src/d.txt", ""), ("../data/x.tsv", "")];
        let (start, names) = taken(&files, Code::Listed(vec!["a.py".into(), "src/*.py".into()]), &["../data"]).unwrap();
        assert_eq!(start, "project");
        assert_eq!(names, ["data/x.tsv", "project/a.py", "project/src/c.py"]);
    }

    #[test]
    fn a_listed_path_that_is_absent_is_an_error() {
        let error = format!("{:#}", taken(&[], Code::None, &["train.tsv"]).unwrap_err());
        assert!(error.starts_with("in `data`: there is no /") && error.ends_with("train.tsv"), "{error}");
    }
}
