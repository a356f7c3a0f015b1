//! The state that all requests share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use sqlx::{Sqlite, SqlitePool, Transaction};
use sweepr_spec::task::{Datasets, Tasks};
use sweepr_spec::wire::ClusterView;
use tokio::sync::{Mutex, Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::access::Tokens;
use crate::blobs::Blobs;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::scheduler::{Scheduler, Time};
use crate::store::connection;
use crate::writer::Writer;

const QUERIES_AT_ONCE: usize = 4;
/// Each may take gigabytes at its limits.
const REPORTS_AT_ONCE: usize = 2;
const CURVE_PAGES_AT_ONCE: usize = 2;
const BOARDS_AT_ONCE: usize = 2;
/// An open page asks twice within this time, and then fetches the final state.
const LAST_LOOK: Duration = Duration::from_secs(2);

/// What every request has at hand.
pub struct App {
    pub(crate) home: Home,
    pub(super) tasks: Tasks,
    pub(super) datasets: Arc<dyn Datasets>,
    tokens: Tokens,
    pub(crate) blobs: Blobs,
    pub(crate) readers: SqlitePool,
    /// `None` in a process that only reads a home folder that nobody holds.
    pub(crate) writer: Option<Writer>,
    /// Held by a submission, by a round of growth, and by whatever must not meet either.
    pub(super) submitting: Mutex<()>,
    /// Wakes the task that lets revisions grow, while none does.
    pub(super) growth_asked: Notify,
    /// Limits how many of the users' SQL queries run at once.
    pub(super) querying: Semaphore,
    /// The same for tables and figures.
    pub(super) reporting: Arc<Semaphore>,
    /// The same for the dashboard's curves, which should not wait behind a large table.
    pub(super) reading_curves: Arc<Semaphore>,
    pub(super) reading_boards: Semaphore,
    /// When an open page last asked whether the coordinator goes on.
    last_watched: watch::Sender<Option<Instant>>,
    /// Open pages are being given a last look.
    is_ending: AtomicBool,
    pub(crate) stopping: CancellationToken,
    pub(crate) cluster: watch::Sender<ClusterView>,
    pub uses_tls: bool,
}

impl App {
    pub(crate) fn new(
        home: Home,
        token: String,
        tasks: Tasks,
        datasets: Arc<dyn Datasets>,
        writer: Option<Writer>,
        uses_tls: bool,
    ) -> Self {
        Self {
            tokens: Tokens::new(token),
            blobs: Blobs::new(home.blobs()),
            readers: connection::readers(&home),
            cluster: watch::Sender::default(),
            submitting: Mutex::new(()),
            growth_asked: Notify::new(),
            querying: Semaphore::new(QUERIES_AT_ONCE),
            reporting: Arc::new(Semaphore::new(REPORTS_AT_ONCE)),
            reading_curves: Arc::new(Semaphore::new(CURVE_PAGES_AT_ONCE)),
            reading_boards: Semaphore::new(BOARDS_AT_ONCE),
            last_watched: watch::Sender::new(None),
            is_ending: AtomicBool::new(false),
            stopping: CancellationToken::new(),
            uses_tls,
            home,
            tasks,
            datasets,
            writer,
        }
    }

    pub fn tokens(&self) -> &Tokens {
        &self.tokens
    }

    pub fn note_open_page(&self) {
        self.last_watched.send_replace(Some(Instant::now()));
    }

    /// Whether the coordinator is about to stop.
    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Ordering::Relaxed)
    }

    /// Returns at once if no page is open.
    pub(crate) async fn let_pages_catch_up(&self) {
        let last_watched = *self.last_watched.borrow();
        if last_watched.is_some_and(|time| time.elapsed() < 2 * LAST_LOOK) {
            self.is_ending.store(true, Ordering::Relaxed);
            tokio::time::sleep(LAST_LOOK).await;
        }
    }

    /// One consistent view of the database.
    pub(crate) async fn read(&self) -> Result<Transaction<'static, Sqlite>> {
        Ok(self.readers.begin().await?)
    }

    pub(crate) fn writer(&self) -> Result<&Writer> {
        self.writer.as_ref().ok_or_else(|| {
            Error::Forbidden("the home folder was opened only for reading".to_owned())
        })
    }

    /// `None` if no scheduler is running.
    pub(crate) async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Scheduler, Time) -> T + Send + 'static,
    ) -> Result<Option<T>> {
        match &self.writer {
            Some(writer) => writer.inspect(look).await.map(Some),
            None => Ok(None),
        }
    }
}
