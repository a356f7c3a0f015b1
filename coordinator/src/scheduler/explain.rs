//! Answers to "why is this not running?"

use sweepr_spec::cluster::pools_for;
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::job::JobState;
use sweepr_spec::text::count;

use super::job::{Job, is_broken};
use super::{Scheduler, Shape, Worker};

impl Scheduler {
    pub fn workers_for(&self, revision: RevisionId) -> impl Iterator<Item = &Worker> {
        self.workers().filter(move |worker| worker.serves(revision))
    }

    pub fn explain(&self, id: JobId) -> Option<String> {
        let job = self.jobs.get(&id)?;
        if let Some(predecessor) = job.predecessor {
            return Some(format!(
                "goes on as job {predecessor}, which started before an edit that it has not read"
            ));
        }
        match job.record.state {
            JobState::Waiting => {
                let inputs = count(job.unfinished_inputs.len(), "job");
                Some(format!("needs {inputs} to finish"))
            }
            JobState::Skipped => {
                let cause = self.first_failure(id);
                Some(format!("needs job {cause}, which failed"))
            }
            JobState::Queued => Some(self.explain_queued(job)),
            _ => None,
        }
    }

    fn explain_queued(&self, job: &Job) -> String {
        if let Some(obstacle) = self.obstacle_to_every_want(job) {
            return obstacle;
        }
        let room = if job.record.needs_whole_gpu {
            "a whole GPU, since it ran out of memory on a shared one"
        } else {
            "room"
        };
        let or_new = if self.launching.has_pools() {
            ", or for an allocation"
        } else {
            ""
        };
        format!("waits for a worker to have {room}{or_new}")
    }

    /// The last revision's obstacle, provided that every revision that wants the job has one.
    fn obstacle_to_every_want(&self, job: &Job) -> Option<String> {
        let mut last = None;
        for want in &job.wants {
            last = Some(self.obstacle(want.revision, &want.shape)?);
        }
        last
    }

    /// Why none of the revision's queued jobs can start, however long it waits.
    pub fn blockage(&self, revision: RevisionId) -> Option<String> {
        let mut first = None;
        for shape in self.queues.shapes(revision) {
            let obstacle = self.obstacle(revision, shape)?;
            first.get_or_insert(obstacle);
        }
        first
    }

    /// Why some of them cannot.
    pub fn first_obstacle(&self, revision: RevisionId) -> Option<String> {
        let mut shapes = self.queues.shapes(revision);
        shapes.find_map(|shape| self.obstacle(revision, shape))
    }

    /// Why jobs of this shape cannot start. `None` if some worker or pool fits them and is not in trouble.
    fn obstacle(&self, revision: RevisionId, shape: &Shape) -> Option<String> {
        let mut last_trouble = None;
        for worker in self.workers_for(revision) {
            if worker.can_run(shape) {
                last_trouble = Some(worker.trouble(Some(revision))?);
            }
        }
        let offers = &self.launching.offers;
        let capacities = offers.iter().map(|offer| &offer.capacity);
        for pool in pools_for(&shape.policy.resources, capacities) {
            last_trouble = Some(offers[pool].trouble.clone()?);
        }
        last_trouble.or_else(|| self.why_nothing_fits(revision, shape))
    }

    fn why_nothing_fits(&self, revision: RevisionId, shape: &Shape) -> Option<String> {
        let resources = &shape.policy.resources;
        if self.launching.has_pools() {
            let mut sizes = Vec::new();
            for offer in &self.launching.offers {
                sizes.push(format!("`{}` gives {}", offer.name, offer.capacity));
            }
            let sizes = sizes.join(", ");
            return Some(format!("no worker or pool fits {{{resources}}}; {sizes}"));
        }

        let workers: Vec<&Worker> = self.workers_for(revision).collect();
        if workers.is_empty() {
            return Some("no worker is connected; start one with `sweepr worker`".to_owned());
        }
        if let Some((name, version)) = &shape.task
            && !workers.iter().any(|worker| worker.has_task(shape))
        {
            return Some(format!(
                "no worker has version {version} of the built-in task {name}, which needs sweepr-train and libtorch"
            ));
        }
        let protocol = shape.policy.protocol;
        if workers.iter().all(|worker| worker.info.protocol < protocol) {
            let reason = "every worker's sweepr is too old for `root`, `links`, `outputs`, `metrics_from`, `wandb`, `stall` and ${config}";
            return Some(reason.to_owned());
        }
        let largest = workers
            .iter()
            .map(|worker| &worker.info.capacity)
            .max_by_key(|capacity| (capacity.gpus.len(), capacity.cpus))?;
        Some(format!(
            "no worker fits {{{resources}}}; the largest has {largest}"
        ))
    }

    /// Follows skipped inputs back to the job that failed.
    fn first_failure(&self, mut id: JobId) -> JobId {
        while let Some(input) = self.first_broken_input(id) {
            id = input;
        }
        id
    }

    fn first_broken_input(&self, id: JobId) -> Option<JobId> {
        for input in &self.jobs.get(&id)?.unfinished_inputs {
            if let Some(job) = self.jobs.get(input)
                && is_broken(job.record.state)
            {
                return Some(*input);
            }
        }
        None
    }
}
