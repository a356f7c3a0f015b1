//! Lets the dashboard work under any path, as behind JupyterHub's `/proxy/7979/`.
//!
//! Templates and handlers write links from the root. They are made relative here, so that none can be forgotten.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sweepr_coordinator::Error;

pub async fn make_links_relative(request: Request, next: Next) -> Response {
    let root = match request.uri().path().matches('/').count() {
        0 | 1 => "./".to_owned(),
        slashes => "../".repeat(slashes - 1),
    };
    let (mut parts, body) = next.run(request).await.into_parts();
    let text_of = |name| {
        parts
            .headers
            .get(name)
            .and_then(|value| value.to_str().ok())
    };
    let is_page = text_of(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
    if let Some(path) = text_of(header::LOCATION).and_then(|target| target.strip_prefix('/'))
        && let Ok(relative) = HeaderValue::try_from(format!("{root}{path}"))
    {
        parts.headers.insert(header::LOCATION, relative);
    }
    if !is_page {
        return Response::from_parts(parts, body);
    }
    let mut page = match to_bytes(body, usize::MAX).await {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) => return Error::Unavailable(error.to_string()).into_response(),
    };
    // In a user's text, every quote has been escaped.
    for attribute in ["href", "src", "action"] {
        page = page.replace(
            &format!(" {attribute}=\"/"),
            &format!(" {attribute}=\"{root}"),
        );
    }
    parts.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(parts, Body::from(page))
}

/// What follows a proxy's own part of a path. Some pass that on: `/node/HOST/PORT/`, `/proxy/absolute/PORT/`.
pub fn without_prefix(path: &str) -> Option<&str> {
    let segments: Vec<&str> = path.split('/').collect();
    let mut length = 0;
    for (index, segment) in segments.iter().enumerate() {
        length += segment.len();
        let is_after_proxy = matches!(
            segments[..index],
            [.., "proxy" | "absolute"] | [.., "node" | "rnode", _]
        );
        if is_after_proxy && segment.parse::<u16>().is_ok() {
            return Some(&path[length..]);
        }
        length += 1;
    }
    None
}
