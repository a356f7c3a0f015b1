//! Starting workers in allocations while jobs wait. The cluster's own queue is the record, so nothing is stored.

mod backend;
mod backends;
mod call;
mod entry;
mod kubernetes;
mod ledger;
mod plan;
mod release;
#[cfg(test)]
mod simulation;
mod slurm;
mod trial;

use std::sync::Arc;
use std::time::{Duration, Instant};

use sweepr_spec::cluster::Cluster;
use sweepr_spec::wire::Address;
use tokio_util::sync::CancellationToken;

use self::backend::Purpose;
use self::backends::Backends;
pub use self::backends::{ClusterOptions, Slurm};
use self::ledger::{Batch, Ledger};
pub use self::trial::{Trial, try_pools};
use crate::App;
use crate::error::Result;
use crate::scheduler::{Survey, Time};
use crate::writer::Event;

/// How soon new jobs are noticed. The cluster is asked only as often as its file says.
const LONGEST_ROUND: Duration = Duration::from_secs(1);

pub struct Launcher {
    app: Arc<App>,
    backends: Backends,
    ledger: Ledger,
    cluster: Cluster,
    started: Instant,
    next_listing: Instant,
}

impl Launcher {
    pub async fn new(
        options: ClusterOptions,
        app: Arc<App>,
        address: &Address,
    ) -> anyhow::Result<Self> {
        let backends = Backends::new(&options, app.home.path(), address).await?;
        let cluster = options.cluster;
        let started = Instant::now();
        let mut launcher = Self {
            app,
            backends,
            ledger: Ledger::new(cluster.pools.clone(), cluster.poll),
            cluster,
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
            let sleep = tokio::time::sleep(self.cluster.poll.min(LONGEST_ROUND));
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
            listing = stopping.run_until_cancelled(self.backends.list()).await;
            self.next_listing = Instant::now() + self.cluster.poll;
        }
        let survey = self.survey().await?;
        let now = self.started.elapsed();
        match listing {
            Some(Ok(listed)) => {
                let log_tail = |id: &str| self.backends.log(id).tail();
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

    /// Gives up at the first allocation that is refused.
    async fn submit(&mut self, batch: Batch, now: Time, stopping: &CancellationToken) {
        for _ in 0..batch.count {
            if stopping.is_cancelled() {
                return;
            }
            let pool = self.ledger.pool(batch.pool);
            match self.backends.submit(pool, Purpose::Worker).await {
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

    async fn cancel(&mut self, ids: &[String]) {
        match self.backends.cancel(ids).await {
            Ok(()) => self.ledger.on_cancelled(ids),
            Err(error) => {
                tracing::warn!("cannot cancel allocations {}: {error:#}", ids.join(", "));
                self.ledger.on_outage(format!("{error:#}"));
            }
        }
    }

    /// Cancels every allocation, and waits until they are gone.
    pub async fn release(self) {
        release::release(&self.backends, &self.cluster, self.ledger.live_ids()).await;
    }
}
