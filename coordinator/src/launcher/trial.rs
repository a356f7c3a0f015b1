//! One brief allocation in each pool, which runs a command in place of a worker to see whether the pool works.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use sweepr_spec::cluster::Pool;
use sweepr_spec::wire::Address;
use tokio_util::sync::CancellationToken;

use super::backend::{Log, Purpose};
use super::backends::{Backends, ClusterOptions};
use super::call::last_lines;
use super::entry::{Outlook, QueueEntry};
use super::release::release;

const LONGEST_POLL: Duration = Duration::from_secs(5);

pub enum Trial {
    /// With the cluster's message.
    Refused(String),
    Ran {
        log: String,
        /// The end of the log on one line, or why there is none.
        summary: String,
    },
    /// With the cluster's reason.
    WillNeverStart(String),
    /// It was cancelled when the waiting ended. With its state and reason.
    Unfinished(String),
}

struct Awaited {
    /// Its pool's.
    index: usize,
    id: String,
    /// Since when it has had only reasons that may mean that it will never start.
    blocked_since: Option<Instant>,
}

/// Gives a trial for each pool, in their order. Each asks for just what a worker would, since a limit on time or size is
/// among the things that can go wrong.
///
/// `home` must be one that no launcher serves, which would cancel the allocations as needless.
pub async fn try_pools(
    options: &ClusterOptions,
    home: &Path,
    address: &Address,
    arguments_for: impl Fn(&Pool) -> Vec<String>,
    stop_waiting: &CancellationToken,
) -> Result<Vec<Trial>> {
    let backends = Backends::new(options, home, address).await?;
    let mut trials = Vec::new();
    let mut awaited = Vec::new();
    for pool in &options.cluster.pools {
        match backends
            .submit(pool, Purpose::Command(&arguments_for(pool)))
            .await
        {
            Ok(id) => {
                awaited.push(Awaited {
                    index: trials.len(),
                    id,
                    blocked_since: None,
                });
                trials.push(Trial::Unfinished("submitted".to_owned()));
            }
            Err(error) => trials.push(Trial::Refused(format!("{error:#}"))),
        }
    }
    let ids: Vec<String> = awaited.iter().map(|one| one.id.clone()).collect();

    while !awaited.is_empty() {
        let pause = tokio::time::sleep(options.cluster.poll.min(LONGEST_POLL));
        if stop_waiting.run_until_cancelled(pause).await.is_none() {
            break;
        }
        let listed = backends.list().await;
        for one in &mut awaited {
            trials[one.index] = match &listed {
                Ok(listed) => state_of(one, listed, &backends),
                Err(error) => Trial::Unfinished(format!("unknown: {error:#}")),
            };
        }
        awaited.retain(|one| matches!(trials[one.index], Trial::Unfinished(_)));
    }
    release(&backends, &options.cluster, ids).await;
    Ok(trials)
}

fn state_of(awaited: &mut Awaited, listed: &[QueueEntry], backends: &Backends) -> Trial {
    let id = awaited.id.as_str();
    let entry = listed.iter().find(|entry| entry.id == id);
    let Some(entry) = entry.filter(|entry| !entry.status.has_ended()) else {
        let (mut summary, log) = match backends.log(id) {
            Log::Found { text, .. } => (last_lines(&text), text),
            Log::Missing(why) => (why, String::new()),
        };
        if let Some(entry) = entry
            && !entry.reason.is_empty()
        {
            summary += &format!("; {}", entry.reason);
        }
        return Trial::Ran { log, summary };
    };
    if let Outlook::HopelessAfter(patience) = entry.outlook {
        if awaited
            .blocked_since
            .get_or_insert_with(Instant::now)
            .elapsed()
            >= patience
        {
            return Trial::WillNeverStart(entry.reason.clone());
        }
    } else {
        awaited.blocked_since = None;
    }
    let state = format!("{} {}", entry.status.as_str(), entry.reason);
    Trial::Unfinished(state.trim().to_owned())
}
