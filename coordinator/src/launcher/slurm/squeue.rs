//! What `squeue` says of an allocation.

use std::time::Duration;

use crate::launcher::entry::{Outlook, QueueEntry, Status};

/// The columns that [`parse_line`] reads.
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

/// `None` for a line that is not about a job whose name starts with `prefix`. The rest of the name is the pool's.
pub fn parse_line(line: &str, prefix: &str) -> Option<QueueEntry> {
    let columns: Vec<&str> = line.trim().splitn(7, '|').collect();
    let [id, state, node, time_left, partitions, name, reason] = columns[..] else {
        return None;
    };
    let pool = name.strip_prefix(prefix)?;
    let mut entry = QueueEntry::new(id.to_owned(), pool.to_owned(), parse_status(state));
    entry.node = node.to_owned();
    entry.time_left = time_left.to_owned();
    if entry.status == Status::Pending && reason != "None" {
        entry.reason = reason.to_owned();
        // With several partitions the reason is that of any one, and another may yet start it.
        if !partitions.contains(',') {
            entry.outlook = outlook_of(reason);
        }
    }
    Some(entry)
}

fn parse_status(word: &str) -> Status {
    let word = word.to_lowercase();
    match word.as_str() {
        "pending" => Status::Pending,
        "completing" => Status::Completing,
        other if ENDED_STATES.contains(&other) => Status::Ended(word),
        _ => Status::Active(word),
    }
}

fn outlook_of(reason: &str) -> Outlook {
    let reason = reason.replace('_', " ");
    let is_among = |parts: &[&str]| parts.iter().any(|part| reason.contains(part));
    if is_among(&LIMIT_REASONS) {
        Outlook::HopelessAfter(Duration::ZERO)
    } else if is_among(&DOUBTFUL_REASONS) {
        Outlook::HopelessAfter(DOUBTFUL_REASON_PATIENCE)
    } else {
        Outlook::Ordinary
    }
}
