//! How a coordinator is set up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sweepr_spec::task::{Datasets, Tasks};

use crate::launcher::ClusterOptions;
use crate::operations::App;

#[derive(Clone)]
pub struct Options {
    /// The first of these that is free.
    pub listen: Vec<String>,
    /// `HOST` or `HOST:PORT`, for other machines. Without it, they are given this one's name.
    pub advertise: Option<String>,
    pub lease: Duration,
    /// The certificate chain and its key, in PEM.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Without one, the home folder's own is used.
    pub token: Option<String>,
    /// Where workers are started, if anywhere: through Slurm, or Kubernetes.
    pub slurm: Option<ClusterOptions>,
    pub tasks: Tasks,
    pub datasets: Arc<dyn Datasets>,
    /// What is served beside the API.
    pub pages: fn(Arc<App>) -> axum::Router,
}
