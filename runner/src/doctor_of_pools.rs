//! Whether each pool of a cluster file works, found out on one of its nodes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use sweepr_coordinator::{Slurm, Trial, try_pool};
use sweepr_spec::cluster::Pool;
use sweepr_worker::trainer::Trainer;
use tokio_util::sync::CancellationToken;

use crate::doctor::{Check, Finding, absent, broken, check, devices};
use crate::interruption::Interruption;
use crate::location::Location;
use crate::observer::Observer;
use crate::serve::ServeOptions;

/// What a node is to check. It is handed over as JSON.
#[derive(Serialize, Deserialize)]
struct Request {
    home: PathBuf,
    project: PathBuf,
    has_gpus: bool,
    /// The file for its checks, as JSON.
    answer: PathBuf,
}

/// Submits one allocation for each pool, and cancels those that have not ended after `wait`.
pub async fn diagnose(
    location: &Location,
    options: &ServeOptions,
    wait: Duration,
    interruption: &Interruption,
    observer: &dyn Observer,
) -> Result<Vec<Check>> {
    let Some(slurm) = options.slurm()? else {
        return Ok(Vec::new());
    };
    // A home folder of its own, on the real one's file system, leaves a running coordinator undisturbed.
    let real_home = location.home()?;
    let nearest = real_home.path().ancestors().find(|folder| folder.is_dir());
    let folder =
        tempfile::TempDir::with_prefix_in(".sweepr-doctor-", nearest.unwrap_or(Path::new(".")))
            .context("cannot make a folder for the allocations' logs")?;
    let trial_location = Location::of_home(folder.path());
    let lock = trial_location.home()?.try_lock()?;
    let lock = lock.context("cannot lock a new folder")?;
    let coordinator = options.start_with(&trial_location, lock, None).await?;

    observer.say("waiting for an allocation in each pool");
    let stop_waiting = interruption.token.child_token();
    let pools = slurm.cluster.pools.iter();
    let trials = join_all(pools.map(|pool| check_pool(&slurm, pool, folder.path(), &stop_waiting)));
    let mut trials = std::pin::pin!(trials);
    let by_pool = match tokio::time::timeout(wait, &mut trials).await {
        Ok(by_pool) => by_pool,
        Err(_) => {
            stop_waiting.cancel();
            trials.await
        }
    };
    coordinator.stop().await;

    let mut checks = Vec::new();
    for (pool, own) in slurm.cluster.pools.iter().zip(by_pool) {
        let own = own.unwrap_or_else(|error| {
            let remedy = "mend the pool in the cluster file";
            vec![check("worker", broken(format!("{error:#}"), remedy))]
        });
        for one in own {
            checks.push(check(&format!("{}: {}", pool.name, one.name), one.finding));
        }
    }
    Ok(checks)
}

async fn check_pool(
    slurm: &Slurm,
    pool: &Pool,
    home: &Path,
    stop_waiting: &CancellationToken,
) -> Result<Vec<Check>> {
    let request = Request {
        home: home.to_owned(),
        project: std::env::current_dir()?,
        has_gpus: pool.gpus > 0,
        // Beside the logs, whose folder is read first, so that NFS knows of it.
        answer: home.join(format!("slurm/{}.json", pool.name)),
    };
    let arguments = [
        "doctor".to_owned(),
        format!("--on-node={}", serde_json::to_string(&request)?),
    ];
    let poll = slurm.cluster.poll;
    let finding = match try_pool(&slurm.program, poll, pool, home, &arguments, stop_waiting).await?
    {
        Trial::Ran(log) => match std::fs::read(&request.answer) {
            Ok(answer) => return Ok(serde_json::from_slice(&answer)?),
            Err(_) => broken(
                format!("it does not start: {log}"),
                "check the pool's `setup`, and that the nodes see sweepr and the home folder",
            ),
        },
        Trial::WillNeverStart(reason) => broken(
            format!("Slurm will never start it: {reason}"),
            "mend the pool in the cluster file",
        ),
        Trial::Unfinished(state) => broken(
            format!("not checked: its allocation was still {state}"),
            "try again with a longer --wait",
        ),
    };
    Ok(vec![check("worker", finding)])
}

/// The part that runs in the allocation.
pub async fn answer_on_node(request: &str) -> Result<()> {
    let request: Request = serde_json::from_str(request)?;
    let started = Finding::Ok(format!("starts on {}", sweepr_client::host()));
    let mut checks = vec![
        check("worker", started),
        check("coordinator", coordinator(&request.home).await),
        check("project", project(&request.project)),
    ];
    if request.has_gpus {
        checks.push(check("GPUs", gpus()));
    }
    std::fs::write(&request.answer, serde_json::to_vec(&checks)?)
        .with_context(|| format!("cannot write {}", request.answer.display()))
}

async fn coordinator(home: &Path) -> Finding {
    let reach = async {
        let client = Location::of_home(home).client()?;
        client.health().await?;
        anyhow::Ok(client.address()?.url)
    };
    match reach.await {
        Ok(url) => Finding::Ok(format!("answers at {url}")),
        Err(error) => broken(
            format!("{error:#}"),
            "give the name or address that the nodes know with --advertise; behind a firewall, run the coordinator as a Slurm job",
        ),
    }
}

fn project(folder: &Path) -> Finding {
    match std::fs::read_dir(folder) {
        Ok(_) => Finding::Ok(folder.display().to_string()),
        Err(error) => absent(
            format!("cannot read {}: {error}", folder.display()),
            "code travels through the coordinator, but `links` and an environment in that folder do not",
        ),
    }
}

fn gpus() -> Finding {
    let trainer = Trainer::find(&sweepr_studies::tasks()).ok();
    match devices(trainer.as_ref()) {
        Finding::Absent { .. } => broken(
            "the allocation has none",
            "check the pool's `partition`, and that its `setup` leaves CUDA_VISIBLE_DEVICES alone",
        ),
        Finding::Ok(names) if trainer.is_none() => absent(
            format!("given {names}, but no kernel was tried"),
            "that takes torch: `sweepr install-torch`",
        ),
        finding => finding,
    }
}
