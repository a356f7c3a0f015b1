use axum::Json;
use axum::extract::State;
use axum::http::Method;
use sweepr_spec::files::Files;
use sweepr_spec::wire::{ClusterView, JobDetail, LogPage, LogQuery, WorkerView};

use super::extract::{Path, Query};
use super::{Route, Shared};
use crate::access::Access::Read;
use crate::error::{Error, Result};
use crate::store::{attempts, jobs, results};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/jobs/{job}", Read, "A job's parameters, code, data, attempts and results", detail),
        Route::new(Method::GET, "/workers", Read, "The connected workers and their jobs", workers),
        Route::new(Method::GET, "/cluster", Read, "The Slurm pools and their allocations", cluster),
        Route::new(Method::GET, "/jobs/{job}/log", Read, "A page of what an attempt printed", log),
        Route::new(Method::GET, "/jobs/{job}/artifacts", Read, "The files of a job's result", artifacts),
    ]
}

async fn detail(State(app): Shared, Path(job): Path<String>) -> Result<Json<JobDetail>> {
    app.job(&job).await.map(Json)
}

async fn workers(State(app): Shared) -> Result<Json<Vec<WorkerView>>> {
    app.workers().await.map(Json)
}

async fn cluster(State(app): Shared) -> Result<Json<ClusterView>> {
    Ok(Json(app.cluster()))
}

async fn log(State(app): Shared, Path(job): Path<String>, Query(query): Query<LogQuery>) -> Result<Json<LogPage>> {
    let mut db = app.read().await?;
    let job = jobs::find(&mut db, &job).await?;
    attempts::log(&mut db, job, &query).await.map(Json)
}

async fn artifacts(State(app): Shared, Path(job): Path<String>) -> Result<Json<Files>> {
    let mut db = app.read().await?;
    let job = jobs::find(&mut db, &job).await?;
    results::artifacts(&mut db, job).await?.map(Json).ok_or_else(|| Error::NotFound(format!("job {job} has no result")))
}
