//! The scheduler's rules, one to a test.

use std::sync::Arc;
use std::time::Duration;

use sweepr_spec::ids::{Digest, JobId, RevisionId, WorkerId};
use sweepr_spec::job::{JobState, Policy};
use sweepr_spec::limits;
use sweepr_spec::resources::{Capacity, Gpu, Gpus, Resources, WHOLE_GPU};
use sweepr_spec::wire::{LeaseRequest, Outcome, Report, WorkerInfo};

use super::health::FAILURES_BEFORE_SUSPENSION;
use super::worker::SUSPENSION;
use super::{Candidate, JobRecord, Scheduler, Shape, Time, Want};

pub const TERM: Duration = Duration::from_secs(30);

pub fn job(number: usize) -> JobId {
    JobId::new(Digest::of(number.to_string()), 0)
}

pub fn candidate(
    revision: i64,
    number: usize,
    inputs: &[usize],
    cpus: u32,
    retries: u32,
) -> Candidate {
    let policy = Policy {
        resources: Resources {
            cpus,
            ..Resources::default()
        },
        retries,
        ..Policy::default()
    };
    Candidate {
        job: job(number),
        record: JobRecord {
            state: JobState::Cancelled,
            attempts: 0,
            failures: 0,
            losses: 0,
            error: None,
            needs_whole_gpu: false,
        },
        inputs: inputs.iter().map(|input| job(*input)).collect(),
        sweep: format!("sweep {revision}").into(),
        want: Want {
            revision: RevisionId(revision),
            position: number as i64,
            shape: Arc::new(Shape { policy, task: None }),
        },
    }
}

pub fn worker(cpus: u32) -> WorkerInfo {
    let capacity = Capacity {
        cpus,
        ..Capacity::default()
    };
    WorkerInfo {
        id: WorkerId::random(),
        host: "node".into(),
        capacity,
        tasks: [].into(),
        only_revision: None,
        replaces: None,
        allocation: None,
        protocol: sweepr_spec::wire::PROTOCOL,
    }
}

/// A scheduler with one worker that never loses a message.
struct Bench {
    scheduler: Scheduler,
    worker: WorkerInfo,
    sequence: u64,
    now: Time,
}

impl Bench {
    fn new(cpus: u32, candidates: impl IntoIterator<Item = Candidate>) -> Self {
        let mut scheduler = Scheduler::new(TERM);
        scheduler.want(candidates.into_iter().collect());
        Self {
            scheduler,
            worker: worker(cpus),
            sequence: 0,
            now: Time::ZERO,
        }
    }

    fn ask(&mut self) -> Vec<JobId> {
        let mut free = self.worker.capacity.clone();
        let mut held = Vec::new();
        for lease in self.scheduler.leases() {
            if lease.worker == self.worker.id {
                free.take(&lease.share);
                held.push(lease.id);
            }
        }
        self.sequence += 1;
        let request = LeaseRequest {
            worker: self.worker.clone(),
            sequence: self.sequence,
            held,
            free: Some(free),
            gpu_loads: Vec::new(),
        };
        self.scheduler.on_lease_request(&request, self.now);
        self.scheduler.check_invariants();
        self.scheduler
            .take_effects()
            .started
            .iter()
            .map(|(lease, _)| lease.job)
            .collect()
    }

    fn end(&mut self, number: usize, outcome: Outcome) {
        let lease = self.scheduler.jobs[&job(number)].lease().unwrap();
        self.scheduler.on_report(
            lease,
            &Report {
                sequence: 1,
                outcome: Some(outcome),
                ..Report::default()
            },
            self.now,
        );
        self.scheduler.check_invariants();
    }

    fn lose_worker(&mut self) {
        self.now += TERM;
        self.scheduler.on_tick(self.now);
    }

    fn state(&self, number: usize) -> JobState {
        self.scheduler.jobs[&job(number)].record.state
    }
}

pub fn success() -> Outcome {
    Outcome::Succeeded {
        artifacts: [].into(),
    }
}

