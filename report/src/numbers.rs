//! Numbers and values, shortened for a label.

use sweepr_spec::text::shorten;
use sweepr_spec::{Value, value};

/// With at most `digits` significant digits and no trailing zeros.
pub fn number(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.0$e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// A sampled number loses its tail of digits.
pub fn brief_value(value: &Value) -> String {
    let text = value::plain(value);
    match value.as_f64() {
        Some(float) if value.is_f64() && text.len() > 10 => number(float, 4),
        _ => shorten(&text, 200),
    }
}
