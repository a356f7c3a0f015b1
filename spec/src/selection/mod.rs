//! Picking jobs with `--only`.

mod clause;
mod terms;

use self::clause::Clause;
pub use self::terms::{Candidate, JOB};
use self::terms::{KnownValues, STAGE, Term, Terms, readings, readings_of_items, readings_of_job};
use crate::error::{NO_LINE, Result, refuse};
use crate::filter_index::FilterIndex;
use crate::job_filter::quote_name;
use crate::value::{self, Params, Value};
use crate::value_set::{self, ValueSet};
use crate::yaml;

/// A job must match every `key=value` and every filter, and one of the `{key: value, …}` if there are any.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    terms: Terms,
    alternatives: Vec<Alternative>,
    /// Of the alternatives.
    index: FilterIndex,
    clauses: Vec<Clause>,
}

/// One `{key: value, …}`.
#[derive(Debug, Clone)]
struct Alternative {
    /// The text that it was typed as.
    typed: String,
    terms: Terms,
}

impl Selection {
    pub fn parse(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut selection = Self::default();
        let mut terms = Vec::new();
        for argument in arguments {
            let typed = argument.as_ref();
            if typed.starts_with('{') {
                selection.add(Alternative::parse(typed)?);
            } else if let Some(clause) = Clause::parse(typed)? {
                selection.clauses.push(clause);
            } else {
                terms.push(Term::parse(typed)?);
            }
        }
        // Two arguments for one key are two of its values, whatever else they could be.
        let of_clauses = selection.clauses.iter().filter_map(Clause::plain_key);
        let keys: Vec<String> = of_clauses
            .chain(terms.iter().map(|term| term.key.as_str()))
            .map(str::to_owned)
            .collect();
        let is_repeated = |clause: &mut Clause| {
            keys.iter()
                .filter(|key| Some(key.as_str()) == clause.plain_key())
                .count()
                > 1
        };
        for clause in selection.clauses.extract_if(.., is_repeated) {
            terms.push(Term::parse(&clause.typed)?);
        }
        selection.terms = Terms::new(terms);
        Ok(selection)
    }

    fn add(&mut self, alternative: Alternative) {
        // An id is matched by its start, so it has no one value to be looked up by.
        let sets = alternative.terms.sets.iter().filter(|(key, _)| key != JOB);
        let terms = sets.map(|(key, set)| (key.as_str(), set)).collect();
        self.index.add(self.alternatives.len(), terms);
        self.alternatives.push(alternative);
    }

    pub fn is_everything(&self) -> bool {
        self.terms.typed.is_empty() && self.alternatives.is_empty() && self.clauses.is_empty()
    }

    pub fn names(&self, key: &str) -> bool {
        let has_key = |terms: &Terms| terms.accepted.contains_key(key);
        let mut comparisons = self.clauses.iter().flat_map(|one| &one.comparisons);
        has_key(&self.terms)
            || self.alternatives.iter().any(|one| has_key(&one.terms))
            || comparisons.any(|comparison| comparison.name == key)
    }

