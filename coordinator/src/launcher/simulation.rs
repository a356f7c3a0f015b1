//! The ledger against a made-up cluster with a pool of each kind, under seeded outages, lost answers, kills and restarts.

use std::time::{Duration, SystemTime};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use sweepr_spec::cluster::Cluster;
use sweepr_spec::resources::{Gpus, Resources};

use super::entry::QueueEntry;
use super::kubernetes::PodStatus;
use super::ledger::Ledger;
use super::slurm::parse_line;
use crate::scheduler::{AllocationEvent, Survey, Time};

const FILE: &str = "pools:
  slurm: {time: 1h, max_allocations: 3}
  pods: {gpus: 1, max_allocations: 4, kubernetes: {image: lab}}";
const JOBS_OF_EACH_POOL: usize = 40;
const ROUNDS_WITH_FAULTS: u32 = 100;
/// Longer than the longest pause of a pool.
const ROUNDS: u32 = 1500;
const ROUND: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Pending,
    /// For a reason that will never pass.
    Stuck,
    Idle,
    Busy,
    Stopping,
    Completed,
    OutOfMemory,
    Gone,
}

struct Allocation {
    id: String,
    pool: usize,
    state: State,
}

struct Simulation {
    cluster: Cluster,
    ledger: Ledger,
    allocations: Vec<Allocation>,
    /// By pool, since each kind of job suits only one.
    waiting: [usize; 2],
    done: [usize; 2],
    events: Vec<(String, AllocationEvent)>,
    random: ChaCha8Rng,
    has_faults: bool,
}

impl Allocation {
    fn is_live(&self) -> bool {
        ![State::Completed, State::OutOfMemory, State::Gone].contains(&self.state)
    }

    fn as_slurm_lists_it(&self) -> Option<QueueEntry> {
        let (state, reason) = match self.state {
            State::Pending => ("PENDING", "Priority"),
            State::Stuck => ("PENDING", "PartitionTimeLimit"),
            State::Idle | State::Busy => ("RUNNING", "None"),
            State::Stopping => ("COMPLETING", "None"),
            State::Completed => ("COMPLETED", "None"),
            State::OutOfMemory => ("OUT_OF_MEMORY", "OutOfMemory"),
            State::Gone => return None,
        };
        parse_line(
            &format!("{}|{state}||1:00|main|slurm|{reason}", self.id),
            "",
        )
    }

