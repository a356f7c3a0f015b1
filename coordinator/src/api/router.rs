//! All routes together, and those about the coordinator itself.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::Method;
use axum::routing::any;
use axum::{Json, Router, middleware};
use serde_json::Value;
use sweepr_spec::limits;
use sweepr_spec::wire::API_PREFIX;

use super::extract::Shared;
use super::guard::guard;
use super::route::Route;
use super::{blobs, history, jobs, leases, openapi, reports, sweeps};
use crate::access::Access::{Open, Read};
use crate::error::{Error, Result};
use crate::operations::{App, Download};

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        Route::new(
            Method::GET,
            "/health",
            Open,
            "Whether the coordinator is up",
            health,
        ),
        Route::new(
            Method::GET,
            "/openapi.json",
            Read,
            "This API, described in OpenAPI",
            document,
        ),
        Route::new(
            Method::GET,
            "/program",
            Read,
            "sweepr itself, as an archive for a Kubernetes pod",
            program,
        ),
        Route {
            // Where Prometheus looks by default, outside the API's prefix.
            path: "/metrics".to_owned(),
            ..Route::new(Method::GET, "", Read, "Counts for Prometheus", metrics)
        },
    ];
    routes.extend(sweeps::routes());
    routes.extend(history::routes());
    routes.extend(jobs::routes());
    routes.extend(reports::routes());
    routes.extend(leases::routes());
    routes.extend(blobs::routes());
    routes
}

pub fn router(app: Arc<App>) -> Router {
    let mut router = Router::new();
    for route in routes() {
        let guard = middleware::from_fn_with_state((app.clone(), route.access), guard);
        router = router.route(&route.path, route.handler.route_layer(guard));
    }
    router
        .route(&format!("{API_PREFIX}/{{*rest}}"), any(unknown_route))
        .layer(DefaultBodyLimit::max(limits::REQUEST_BYTES))
        .with_state(app)
}

async fn health() -> Result<Json<&'static str>> {
    Ok(Json("ok"))
}

async fn document() -> Result<Json<Value>> {
    Ok(Json(openapi::document(routes())))
}

async fn program(State(app): Shared) -> Result<Download> {
    let archive = app.home.program_archive();
    if !archive.is_file() {
        return Err(Error::NotFound(
            "this coordinator has no pool on Kubernetes".to_owned(),
        ));
    }
    Download::of_file(&archive, "sweepr.tar").await
}

async fn metrics(State(app): Shared) -> Result<Download> {
    let text = app.metrics().await?;
    Ok(Download::new("text/plain; version=0.0.4", "metrics", text))
}

async fn unknown_route(request: Request) -> Error {
    Error::NotFound(format!("there is no route {}", request.uri().path()))
}
