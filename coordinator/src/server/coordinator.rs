//! Starting and stopping the writer, the HTTP server and the launcher, in the right order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use sweepr_spec::wire::Address;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::listeners::Listeners;
use super::options::Options;
use crate::access::random_token;
use crate::api;
use crate::blobs::Blobs;
use crate::home::{Home, HomeLock};
use crate::launcher::Launcher;
use crate::operations::App;
use crate::store::connection;
use crate::writer::Writer;

/// For the open requests, and then again for the reading connections.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Coordinator {
    app: Arc<App>,
    address: Address,
    server: JoinHandle<()>,
    /// `None` if it only reads.
    writing: Option<Writing>,
    launcher: Option<JoinHandle<Launcher>>,
    /// Ends the launcher before the rest.
    stopping_launcher: CancellationToken,
}

/// The writer's task, the one that lets revisions grow, and the lock that must outlast it.
struct Writing {
    task: JoinHandle<()>,
    growing: JoinHandle<()>,
    lock: HomeLock,
}

impl Coordinator {
    pub fn start(lock: HomeLock, options: Options) -> BoxFuture<'static, Result<Self>> {
        // Boxed, so that the writer is compiled here and not in the caller's crate, which is optimised less.
        Box::pin(Self::start_writing(lock, options))
    }

    async fn start_writing(lock: HomeLock, options: Options) -> Result<Self> {
        let home = lock.home().clone();
        let listeners = match &options.tls {
            Some((certificates, key)) => {
                Listeners::with_tls(&options.listen, certificates, key).await?
            }
            None => Listeners::plain(&options.listen).await?,
        };
        home.update_reserve();
        let db = connection::open_writer(&home)
            .await
            .map_err(|error| home.mention_full_disk(error))?;
        let blobs = Blobs::new(home.blobs());
        blobs
            .prepare()
            .with_context(|| format!("cannot write to {}", home.blobs().display()))?;
        let token = match &options.token {
            Some(token) => token.clone(),
            None => lock.token()?,
        };
        let (writer, task) =
            Writer::start(db, blobs, options.lease, lock.ownership.clone()).await?;

        let cluster = options.slurm.clone();
        let mut coordinator = Self::serve(listeners, home, token, options, Some(writer))?;
        if let Some(cluster) = cluster {
            let launcher =
                Launcher::new(cluster, coordinator.app.clone(), &coordinator.address).await?;
            let stopping = coordinator.stopping_launcher.clone();
            coordinator.launcher = Some(tokio::spawn(launcher.run(stopping)));
        }
        let growing = tokio::spawn(coordinator.app.clone().keep_growing());
        coordinator.writing = Some(Writing {
            task,
            growing,
            lock,
        });
        Ok(coordinator)
    }

    /// Serves a home folder to this process alone, without holding it. `None` if it has to be held after all.
    pub async fn start_reading(home: &Home, options: Options) -> Result<Option<Self>> {
        if home.is_shared() {
            return Ok(None);
        }
        let is_current = connection::is_current(home)
            .await
            .map_err(|error| home.mention_full_disk(error))?;
        if !is_current {
            return Ok(None);
        }
        let listeners = Listeners::plain(&options.listen).await?;
        Self::serve(listeners, home.clone(), random_token(), options, None).map(Some)
    }

    fn serve(
        listeners: Listeners,
        home: Home,
        token: String,
        options: Options,
        writer: Option<Writer>,
    ) -> Result<Self> {
        let address = listeners.address(token.clone(), options.advertise.as_deref())?;
        let app = Arc::new(App::new(
            home,
            token,
            options.tasks,
            options.datasets,
            writer,
            listeners.uses_tls(),
        ));
        let router = (options.pages)(app.clone()).merge(api::router(app.clone()));
        let server = tokio::spawn(listeners.serve(router, app.stopping.clone()));
        Ok(Self {
            app,
            address,
            server,
            writing: None,
            launcher: None,
            stopping_launcher: CancellationToken::new(),
        })
    }

    /// Leaves its address in the home folder, for workers and other commands.
    pub fn announce(&self) -> Result<()> {
        match &self.writing {
            Some(writing) => writing.lock.publish(&self.address),
            None => Ok(()),
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Cancels the allocations, and stays up until their jobs have saved.
    pub async fn release_allocations(&mut self) {
        if let Some(launcher) = self.stop_launcher().await {
            launcher.release().await;
        }
    }

    async fn stop_launcher(&mut self) -> Option<Launcher> {
        self.stopping_launcher.cancel();
        self.launcher.take()?.await.ok()
    }

    /// Leases stay as they are, and so do allocations while there are jobs for them: the next coordinator on this home
    /// folder takes both up.
    pub async fn stop(mut self) {
        if let Some(launcher) = self.stop_launcher().await {
            let has_pending = self.app.inspect(|scheduler, _| scheduler.has_pending());
            if let Ok(Some(false)) = has_pending.await {
                launcher.release().await;
            }
        }
        self.app.let_pages_catch_up().await;
        self.app.stopping.cancel();
        if timeout(STOP_TIMEOUT, &mut self.server).await.is_err() {
            self.server.abort();
        }
        if let Some(writing) = &mut self.writing
            && timeout(STOP_TIMEOUT, &mut writing.growing).await.is_err()
        {
            writing.growing.abort();
        }
        // The writer closes last, so that it can fold the write-ahead log into the database.
        _ = timeout(STOP_TIMEOUT, self.app.readers.close()).await;
        if let Some(writer) = &self.app.writer
            && let Some(writing) = self.writing
        {
            writer.stop().await;
            _ = writing.task.await;
            drop(writing.lock);
        }
    }
}
