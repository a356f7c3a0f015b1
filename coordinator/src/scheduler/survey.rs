//! What the scheduler and the launcher tell each other.

use std::collections::HashSet;

use sweepr_spec::resources::{Capacity, Resources};

/// A pool, as far as explaining a wait needs to know it.
#[derive(Debug, Clone)]
pub struct Offer {
    pub name: String,
    pub capacity: Capacity,
    /// Why no worker is to be expected from it.
    pub trouble: Option<String>,
}

/// What an allocation's worker has done.
#[derive(Debug, Clone)]
pub enum AllocationEvent {
    TookJob,
    /// A result or a checkpoint.
    Delivered,
    /// So many jobs failed at once that it takes no more.
    Suspended(String),
}

#[derive(Debug, Default)]
pub struct Survey {
    /// How many ready jobs no connected worker has room for, by what they ask for.
    pub demand: Vec<(Resources, usize)>,
    /// The allocations whose workers are connected.
    pub connected: HashSet<String>,
    /// What they have done since the last survey, each with its allocation's id.
    pub events: Vec<(String, AllocationEvent)>,
    /// What the jobs of the sweeps that were submitted or retried since then ask for.
    pub asked_again: Vec<Resources>,
}

/// What the launcher offered at the last survey, and what is kept for the next.
#[derive(Default)]
pub struct LauncherState {
    pub(super) offers: Vec<Offer>,
    pub(super) events: Vec<(String, AllocationEvent)>,
    pub(super) asked_again: Vec<Resources>,
}

impl LauncherState {
    pub(super) fn has_pools(&self) -> bool {
        !self.offers.is_empty()
    }
}
