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
        let worker_end = end_of(status, WORKER_CONTAINER);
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
            (None, "Succeeded" | "Failed") => note_end(&mut entry, status),
            // A sidecar that the cluster has added keeps the pod running.
            (None, _) if worker_end.is_some() => note_end(&mut entry, status),
            (None, "Pending" | "") => note_wait(&mut entry, status, now),
            (None, phase) => entry.status = Status::Active(phase.to_lowercase()),
        }
        Self {
            entry,
            is_deleted: deadline.is_some(),
            last_container: if worker_end.is_some() {
                WORKER_CONTAINER
            } else {
                FETCH_CONTAINER
            },
        }
    }
}

fn note_wait(entry: &mut QueueEntry, status: &Value, now: SystemTime) {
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
            // Only events say that a volume cannot be mounted.
            entry.reason += "; if that lasts, `kubectl describe pod` says why";
            let start = humantime::parse_rfc3339(text(&status["startTime"]));
            if start.is_ok_and(|start| now > start + FAILED_WAIT_PATIENCE) {
                entry.outlook = Outlook::Unclear;
            }
            continue;
        }
        return;
    }
}

fn note_end(entry: &mut QueueEntry, status: &Value) {
    entry.status = Status::Ended("failed".to_owned());
    // The node has ended the whole pod, as when it evicts one.
    if status["reason"].is_string() {
        entry.reason = explain(status);
        return;
    }
    let mut ends = containers(status).map(|own| &own["state"]["terminated"]);
    let first_failure = ends.find(|end| end["exitCode"].as_u64() > Some(0));
    let Some(end) = end_of(status, WORKER_CONTAINER).or(first_failure) else {
        return;
    };
    let is_out_of_memory = end["reason"] == OUT_OF_MEMORY;
    if end["exitCode"] == 0 {
        entry.status = Status::Ended("completed".to_owned());
        // Some kernels kill only a job, and leave its worker.
        if is_out_of_memory {
            entry.reason = OUT_OF_MEMORY.to_owned();
        }
        return;
    }
    entry.reason = format!("{}, with exit code {}", explain(end), end["exitCode"]);
    if is_out_of_memory {
        entry.outlook = Outlook::OutOfMemory;
    }
}

fn end_of<'a>(status: &'a Value, container: &str) -> Option<&'a Value> {
    containers(status).find(|own| own["name"] == container)?["state"].get("terminated")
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(pod: Value) -> (String, String) {
        let entry = PodStatus::read(&pod, SystemTime::UNIX_EPOCH + Duration::from_secs(600)).entry;
        (entry.status.as_str().to_owned(), entry.reason)
    }

    fn ended(name: &str, reason: &str, code: u32) -> Value {
        json!({"name": name, "state": {"terminated": {"reason": reason, "exitCode": code}}})
    }

    #[test]
    fn a_pod_ends_with_its_worker_whatever_its_sidecars_do() {
        let sidecar = json!({"name": "mesh", "state": {"running": {}}});
        let status = json!({"phase": "Running", "containerStatuses": [sidecar, ended("worker", "Completed", 0)]});
        assert_eq!(read(json!({"status": status})).0, "completed");

        let status = json!({
            "phase": "Failed",
            "initContainerStatuses": [ended("mesh", "Error", 143)],
            "containerStatuses": [ended("worker", "OOMKilled", 137)],
        });
        assert_eq!(
            read(json!({"status": status})),
            ("failed".into(), "OOMKilled, with exit code 137".into())
        );
    }

    #[test]
    fn a_deleted_pod_on_a_dead_node_does_not_count_for_ever() {
        let deleted_by =
            |time| json!({"metadata": {"deletionTimestamp": time}, "status": {"phase": "Running"}});
        assert_eq!(read(deleted_by("1970-01-01T00:09:30Z")).0, "completing");
        assert_eq!(read(deleted_by("1970-01-01T00:08:30Z")).0, "ended");
    }
}
