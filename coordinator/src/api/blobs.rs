use axum::Json;
use axum::extract::State;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use sweepr_spec::files::Snapshot;
use sweepr_spec::ids::Digest;
use sweepr_spec::wire::Shelf;
use tokio_util::io::ReaderStream;

use super::extract::{Body, Path, Query};
use super::{Route, Shared};
use crate::access::Access::{Read, Write};
use crate::error::{Error, Result};
use crate::store::jobs;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/blobs/missing", Write, "Which of these hashes the store lacks", missing),
        Route::new(Method::PUT, "/blobs/{hash}", Write, "Store a file under its BLAKE3 hash", put),
        Route::new(Method::GET, "/blobs/{hash}", Read, "A file's content", get),
        Route::new(Method::GET, "/snapshots/{hash}", Read, "The files of a job's code and data", snapshot),
    ]
}

async fn missing(
    State(app): Shared,
    Query(shelf): Query<Shelf>,
    Body(digests): Body<Vec<Digest>>,
) -> Result<Json<Vec<Digest>>> {
    app.blobs.on(shelf).missing(digests).await.map(Json)
}

async fn put(
    State(app): Shared,
    Path(digest): Path<Digest>,
    Query(shelf): Query<Shelf>,
    body: axum::body::Body,
) -> Result<Json<()>> {
    app.writer()?;
    let chunks = body.into_data_stream().map_err(|error| Error::Unavailable(format!("the upload broke off: {error}")));
    app.blobs.on(shelf).put(digest, chunks).await.map(Json)
}

async fn get(State(app): Shared, Path(digest): Path<Digest>, Query(shelf): Query<Shelf>) -> Result<Response> {
    let path = app.blobs.on(shelf).path(digest);
    let absent = |error| Error::NotFound(format!("the artifact store cannot open {}: {error}", path.display()));
    let file = tokio::fs::File::open(&path).await.map_err(absent)?;
    let size = file.metadata().await.map_err(absent)?.len();
    // A job's file is never a page: a browser must save it, not run it.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, "attachment".to_owned()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
    ];
    Ok((headers, axum::body::Body::from_stream(ReaderStream::with_capacity(file, 256 << 10))).into_response())
}

async fn snapshot(State(app): Shared, Path(digest): Path<Digest>) -> Result<Json<Snapshot>> {
    jobs::snapshot(&mut *app.read().await?, digest).await.map(Json)
}
