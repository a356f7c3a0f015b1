//! Catching a job's checkpoint folder at a moment when it is whole.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use sweepr_client::folder::{self, Hashed};

/// A checkpoint of several files is renamed into place one file at a time.
const SETTLING: Duration = Duration::from_millis(300);

type Listing = BTreeMap<String, (u64, u64, Option<SystemTime>)>;

pub struct Checkpoints {
    folder: PathBuf,
    /// Hard links, which keep the content while the job replaces the files.
    held: PathBuf,
    saved: Listing,
    not_before: Instant,
}

impl Checkpoints {
    pub fn new(folder: PathBuf) -> Self {
        let saved = list(&folder).unwrap_or_default();
        Self { held: folder.with_extension("held"), folder, saved, not_before: Instant::now() }
    }

    /// The files, if they are new and have settled.
    pub async fn catch(&mut self, has_ended: bool) -> Result<Option<Hashed>> {
        if !has_ended && Instant::now() < self.not_before {
            return Ok(None);
        }
        let (folder, held, saved) = (self.folder.clone(), self.held.clone(), self.saved.clone());
        let catch = move || {
            let listing = list(&folder)?;
            // An empty folder is a job between deleting one checkpoint and writing the next.
            if listing == saved || listing.is_empty() {
                return Ok(None);
            }
            let is_unchanged = || list(&folder).is_ok_and(|now| now == listing);
            if !has_ended {
                std::thread::sleep(SETTLING);
            }
            let is_held = hold(&folder, &held, &listing);
            if !is_unchanged() {
                return Ok(None);
            }
            is_held?;
            let hashed = folder::hash_all(&held, listing.keys().cloned())?;
            // A job that writes in place changes the held files too.
            let is_intact =
                list(&held)?.iter().zip(&listing).all(|((_, now), (_, then))| now.0 != then.0 || now == then);
            anyhow::Ok(is_intact.then_some((hashed, listing)))
        };
        let Some((hashed, listing)) = tokio::task::spawn_blocking(catch).await?? else { return Ok(None) };
        self.saved = listing;
        Ok(Some(hashed))
    }

    /// Keeps a job that saves all the time from filling the network.
    pub fn note_upload(&mut self, took: Duration, has_worked: bool) {
        self.not_before = Instant::now() + took * 5;
        if !has_worked {
            self.saved.clear();
        }
    }
}

fn list(folder: &Path) -> Result<Listing> {
    let files = folder::list(folder, |path| !path.to_string_lossy().ends_with(".tmp"))?;
    Ok(files.into_iter().map(|(name, file)| (name, (file.ino(), file.len(), file.modified().ok()))).collect())
}

fn hold(folder: &Path, held: &Path, listing: &Listing) -> std::io::Result<()> {
    crate::slot::remove(held);
    for name in listing.keys() {
        let (from, to) = (folder.join(name).canonicalize()?, held.join(name));
        fs::create_dir_all(to.parent().unwrap_or(held))?;
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
    }
    Ok(())
}
