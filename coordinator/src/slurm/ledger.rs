//! What the launcher knows of its allocations, and what it decides: plain functions of state, event and time.

use std::time::Duration;

use indexmap::IndexMap;
use sweepr_spec::cluster::Pool;
use sweepr_spec::text::duration;
use sweepr_spec::wire::{AllocationView, ClusterView, PoolView};

use super::plan::{Supply, allocations_needed, pools_for};
use crate::scheduler::{Offer, Survey, Time};

const FAILURES_BEFORE_PAUSE: u32 = 3;
/// Each further failure doubles it.
const FIRST_PAUSE: Duration = Duration::from_secs(15 * 60);
const ENDED_KEPT: usize = 50;

pub struct Ledger {
    pools: Vec<(Pool, Health)>,
    /// By id, the oldest first.
    allocations: IndexMap<String, Allocation>,
    poll: Duration,
    /// Why Slurm could not be asked, and how often in a row.
    outage: Option<(String, u32)>,
    has_listed: bool,
}

#[derive(Default)]
struct Health {
    failures: u32,
    last_failure: String,
    not_before: Time,
}

#[derive(Default)]
struct Allocation {
    view: AllocationView,
    has_connected: bool,
    /// It has run a job, or was cancelled from here, or is from an earlier coordinator: its end is no failure.
    is_blameless: bool,
    is_cancelled: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Orders {
    /// Pools, and how many of each.
    pub submit: Vec<(usize, usize)>,
    pub cancel: Vec<String>,
}

impl Ledger {
    pub fn new(pools: Vec<Pool>, poll: Duration) -> Self {
        let pools = pools.into_iter().map(|pool| (pool, Health::default())).collect();
        Self { pools, allocations: IndexMap::new(), poll, outage: None, has_listed: false }
    }

    pub fn pool(&self, index: usize) -> &Pool {
        &self.pools[index].0
    }

    fn live(&self) -> impl DoubleEndedIterator<Item = &Allocation> {
        self.allocations.values().filter(|allocation| !allocation.view.has_ended)
    }

    fn live_in<'a>(&'a self, pool: &'a Pool) -> impl DoubleEndedIterator<Item = &'a Allocation> {
        self.live().filter(|allocation| allocation.view.pool == pool.name)
    }

    pub fn live_ids(&self) -> Vec<String> {
        self.live().map(|allocation| allocation.view.id.clone()).collect()
    }

    /// A launcher with nothing in Slurm leaves its controller alone.
    pub fn needs_listing(&self) -> bool {
        !self.has_listed || self.outage.is_some() || self.live().next().is_some()
    }

    pub fn on_survey(&mut self, survey: &Survey) {
        if survey.was_asked_again {
            self.pools.iter_mut().for_each(|(_, health)| *health = Health::default());
        }
        for (id, allocation) in &mut self.allocations {
            allocation.has_connected |= survey.connected.contains(id);
            if survey.fruitful.contains(id) && !std::mem::replace(&mut allocation.is_blameless, true) {
                let own = self.pools.iter_mut().filter(|(pool, _)| pool.name == allocation.view.pool);
                own.for_each(|(_, health)| *health = Health::default());
            }
        }
    }

    /// A failed `squeue` does not mean that anything has ended.
    pub fn on_outage(&mut self, message: String) {
        self.outage = Some((message, self.outage.take().map_or(1, |(_, times)| times + 1)));
    }

    /// `survey` is from after the listing, so it knows of all that an ended allocation has done.
    pub fn on_listing(
        &mut self,
        listed: Vec<AllocationView>,
        survey: &Survey,
        now: Time,
        last_words: impl Fn(&str) -> String,
    ) {
        let mut listed: IndexMap<String, AllocationView> =
            listed.into_iter().map(|view| (view.id.clone(), view)).collect();
        let mut fruitless = Vec::new();
        for (id, allocation) in &mut self.allocations {
            let view = listed.shift_remove(id);
            if !allocation.view.has_ended {
                let forgotten =
                    || AllocationView { state: "ended".to_owned(), has_ended: true, ..allocation.view.clone() };
                allocation.view = view.unwrap_or_else(forgotten);
                fruitless.extend((allocation.view.has_ended && !allocation.is_blameless).then(|| id.clone()));
            }
        }
        let found = listed.into_iter().filter(|(_, view)| !view.has_ended);
        self.allocations
            .extend(found.map(|(id, view)| (id, Allocation { view, is_blameless: true, ..Allocation::default() })));
        let supplies = self.supplies(now);
        for id in fruitless {
            let view = &mut self.allocations[&id].view;
            // One that came after others had taken the jobs has done no wrong.
            let is_wanted =
                |pool: &usize| survey.demand.iter().any(|(wanted, _)| pools_for(wanted, &supplies).contains(pool));
            if let Some(pool) = self.pools.iter().position(|(pool, _)| pool.name == view.pool).filter(is_wanted) {
                view.note = format!("ended without running a job: {}", last_words(&id));
                let message = format!("allocation {id} ({}) {}", view.state, view.note);
                self.on_failure(pool, message, now);
            }
        }
        let mut surplus = (self.allocations.len() - self.live().count()).saturating_sub(ENDED_KEPT);
        self.allocations
            .retain(|_, one| !one.view.has_ended || surplus.checked_sub(1).map(|fewer| surplus = fewer).is_none());
        (self.has_listed, self.outage) = (true, None);
    }

