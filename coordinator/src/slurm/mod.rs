//! Starting workers in Slurm allocations while jobs wait. Slurm's own queue is the record, so nothing is stored.

mod commands;
mod ledger;
mod plan;
mod squeue;
mod trial;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use sweepr_spec::cluster::Cluster;
use tokio_util::sync::CancellationToken;

use self::commands::Commands;
use self::ledger::{Batch, Ledger};
pub use self::trial::{Trial, try_pool};
use crate::App;
use crate::error::Result;
use crate::scheduler::{Survey, Time};
use crate::writer::Event;

/// How soon new jobs are noticed. Slurm is asked only as often as the cluster file says.
const LONGEST_ROUND: Duration = Duration::from_secs(1);
/// Slurm itself kills what is left 30 seconds after a cancellation, unless a site allows longer.
const LONGEST_RELEASE: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Slurm {
    pub cluster: Cluster,
    /// The `sweepr` that the nodes run.
    pub program: PathBuf,
}

pub struct Launcher {
    app: Arc<App>,
    commands: Commands,
    ledger: Ledger,
    poll: Duration,
    started: Instant,
    next_listing: Instant,
}

impl Launcher {
    pub async fn new(Slurm { cluster, program }: Slurm, app: Arc<App>) -> anyhow::Result<Self> {
        let commands = Commands::new(program, app.home.path(), &cluster.pools)
            .context("cannot make the folder for Slurm's logs")?;
        let ledger = Ledger::new(cluster.pools, cluster.poll);
        let started = Instant::now();
        let mut launcher = Self {
            app,
            commands,
            ledger,
            poll: cluster.poll,
            started,
            next_listing: started,
        };
        // From now on the scheduler and every command know that workers may come.
        launcher.survey().await?;
        launcher.publish();
        Ok(launcher)
    }

    pub async fn run(mut self, stopping: CancellationToken) -> Self {
        while !stopping.is_cancelled() {
            if let Err(error) = self.round(&stopping).await {
                tracing::debug!("the launcher waits: {error}");
            }
            self.publish();
            let sleep = tokio::time::sleep(self.poll.min(LONGEST_ROUND));
            stopping.run_until_cancelled(sleep).await;
        }
        self
    }

    fn publish(&self) {
        self.app
            .cluster
            .send_replace(self.ledger.view(self.started.elapsed()));
    }

    async fn survey(&mut self) -> Result<Survey> {
        let offers = self.ledger.offers(self.started.elapsed());
        let survey = self
            .app
            .writer()?
            .ask(|reply| Event::Survey(offers, reply))
            .await?;
        self.ledger.on_survey(&survey, self.started.elapsed());
        Ok(survey)
    }

    async fn round(&mut self, stopping: &CancellationToken) -> Result<()> {
        let mut listing = None;
        if self.ledger.needs_listing() && Instant::now() >= self.next_listing {
            listing = stopping.run_until_cancelled(self.commands.list()).await;
            self.next_listing = Instant::now() + self.poll;
        }
        let survey = self.survey().await?;
        let now = self.started.elapsed();
        match listing {
            Some(Ok(listed)) => {
                let log_tail = |id: &str| self.commands.log_tail(id);
                self.ledger.on_listing(listed, &survey, now, log_tail);
            }
            Some(Err(error)) => self.ledger.on_outage(format!("{error:#}")),
            None => {}
        }
        let orders = self.ledger.orders(&survey, now);
        self.cancel(&orders.cancel).await;
        for batch in orders.submit {
            self.submit(batch, now, stopping).await;
        }
        Ok(())
    }

    /// Gives up at the first allocation that Slurm refuses.
    async fn submit(&mut self, batch: Batch, now: Time, stopping: &CancellationToken) {
        for _ in 0..batch.count {
            if stopping.is_cancelled() {
                return;
            }
            let pool = self.ledger.pool(batch.pool);
            match self.commands.submit(pool).await {
                Ok(id) => {
                    tracing::info!("pool {}: submitted allocation {id}", pool.name);
                    self.ledger.on_submitted(batch.pool, id);
                }
                Err(error) => {
                    self.ledger
                        .on_failure(batch.pool, format!("{error:#}"), now);
                    return;
                }
            }
        }
    }

    /// Returns whether Slurm took the order.
    async fn cancel(&mut self, ids: &[String]) -> bool {
        if ids.is_empty() {
            return true;
        }
        if let Err(error) = self.commands.cancel(ids).await {
            tracing::warn!("cannot cancel allocations {}: {error:#}", ids.join(", "));
            self.ledger.on_outage(format!("{error:#}"));
            return false;
        }
        self.ledger.on_cancelled(ids);
        true
    }

    /// Cancels every allocation, and waits until Slurm has let them go.
    pub async fn release(mut self) {
        let start = Instant::now();
        let mut is_cancelled = false;
        while start.elapsed() < LONGEST_RELEASE {
            let listed = self.list_live().await;
            if !is_cancelled {
                let live = listed.clone().unwrap_or_else(|| self.ledger.live_ids());
                is_cancelled = self.cancel(&live).await;
            }
            // Without a list, their end cannot be waited for.
            if is_cancelled && listed.is_none_or(|live| live.is_empty()) {
                return;
            }
            tokio::time::sleep(self.poll.min(2 * LONGEST_ROUND)).await;
        }
        if !is_cancelled {
            tracing::warn!("allocations are left; each ends once its worker has been idle");
        }
    }

    /// The ids of the allocations that have not ended. `None` if Slurm cannot be asked.
    async fn list_live(&self) -> Option<Vec<String>> {
        match self.commands.list().await {
            Ok(mut listed) => {
                listed.retain(|entry| !entry.status.has_ended());
                Some(listed.into_iter().map(|entry| entry.id).collect())
            }
            Err(error) => {
                tracing::warn!("cannot list the allocations: {error:#}");
                None
            }
        }
    }
}
