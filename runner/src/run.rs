//! A coordinator, a worker and a submission in one process, until the sweep has ended.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sweepr_client::{Client, Draft};
use sweepr_coordinator::Coordinator;
use sweepr_spec::wire::{Format, Receipt, SweepStatus};

use crate::follow::{GiveUp, follow};
use crate::interruption::Interruption;
use crate::location::{Location, LockFor};
use crate::machine::{self, Machine};
use crate::observer::Observer;
use crate::outcome::{Ending, Outcome};
use crate::serve::ServeOptions;
use crate::submit;

pub struct RunOptions {
    /// Other home folders to take results from.
    pub reuse: Vec<PathBuf>,
    pub machine: Machine,
    pub serve: ServeOptions,
    /// Of the tables.
    pub format: Format,
}

impl RunOptions {
    /// Before anything is stored.
    fn check(&self) -> Result<()> {
        submit::check_homes(&self.reuse)?;
        self.machine.devices.capacity()?;
        self.serve.read_cluster()?;
        Ok(())
    }

    /// A login node is not for computing, unless the user says so.
    fn works_here(&self) -> bool {
        let devices = &self.machine.devices;
        self.serve.cluster.is_none() || devices.cpus.is_some() || devices.gpus.is_some()
    }

    fn uses_slurm(&self) -> bool {
        let Ok(Some(options)) = self.serve.read_cluster() else {
            return false;
        };
        options
            .cluster
            .pools
            .iter()
            .any(|pool| pool.kubernetes.is_none())
    }

    fn give_up(&self) -> GiveUp {
        if !self.works_here() {
            GiveUp::AtOnce
        } else if self.serve.cluster.is_none() && self.serve.listen.is_some() {
            // A worker that fits may yet come from elsewhere.
            GiveUp::Never
        } else {
            GiveUp::OnceThereIsAWorker
        }
    }
}

struct Run<'a> {
    location: &'a Location,
    options: &'a RunOptions,
    interruption: &'a Interruption,
    observer: &'a dyn Observer,
    client: Client,
}

pub async fn run(
    location: &Location,
    draft: Draft,
    options: &RunOptions,
    interruption: &Interruption,
    observer: &dyn Observer,
) -> Result<Ending> {
    options.check()?;
    let run = Run {
        location,
        options,
        interruption,
        observer,
        client: location.client()?,
    };
    let has_cluster = options.serve.cluster.is_some();
    if location.remote_url().is_some() {
        ensure!(
            !has_cluster,
            "--cluster belongs to the coordinator, which SWEEPR_URL says is elsewhere; use `sweepr submit`"
        );
        return run.submit_and_finish(draft).await;
    }

    let locking = location.lock_or_join(LockFor::Serving, observer);
    let Some(lock) = interruption.token.run_until_cancelled(locking).await else {
        return Ok(Ending::Interrupted);
    };
    let mut coordinator = None;
    if let Some(lock) = lock? {
        coordinator = Some(options.serve.start(location, lock).await?);
    } else if has_cluster {
        observer.say(
            "another coordinator is running on this home folder, so its pools count until it ends",
        );
    }
    let ending = tokio::select! {
        ending = run.submit_and_finish(draft) => ending,
        Err(error) = run.stand_by(&mut coordinator) => Err(error),
    };
    if let Some(coordinator) = coordinator {
        options
            .serve
            .stop(coordinator, interruption, observer)
            .await;
    }
    ending
}

impl Run<'_> {
    /// A run that joined another's coordinator takes over when that one ends.
    async fn stand_by(&self, coordinator: &mut Option<Coordinator>) -> Result<()> {
        while coordinator.is_none() {
            let home = self.location.home()?;
            tokio::time::sleep(Duration::from_millis(if home.is_shared() {
                2000
            } else {
                100
            }))
            .await;
            if let Some(lock) = home.try_lock()? {
                *coordinator = Some(self.options.serve.start(self.location, lock).await?);
            }
        }
        Ok(())
    }

    async fn submit_and_finish(&self, mut draft: Draft) -> Result<Ending> {
        let started = Instant::now();
        let sending = async {
            // Slurm's nodes share this cache, but may have no network.
            if draft.uses_tasks && self.options.uses_slurm() {
                _ = machine::obtain_trainer(self.observer).await;
            }
            submit::send(&self.client, &mut draft, &self.options.reuse, self.observer).await
        };
        let Some(receipt) = self.interruption.token.run_until_cancelled(sending).await else {
            return Ok(Ending::Interrupted);
        };
        let receipt = receipt?;
        if submit::has_jobs_to_run(&receipt) {
            let address = self.client.address()?;
            let link = sweepr_dashboard::sign_in_link(
                &address.public_url,
                &address.token,
                Some(&receipt.sweep),
            );
            self.observer.say(&format!("dashboard: {link}"));
        }

        let preparing = self.worker_options(&draft, &receipt);
        let status = match self.interruption.token.run_until_cancelled(preparing).await {
            Some(worker) => self.work_and_follow(worker?, &receipt).await?,
            None => None,
        };
        let Some(status) = status else {
            self.observer
                .say("stopped; the same command goes on from here");
            return Ok(Ending::Interrupted);
        };
        let outcome =
            Outcome::fetch(&self.client, status, started.elapsed(), self.options.format).await?;
        self.observer.finished(&outcome)?;
        outcome.into_ending()
    }

    async fn worker_options(
        &self,
        draft: &Draft,
        receipt: &Receipt,
    ) -> Result<sweepr_worker::Options> {
        let mut trainer = None;
        if draft.uses_tasks && (receipt.is_growing || receipt.done < receipt.jobs) {
            match machine::obtain_trainer(self.observer).await {
                Ok(found) => trainer = Some(found),
                Err(error) => self.observer.say(&format!("{error:#}")),
            }
        }
        let folder = self.location.home()?.path().join("work");
        let mut worker = self.options.machine.worker_options(folder, trainer)?;
        worker.only_revision = Some(receipt.revision_id);
        Ok(worker)
    }

    /// Whichever of the two ends first stops the other. `None` if it was interrupted.
    async fn work_and_follow(
        &self,
        worker: sweepr_worker::Options,
        receipt: &Receipt,
    ) -> Result<Option<SweepStatus>> {
        let works_here = self.options.works_here();
        let stop = self.interruption.token.child_token();
        let working = async {
            if !works_here {
                return Ok(());
            }
            let worked = sweepr_worker::run(self.client.clone(), worker, stop.clone()).await;
            stop.cancel();
            worked
        };
        let following = async {
            let status = stop
                .run_until_cancelled(follow(
                    &self.client,
                    receipt,
                    self.options.give_up(),
                    self.observer,
                ))
                .await;
            if self.interruption.token.is_cancelled() && works_here {
                self.observer.say(
                    "stopping: jobs are saving their checkpoints (Ctrl-C again ends them at once)",
                );
            }
            stop.cancel();
            status
        };
        let (worked, status) = tokio::join!(working, following);
        worked?;
        status.transpose()
    }
}
