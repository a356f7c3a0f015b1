//! Fits published values to a sweep: `Jump` is the sweep's `jump`, and `jmup` gets a warning.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use sweepr_spec::error::unknown;
use sweepr_spec::file::{Dimension, TableSpec};
use sweepr_spec::filter::is_among;
use sweepr_spec::selection::Selection;
use sweepr_spec::{SpecError, Value, value};

use super::check::MOST_WARNINGS;
use super::filter::passes;
use super::known::Known;
use super::names::shown_names;
use super::published::{Quote, QuoteFile};
use crate::spreadsheet::{fold, is_absent};

/// Columns that are for the file's reader.
const REMARKS: [&str; 9] = [
    "note",
    "notes",
    "comment",
    "comments",
    "citation",
    "reference",
    "url",
    "doi",
    "year",
];

pub struct Fitted {
    /// Those that pass the table's `where`, and that `--only` would pick.
    pub shown: Vec<Quote>,
    pub hidden: Vec<Quote>,
    pub warnings: Vec<String>,
}

/// The values that one name is known to take.
#[derive(Default)]
struct Vocabulary {
    /// By [`value::match_key`].
    exact: HashSet<String>,
    /// By [`fold`]. `None` where two values fold alike.
    loose: HashMap<String, Option<Value>>,
    texts: IndexSet<String>,
    /// Of the values that fit nothing, those that have been looked at, each with whether it was shown.
    strangers: HashSet<(String, bool)>,
}

pub fn fit(
    spec: &TableSpec,
    files: Vec<QuoteFile>,
    known: &Known<'_>,
    slice: &Selection,
) -> Result<Fitted, SpecError> {
    let mut vocabularies: HashMap<String, Vocabulary> = HashMap::new();
    let mut warnings = Vec::new();
    let mut shown = Vec::new();
    let mut hidden = Vec::new();
    for file in files {
        check_columns(spec, &file, known, &mut warnings);
        for mut quote in file.quotes {
            for name in quote.columns.iter() {
                let new = || Vocabulary::new(spec, known, name);
                vocabularies.entry(name.clone()).or_insert_with(new);
            }
            let strangers = respell(&mut quote, &vocabularies);
            let is_shown = passes(spec, &quote.scope, |name| quote.columns.contains(name))?
                && slice.holds(|key, values| fits(&quote, key, values, spec))
                && slice.compares_well(&quote.scope);
            for (name, text) in strangers {
                if let Some(vocabulary) = vocabularies.get_mut(&name)
                    && vocabulary.strangers.insert((text.clone(), is_shown))
                    && warnings.len() < MOST_WARNINGS
                    && let Some(doubt) = vocabulary.doubt(spec, known, &name, &text, is_shown)
                {
                    warnings.push(format!("{}: {doubt}", quote.location));
                }
            }
            if is_shown && warnings.len() < MOST_WARNINGS {
                warnings.extend(about_empty_field(spec, &quote, known));
            }
            if is_shown {
                shown.push(quote);
            } else {
                hidden.push(quote);
            }
        }
    }
    Ok(Fitted {
        shown,
        hidden,
        warnings,
    })
}

/// If the quote lacks what heads a column, it would stand in one of its own.
fn about_empty_field(spec: &TableSpec, quote: &Quote, known: &Known<'_>) -> Option<String> {
    for level in spec.columns.iter().filter(|level| level.missing.is_none()) {
        if let [name] = level.by.as_slice()
            && quote.columns.contains(name)
            && !quote.scope.contains_key(name)
            && known.values_of(name).next().is_some()
        {
            return Some(format!(
                "{} has no `{name}`, so it stands apart (if that is meant, give the level a `missing`)",
                quote.location
            ));
        }
    }
    None
}

/// Gives the quote's values their known spellings. Returns the names and texts of those that have none.
fn respell(quote: &mut Quote, vocabularies: &HashMap<String, Vocabulary>) -> Vec<(String, String)> {
    let mut strangers = Vec::new();
    quote.scope.retain(|name, value| {
        let is_known = vocabularies
            .get(name)
            .is_none_or(|known| known.respell(value));
        if is_known || name == Dimension::METRIC {
            return true;
        }
        let text = value::plain(value);
        if is_absent(&text) {
            return false;
        }
        strangers.push((name.clone(), text));
        true
    });
    strangers
}

/// A key that the quote lacks, such as the seed, does not apply to it. A group's goes with any of the members.
fn fits(quote: &Quote, key: &str, values: &[Value], spec: &TableSpec) -> bool {
    let Some(own) = quote.scope.get(key) else {
        return true;
    };
    if let Some(name) = own.as_str()
        && let Some(members) = spec.groups.get(name)
        && members.iter().any(|member| is_among(member, values))
    {
        return true;
    }
    is_among(own, values)
}