    /// Takes out the filters that name something other than these jobs' parameters, such as a metric.
    pub fn take_filters_on_results<'a>(
        &mut self,
        jobs: impl Iterator<Item = Candidate<'a>> + Clone,
    ) -> Vec<String> {
        let is_on_results = |clause: &mut Clause| clause.unknown_name(jobs.clone()).is_some();
        let taken = self.clauses.extract_if(.., is_on_results);
        let mut filters: Vec<String> = taken.map(|clause| clause.typed).collect();

        let is_of_jobs = |term: &Term| {
            [STAGE, JOB].contains(&term.key.as_str())
                || jobs
                    .clone()
                    .any(|(.., params)| params.contains_key(&term.key))
        };
        let (own, others): (Vec<Term>, Vec<Term>) =
            self.terms.typed.drain(..).partition(is_of_jobs);
        self.terms = Terms::new(own);
        let written =
            |term: &Term| format!("{}={}", quote_name(&term.key), value::plain(&term.whole[0]));
        if !others.is_empty() {
            filters.push(others.iter().map(written).collect::<Vec<_>>().join(" "));
        }
        filters
    }

    /// Whether its filters let through something that is not a job. A name that it lacks does not count.
    pub fn compares_well(&self, values: &Params) -> bool {
        let mut comparisons = self.clauses.iter().flat_map(|clause| &clause.comparisons);
        comparisons.all(|one| values.get(&one.name).is_none_or(|own| one.holds(Some(own))))
    }

    pub fn selects(&self, job: Candidate<'_>) -> bool {
        self.terms.select(job)
            && self.clauses.iter().all(|clause| clause.selects(job))
            && (self.alternatives.is_empty() || self.alternatives_of(job).next().is_some())
    }

    /// The indexes of the alternatives that the job matches.
    fn alternatives_of(&self, job: Candidate<'_>) -> impl Iterator<Item = usize> {
        let hash_of = move |key: &str| {
            readings_of_job(job, key)
                .first()
                .map(|own| value_set::hash(own))
        };
        self.index
            .candidates(hash_of)
            .filter(move |index| self.alternatives[*index].terms.select(job))
    }

    /// Whether it picks something that is not a job, given which keys and values that thing fits.
    pub fn holds(&self, fits: impl Fn(&str, &[Value]) -> bool) -> bool {
        self.terms.hold(&fits)
            && (self.alternatives.is_empty()
                || self.alternatives.iter().any(|one| one.terms.hold(&fits)))
    }

    /// Refuses a value or an alternative that picks nothing: among others, a slip of the finger would go unnoticed.
    pub fn check<'a>(&self, jobs: impl Iterator<Item = Candidate<'a>> + Clone) -> Result<()> {
        if self.is_everything() {
            return Ok(());
        }
        let known = self.known_values(jobs.clone());
        let mut picks_any = false;
        let mut alternative_picks = vec![false; self.alternatives.len()];
        for job in jobs.clone().filter(|job| self.terms.select(*job)) {
            picks_any = true;
            for index in self.alternatives_of(job) {
                alternative_picks[index] = true;
            }
        }

        let check = |terms: &Terms, argument: &str, picks: bool| {
            for term in &terms.typed {
                if let Some(cause) = term.unknown_in(&known, jobs.clone()) {
                    refuse!(NO_LINE, "{argument}: {cause}");
                }
            }
            if !terms.typed.is_empty() && !picks {
                refuse!(NO_LINE, "{argument}: no job has all of these values");
            }
            Ok(())
        };
        check(&self.terms, "--only", picks_any)?;
        for (alternative, picks) in self.alternatives.iter().zip(alternative_picks) {
            let argument = format!("--only {}", alternative.typed);
            check(&alternative.terms, &argument, picks)?;
        }
        for clause in &self.clauses {
            clause.check(jobs.clone())?;
        }
        if !self.clauses.is_empty() && !jobs.clone().any(|job| self.selects(job)) {
            refuse!(NO_LINE, "--only: no job passes all of it");
        }
        Ok(())
    }

    fn known_values<'a>(&self, jobs: impl Iterator<Item = Candidate<'a>>) -> KnownValues<'_> {
        let mut known = KnownValues::new();
        let of_alternatives = self.alternatives.iter().flat_map(|one| &one.terms.typed);
        for term in self.terms.typed.iter().chain(of_alternatives) {
            let values = known.entry(&term.key).or_default();
            for readings in term.parts.iter().chain([&term.whole]) {
                let set = ValueSet::new(readings);
                values.extend(set.match_keys().map(|key| (key.clone(), false)));
            }
        }
        for job in jobs {
            for (key, values) in &mut known {
                for own in readings_of_job(job, key) {
                    if let Some(is_known) = values.get_mut(&value::match_key(&own)) {
                        *is_known = true;
                    }
                }
            }
        }
        known
    }
}

impl Alternative {
    fn parse(typed: &str) -> Result<Self> {
        let mapping = match yaml::parse(typed) {
            Ok(mapping) => mapping,
            Err(error) => refuse!(NO_LINE, "--only {typed}: {}", error.message),
        };
        let mut terms = Vec::new();
        for entry in mapping.entries()? {
            terms.push(Term {
                key: entry.key.clone(),
                whole: readings(&entry.key, entry),
                parts: readings_of_items(&entry.key, entry),
            });
        }
        if terms.is_empty() {
            refuse!(
                NO_LINE,
                "--only {typed}: name a parameter, as in {{split: jump, arch: gru}}"
            );
        }
        Ok(Self {
            typed: typed.to_owned(),
            terms: Terms::new(terms),
        })
    }
}
