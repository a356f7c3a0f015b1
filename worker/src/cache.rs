//! Code and inputs that this worker has fetched or made before.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use sweepr_client::snapshot::may_be_linked;
use sweepr_spec::files::{FileEntry, Files, Snapshot, check_files};
use sweepr_spec::ids::Digest;
use sweepr_spec::wire::Shelf;
use tokio::sync::Mutex;

use crate::link::Link;

const CAPACITY_BYTES: u64 = 16 << 30;
/// A job gets its own copy of anything smaller.
const LINKED_FROM_BYTES: u64 = 16 << 20;
/// A snapshot's files never change, but a later submission may name another original folder, and that one changes.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(2);

/// The file's time of change when it was fetched. A job that writes through a hard link alters that.
type Stamp = Arc<Mutex<Option<SystemTime>>>;

#[derive(Default)]
pub struct Code {
    pub snapshot: Snapshot,
    /// What else the original folder holds, and where a link to each goes within the job's.
    pub links: Vec<(PathBuf, PathBuf)>,
}

pub struct Cache {
    folder: PathBuf,
    contents: Mutex<Contents>,
    snapshots: Mutex<HashMap<Digest, (Instant, Arc<Code>)>>,
}

#[derive(Default)]
struct Contents {
    /// With their sizes, the oldest first.
    files: IndexMap<Digest, (u64, Stamp)>,
    total: u64,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, contents: Mutex::default(), snapshots: Mutex::default() }
    }

    pub async fn code(&self, link: &Link, digest: Digest) -> Result<Arc<Code>> {
        let mut snapshots = self.snapshots.lock().await;
        snapshots.retain(|_, (fetched, _)| fetched.elapsed() < SNAPSHOT_LIFE);
        if let Some((_, code)) = snapshots.get(&digest) {
            return Ok(code.clone());
        }
        let snapshot = link.persist(|| link.client.snapshot(digest)).await?;
        snapshot.check().map_err(anyhow::Error::msg)?;
        let code =
            tokio::task::spawn_blocking(move || Arc::new(Code { links: links_to_origin(&snapshot), snapshot })).await?;
        snapshots.insert(digest, (Instant::now(), code.clone()));
        Ok(code)
    }

    pub async fn write_out(&self, link: &Link, files: &Files, folder: &Path) -> Result<()> {
        check_files(files).map_err(anyhow::Error::msg)?;
        let files: Vec<(String, FileEntry)> = files.iter().map(|(name, entry)| (name.clone(), *entry)).collect();
        let place = |(name, entry): (String, FileEntry)| async move {
            self.place(link, entry, folder.join(&name)).await.with_context(|| format!("cannot fetch {name}"))
        };
        stream::iter(files).map(place).buffer_unordered(8).try_collect().await
    }

    /// Keeps a finished job's files, since the jobs that need them are likely to come here.
    pub async fn adopt(&self, files: &Files, folder: &Path) {
        for (name, entry) in files {
            let (own, cached) = (folder.join(name), self.folder.join(entry.digest.to_string()));
            // A link may lead to a file that somebody still writes to.
            let file = fs::symlink_metadata(&own).ok().filter(|file| file.is_file() && file.nlink() == 1);
            let Some(file) = file.filter(|_| own.canonicalize().is_ok_and(|real| real == own)) else { continue };
            let stamp = self.reserve(*entry).await;
            let mut stamp = stamp.lock().await;
            if stamp.is_none() && fs::create_dir_all(&self.folder).and_then(|()| fs::rename(&own, cached)).is_ok() {
                *stamp = file.modified().ok();
            }
        }
    }

    async fn place(&self, link: &Link, entry: FileEntry, path: PathBuf) -> Result<()> {
        let cached = self.folder.join(entry.digest.to_string());
        let stamp = self.reserve(entry).await;
        let mut stamp = stamp.lock().await;
        let changed = || fs::metadata(&cached).ok().filter(|file| file.len() == entry.size)?.modified().ok();
        if stamp.is_none() || *stamp != changed() {
            link.persist(|| link.client.download(Shelf::default(), entry, &cached)).await?;
            *stamp = changed();
        }
        let copy = move || {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            if entry.size < LINKED_FROM_BYTES || fs::hard_link(&cached, &path).is_err() {
                fs::copy(&cached, &path)?;
            }
            fs::set_permissions(&path, sweepr_client::permissions(entry))
        };
        Ok(tokio::task::spawn_blocking(copy).await??)
    }

    /// Makes room for the file if it is new.
    async fn reserve(&self, entry: FileEntry) -> Stamp {
        let Contents { files, total } = &mut *self.contents.lock().await;
        if let Some((_, stamp)) = files.get(&entry.digest) {
            return stamp.clone();
        }
        *total += entry.size;
        if *total > CAPACITY_BYTES {
            files.retain(|digest, (size, stamp)| {
                let stays = *total <= CAPACITY_BYTES / 2 || Arc::strong_count(stamp) > 1;
                if !stays {
                    *total -= *size;
                    _ = fs::remove_file(self.folder.join(digest.to_string()));
                }
                stays
            });
        }
        files.entry(entry.digest).or_insert((entry.size, Stamp::default())).1.clone()
    }
}

/// Lets a relative path such as ./data lead to the original folder, if this machine can see it.
fn links_to_origin(snapshot: &Snapshot) -> Vec<(PathBuf, PathBuf)> {
    let Some(origin) = snapshot.origin.as_ref().map(Path::new) else { return Vec::new() };
    let inside = snapshot.files.keys().filter_map(|name| Path::new(name).strip_prefix(&snapshot.start).ok());
    let copied: BTreeSet<&Path> = inside.clone().flat_map(Path::ancestors).collect();
    let folders: BTreeSet<&Path> = inside.flat_map(|name| name.ancestors().skip(1)).chain([Path::new("")]).collect();
    let entries = |folder: &Path| fs::read_dir(origin.join(folder)).into_iter().flatten().flatten();
    let names = folders
        .into_iter()
        .flat_map(|folder| entries(folder).map(move |entry| (entry.path(), folder.join(entry.file_name()))));
    names.filter(|(original, name)| !copied.contains(name.as_path()) && may_be_linked(original)).collect()
}
