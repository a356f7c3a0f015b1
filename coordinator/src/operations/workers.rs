//! The workers that are here, and those that have gone.

use indexmap::IndexMap;
use sweepr_spec::ids::WorkerId;
use sweepr_spec::wire::{ClusterView, HeldJob, WorkerView};

use super::app::App;
use crate::error::Result;
use crate::scheduler::{Scheduler, Time};
use crate::store::{attempts, members};

pub struct FormerWorker {
    pub id: WorkerId,
    pub host: String,
    pub seconds_since: f64,
    /// It fell silent without having said that it would stop.
    pub has_vanished: bool,
    pub attempts: u32,
    /// Those that it held when it went.
    pub lost_attempts: u32,
}

impl App {
    pub async fn workers(&self) -> Result<Vec<WorkerView>> {
        let mut views = self.inspect(worker_views).await?.unwrap_or_default();
        let db = &mut *self.read().await?;
        for view in &mut views {
            for held in &mut view.jobs {
                held.place = members::of_job(db, held.job).await?.into_iter().next();
            }
        }
        Ok(views)
    }

    pub fn cluster(&self) -> ClusterView {
        self.cluster.borrow().clone()
    }

    /// The latest first. One that never ran a job is known only to the coordinator that it spoke to.
    pub async fn former_workers(&self) -> Result<Vec<FormerWorker>> {
        let mut former = IndexMap::new();
        for record in attempts::by_worker(&mut *self.read().await?).await? {
            let worker = FormerWorker {
                id: record.worker.parse()?,
                host: record.host,
                seconds_since: record.seconds_since,
                has_vanished: record.lost > 0,
                attempts: record.attempts,
                lost_attempts: record.lost,
            };
            former.insert(worker.id, worker);
        }
        let merge = move |scheduler: &Scheduler, now: Time| {
            for departure in scheduler.departures() {
                let worker = former.entry(departure.id).or_insert(FormerWorker {
                    id: departure.id,
                    host: departure.host.clone(),
                    seconds_since: 0.0,
                    has_vanished: false,
                    attempts: 0,
                    lost_attempts: 0,
                });
                worker.seconds_since = now.saturating_sub(departure.seen).as_secs_f64();
                worker.has_vanished |= departure.took_jobs;
            }
            for present in scheduler.workers() {
                former.shift_remove(&present.info.id);
            }
            former.into_values().collect()
        };
        let mut former: Vec<FormerWorker> = self.inspect(merge).await?.unwrap_or_default();
        former.sort_by(|a, b| a.seconds_since.total_cmp(&b.seconds_since));
        Ok(former)
    }
}

/// The workers that take or hold jobs. The scheduler does not know the jobs' sweeps and labels, so those are left out.
fn worker_views(scheduler: &Scheduler, now: Time) -> Vec<WorkerView> {
    let mut views = Vec::new();
    for worker in scheduler.workers() {
        let mut jobs = Vec::new();
        for lease in scheduler.leases() {
            if lease.worker == worker.info.id {
                jobs.push(HeldJob {
                    job: lease.job,
                    place: None,
                    share: lease.share.clone(),
                    progress: lease.progress.map(|progress| progress.latest.1),
                });
            }
        }
        if worker.takes_jobs || !jobs.is_empty() {
            views.push(WorkerView {
                trouble: worker.trouble(None),
                info: worker.info.clone(),
                silent_seconds: now.saturating_sub(worker.seen).as_secs_f64(),
                takes_jobs: worker.takes_jobs,
                jobs,
                gpu_loads: worker.gpu_loads.clone(),
            });
        }
    }
    views
}
