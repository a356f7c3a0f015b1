//! What `squeue` says of an allocation.

use std::time::Duration;

/// The columns that [`QueueEntry::parse`] reads.
pub const FORMAT_OPTION: &str = "--format=%i|%T|%N|%L|%P|%j|%r";

const ENDED_STATES: [&str; 10] = [
    "boot_fail",
    "cancelled",
    "completed",
    "deadline",
    "failed",
    "node_fail",
    "out_of_memory",
    "preempted",
    "revoked",
    "timeout",
];

/// Slurm accepts a job that is over a limit, and then leaves it pending for ever with such a reason.
const LIMIT_REASONS: [&str; 5] = [
    "PartitionTimeLimit",
    "PerJob",
    "PerNode",
    "QOSMin",
    "MaxMemPerLimit",
];
/// These too, but some controllers also give them for a moment, such as while they have no word from their database.
/// `PartitionNodeLimit` is not among them: it is also the reason for as long as a partition's nodes are drained.
const DOUBTFUL_REASONS: [&str; 8] = [
    "PartitionConfig",
    "InvalidAccount",
    "InvalidQOS",
    "NotAllowed",
    "BadConstraints",
    "ReservationDeleted",
    "not permitted to use this partition",
    "can't use this partition",
];
const DOUBTFUL_REASON_PATIENCE: Duration = Duration::from_secs(5 * 60);

/// Slurm's states, as far as the launcher tells them apart. Where several are one, Slurm's word is kept to be shown.
#[derive(Debug, PartialEq)]
pub enum Status {
    Pending,
    /// Running, or in any other state between pending and completing.
    Active(String),
    Completing,
    Ended(String),
    /// It has ended, and Slurm no longer lists it.
    Unlisted,
}

impl Status {
    pub fn parse(word: &str) -> Self {
        let word = word.to_lowercase();
        match word.as_str() {
            "pending" => Self::Pending,
            "completing" => Self::Completing,
            other if ENDED_STATES.contains(&other) => Self::Ended(word),
            _ => Self::Active(word),
        }
    }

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

/// One allocation in Slurm's queue.
pub struct QueueEntry {
    /// Slurm's job id, after the cluster's name and a `-` if the pool names one.
    pub id: String,
    pub pool: String,
    pub status: Status,
    pub node: String,
    /// As Slurm writes it.
    pub time_left: String,
    /// Why it is pending, or empty.
    pub reason: String,
    /// Then the reason is that of any one of them, and another may yet start it.
    pub has_several_partitions: bool,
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
            has_several_partitions: false,
        }
    }

    /// `None` for a line that is not about a job whose name starts with `prefix`. The rest of the name is the pool's.
    pub fn parse(line: &str, prefix: &str) -> Option<Self> {
        let columns: Vec<&str> = line.trim().splitn(7, '|').collect();
        let [id, state, node, time_left, partitions, name, reason] = columns[..] else {
            return None;
        };
        let pool = name.strip_prefix(prefix)?;
        let status = Status::parse(state);
        let reason = if status == Status::Pending && reason != "None" {
            reason
        } else {
            ""
        };
        Some(Self {
            id: id.to_owned(),
            pool: pool.to_owned(),
            status,
            node: node.to_owned(),
            time_left: time_left.to_owned(),
            reason: reason.to_owned(),
            has_several_partitions: partitions.contains(','),
        })
    }

    /// How long its reason has to last to show that it will never start. `None` if that is no such reason.
    pub fn patience(&self) -> Option<Duration> {
        let reason = self.reason.replace('_', " ");
        let is_among = |parts: &[&str]| parts.iter().any(|part| reason.contains(part));
        if self.has_several_partitions {
            None
        } else if is_among(&LIMIT_REASONS) {
            Some(Duration::ZERO)
        } else if is_among(&DOUBTFUL_REASONS) {
            Some(DOUBTFUL_REASON_PATIENCE)
        } else {
            None
        }
    }
}
