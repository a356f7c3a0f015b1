//! The commands that run until they are stopped.

use anyhow::{Context, Result, bail};
use sweepr_coordinator::{Coordinator, HomeLock, READ_ONLY_PREFIX, read_only_token};
use sweepr_spec::text::count;

use crate::arguments::{Place, Serve, Worker};
use crate::machine;
use crate::terminal::{interruption, print, say};

pub async fn start(place: &Place, lock: HomeLock, arguments: &Serve) -> Result<Coordinator> {
    let coordinator = Coordinator::start(lock, place.options(arguments)?).await?;
    coordinator.announce()?;
    Ok(coordinator)
}

pub async fn serve(place: &Place, arguments: &Serve) -> Result<()> {
    let (home, interrupted) = (place.home()?, interruption()?);
    // SWEEPR_URL may well be set to the address that is about to be served.
    let place = Place { home: place.home.clone(), url: None, token_file: place.token_file.clone() };
    let Some(lock) = place.lock_or_join().await? else {
        let holder = home.address().map(|address| format!(": process {} at {}", address.pid, address.public_url));
        bail!("a coordinator is already running on {}{}", home.path().display(), holder.unwrap_or_default());
    };
    let coordinator = start(&place, lock, arguments).await?;
    let url = &coordinator.address().public_url;
    say(format!("serving {} at {url}", home.path().display()));
    say(format!("dashboard: {}", sweepr_dashboard::sign_in_link(url, &coordinator.address().token, None)));
    let token = if place.token()?.is_some() {
        "…".to_owned()
    } else {
        format!("$(cat {})", home.path().join("token").display())
    };
    say(format!("start workers with: SWEEPR_URL={url} SWEEPR_TOKEN={token} sweepr worker"));
    interrupted.cancelled().await;
    coordinator.stop().await;
    Ok(())
}

pub async fn dashboard(place: &Place, read_only: bool) -> Result<()> {
    let client = place.client()?;
    client.sweeps().await.context("the dashboard is served by `sweepr serve` and `sweepr run`")?;
    let sweepr_spec::wire::Address { public_url: url, token, .. } = client.address()?;
    let token = if read_only && !token.starts_with(READ_ONLY_PREFIX) { read_only_token(&token) } else { token };
    print(&format!("{}\n", sweepr_dashboard::sign_in_link(&url, &token, None)))
}

pub async fn worker(place: &Place, arguments: &Worker) -> Result<()> {
    let interrupted = interruption()?;
    let folder = arguments.dir.clone().unwrap_or(place.home()?.path().join("work"));
    let trainer = machine::trainer().inspect_err(|error| tracing::info!("{error:#}")).ok();
    let options = arguments.machine.worker(folder, trainer, None)?;
    let (cpus, gpus) = (count(options.capacity.cpus as usize, "CPU"), count(options.capacity.gpus.len(), "GPU"));
    tracing::info!("working with {cpus} and {gpus} in {}", options.folder.display());
    sweepr_worker::run(place.client()?, options, interrupted).await
}
