//! Every command speaks HTTP: to a remote coordinator, to the one that holds the home folder, or to one of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sweepr_client::{Client, Endpoint};
use sweepr_coordinator::{Coordinator, Home, Options};
use sweepr_studies::data::Library;

use crate::location::{Location, LockFor};
use crate::observer::Observer;

/// What a command does with the home folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    /// Reading, where a home folder that does not exist counts as empty.
    Preview,
    Change,
    /// Writing, to a home folder that is made if need be.
    Create,
}

pub struct Connection {
    pub client: Client,
    /// Started for this command alone.
    private: Option<Coordinator>,
    _empty_home: Option<tempfile::TempDir>,
}

impl Location {
    /// Runs `work` with a client, and stops any coordinator that was started for it.
    pub async fn with_client<T>(
        &self,
        purpose: Purpose,
        observer: &dyn Observer,
        work: impl AsyncFnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let connection = Connection::open(self, purpose, observer).await?;
        let outcome = work(&connection).await;
        if let Some(coordinator) = connection.private {
            coordinator.stop().await;
        }
        outcome
    }
}

impl Connection {
    async fn open(location: &Location, purpose: Purpose, observer: &dyn Observer) -> Result<Self> {
        if location.remote_url().is_some() {
            return Self::to_running(location);
        }
        let home = location.home()?;
        if !home.database().exists() && !home.is_held() && purpose != Purpose::Create {
            ensure!(
                purpose == Purpose::Preview,
                "there are no sweeps in {}; start one with `sweepr run FILE`, or set SWEEPR_HOME",
                home.path().display()
            );
            return Self::to_empty_home().await;
        }
        if matches!(purpose, Purpose::Read | Purpose::Preview) {
            let is_held = home.is_held();
            if is_held && location.client()?.health().await.is_ok() {
                return Self::to_running(location);
            }
            match Coordinator::start_reading(&home, private_options()).await {
                Ok(Some(reader)) => return Self::to_private(reader),
                Err(error) if !is_held => return Err(error),
                // A holder that has just started may still be making the database.
                _ => {}
            }
        }
        match location.lock_or_join(LockFor::OneCommand, observer).await? {
            Some(lock) => Self::to_private(Coordinator::start(lock, private_options()).await?),
            None => Self::to_running(location),
        }
    }

    fn to_running(location: &Location) -> Result<Self> {
        Ok(Self {
            client: location.client()?,
            private: None,
            _empty_home: None,
        })
    }

    fn to_private(coordinator: Coordinator) -> Result<Self> {
        let address = coordinator.address();
        let client = Client::new(Endpoint::Fixed {
            url: address.url.clone(),
            token: address.token.clone(),
        })?;
        Ok(Self {
            client,
            private: Some(coordinator),
            _empty_home: None,
        })
    }

    async fn to_empty_home() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let lock = Home::new(folder.path())?
            .try_lock()?
            .context("cannot lock a new folder")?;
        let connection = Self::to_private(Coordinator::start(lock, private_options()).await?)?;
        Ok(Self {
            _empty_home: Some(folder),
            ..connection
        })
    }

    /// Whether a coordinator will still be running when this command has ended.
    pub fn is_lasting(&self) -> bool {
        self.private.is_none()
    }
}

/// For a coordinator that serves one command.
pub(crate) fn private_options() -> Options {
    Options {
        listen: vec!["127.0.0.1:0".into()],
        advertise: None,
        lease: Duration::from_secs(3600),
        token: None,
        tls: None,
        slurm: None,
        tasks: sweepr_studies::tasks(),
        datasets: Arc::new(Library::from_environment()),
        pages: sweepr_dashboard::router,
    }
}
