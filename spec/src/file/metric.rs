//! A metric as a table or a figure names it, and the step at which it is taken.

use std::collections::BTreeMap;

use super::title::Title;
use crate::error::{Line, Result, refuse};
use crate::metrics::Labels;
use crate::yaml::Node;

#[derive(Debug, Clone, Default)]
pub struct Metric {
    pub name: String,
    pub line: Line,
    pub title: Option<String>,
    pub latex_title: Option<String>,
    pub better: Option<Better>,
    pub percent: Option<bool>,
    pub precision: Option<usize>,
    /// Without one, the table's.
    pub at: Option<At>,
    /// Only its values with these labels. `None` stands for a label that they lack.
    pub labels: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
}

/// The step at which a job's value is taken.
#[derive(Debug, Clone, PartialEq)]
pub enum At {
    Last,
    Step(f64),
    /// Where the metric itself is best.
    Best,
    Extreme(Extreme),
}

/// `{max: val_acc}`: where a curve of the same job is highest, or lowest.
#[derive(Debug, Clone, PartialEq)]
pub struct Extreme {
    pub better: Better,
    pub metric: String,
    /// Which of the metric's curves, if it has several.
    pub labels: Labels,
}

impl Metric {
    pub(super) const KEYS: &[&str] = &[
        "name",
        "title",
        "better",
        "percent",
        "precision",
        "at",
        "where",
    ];

    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn read(node: &Node) -> Result<Self> {
        if !node.is_map() {
            return Ok(Self {
                line: node.line,
                ..Self::named(&node.text()?)
            });
        }
        let mut metric = Self {
            line: node.line,
            ..Self::default()
        };
        for entry in node.entries()? {
            match entry.key.as_str() {
                "name" => metric.name = entry.text()?,
                "title" => {
                    let title = Title::read(entry)?;
                    metric.title = Some(title.text);
                    metric.latex_title = title.latex;
                }
                "better" => metric.better = Some(Better::read(entry)?),
                "percent" => metric.percent = Some(entry.flag()?),
                "precision" => metric.precision = Some(read_precision(entry)?),
                "at" => metric.at = Some(At::read(entry)?),
                "where" => {
                    for label in entry.entries()? {
                        let text = if label.value().is_null() {
                            None
                        } else {
                            Some(label.text()?)
                        };
                        metric.labels.insert(label.key.clone(), text);
                    }
                }
                _ => return Err(entry.unknown_key(Self::KEYS)),
            }
        }
        if metric.name.is_empty() {
            refuse!(node.line, "say which metric this is, with `name`");
        }
        Ok(metric)
    }
}

impl Better {
    pub(super) fn read(node: &Node) -> Result<Self> {
        // No suggestion by spelling, since `max` is nearer to `lower`.
        let choice = node.choice(&[("higher", Self::Higher), ("lower", Self::Lower)]);
        choice.map_err(|_| node.expected("`higher` or `lower`"))
    }

    pub fn prefers(self, value: f64, other: f64) -> bool {
        match self {
            Self::Higher => value > other,
            Self::Lower => value < other,
        }
    }

    /// "highest" or "lowest"
    pub fn superlative(self) -> &'static str {
        match self {
            Self::Higher => "highest",
            Self::Lower => "lowest",
        }
    }
}

impl At {
    const FORMS: &str = "{max: METRIC}, {min: METRIC}, a step, `best` or `last`";

    pub(super) fn read(node: &Node) -> Result<Self> {
        if node.is_map() {
            return Self::read_mapping(node);
        }
        let value = node.value();
        match (value.as_f64(), value.as_str()) {
            (Some(step), _) => Ok(Self::Step(step)),
            (_, Some("last")) => Ok(Self::Last),
            (_, Some("best")) => Ok(Self::Best),
            _ => Err(node.expected(Self::FORMS)),
        }
    }

    fn read_mapping(node: &Node) -> Result<Self> {
        let mut choices = Vec::new();
        let mut labels = Labels::new();
        for entry in node.entries()? {
            match entry.key.as_str() {
                "max" | "min" | "step" => choices.push(entry),
                "where" => {
                    for label in entry.entries()? {
                        labels.insert(label.key.clone(), label.text()?);
                    }
                }
                _ => return Err(entry.unknown_key(&["max", "min", "step", "where"])),
            }
        }
        let [choice] = choices[..] else {
            refuse!(node.line, "`at` takes one of {}", Self::FORMS);
        };
        let better = match choice.key.as_str() {
            "max" => Better::Higher,
            "min" => Better::Lower,
            _ if !labels.is_empty() => refuse!(node.line, "`where` goes with `max` or `min`"),
            _ => {
                let step = choice.value().as_f64();
                return step.map(Self::Step).ok_or(choice.expected("a number"));
            }
        };
        Ok(Self::Extreme(Extreme {
            better,
            metric: choice.text()?,
            labels,
        }))
    }

    /// The metric that chooses the step, if it is named.
    pub fn chooser(&self) -> Option<&str> {
        match self {
            Self::Extreme(extreme) => Some(&extreme.metric),
            _ => None,
        }
    }
}

pub(super) fn read_precision(node: &Node) -> Result<usize> {
    node.integer(0..=15)
}
