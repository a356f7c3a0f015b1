//! The pod that holds a worker.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use sweepr_spec::cluster::{PodSettings, Pool, WORKER_CONTAINER};
use sweepr_spec::wire::CA_VARIABLE;

use super::shipment::{CERTIFICATES_KEY, CURL_OPTIONS_KEY};
use crate::launcher::backend::{Purpose, script, time_limit_option, worker_arguments};

pub const FETCH_CONTAINER: &str = "fetch-sweepr";
/// Its value is the same for all that belongs to one home folder.
pub const OWNER_LABEL: &str = "app.kubernetes.io/instance";
/// An annotation, since a label cannot hold every pool's name.
pub const POOL_ANNOTATION: &str = "sweepr/pool";
const FOLDER: &str = "/sweepr";
const SECRET_FOLDER: &str = "/sweepr-secret";
const GPU_RESOURCE: &str = "nvidia.com/gpu";
/// Where GKE mounts the driver. Not every image looks there.
const FIND_DRIVER: &str =
    "export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64\n";
/// The worker keeps its own time limit. Kubernetes' deadline is for one that hangs, and starts before the image is pulled.
const LONGEST_PULL: Duration = Duration::from_secs(3600);

pub struct Pod<'a> {
    pub name: &'a str,
    /// The value of [`OWNER_LABEL`], and the Secret's name.
    pub owner: &'a str,
    pub pool: &'a Pool,
    pub settings: &'a PodSettings,
    pub purpose: Purpose<'a>,
    pub has_certificates: bool,
}

pub fn labels(owner: &str) -> Value {
    json!({"app.kubernetes.io/name": "sweepr-worker", OWNER_LABEL: owner})
}

impl Pod<'_> {
    pub fn manifest(&self) -> Result<Value> {
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "spec": {
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": self.pool.stopping_time().as_secs(),
                // Then the first process is Kubernetes' own, which collects what jobs leave behind.
                "shareProcessNamespace": true,
                "automountServiceAccountToken": false,
                // A Service named `sweepr` would set variables that look like sweepr's own.
                "enableServiceLinks": false,
                "nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture()},
                "initContainers": [self.fetch_container()],
                "containers": [self.worker_container()?],
                "volumes": [
                    {"name": "sweepr", "emptyDir": {}},
                    {"name": "sweepr-secret", "secret": {"secretName": self.owner}},
                    // The usual 64 MB are too few for PyTorch's data loaders.
                    {"name": "sweepr-shm", "emptyDir": {"medium": "Memory"}},
                ],
            },
        });
        if self.pool.has_time_limit() {
            pod["spec"]["activeDeadlineSeconds"] =
                json!(self.pool.time.saturating_add(LONGEST_PULL).as_secs());
        }
        if self.pool.gpus > 0 {
            pod["spec"]["tolerations"] =
                json!([{"key": GPU_RESOURCE, "operator": "Exists", "effect": "NoSchedule"}]);
        }
        merge(&mut pod, &self.settings.template);
        // Last, so that a template's empty `labels:` cannot take away what the pod is found by.
        let metadata = json!({"name": self.name, "labels": labels(self.owner), "annotations": {POOL_ANNOTATION: self.pool.name}});
        merge(&mut pod["metadata"], &metadata);
        Ok(pod)
    }

    /// Both containers have them, since a quota may refuse one without. They run in turn, so they count once.
    fn resources(&self) -> Value {
        let mut limits = json!({"cpu": self.pool.cpus.to_string()});
        if let Some(bytes) = self.pool.memory_bytes {
            limits["memory"] = json!(bytes.to_string());
        }
        let mut resources = json!({"requests": limits, "limits": limits});
        // Or the first container would go on asking for what the template has taken from the worker.
        let given = &self.settings.template["spec"]["containers"][0]["resources"];
        for bound in ["requests", "limits"] {
            for kind in ["cpu", "memory"] {
                if let Some(amount) = given[bound].get(kind) {
                    merge(&mut resources[bound], &json!({kind: amount}));
                }
            }
        }
        resources
    }

    fn fetch_container(&self) -> Value {
        let mut options = format!("--config {SECRET_FOLDER}/{CURL_OPTIONS_KEY}");
        if self.has_certificates {
            options += &format!(" --cacert {SECRET_FOLDER}/{CERTIFICATES_KEY}");
        }
        let script = format!(
            "cd {FOLDER}\n\
             if ! curl {options} --fail --silent --show-error --noproxy '*' --connect-timeout 10 --retry 2 --output sweepr.tar; then\n\
                 echo 'cannot fetch sweepr; if pods know the coordinator by another name, start the coordinator with --advertise'\n\
                 exit 1\n\
             fi\n\
             tar -xf sweepr.tar && rm sweepr.tar\n"
        );
        json!({
            "name": FETCH_CONTAINER,
            "image": self.settings.init_image,
            "command": shell_command("sh", &script),
            "resources": self.resources(),
            "volumeMounts": mounts(),
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 65534,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        })
    }

    fn worker_container(&self) -> Result<Value> {
        let mut words = vec![
            format!("{FOLDER}/bin/sweepr"),
            format!("--home={SECRET_FOLDER}"),
        ];
        let mut last_option = String::new();
        match self.purpose {
            Purpose::Worker => {
                words.extend(worker_arguments(self.pool));
                words.push(format!("--dir={FOLDER}/work"));
                words.push(format!("--allocation={}", self.name));
                last_option = time_limit_option(self.pool);
            }
            Purpose::Command(arguments) => words.extend_from_slice(arguments),
        }
        let line = format!(
            "{} {last_option}",
            shlex::try_join(words.iter().map(String::as_str))?
        );
        // Only `setup` needs bash. Without `SECONDS`, other shells deduct nothing from the time limit.
        let shell = if self.pool.setup.is_empty() {
            "sh"
        } else {
            "bash"
        };

        let mut script = script(self.pool, &line);
        let mut env = Vec::new();
        let mut resources = self.resources();
        if self.pool.gpus > 0 {
            resources["limits"][GPU_RESOURCE] = json!(self.pool.gpus.to_string());
            script.insert_str(0, FIND_DRIVER);
        } else {
            // CUDA's images ask for all of a node's cards, which are other pods'.
            env.push(json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}));
        }
        if self.has_certificates {
            env.push(json!({"name": CA_VARIABLE, "value": format!("{SECRET_FOLDER}/{CERTIFICATES_KEY}")}));
        }
        let mut mounts = mounts();
        mounts.push(json!({"name": "sweepr-shm", "mountPath": "/dev/shm"}));
        Ok(json!({
            "name": WORKER_CONTAINER,
            "image": self.settings.image,
            "command": shell_command(shell, &script),
            "env": env,
            "resources": resources,
            "volumeMounts": mounts,
        }))
    }
}

