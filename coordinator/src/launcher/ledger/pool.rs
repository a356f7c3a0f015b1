//! A pool's failures in a row, and how they hold back further allocations.

use std::time::Duration;

use sweepr_spec::cluster::Pool;
use sweepr_spec::text::duration;

use crate::scheduler::Time;

pub const FAILURES_BEFORE_PAUSE: u32 = 3;
/// Each further failure doubles it.
const FIRST_PAUSE: Duration = Duration::from_secs(15 * 60);
const MOST_DOUBLINGS: u32 = 6;
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10 * 60);

pub struct PoolState {
    /// As the cluster file gives it.
    pub config: Pool,
    failures: u32,
    last_failure: String,
    /// Nothing is submitted until then.
    not_before: Time,
    next_warning: Time,
}

impl PoolState {
    pub fn new(config: Pool) -> Self {
        Self {
            config,
            failures: 0,
            last_failure: String::new(),
            not_before: Time::ZERO,
            next_warning: Time::ZERO,
        }
    }

    pub fn clear_failures(&mut self) {
        self.failures = 0;
        self.last_failure.clear();
        self.not_before = Time::ZERO;
    }

    /// `short_wait` follows each failure until there are enough for a pause.
    pub fn count_failure(&mut self, message: String, short_wait: Duration, now: Time) {
        self.last_failure = message;
        // Allocations that were submitted together fail together, which is no news.
        if self.is_paused(now) {
            return;
        }
        self.failures += 1;
        let wait = match self.failures.checked_sub(FAILURES_BEFORE_PAUSE) {
            Some(further) => FIRST_PAUSE * (1 << further.min(MOST_DOUBLINGS)),
            None => short_wait,
        };
        self.not_before = now + wait;
    }

    pub fn warn_of_wait(&mut self, reason: &str, now: Time) {
        if now >= self.next_warning {
            tracing::warn!("pool {}: an allocation waits: {reason}", self.config.name);
            self.next_warning = now + BETWEEN_WARNINGS;
        }
    }

    fn is_paused(&self, now: Time) -> bool {
        self.failures >= FAILURES_BEFORE_PAUSE && now < self.not_before
    }

    pub fn pause_message(&self, now: Time) -> Option<String> {
        if !self.is_paused(now) {
            return None;
        }
        let seconds_left = (self.not_before - now).as_secs().next_multiple_of(60);
        Some(format!(
            "pool `{}` is paused after {} failures in a row, for {} or until `sweepr retry`; the last: {}",
            self.config.name,
            self.failures,
            duration(seconds_left as f64),
            self.last_failure
        ))
    }

    /// How many allocations without a worker it may have, when it has `live` ones and `starting` of those have none.
    pub fn most_starting(&self, live: usize, starting: usize, now: Time) -> usize {
        if now < self.not_before {
            return starting;
        }
        let unused = self.config.max_allocations.saturating_sub(live);
        if self.failures > 0 {
            // After failures, one at a time shows whether they are over.
            starting.max(unused.min(1))
        } else {
            starting + unused
        }
    }
}
