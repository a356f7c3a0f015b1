//! Giving up a transfer that has stopped moving. One that moves may take any time.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use crate::http::{Error, Result};

pub const STALL_LIMIT: Duration = Duration::from_secs(120);

/// A transfer calls [`Progress::note`] for each piece that it has moved.
#[derive(Clone, Default)]
pub struct Progress(Arc<Notify>);

impl Progress {
    pub fn note(&self) {
        self.0.notify_one();
    }

    pub async fn watch<T>(
        &self,
        limit: Duration,
        transfer: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let stall = async { while tokio::time::timeout(limit, self.0.notified()).await.is_ok() {} };
        tokio::select! {
            biased;
            outcome = transfer => outcome,
            () = stall => Err(Error::Unreachable(format!(
                "a transfer to or from the coordinator has not moved for {} seconds",
                limit.as_secs()
            ))),
        }
    }
}

/// For a step that shows no progress of its own.
pub async fn within_limit<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    Progress::default().watch(STALL_LIMIT, step).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::send;

    #[tokio::test]
    async fn a_request_that_is_never_answered_fails_in_a_way_that_is_retried() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = crate::Endpoint::Fixed {
            url: silent.local_addr().unwrap().to_string(),
            token: String::new(),
        };
        let client = crate::Client::new(endpoint).unwrap();
        let request = client.request(reqwest::Method::GET, &["blobs"]).unwrap();
        let progress = Progress::default();
        let watched = progress.watch(Duration::from_millis(50), send(request));
        let error = watched.await.unwrap_err();
        assert!(error.is_transient() && error.to_string().contains("has not moved"));
    }

    #[tokio::test]
    async fn a_transfer_that_moves_outlasts_the_limit() {
        let progress = Progress::default();
        let transfer = async {
            for _ in 0..30 {
                progress.note();
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            Ok(())
        };
        let watched = progress.watch(Duration::from_millis(50), transfer);
        assert!(watched.await.is_ok());
    }
}
