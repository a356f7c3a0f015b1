//! The `key=value` arguments of `--only`.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexMap;

use crate::assignment::Assignment;
use crate::error::{Result, unknown};
use crate::ids::JobId;
use crate::value::{self, Params, Value};
use crate::value_set::ValueSet;
use crate::yaml::Node;

pub const STAGE: &str = "stage";
pub const JOB: &str = "job";

/// A job's stage, id and parameters.
pub type Candidate<'a> = (&'a str, JobId, &'a Params);

/// For each key, whether some job has each value that was typed for it, by the value's match key.
pub type KnownValues<'a> = HashMap<&'a str, HashMap<String, bool>>;

/// Different keys must all match, and one value of each key is enough.
#[derive(Debug, Clone, Default)]
pub struct Terms {
    pub accepted: IndexMap<String, Vec<Value>>,
    /// The same values, for looking up.
    pub sets: Vec<(String, ValueSet)>,
    pub typed: Vec<Term>,
}

/// `a,b` may be one value or two, and `1` a number or text, so each value is kept in all its readings.
#[derive(Debug, Clone)]
pub struct Term {
    pub key: String,
    pub whole: Vec<Value>,
    pub parts: Vec<Vec<Value>>,
}

impl Terms {
    pub fn new(typed: Vec<Term>) -> Self {
        let mut accepted: IndexMap<String, Vec<Value>> = IndexMap::new();
        for term in &typed {
            let readings = term.whole.iter().chain(term.parts.iter().flatten());
            let values = accepted.entry(term.key.clone()).or_default();
            values.extend(readings.cloned());
        }
        let mut sets = Vec::new();
        for (key, values) in &accepted {
            sets.push((key.clone(), ValueSet::new(values)));
        }
        Self {
            accepted,
            sets,
            typed,
        }
    }

    pub fn select(&self, job: Candidate<'_>) -> bool {
        self.sets.iter().all(|(key, set)| {
            let readings = readings_of_job(job, key);
            readings.iter().any(|own| set.contains(own))
        })
    }

    pub fn hold(&self, fits: impl Fn(&str, &[Value]) -> bool) -> bool {
        self.accepted.iter().all(|(key, values)| fits(key, values))
    }
}

impl Term {
    pub fn parse(argument: &str) -> Result<Self> {
        let Assignment { key, typed, node } = Assignment::parse("--only", argument)?;
        let mut parts = readings_of_items(key, &node);
        if !node.is_list() && typed.contains(',') {
            for piece in typed.split(',').filter(|piece| !piece.is_empty()) {
                let alone = format!("{key}={piece}");
                let as_yaml = Assignment::parse("--only", &alone)?.node.value();
                parts.push(vec![piece.into(), as_yaml]);
            }
        }
        Ok(Self {
            key: key.to_owned(),
            whole: vec![typed.into(), node.value()],
            parts,
        })
    }

    /// Names the key or the value, if no job has it.
    pub fn unknown_in<'a>(
        &self,
        known: &KnownValues<'_>,
        jobs: impl Iterator<Item = Candidate<'a>> + Clone,
    ) -> Option<String> {
        let key = self.key.as_str();
        let values = known.get(key)?;
        let is_known = |readings: &[Value]| {
            let set = ValueSet::new(readings);
            set.match_keys().any(|one| values.get(one) == Some(&true))
        };
        if is_known(&self.whole) {
            return None;
        }
        let stray = if self.parts.is_empty() {
            &self.whole
        } else {
            self.parts.iter().find(|part| !is_known(part))?
        };
        let typed = stray.first().map(value::plain).unwrap_or_default();
        let mut present = Vec::new();
        for (stage, _, params) in jobs.clone() {
            if let Some(value) = params.get(key) {
                present.push(value::plain(value));
            } else if key == STAGE {
                present.push(stage.to_owned());
            }
        }
        let message = if !present.is_empty() {
            unknown(key, &typed, present)
        } else if key == JOB {
            format!("no job's id starts with `{typed}`")
        } else {
            let names = jobs.flat_map(|(.., params)| params.keys().map(String::as_str));
            unknown("parameter", key, names.chain([STAGE, JOB]))
        };
        Some(message)
    }
}

pub fn readings_of_items(key: &str, node: &Node) -> Vec<Vec<Value>> {
    if !node.is_list() {
        return Vec::new();
    }
    node.items()
        .iter()
        .map(|item| readings(key, item))
        .collect()
}

/// A job's id may look like a number.
pub fn readings(key: &str, node: &Node) -> Vec<Value> {
    if key == JOB {
        vec![value::plain(&node.value()).into()]
    } else {
        vec![node.value()]
    }
}

/// The values that pick the job. Those for its id are all the starts of it.
pub fn readings_of_job<'a>((stage, job, params): Candidate<'a>, key: &str) -> Vec<Cow<'a, Value>> {
    match (params.get(key), key) {
        (Some(actual), _) => vec![Cow::Borrowed(actual)],
        (None, STAGE) => vec![Cow::Owned(stage.into())],
        (None, JOB) => {
            let id = job.to_string();
            (1..=id.len())
                .map(|end| Cow::Owned(id[..end].into()))
                .collect()
        }
        (None, _) => Vec::new(),
    }
}
