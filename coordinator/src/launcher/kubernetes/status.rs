//! What Kubernetes says of a pod.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use sweepr_spec::cluster::WORKER_CONTAINER;

use super::pod::{FETCH_CONTAINER, POOL_ANNOTATION};
use crate::launcher::entry::{Outlook, QueueEntry, Status};

/// A container waits with these on its way to starting.
const ORDINARY_WAITS: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// Any other, such as a failed pull, may pass if a registry or a node was away.
const HOPELESS_WAITS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];
const FAILED_WAIT_PATIENCE: Duration = Duration::from_secs(2 * 60);
const OUT_OF_MEMORY: &str = "OOMKilled";
/// A deleted pod stays listed for as long as its node is dead.
const LONGEST_OVERDUE: Duration = Duration::from_secs(60);

pub struct PodStatus {
    pub entry: QueueEntry,
    pub is_deleted: bool,
    /// The one whose log tells how the pod ended.
    pub last_container: &'static str,
}

impl PodStatus {
    /// `pod` is an item of `kubectl get pods --output=json`.
    pub fn read(pod: &Value, now: SystemTime) -> Self {
        let metadata = &pod["metadata"];
        let mut entry = QueueEntry::new(
            text(&metadata["name"]).to_owned(),
            text(&metadata["annotations"][POOL_ANNOTATION]).to_owned(),
            Status::Pending,
        );
        entry.node = text(&pod["spec"]["nodeName"]).to_owned();
        let status = &pod["status"];
        // It is when the pod's time to stop runs out.
        let deadline = humantime::parse_rfc3339(text(&metadata["deletionTimestamp"])).ok();
        match (deadline, text(&status["phase"])) {
            (Some(deadline), _) => {
                entry.status = if now > deadline + LONGEST_OVERDUE {
                    Status::Unlisted
                } else {
                    Status::Completing
                };
                entry.reason = condition(status, "DisruptionTarget", "True")
                    .map(explain)
                    .unwrap_or_default();
            }
            (None, "Succeeded") => {
                entry.status = Status::Ended("completed".to_owned());
                // Some kernels kill only a job, and leave its worker.
                if containers(status)
                    .any(|own| own["state"]["terminated"]["reason"] == OUT_OF_MEMORY)
                {
                    entry.reason = OUT_OF_MEMORY.to_owned();
                }
            }
            (None, "Failed") => note_failure(&mut entry, status),
            (None, "Pending" | "") => note_wait(&mut entry, status),
            (None, phase) => entry.status = Status::Active(phase.to_lowercase()),
        }
        let has_worker_ended = containers(status)
            .any(|own| own["name"] == WORKER_CONTAINER && own["state"]["terminated"].is_object());
        Self {
            entry,
            is_deleted: deadline.is_some(),
            last_container: if has_worker_ended {
                WORKER_CONTAINER
            } else {
                FETCH_CONTAINER
            },
        }
    }
}

fn note_wait(entry: &mut QueueEntry, status: &Value) {
    // A cluster may be full for now, or about to grow. Nothing in the message tells that from a pod that fits nowhere.
    if let Some(unscheduled) = condition(status, "PodScheduled", "False") {
        entry.reason = explain(unscheduled);
        entry.outlook = Outlook::Unclear;
        return;
    }
    for container in containers(status) {
        let waiting = &container["state"]["waiting"];
        let reason = text(&waiting["reason"]);
        if reason.is_empty() {
            continue;
        }
        entry.reason = explain(waiting);
        if HOPELESS_WAITS.contains(&reason) {
            entry.outlook = Outlook::HopelessAfter(Duration::ZERO);
        } else if !ORDINARY_WAITS.contains(&reason) {
            entry.outlook = Outlook::HopelessAfter(FAILED_WAIT_PATIENCE);
        } else {
            continue;
        }
        return;
    }
}

fn note_failure(entry: &mut QueueEntry, status: &Value) {
    entry.status = Status::Ended("failed".to_owned());
    // The node has ended the whole pod, as when it evicts one.
    if status["reason"].is_string() {
        entry.reason = explain(status);
        return;
    }
    for container in containers(status) {
        let end = &container["state"]["terminated"];
        if let Some(code @ 1..) = end["exitCode"].as_u64() {
            entry.reason = format!("{}, with exit code {code}", explain(end));
            if end["reason"] == OUT_OF_MEMORY {
                entry.outlook = Outlook::OutOfMemory;
            }
            return;
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// In the order in which they start.
fn containers(status: &Value) -> impl Iterator<Item = &Value> {
    items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]))
}

fn condition<'a>(status: &'a Value, kind: &str, truth: &str) -> Option<&'a Value> {
    items(&status["conditions"]).find(|own| own["type"] == kind && own["status"] == truth)
}

/// Of anything that has a reason, and may have a message.
fn explain(state: &Value) -> String {
    match text(&state["message"]).trim() {
        "" => text(&state["reason"]).to_owned(),
        message => format!("{}: {message}", text(&state["reason"])),
    }
}
