//! The routes for single jobs, their results, and the workers.

use axum::Json;
use axum::extract::State;
use axum::http::Method;
use sweepr_spec::files::Files;
use sweepr_spec::ids::Digest;
use sweepr_spec::wire::{
    ClusterView, JobDetail, LogPage, LogQuery, ResultQuery, WholeResult, WorkerView,
};

use super::extract::{Body, Path, Query, Shared};
use super::route::Route;
use crate::access::Access::{Read, Write};
use crate::error::Result;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            Method::GET,
            "/jobs/{job}",
            Read,
            "A job's parameters, code, data, attempts and results",
            detail,
        ),
        Route::new(
            Method::GET,
            "/workers",
            Read,
            "The connected workers and their jobs",
            workers,
        ),
        Route::new(
            Method::GET,
            "/cluster",
            Read,
            "The pools and their allocations",
            cluster,
        ),
        Route::new(
            Method::GET,
            "/jobs/{job}/log",
            Read,
            "A page of what an attempt printed",
            log,
        ),
        Route::new(
            Method::GET,
            "/jobs/{job}/artifacts",
            Read,
            "The files of a job's result",
            artifacts,
        ),
        Route::new(
            Method::GET,
            "/results/{key}",
            Read,
            "The newest result with this job key, or null",
            result_with_key,
        ),
        Route::new(
            Method::POST,
            "/results",
            Read,
            "The newest result that stands for this code, or null",
            result_for_code,
        ),
        Route::new(
            Method::PUT,
            "/jobs/{job}/result",
            Write,
            "Take a result that was made elsewhere",
            adopt,
        ),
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

async fn log(
    State(app): Shared,
    Path(job): Path<String>,
    Query(query): Query<LogQuery>,
) -> Result<Json<LogPage>> {
    app.log_page(&job, &query).await.map(Json)
}

async fn artifacts(State(app): Shared, Path(job): Path<String>) -> Result<Json<Files>> {
    app.artifacts(&job).await.map(Json)
}

async fn result_with_key(
    State(app): Shared,
    Path(key): Path<Digest>,
) -> Result<Json<Option<WholeResult>>> {
    app.result_with_key(key).await.map(Json)
}

async fn result_for_code(
    State(app): Shared,
    Body(query): Body<ResultQuery>,
) -> Result<Json<Option<WholeResult>>> {
    app.result_for_code(query).await.map(Json)
}

async fn adopt(
    State(app): Shared,
    Path(job): Path<String>,
    Body(result): Body<WholeResult>,
) -> Result<Json<bool>> {
    app.adopt(&job, result).await.map(Json)
}
