//! One function for each command.

mod artifacts;
mod data;
mod doctor;
mod exec;
mod frame;
mod history;
mod init;
mod leaderboard;
mod logs;
mod plan;
mod predict;
mod reports;
mod show;
mod status;
mod sweep;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use sweepr_spec::wire::Collection;

use crate::arguments::{Arguments, Command};
use crate::cli::Cli;
use crate::signals;
use crate::terminal::print;

pub async fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    let done = match command {
        Command::Run(arguments) => return sweep::run(cli, arguments).await,
        Command::Submit {
            sweep,
            others,
            wait,
            output,
        } => {
            return sweep::submit(cli, &sweep, &others, wait, output.format()).await;
        }
        Command::Exec { sweep, devices } => return exec::exec(cli, &sweep, &devices).await,
        Command::Doctor(arguments) => return doctor::doctor(cli, arguments).await,
        Command::Init { list: true, .. } => init::list(),
        Command::Init { name, dir, .. } => init::init(&name, &dir).await,
        Command::Convert { file } => init::convert(&file),
        Command::InstallTorch => doctor::install_torch(cli).await,
        Command::Frame(request) => frame::frame(cli, request).await,
        Command::Schema => print(&init::schema()),
        Command::Completions { shell } => completions(shell),
        Command::Allocations(output) => status::allocations(cli, output.format()).await,
        Command::Plan { sweep, output } => plan::plan(cli, &sweep, output.format()).await,
        Command::Serve(arguments) => {
            sweepr_runner::serve(
                &cli.location,
                &arguments.options(),
                &signals::listen()?,
                &cli.console,
            )
            .await
        }
        Command::Worker(arguments) => {
            sweepr_runner::work(&cli.location, &arguments.options(), &signals::listen()?).await
        }
        Command::Status(arguments) => status::status(cli, &arguments).await,
        Command::Logs(arguments) => logs::logs(cli, &arguments).await,
        Command::Leaderboard(arguments) => leaderboard::leaderboard(cli, arguments).await,
        Command::Table(arguments) => reports::table(cli, &arguments).await,
        Command::Sql { query, output } => reports::sql(cli, query, output.format()).await,
        Command::Artifacts {
            target,
            only,
            out,
            output,
        } => artifacts::artifacts(cli, &target, &only, out.as_deref(), output.format()).await,
        Command::Figure(arguments) => reports::figure(cli, &arguments).await,
        Command::Paper { results, out } => reports::paper(cli, &results, &out).await,
        Command::History { sweep, output } => history::history(cli, &sweep, output.format()).await,
        Command::Diff {
            first,
            second,
            output,
        } => history::diff(cli, first, second, output.format()).await,
        Command::Bundle { sweep, out } => reports::bundle(cli, &sweep, &out).await,
        Command::Rm {
            sweep,
            dry_run,
            yes,
        } => history::rm(cli, &sweep, dry_run, yes).await,
        Command::Predict(arguments) => predict::predict(cli, arguments).await,
        Command::Export(arguments) => reports::export(cli, &arguments).await,
        Command::Show { job, output } => show::show(cli, &job, output.format()).await,
        Command::Dashboard { read_only } => {
            let link = sweepr_runner::dashboard_link(&cli.location, read_only).await?;
            print(&format!("{link}\n"))
        }
        Command::Cancel(slice) => sweep::cancel(cli, slice).await,
        Command::Retry(slice) => sweep::retry(cli, slice).await,
        Command::Data { action, output } => data::data(cli, action, output.format()).await,
        Command::Gc {
            dry_run,
            old_revisions,
            older_than,
        } => {
            let request = Collection {
                dry_run,
                old_revisions,
                older_than_seconds: Some(older_than.as_secs()),
            };
            artifacts::gc(cli, &request).await
        }
        Command::Reap { .. } => Ok(()),
    };
    done.map(|()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sweepr", &mut script);
    print(&String::from_utf8_lossy(&script))
}
