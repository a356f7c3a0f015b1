//! Requests to the coordinator that outlast its restart, or a cut network.

use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use sweepr_client::{Client, Error, Result};
use tokio_util::sync::CancellationToken;

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_factor(2.0)
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();
/// How long a worker that is stopping keeps trying to hand its jobs back.
const RETRY_LIMIT_WHEN_STOPPING: Duration = Duration::from_secs(15);

pub struct Connection {
    pub client: Client,
    /// Cancelled once the worker is to stop.
    pub stopping: CancellationToken,
}

impl Connection {
    /// Repeats a request for as long as it fails in a way that may pass.
    pub async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T> {
        let mut stopping_since = None;
        let should_retry = |error: &Error| {
            if !error.is_transient() {
                return false;
            }
            if !self.stopping.is_cancelled() {
                return true;
            }
            stopping_since.get_or_insert_with(Instant::now).elapsed() <= RETRY_LIMIT_WHEN_STOPPING
        };
        let mut has_warned = false;
        let warn_once = |error: &Error, _pause: Duration| {
            // The worker's loop already says when the coordinator cannot be reached at all.
            if matches!(error, Error::Refused { .. }) && !has_warned {
                has_warned = true;
                tracing::warn!(
                    "the coordinator says: {error}; nothing is lost, and the worker keeps trying"
                );
            }
        };
        request
            .retry(BACKOFF)
            .when(should_retry)
            .notify(warn_once)
            .await
    }
}
