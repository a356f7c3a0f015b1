//! A parameter's values along an axis: as numbers, on a log scale where that suits, or as categories.

use std::cmp::Ordering;

use sweepr_spec::{Params, Value, value};

use crate::numbers::{brief_value, number};
use crate::stats::Summary;

/// Up to so many numbers may be shown as categories, if no scale suits them.
const FEW: usize = 12;

/// One setting.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub params: &'a Params,
    /// Over its seeds. At least one has a value, which need not be finite.
    pub summary: Summary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AxisScale {
    Linear,
    Log,
    Categories,
}

#[derive(Debug, Clone)]
pub struct ParameterAxis {
    pub name: String,
    pub scale: AxisScale,
    /// Each once, in their order. Null stands for settings that lack the parameter.
    pub values: Vec<Value>,
}

/// Neighbouring values of an axis.
#[derive(Debug, Clone)]
pub struct Bin {
    pub first: Value,
    pub last: Value,
}

impl ParameterAxis {
    pub fn new<'a>(name: &str, settings: impl IntoIterator<Item = &'a Params>) -> Self {
        let own = settings
            .into_iter()
            .map(|params| params.get(name).unwrap_or(&Value::Null));
        let mut values: Vec<&Value> = own.collect();
        values.sort_by(|a, b| compare_values(a, b));
        values.dedup_by(|a, b| compare_values(a, b).is_eq());
        let values: Vec<Value> = values.into_iter().cloned().collect();
        Self {
            name: name.to_owned(),
            scale: scale_for(&values),
            values,
        }
    }

    pub fn index_of(&self, params: &Params) -> Option<usize> {
        let own = params.get(&self.name).unwrap_or(&Value::Null);
        self.values
            .binary_search_by(|value| compare_values(value, own))
            .ok()
    }

    /// The number itself, or the index of its category.
    pub fn position(&self, params: &Params) -> Option<f64> {
        match self.scale {
            AxisScale::Categories => Some(self.index_of(params)? as f64),
            _ => params.get(&self.name)?.as_f64(),
        }
    }

    /// Empty for numbers.
    pub fn categories(&self) -> Vec<String> {
        match self.scale {
            AxisScale::Categories => self.values.iter().map(label).collect(),
            _ => Vec::new(),
        }
    }

    /// At most about `most`, each with equally many of the numbers. Categories and null keep a bin each. Also returns the
    /// bin of each value.
    pub fn bins(&self, most: usize) -> (Vec<Bin>, Vec<usize>) {
        let mut bins: Vec<Bin> = Vec::new();
        let mut bin_of_value = Vec::new();
        let part = |index: usize| index * most / self.values.len();
        for (index, value) in self.values.iter().enumerate() {
            let may_join = self.scale != AxisScale::Categories && index > 0 && !value.is_null();
            match bins.last_mut() {
                Some(bin) if may_join && part(index) == part(index - 1) => bin.last = value.clone(),
                _ => bins.push(Bin {
                    first: value.clone(),
                    last: value.clone(),
                }),
            }
            bin_of_value.push(bins.len() - 1);
        }
        (bins, bin_of_value)
    }
}

impl Bin {
    pub fn label(&self) -> String {
        match (self.first.as_f64(), self.last.as_f64()) {
            (Some(first), Some(last)) if first != last => {
                let [first, last] = [first, last].map(|end| number(end, 3));
                format!("{first} to {last}")
            }
            _ => label(&self.first),
        }
    }
}

fn label(value: &Value) -> String {
    if value.is_null() {
        "null".to_owned()
    } else {
        brief_value(value)
    }
}

fn scale_for(sorted: &[Value]) -> AxisScale {
    let numbers: Vec<f64> = sorted.iter().filter_map(Value::as_f64).collect();
    let has_text = sorted
        .iter()
        .any(|value| !value.is_number() && !value.is_null());
    let is_few = sorted.len() <= FEW;
    if has_text || numbers.len() < 3 || (numbers.len() < sorted.len() && numbers.len() <= FEW / 2) {
        return AxisScale::Categories;
    }
    if numbers[0] > 0.0 && is_geometric(&numbers) {
        return AxisScale::Log;
    }
    // `[0, 1e-4, 1e-3, 1e-2]` fits neither scale.
    if is_few && numbers[0] == 0.0 && is_geometric(&numbers[1..]) {
        return AxisScale::Categories;
    }
    AxisScale::Linear
}

/// Whether positive numbers spread more evenly on a log scale.
fn is_geometric(sorted: &[f64]) -> bool {
    let unevenness = |scale: fn(f64) -> f64| {
        let last = sorted.len() - 1;
        let (low, high) = (scale(sorted[0]), scale(sorted[last]));
        let mut sum = 0.0;
        for (index, number) in sorted.iter().enumerate() {
            sum += ((scale(*number) - low) / (high - low) - index as f64 / last as f64).abs();
        }
        sum
    };
    let ratio = sorted[sorted.len() - 1] / sorted[0];
    ratio >= 8.0 && unevenness(f64::ln) <= unevenness(|number| number)
}

/// Numbers by their value, then all else with its digits read as numbers (`r18` before `r101`), and null last.
pub fn compare_values(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => match (a.as_i128(), b.as_i128()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => a
                .as_f64()
                .partial_cmp(&b.as_f64())
                .unwrap_or(Ordering::Equal),
        },
        (Value::String(a), Value::String(b)) => compare_texts(a, b),
        _ if a == b => Ordering::Equal,
        _ => kind(a)
            .cmp(&kind(b))
            .then_with(|| compare_texts(&value::match_key(a), &value::match_key(b))),
    }
}

fn kind(value: &Value) -> u8 {
    match value {
        Value::Number(_) => 0,
        Value::Bool(_) => 1,
        Value::String(_) => 2,
        Value::Array(_) | Value::Object(_) => 3,
        Value::Null => 4,
    }
}

fn compare_texts(a: &str, b: &str) -> Ordering {
    /// A longer run of digits is the larger number.
    fn pieces(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = text
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| {
            (
                if run[0].is_ascii_digit() {
                    run.len()
                } else {
                    0
                },
                run,
            )
        })
    }
    pieces(a).cmp(pieces(b))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn axis(values: Value) -> ParameterAxis {
        let values = values.as_array().unwrap().iter();
        let settings: Vec<Params> = values
            .map(|value| Params::from_iter([("x".into(), value.clone())]))
            .collect();
        ParameterAxis::new("x", &settings)
    }

    #[test]
    fn the_scale_suits_the_values() {
        for (values, scale) in [
            (json!([1e-4, 1e-3, 1e-2]), AxisScale::Log),
            (json!([16, 32, 64, 128]), AxisScale::Log),
            (json!([0.1, 0.3, 0.5, 0.7, 0.9]), AxisScale::Linear),
            (json!([0, 0.1, 0.2]), AxisScale::Linear),
            (json!([0, 1e-4, 1e-2]), AxisScale::Categories),
            (json!([null, 1, 2, 3]), AxisScale::Categories),
            (json!(["a", 1, 2, 3]), AxisScale::Categories),
        ] {
            assert_eq!(axis(values.clone()).scale, scale, "{values}");
        }
    }

    #[test]
    fn values_are_in_the_order_that_a_reader_expects() {
        let sorted = axis(json!([null, "r101", 12, "r18", 2, 2.0, [128], [64], true]));
        assert_eq!(
            sorted.categories(),
            ["2", "12", "true", "r18", "r101", "[64]", "[128]", "null"]
        );
    }
}
