//! A coordinator that other processes can reach.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sweepr_coordinator::{
    ClusterOptions, Coordinator, HomeLock, Options, READ_ONLY_PREFIX, read_only_token,
};
use sweepr_dashboard::sign_in_link;
use sweepr_spec::cluster::{Cluster, is_one_cluster};

use crate::connection::private_options;
use crate::interruption::Interruption;
use crate::location::{Location, LockFor};
use crate::machine;
use crate::observer::Observer;

const USUAL_PORT: u16 = 7979;

pub struct ServeOptions {
    /// `HOST:PORT`. By default it takes the usual port, or any if that is in use.
    pub listen: Option<String>,
    /// `HOST` or `HOST:PORT`, as other machines are to reach it.
    pub advertise: Option<String>,
    /// A cluster file.
    pub cluster: Option<PathBuf>,
    pub lease: Duration,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
}

impl ServeOptions {
    pub(crate) fn read_cluster(&self) -> Result<Option<ClusterOptions>> {
        let Some(path) = &self.cluster else {
            return Ok(None);
        };
        let source = sweepr_client::read_text(path)?;
        let mut cluster =
            Cluster::parse(&source).map_err(|error| error.in_file(&path.to_string_lossy()))?;
        // Only `sbatch` reads this variable, and the other commands have to ask the same cluster.
        let default = std::env::var("SBATCH_CLUSTERS").unwrap_or_default();
        for pool in &mut cluster.pools {
            let program = if pool.kubernetes.is_some() {
                "kubectl"
            } else {
                "sbatch"
            };
            ensure!(
                machine::has_program(program),
                "--cluster needs {} for pool `{}`, but there is no {program} on the PATH",
                pool.system(),
                pool.name
            );
            if pool.kubernetes.is_none() && pool.cluster.is_none() && !default.is_empty() {
                ensure!(
                    is_one_cluster(&default),
                    "SBATCH_CLUSTERS is {default:?}, so pool `{}` needs `cluster`: the name of one",
                    pool.name
                );
                pool.cluster = Some(default.clone());
            }
        }
        Ok(Some(ClusterOptions {
            cluster,
            program: std::env::current_exe()?,
        }))
    }

    /// To be tried in this order.
    fn addresses(&self) -> Vec<String> {
        if let Some(given) = &self.listen {
            return vec![given.clone()];
        }
        let interface = if self.cluster.is_some() || self.advertise.is_some() {
            "0.0.0.0"
        } else {
            "127.0.0.1"
        };
        let mut addresses = vec![format!("{interface}:{USUAL_PORT}")];
        // An advertised port would lead to whoever has the usual one.
        if self
            .advertise
            .as_ref()
            .is_none_or(|advertised| !advertised.contains(':'))
        {
            addresses.push(format!("{interface}:0"));
        }
        addresses
    }

    pub(crate) async fn start(&self, location: &Location, lock: HomeLock) -> Result<Coordinator> {
        self.start_with(location, lock, self.read_cluster()?).await
    }

    pub(crate) async fn start_with(
        &self,
        location: &Location,
        lock: HomeLock,
        cluster: Option<ClusterOptions>,
    ) -> Result<Coordinator> {
        let options = Options {
            slurm: cluster,
            listen: self.addresses(),
            advertise: self.advertise.clone(),
            tls: self.tls_cert.clone().zip(self.tls_key.clone()),
            lease: self.lease,
            token: location.token()?,
            ..private_options()
        };
        let coordinator = Coordinator::start(lock, options).await?;
        coordinator.announce()?;
        Ok(coordinator)
    }

    pub(crate) async fn stop(
        &self,
        mut coordinator: Coordinator,
        interruption: &Interruption,
        observer: &dyn Observer,
    ) {
        if self.cluster.is_some() && !interruption.stops_only_this_process() {
            observer.say("letting the allocations go");
            coordinator.release_allocations().await;
        }
        coordinator.stop().await;
    }
}

/// Serves the home folder until it is interrupted.
pub async fn serve(
    location: &Location,
    options: &ServeOptions,
    interruption: &Interruption,
    observer: &dyn Observer,
) -> Result<()> {
    let home = location.home()?;
    options.read_cluster()?;
    // SWEEPR_URL may well be set to the address that is about to be served.
    let location = Location {
        url: None,
        ..location.clone()
    };
    let locking = location.lock_or_join(LockFor::Serving, observer);
    let Some(lock) = interruption.token.run_until_cancelled(locking).await else {
        return Ok(());
    };
    let Some(lock) = lock? else {
        let holder = match home.address() {
            Some(address) => format!(": process {} at {}", address.pid, address.public_url),
            None => String::new(),
        };
        bail!(
            "a coordinator is already running on {}{holder}",
            home.path().display()
        );
    };

    let coordinator = options.start(&location, lock).await?;
    let url = &coordinator.address().public_url;
    observer.say(&format!("serving {} at {url}", home.path().display()));
    observer.say(&format!(
        "dashboard: {}",
        sign_in_link(url, &coordinator.address().token, None)
    ));
    let token = match location.token()? {
        Some(_) => "…".to_owned(),
        None => format!("$(cat {})", home.path().join("token").display()),
    };
    observer.say(&format!(
        "start workers with: SWEEPR_URL={url} SWEEPR_TOKEN={token} sweepr worker"
    ));

    interruption.token.cancelled().await;
    options.stop(coordinator, interruption, observer).await;
    Ok(())
}

/// A link that signs in to the running coordinator's dashboard.
pub async fn dashboard_link(location: &Location, is_read_only: bool) -> Result<String> {
    let client = location.client()?;
    client
        .sweeps()
        .await
        .context("the dashboard is served by `sweepr serve` and `sweepr run`")?;
    let address = client.address()?;
    let mut token = address.token;
    if is_read_only && !token.starts_with(READ_ONLY_PREFIX) {
        token = read_only_token(&token);
    }
    Ok(sign_in_link(&address.public_url, &token, None))
}
