//! The Slurm clusters and Kubernetes namespaces that a cluster file names, as one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sweepr_spec::cluster::{Cluster, Pool};
use sweepr_spec::wire::Address;

use super::backend::{Backend, Log, Purpose};
use super::entry::QueueEntry;
use super::kubernetes::{Kubernetes, Shipment};
use super::slurm::SlurmCommands;

#[derive(Clone)]
pub struct ClusterOptions {
    pub cluster: Cluster,
    /// The `sweepr` that the nodes run.
    pub program: PathBuf,
}

/// Its released name.
pub type Slurm = ClusterOptions;

pub struct Backends(Vec<Member>);

struct Member {
    /// The names of the pools that it serves.
    pools: BTreeSet<String>,
    backend: Box<dyn Backend>,
}

impl Backends {
    pub async fn new(options: &ClusterOptions, home: &Path, address: &Address) -> Result<Self> {
        let home = home.canonicalize()?;
        let all = &options.cluster.pools;
        let names = |pools: &[Pool]| pools.iter().map(|pool| pool.name.clone()).collect();
        let mut members = Vec::new();

        let of_slurm: Vec<Pool> = all
            .iter()
            .filter(|pool| pool.kubernetes.is_none())
            .cloned()
            .collect();
        if !of_slurm.is_empty() {
            let slurm = SlurmCommands::new(options.program.clone(), &home, &of_slurm)
                .context("cannot make the folder for Slurm's logs")?;
            members.push(Member {
                pools: names(&of_slurm),
                backend: Box::new(slurm),
            });
        }

        let places: BTreeSet<_> = all.iter().filter_map(Pool::namespace).collect();
        if !places.is_empty() {
            let shipment = Shipment::prepare(&options.program, &home, address)
                .await
                .context("cannot pack sweepr for the pods")?;
            for place in places {
                let own: Vec<Pool> = all
                    .iter()
                    .filter(|pool| pool.namespace() == Some(place))
                    .cloned()
                    .collect();
                let kubernetes = Kubernetes::new(place, &home, shipment.clone()).await?;
                members.push(Member {
                    pools: names(&own),
                    backend: Box::new(kubernetes),
                });
            }
        }
        Ok(Self(members))
    }

    pub async fn submit(&self, pool: &Pool, purpose: Purpose<'_>) -> Result<String> {
        let member = self
            .0
            .iter()
            .find(|member| member.pools.contains(&pool.name));
        member
            .context("the pool is not in the cluster file")?
            .backend
            .submit(pool, purpose)
            .await
    }

    pub async fn list(&self) -> Result<Vec<QueueEntry>> {
        let mut entries = Vec::new();
        for member in &self.0 {
            entries.extend(member.backend.list().await?);
        }
        Ok(entries)
    }

    /// One that does not answer keeps no other's allocations from being cancelled.
    pub async fn cancel(&self, ids: &[String]) -> Result<()> {
        let mut outcome = Ok(());
        for member in &self.0 {
            if let Err(error) = member.backend.cancel(ids).await {
                outcome = Err(error);
            }
        }
        outcome
    }

    pub fn log(&self, id: &str) -> Log {
        let log = self.0.iter().find_map(|member| member.backend.log(id));
        log.unwrap_or_else(|| Log::Missing("it left no log".to_owned()))
    }
}
