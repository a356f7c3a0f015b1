//! Answering the launcher: which jobs lack a worker, and what its workers have done.

use sweepr_spec::ids::{RevisionId, WorkerId};
use sweepr_spec::resources::Resources;

use super::{AllocationEvent, Offer, Scheduler, Survey};

impl Scheduler {
    pub(super) fn note_allocation_event(&mut self, worker: WorkerId, event: AllocationEvent) {
        // Without a launcher, nobody would collect them.
        if self.launching.has_pools()
            && let Some(worker) = self.workers.get(&worker)
            && let Some(allocation) = &worker.info.allocation
        {
            self.launching.events.push((allocation.clone(), event));
        }
    }

    /// The user may have mended what kept workers and pools from this sweep. Other sweeps' troubles stay.
    pub fn on_asked_again(&mut self, revision: RevisionId) {
        self.end_suspensions_from_sweep_of(revision);
        if !self.launching.has_pools() {
            return;
        }
        for shape in self.queues.shapes(revision) {
            let resources = shape.policy.resources.clone();
            self.launching.asked_again.push(resources);
        }
    }

    pub fn survey(&mut self, offers: Vec<Offer>) -> Survey {
        self.launching.offers = offers;
        let connected = self
            .workers()
            .filter_map(|worker| worker.info.allocation.clone())
            .collect();
        Survey {
            demand: self.unmet_demand(),
            connected,
            events: std::mem::take(&mut self.launching.events),
            asked_again: std::mem::take(&mut self.launching.asked_again),
        }
    }

    /// The ready jobs that are left once the connected workers' free room is filled.
    fn unmet_demand(&self) -> Vec<(Resources, usize)> {
        let mut rooms: Vec<_> = self
            .workers()
            .map(|worker| (worker, worker.free.clone()))
            .collect();
        let mut unmet = Vec::new();
        for ready in self.queues.ready_counts() {
            let resources = &ready.shape.policy.resources;
            let mut left = ready.jobs;
            for (worker, room) in &mut rooms {
                if worker.is_open_to(ready.revision) && worker.can_run(ready.shape) {
                    left -= room.fill(resources, left);
                }
            }
            if left > 0 {
                unmet.push((resources.clone(), left));
            }
        }
        unmet
    }

    /// Whether any job is running, or will without anybody asking.
    pub fn has_pending(&self) -> bool {
        self.jobs.values().any(|job| job.record.state.is_pending())
    }
}
