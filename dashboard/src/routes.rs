//! Every page's path and the access that it needs, and the router that is made of them.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::handler::Handler;
use axum::http::{HeaderValue, Method, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use sweepr_coordinator::Access::{self, Open, Read, Write};
use sweepr_coordinator::{App, Error};
use tower::ServiceExt;

use crate::cache::Cache;
use crate::html::Failure;
use crate::pages::{
    compare, curves, declare, explore, figures, job, jobs, leaderboard, overview, sql, submit,
    sweep_file, sweeps, tables, workers,
};
use crate::site::{Context, Site};
use crate::{assets, mount, session};

const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// Every page is declared with the access that it needs, so none can be left unguarded.
pub struct Page {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    handler: MethodRouter<Site>,
}

fn view<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, Site>) -> Page {
    Page {
        method: Method::GET,
        path,
        access,
        handler: get(handler),
    }
}

fn action<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, Site>) -> Page {
    Page {
        method: Method::POST,
        path,
        access,
        handler: post(handler),
    }
}

pub fn pages() -> Vec<Page> {
    vec![
        view("/static/{*path}", Open, assets::file),
        view("/signin", Open, session::follow_link),
        action("/signin", Open, session::send_form),
        view("/pulse", Read, pulse),
        view("/", Read, sweeps::page),
        view("/sweeps/{sweep}", Read, overview::page),
        action("/sweeps/{sweep}/cancel", Write, overview::cancel),
        action("/sweeps/{sweep}/retry", Write, overview::retry),
        view("/sweeps/{sweep}/leaderboard", Read, leaderboard::page),
        view("/sweeps/{sweep}/leaderboard.csv", Read, leaderboard::csv),
        view("/sweeps/{sweep}/explore", Read, explore::page),
        view("/sweeps/{sweep}/compare", Read, compare::page),
        view("/sweeps/{sweep}/declare", Read, declare::page),
        view("/sweeps/{sweep}/declare/download", Read, declare::download),
        view("/sweeps/{sweep}/file", Read, sweep_file::page),
        view("/sweeps/{sweep}/file/download", Read, sweep_file::download),
        view("/sweeps/{sweep}/tables", Read, tables::page),
        view("/sweeps/{sweep}/tables/download", Read, tables::download),
        view("/sweeps/{sweep}/figures", Read, figures::page),
        view("/sweeps/{sweep}/figures/{figure}", Read, figures::download),
        view("/sweeps/{sweep}/curves", Read, curves::page),
        view("/sweeps/{sweep}/jobs", Read, jobs::page),
        view("/sweeps/{sweep}/jobs.csv", Read, jobs::csv),
        view("/sweeps/{sweep}/export", Read, jobs::export),
        view("/jobs/{job}", Read, job::page),
        view("/jobs/{job}/log/{attempt}", Read, job::log),
        view("/jobs/{job}/file", Read, job::file),
        view("/workers", Read, workers::page),
        view("/sql", Read, sql::page),
        view("/sql.csv", Read, sql::csv),
        view("/submit", Read, submit::page),
        view("/submit/download", Read, submit::download),
        action("/submit", Write, submit::send),
    ]
}

pub fn router(app: Arc<App>) -> Router {
    let site = Site {
        app,
        cache: Cache::new(),
        drafts: Arc::default(),
    };
    let mut router = Router::new();
    for page in pages() {
        let guard = from_fn_with_state((site.clone(), page.access), session::guard);
        router = router.route(page.path, page.handler.route_layer(guard));
    }
    // A form's encoding can triple the size of a sweep file.
    let limit = DefaultBodyLimit::max(3 * sweepr_spec::limits::SWEEP_FILE_BYTES);
    let at_the_root = router
        .fallback(no_such_page)
        .layer(limit)
        .layer(from_fn(mount::make_links_relative))
        .layer(map_response(add_security_headers))
        .with_state(site);
    at_the_root
        .clone()
        .fallback(move |request| under_a_prefix(at_the_root, request))
}

async fn under_a_prefix(at_the_root: Router, mut request: Request) -> Response {
    let uri = request.uri().clone();
    match mount::without_prefix(uri.path()) {
        Some("") => {
            return Redirect::to(&format!("/{}/", uri.path().trim_start_matches(['/', '\\'])))
                .into_response();
        }
        Some(path) => {
            if let Ok(inner) = format!("{path}?{}", uri.query().unwrap_or_default()).parse() {
                *request.uri_mut() = inner;
            }
        }
        None => {}
    }
    at_the_root.oneshot(request).await.into_response()
}

async fn no_such_page() -> Failure {
    Failure(Error::NotFound("There is no such page.".to_owned()))
}

/// Every open page asks for this each second, so that it can fetch the final state before the coordinator stops.
async fn pulse(context: Context) -> &'static str {
    context.app.note_open_page();
    if context.app.is_ending() {
        "ending"
    } else {
        "running"
    }
}

async fn add_security_headers(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
