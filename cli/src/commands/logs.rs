//! `sweepr logs`.

use std::time::Duration;

use anyhow::{Result, ensure};
use sweepr_client::Client;
use sweepr_report::render::{Screen, printable};
use sweepr_runner::{Connection, Purpose};
use sweepr_spec::text::count;
use sweepr_spec::wire::{JobQuery, LogQuery};

use crate::arguments::Logs;
use crate::cli::Cli;
use crate::terminal::{print, say};

pub async fn logs(cli: &Cli, arguments: &Logs) -> Result<()> {
    cli.with_client(Purpose::Read, async |connection| {
        print_logs(connection, arguments).await
    })
    .await
}

async fn print_logs(connection: &Connection, arguments: &Logs) -> Result<()> {
    let client = &connection.client;
    let target = &arguments.target;
    let follow = arguments.follow && connection.is_lasting();
    let query = JobQuery {
        state: arguments.state,
        ..arguments.only.query()
    };
    let jobs = match client.jobs(target, &query).await {
        Err(error) if error.is_not_found() && target.chars().all(|c| c.is_ascii_hexdigit()) => {
            return print_log(client, target, arguments, follow).await;
        }
        jobs => jobs?,
    };
    ensure!(
        !follow || jobs.len() == 1,
        "--follow takes one job, but {} match; pick one with --only",
        jobs.len()
    );
    let mut unstarted = 0;
    for job in &jobs {
        if !follow && job.attempts < arguments.attempt.unwrap_or(1) {
            unstarted += 1;
            continue;
        }
        if jobs.len() > 1 {
            print(&format!(
                "==> {} {} {} ({}) <==\n",
                job.job,
                job.stage,
                printable(&job.label),
                job.state
            ))?;
        }
        print_log(client, &job.job.to_string(), arguments, follow).await?;
    }
    if unstarted > 0 {
        say(format!("no log yet for {}", count(unstarted, "job")));
    }
    Ok(())
}

async fn print_log(client: &Client, job: &str, arguments: &Logs, follow: bool) -> Result<()> {
    let mut query = LogQuery {
        attempt: arguments.attempt,
        after: 0,
    };
    // A line that is followed cannot wait until no bar will write over it.
    let is_raw = arguments.raw || follow;
    let mut screen = Screen::default();
    let mut is_line_open = false;
    loop {
        let page = client.log(job, &query).await?;
        if !is_raw {
            screen.write(&page.text);
            print(&screen.take_settled())?;
        } else if !page.text.is_empty() {
            print(&page.text)?;
            is_line_open = !page.text.ends_with('\n');
        }
        if page.complete || page.text.is_empty() && !follow {
            print(if is_line_open { "\n" } else { "" })?;
            return print(&screen.finish());
        }
        if page.text.is_empty() {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        query = LogQuery {
            attempt: page.attempt,
            after: page.cursor,
        };
    }
}