pub fn failure() -> Outcome {
    Outcome::Failed {
        error: "exit status 1".into(),
    }
}

#[test]
fn a_failure_skips_what_follows_and_a_retry_brings_it_back() {
    let mut bench = Bench::new(
        2,
        [
            candidate(1, 0, &[], 1, 1),
            candidate(1, 1, &[0], 1, 0),
            candidate(1, 2, &[1], 1, 0),
        ],
    );
    for _ in 0..2 {
        assert_eq!(bench.ask(), [job(0)]);
        bench.end(0, failure());
    }
    assert_eq!(
        [0, 1, 2].map(|n| bench.state(n)),
        [JobState::Failed, JobState::Skipped, JobState::Skipped]
    );
    assert_eq!(
        bench.scheduler.explain(job(2)),
        Some(format!("needs job {}, which failed", job(0)))
    );

    bench.scheduler.retry([job(0)]);
    for number in 0..3 {
        assert_eq!(bench.ask(), [job(number)]);
        bench.end(number, success());
    }
    assert!(bench.scheduler.jobs.is_empty());
}

#[test]
fn lost_workers_cost_no_retries_until_the_cap() {
    let mut bench = Bench::new(1, [candidate(1, 0, &[], 1, 0)]);
    for _ in 0..limits::LOSSES_PER_JOB {
        assert_eq!(bench.ask(), [job(0)]);
        bench.lose_worker();
    }
    assert_eq!(bench.state(0), JobState::Failed);
}

#[test]
fn a_job_that_keeps_saving_checkpoints_outlives_any_number_of_workers() {
    let mut bench = Bench::new(1, [candidate(1, 0, &[], 1, 0)]);
    for _ in 0..3 * limits::LOSSES_PER_JOB {
        bench.ask();
        let lease = bench.scheduler.leases().next().unwrap().id;
        bench.scheduler.on_report(
            lease,
            &Report {
                sequence: 1,
                checkpoint: Some([].into()),
                ..Report::default()
            },
            bench.now,
        );
        bench.lose_worker();
    }
    assert_eq!(bench.state(0), JobState::Queued);
}

#[test]
fn cancelling_spares_a_job_that_another_revision_wants() {
    let mut bench = Bench::new(
        2,
        [
            candidate(1, 0, &[], 1, 0),
            candidate(1, 1, &[], 1, 0),
            candidate(2, 0, &[], 1, 0),
        ],
    );
    assert_eq!(bench.ask().len(), 2);
    bench
        .scheduler
        .withdraw(RevisionId(1), vec![job(0), job(1)]);
    bench.scheduler.check_invariants();
    assert_eq!(
        bench
            .scheduler
            .leases()
            .map(|lease| lease.job)
            .collect::<Vec<_>>(),
        [job(0)]
    );
}

#[test]
fn sweeps_share_a_worker_evenly() {
    let mut bench = Bench::new(
        4,
        (0..20).map(|n| candidate(1 + n as i64 / 10, n, &[], 1, 0)),
    );
    assert_eq!(bench.ask(), [0, 10, 1, 11].map(job));
}

#[test]
fn a_sweep_in_several_slices_has_one_share() {
    let slice = |n: usize| Candidate {
        sweep: "sliced".into(),
        ..candidate(1 + n as i64 / 10, n, &[], 1, 0)
    };
    let mut bench = Bench::new(
        4,
        (0..30)
            .map(slice)
            .chain((30..40).map(|n| candidate(4, n, &[], 1, 0))),
    );
    assert_eq!(bench.ask(), [0, 30, 1, 31].map(job));
}

#[test]
fn small_jobs_do_not_starve_a_large_one() {
    let mut bench = Bench::new(
        2,
        (0..9).map(|n| candidate(1, n, &[], if n == 2 { 2 } else { 1 }, 0)),
    );
    assert_eq!(bench.ask(), [0, 1].map(job));
    bench.end(0, success());
    assert_eq!(bench.ask(), []);
    bench.end(1, success());
    assert_eq!(bench.ask(), [job(2)]);
}

