//! Which job runs where: plain functions of state, event and time. The writer stores the effects.
//!
//! The scheduler holds the jobs that some revision wants and that have no result. A revision that wants a job also
//! wants that job's inputs, so every unfinished input of a job here is here too.

// What the scheduler is made of. None of these knows of `Scheduler`.
mod attempt;
mod effects;
mod holders;
mod job;
mod queues;
mod survey;
mod time;
mod worker;

// What it does. Each adds methods to `Scheduler`.
mod demand;
mod explain;
mod graph;
mod health;
mod leases;
mod locality;

#[cfg(test)]
mod invariants;
#[cfg(test)]
mod simulation;
#[cfg(test)]
pub mod tests;

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use indexmap::IndexMap;
use sweepr_spec::ids::{JobId, LeaseId, WorkerId};

pub use attempt::{Ending, Lease};
pub use effects::Effects;
use holders::Holders;
use job::Job;
pub use job::{Candidate, JobRecord, Shape, Want};
pub use leases::Verdict;
use queues::Queues;
use survey::LauncherState;
pub use survey::{AllocationEvent, Offer, Survey};
pub use time::Time;
use worker::Departure;
pub use worker::Worker;

pub struct Scheduler {
    /// How long a lease lasts unless it is renewed.
    term: Duration,
    jobs: HashMap<JobId, Job>,
    queues: Queues,
    leases: IndexMap<LeaseId, Lease>,
    workers: IndexMap<WorkerId, Worker>,
    /// The latest last.
    departures: VecDeque<Departure>,
    effects: Effects,
    holders: Holders,
    /// Counts lease requests, to tell who has asked since what.
    requests: u64,
    pub launching: LauncherState,
}

impl Scheduler {
    pub fn new(term: Duration) -> Self {
        Self {
            term,
            jobs: HashMap::new(),
            queues: Queues::default(),
            leases: IndexMap::new(),
            workers: IndexMap::new(),
            departures: VecDeque::new(),
            effects: Effects::default(),
            holders: Holders::default(),
            requests: 0,
            launching: LauncherState::default(),
        }
    }

    /// Takes up what was stored. Every lease gets a whole new term, since nobody could renew it meanwhile.
    pub fn restore(
        term: Duration,
        candidates: Vec<Candidate>,
        leases: Vec<Lease>,
        now: Time,
    ) -> Self {
        let mut scheduler = Self::new(term);
        scheduler.want(candidates);
        for mut lease in leases {
            lease.expires = now + term;
            lease.is_restored = true;
            scheduler.open_lease(lease);
        }
        scheduler
    }

    pub fn term(&self) -> Duration {
        self.term
    }

    pub fn take_effects(&mut self) -> Effects {
        std::mem::take(&mut self.effects)
    }

    pub fn leases(&self) -> impl Iterator<Item = &Lease> {
        self.leases.values()
    }

    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        self.workers.values()
    }

    pub fn departures(&self) -> impl Iterator<Item = &Departure> {
        self.departures.iter()
    }

    fn forget_worker(&mut self, id: WorkerId) {
        const MOST_REMEMBERED: usize = 100;
        let Some(worker) = self.workers.shift_remove(&id) else {
            return;
        };
        if self.departures.len() == MOST_REMEMBERED {
            self.departures.pop_front();
        }
        self.departures.push_back(Departure {
            id,
            host: worker.info.host,
            seen: worker.seen,
            took_jobs: worker.takes_jobs,
        });
    }

    /// "cpu", or the GPUs' models where the worker knows them.
    pub fn device_of(&self, lease: &Lease) -> String {
        if lease.share.gpus.is_empty() {
            return "cpu".to_owned();
        }
        let worker = self.workers.get(&lease.worker);
        let mut names = Vec::new();
        for id in &lease.share.gpus {
            match worker.and_then(|worker| worker.gpu_model(id)) {
                Some(model) => names.push(format!("gpu {id} ({model})")),
                None => names.push(format!("gpu {id}")),
            }
        }
        names.join(", ")
    }
}
