//! The page of the workers and the allocations.

use askama::Template;
use sweepr_coordinator::FormerWorker;
use sweepr_spec::ids::WorkerId;
use sweepr_spec::resources::{Gpu, WHOLE_GPU};
use sweepr_spec::wire::{ClusterView, WorkerView};

use crate::html::{Chrome, Rendered, render};
use crate::pager::Pager;
use crate::site::Context;
use crate::view::View;

const PAGE_SIZE: usize = 30;
const JOBS_SHOWN: usize = 64;
const ALLOCATIONS_SHOWN: usize = 100;
const FORMER_SHOWN: usize = 50;
const GIB: f64 = 1024.0 * 1024.0 * 1024.0;

#[derive(Template)]
#[template(path = "workers.html")]
struct Page {
    chrome: Chrome,
    view: View,
    workers: Vec<WorkerView>,
    pager: Pager,
    former: Vec<FormerWorker>,
    cluster: ClusterView,
}

/// It tells two workers on one host apart.
fn short_id(id: &WorkerId) -> String {
    format!("{:.6}", id.to_string())
}

fn busy_cpus(worker: &WorkerView) -> u32 {
    let held: u32 = worker.jobs.iter().map(|job| job.share.cpus).sum();
    held.min(worker.info.capacity.cpus)
}

fn percent_held(worker: &WorkerView, gpu: &Gpu) -> u32 {
    let mut thousandths = 0;
    for job in &worker.jobs {
        if job.share.gpus.contains(&gpu.id) {
            thousandths += job.share.thousandths_of_each;
        }
    }
    thousandths.min(WHOLE_GPU) * 100 / WHOLE_GPU
}

/// "83% busy, 12.1 of 80.0 GiB", if the worker's driver says.
fn load(worker: &WorkerView, gpu: &Gpu) -> Option<String> {
    let load = worker.gpu_loads.iter().find(|load| load.id == gpu.id)?;
    let used = load.used_bytes as f64 / GIB;
    let total = load.total_bytes as f64 / GIB;
    Some(format!(
        "{}% busy, {used:.1} of {total:.1} GiB",
        load.busy_percent
    ))
}

/// The job state whose colour an allocation's state borrows.
fn colour_class(state: &str) -> &'static str {
    match state {
        "pending" | "configuring" => "queued",
        "running" | "completing" => "running",
        "completed" => "succeeded",
        "cancelled" | "ended" => "cancelled",
        _ => "failed",
    }
}

pub async fn page(context: Context, view: View) -> Rendered {
    let mut workers = context.app.workers().await?;
    workers.retain(|worker| worker.info.host.contains(view.get("q").trim()));
    workers.sort_by(|a, b| (&a.info.host, a.info.id).cmp(&(&b.info.host, b.info.id)));
    let pager = Pager::new(view.page()?, PAGE_SIZE, workers.len(), "worker", |page| {
        view.link_to_page(page)
    });
    let workers = workers.drain(pager.range.clone()).collect();
    let mut former = context.app.former_workers().await?;
    former.retain(|worker| worker.host.contains(view.get("q").trim()));
    render(Page {
        chrome: Chrome::new("Workers", "/workers", context.access),
        view,
        workers,
        pager,
        former,
        cluster: context.app.cluster(),
    })
}