#[test]
fn a_job_that_fits_no_worker_holds_up_no_other_and_says_why() {
    let mut bench = Bench::new(2, [candidate(1, 0, &[], 8, 0), candidate(1, 1, &[], 1, 0)]);
    assert_eq!(bench.ask(), [job(1)]);
    let reason = "no worker fits {cpus: 8}; the largest has 2 CPUs and 0 GPUs";
    assert_eq!(
        bench.scheduler.blockage(RevisionId(1)).as_deref(),
        Some(reason)
    );
}

#[test]
fn a_suspension_after_many_quick_failures_ends_by_itself() {
    let mut bench = Bench::new(1, (0..30).map(|n| candidate(1, n, &[], 1, 0)));
    for number in 0..FAILURES_BEFORE_SUSPENSION {
        assert_eq!(bench.ask(), [job(number)]);
        bench.end(number, failure());
    }
    assert_eq!(bench.ask(), []);
    assert!(
        bench
            .scheduler
            .blockage(RevisionId(1))
            .unwrap()
            .contains("10 in a row failed at once")
    );
    bench.now += SUSPENSION;
    bench.ask();
    bench.scheduler.on_tick(bench.now);
    assert_eq!(bench.ask(), [job(FAILURES_BEFORE_SUSPENSION)]);
}

fn with_policy(mut candidate: Candidate, change: impl FnOnce(&mut Policy)) -> Candidate {
    change(&mut Arc::make_mut(&mut candidate.want.shape).policy);
    candidate
}

#[test]
fn a_higher_priority_goes_first_and_equal_ones_share() {
    let sweep = |revision: i64, priority: i32| {
        (0..2).map(move |index| {
            with_policy(
                candidate(revision, 10 * revision as usize + index, &[], 1, 0),
                |policy| policy.priority = priority,
            )
        })
    };
    let mut bench = Bench::new(
        8,
        sweep(1, 0)
            .chain(sweep(2, -1))
            .chain(sweep(3, 5))
            .chain(sweep(4, 0)),
    );
    assert_eq!(bench.ask(), [30, 31, 10, 40, 11, 41, 20, 21].map(job));
}

#[test]
fn a_job_that_runs_out_of_memory_on_a_shared_gpu_gets_it_alone_once_and_for_free() {
    let half = |number| {
        with_policy(candidate(1, number, &[], 1, 0), |policy| {
            policy.resources.gpus = Gpus::Thousandths(500)
        })
    };
    let mut bench = Bench::new(4, (0..3).map(half));
    bench.worker.capacity.gpus = vec![Gpu {
        id: "0".into(),
        model: None,
        thousandths: WHOLE_GPU,
        is_exclusive: false,
    }];
    let out_of_memory = || Outcome::OutOfGpuMemory {
        error: "no memory".into(),
    };
    assert_eq!(bench.ask(), [0, 1].map(job));
    bench.end(0, out_of_memory());
    assert_eq!(bench.ask(), []);
    bench.end(1, success());
    assert_eq!(bench.ask(), [job(0)]);
    bench.end(0, out_of_memory());
    assert_eq!(
        (bench.state(0), bench.ask()),
        (JobState::Failed, vec![job(2)])
    );
}

#[test]
fn a_job_starts_only_in_the_time_left_and_does_not_hold_shorter_ones_up() {
    let lasting = |number, seconds| {
        with_policy(candidate(1, number, &[], 1, 0), |policy| {
            policy.resources.time_seconds = Some(seconds)
        })
    };
    let mut bench = Bench::new(1, [lasting(0, 100), lasting(1, 10)]);
    bench.worker.capacity.seconds_left = Some(60);
    assert_eq!(bench.ask(), [job(1)]);
    assert!(
        bench
            .scheduler
            .explain(job(0))
            .unwrap()
            .contains("time: 1m 40s}; the largest has 1 CPU and 0 GPUs for 1m 00s")
    );
}