    fn as_kubernetes_lists_it(&self) -> Option<QueueEntry> {
        let mut pod =
            json!({"metadata": {"name": self.id, "annotations": {"sweepr/pool": "pods"}}});
        let with_container = |phase, state| json!({"phase": phase, "containerStatuses": [{"name": "worker", "state": state}]});
        pod["status"] = match self.state {
            State::Pending => {
                json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]})
            }
            State::Stuck => with_container(
                "Pending",
                json!({"waiting": {"reason": "ImagePullBackOff"}}),
            ),
            State::Idle | State::Busy | State::Stopping => json!({"phase": "Running"}),
            State::Completed => with_container("Succeeded", json!({"terminated": {"exitCode": 0}})),
            State::OutOfMemory => with_container(
                "Failed",
                json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}}),
            ),
            State::Gone => return None,
        };
        if self.state == State::Stopping {
            pod["metadata"]["deletionTimestamp"] = json!("1970-01-01T00:02:00Z");
        }
        Some(PodStatus::read(&pod, SystemTime::UNIX_EPOCH).entry)
    }
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let cluster = Cluster::parse(FILE).unwrap();
        Self {
            ledger: Ledger::new(cluster.pools.clone(), cluster.poll),
            cluster,
            allocations: Vec::new(),
            waiting: [JOBS_OF_EACH_POOL; 2],
            done: [0; 2],
            events: Vec::new(),
            random: ChaCha8Rng::seed_from_u64(seed),
            has_faults: true,
        }
    }

    fn has_fault(&mut self) -> bool {
        self.has_faults && self.random.random_bool(0.05)
    }

    fn advance(&mut self, index: usize) {
        let Allocation { pool, state, .. } = self.allocations[index];
        let id = self.allocations[index].id.clone();
        self.allocations[index].state = match state {
            State::Pending if self.has_fault() => State::Stuck,
            State::Pending => State::Idle,
            State::Idle if self.waiting[pool] == 0 => State::Completed,
            State::Idle => {
                self.waiting[pool] -= 1;
                self.events.push((id, AllocationEvent::TookJob));
                State::Busy
            }
            State::Busy if self.has_fault() => {
                self.waiting[pool] += 1;
                [State::Stopping, State::OutOfMemory, State::Gone][self.random.random_range(0..3)]
            }
            State::Busy => {
                self.done[pool] += 1;
                self.events.push((id, AllocationEvent::Delivered));
                State::Idle
            }
            State::Stuck => State::Stuck,
            State::Stopping | State::Completed | State::OutOfMemory | State::Gone => State::Gone,
        };
    }

    fn survey(&mut self) -> Survey {
        let mut survey = Survey {
            events: std::mem::take(&mut self.events),
            ..Survey::default()
        };
        let mut unmet = self.waiting;
        for own in &self.allocations {
            if [State::Idle, State::Busy].contains(&own.state) {
                survey.connected.insert(own.id.clone());
            }
            if own.state == State::Idle {
                unmet[own.pool] = unmet[own.pool].saturating_sub(1);
            }
        }
        for (thousandths, jobs) in [0, 1000].into_iter().zip(unmet) {
            if jobs > 0 {
                let gpus = Gpus::Thousandths(thousandths);
                survey.demand.push((
                    Resources {
                        gpus,
                        ..Resources::default()
                    },
                    jobs,
                ));
            }
        }
        survey
    }

    /// As the launcher's own.
    fn round(&mut self, now: Time) {
        let needs_listing = self.ledger.needs_listing();
        let survey = self.survey();
        self.ledger.on_survey(&survey, now);
        if needs_listing && self.has_fault() {
            self.ledger.on_outage("timed out".to_owned());
        } else if needs_listing {
            let listed = self.allocations.iter().filter_map(|own| match own.pool {
                0 => own.as_slurm_lists_it(),
                _ => own.as_kubernetes_lists_it(),
            });
            self.ledger
                .on_listing(listed.collect(), &survey, now, |_| String::new());
        }
        let orders = self.ledger.orders(&survey, now);
        for own in self
            .allocations
            .iter_mut()
            .filter(|own| orders.cancel.contains(&own.id))
        {
            assert!(
                own.state != State::Busy,
                "a worker with a job was cancelled"
            );
            own.state = State::Stopping;
        }
        self.ledger.on_cancelled(&orders.cancel);
        for batch in orders.submit {
            for _ in 0..batch.count {
                let id = self.allocations.len().to_string();
                self.allocations.push(Allocation {
                    id: id.clone(),
                    pool: batch.pool,
                    state: State::Pending,
                });
                // It gets through, but its answer does not.
                if self.has_fault() {
                    self.ledger
                        .on_failure(batch.pool, "timed out".to_owned(), now);
                    break;
                }
                self.ledger.on_submitted(batch.pool, id);
            }
        }
    }

    fn live_in(&self, pool: usize) -> usize {
        self.allocations
            .iter()
            .filter(|own| own.pool == pool && own.is_live())
            .count()
    }
}

#[test]
fn both_kinds_of_pool_keep_their_limit_finish_their_jobs_and_leave_nothing() {
    for seed in 0..100 {
        let mut simulation = Simulation::new(seed);
        for round in 0..ROUNDS {
            simulation.has_faults = round < ROUNDS_WITH_FAULTS;
            if simulation.has_fault() {
                let Cluster { pools, poll } = simulation.cluster.clone();
                simulation.ledger = Ledger::new(pools, poll);
            }
            for index in 0..simulation.allocations.len() {
                if simulation.random.random_bool(0.5) {
                    simulation.advance(index);
                }
            }
            simulation.round(ROUND * round);
            for (index, pool) in simulation.cluster.pools.iter().enumerate() {
                assert!(
                    simulation.live_in(index) <= pool.max_allocations,
                    "seed {seed}, round {round}"
                );
            }
            if simulation.done == [JOBS_OF_EACH_POOL; 2] && !simulation.ledger.needs_listing() {
                break;
            }
        }
        assert_eq!(simulation.done, [JOBS_OF_EACH_POOL; 2], "seed {seed}");
        assert_eq!(
            [0, 1].map(|pool| simulation.live_in(pool)),
            [0, 0],
            "seed {seed}"
        );
        assert!(!simulation.ledger.needs_listing(), "seed {seed}");
    }
}
