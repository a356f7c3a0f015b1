//! `sweepr doctor` and `install-torch`.

use std::process::ExitCode;

use anyhow::Result;
use sweepr_runner::doctor::{Check, Finding, diagnose};
use sweepr_runner::{Observer, doctor_of_pools};
use sweepr_spec::wire::Format;
use sweepr_worker::torch;

use crate::arguments::Doctor;
use crate::cli::Cli;
use crate::signals;
use crate::terminal::{print, print_rows};

pub async fn doctor(cli: &Cli, arguments: Doctor) -> Result<ExitCode> {
    if let Some(request) = &arguments.on_node {
        print(&doctor_of_pools::answer_on_node(&cli.location, request).await?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut checks = diagnose(&cli.location).await?;
    if arguments.serve.cluster.is_some() {
        let options = arguments.serve.options();
        let interruption = signals::listen()?;
        let of_pools = doctor_of_pools::diagnose(
            &cli.location,
            &options,
            arguments.wait,
            &interruption,
            &cli.console,
        );
        checks.extend(of_pools.await?);
    }
    let format = arguments.output.format();
    if format == Format::Text {
        let width = checks
            .iter()
            .map(|check| check.name.len() + 1)
            .max()
            .unwrap_or(0);
        // A table would be far wider than a terminal.
        for [name, state, found, remedy] in checks.iter().map(row) {
            print(&format!("{name:width$} {state:7} {found}\n"))?;
            if !remedy.is_empty() {
                print(&format!("{:width$}{:9}→ {remedy}\n", "", ""))?;
            }
        }
    } else {
        let rows = checks.iter().map(|check| row(check).map(Into::into));
        print_rows(["check", "state", "found", "remedy"], rows, format)?;
    }
    let is_broken = checks
        .iter()
        .any(|check| matches!(check.finding, Finding::Broken { .. }));
    Ok(if is_broken {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

pub async fn install_torch(cli: &Cli) -> Result<()> {
    let torch = torch::obtain(|line| cli.console.say(line)).await?;
    print(&format!(
        "torch {} is in {}\n",
        torch::TORCH_VERSION,
        torch.display()
    ))
}

fn row(check: &Check) -> [&str; 4] {
    match &check.finding {
        Finding::Ok(found) => [&check.name, "ok", found, ""],
        Finding::Absent { found, remedy } => [&check.name, "absent", found, remedy],
        Finding::Broken { found, remedy } => [&check.name, "BROKEN", found, remedy],
    }
}
