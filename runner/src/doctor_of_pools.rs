//! Whether each pool of a cluster file works, found out on one of its nodes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sweepr_coordinator::{Trial, try_pools};
use sweepr_spec::cluster::Pool;
use sweepr_worker::trainer::Trainer;

use crate::doctor::{Check, Finding, absent, broken, check, devices};
use crate::interruption::Interruption;
use crate::location::Location;
use crate::observer::Observer;
use crate::serve::ServeOptions;

/// In an allocation's log, it starts the line that holds the checks as JSON.
const ANSWER_MARK: &str = "sweepr checks: ";

/// What a node is to check. It is handed over as JSON.
#[derive(Serialize, Deserialize)]
struct Request {
    project: PathBuf,
    has_gpus: bool,
}

/// Submits one allocation for each pool, and cancels those that have not ended after `wait`.
pub async fn diagnose(
    location: &Location,
    options: &ServeOptions,
    wait: Duration,
    interruption: &Interruption,
    observer: &dyn Observer,
) -> Result<Vec<Check>> {
    let Some(cluster) = options.read_cluster()? else {
        return Ok(Vec::new());
    };
    let project = std::env::current_dir()?;
    let arguments_for = |pool: &Pool| {
        let request = Request {
            project: project.clone(),
            has_gpus: pool.gpus > 0,
        };
        vec![
            "doctor".to_owned(),
            format!(
                "--on-node={}",
                serde_json::to_string(&request).unwrap_or_default()
            ),
        ]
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
    let trials = try_pools(
        &cluster,
        folder.path(),
        coordinator.address(),
        arguments_for,
        &stop_waiting,
    );
    let trials = {
        let mut trials = std::pin::pin!(trials);
        match tokio::time::timeout(wait, &mut trials).await {
            Ok(trials) => trials,
            Err(_) => {
                stop_waiting.cancel();
                trials.await
            }
        }
    };
    coordinator.stop().await;

    let mut checks = Vec::new();
    for (pool, trial) in cluster.cluster.pools.iter().zip(trials?) {
        for one in checks_from(trial, pool) {
            checks.push(check(&format!("{}: {}", pool.name, one.name), one.finding));
        }
    }
    Ok(checks)
}

fn checks_from(trial: Trial, pool: &Pool) -> Vec<Check> {
    let mend = "mend the pool in the cluster file";
    let finding = match trial {
        Trial::Ran { log, summary } => {
            let answer = log.lines().find_map(|line| line.split_once(ANSWER_MARK));
            if let Some(Ok(checks)) = answer.map(|(_, json)| serde_json::from_str(json)) {
                return checks;
            }
            let remedy = match pool.kubernetes {
                Some(_) => {
                    "check the pool's `setup` and its image, and that pods can reach this machine"
                }
                None => {
                    "check the pool's `setup`, and that the nodes see sweepr and the home folder"
                }
            };
            broken(format!("it does not start: {summary}"), remedy)
        }
        Trial::Refused(message) => broken(message, mend),
        Trial::WillNeverStart(reason) => broken(
            format!("{} will never start it: {reason}", pool.system()),
            mend,
        ),
        Trial::Unfinished(state) => broken(
            format!("not checked: its allocation was still {state}"),
            "try again with a longer --wait",
        ),
    };
    vec![check("worker", finding)]
}

/// The part that runs in the allocation. Returns a line for its log.
pub async fn answer_on_node(location: &Location, request: &str) -> Result<String> {
    let request: Request = serde_json::from_str(request)?;
    let started = Finding::Ok(format!("starts on {}", sweepr_client::host()));
    let mut checks = vec![
        check("worker", started),
        check("coordinator", coordinator(location).await),
        check("project", project(&request.project)),
    ];
    if request.has_gpus {
        checks.push(check("GPUs", gpus()));
    }
    Ok(format!(
        "{ANSWER_MARK}{}\n",
        serde_json::to_string(&checks)?
    ))
}

async fn coordinator(location: &Location) -> Finding {
    let reach = async {
        let client = location.client()?;
        client.health().await?;
        anyhow::Ok(client.address()?.url)
    };
    match reach.await {
        Ok(url) => Finding::Ok(format!("answers at {url}")),
        Err(error) => broken(
            format!("{error:#}"),
            "give the name or address that the nodes know with --advertise; behind a firewall, run the coordinator in the cluster",
        ),
    }
}

fn project(folder: &Path) -> Finding {
    match std::fs::read_dir(folder) {
        Ok(_) => Finding::Ok(folder.display().to_string()),
        Err(error) => absent(
            format!(
                "the node does not see {} ({})",
                folder.display(),
                error.kind()
            ),
            "that is usual for pods. Code travels, but no other file or folder unless the sweep lists it under `data`",
        ),
    }
}

fn gpus() -> Finding {
    let trainer = Trainer::find(&sweepr_studies::tasks()).ok();
    match devices(trainer.as_ref()) {
        Finding::Absent { .. } => broken(
            "the allocation has none",
            "check which nodes the pool takes, that its `setup` leaves CUDA_VISIBLE_DEVICES alone, and that libnvidia-ml.so.1 can be loaded",
        ),
        Finding::Ok(names) if trainer.is_none() => absent(
            format!("given {names}, but no kernel was tried"),
            "that takes torch: `sweepr install-torch`",
        ),
        finding => finding,
    }
}
