//! One brief allocation that runs a command in place of a worker, to see whether a pool works.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use sweepr_spec::cluster::Pool;
use tokio_util::sync::CancellationToken;

use super::commands::Commands;

const LONGEST_POLL: Duration = Duration::from_secs(5);

pub enum Trial {
    /// With the end of its log.
    Ran(String),
    /// With Slurm's reason.
    WillNeverStart(String),
    /// It was cancelled when the waiting ended. With Slurm's reason or state.
    Unfinished(String),
}

/// `home` must be one that no launcher serves, which would cancel the allocation as needless.
/// It asks for just what a worker would, since a limit on time or size is among the things that can go wrong.
pub async fn try_pool(
    program: &Path,
    poll: Duration,
    pool: &Pool,
    home: &Path,
    arguments: &[String],
    stop_waiting: &CancellationToken,
) -> Result<Trial> {
    let commands = Commands::new(program.to_owned(), home, std::slice::from_ref(pool))?;
    let id = commands.submit_command(pool, arguments).await?;
    let trial = follow(&commands, &id, poll, stop_waiting).await;
    if !matches!(trial, Trial::Ran(_)) {
        commands.cancel(&[id]).await?;
    }
    Ok(trial)
}

async fn follow(
    commands: &Commands,
    id: &str,
    poll: Duration,
    stop_waiting: &CancellationToken,
) -> Trial {
    let start = Instant::now();
    let mut state = "submitted".to_owned();
    loop {
        let pause = tokio::time::sleep(poll.min(LONGEST_POLL));
        if stop_waiting.run_until_cancelled(pause).await.is_none() {
            return Trial::Unfinished(state);
        }
        let listed = match commands.list().await {
            Ok(listed) => listed,
            Err(error) => {
                state = format!("{error:#}");
                continue;
            }
        };
        let Some(entry) = listed
            .into_iter()
            .find(|entry| entry.id == id && !entry.status.has_ended())
        else {
            return Trial::Ran(commands.last_lines_of_log(id).unwrap_or_else(|| {
                "it left no log; can the nodes see the home folder?".to_owned()
            }));
        };
        if entry
            .patience()
            .is_some_and(|patience| start.elapsed() >= patience)
        {
            return Trial::WillNeverStart(entry.reason);
        }
        state = format!("{} {}", entry.status.as_str(), entry.reason)
            .trim()
            .to_owned();
    }
}
