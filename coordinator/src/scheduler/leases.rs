//! What workers say, and what happens when they fall silent.

use std::collections::HashMap;

use sweepr_spec::ids::{LeaseId, WorkerId};
use sweepr_spec::job::JobState;
use sweepr_spec::resources::Capacity;
use sweepr_spec::wire::{LeaseRequest, Report, WorkerInfo};

use super::job::Activity;
use super::queues::Turn;
use super::{AllocationEvent, Ending, Lease, Scheduler, Time, Worker};

#[derive(Debug)]
pub enum Verdict {
    /// Its contents are to be stored for this attempt.
    Accepted(Box<Lease>),
    Repeated,
    /// The lease has ended, so the report changes nothing.
    Stale,
}

impl Scheduler {
    /// Renews the worker's leases and starts jobs on it. Returns the leases that it holds in vain.
    pub fn on_lease_request(&mut self, request: &LeaseRequest, now: Time) -> Vec<LeaseId> {
        let info = &request.worker;
        if let Some(known) = self.workers.get(&info.id)
            && known.sequence >= request.sequence
        {
            return Vec::new();
        }
        self.requests += 1;
        self.update_worker(request, now);
        if let Some(former) = info.replaces
            && former != info.id
        {
            self.forget_worker(former);
            self.end_attempts_where(Ending::Lost, |lease| lease.worker == former);
        }
        // It never got the answer that granted any others.
        self.end_attempts_where(Ending::HandedBack, |lease| {
            lease.worker == info.id && !request.held.contains(&lease.id)
        });

        let mut revoked = Vec::new();
        for id in &request.held {
            match self.leases.get_mut(id) {
                Some(lease) if lease.worker == info.id => lease.expires = now + self.term,
                _ => revoked.push(*id),
            }
        }
        if let Some(free) = &request.free {
            self.assign(info, free.clone(), now);
        }
        revoked
    }

    /// A request says all that there is to know of a worker, except for its failures.
    fn update_worker(&mut self, request: &LeaseRequest, now: Time) {
        let streaks = match self.workers.get_mut(&request.worker.id) {
            Some(known) => std::mem::take(&mut known.streaks),
            None => HashMap::new(),
        };
        let worker = Worker {
            info: request.worker.clone(),
            seen: now,
            sequence: request.sequence,
            takes_jobs: request.free.is_some(),
            gpu_loads: request.gpu_loads.clone(),
            free: Capacity::default(),
            asked_at: self.requests,
            streaks,
        };
        self.workers.insert(request.worker.id, worker);
    }

    /// Starts jobs on the worker for as long as one fits.
    fn assign(&mut self, worker: &WorkerInfo, mut free: Capacity, now: Time) {
        while let Some(turn) = self.next_turn(worker.id, &free, now) {
            let Some(job) = self.jobs.get_mut(&turn.job) else {
                return;
            };
            for input in &job.all_inputs {
                self.holders.note(*input, worker.id);
            }
            job.record.attempts += 1;
            free.take(&turn.share);
            let lease = Lease {
                id: LeaseId::random(),
                job: turn.job,
                attempt: job.record.attempts,
                revision: turn.revision,
                worker: worker.id,
                host: worker.host.clone(),
                share: turn.share,
                sequence: 0,
                progress: None,
                is_restored: false,
                started: now,
                expires: now + self.term,
            };
            self.set_state(turn.job, JobState::Running);
            self.effects.started.push((lease.clone(), turn.shape));
            self.open_lease(lease);
            self.note_allocation_event(worker.id, AllocationEvent::TookJob);
        }
        if let Some(known) = self.workers.get_mut(&worker.id) {
            known.free = free;
        }
    }

    fn next_turn(&self, id: WorkerId, free: &Capacity, now: Time) -> Option<Turn> {
        let worker = self.workers.get(&id)?;
        self.queues.next(worker, free, |revision, shape, queue| {
            self.choose(id, revision, shape, queue, now)
        })
    }