    pub fn on_submitted(&mut self, pool: usize, id: String) {
        let view = AllocationView {
            id: id.clone(),
            pool: self.pool(pool).name.clone(),
            state: "pending".to_owned(),
            ..Default::default()
        };
        self.allocations.insert(id, Allocation { view, ..Allocation::default() });
    }

    pub fn on_cancelled(&mut self, ids: &[String]) {
        for (_, allocation) in self.allocations.iter_mut().filter(|(id, _)| ids.contains(id)) {
            (allocation.is_cancelled, allocation.is_blameless) = (true, true);
        }
    }

    pub fn on_failure(&mut self, pool: usize, message: String, now: Time) {
        let (pool, health) = &mut self.pools[pool];
        tracing::warn!("pool {}: {message}", pool.name);
        // Allocations that were submitted together fail together, which is no news.
        if health.failures < FAILURES_BEFORE_PAUSE || now >= health.not_before {
            health.failures += 1;
            let pause =
                health.failures.checked_sub(FAILURES_BEFORE_PAUSE).map(|further| FIRST_PAUSE * (1 << further.min(6)));
            health.not_before = now + pause.unwrap_or(self.poll);
        }
        health.last_failure = message;
        // An `sbatch` that timed out may have got through.
        self.has_listed = false;
    }

    fn starting<'a>(&'a self, pool: &'a Pool) -> impl DoubleEndedIterator<Item = &'a Allocation> {
        self.live_in(pool).filter(|one| !one.has_connected && !one.is_cancelled && one.view.state != "completing")
    }

    fn supplies(&self, now: Time) -> Vec<Supply> {
        let supply = |(pool, health): &(Pool, Health)| {
            let unused = pool.max_allocations.saturating_sub(self.live_in(pool).count());
            // After failures, one at a time shows whether they are over.
            let further =
                if now < health.not_before { 0 } else { unused.min(if health.failures > 0 { 1 } else { unused }) };
            let starting = self.starting(pool).count();
            Supply {
                capacity: pool.capacity(),
                most: if health.failures > 0 { starting.max(further) } else { starting + further },
            }
        };
        self.pools.iter().map(supply).collect()
    }

    pub fn orders(&self, survey: &Survey, now: Time) -> Orders {
        let mut orders = Orders::default();
        if !self.has_listed || self.outage.is_some() {
            return orders;
        }
        for (index, needed) in allocations_needed(&survey.demand, &self.supplies(now)).into_iter().enumerate() {
            let pool = self.pool(index);
            let starting = self.starting(pool).count();
            orders.submit.extend((needed > starting).then(|| (index, needed - starting)));
            // The newest have waited least. One that runs already is left to find itself idle.
            let pending = self.starting(pool).rev().filter(|allocation| allocation.view.state == "pending");
            orders
                .cancel
                .extend(pending.take(starting.saturating_sub(needed)).map(|allocation| allocation.view.id.clone()));
        }
        let is_disowned =
            |one: &&Allocation| !one.is_cancelled && self.pools.iter().all(|(pool, _)| pool.name != one.view.pool);
        orders.cancel.extend(
            self.live().filter(is_disowned).filter(|one| one.view.state == "pending").map(|one| one.view.id.clone()),
        );
        orders
    }

    fn pause(&self, (pool, health): &(Pool, Health), now: Time) -> Option<String> {
        (health.failures >= FAILURES_BEFORE_PAUSE && now < health.not_before).then(|| {
            let (failures, left) = (health.failures, duration((health.not_before - now).as_secs().next_multiple_of(60) as f64));
            format!(
                "pool `{}` is paused after {failures} failures in a row, for {left} or until `sweepr retry`; the last: {}",
                pool.name, health.last_failure
            )
        })
    }

