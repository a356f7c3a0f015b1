//! The state that all pages share, and what a handler gets of it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use sweepr_coordinator::{Access, App, Error};

use crate::cache::Cache;
use crate::drafts::Drafts;
use crate::html::Failure;
use crate::links::sweep_path;
use crate::sweep_frame::SweepFrame;

#[derive(Clone)]
pub struct Site {
    pub app: Arc<App>,
    pub cache: Cache,
    pub drafts: Arc<Drafts>,
}

/// What a handler starts from.
pub struct Context {
    pub app: Arc<App>,
    pub cache: Cache,
    /// What this request may do, as `session::guard` found it.
    pub access: Access,
}

impl Context {
    pub async fn sweep(&self, name: &str, tab: &'static str) -> Result<SweepFrame, Error> {
        let status = self.app.status(name, None).await?;
        let is_finished = status.done() == status.total();
        Ok(SweepFrame {
            last_attempt: if is_finished {
                0
            } else {
                self.app.last_attempt().await?
            },
            // `SWEEP@N` stays in the links.
            path: sweep_path(name),
            name: name.to_owned(),
            ..SweepFrame::new(status, tab)
        })
    }
}

impl FromRequestParts<Site> for Context {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Failure> {
        let mut cache = site.cache.clone();
        cache.is_last_look = site.app.is_ending();
        Ok(Self {
            app: site.app.clone(),
            cache,
            access: *parts.extensions.get().ok_or(Error::Unauthorised)?,
        })
    }
}
