//! One metric over some jobs, and how it is written.

use sweepr_spec::job::JobState;

use super::types::{Board, Job};
use crate::numbers::brief_value;
use crate::stats::Summary;
use crate::table::Cell;

#[derive(Debug, Clone, Copy)]
pub struct Reading {
    /// Of the jobs that succeeded.
    pub summary: Summary,
    pub planned: usize,
    /// Where no job has a result: the mean of what they had logged, and the state of one of them.
    pub unfinished: Option<(f64, JobState)>,
    /// The sum of the values that are not finite, if there are any: NaN, or an infinity.
    pub lost: Option<f64>,
}

impl Board {
    pub fn read(&self, jobs: &[usize], column: usize) -> Reading {
        let mut results = Vec::new();
        let mut others = Vec::new();
        let mut state = None;
        let mut lost = None;
        // Of a pruned trial, only the seeds with a score got as far as the step where it was stopped.
        let has_score = |job: &Job| {
            job.trial
                .as_ref()
                .is_some_and(|trial| trial.score.is_some())
        };
        let is_scored = jobs.iter().any(|job| has_score(&self.jobs[*job]));
        for job in jobs.iter().map(|job| &self.jobs[*job]) {
            let Some(value) = job.value_in(column).and_then(|own| own.value) else {
                continue;
            };
            if !value.is_finite() {
                lost = Some(lost.unwrap_or(0.0) + value);
            }
            if job.state == JobState::Succeeded {
                results.push(value);
            } else if job.state != JobState::Pruned || has_score(job) || !is_scored {
                others.push(value);
                state = Some(job.state);
            }
        }
        let mut unfinished = None;
        if results.is_empty() {
            let mean = Summary::of(others).mean.or(lost).unwrap_or(f64::NAN);
            unfinished = state.map(|state| (mean, state));
        }
        Reading {
            summary: Summary::of(results),
            planned: jobs.len(),
            unfinished,
            lost,
        }
    }

    /// The same as a table has it, for its tests.
    pub fn cell(&self, jobs: &[usize], column: usize) -> Cell {
        let mut cell = Cell::default();
        for job in jobs.iter().map(|job| &self.jobs[*job]) {
            let own = job.value_in(column).and_then(|own| own.value);
            let value = own.filter(|_| job.state == JobState::Succeeded);
            let has_ended = !job.state.is_pending() && job.state != JobState::Pruned;
            if has_ended && !value.is_some_and(f64::is_finite) {
                cell.lost += 1;
            }
            cell.seeds.push((job.seed(), value));
        }
        cell.summary = Summary::of(cell.seeds.iter().filter_map(|(_, value)| *value));
        cell
    }

    /// `lr=0.01 layers=2`, of these parameters.
    pub fn describe(&self, job: usize, parameters: &[impl AsRef<str>]) -> String {
        let mut words = Vec::new();
        for name in parameters.iter().map(AsRef::as_ref) {
            if let Some(value) = self.jobs[job].params.get(name) {
                words.push(format!("{name}={}", brief_value(value)));
            }
        }
        words.join(" ")
    }
}

impl Reading {
    /// The number that is shown. It is not finite if every seed diverged.
    pub fn value(&self) -> Option<f64> {
        if self.is_diverged() {
            return self.lost;
        }
        self.summary.mean.or(self.unfinished.map(|(mean, _)| mean))
    }

    pub fn is_diverged(&self) -> bool {
        self.summary.n == 0 && self.summary.diverged > 0
    }

    /// "0.9120 ± 0.0041"
    pub fn number(&self) -> String {
        let Some(mean) = self.value() else {
            return String::new();
        };
        if !mean.is_finite() {
            return "diverged".to_owned();
        }
        let sd = self.summary.sd;
        let size = mean.abs().max(sd.unwrap_or(0.0));
        let is_whole = mean.fract() == 0.0 && sd.is_none_or(|sd| sd.fract() == 0.0);
        let write = |value: f64| {
            if (is_whole && size < 1e15) || (value == 0.0 && !(1e-4..1e7).contains(&size)) {
                format!("{value:.0}")
            } else if (1e-4..1e7).contains(&size) {
                let decimals = (3.0 - size.log10().floor()).max(0.0) as usize;
                format!("{value:.decimals$}")
            } else {
                format!("{value:.3e}")
            }
        };
        match sd {
            Some(sd) => format!("{} ± {}", write(mean), write(sd)),
            None => write(mean),
        }
    }

    /// "2 of 3, 1 diverged", or nothing if all is there.
    pub fn remark(&self) -> String {
        let Summary { n, diverged, .. } = self.summary;
        match self.unfinished {
            Some((_, state)) if state.is_pending() => "so far".to_owned(),
            Some((_, state)) => format!("when {state}"),
            None if n == self.planned || n == 0 => String::new(),
            None if diverged > 0 => format!("{n} of {}, {diverged} diverged", self.planned),
            None => format!("{n} of {}", self.planned),
        }
    }

    pub fn text(&self) -> String {
        match self.remark().as_str() {
            "" => self.number(),
            remark => format!("{} ({remark})", self.number()),
        }
    }
}
