//! One attempt at one job, from its assignment to its acknowledged outcome. [`run`] has the steps in order.

mod prepare;
mod reporter;
mod state;
mod supervise;
mod transcribe;

use std::time::Instant;

use anyhow::Result;
pub use state::Attempt;
use tokio_util::sync::CancellationToken;

use self::prepare::Code;
use self::reporter::Reporter;
use self::state::{CopyState, End};
use self::supervise::supervise;
use crate::checkpoint::Moment;
use crate::folders;
use crate::mutex::lock;

/// Calls `release` as soon as the job's share of the worker is free, which is before its files are uploaded.
pub async fn run(attempt: Attempt, release: impl FnOnce()) {
    let prepared = tokio::select! {
        biased;
        () = attempt.interruption() => Err(End::Interrupted(Moment::Stopped)),
        prepared = prepare::fetch_files(&attempt) => prepared.map_err(|error| End::from_error(&error)),
    };
    let mut reporter = Reporter::new(&attempt);
    let end = match prepared {
        Ok(code) => {
            let has_ended = CancellationToken::new();
            let running = async {
                let end = run_in_turn(&attempt, code, release).await;
                has_ended.cancel();
                end
            };
            let reporting = attempt
                .revoked
                .run_until_cancelled(reporter.follow(&has_ended));
            let (end, _) = tokio::join!(running, reporting);
            end
        }
        Err(end) => {
            release();
            end
        }
    };
    let reported = attempt
        .revoked
        .run_until_cancelled(reporter.report_end(end))
        .await;
    if let Some(Err(error)) = reported
        && !error.is_stale_lease()
    {
        tracing::warn!(
            "job {} will run again, since its outcome could not be reported: {error}",
            attempt.assignment.work.job
        );
    }
    if is_quick_to_clean_up(&attempt) {
        clean_up(attempt);
    } else {
        _ = tokio::task::spawn_blocking(move || clean_up(attempt)).await;
    }
}

/// Waits until the job's CPUs are free, and runs it.
async fn run_in_turn(attempt: &Attempt, code: Code, release: impl FnOnce()) -> End {
    let worker = &attempt.worker;
    let turn = tokio::select! {
        biased;
        () = attempt.interruption() => None,
        turn = worker.prefetch.turn(attempt.assignment.share.cpus) => turn,
    };
    let started = Instant::now();
    let end = match turn {
        Some(_turn) => run_job(attempt, code).await,
        None => End::Unstarted,
    };
    worker
        .prefetch
        .record_job(matches!(end, End::Succeeded), started.elapsed());
    release();
    // Slurm may have stopped a brief job too. Its share is free by now, so waiting to see costs nothing.
    let is_unchecked = worker.is_in_allocation
        && started.elapsed() < worker.signal_lag()
        && !matches!(end, End::Unstarted);
    if is_unchecked && attempt.is_signalled_soon().await {
        End::Interrupted(Moment::Failed)
    } else {
        end
    }
}

async fn run_job(attempt: &Attempt, code: Code) -> End {
    let command = tokio::select! {
        biased;
        () = attempt.interruption() => return End::Interrupted(Moment::Stopped),
        command = prepare::command(attempt, code) => command,
    };
    let supervised = match command {
        Ok(command) => transcribe::during(attempt, supervise(attempt, command)).await,
        Err(error) => Err(error),
    };
    let end = supervised.unwrap_or_else(|error| End::from_error(&error));
    let has_succeeded = matches!(end, End::Succeeded);
    match finish_copy(attempt, has_succeeded).await {
        Err(error) if has_succeeded => End::from_error(&error),
        _ => end,
    }
}

async fn finish_copy(attempt: &Attempt, has_succeeded: bool) -> Result<()> {
    let state = std::mem::replace(&mut *lock(&attempt.copy), CopyState::Finishing);
    let CopyState::InUse(copy) = state else {
        *lock(&attempt.copy) = CopyState::Absent;
        return Ok(());
    };
    let worker = attempt.worker.clone();
    let spec = attempt.assignment.work.spec.clone();
    let out = attempt.folder.out();
    let is_quick = copy.is_quick_to_finish();
    let finish = move || worker.copies.finish(*copy, &spec, &out, has_succeeded);
    let (findings, outcome) = if is_quick {
        finish()
    } else {
        tokio::task::spawn_blocking(finish).await?
    };
    *lock(&attempt.copy) = CopyState::Finished(Box::new(findings));
    outcome
}

/// Then it takes less time than waking another thread. A worker leases ahead only while its jobs are brief.
fn is_quick_to_clean_up(attempt: &Attempt) -> bool {
    let work = &attempt.assignment.work;
    attempt.worker.prefetch.cpus_ahead() > 0 && work.inputs.is_empty() && work.data.is_empty()
}

fn clean_up(attempt: Attempt) {
    let worker = &attempt.worker;
    if worker.prefetch.cpus_ahead() > 0 && attempt.folder.clear().is_ok() {
        lock(&worker.spare_folders).push(attempt.folder.path);
    } else {
        folders::remove(&attempt.folder.path);
    }
}
