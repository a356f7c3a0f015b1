//! The arguments of `--only` that compare, such as `lr<1e-3 seed!=2`.

use std::collections::HashSet;

use super::terms::{Candidate, JOB, STAGE, Term, Terms};
use crate::error::{NO_LINE, Result, refuse, unknown};
use crate::job_filter::{JobFilter, Term as Comparison};
use crate::value::Value;

/// An argument in the filter language that is more than one `key=value`.
#[derive(Debug, Clone)]
pub struct Clause {
    pub typed: String,
    pub comparisons: Vec<Comparison>,
    /// `flags=a b=2` may also be one value with a space in it.
    pub as_one_term: Option<Terms>,
}

impl Clause {
    /// `None` for a plain `key=value`.
    pub fn parse(typed: &str) -> Result<Option<Self>> {
        let as_one_term = Term::parse(typed).ok();
        let filter = match JobFilter::parse(typed) {
            Ok(filter) => filter,
            Err(error) if as_one_term.is_none() => refuse!(NO_LINE, "--only: {error}"),
            Err(_) => return Ok(None),
        };
        let is_plain = match filter.terms.as_slice() {
            [] => true,
            // `a==1` and `a = 1` are more than a key and a value.
            [only] => as_one_term.as_ref().is_some_and(|term| {
                term.key == only.name && !typed.contains("==") && !typed.contains("= ")
            }),
            _ => false,
        };
        if is_plain || !filter.words.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            typed: typed.to_owned(),
            comparisons: filter.terms,
            as_one_term: as_one_term.map(|term| Terms::new(vec![term])),
        }))
    }

    /// The key of its reading as one term, if that is `key=…`.
    pub fn plain_key(&self) -> Option<&str> {
        let key = &self.as_one_term.as_ref()?.typed.first()?.key;
        (*key == self.comparisons.first()?.name).then_some(key)
    }

    pub fn selects(&self, job: Candidate<'_>) -> bool {
        let (stage, id, params) = job;
        let holds = |comparison: &Comparison| match params.get(&comparison.name) {
            None if comparison.name == STAGE => comparison.holds(Some(&stage.into())),
            None if comparison.name == JOB => comparison.holds_for_id(&id.to_string()),
            own => comparison.holds(own),
        };
        self.is_one_value_of(job) || self.comparisons.iter().all(holds)
    }

    pub fn is_one_value_of(&self, job: Candidate<'_>) -> bool {
        let term = self.as_one_term.as_ref();
        term.is_some_and(|term| term.select(job))
    }

    pub fn unknown_name<'a>(
        &self,
        jobs: impl Iterator<Item = Candidate<'a>> + Clone,
    ) -> Option<&str> {
        if jobs.clone().any(|job| self.is_one_value_of(job)) {
            return None;
        }
        let mut names = self.comparisons.iter().map(|one| one.name.as_str());
        names.find(|name| {
            let is_parameter = jobs.clone().any(|(.., params)| params.contains_key(*name));
            !is_parameter && ![STAGE, JOB].contains(name)
        })
    }

    pub fn check<'a>(&self, jobs: impl Iterator<Item = Candidate<'a>> + Clone) -> Result<()> {
        if jobs.clone().any(|job| self.is_one_value_of(job)) {
            return Ok(());
        }
        if let Some(name) = self.unknown_name(jobs.clone()) {
            let names = jobs.flat_map(|(.., params)| params.keys().map(String::as_str));
            let cause = unknown("parameter", name, names.chain([STAGE, JOB]));
            refuse!(
                NO_LINE,
                "--only {}: {cause}. This command cannot pick by a metric",
                self.typed
            );
        }
        for comparison in &self.comparisons {
            let name = &comparison.name;
            let values = jobs.clone().filter_map(|(.., params)| params.get(name));
            let stray = if values.clone().next().is_some() {
                comparison.stray_value(values)
            } else if name == JOB {
                comparison.stray_id(jobs.clone().map(|(_, id, _)| id.to_string()))
            } else {
                let stages: HashSet<&str> = jobs.clone().map(|(stage, ..)| stage).collect();
                comparison.stray_value(Vec::from_iter(stages.into_iter().map(Value::from)).iter())
            };
            if let Some(cause) = stray {
                refuse!(NO_LINE, "--only {}: {cause}", self.typed);
            }
        }
        Ok(())
    }
}
