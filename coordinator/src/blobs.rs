//! The artifact store: files named by the hash of their content.

use std::io;
use std::path::PathBuf;

use axum::body::Bytes;
use futures_util::{Stream, StreamExt};
use sweepr_spec::files::{Files, check_files};
use sweepr_spec::ids::{Digest, JobId};
use sweepr_spec::limits;
use sweepr_spec::wire::Shelf;
use tokio::io::AsyncWriteExt;

use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct Blobs {
    root: PathBuf,
    shelf: Shelf,
}

impl Blobs {
    pub fn new(root: PathBuf) -> Self {
        Self { root, shelf: Shelf::default() }
    }

    pub fn on(&self, shelf: Shelf) -> Self {
        Self { root: self.root.clone(), shelf }
    }

    pub fn of_checkpoint(&self, job: JobId) -> Self {
        self.on(Shelf { checkpoint_of: Some(job) })
    }

    fn checkpoint_folder(&self, job: JobId) -> PathBuf {
        self.root.join(format!("checkpoint-{job}"))
    }

    /// Deletes the files of a job's former checkpoint, or with `None` all of its checkpoints.
    pub async fn discard_checkpoint(&self, job: JobId, files: Option<Vec<Digest>>) {
        // Whatever is left behind only takes room, until `gc`.
        if files.is_none() {
            _ = tokio::fs::remove_dir_all(self.checkpoint_folder(job)).await;
        }
        for digest in files.unwrap_or_default() {
            _ = tokio::fs::remove_file(self.of_checkpoint(job).path(digest)).await;
        }
    }

    fn incoming(&self) -> PathBuf {
        self.root.join("incoming")
    }

    /// Clears away uploads that a crash cut short.
    pub fn prepare(&self) -> io::Result<()> {
        if self.incoming().exists() {
            std::fs::remove_dir_all(self.incoming())?;
        }
        std::fs::create_dir_all(self.incoming())
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        let name = digest.to_string();
        match self.shelf.checkpoint_of {
            Some(job) => self.checkpoint_folder(job).join(name),
            None => self.root.join(&name[..2]).join(&name[2..]),
        }
    }

    pub async fn missing(&self, mut digests: Vec<Digest>) -> Result<Vec<Digest>> {
        if digests.is_empty() {
            return Ok(digests);
        }
        let blobs = self.clone();
        let check = move || {
            digests.retain(|digest| !blobs.path(*digest).is_file());
            digests
        };
        Ok(tokio::task::spawn_blocking(check).await?)
    }

    /// Nothing may refer to a file that is not safely here.
    pub async fn require(&self, files: &Files) -> Result<()> {
        check_files(files).map_err(Error::Invalid)?;
        let missing = self.missing(files.values().map(|file| file.digest).collect()).await?;
        match missing.first().and_then(|digest| files.iter().find(|(_, file)| file.digest == *digest)) {
            Some((path, _)) => Err(Error::Invalid(format!("the content of {path} has not been uploaded"))),
            None => Ok(()),
        }
    }

    /// When this returns, the content is on the disk under its name. If it fails, nothing is.
    pub async fn put(&self, digest: Digest, body: impl Stream<Item = Result<Bytes>>) -> Result<()> {
        let full = |error: io::Error| Error::Unavailable(format!("cannot write to {}: {error}", self.root.display()));
        let (file, temporary) = tempfile::NamedTempFile::new_in(self.incoming()).map_err(full)?.into_parts();
        let mut file = tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file));
        let (mut body, mut hasher) = (std::pin::pin!(body), blake3::Hasher::new());
        while let Some(chunk) = body.next().await.transpose()? {
            if hasher.update(&chunk).count() > limits::FILE_BYTES {
                return Err(Error::Invalid(format!("a file may have at most {} GiB", limits::FILE_BYTES >> 30)));
            }
            file.write_all(&chunk).await.map_err(full)?;
        }
        if Digest::from(hasher.finalize()) != digest {
            return Err(Error::Invalid(
                "the content does not match its hash; did the file change meanwhile?".to_owned(),
            ));
        }
        file.flush().await.map_err(full)?;
        let (file, path, root) = (file.into_inner().into_std().await, self.path(digest), self.root.clone());
        let keep = move || {
            use std::os::unix::fs::PermissionsExt;
            file.set_permissions(std::fs::Permissions::from_mode(0o444))?;
            file.sync_all()?;
            let folder = path.parent().unwrap_or(&root);
            if !folder.is_dir() {
                std::fs::create_dir_all(folder)?;
                std::fs::File::open(&root)?.sync_all()?;
            }
            temporary.persist(&path)?;
            std::fs::File::open(folder)?.sync_all()
        };
        tokio::task::spawn_blocking(keep).await?.map_err(full)
    }
}
