//! The lines that a job appends to `SWEEPR_METRICS`, or prints.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub use crate::pattern::{Pattern, number_or_text, without_escape_codes};
pub use crate::value::flatten;
use crate::value::{Params, Value};

pub const STEP: &str = "step";
/// From 0 to 1. It feeds the estimate of the time left and is not stored.
pub const PROGRESS: &str = "_progress";
/// On a line of its own, it is a note for the reader of the job's result.
pub const NOTE: &str = "_note";
const NOTE_CHARS: usize = 500;

pub type Labels = BTreeMap<String, String>;

/// A number that may be NaN or infinite. In JSON those are the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Real(pub f64);

const NON_FINITE: [(&str, f64); 3] = [
    ("NaN", f64::NAN),
    ("Infinity", f64::INFINITY),
    ("-Infinity", f64::NEG_INFINITY),
];

impl From<Real> for Value {
    fn from(Real(number): Real) -> Value {
        for (name, special) in NON_FINITE {
            if special == number || (special.is_nan() && number.is_nan()) {
                return name.into();
            }
        }
        number.into()
    }
}

impl Serialize for Real {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::from(*self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value
            .as_f64()
            .or_else(|| value.as_str().and_then(non_finite));
        number
            .map(Self)
            .ok_or_else(|| serde::de::Error::custom("expected a number"))
    }
}

impl JsonSchema for Real {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Real".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "number"}, {"enum": NON_FINITE.map(|(name, _)| name)}]})
    }
}

fn non_finite(text: &str) -> Option<f64> {
    NON_FINITE
        .iter()
        .find(|(name, _)| *name == text)
        .map(|(_, number)| *number)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub metric: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    /// Only values with a step make a curve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<f64>,
    pub value: Real,
}

impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.metric)?;
        for (name, text) in &self.labels {
            write!(f, " {name}={text}")?;
        }
        write!(f, ": {}", self.value.0)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct MetricLine {
    pub points: Vec<Point>,
    pub progress: Option<f64>,
    /// Fields that are neither numbers nor text.
    pub ignored: Vec<String>,
    pub note: Option<String>,
}

pub fn parse_line(line: &str) -> Result<MetricLine, String> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(MetricLine::default());
    }
    let object: Params = serde_json::from_str(&quote_non_finite(line)).map_err(not_an_object)?;
    if object.len() == 1
        && let Some(Value::String(note)) = object.get(NOTE)
    {
        return Ok(MetricLine {
            note: Some(crate::text::shorten(note, NOTE_CHARS)),
            ..MetricLine::default()
        });
    }
    let mut fields = Vec::new();
    flatten("", object, &mut fields);
    from_fields(fields)
}

/// Leaves out serde's position, which is always line 1.
fn not_an_object(error: serde_json::Error) -> String {
    let message = error.to_string();
    let cause = match message.rsplit_once(" at line ") {
        Some((cause, _)) => cause,
        None => &message,
    };
    format!("not a JSON object: {cause}")
}

pub(crate) fn from_fields(fields: Vec<(String, Value)>) -> Result<MetricLine, String> {
    let mut parsed = MetricLine::default();
    let mut labels = Labels::new();
    let mut numbers = Vec::new();
    let mut step = None;
    for (name, value) in fields {
        let number = match &value {
            Value::Bool(flag) => Some(f64::from(u8::from(*flag))),
            Value::String(text) => non_finite(text),
            other => other.as_f64(),
        };
        match (name.as_str(), number, value) {
            (_, _, Value::Null) => {}
            (STEP, Some(number), _) if number.is_finite() => step = Some(number),
            (STEP, _, other) => {
                return Err(format!(
                    "`{STEP}` must be a number, not {}",
                    crate::value::found(&other)
                ));
            }
            (PROGRESS, number, _) => {
                parsed.progress = number.filter(|share| (0.0..=1.0).contains(share))
            }
            (_, Some(number), _) => numbers.push((name, number)),
            (_, None, Value::String(text)) => {
                labels.insert(name, text);
            }
            _ => parsed.ignored.push(name),
        }
    }
    for (metric, value) in numbers {
        parsed.points.push(Point {
            metric,
            labels: labels.clone(),
            step,
            value: Real(value),
        });
    }
    Ok(parsed)
}

/// Python's `json` writes `NaN` and `Infinity` bare, which is not JSON.
pub fn quote_non_finite(line: &str) -> String {
    let mut quoted = String::with_capacity(line.len());
    let mut rest = line;
    let mut in_string = false;
    let mut escaped = false;
    while let Some(c) = rest.chars().next() {
        if !in_string
            && let Some((name, _)) = NON_FINITE.iter().find(|(name, _)| rest.starts_with(name))
        {
            quoted.extend(["\"", name, "\""]);
            rest = &rest[name.len()..];
            continue;
        }
        if c == '"' && !escaped {
            in_string = !in_string;
        }
        escaped = in_string && c == '\\' && !escaped;
        quoted.push(c);
        rest = &rest[c.len_utf8()..];
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: &str, expected: &[&str]) {
        let describe = |point: &Point| {
            format!(
                "{} {:?} {:?} {}",
                point.metric, point.labels, point.step, point.value.0
            )
        };
        assert_eq!(
            parse_line(line)
                .unwrap()
                .points
                .iter()
                .map(describe)
                .collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn numbers_are_metrics_and_text_is_labels() {
        check(
            r#"{"step": 10, "loss": 0.3, "ok": true, "x": null}"#,
            &["loss {} Some(10.0) 0.3", "ok {} Some(10.0) 1"],
        );
        check(
            r#"{"auroc": 0.93, "score": "sum_nll"}"#,
            &[r#"auroc {"score": "sum_nll"} None 0.93"#],
        );
        check(
            r#"{"dev": {"f1": 1}, "_progress": 0.5}"#,
            &["dev.f1 {} None 1"],
        );
        check("  ", &[]);
    }

    #[test]
    fn pythons_nan_and_infinity_are_values() {
        let labels = r#"{"note": "a \" NaN"}"#;
        let expected = ["a NaN", "b inf", "c -inf"]
            .map(|point| point.replace(' ', &format!(" {labels} None ")));
        check(
            r#"{"note": "a \" NaN", "a": NaN, "b": Infinity, "c": -Infinity}"#,
            &expected.each_ref().map(String::as_str),
        );
        assert_eq!(
            serde_json::to_string(&[Real(f64::NAN), Real(0.5)]).unwrap(),
            r#"["NaN",0.5]"#
        );
        assert!(serde_json::from_str::<Real>("\"NaN\"").unwrap().0.is_nan());
    }

    #[test]
    fn a_broken_line_says_why() {
        assert!(
            parse_line("{'loss': 1}")
                .unwrap_err()
                .starts_with("not a JSON object")
        );
        assert!(
            parse_line(r#"{"step": "ten", "loss": 1}"#)
                .unwrap_err()
                .contains("`step` must be a number")
        );
        assert_eq!(
            parse_line(r#"{"losses": [1, 2], "a": 1}"#).unwrap().ignored,
            ["losses"]
        );
    }
}
