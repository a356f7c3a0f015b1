//! Parameter values: how they compare, and how they are written.

pub use serde_json::Value;

/// Parameters by name, in the order in which the sweep file gave them.
pub type Params = serde_json::Map<String, Value>;

pub const SEED: &str = "seed";

/// A string that is equal for two values exactly when they match. Numbers match by value: `1` matches `1.0`.
pub fn match_key(value: &Value) -> String {
    fn whole_floats_as_integers(value: &Value) -> Value {
        match value {
            Value::Number(number) if number.is_f64() => number
                .as_f64()
                .and_then(whole)
                .map_or(value.clone(), Into::into),
            Value::Array(items) => items.iter().map(whole_floats_as_integers).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, item)| (key.clone(), whole_floats_as_integers(item)))
                .collect(),
            _ => value.clone(),
        }
    }
    canonical(&whole_floats_as_integers(value))
}

pub fn matches(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a == b,
        _ => a == b || match_key(a) == match_key(b),
    }
}

/// The integer that a float stands for exactly.
pub fn whole(number: f64) -> Option<i64> {
    const EXACT_BELOW: f64 = (1u64 << 53) as f64;
    if number.fract() == 0.0 && number.abs() < EXACT_BELOW {
        Some(number as i64)
    } else {
        None
    }
}

/// 0.3 for 3 × 0.1, and 0 for -0.
pub(crate) fn without_noise(number: f64) -> f64 {
    format!("{number:.12e}").parse().unwrap_or(number) + 0.0
}

/// JSON with sorted keys, so that it can be hashed.
pub fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

pub fn canonical_params(params: &Params) -> String {
    canonical(&Value::Object(params.clone()))
}

/// A value as an argument or a label: text as it is, anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// `split=jump member=0`
pub fn describe<'a>(params: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    params
        .into_iter()
        .map(|(name, value)| format!("{name}={}", plain(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// A value and its type, for an error message.
pub fn found(value: &Value) -> String {
    match value {
        Value::Null => "nothing".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) => format!("the text {:?}", crate::text::shorten(text, 60)),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a mapping".to_owned(),
    }
}

/// Adds `model.depth` for `model: {depth: 4}`, unless there is such a parameter.
pub fn add_fields(params: &mut Params) {
    let mut fields = Vec::new();
    for (name, value) in params.iter() {
        if let Value::Object(inner) = value {
            flatten(&format!("{name}."), inner.clone(), &mut fields);
        }
    }
    for (name, value) in fields {
        params.entry(name).or_insert(value);
    }
}

/// Adds the object's fields, with dotted names for those of nested objects.
pub fn flatten(prefix: &str, object: Params, fields: &mut Vec<(String, Value)>) {
    for (key, value) in object {
        match value {
            Value::Object(inner) => flatten(&format!("{prefix}{key}."), inner, fields),
            other => fields.push((format!("{prefix}{key}"), other)),
        }
    }
}