fn mounts() -> Vec<Value> {
    vec![
        json!({"name": "sweepr", "mountPath": FOLDER}),
        json!({"name": "sweepr-secret", "mountPath": SECRET_FOLDER, "readOnly": true}),
    ]
}

/// Kubernetes would expand `$(NAME)` itself, and turn `$$` into `$`.
fn shell_command(shell: &str, script: &str) -> Value {
    json!([shell, "-c", script.replace('$', "$$")])
}

/// The pods run the coordinator's own program.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// The template wins, and its `null` removes a key. An item of a list is merged into the one that it stands for, or added.
fn merge(base: &mut Value, template: &Value) {
    match (base, template) {
        (Value::Object(base), Value::Object(template)) => {
            for (key, value) in template {
                if value.is_null() {
                    base.shift_remove(key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (Value::Array(base), Value::Array(template)) => {
            for item in template {
                match base.iter_mut().find(|own| is_same_item(own, item)) {
                    Some(own) => merge(own, item),
                    None => base.push(item.clone()),
                }
            }
        }
        (base, template) => *base = template.clone(),
    }
}

/// One volume may be mounted in several places.
fn is_same_item(own: &Value, item: &Value) -> bool {
    for key in ["mountPath", "name"] {
        if let Some(value) = item.get(key) {
            return own.get(key) == Some(value);
        }
    }
    own == item
}

#[cfg(test)]
mod tests {
    use sweepr_spec::cluster::Cluster;

    use super::*;

    #[test]
    fn a_template_adds_to_the_pod_overrides_it_and_takes_from_it() {
        let file = "
pools:
  gpu:
    gpus: 2
    memory: 1G
    kubernetes:
      image: lab/torch
      template:
        metadata: {labels: {kueue.x-k8s.io/queue-name: lab}, annotations: null}
        spec:
          tolerations: [{key: spot, operator: Exists}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
          initContainers: [{name: fetch-sweepr, securityContext: {runAsUser: null}}]
          containers:
            - resources: {limits: {cpu: null}}
              volumeMounts: [{name: data, mountPath: /a}, {name: data, mountPath: /b}, {name: data, mountPath: /dev/shm}]";
        let pool = &Cluster::parse(file).unwrap().pools[0];
        let pod = Pod {
            name: "pod",
            owner: "owner",
            pool,
            settings: pool.kubernetes.as_ref().unwrap(),
            purpose: Purpose::Worker,
            has_certificates: false,
        };
        let pod = pod.manifest().unwrap();
        assert_eq!(
            pod["metadata"]["labels"]["kueue.x-k8s.io/queue-name"],
            "lab"
        );
        assert_eq!(pod["metadata"]["labels"][OWNER_LABEL], "owner");
        assert_eq!(pod["metadata"]["annotations"][POOL_ANNOTATION], "gpu");
        let spec = &pod["spec"];
        let count = |key: &str| spec[key].as_array().unwrap().len();
        assert_eq!(
            ["tolerations", "volumes", "initContainers", "containers"].map(count),
            [2, 4, 1, 1]
        );
        assert_eq!(
            spec["initContainers"][0]["securityContext"].get("runAsUser"),
            None
        );
        let worker = &spec["containers"][0];
        assert_eq!(
            worker["resources"]["limits"],
            json!({"memory": "1073741824", GPU_RESOURCE: "2"})
        );
        let volumes: Vec<&Value> = worker["volumeMounts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|mount| &mount["name"])
            .collect();
        assert_eq!(volumes, ["sweepr", "sweepr-secret", "data", "data", "data"]);
    }
}
