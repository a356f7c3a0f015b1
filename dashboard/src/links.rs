//! The paths and query strings of links.

use serde::Serialize;
use sweepr_spec::ids::JobId;

pub fn path_part(text: &str) -> String {
    askama::filters::urlencode_strict(text)
        .map(|encoded| encoded.to_string())
        .unwrap_or_default()
}

pub fn sweep_path(name: &str) -> String {
    format!("/sweeps/{}", path_part(name))
}

/// With its `?`.
pub fn query_string(query: &impl Serialize) -> String {
    let encoded = serde_urlencoded::to_string(query).unwrap_or_default();
    format!("?{encoded}")
}

/// The job's page then acts on that sweep.
pub fn job_path(job: JobId, sweep: &str) -> String {
    format!("/jobs/{job}?sweep={}", path_part(sweep))
}
