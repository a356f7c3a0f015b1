//! What the launcher knows of its allocations, and what it decides: plain functions of state, event and time.

mod allocation;
mod pool;
#[cfg(test)]
mod tests;

use std::time::Duration;

use indexmap::IndexMap;
use sweepr_spec::cluster::{Pool, pools_for};
use sweepr_spec::resources::Capacity;
use sweepr_spec::wire::{ClusterView, PoolView};

use self::allocation::{Allocation, Origin, Work};
use self::pool::{FAILURES_BEFORE_PAUSE, PoolState};
use super::entry::{Outlook, QueueEntry, Status};
use super::plan::{Supply, allocations_needed};
use crate::scheduler::{AllocationEvent, Offer, Survey, Time};

const ENDED_KEPT: usize = 50;

pub struct Ledger {
    /// In the cluster file's order. A pool is known by its index here.
    pools: Vec<PoolState>,
    /// By id, the oldest first.
    allocations: IndexMap<String, Allocation>,
    poll: Duration,
    outage: Option<Outage>,
    has_listed: bool,
}

/// Why the cluster could not be asked, and how often in a row.
struct Outage {
    message: String,
    times: u32,
}

/// What the launcher is to tell the cluster.
#[derive(Debug, Default, PartialEq)]
pub struct Orders {
    pub submit: Vec<Batch>,
    /// Allocations' ids.
    pub cancel: Vec<String>,
}

/// So many new allocations in one pool.
#[derive(Debug, PartialEq)]
pub struct Batch {
    pub pool: usize,
    pub count: usize,
}

// Looking things up.
impl Ledger {
    pub fn new(pools: Vec<Pool>, poll: Duration) -> Self {
        Self {
            pools: pools.into_iter().map(PoolState::new).collect(),
            allocations: IndexMap::new(),
            poll,
            outage: None,
            has_listed: false,
        }
    }

    pub fn pool(&self, index: usize) -> &Pool {
        &self.pools[index].config
    }

    /// `None` if the allocation's pool is no longer in the cluster file.
    fn pool_of(&self, id: &str) -> Option<usize> {
        let name = &self.allocations[id].entry.pool;
        self.pools.iter().position(|pool| pool.config.name == *name)
    }

    fn capacities(&self) -> Vec<Capacity> {
        self.pools
            .iter()
            .map(|pool| pool.config.capacity())
            .collect()
    }

    fn live(&self) -> impl DoubleEndedIterator<Item = &Allocation> {
        self.allocations
            .values()
            .filter(|allocation| !allocation.has_ended())
    }

    fn live_in<'a>(&'a self, pool: &'a Pool) -> impl DoubleEndedIterator<Item = &'a Allocation> {
        self.live()
            .filter(|allocation| allocation.entry.pool == pool.name)
    }

    fn starting_in<'a>(
        &'a self,
        pool: &'a Pool,
    ) -> impl DoubleEndedIterator<Item = &'a Allocation> {
        self.live_in(pool)
            .filter(|allocation| allocation.is_starting())
    }

    pub fn live_ids(&self) -> Vec<String> {
        self.live()
            .map(|allocation| allocation.entry.id.clone())
            .collect()
    }
}

// Events.
impl Ledger {
    pub fn on_survey(&mut self, survey: &Survey, now: Time) {
        let capacities = self.capacities();
        for wanted in &survey.asked_again {
            for pool in pools_for(wanted, capacities.iter()) {
                self.pools[pool].clear_failures();
            }
        }
        for (id, allocation) in &mut self.allocations {
            if survey.connected.contains(id) {
                allocation.has_connected = true;
            }
        }
        for (id, event) in &survey.events {
            self.on_allocation_event(id, event, now);
        }
    }

    fn on_allocation_event(&mut self, id: &str, event: &AllocationEvent, now: Time) {
        let Some(allocation) = self.allocations.get_mut(id) else {
            return;
        };
        // Whatever the event, it shows that the worker got a job.
        allocation.work = allocation.work.max(Work::RanJob);
        match event {
            AllocationEvent::TookJob => {}
            AllocationEvent::Delivered => {
                if allocation.work != Work::Delivered {
                    allocation.work = Work::Delivered;
                    self.clear_failures_in_pool_of(id);
                }
            }
            AllocationEvent::Suspended(cause) => self.count_fault(id, cause.clone(), now),
        }
    }

