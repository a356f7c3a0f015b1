//! One comparison of a filter.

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
    /// What a job lacks counts as null. It is unequal to any other value, and neither less nor greater.
    pub fn holds(&self, actual: Option<&Value>) -> bool {
        let actual = actual.unwrap_or(&Value::Null);
        if self.operator.is_order() {
            return self.holds_for_number(number_in(actual));
        }
        let mut readings = self.values.iter().flatten();
        self.holds_if_found(readings.any(|reading| value::matches(reading, actual)))
    }

    /// For a metric, which may be NaN: `loss=nan` finds those.
    pub fn holds_for_number(&self, actual: Option<f64>) -> bool {
        let Some(actual) = actual else {
            return !self.operator.is_order() && self.holds(None);
        };
        let is_same = |own: f64| own == actual || (own.is_nan() && !actual.is_finite());
        let bound = self.bound().unwrap_or(f64::NAN);
        match self.operator {
            Operator::Less => actual < bound,
            Operator::AtMost => actual <= bound,
            Operator::Greater => actual > bound,
            Operator::AtLeast => actual >= bound,
            Operator::Equal | Operator::NotEqual => {
                let mut numbers = self.texts().filter_map(|text| text.parse().ok());
                self.holds_if_found(numbers.any(is_same))
            }
        }
    }

    /// A job is named by the start of its id.
    pub fn holds_for_id(&self, id: &str) -> bool {
        let is_found = self.texts().any(|start| id.starts_with(start));
        !self.operator.is_order() && self.holds_if_found(is_found)
    }

    fn holds_if_found(&self, is_found: bool) -> bool {
        is_found == (self.operator == Operator::Equal)
    }

    /// The number that an order compares with.
    pub fn bound(&self) -> Option<f64> {
        self.texts().next()?.replace('−', "-").parse().ok()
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
        let is_present = |reading: &Value| {
            reading.is_null() || present.clone().any(|own| value::matches(reading, own))
        };
        let mut values = self.values.iter();
        let stray = values.find(|readings| !readings.iter().any(is_present))?;
        let typed = value::plain(stray.first()?);
        Some(unknown(&self.name, &typed, present.map(value::plain)))
    }

    pub(super) fn joins(&self, other: &Self) -> bool {
        self.name == other.name && self.operator == other.operator && !self.operator.is_order()
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.values.extend(other.values);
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
