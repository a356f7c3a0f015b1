//! A pool's key `kubernetes`.

use serde_json::{Value, json};

use crate::error::{Result, refuse};
use crate::yaml::Node;

/// The name of the container that runs the user's image.
pub const WORKER_CONTAINER: &str = "worker";
/// What the C library's loader is called when it travels with sweepr, beside a script `sweepr` that starts it.
pub const LOADER_NAME: &str = "sweepr-loader";
const KEYS: [&str; 5] = ["image", "namespace", "context", "init_image", "template"];
const INIT_IMAGE: &str = "docker.io/curlimages/curl:8.16.0";
/// With these, a pod could not be found again, or would not be one worker of the pool's size.
const OWN_KEYS: [(&str, &str); 6] = [
    ("metadata", "name"),
    ("metadata", "generateName"),
    ("metadata", "namespace"),
    ("spec", "restartPolicy"),
    ("spec", "activeDeadlineSeconds"),
    ("spec", "terminationGracePeriodSeconds"),
];
const OWN_LABEL: &str = "app.kubernetes.io/instance";

#[derive(Debug, Clone)]
pub struct PodSettings {
    pub image: String,
    /// One with `curl` and `tar`, which fetches sweepr into the pod.
    pub init_image: String,
    pub namespace: Namespace,
    /// A pod's `metadata` and `spec`, to be merged into sweepr's own.
    pub template: Value,
}

/// What is not given is `kubectl`'s default.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Namespace {
    pub context: Option<String>,
    pub name: Option<String>,
}

impl PodSettings {
    pub(super) fn read(node: &Node) -> Result<Self> {
        for entry in node.entries()? {
            if !KEYS.contains(&entry.key.as_str()) {
                return Err(entry.unknown_key(&KEYS));
            }
        }
        let text = |key: &str| node.get(key).map(Node::text).transpose();
        let Some(image) = text("image")? else {
            refuse!(
                node.line,
                "`kubernetes` needs `image`: the one that jobs run in"
            );
        };
        Ok(Self {
            image,
            init_image: text("init_image")?.unwrap_or(INIT_IMAGE.to_owned()),
            namespace: Namespace {
                context: text("context")?,
                name: text("namespace")?,
            },
            template: node.get("template").map_or(Ok(json!({})), read_template)?,
        })
    }

    /// Whether the template says which nodes the pod may go to.
    pub(super) fn chooses_nodes(&self) -> bool {
        let spec = &self.template["spec"];
        ["nodeSelector", "affinity", "nodeName"]
            .iter()
            .any(|key| !spec[key].is_null())
    }
}

fn read_template(node: &Node) -> Result<Value> {
    let mut template = json!({});
    for part in node.entries()? {
        if !["metadata", "spec"].contains(&part.key.as_str()) {
            return Err(part.unknown_key(&["metadata", "spec"]));
        }
        template[&part.key] = json!({});
        for entry in part.entries()? {
            let key = entry.key.as_str();
            if OWN_KEYS.contains(&(part.key.as_str(), key)) {
                refuse!(
                    entry.line,
                    "a template cannot hold `{key}`: sweepr has to name, time and follow each pod itself"
                );
            }
            if key == "labels"
                && let Some(label) = entry.get(OWN_LABEL)
            {
                refuse!(
                    label.line,
                    "a template cannot hold the label {OWN_LABEL}: sweepr finds its pods by it"
                );
            }
            template[&part.key][key] = match key {
                "containers" => read_containers(entry)?,
                _ => entry.value(),
            };
        }
    }
    Ok(template)
}

/// A second container would keep the pod alive after its worker.
fn read_containers(node: &Node) -> Result<Value> {
    let [container] = node.items() else {
        refuse!(
            node.line,
            "a template has one container, the worker's; a sidecar goes under `initContainers`, with `restartPolicy: Always`"
        );
    };
    let mut own = json!({"name": WORKER_CONTAINER});
    for entry in container.entries()? {
        match entry.key.as_str() {
            "name" => {}
            "image" => refuse!(entry.line, "give `image` beside `template`, not in it"),
            key @ ("command" | "args") => refuse!(
                entry.line,
                "a template cannot hold `{key}`: the container runs the worker, after the pool's `setup`"
            ),
            key => own[key] = entry.value(),
        }
    }
    Ok(json!([own]))
}
