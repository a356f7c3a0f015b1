//! Moving files' content to and from the artifact store.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{Body, Method, RequestBuilder};
use sweepr_spec::files::{FileEntry, Files, check_files};
use sweepr_spec::ids::Digest;
use sweepr_spec::wire::BlobScope;
use tokio::io::AsyncWriteExt;
use tokio_util::bytes::Bytes;
use tokio_util::io::ReaderStream;

use crate::http::{Client, Error, Result, receive, send};
use crate::stall::{Progress, STALL_LIMIT, within_limit};

const AT_ONCE: usize = 8;

impl Client {
    pub(crate) async fn missing(
        &self,
        scope: BlobScope,
        digests: &[Digest],
    ) -> Result<Vec<Digest>> {
        if digests.is_empty() {
            return Ok(Vec::new());
        }
        let _permit = self.transfer_permit().await;
        let request = self.request(Method::POST, &["blobs", "missing"])?;
        within_limit(receive(request.query(&scope).json(digests))).await
    }

    /// From one store to another, which checks the content against its hash.
    pub(crate) async fn copy_from(&self, source: &Client, digest: Digest) -> Result<()> {
        let path = ["blobs", &digest.to_string()];
        let content = within_limit(send(source.request(Method::GET, &path)?)).await?;
        send_pieces(self.request(Method::PUT, &path)?, content.bytes_stream()).await
    }

    /// Sends those of the files that the store lacks.
    pub async fn upload(
        &self,
        scope: BlobScope,
        sources: &BTreeMap<Digest, PathBuf>,
    ) -> Result<()> {
        let digests: Vec<Digest> = sources.keys().copied().collect();
        let mut wanted = Vec::new();
        for digest in self.missing(scope, &digests).await? {
            if let Some(path) = sources.get(&digest) {
                wanted.push((digest, path.clone()));
            }
        }
        stream::iter(wanted)
            .map(|(digest, path)| self.upload_file(scope, digest, path))
            .buffer_unordered(AT_ONCE)
            .try_collect()
            .await
    }

    async fn upload_file(&self, scope: BlobScope, digest: Digest, path: PathBuf) -> Result<()> {
        let _permit = self.transfer_permit().await;
        let file = tokio::fs::File::open(&path)
            .await
            .with_context(|| format!("cannot read {}", path.display()))?;
        let pieces = ReaderStream::with_capacity(file, 256 << 10);
        let request = self.request(Method::PUT, &["blobs", &digest.to_string()])?;
        match send_pieces(request.query(&scope), pieces).await {
            Err(Error::Refused { status, message }) => {
                let message = format!("{}: {message}", path.display());
                Err(Error::Refused { status, message })
            }
            answer => answer,
        }
    }

    /// The file appears whole and verified, or not at all.
    pub async fn download(&self, scope: BlobScope, entry: FileEntry, path: &Path) -> Result<()> {
        let _permit = self.transfer_permit().await;
        let unwritable = || format!("cannot write {}", path.display());
        let request = self.request(Method::GET, &["blobs", &entry.digest.to_string()])?;
        let mut response = within_limit(send(request.query(&scope))).await?;
        let folder = path.parent().unwrap_or(Path::new("."));
        tokio::fs::create_dir_all(folder)
            .await
            .with_context(unwritable)?;
        let (file, temporary) = tempfile::NamedTempFile::new_in(folder)
            .with_context(unwritable)?
            .into_parts();
        file.set_permissions(permissions(entry))
            .with_context(unwritable)?;
        let mut file =
            tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file));
        let mut hasher = blake3::Hasher::new();
        while let Some(chunk) = within_limit(async { Ok(response.chunk().await?) }).await? {
            hasher.update(&chunk);
            file.write_all(&chunk).await.with_context(unwritable)?;
        }
        file.flush().await.with_context(unwritable)?;
        if Digest::from(hasher.finalize()) != entry.digest {
            let error = anyhow!(
                "the artifact store's file {} is corrupt; submit again to mend code or data, and make a result anew with --fresh",
                entry.digest
            );
            return Err(error.into());
        }
        Ok(temporary.persist(path).with_context(unwritable)?)
    }

    pub async fn download_all(&self, scope: BlobScope, files: &Files, folder: &Path) -> Result<()> {
        check_files(files).map_err(anyhow::Error::msg)?;
        let files: Vec<(PathBuf, FileEntry)> = files
            .iter()
            .map(|(name, entry)| (folder.join(name), *entry))
            .collect();
        let get = |(path, entry): (PathBuf, FileEntry)| async move {
            self.download(scope, entry, &path).await
        };
        stream::iter(files)
            .map(get)
            .buffer_unordered(AT_ONCE)
            .try_collect()
            .await
    }
}

pub fn permissions(entry: FileEntry) -> Permissions {
    Permissions::from_mode(if entry.executable { 0o755 } else { 0o644 })
}

async fn send_pieces<E: std::error::Error + Send + Sync + 'static>(
    request: RequestBuilder,
    pieces: impl Stream<Item = std::result::Result<Bytes, E>> + Send + 'static,
) -> Result<()> {
    let progress = Progress::default();
    let sending = progress.clone();
    let body = Body::wrap_stream(pieces.inspect(move |_| sending.note()));
    progress
        .watch(STALL_LIMIT, receive(request.body(body)))
        .await
}
