use axum::Json;
use axum::extract::State;
use axum::http::Method;
use futures_util::TryStreamExt;
use sweepr_spec::files::Snapshot;
use sweepr_spec::ids::Digest;
use sweepr_spec::wire::Shelf;

use super::extract::{Body, Path, Query};
use super::{Download, Route, Shared};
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

async fn get(State(app): Shared, Path(digest): Path<Digest>, Query(shelf): Query<Shelf>) -> Result<Download> {
    Download::of_file(&app.blobs.on(shelf).path(digest), &digest.to_string()).await
}

async fn snapshot(State(app): Shared, Path(digest): Path<Digest>) -> Result<Json<Snapshot>> {
    jobs::snapshot(&mut *app.read().await?, digest).await.map(Json)
}
