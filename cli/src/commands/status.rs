//! `sweepr status` and `allocations`.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use sweepr_report::render::{self, printable};
use sweepr_runner::{Connection, Purpose};
use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::text::{duration, shorten};
use sweepr_spec::wire::{Format, JobQuery, JobView, RunningJob, SweepStatus};

use crate::arguments::Status;
use crate::cli::Cli;
use crate::remarks::{say_searches, summary};
use crate::terminal::{print, print_rows, say};

pub async fn status(cli: &Cli, arguments: &Status) -> Result<()> {
    let format = arguments.output.format();
    let Some(sweep) = &arguments.sweep else {
        ensure!(
            arguments.only.only.is_empty(),
            "--only needs a sweep's name"
        );
        let list = async |connection: &Connection| Ok(connection.client.sweeps().await?);
        return print_sweeps(&cli.with_client(Purpose::Preview, list).await?, format);
    };
    let query = JobQuery {
        state: arguments.state,
        ..arguments.only.query()
    };
    let look = async |Connection { client, .. }: &Connection| {
        Ok((
            client.status(sweep, None).await?,
            client.jobs(sweep, &query).await?,
        ))
    };
    let (status, mut jobs) = cli.with_client(Purpose::Read, look).await?;
    if format == Format::Text && query.only.is_empty() && query.state.is_none() {
        // They would bury a small slice. The summary counts them.
        jobs.retain(|job| job.reason.as_deref() != Some(JobView::LEFT_FOR_LATER));
    }
    print_jobs(&jobs, &status.running, format)?;
    say(format!("{sweep}: {}", summary(&status)));
    say_searches(&status);
    if let Some(reason) = &status.blocked {
        say(format!("waiting: {reason}"));
    }
    if let Some(reason) = &status.stuck {
        say(format!("some jobs cannot start: {reason}"));
    }
    Ok(())
}

fn print_jobs(jobs: &[JobView], running: &[RunningJob], format: Format) -> Result<()> {
    if format == Format::Json {
        return print(&render::json_array(jobs));
    }
    let progress: HashMap<JobId, String> = running
        .iter()
        .map(|job| (job.job, describe_progress(job)))
        .collect();
    let mut rows = Vec::new();
    for job in jobs {
        let notes = [
            job.error.as_ref(),
            job.reason.as_ref(),
            progress.get(&job.job),
        ];
        let note = notes
            .into_iter()
            .flatten()
            .find_map(|text| text.lines().next());
        rows.push([
            job.job.to_string().into(),
            job.stage.clone().into(),
            job.label.clone().into(),
            job.state.to_string().into(),
            job.attempts.into(),
            shorten(note.unwrap_or_default(), 200).into(),
        ]);
    }
    print_rows(
        ["job", "stage", "parameters", "state", "attempts", "note"],
        rows,
        format,
    )
}

/// "35% after 12m 3s, on node7"
fn describe_progress(job: &RunningJob) -> String {
    let time = duration(job.seconds);
    match job.progress {
        Some(share) => format!("{:.0}% after {time}, on {}", share * 100.0, job.host),
        None => format!("for {time}, on {}", job.host),
    }
}

fn print_sweeps(sweeps: &[SweepStatus], format: Format) -> Result<()> {
    if format == Format::Json {
        return print(&render::json_array(sweeps));
    }
    let mut rows = Vec::new();
    for sweep in sweeps {
        let note = match (sweep.blocked.clone().or(sweep.estimate()), sweep.left_out()) {
            (Some(outlook), Some(left_out)) => Some(format!("{outlook}; {left_out}")),
            (outlook, left_out) => outlook.or(left_out),
        };
        let pruned = sweep
            .counts
            .get(&JobState::Pruned)
            .map(|jobs| format!("{jobs} pruned"));
        let note = [pruned, note]
            .into_iter()
            .flatten()
            .reduce(|pruned, note| format!("{pruned}; {note}"));
        rows.push([
            sweep.name.clone().into(),
            sweep.revision.into(),
            sweep.total().into(),
            sweep.count(JobState::Succeeded).into(),
            sweep.count(JobState::Running).into(),
            (sweep.count(JobState::Queued) + sweep.count(JobState::Waiting)).into(),
            sweep.count(JobState::Failed).into(),
            sweep.count(JobState::Skipped).into(),
            sweep.count(JobState::Cancelled).into(),
            note.into(),
        ]);
    }
    let columns = [
        "sweep",
        "revision",
        "jobs",
        "succeeded",
        "running",
        "pending",
        "failed",
        "skipped",
        "cancelled",
        "note",
    ];
    print_rows(columns, rows, format)
}

pub async fn allocations(cli: &Cli, format: Format) -> Result<()> {
    let cluster = cli.location.client()?.cluster().await?;
    ensure!(
        !cluster.pools.is_empty(),
        "the coordinator was started without --cluster"
    );
    let mut rows = Vec::new();
    for one in &cluster.allocations {
        let time_left = if one.has_ended { "" } else { &one.time_left };
        rows.push(
            [
                &one.id, &one.pool, &one.state, &one.node, time_left, &one.note,
            ]
            .map(Into::into),
        );
    }
    print_rows(
        ["id", "pool", "state", "node", "time_left", "note"],
        rows,
        format,
    )?;
    for pool in &cluster.pools {
        if let Some(reason) = &pool.paused {
            say(printable(reason));
        }
    }
    if let Some(trouble) = &cluster.trouble {
        say(printable(trouble));
    }
    Ok(())
}
