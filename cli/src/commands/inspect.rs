//! The commands that only look.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sweepr_client::Client;
use sweepr_report::render::{self, printable};
use sweepr_spec::job::JobState;
use sweepr_spec::text::{count, shorten};
use sweepr_spec::wire::{Format, JobQuery, JobView, LogQuery, SweepStatus, TableQuery};

use super::print_rows;
use crate::arguments::{Logs, Place, Status};
use crate::connection::{Connection, Need};
use crate::progress::summary;
use crate::terminal::{print, say};

pub async fn status(place: &Place, arguments: &Status) -> Result<()> {
    let format = arguments.output.format();
    let Some(sweep) = &arguments.sweep else {
        ensure!(arguments.only.only.is_empty(), "--only needs a sweep's name");
        let list = async |connection: &Connection| Ok(connection.client.sweeps().await?);
        return print_sweeps(&place.with_client(Need::Preview, list).await?, format);
    };
    let query = JobQuery { state: arguments.state, ..arguments.only.query() };
    let look = async |Connection { client, .. }: &Connection| {
        Ok((client.status(sweep, None).await?, client.jobs(sweep, &query).await?))
    };
    let (status, jobs) = place.with_client(Need::Read, look).await?;
    let row = |job: &JobView| {
        let note = job.error.iter().chain(&job.reason).flat_map(|text| text.lines()).next().unwrap_or_default();
        let [id, state] = [job.job.to_string(), job.state.to_string()].map(Into::into);
        [id, job.stage.clone().into(), job.label.clone().into(), state, job.attempts.into(), shorten(note, 200).into()]
    };
    match format {
        Format::Json => print(&render::json_array(&jobs))?,
        _ => print_rows(["job", "stage", "parameters", "state", "attempts", "note"], jobs.iter().map(row), format)?,
    }
    say(format!("{sweep}: {}", summary(&status)));
    status.blocked.iter().for_each(|reason| say(format!("waiting: {reason}")));
    Ok(())
}

fn print_sweeps(sweeps: &[SweepStatus], format: Format) -> Result<()> {
    if format == Format::Json {
        return print(&render::json_array(sweeps));
    }
    let row = |sweep: &SweepStatus| {
        let sum = |states: &[JobState]| states.iter().map(|state| sweep.count(*state)).sum::<usize>().into();
        let note = sweep.blocked.clone().or(sweep.estimate());
        let note = note.or((sweep.deferred > 0).then(|| format!("{} left out by --only", sweep.deferred)));
        [
            sweep.name.clone().into(),
            sweep.revision.into(),
            sweep.total().into(),
            sum(&[JobState::Succeeded]),
            sum(&[JobState::Running]),
            sum(&[JobState::Queued, JobState::Waiting]),
            sum(&[JobState::Failed]),
            sum(&[JobState::Skipped]),
            sum(&[JobState::Cancelled]),
            note.into(),
        ]
    };
    let columns =
        ["sweep", "revision", "jobs", "succeeded", "running", "pending", "failed", "skipped", "cancelled", "note"];
    print_rows(columns, sweeps.iter().map(row), format)
}

pub async fn logs(place: &Place, arguments: &Logs) -> Result<()> {
    let show = async |connection: &Connection| {
        let (client, target) = (&connection.client, &arguments.target);
        let follow = arguments.follow && connection.is_lasting();
        let query = JobQuery { state: arguments.state, ..arguments.only.query() };
        let jobs = match client.jobs(target, &query).await {
            Err(error) if error.is_not_found() && target.chars().all(|c| c.is_ascii_hexdigit()) => {
                return print_log(client, target, arguments.attempt, follow).await;
            }
            jobs => jobs?,
        };
        ensure!(!follow || jobs.len() == 1, "--follow takes one job, but {} match; pick one with --only", jobs.len());
        let started: Vec<&JobView> =
            jobs.iter().filter(|job| follow || job.attempts >= arguments.attempt.unwrap_or(1)).collect();
        for job in &started {
            if jobs.len() > 1 {
                print(&format!("==> {} {} {} ({}) <==\n", job.job, job.stage, printable(&job.label), job.state))?;
            }
            print_log(client, &job.job.to_string(), arguments.attempt, follow).await?;
        }
        if started.len() < jobs.len() {
            say(format!("no log yet for {}", count(jobs.len() - started.len(), "job")));
        }
        Ok(())
    };
    place.with_client(Need::Read, show).await
}

async fn print_log(client: &Client, job: &str, attempt: Option<u32>, follow: bool) -> Result<()> {
    let (mut query, mut ends_line) = (LogQuery { attempt, after: 0 }, true);
    loop {
        let page = client.log(job, &query).await?;
        print(&page.text)?;
        ends_line = page.text.chars().last().map_or(ends_line, |last| last == '\n');
        if page.complete || page.text.is_empty() && !follow {
            return print(if ends_line { "" } else { "\n" });
        }
        if page.text.is_empty() {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        query = LogQuery { attempt: page.attempt, after: page.cursor };
    }
}

pub async fn table(
    place: &Place,
    sweep: &str,
    table: Option<String>,
    revision: Option<i64>,
    format: Format,
) -> Result<()> {
    let query = TableQuery { revision, table, format };
    let tables =
        place.with_client(Need::Read, async |connection| Ok(connection.client.tables(sweep, &query).await?)).await?;
    if tables.is_empty() {
        say(format!("{sweep} declares no table, and none of its jobs has reported a metric"));
    }
    print(&tables)
}

pub async fn sql(place: &Place, query: String, format: Format) -> Result<()> {
    let query =
        if query == "-" { std::io::read_to_string(std::io::stdin()).context("cannot read the query")? } else { query };
    let rows = place.with_client(Need::Preview, async |connection| Ok(connection.client.sql(query).await?)).await?;
    print(&render::rows(&rows, format))
}
