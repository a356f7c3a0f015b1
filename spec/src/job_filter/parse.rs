//! Reading a filter's text, and writing names and values so that they read back.

use super::term::{Operator, Term};
use crate::error::{NO_LINE, Result, refuse};
use crate::text::shorten;
use crate::value::Value;
use crate::{limits, yaml};

/// The longer of two that start alike comes first.
const OPERATORS: [(&str, Operator); 11] = [
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<>", Operator::NotEqual),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("≠", Operator::NotEqual),
    ("≤", Operator::AtMost),
    ("≥", Operator::AtLeast),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::Greater),
];
/// A phone types the curly ones.
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

struct Word {
    text: String,
    is_quoted: bool,
}

/// What has not been read yet.
#[derive(Clone)]
struct Reader<'a>(&'a str);

pub fn terms_and_words(text: &str) -> Result<(Vec<Term>, Vec<String>)> {
    if text.len() > limits::FILTER_BYTES {
        refuse!(
            NO_LINE,
            "the filter is over the limit of {} bytes",
            limits::FILTER_BYTES
        );
    }
    let mut reader = Reader(text);
    let mut terms = Vec::new();
    let mut words = Vec::new();
    while reader.skip_separators() {
        let start = reader.0;
        let first = reader.word()?;
        let Some(operator) = reader.operator() else {
            match first.text.to_lowercase().as_str() {
                "and" | "&&" if !first.is_quoted => {}
                "or" | "||" | "not" if !first.is_quoted => refuse!(
                    NO_LINE,
                    "a filter has no `or` and no `not`; list values as in `layers=2,4` or `seed!=0,1`"
                ),
                _ => words.push(first.text),
            }
            continue;
        };
        let shown = shorten(start.trim(), 60);
        if first.text.is_empty() {
            refuse!(NO_LINE, "`{shown}` needs a name before its operator");
        }
        if reader.0.starts_with(['<', '>']) && operator == Operator::Equal {
            refuse!(NO_LINE, "in `{shown}`, write `>=` or `<=`");
        }
        let mut name = first.text.clone();
        let mut operator = operator;
        // `1e-4<lr<1e-2`, or `0.9<val_acc`.
        if operator.is_order() && !first.is_quoted && name.parse::<f64>().is_ok() {
            name = reader.word()?.text;
            let text = reader.read_since(start);
            terms.push(term(&name, operator.mirrored(), vec![first], text)?);
            match reader.operator() {
                Some(second) => operator = second,
                None => continue,
            }
        }
        let values = reader.values()?;
        terms.push(term(&name, operator, values, reader.read_since(start))?);
    }
    Ok((terms, words))
}

fn term(name: &str, operator: Operator, values: Vec<Word>, text: &str) -> Result<Term> {
    let shown = shorten(text, 60);
    if values.is_empty() {
        refuse!(NO_LINE, "`{shown}` needs a value");
    }
    let term = Term::new(
        name,
        operator,
        values.into_iter().map(readings).collect(),
        text,
    );
    if operator.is_order() && (term.values.len() > 1 || term.bound().is_none_or(f64::is_nan)) {
        refuse!(NO_LINE, "`{shown}` takes one number, such as 0.001 or 1e-3");
    }
    Ok(term)
}

/// Quotes ask for the text alone. A list stands for itself, and for each of its items.
fn readings(word: Word) -> Vec<Value> {
    let mut readings = vec![Value::from(word.text.as_str())];
    if word.is_quoted {
        return readings;
    }
    if let Ok(node) = yaml::parse(&word.text)
        && (word.text.starts_with(['[', '{']) || !word.text.contains('#'))
    {
        let value = node.value();
        readings.extend(value.as_array().into_iter().flatten().cloned());
        readings.push(value);
    }
    readings
}

impl<'a> Reader<'a> {
    /// Returns whether anything is left.
    fn skip_separators(&mut self) -> bool {
        self.0 = self.0.trim_start_matches(is_separator);
        !self.0.is_empty()
    }

    fn read_since(&self, start: &'a str) -> &'a str {
        start[..start.len() - self.0.len()].trim_end()
    }

    fn operator(&mut self) -> Option<Operator> {
        let (sign, operator) = operator_at(self.0.trim_start())?;
        self.0 = &self.0.trim_start()[sign.len()..];
        Some(operator)
    }

    /// A word that an operator follows starts the next term.
    fn values(&mut self) -> Result<Vec<Word>> {
        let mut values = Vec::new();
        let mut ahead = self.clone();
        loop {
            let word = ahead.word()?;
            if (word.text.is_empty() && !word.is_quoted) || ahead.clone().operator().is_some() {
                return Ok(values);
            }
            values.push(word);
            *self = ahead.clone();
            match ahead.0.trim_start().strip_prefix(',') {
                Some(rest) => ahead.0 = rest,
                None => return Ok(values),
            }
        }
    }

    /// Within brackets, nothing ends it.
    fn word(&mut self) -> Result<Word> {
        self.0 = self.0.trim_start();
        for (opening, closing) in QUOTES {
            if let Some(rest) = self.0.strip_prefix(opening) {
                return self.quoted(rest, closing);
            }
        }
        let mut depth = 0_usize;
        let mut end = self.0.len();
        for (at, c) in self.0.char_indices() {
            if matches!(c, '[' | '{') {
                depth += 1;
            } else if matches!(c, ']' | '}') {
                depth = depth.saturating_sub(1);
            } else if depth == 0 && (is_separator(c) || operator_at(&self.0[at..]).is_some()) {
                end = at;
                break;
            }
        }
        if depth > 0 {
            refuse!(
                NO_LINE,
                "in `{}`, a bracket is not closed",
                shorten(self.0, 60)
            );
        }
        let (text, rest) = self.0.split_at(end);
        self.0 = rest;
        Ok(Word {
            text: text.to_owned(),
            is_quoted: false,
        })
    }

    /// As in SQL, a quote within is written twice.
    fn quoted(&mut self, mut rest: &'a str, closing: char) -> Result<Word> {
        let mut text = String::new();
        loop {
            let Some((piece, after)) = rest.split_once(closing) else {
                refuse!(
                    NO_LINE,
                    "in `{}`, a quote is not closed",
                    shorten(self.0, 60)
                );
            };
            text += piece;
            let Some(more) = after.strip_prefix(closing) else {
                self.0 = after;
                return Ok(Word {
                    text,
                    is_quoted: true,
                });
            };
            text.push(closing);
            rest = more;
        }
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ','
}

fn operator_at(text: &str) -> Option<(&'static str, Operator)> {
    OPERATORS
        .into_iter()
        .find(|(sign, _)| text.starts_with(sign))
}

/// Bare if it reads back as itself.
pub fn quote_name(name: &str) -> String {
    let word = Reader(name).word();
    let is_whole = word.is_ok_and(|word| word.text == name);
    if is_whole && !name.is_empty() && name.parse::<f64>().is_err() {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// So that `name=VALUE` picks the jobs that have it.
pub fn quote_value(value: &Value) -> String {
    match value {
        Value::String(text) => quote_name(text),
        other => other.to_string(),
    }
}