    pub fn offers(&self, now: Time) -> Vec<Offer> {
        // A controller that is away for a while is waited for, unless it has never been heard from.
        let never_reached =
            self.outage.as_ref().filter(|(_, times)| *times >= FAILURES_BEFORE_PAUSE && self.allocations.is_empty());
        let offer = |entry @ (pool, _): &(Pool, Health)| {
            let pause = self.pause(entry, now).filter(|_| self.live_in(pool).next().is_none());
            let trouble = pause.or(never_reached.map(|(message, _)| format!("Slurm cannot be reached: {message}")));
            Offer { name: pool.name.clone(), capacity: pool.capacity(), trouble }
        };
        self.pools.iter().map(offer).collect()
    }

    pub fn view(&self, now: Time) -> ClusterView {
        let pool = |entry @ (pool, _): &(Pool, Health)| PoolView {
            name: pool.name.clone(),
            capacity: pool.capacity(),
            allocations: self.live_in(pool).count(),
            max_allocations: pool.max_allocations,
            paused: self.pause(entry, now),
        };
        let mut allocations: Vec<_> =
            self.allocations.values().rev().map(|allocation| allocation.view.clone()).collect();
        allocations.sort_by_key(|view| view.has_ended);
        let trouble = self.outage.as_ref().map(|(message, _)| message.clone());
        ClusterView { pools: self.pools.iter().map(pool).collect(), allocations, trouble }
    }
}

#[cfg(test)]
mod tests {
    use sweepr_spec::cluster::Cluster;
    use sweepr_spec::resources::Resources;

    use super::*;

    fn waiting(jobs: usize) -> Survey {
        Survey {
            demand: [(Resources::default(), jobs)].into_iter().filter(|_| jobs > 0).collect(),
            ..Survey::default()
        }
    }

    fn list(ledger: &mut Ledger, states: &[(&str, &str)], jobs: usize, now: Time) {
        let view = |(id, state): &(&str, &str)| AllocationView {
            id: id.to_string(),
            pool: "main".into(),
            state: state.to_string(),
            ..Default::default()
        };
        ledger.on_listing(states.iter().map(view).collect(), &waiting(jobs), now, |_| "no module".into());
    }

    fn ledger() -> Ledger {
        let cluster = Cluster::parse("pools: {main: {cpus: 2, time: 1h, max_allocations: 4}}").unwrap();
        Ledger::new(cluster.pools, cluster.poll)
    }

    #[test]
    fn allocations_found_again_count_and_an_outage_ends_none_of_them() {
        let (mut ledger, now) = (ledger(), Time::ZERO);
        assert_eq!(ledger.orders(&waiting(6), now), Orders::default());
        list(&mut ledger, &[("1", "pending"), ("2", "pending")], 6, now);
        assert_eq!(ledger.orders(&waiting(6), now).submit, [(0, 1)]);
        assert_eq!(ledger.orders(&waiting(100), now).submit, [(0, 2)]);
        assert_eq!(ledger.orders(&waiting(1), now), Orders { submit: vec![], cancel: vec!["2".into()] });
        ledger.on_outage("timed out".into());
        assert_eq!((ledger.orders(&waiting(100), now), ledger.live_ids().len()), (Orders::default(), 2));
    }

    #[test]
    fn allocations_that_come_to_nothing_are_tried_ever_more_rarely() {
        let (mut ledger, mut submitted) = (ledger(), 0);
        for minute in 0..24 * 60 {
            let now = Duration::from_secs(60 * minute);
            list(&mut ledger, &[], 100, now);
            for _ in ledger.orders(&waiting(100), now).submit.iter().flat_map(|(_, count)| 0..*count) {
                submitted += 1;
                ledger.on_submitted(0, submitted.to_string());
            }
        }
        // Four at once, and then one after each of 15 minutes, 30 minutes, 1, 2, 4 and 8 hours.
        assert_eq!(submitted, 10);
        let now = Duration::from_secs(86_400);
        assert!(ledger.offers(now)[0].trouble.as_ref().unwrap().ends_with("ended without running a job: no module"));
        ledger.on_survey(&Survey { was_asked_again: true, ..Survey::default() });
        list(&mut ledger, &[], 100, now);
        assert_eq!(ledger.orders(&waiting(100), now).submit, [(0, 4)]);
    }

    #[test]
    fn an_allocation_that_others_left_no_job_for_is_no_failure() {
        let mut ledger = ledger();
        (0..4).for_each(|id| ledger.on_submitted(0, id.to_string()));
        list(&mut ledger, &[], 0, Time::ZERO);
        assert_eq!(ledger.orders(&waiting(8), Time::ZERO).submit, [(0, 4)]);
    }
}