    /// A failed listing does not mean that anything has ended.
    pub fn on_outage(&mut self, message: String) {
        let times = match &self.outage {
            Some(outage) => outage.times + 1,
            None => 1,
        };
        self.outage = Some(Outage { message, times });
    }

    /// `survey` is from after the listing, so it knows of all that an ended allocation has done.
    /// `log_tail` gives the end of an allocation's log.
    pub fn on_listing(
        &mut self,
        listed: Vec<QueueEntry>,
        survey: &Survey,
        now: Time,
        log_tail: impl Fn(&str) -> String,
    ) {
        for id in self.update_allocations(listed) {
            let allocation = &self.allocations[&id];
            let reason = allocation.entry.reason.clone();
            if allocation.entry.outlook == Outlook::OutOfMemory {
                self.count_fault(&id, format!("{reason}; give the pool more `memory`"), now);
            } else if allocation.work == Work::Delivered && allocation.fault.is_none() {
                // A limit on submitted jobs may have been what refused further ones.
                self.clear_failures_in_pool_of(&id);
            } else if allocation.may_have_failed_to_start() && self.had_jobs_waiting(&id, survey) {
                let mut fault = format!("ended without running a job: {}", log_tail(&id));
                if !reason.is_empty() {
                    fault += &format!("; {reason}");
                }
                self.count_fault(&id, fault, now);
            }
        }
        for id in self.live_ids() {
            self.weigh_reason_of(&id, now);
        }
        self.drop_oldest_ended();
        self.has_listed = true;
        self.outage = None;
    }

    fn weigh_reason_of(&mut self, id: &str, now: Time) {
        let Some(pool) = self.pool_of(id) else {
            return;
        };
        let allocation = &mut self.allocations[id];
        let is_hopeless = allocation.weigh_reason(now);
        let entry = &allocation.entry;
        if is_hopeless {
            let fault = format!(
                "{} will never start it: {}",
                self.pools[pool].config.system(),
                entry.reason
            );
            self.count_fault(id, fault, now);
        } else if entry.outlook != Outlook::Ordinary {
            self.pools[pool].warn_of_wait(&entry.reason, now);
        }
    }

    /// Takes in what the cluster has listed. Returns the ids of the allocations that have ended since the last time.
    fn update_allocations(&mut self, listed: Vec<QueueEntry>) -> Vec<String> {
        let mut listed: IndexMap<String, QueueEntry> = listed
            .into_iter()
            .map(|entry| (entry.id.clone(), entry))
            .collect();
        let mut ended = Vec::new();
        for (id, allocation) in &mut self.allocations {
            let entry = listed.shift_remove(id);
            if allocation.has_ended() {
                continue;
            }
            match entry {
                Some(entry) => allocation.entry = entry,
                None => {
                    let mut pools = self.pools.iter().map(|pool| &pool.config);
                    let pool = pools.find(|pool| pool.name == allocation.entry.pool);
                    allocation.on_unlisted(pool.is_some_and(|pool| pool.kubernetes.is_some()));
                }
            }
            if allocation.has_ended() {
                ended.push(id.clone());
            }
        }
        for (id, entry) in listed {
            if !entry.status.has_ended() {
                let allocation = Allocation::new(entry, Origin::Found);
                self.allocations.insert(id, allocation);
            }
        }
        ended
    }

    /// Whether jobs wait for the allocation's pool. One that came after others had taken the jobs has done no wrong.
    fn had_jobs_waiting(&self, id: &str, survey: &Survey) -> bool {
        let Some(pool) = self.pool_of(id) else {
            return false;
        };
        let capacities = self.capacities();
        survey
            .demand
            .iter()
            .any(|(wanted, _)| pools_for(wanted, capacities.iter()).contains(&pool))
    }

    fn drop_oldest_ended(&mut self) {
        let ended = self.allocations.len() - self.live().count();
        let mut surplus = ended.saturating_sub(ENDED_KEPT);
        self.allocations.retain(|_, allocation| {
            if allocation.has_ended() && surplus > 0 {
                surplus -= 1;
                return false;
            }
            true
        });
    }

    pub fn on_submitted(&mut self, pool: usize, id: String) {
        let entry = QueueEntry::new(id.clone(), self.pool(pool).name.clone(), Status::Pending);
        let allocation = Allocation::new(entry, Origin::Submitted);
        self.allocations.insert(id, allocation);
    }

    pub fn on_cancelled(&mut self, ids: &[String]) {
        for id in ids {
            if let Some(allocation) = self.allocations.get_mut(id) {
                allocation.is_cancelled = true;
            }
        }
    }

