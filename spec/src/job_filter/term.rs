//! One comparison of a filter.

use std::collections::HashSet;

use crate::error::unknown;
use crate::value::{self, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Debug, Clone)]
pub struct Term {
    pub name: String,
    pub operator: Operator,
    /// `1` may be a number or text, so each value is kept in all its readings. The first is the text.
    pub values: Vec<Vec<Value>>,
    /// As it was typed.
    pub text: String,
    /// The match keys of all readings, and the texts, so that a long list costs a job no more than a short one.
    keys: HashSet<String>,
    starts: HashSet<String>,
    /// Of those texts that are numbers, sorted.
    numbers: Vec<f64>,
}

impl Operator {
    /// `<`, `<=`, `>` or `>=`.
    pub fn is_order(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    /// With its sides swapped.
    pub(super) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            same => same,
        }
    }
}

impl Term {
    pub(super) fn new(name: &str, operator: Operator, values: Vec<Vec<Value>>, text: &str) -> Self {
        let mut term = Self {
            name: name.to_owned(),
            operator,
            values: Vec::new(),
            text: text.to_owned(),
            keys: HashSet::new(),
            starts: HashSet::new(),
            numbers: Vec::new(),
        };
        term.add_values(values);
        term
    }

    fn add_values(&mut self, values: Vec<Vec<Value>>) {
        for readings in values {
            let text = readings.first().map(value::plain).unwrap_or_default();
            // Adding 0 turns -0 into 0.
            self.numbers.extend(
                text.replace('−', "-")
                    .parse::<f64>()
                    .map(|number| number + 0.0),
            );
            self.starts.insert(text);
            self.keys.extend(readings.iter().map(value::match_key));
            self.values.push(readings);
        }
        self.numbers.sort_by(f64::total_cmp);
    }

    /// Whether it asks for what has diverged, or for what has not.
    pub fn names_nan(&self) -> bool {
        self.numbers.last().is_some_and(|number| number.is_nan())
    }

    /// What a job lacks counts as null. It is unequal to any other value, and neither less nor greater.
    pub fn holds(&self, actual: Option<&Value>) -> bool {
        let actual = actual.unwrap_or(&Value::Null);
        if self.operator.is_order() {
            return self.holds_for_number(number_in(actual));
        }
        self.holds_if_found(self.keys.contains(&value::match_key(actual)))
    }

    /// For a metric, which may be NaN: `loss=nan` finds those.
    pub fn holds_for_number(&self, actual: Option<f64>) -> bool {
        let Some(actual) = actual else {
            return !self.operator.is_order() && self.holds(None);
        };
        let bound = self.bound().unwrap_or(f64::NAN);
        match self.operator {
            Operator::Less => actual < bound,
            Operator::AtMost => actual <= bound,
            Operator::Greater => actual > bound,
            Operator::AtLeast => actual >= bound,
            Operator::Equal | Operator::NotEqual => {
                let place = self
                    .numbers
                    .binary_search_by(|own| own.total_cmp(&(actual + 0.0)));
                self.holds_if_found(place.is_ok() || (self.names_nan() && !actual.is_finite()))
            }
        }
    }

    /// A job is named by the start of its id.
    pub fn holds_for_id(&self, id: &str) -> bool {
        let is_found = (1..=id.len()).any(|end| self.starts.contains(&id[..end]));
        !self.operator.is_order() && self.holds_if_found(is_found)
    }

    fn holds_if_found(&self, is_found: bool) -> bool {
        is_found == (self.operator == Operator::Equal)
    }

    /// The number that an order compares with.
    pub fn bound(&self) -> Option<f64> {
        self.numbers.first().copied()
    }

    /// Each value, without its quotes.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let firsts = self.values.iter().filter_map(|readings| readings.first());
        firsts.filter_map(Value::as_str)
    }

    /// Names a value that it lists and no job has, which may be a slip of the finger.
    pub fn stray_value<'a>(
        &self,
        present: impl Iterator<Item = &'a Value> + Clone,
    ) -> Option<String> {
        if self.operator.is_order() || present.clone().next().is_none() {
            return None;
        }
        let keys: HashSet<String> = present.clone().map(value::match_key).collect();
        let is_present =
            |reading: &Value| reading.is_null() || keys.contains(&value::match_key(reading));
        let mut values = self.values.iter();
        let stray = values.find(|readings| !readings.iter().any(is_present))?;
        let typed = value::plain(stray.first()?);
        Some(unknown(&self.name, &typed, present.map(value::plain)))
    }

    /// The same for the starts of ids.
    pub fn stray_id(&self, ids: impl Iterator<Item = String>) -> Option<String> {
        let mut unseen = self.starts.clone();
        for id in ids {
            for end in 1..=id.len() {
                unseen.remove(&id[..end]);
            }
        }
        let stray = self.texts().find(|start| unseen.contains(*start))?;
        Some(format!("no job's id starts with `{stray}`"))
    }

    pub(super) fn joins(&self, other: &Self) -> bool {
        self.name == other.name && self.operator == other.operator && !self.operator.is_order()
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.add_values(other.values);
        self.text = format!("{} {}", self.text, other.text);
    }
}

/// A label is text even if it holds a number.
fn number_in(value: &Value) -> Option<f64> {
    match value {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    }
}
