//! The styles and scripts, which are compiled in.

use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};
use sweepr_coordinator::Error;

use crate::html::Failure;

static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets");

pub async fn file(Path(path): Path<String>) -> Result<Response, Failure> {
    let Some(file) = ASSETS.get_file(&path) else {
        return Err(Error::NotFound("There is no such file.".to_owned()).into());
    };
    let kind = match path.rsplit_once('.') {
        Some((_, "css")) => "text/css",
        Some((_, "js")) => "text/javascript",
        Some((_, "svg")) => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    // A library's version is in its path.
    let keep = if path.starts_with("vendor/") {
        "max-age=31536000, immutable"
    } else {
        "no-store"
    };
    let headers = [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, keep)];
    Ok((headers, file.contents()).into_response())
}
