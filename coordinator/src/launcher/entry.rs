//! What Slurm or Kubernetes says of an allocation, in terms that fit both.

use std::time::Duration;

/// The states that the launcher tells apart. Where several are one, the cluster's own word is kept to be shown.
#[derive(Debug, PartialEq)]
pub enum Status {
    Pending,
    /// Running, or in any other state between pending and completing.
    Active(String),
    Completing,
    Ended(String),
    /// It has ended, and is no longer listed.
    Unlisted,
}

impl Status {
    /// What the user is shown.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Pending => "pending",
            Self::Completing => "completing",
            Self::Active(word) | Self::Ended(word) => word,
            Self::Unlisted => "ended",
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended(_) | Self::Unlisted)
    }
}

/// What an allocation's reason means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outlook {
    Ordinary,
    /// It may pass by itself or last for ever, and only the user can tell.
    Unclear,
    /// The allocation will never start, if such a reason lasts this long.
    HopelessAfter(Duration),
    /// The pool is too small for what ran in it.
    OutOfMemory,
}

/// One allocation: a job in Slurm's queue, or a pod.
pub struct QueueEntry {
    /// A pod's name, or Slurm's job id, after the cluster's name and a `-` if the pool names one.
    pub id: String,
    pub pool: String,
    pub status: Status,
    pub node: String,
    /// As Slurm writes it.
    pub time_left: String,
    /// Why it is pending or was ended, in the cluster's words. It may be empty.
    pub reason: String,
    pub outlook: Outlook,
}

impl QueueEntry {
    /// An allocation of which nothing more is known yet.
    pub fn new(id: String, pool: String, status: Status) -> Self {
        Self {
            id,
            pool,
            status,
            node: String::new(),
            time_left: String::new(),
            reason: String::new(),
            outlook: Outlook::Ordinary,
        }
    }
}
