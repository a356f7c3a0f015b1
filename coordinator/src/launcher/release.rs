//! Letting every allocation go.

use std::time::{Duration, Instant};

use sweepr_spec::cluster::Cluster;

use super::backends::Backends;

/// Slurm itself kills what is left 30 seconds after a cancellation, unless a site allows longer.
const LEAST_PATIENCE: Duration = Duration::from_secs(90);
const MOST_FAILED_LISTINGS: u32 = 10;
const LONGEST_POLL: Duration = Duration::from_secs(2);

/// Cancels every allocation, and waits until they are gone. `known` are cancelled if none can be listed.
pub async fn release(backends: &Backends, cluster: &Cluster, known: Vec<String>) {
    let pods = cluster
        .pools
        .iter()
        .filter(|pool| pool.kubernetes.is_some());
    let longest_stop = pods.map(|pool| pool.stopping_time()).max();
    let patience = LEAST_PATIENCE + longest_stop.unwrap_or_default();
    let start = Instant::now();
    let mut is_cancelled = false;
    let mut failed_listings = 0;
    while start.elapsed() < patience {
        let listed = list_live(backends).await;
        if !is_cancelled {
            let live = listed.as_ref().unwrap_or(&known);
            match backends.cancel(live).await {
                Ok(()) => is_cancelled = true,
                Err(error) => {
                    tracing::warn!("cannot cancel allocations {}: {error:#}", live.join(", "))
                }
            }
        }
        failed_listings = if listed.is_some() {
            0
        } else {
            failed_listings + 1
        };
        let is_over = match listed {
            Some(live) => live.is_empty(),
            // Without a list, their end cannot be waited for.
            None => known.is_empty() || failed_listings >= MOST_FAILED_LISTINGS,
        };
        if is_cancelled && is_over {
            return;
        }
        tokio::time::sleep(cluster.poll.min(LONGEST_POLL)).await;
    }
    if !is_cancelled {
        tracing::warn!("allocations are left; each ends once its worker has been idle");
    }
}

/// The ids of the allocations that have not ended. `None` if the cluster cannot be asked.
async fn list_live(backends: &Backends) -> Option<Vec<String>> {
    match backends.list().await {
        Ok(mut listed) => {
            listed.retain(|entry| !entry.status.has_ended());
            Some(listed.into_iter().map(|entry| entry.id).collect())
        }
        Err(error) => {
            tracing::warn!("cannot list the allocations: {error:#}");
            None
        }
    }
}