    pub fn on_report(&mut self, id: LeaseId, report: &Report, now: Time) -> Verdict {
        let Some(lease) = self.leases.get_mut(&id) else {
            return Verdict::Stale;
        };
        lease.expires = now + self.term;
        if report.sequence <= lease.sequence {
            return Verdict::Repeated;
        }
        lease.sequence = report.sequence;
        if let Some(fraction) = report.progress {
            lease.note_progress(fraction, now);
        }
        let lease = lease.clone();

        // A job that saves checkpoints gets on, however often it is cut short.
        if report.checkpoint.is_some()
            && let Some(job) = self.jobs.get_mut(&lease.job)
            && job.record.losses > 0
        {
            job.record.losses = 0;
            self.effects.changed.insert(lease.job, job.record.clone());
        }
        let ending = report.outcome.as_ref().map(Ending::from);
        if report.checkpoint.is_some() || ending == Some(Ending::Succeeded) {
            self.note_allocation_event(lease.worker, AllocationEvent::Delivered);
        }
        if let Some(ending) = ending {
            self.end_attempt(id, ending.clone());
            self.update_streak(&lease, &ending, now);
        }
        Verdict::Accepted(Box::new(lease))
    }

    pub fn on_tick(&mut self, now: Time) {
        self.end_attempts_where(Ending::Lost, |lease| lease.expires <= now);
        self.end_expired_suspensions(now);
        let silent = self
            .workers()
            .filter(|worker| worker.seen + self.term <= now);
        for id in silent.map(|worker| worker.info.id).collect::<Vec<_>>() {
            self.forget_worker(id);
        }
    }

    fn end_attempts_where(&mut self, ending: Ending, has_ended: impl Fn(&Lease) -> bool) {
        let ended: Vec<LeaseId> = self
            .leases()
            .filter(|lease| has_ended(lease))
            .map(|lease| lease.id)
            .collect();
        for id in ended {
            self.end_attempt(id, ending.clone());
        }
    }

    /// Closes the lease. The job then succeeds, fails for good, or is tried again.
    fn end_attempt(&mut self, id: LeaseId, ending: Ending) {
        let Some(lease) = self.close_lease(id, ending.clone()) else {
            return;
        };
        let Some(job) = self.jobs.get_mut(&lease.job) else {
            return;
        };
        let has_failed = match ending {
            Ending::Succeeded => {
                job.record.error = None;
                if !job.dependents.is_empty() {
                    self.holders.note(lease.job, lease.worker);
                }
                self.succeed(lease.job);
                return;
            }
            Ending::OutOfGpuMemory(_) if !job.record.needs_whole_gpu => {
                job.require_whole_gpu();
                false
            }
            Ending::Failed(error) | Ending::OutOfGpuMemory(error) => job.count_failure(error),
            Ending::Lost | Ending::Preempted => {
                let is_fatal = job.count_loss();
                if is_fatal {
                    job.record.error = Some(loss_error(&ending, job.record.losses, &lease.host));
                }
                is_fatal
            }
            Ending::HandedBack | Ending::Cancelled => false,
        };
        if has_failed {
            self.fail(lease.job);
        } else {
            self.reschedule(lease.job);
        }
    }

    pub(super) fn open_lease(&mut self, lease: Lease) {
        if let Some(job) = self.jobs.get_mut(&lease.job) {
            job.activity = Activity::Running(lease.id);
        }
        self.queues.note_started(lease.revision);
        self.leases.insert(lease.id, lease);
    }

    pub(super) fn close_lease(&mut self, id: LeaseId, ending: Ending) -> Option<Lease> {
        let lease = self.leases.swap_remove(&id)?;
        if let Some(job) = self.jobs.get_mut(&lease.job) {
            job.activity = Activity::Idle;
        }
        self.queues.note_ended(lease.revision);
        self.effects.ended.push((id, ending));
        Some(lease)
    }
}

/// The error of a job that was lost or pre-empted too often.
fn loss_error(ending: &Ending, losses: u32, host: &str) -> String {
    let times = format!("{losses} times in a row, the last time on {host}");
    if *ending == Ending::Lost {
        format!("its worker was lost {times}; the job may be bringing workers down")
    } else {
        format!(
            "it met a time limit or was pre-empted without a checkpoint {times}; save one, or set `resources.time`"
        )
    }
}
