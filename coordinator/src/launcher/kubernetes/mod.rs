//! Workers as pods in one namespace, through `kubectl`.

mod pod;
mod shipment;
mod status;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use sweepr_spec::cluster::{Namespace, Pool};
use sweepr_spec::ids::Digest;
use tokio::process::Command;

use self::pod::{OWNER_LABEL, Pod, labels};
pub use self::shipment::Shipment;
pub use self::status::PodStatus;
use super::backend::{Backend, Log, Purpose};
use super::call::call;
use super::entry::QueueEntry;
use crate::access::random_token;

pub struct Kubernetes {
    namespace: Namespace,
    /// Pods are found by this label's value, so one that was made just before a crash is too. It starts their names.
    owner: String,
    /// For the pods' logs.
    folder: PathBuf,
    shipment: Shipment,
    /// This coordinator has written the Secret, so it does not name an earlier one.
    is_secret_current: AtomicBool,
}

impl Kubernetes {
    pub async fn new(namespace: &Namespace, home: &Path, shipment: Shipment) -> Result<Self> {
        let folder = home.join("kubernetes");
        // Two people's home folders may have one path, and a folder's copy has the same id.
        let id =
            home_id(&folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        let identity = json!([
            id,
            home.to_string_lossy(),
            namespace.context,
            namespace.name
        ]);
        let hash = Digest::of(identity.to_string()).short() as u32;
        Ok(Self {
            namespace: with_current_defaults(namespace).await,
            owner: format!("sweepr-{hash:08x}"),
            folder,
            shipment,
            is_secret_current: AtomicBool::new(false),
        })
    }

    async fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String> {
        kubectl(&self.namespace, arguments, input).await
    }

    fn owns(&self, id: &str) -> bool {
        id.starts_with(&self.owner)
    }

    fn log_path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.log"))
    }

    async fn update_secret(&self) -> Result<()> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.owner, "labels": labels(&self.owner)},
            "stringData": self.shipment.secret_data()?,
        });
        // On the server's side, this needs no right to read Secrets.
        let apply = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--field-manager=sweepr",
            "--filename=-",
        ];
        self.kubectl(&apply, &secret.to_string()).await?;
        self.is_secret_current.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn delete(&self, kind: &str, names: &[&str]) -> Result<()> {
        if !names.is_empty() {
            let delete = ["delete", "--ignore-not-found", "--wait=false", kind];
            self.kubectl(&[&delete, names].concat(), "").await?;
        }
        Ok(())
    }

    async fn create_pod(&self, pool: &Pool, purpose: Purpose<'_>) -> Result<String> {
        let name = format!("{}-{}", self.owner, &random_token()[..8]);
        let pod = Pod {
            name: &name,
            owner: &self.owner,
            pool,
            settings: pool.kubernetes.as_ref().context("the pool is Slurm's")?,
            purpose,
            has_certificates: self.shipment.has_certificates(),
        };
        let manifest = pod.manifest()?.to_string();
        // Each time, since somebody may have deleted it, and the pod would wait for it for ever.
        self.update_secret().await?;
        self.kubectl(&["create", "--filename=-"], &manifest).await?;
        Ok(name)
    }

    /// Kubernetes keeps a pod that has ended for ever. So this also removes those, and with the last one the Secret.
    async fn list_and_tidy(&self) -> Result<Vec<QueueEntry>> {
        let selector = format!("--selector={OWNER_LABEL}={}", self.owner);
        let answer = self
            .kubectl(&["get", "pods", &selector, "--output=json"], "")
            .await?;
        let answer: Value =
            serde_json::from_str(&answer).context("kubectl's answer is not JSON")?;
        let items = answer["items"]
            .as_array()
            .context("kubectl's answer has no pods")?;
        let now = SystemTime::now();
        let pods: Vec<PodStatus> = items.iter().map(|pod| PodStatus::read(pod, now)).collect();

        let mut ended = Vec::new();
        for pod in &pods {
            if pod.entry.status.has_ended() && !pod.is_deleted {
                self.save_log(pod).await;
                ended.push(pod.entry.id.as_str());
            }
        }
        self.delete("pods", &ended).await?;
        if pods.iter().all(|pod| pod.entry.status.has_ended()) {
            self.is_secret_current.store(false, Ordering::Relaxed);
            self.delete("secrets", &[&self.owner]).await?;
        } else if !self.is_secret_current.load(Ordering::Relaxed) {
            self.update_secret().await?;
        }
        Ok(pods.into_iter().map(|pod| pod.entry).collect())
    }

    async fn save_log(&self, pod: &PodStatus) {
        let id = &pod.entry.id;
        let container = format!("--container={}", pod.last_container);
        let save = async {
            let log = self
                .kubectl(&["logs", id, &container, "--tail=10000"], "")
                .await?;
            anyhow::Ok(fs::write(self.log_path(id), log)?)
        };
        // A pod that never started has none.
        if let Err(error) = save.await {
            tracing::debug!("cannot save the log of {id}: {error:#}");
        }
    }
}

impl Backend for Kubernetes {
    fn submit<'a>(&'a self, pool: &'a Pool, purpose: Purpose<'a>) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.create_pod(pool, purpose))
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<QueueEntry>>> {
        Box::pin(async {
            self.list_and_tidy()
                .await
                .context("Kubernetes cannot be reached")
        })
    }

    fn cancel<'a>(&'a self, ids: &'a [String]) -> BoxFuture<'a, Result<()>> {
        let own: Vec<&str> = ids
            .iter()
            .map(String::as_str)
            .filter(|id| self.owns(id))
            .collect();
        Box::pin(async move { self.delete("pods", &own).await })
    }

    fn log(&self, id: &str) -> Option<Log> {
        if !self.owns(id) {
            return None;
        }
        let path = self.log_path(id);
        Some(match fs::read_to_string(&path) {
            Ok(text) => Log::Found {
                text,
                path: path.display().to_string(),
            },
            Err(_) => Log::Missing("its pod left no log".to_owned()),
        })
    }
}

async fn kubectl(namespace: &Namespace, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new("kubectl");
    if let Some(context) = &namespace.context {
        command.arg(format!("--context={context}"));
    }
    if let Some(name) = &namespace.name {
        command.arg(format!("--namespace={name}"));
    }
    command.args(arguments);
    call(command, input).await
}

/// The user may switch to another context during a sweep, where neither pods nor the token belong.
/// Within a cluster there is no context, and nothing to switch.
async fn with_current_defaults(given: &Namespace) -> Namespace {
    let view = kubectl(given, &["config", "view", "--minify", "--output=json"], "").await;
    let view: Value = serde_json::from_str(&view.unwrap_or_default()).unwrap_or_default();
    let current = &view["contexts"][0];
    let Some(context) = current["name"].as_str() else {
        return given.clone();
    };
    let default = current["context"]["namespace"]
        .as_str()
        .unwrap_or("default");
    Namespace {
        context: Some(context.to_owned()),
        name: Some(given.name.as_deref().unwrap_or(default).to_owned()),
    }
}

/// It is made on first use.
fn home_id(folder: &Path) -> Result<String> {
    let path = folder.join("id");
    if !path.exists() {
        fs::create_dir_all(folder)?;
        fs::write(&path, random_token())?;
    }
    Ok(fs::read_to_string(path)?)
}
