//! Running a cluster's own commands.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sweepr_spec::text::shorten;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Runs it with `input` on its standard input, and returns its standard output.
pub async fn call(mut command: Command, input: &str) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    // Its own group keeps the terminal's Ctrl-C from cutting a submission short.
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .kill_on_drop(true);
    let finish = async {
        let mut child = command.spawn()?;
        if let Some(mut pipe) = child.stdin.take() {
            // A command that refuses its options does not read, and says why.
            _ = pipe.write_all(input.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(TIMEOUT, finish)
        .await
        .with_context(|| format!("{program} does not answer"))?;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", last_lines(&complaint));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// On one line.
pub fn last_lines(text: &str) -> String {
    let lines: Vec<String> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| shorten(line.trim(), 500))
        .collect();
    if lines.is_empty() {
        "it said nothing".to_owned()
    } else {
        lines[lines.len().saturating_sub(3)..].join("; ")
    }
}
