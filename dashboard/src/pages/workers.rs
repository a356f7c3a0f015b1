use askama::Template;
use axum::extract::Query;
use serde::{Deserialize, Serialize};
use sweepr_spec::resources::{Gpu, WHOLE_GPU};
use sweepr_spec::wire::WorkerView;

use super::Visit;
use crate::html::{Chrome, Pager, Rendered, is_default, query_string, render};

const PAGE: usize = 30;
const JOBS_SHOWN: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    #[serde(skip_serializing_if = "is_default")]
    q: String,
    #[serde(skip_serializing_if = "is_default")]
    page: usize,
}

#[derive(Template)]
#[template(path = "workers.html")]
struct Page {
    chrome: Chrome,
    view: View,
    workers: Vec<WorkerView>,
    pager: Pager,
}

fn busy_cpus(worker: &WorkerView) -> u32 {
    worker.jobs.iter().map(|job| job.share.cpus).sum::<u32>().min(worker.info.capacity.cpus)
}

fn percent_held(worker: &WorkerView, gpu: &Gpu) -> u32 {
    let held =
        worker.jobs.iter().filter(|job| job.share.gpus.contains(&gpu.id)).map(|job| job.share.thousandths_of_each);
    held.sum::<u32>().min(WHOLE_GPU) * 100 / WHOLE_GPU
}

pub async fn page(visit: Visit, Query(view): Query<View>) -> Rendered {
    let mut workers = visit.site.app.workers().await?;
    workers.retain(|worker| worker.info.host.contains(view.q.trim()));
    workers.sort_by(|a, b| (&a.info.host, a.info.id).cmp(&(&b.info.host, b.info.id)));
    let pager =
        Pager::new(view.page, PAGE, workers.len(), "worker", |page| query_string(&View { page, ..view.clone() }));
    let workers = workers.into_iter().skip(view.page.saturating_mul(PAGE)).take(PAGE).collect();
    render(Page { chrome: Chrome::new("Workers", "/workers", visit.access), view, workers, pager })
}
