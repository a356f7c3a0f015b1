//! Responses that are not JSON.

use std::path::Path;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sweepr_spec::text::{count, shorten};
use sweepr_spec::wire::WARNINGS_HEADER;
use tokio_util::io::ReaderStream;

use crate::error::{Error, Result};

const WARNING_CHARS: usize = 400;
const WARNING_BYTES: usize = 2400;

/// What a job or a user wrote is never a page: a browser saves it, and could not run it even if it did not.
pub struct Download {
    kind: &'static str,
    name: String,
    size: Option<u64>,
    /// Form-encoded.
    warnings: Option<String>,
    body: Body,
}

impl Download {
    pub fn new(kind: &'static str, name: &str, body: impl Into<Body>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            size: None,
            warnings: None,
            body: body.into(),
        }
    }

    /// So that a page can show it in an `<img>`, where no script runs.
    pub fn with_kind(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    /// The name in ASCII for old clients, and where that loses something, also as it is.
    fn disposition(&self) -> String {
        let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && !".-_".contains(c);
        let plain = self.name.replace(is_unsafe, "_");
        let mut text = format!("attachment; filename=\"{plain}\"");
        if plain != self.name {
            text += &format!(
                "; filename*=UTF-8''{}",
                utf8_percent_encode(&self.name, NON_ALPHANUMERIC)
            );
        }
        text
    }

    /// Only the first few, since proxies refuse long headers.
    pub fn with_warnings(mut self, warnings: &[String]) -> Self {
        let mut texts = Vec::new();
        let mut room = WARNING_BYTES;
        for (index, warning) in warnings.iter().enumerate() {
            let text = shorten(warning, WARNING_CHARS);
            if text.len() > room {
                texts.push(format!(
                    "and {}",
                    count(warnings.len() - index, "other warning")
                ));
                break;
            }
            room -= text.len();
            texts.push(text);
        }
        if !texts.is_empty() {
            let pairs: Vec<(&str, String)> =
                texts.into_iter().map(|text| ("warning", text)).collect();
            self.warnings = serde_urlencoded::to_string(pairs).ok();
        }
        self
    }

    pub async fn of_file(path: &Path, name: &str) -> Result<Self> {
        let absent = |error| {
            Error::NotFound(format!(
                "the artifact store cannot open {}: {error}",
                path.display()
            ))
        };
        let file = tokio::fs::File::open(path).await.map_err(absent)?;
        let size = Some(file.metadata().await.map_err(absent)?.len());
        let body = Body::from_stream(ReaderStream::with_capacity(file, 256 << 10));
        Ok(Self {
            size,
            ..Self::new("application/octet-stream", name, body)
        })
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.kind.to_owned()),
            (header::CONTENT_DISPOSITION, self.disposition()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
            (
                header::CONTENT_SECURITY_POLICY,
                "sandbox; default-src 'none'".to_owned(),
            ),
        ];
        let length = self.size.map(|size| [(header::CONTENT_LENGTH, size)]);
        let warnings = self.warnings.map(|text| [(WARNINGS_HEADER, text)]);
        (headers, length, warnings, self.body).into_response()
    }
}
