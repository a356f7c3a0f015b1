//! Picking jobs with `--only`.

use indexmap::IndexMap;

use crate::error::{NO_LINE, Result, refuse, unknown};
use crate::filter::{assignment, is_among};
use crate::ids::JobId;
use crate::value::{self, Params, Value};
use crate::yaml::Node;

const STAGE: &str = "stage";
const JOB: &str = "job";

/// Different keys must all match, and one value of each key is enough.
type Terms = IndexMap<String, Vec<Value>>;

/// A job's stage, id and parameters.
pub type Candidate<'a> = (&'a str, JobId, &'a Params);

/// A job must match every `key=value`, and one of the `{key: value, …}` if there are any.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    terms: Terms,
    /// Each with the text that it was typed as.
    alternatives: Vec<(String, Terms)>,
}

impl Selection {
    pub fn parse(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut selection = Self::default();
        for argument in arguments {
            match argument.as_ref() {
                typed if typed.starts_with('{') => selection.alternatives.push((typed.to_owned(), alternative(typed)?)),
                typed => selection.add_term(typed)?,
            }
        }
        Ok(selection)
    }

    fn add_term(&mut self, argument: &str) -> Result<()> {
        let (key, typed, node) = assignment("--only", argument)?;
        let values = self.terms.entry(key.to_owned()).or_default();
        values.extend([typed.into(), node.value()]);
        values.extend(node.items().iter().map(Node::value));
        if !node.is_list() && typed.contains(',') {
            for piece in typed.split(',') {
                values.extend([piece.into(), assignment("--only", &format!("{key}={piece}"))?.2.value()]);
            }
        }
        Ok(())
    }

    pub fn is_everything(&self) -> bool {
        self.terms.is_empty() && self.alternatives.is_empty()
    }

    pub fn selects(&self, job: Candidate<'_>) -> bool {
        self.holds(|key, values| has(job, key, values))
    }

    /// Whether it picks something that is not a job, given which keys and values that thing fits.
    pub fn holds(&self, fits: impl Fn(&str, &[Value]) -> bool) -> bool {
        let all = |terms: &Terms| terms.iter().all(|(key, values)| fits(key, values));
        all(&self.terms) && (self.alternatives.is_empty() || self.alternatives.iter().any(|(_, terms)| all(terms)))
    }

    /// Refuses to pick nothing, also in one alternative, where a slip of the finger would go unnoticed.
    pub fn check<'a>(&self, jobs: impl Iterator<Item = Candidate<'a>> + Clone) -> Result<()> {
        let (shared, none) = (&self.terms, Terms::new());
        let alternatives = self.alternatives.iter().map(|(typed, terms)| (format!(" {typed}"), terms));
        for (typed, own) in [(String::new(), &none)].into_iter().chain(alternatives) {
            let terms = || shared.iter().chain(own);
            if terms().next().is_some() && !jobs.clone().any(|job| terms().all(|(key, values)| has(job, key, values))) {
                let cause = terms().find_map(|(key, values)| unknown_in(jobs.clone(), key, values));
                refuse!(NO_LINE, "--only{typed}: {}", cause.as_deref().unwrap_or("no job has all of these values"));
            }
        }
        Ok(())
    }
}

fn alternative(typed: &str) -> Result<Terms> {
    let mut terms = Terms::new();
    let mapping = match crate::yaml::parse(typed) {
        Ok(mapping) => mapping,
        Err(error) => refuse!(NO_LINE, "--only {typed}: {}", error.message),
    };
    for entry in mapping.entries()? {
        let values = entry.items().iter().chain([entry]).map(Node::value);
        // A job's id may look like a number.
        let values = values.map(|value| if entry.key == JOB { value::plain(&value).into() } else { value });
        terms.insert(entry.key.clone(), values.collect());
    }
    if terms.is_empty() {
        refuse!(NO_LINE, "--only {typed}: name a parameter, as in {{split: jump, arch: gru}}");
    }
    Ok(terms)
}

fn has((stage, job, params): Candidate<'_>, key: &str, values: &[Value]) -> bool {
    match (params.get(key), key) {
        (Some(actual), _) => is_among(actual, values),
        (None, STAGE) => values.iter().any(|value| value == stage),
        (None, JOB) => {
            values.iter().filter_map(Value::as_str).any(|id| !id.is_empty() && job.to_string().starts_with(id))
        }
        (None, _) => false,
    }
}

/// Names the key or the value, if no job has it.
fn unknown_in<'a>(jobs: impl Iterator<Item = Candidate<'a>> + Clone, key: &str, values: &[Value]) -> Option<String> {
    if key == JOB {
        return None;
    }
    let value_of =
        |(stage, _, params): Candidate<'_>| params.get(key).cloned().or_else(|| (key == STAGE).then(|| stage.into()));
    let present: Vec<Value> = jobs.clone().filter_map(value_of).collect();
    if present.is_empty() {
        let names = jobs.flat_map(|(.., params)| params.keys().map(String::as_str));
        return Some(unknown("parameter", key, names.chain([STAGE, JOB])));
    }
    let typed = values.first().map(value::plain).unwrap_or_default();
    (!present.iter().any(|actual| is_among(actual, values)))
        .then(|| unknown(key, &typed, present.iter().map(value::plain)))
}