    pub fn on_failure(&mut self, pool: usize, message: String, now: Time) {
        let pool = &mut self.pools[pool];
        tracing::warn!("pool {}: {message}", pool.config.name);
        pool.count_failure(message, self.poll, now);
        // A submission that timed out may have got through.
        self.has_listed = false;
    }

    /// Counts a failure against the allocation's pool, once for each allocation.
    fn count_fault(&mut self, id: &str, fault: String, now: Time) {
        if self.allocations[id].fault.is_none()
            && let Some(pool) = self.pool_of(id)
        {
            self.on_failure(pool, format!("allocation {id}: {fault}"), now);
            self.allocations[id].fault = Some(fault);
        }
    }

    fn clear_failures_in_pool_of(&mut self, id: &str) {
        if let Some(pool) = self.pool_of(id) {
            self.pools[pool].clear_failures();
        }
    }
}

// Decisions, and what others are told.
impl Ledger {
    /// A launcher with no allocation leaves the cluster alone.
    pub fn needs_listing(&self) -> bool {
        !self.has_listed || self.outage.is_some() || self.live().next().is_some()
    }

    fn supplies(&self, now: Time) -> Vec<Supply> {
        let mut supplies = Vec::new();
        for pool in &self.pools {
            let live = self.live_in(&pool.config).count();
            let starting = self.starting_in(&pool.config).count();
            supplies.push(Supply {
                capacity: pool.config.capacity(),
                most: pool.most_starting(live, starting, now),
            });
        }
        supplies
    }

    pub fn orders(&self, survey: &Survey, now: Time) -> Orders {
        let mut orders = Orders::default();
        if !self.has_listed || self.outage.is_some() {
            return orders;
        }
        let needed_by_pool = allocations_needed(&survey.demand, &self.supplies(now));
        for (index, needed) in needed_by_pool.into_iter().enumerate() {
            let pool = self.pool(index);
            let starting = self.starting_in(pool).count();
            if needed > starting {
                orders.submit.push(Batch {
                    pool: index,
                    count: needed - starting,
                });
                continue;
            }
            // The newest have waited least. One that runs already is left to find itself idle.
            let pending = self
                .starting_in(pool)
                .filter(|allocation| allocation.is_pending())
                .filter(|allocation| !allocation.may_be_running_unseen());
            for allocation in pending.rev().take(starting - needed) {
                orders.cancel.push(allocation.entry.id.clone());
            }
        }
        for allocation in self.live() {
            let id = &allocation.entry.id;
            let is_useless = allocation.fault.is_some() || self.pool_of(id).is_none();
            if is_useless && allocation.is_pending() && !allocation.is_cancelled {
                orders.cancel.push(id.clone());
            }
        }
        orders
    }

    pub fn offers(&self, now: Time) -> Vec<Offer> {
        let mut offers = Vec::new();
        for pool in &self.pools {
            offers.push(Offer {
                name: pool.config.name.clone(),
                capacity: pool.config.capacity(),
                trouble: self.trouble_of(pool, now),
            });
        }
        offers
    }

    /// Why no worker is to be expected from the pool.
    fn trouble_of(&self, pool: &PoolState, now: Time) -> Option<String> {
        if let Some(message) = pool.pause_message(now)
            && self.live_in(&pool.config).next().is_none()
        {
            return Some(message);
        }
        // A controller that is away for a while is waited for, unless it has never been heard from.
        if let Some(outage) = &self.outage
            && outage.times >= FAILURES_BEFORE_PAUSE
            && self.allocations.is_empty()
        {
            return Some(outage.message.clone());
        }
        None
    }

    pub fn view(&self, now: Time) -> ClusterView {
        let mut pools = Vec::new();
        for pool in &self.pools {
            pools.push(PoolView {
                name: pool.config.name.clone(),
                capacity: pool.config.capacity(),
                allocations: self.live_in(&pool.config).count(),
                max_allocations: pool.config.max_allocations,
                paused: pool.pause_message(now),
            });
        }
        let newest_first = self.allocations.values().rev();
        let mut allocations: Vec<_> = newest_first.map(Allocation::view).collect();
        allocations.sort_by_key(|view| view.has_ended);
        ClusterView {
            pools,
            allocations,
            trouble: self.outage.as_ref().map(|outage| outage.message.clone()),
        }
    }
}
