//! The store, the scheduler and the HTTP API. Nothing here knows of any data set or model.

mod access;
mod api;
mod blobs;
mod error;
mod home;
mod scheduler;
mod server;
mod status;
mod store;
mod submission;
mod sweeps;
mod writer;

pub use access::{Access, read_only_token};
pub use api::{Route, routes};
pub use home::{Home, HomeLock};
pub use server::{Coordinator, Options};
use sqlx::{Sqlite, SqlitePool, Transaction};
use sweepr_spec::task::Tasks;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::scheduler::{Scheduler, Time};

/// What every request has at hand.
struct App {
    home: Home,
    tasks: Tasks,
    tokens: access::Tokens,
    blobs: blobs::Blobs,
    readers: SqlitePool,
    /// `None` in a process that only reads a home folder that nobody holds.
    writer: Option<writer::Writer>,
    submitting: Mutex<()>,
    querying: Semaphore,
    stopping: CancellationToken,
}

impl App {
    /// One consistent view of the database.
    async fn read(&self) -> Result<Transaction<'static, Sqlite>> {
        Ok(self.readers.begin().await?)
    }

    fn writer(&self) -> Result<&writer::Writer> {
        self.writer.as_ref().ok_or_else(|| Error::Forbidden("the home folder was opened only for reading".to_owned()))
    }

    /// `None` if no scheduler is running.
    async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Scheduler, Time) -> T + Send + 'static,
    ) -> Result<Option<T>> {
        match &self.writer {
            Some(writer) => writer.inspect(look).await.map(Some),
            None => Ok(None),
        }
    }
}