fn check_columns(
    spec: &TableSpec,
    file: &QuoteFile,
    known: &Known<'_>,
    warnings: &mut Vec<String>,
) {
    let path = &file.path;
    let Some(first) = file.quotes.first() else {
        warnings.push(format!("{path} has no value of the table's metrics"));
        return;
    };
    // One file may serve several tables, so a column is of use if the sweep knows its name.
    let mut names: IndexSet<String> = REMARKS.map(str::to_owned).into();
    names.extend(known.names_anywhere.iter().map(|name| fold(name)));
    let mut wanted: Vec<String> = shown_names(spec).cloned().collect();
    let declared = spec.metrics.iter().map(|metric| metric.name.as_str());
    for metric in declared.chain(known.metrics_anywhere.iter().copied()) {
        wanted.extend([metric.to_owned(), format!("{metric}_sd")]);
    }
    names.extend(wanted.iter().map(|name| fold(name)));
    for title in file.unused_columns.iter().take(MOST_WARNINGS) {
        if !names.contains(&fold(title)) && known.is_settled() {
            warnings.push(format!("{path}: {}", unknown("column", title, &wanted)));
        }
    }

    // Without it, a value would head a column of its own. Quoted rows may well lack a parameter of ours.
    for level in &spec.columns {
        let is_placed = |name: &String| name == Dimension::METRIC || first.columns.contains(name);
        if level.missing.is_none() && !level.by.iter().any(is_placed) {
            warnings.push(format!(
                "{path} has no column `{}`, so its values stand apart from the measured ones",
                level.by.join("+")
            ));
        }
    }
}

impl Vocabulary {
    /// Those of jobs, and those that the table's declaration lists.
    fn new(spec: &TableSpec, known: &Known<'_>, name: &str) -> Self {
        let mut vocabulary = Self::default();
        for value in known.values_of(name) {
            vocabulary.add(&value::plain(value), value);
        }
        let Some(level) = spec
            .dimensions()
            .find(|level| level.by.iter().any(|own| own == name))
        else {
            return vocabulary;
        };
        for (group, members) in &spec.groups {
            vocabulary.add(group, &group.as_str().into());
            for member in members {
                vocabulary.add(&value::plain(member), member);
            }
        }
        for value in &level.order {
            vocabulary.add(&value::plain(value), value);
        }
        for (text, label) in &level.labels {
            // A label's key is text, whatever the value's type.
            let value = vocabulary.loose.get(&fold_value(text)).cloned().flatten();
            let value =
                value.unwrap_or_else(|| serde_json::from_str(text).unwrap_or(text.as_str().into()));
            vocabulary.add(text, &value);
            vocabulary
                .loose
                .entry(fold_value(label))
                .or_insert(Some(value));
        }
        vocabulary
    }

    fn add(&mut self, text: &str, value: &Value) {
        if !self.exact.insert(value::match_key(value)) {
            return;
        }
        self.texts.insert(text.to_owned());
        self.loose
            .entry(fold_value(text))
            .and_modify(|other| *other = None)
            .or_insert(Some(value.clone()));
    }

    /// Gives the value its known spelling, and says whether there is one.
    fn respell(&self, value: &mut Value) -> bool {
        if self.exact.contains(&value::match_key(value)) {
            return true;
        }
        let Some(Some(known)) = self.loose.get(&fold_value(&value::plain(value))) else {
            return false;
        };
        value.clone_from(known);
        true
    }

    /// A new row is what quoting is for. But it may be a slip, and a new column seldom is meant.
    fn doubt(
        &self,
        spec: &TableSpec,
        known: &Known<'_>,
        name: &str,
        text: &str,
        is_shown: bool,
    ) -> Option<String> {
        let is_in = |levels: &[Dimension]| {
            levels
                .iter()
                .flat_map(|level| &level.by)
                .any(|own| own == name)
        };
        let is_doubtful = self.texts.iter().any(|own| is_slip(text, own))
            || (is_shown
                && is_in(&spec.columns)
                && known.has_all_values_of(name)
                && !self.texts.is_empty());
        if !is_doubtful {
            return None;
        }
        let mut message = format!(
            "no job has {name}={text}: {}",
            unknown("value", text, &self.texts)
        );
        if is_in(&spec.columns) || is_in(&spec.rows) {
            message += " (if it is meant, list it under `order`)";
        }
        Some(message)
    }
}

/// A number keeps its sign.
fn fold_value(text: &str) -> String {
    if text.parse::<f64>().is_ok() {
        text.to_owned()
    } else {
        fold(text)
    }
}

/// Whether the two differ by a slip of the finger. `mcd2` is no slip for `mcd1`, nor `adamw` for `adam`.
fn is_slip(text: &str, known: &str) -> bool {
    const LONGEST: usize = 100;
    let letters = |text: &str| fold(text).replace(|c: char| c.is_ascii_digit() || c == '.', "");
    if fold_value(text) == fold_value(known) {
        return true;
    }
    let typed = letters(text);
    let known = letters(known);
    let is_comparable = (4..=LONGEST).contains(&known.len()) && typed.len() <= LONGEST;
    is_comparable && !typed.starts_with(&known) && strsim::osa_distance(&typed, &known) == 1
}
