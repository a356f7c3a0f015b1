//! What all of a worker's attempts share.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::cache::Cache;
use crate::connection::Connection;
use crate::copy::Copies;
use crate::prefetch::Prefetch;
use crate::reaper::Reaper;
use crate::slot::Slot;
use crate::trainer::Trainer;

pub struct WorkerContext {
    pub connection: Connection,
    pub cache: Cache,
    pub copies: Copies,
    pub trainer: Option<Trainer>,
    pub grace: Duration,
    pub deadline: Option<Instant>,
    pub is_in_allocation: bool,
    pub prefetch: Prefetch,
    /// Cleared folders of earlier jobs. They are kept only while jobs are leased ahead.
    pub spare_folders: Mutex<Vec<PathBuf>>,
    pub reaper: Reaper,
    pub slot: Slot,
}

impl WorkerContext {
    pub fn is_being_preempted(&self) -> bool {
        self.is_in_allocation
            || self
                .deadline
                .is_some_and(|deadline| deadline <= Instant::now())
    }

    /// How long after a job's exit a signal to the worker still counts as its cause.
    pub fn signal_lag(&self) -> Duration {
        if self.is_in_allocation {
            Duration::from_secs(1)
        } else {
            Duration::from_millis(50)
        }
    }
}
