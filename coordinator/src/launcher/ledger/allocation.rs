//! What the launcher knows of one allocation.

use sweepr_spec::wire::AllocationView;

use crate::launcher::entry::{Outlook, QueueEntry, Status};
use crate::scheduler::Time;

/// Nothing else removes a pod: one that ends by itself stays listed.
const REMOVED_POD: &str = "evicted, pre-empted or deleted";

pub struct Allocation {
    /// What the cluster last said of it.
    pub entry: QueueEntry,
    origin: Origin,
    pub has_connected: bool,
    pub work: Work,
    /// Whether it was cancelled from here.
    pub is_cancelled: bool,
    /// What it has been counted as a failure for.
    pub fault: Option<String>,
    /// Since when the cluster has given only reasons that may mean that it will never start.
    blocked_since: Option<Time>,
}

#[derive(PartialEq)]
pub enum Origin {
    Submitted,
    /// Found in the cluster's queue, such as one from an earlier coordinator. Nothing is known of what it did before.
    Found,
}

/// The most that its worker has done, in rising order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Nothing,
    RanJob,
    /// A result or a checkpoint.
    Delivered,
}

impl Allocation {
    pub fn new(entry: QueueEntry, origin: Origin) -> Self {
        Self {
            entry,
            origin,
            has_connected: false,
            work: Work::Nothing,
            is_cancelled: false,
            fault: None,
            blocked_since: None,
        }
    }

    /// Takes note of its latest reason. Returns whether it will never start.
    pub fn weigh_reason(&mut self, now: Time) -> bool {
        let Outlook::HopelessAfter(patience) = self.entry.outlook else {
            self.blocked_since = None;
            return false;
        };
        now >= *self.blocked_since.get_or_insert(now) + patience
    }

    /// Takes note that the cluster no longer lists it.
    pub fn on_unlisted(&mut self, is_pod: bool) {
        // Kubernetes says why it removes a pod only while the pod stops, which may fall between two listings.
        let was_told_why = self.entry.status == Status::Completing && !self.entry.reason.is_empty();
        if is_pod && !self.is_cancelled && !was_told_why {
            self.entry.reason = REMOVED_POD.to_owned();
        }
        self.entry.status = Status::Unlisted;
    }

    pub fn has_ended(&self) -> bool {
        self.entry.status.has_ended()
    }

    pub fn is_pending(&self) -> bool {
        self.entry.status == Status::Pending
    }

    /// Kubernetes calls a pod pending until its node has reported the start. By then its worker may have a job
    /// from an earlier coordinator, and not yet have found this one.
    pub fn may_be_running_unseen(&self) -> bool {
        self.origin == Origin::Found
            && !self.entry.node.is_empty()
            && self.entry.outlook == Outlook::Ordinary
    }

    /// Of one that has not ended: whether a worker is still to be expected from it.
    pub fn is_starting(&self) -> bool {
        !self.has_connected
            && !self.is_cancelled
            && self.fault.is_none()
            && self.entry.status != Status::Completing
    }

    /// If it has run a job, or was cancelled from here, or is from an earlier coordinator, its end is no failure.
    pub fn may_have_failed_to_start(&self) -> bool {
        self.work == Work::Nothing && !self.is_cancelled && self.origin == Origin::Submitted
    }

    pub fn view(&self) -> AllocationView {
        let entry = &self.entry;
        AllocationView {
            id: entry.id.clone(),
            pool: entry.pool.clone(),
            state: entry.status.as_str().to_owned(),
            has_ended: self.has_ended(),
            node: entry.node.clone(),
            time_left: entry.time_left.clone(),
            note: self.fault.as_ref().unwrap_or(&entry.reason).clone(),
        }
    }
}
