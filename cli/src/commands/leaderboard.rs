//! `sweepr leaderboard`.

use anyhow::Result;
use sweepr_report::render::printable;
use sweepr_runner::{Connection, Purpose};
use sweepr_spec::wire::LeaderboardQuery;

use crate::arguments::Leaderboard;
use crate::cli::Cli;
use crate::terminal::{print, say};

pub async fn leaderboard(cli: &Cli, arguments: Leaderboard) -> Result<()> {
    let query = LeaderboardQuery {
        filter: [arguments.filter, arguments.only].concat().join(" "),
        stage: arguments.stage.unwrap_or_default(),
        at: arguments.at.unwrap_or_default(),
        sort: arguments.sort.unwrap_or_default(),
        descending: (arguments.ascending || arguments.descending).then_some(arguments.descending),
        metrics: one_to_a_line(&arguments.metrics.join(",")),
        seeds: arguments.seeds,
        top: arguments.top,
        format: arguments.output.format(),
    };
    let fetch = async |Connection { client, .. }: &Connection| {
        let mut text = Vec::new();
        let notes = client
            .write_leaderboard(&arguments.sweep, &query, &mut text)
            .await?;
        Ok((text, notes))
    };
    let (text, notes) = cli.with_client(Purpose::Read, fetch).await?;
    print(&String::from_utf8_lossy(&text))?;
    for note in notes {
        say(printable(&note));
    }
    Ok(())
}

/// The commas in `auroc[k=1,score=nll]` are part of the name.
fn one_to_a_line(names: &str) -> String {
    let mut lines = String::new();
    let mut is_in_brackets = false;
    for c in names.chars() {
        if c == '[' || c == ']' {
            is_in_brackets = c == '[';
        }
        lines.push(if c == ',' && !is_in_brackets { '\n' } else { c });
    }
    lines
}
