//! What takes long to compute for a large sweep is computed in the background, while pages show the last result.

use std::any::Any;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use sweepr_coordinator::{Error, Result};
use tokio::sync::watch;

/// How long a page waits for a new result.
const MAX_WAIT: Duration = Duration::from_millis(120);
/// The same when there is no earlier one to show.
const FIRST_WAIT: Duration = Duration::from_millis(1500);
/// An open page asks again within this time.
const MAX_POLL_GAP: Duration = Duration::from_secs(6);
/// How long a result that nobody looks at keeps its memory.
const MAX_UNUSED: Duration = Duration::from_secs(120);

type Outcome = std::result::Result<Arc<dyn Any + Send + Sync>, Arc<Error>>;
type Entries = HashMap<String, Entry>;

#[derive(Clone)]
pub struct Cache {
    entries: Arc<Mutex<Entries>>,
    /// The page will not be fetched again, so it waits for a result that is up to date.
    pub is_last_look: bool,
}

struct Entry {
    outcome: watch::Sender<Option<Outcome>>,
    /// Of the inputs from which the outcome was, or is being, computed. `None` at first, and after a failure.
    inputs_hash: Option<u64>,
    state: State,
    last_used: Instant,
}

enum State {
    Computing,
    Idle {
        /// It is not computed again before this.
        next_start: Instant,
    },
}

impl Entry {
    fn new(now: Instant) -> Self {
        Self {
            outcome: watch::Sender::new(None),
            inputs_hash: None,
            state: State::Idle { next_start: now },
            last_used: now,
        }
    }

    fn is_due(&self, inputs_hash: u64, now: Instant, is_urgent: bool) -> bool {
        match self.state {
            State::Computing => false,
            State::Idle { next_start } => {
                self.inputs_hash != Some(inputs_hash) && (is_urgent || next_start <= now)
            }
        }
    }
}

impl Cache {
    pub fn new() -> Self {
        let entries = Arc::default();
        tokio::spawn(Self::evict_unused(Arc::downgrade(&entries)));
        Self::of(entries)
    }

    fn of(entries: Arc<Mutex<Entries>>) -> Self {
        Self {
            entries,
            is_last_look: false,
        }
    }

    /// Runs until the cache is dropped.
    async fn evict_unused(entries: Weak<Mutex<Entries>>) {
        while let Some(cache) = entries.upgrade().map(Self::of) {
            cache
                .entries()
                .retain(|_, entry| entry.last_used.elapsed() < MAX_UNUSED);
            drop(cache);
            tokio::time::sleep(MAX_UNUSED / 4).await;
        }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The newest result for `key`, or `None` while the first is on its way. It is made anew when `inputs` change.
    pub async fn get<T: Send + Sync + 'static>(
        &self,
        key: String,
        inputs: impl Hash,
        make: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Option<Arc<T>>> {
        self.get_within(MAX_WAIT, key, inputs, make).await
    }

    /// The same, for a page that is nothing without it, and so would rather wait a little for the first.
    pub async fn get_patiently<T: Send + Sync + 'static>(
        &self,
        key: String,
        inputs: impl Hash,
        make: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Option<Arc<T>>> {
        self.get_within(FIRST_WAIT, key, inputs, make).await
    }

    async fn get_within<T: Send + Sync + 'static>(
        &self,
        first_wait: Duration,
        key: String,
        inputs: impl Hash,
        make: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Option<Arc<T>>> {
        let mut hasher = DefaultHasher::new();
        inputs.hash(&mut hasher);
        let inputs_hash = hasher.finish();
        let now = Instant::now();

        let mut outcome;
        let is_computing;
        let is_urgent;
        // The lock must be given up before the wait.
        {
            let mut entries = self.entries();
            let entry = entries
                .entry(key.clone())
                .or_insert_with(|| Entry::new(now));
            // What was shown a while ago may be far out of date, and a download is not fetched again.
            is_urgent = self.is_last_look || now - entry.last_used > MAX_POLL_GAP;
            entry.last_used = now;
            outcome = entry.outcome.subscribe();
            if entry.is_due(inputs_hash, now, is_urgent) {
                entry.inputs_hash = Some(inputs_hash);
                entry.state = State::Computing;
                tokio::spawn(self.clone().compute(key, make));
            }
            is_computing = matches!(entry.state, State::Computing);
        }
        if is_computing {
            let is_first = is_urgent || outcome.borrow().is_none();
            let wait = if is_first { first_wait } else { MAX_WAIT };
            let wait = if self.is_last_look { FIRST_WAIT } else { wait };
            // If the new result is not in by then, the last one will do.
            let _ = tokio::time::timeout(wait, outcome.changed()).await;
        }

        let newest = outcome.borrow().clone();
        match newest {
            Some(Ok(value)) => Ok(value.downcast().ok()),
            Some(Err(error)) => Err(copy_of(&error)),
            None => Ok(None),
        }
    }

    async fn compute<T: Send + Sync + 'static>(
        self,
        key: String,
        make: impl Future<Output = Result<T>>,
    ) {
        let start = Instant::now();
        let outcome: Outcome = match make.await {
            Ok(value) => Ok(Arc::new(value)),
            Err(error) => Err(Arc::new(error)),
        };
        if let Some(entry) = self.entries().get_mut(&key) {
            // An open page may take a fifth of one core at most.
            let took = start.elapsed();
            let pause = if took > MAX_WAIT {
                4 * took
            } else {
                Duration::ZERO
            };
            entry.state = State::Idle {
                next_start: Instant::now() + pause,
            };
            if outcome.is_err() {
                entry.inputs_hash = None;
            }
            entry.outcome.send_replace(Some(outcome));
        }
    }
}

/// A fault of the coordinator's must not pass for one in the request.
fn copy_of(error: &Error) -> Error {
    let message = error.to_string();
    match error {
        Error::Invalid(_) => Error::Invalid(message),
        Error::NotFound(_) => Error::NotFound(message),
        _ => Error::Unavailable(message),
    }
}
