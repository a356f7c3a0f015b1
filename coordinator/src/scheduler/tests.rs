use std::sync::Arc;
use std::time::Duration;

use sweepr_spec::ids::{Digest, JobId, RevisionId, WorkerId};
use sweepr_spec::job::{JobState, Policy};
use sweepr_spec::limits;
use sweepr_spec::resources::{Capacity, Resources};
use sweepr_spec::wire::{LeaseRequest, Outcome, Report, WorkerInfo};

use super::*;

pub const TERM: Duration = Duration::from_secs(30);

pub fn job(number: usize) -> JobId {
    JobId::new(Digest::of(number.to_string()), 0)
}

pub fn candidate(revision: i64, number: usize, inputs: &[usize], cpus: u32, retries: u32) -> Candidate {
    let policy = Policy { resources: Resources { cpus, ..Resources::default() }, retries, ..Policy::default() };
    Candidate {
        job: job(number),
        record: JobRecord { state: JobState::Cancelled, attempts: 0, failures: 0, losses: 0, error: None },
        inputs: inputs.iter().map(|input| job(*input)).collect(),
        want: Want {
            revision: RevisionId(revision),
            position: number as i64,
            shape: Arc::new(Shape { policy, task: None }),
        },
    }
}

pub fn worker(cpus: u32) -> WorkerInfo {
    let capacity = Capacity { cpus, ..Capacity::default() };
    WorkerInfo {
        id: WorkerId::random(),
        host: "node".into(),
        capacity,
        tasks: [].into(),
        only_revision: None,
        replaces: None,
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
        Self { scheduler, worker: worker(cpus), sequence: 0, now: Time::ZERO }
    }

    fn ask(&mut self) -> Vec<JobId> {
        let mut free = self.worker.capacity.clone();
        self.scheduler.leases().for_each(|lease| free.take(&lease.share));
        self.sequence += 1;
        let held = self.scheduler.leases().map(|lease| lease.id).collect();
        let request = LeaseRequest { worker: self.worker.clone(), sequence: self.sequence, held, free: Some(free) };
        self.scheduler.on_lease_request(&request, self.now);
        self.scheduler.check_invariants();
        self.scheduler.take_effects().started.iter().map(|(lease, _)| lease.job).collect()
    }

    fn end(&mut self, number: usize, outcome: Outcome) {
        let lease = self.scheduler.jobs[&job(number)].lease.unwrap();
        self.scheduler.on_report(lease, &Report { sequence: 1, outcome: Some(outcome), ..Report::default() }, self.now);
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

fn success() -> Outcome {
    Outcome::Succeeded { artifacts: [].into() }
}

fn failure() -> Outcome {
    Outcome::Failed { error: "exit status 1".into() }
}

#[test]
fn a_failure_skips_what_follows_and_a_retry_brings_it_back() {
    let mut bench =
        Bench::new(2, [candidate(1, 0, &[], 1, 1), candidate(1, 1, &[0], 1, 0), candidate(1, 2, &[1], 1, 0)]);
    for _ in 0..2 {
        assert_eq!(bench.ask(), [job(0)]);
        bench.end(0, failure());
    }
    assert_eq!([0, 1, 2].map(|n| bench.state(n)), [JobState::Failed, JobState::Skipped, JobState::Skipped]);
    assert_eq!(bench.scheduler.explain(job(2)), Some(format!("needs job {}, which failed", job(0))));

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
            &Report { sequence: 1, checkpoint: Some([].into()), ..Report::default() },
            bench.now,
        );
        bench.lose_worker();
    }
    assert_eq!(bench.state(0), JobState::Queued);
}

#[test]
fn cancelling_spares_a_job_that_another_revision_wants() {
    let mut bench = Bench::new(2, [candidate(1, 0, &[], 1, 0), candidate(1, 1, &[], 1, 0), candidate(2, 0, &[], 1, 0)]);
    assert_eq!(bench.ask().len(), 2);
    bench.scheduler.withdraw(RevisionId(1), vec![job(0), job(1)]);
    bench.scheduler.check_invariants();
    assert_eq!(bench.scheduler.leases().map(|lease| lease.job).collect::<Vec<_>>(), [job(0)]);
}

#[test]
fn sweeps_share_a_worker_evenly() {
    let mut bench = Bench::new(4, (0..20).map(|n| candidate(1 + n as i64 / 10, n, &[], 1, 0)));
    assert_eq!(bench.ask(), [0, 10, 1, 11].map(job));
}

#[test]
fn small_jobs_do_not_starve_a_large_one() {
    let mut bench = Bench::new(2, (0..9).map(|n| candidate(1, n, &[], if n == 2 { 2 } else { 1 }, 0)));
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
    assert_eq!(bench.scheduler.blockage(RevisionId(1)).as_deref(), Some(reason));
}

#[test]
fn a_rest_after_many_quick_failures_ends_by_itself() {
    let mut bench = Bench::new(1, (0..30).map(|n| candidate(1, n, &[], 1, 0)));
    for number in 0..health::FAILURES_BEFORE_REST {
        assert_eq!(bench.ask(), [job(number)]);
        bench.end(number, failure());
    }
    assert_eq!(bench.ask(), []);
    assert!(bench.scheduler.blockage(RevisionId(1)).unwrap().contains("10 in a row failed at once"));
    bench.now += health::REST;
    bench.ask();
    bench.scheduler.on_tick(bench.now);
    assert_eq!(bench.ask(), [job(health::FAILURES_BEFORE_REST)]);
}