#[test]
fn a_job_that_meets_every_time_limit_without_a_checkpoint_fails_in_the_end() {
    let mut bench = Bench::new(1, [candidate(1, 0, &[], 1, 0)]);
    for _ in 0..limits::LOSSES_PER_JOB {
        assert_eq!(bench.ask(), [job(0)]);
        bench.end(0, Outcome::Preempted);
    }
    assert!(
        bench.scheduler.jobs[&job(0)]
            .record
            .error
            .as_ref()
            .unwrap()
            .contains("without a checkpoint 10 times")
    );
    assert_eq!(bench.state(0), JobState::Failed);
}

#[test]
fn a_job_goes_to_the_worker_that_has_its_input_unless_that_one_is_busy_or_silent() {
    let jobs = [
        (0, &[][..]),
        (1, &[]),
        (2, &[0]),
        (3, &[1]),
        (4, &[0]),
        (5, &[2]),
        (6, &[5]),
    ];
    let mut bench = Bench::new(
        1,
        jobs.map(|(number, inputs)| candidate(1, number, inputs, 1, 0)),
    );
    let first = worker(1);
    let second = worker(1);
    let ask = |bench: &mut Bench, worker: &WorkerInfo| {
        bench.worker = worker.clone();
        bench.ask()
    };
    assert_eq!(
        [ask(&mut bench, &first), ask(&mut bench, &second)],
        [[job(0)], [job(1)]]
    );
    bench.end(0, success());
    bench.end(1, success());
    assert_eq!(
        [ask(&mut bench, &second), ask(&mut bench, &first)],
        [[job(3)], [job(2)]]
    );
    bench.end(3, success());
    assert_eq!(ask(&mut bench, &second), [job(4)], "the holder is busy");

    bench.end(4, success());
    bench.end(2, success());
    assert_eq!(ask(&mut bench, &first), [job(5)]);
    // As a worker does, it asks with its room free while it still uploads.
    bench.scheduler.workers[&first.id].free = first.capacity.clone();
    bench.end(5, success());
    assert_eq!(ask(&mut bench, &second), [], "the holder is about to ask");
    bench.now += Duration::from_secs(7);
    assert_eq!(ask(&mut bench, &second), [job(6)], "the holder is silent");
}

#[test]
fn a_job_that_two_revisions_want_counts_once_in_the_demand() {
    let mut scheduler = Scheduler::new(TERM);
    scheduler.want(
        [(1, 0), (1, 1), (2, 1), (2, 2)]
            .map(|(revision, number)| candidate(revision, number, &[], 1, 0))
            .into(),
    );
    assert_eq!(
        scheduler
            .survey(Vec::new())
            .demand
            .iter()
            .map(|(_, jobs)| jobs)
            .sum::<usize>(),
        3
    );
}

#[test]
fn only_its_own_sweeps_submission_ends_a_workers_suspension() {
    let failing = FAILURES_BEFORE_SUSPENSION;
    let mut bench = Bench::new(
        1,
        (0..=failing).map(|number| candidate(1, number, &[], 1, 0)),
    );
    for number in 0..failing {
        bench.ask();
        bench.end(number, failure());
    }
    bench.scheduler.want(vec![candidate(2, 100, &[], 2, 0)]);
    bench.scheduler.on_asked_again(RevisionId(2));
    assert_eq!(bench.ask(), []);
    bench.scheduler.on_asked_again(RevisionId(1));
    assert_eq!(bench.ask(), [job(failing)]);
}

#[test]
fn a_worker_that_is_too_old_for_a_jobs_keys_does_not_get_it() {
    let mut wanted = candidate(1, 0, &[], 1, 0);
    Arc::make_mut(&mut wanted.want.shape).policy.protocol = sweepr_spec::wire::PROJECT_PROTOCOL;
    let mut bench = Bench::new(1, [wanted]);
    bench.worker.protocol = 0;
    assert_eq!(bench.ask(), []);
    assert!(bench.scheduler.explain(job(0)).unwrap().contains("too old"));
}
