//! Watching a job's processes until they exit, time out, stall or have to be stopped.
//!
//! Nothing here touches the network, so a job is stopped on time whatever the coordinator does.

use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;
use tokio::process::Command;

use super::state::{Attempt, End};
use crate::checkpoint::{BeforeStop, Moment};
use crate::process::{Group, describe_exit};
use crate::{memory_kills, stall};

/// A job that nobody wants any more has nothing to save.
const GRACE_WHEN_REVOKED: Duration = Duration::from_secs(3);

/// What ended the wait for a job.
enum Event {
    Exited(ExitStatus),
    /// The job has to be stopped for the worker's own reason.
    Interrupted,
    /// The job has to be stopped, and has failed with this cause.
    Failed(String),
}

pub async fn supervise(attempt: &Attempt, command: Command) -> Result<End> {
    let kills_before = attempt
        .worker
        .is_in_allocation
        .then(memory_kills::count)
        .flatten();
    let mut group = Group::start(command, &attempt.folder.path, &attempt.worker.reaper).await?;
    let end = match wait(attempt, &mut group).await {
        Event::Exited(status) => {
            group.kill(false).await;
            if status.success() {
                End::Succeeded
            } else {
                let mut cause = describe_exit(status);
                if kills_before.is_some() && memory_kills::count() > kills_before {
                    cause += ", after its container ran out of memory (OOMKilled)";
                }
                End::Failed {
                    cause,
                    moment: Moment::Failed,
                }
            }
        }
        Event::Interrupted => End::Interrupted(stop(attempt, group).await),
        Event::Failed(cause) => {
            let moment = stop(attempt, group).await;
            End::Failed { cause, moment }
        }
    };
    Ok(end)
}

async fn wait(attempt: &Attempt, group: &mut Group<'_>) -> Event {
    let timeout = attempt
        .assignment
        .timeout_ms
        .map_or(Duration::MAX, Duration::from_millis);
    let exit = tokio::select! {
        biased;
        () = attempt.interruption() => return Event::Interrupted,
        exit = group.wait() => exit,
        () = tokio::time::sleep(timeout) => {
            return Event::Failed(format!("timed out after {}", format_duration(timeout)));
        }
        Some(cause) = wait_for_stall(attempt) => return Event::Failed(cause),
    };
    attempt.ending.cancel();
    // Slurm signals a job and its worker together, and a job that then saves and exits 0 is not done.
    if !group.is_brief() && attempt.is_signalled_soon().await {
        return Event::Interrupted;
    }
    match exit {
        Ok(status) => Event::Exited(status),
        Err(error) => Event::Failed(format!("cannot wait for the job: {error}")),
    }
}

/// Returns the cause of the failure, or `None` at once if the job has no such limit.
async fn wait_for_stall(attempt: &Attempt) -> Option<String> {
    let limit = Duration::from_millis(attempt.assignment.stall_ms?);
    stall::detect(&attempt.folder, limit).await;
    Some(format!(
        "stalled, with no output, metric or checkpoint for {}",
        format_duration(limit)
    ))
}

/// Gives the job time to save, and kills what is left. Returns how its checkpoint stands.
async fn stop(attempt: &Attempt, mut group: Group<'_>) -> Moment {
    attempt.ending.cancel();
    let has_exited_by_itself = group.has_exited_by_itself();
    let before = BeforeStop::look(attempt.folder.checkpoint());
    let grace = if attempt.revoked.is_cancelled() {
        attempt.worker.grace.min(GRACE_WHEN_REVOKED)
    } else {
        attempt.worker.grace
    };
    let has_ended_in_time = group.stop(grace).await;
    let moment = match before.moment(has_ended_in_time) {
        // Slurm's own signal came first.
        Moment::Stopped if has_exited_by_itself => Moment::SavedOnRequest,
        moment => moment,
    };
    group.kill(true).await;
    moment
}
