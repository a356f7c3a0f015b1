//! Turns a template or an error into a response.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use sweepr_coordinator::{Access, Error};
use sweepr_spec::SpecError;
use tokio::task::JoinError;

use crate::format::sentence;

pub type Rendered = Result<Html<String>, Failure>;

/// An error that is answered with a page.
pub struct Failure(pub Error);

/// The frame around a page.
pub struct Chrome {
    pub title: String,
    /// The path of the link that is marked in the header.
    pub section: &'static str,
    pub access: Access,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage {
    chrome: Chrome,
    message: String,
}

impl Chrome {
    pub fn new(title: &str, section: &'static str, access: Access) -> Self {
        Self {
            title: title.to_owned(),
            section,
            access,
        }
    }

    pub fn can_write(&self) -> bool {
        self.access == Access::Write
    }

    pub fn is_read_only(&self) -> bool {
        self.access == Access::Read
    }
}

pub fn render(page: impl Template) -> Rendered {
    match page.render() {
        Ok(html) => Ok(Html(html)),
        Err(error) => Err(Failure(Error::Unavailable(error.to_string()))),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<SpecError> for Failure {
    fn from(error: SpecError) -> Self {
        Self(error.into())
    }
}

impl From<JoinError> for Failure {
    fn from(error: JoinError) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = self.0.status();
        let title = status.canonical_reason().unwrap_or("Error");
        let page = FailurePage {
            chrome: Chrome::new(title, "", Access::Open),
            message: sentence(&self.0.to_string()),
        };
        (status, Html(page.render().unwrap_or_default())).into_response()
    }
}
