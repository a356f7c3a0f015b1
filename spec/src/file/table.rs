//! The declaration of a table.

use indexmap::IndexMap;

use super::checked_name;
use crate::error::{Line, Result, refuse};
use crate::expr::Expr;
use crate::filter::{BoundFilter, Filter};
use crate::value::{Params, Value};
use crate::yaml::Node;

#[derive(Debug, Clone, Default)]
pub struct TableSpec {
    pub name: String,
    pub line: Line,
    pub caption: Option<String>,
    /// Empty for every stage that reports the metrics.
    pub stages: Vec<String>,
    /// A result must pass one of these, if there are any, and all of `conditions`.
    pub filters: Vec<BoundFilter>,
    pub conditions: Vec<Expr>,
    pub rows: Vec<Dimension>,
    pub columns: Vec<Dimension>,
    /// Empty for all.
    pub metrics: Vec<Metric>,
    /// Values of a row or column that are averaged within each seed, under a new name.
    pub groups: IndexMap<String, Vec<Value>>,
    /// The setting that each value is compared with, seed by seed.
    pub relative_to: Option<Params>,
    pub percent: bool,
    pub precision: Option<usize>,
    pub spread: Spread,
}

/// One level of rows or columns.
#[derive(Debug, Clone, Default)]
pub struct Dimension {
    pub line: Line,
    /// Parameters or metric labels, or `stage`, `seed` or `metric`. Several are shown joined by `+`.
    pub by: Vec<String>,
    pub title: Option<String>,
    /// What to show for a value.
    pub labels: IndexMap<String, String>,
    /// Values that come first, in this order.
    pub order: Vec<Value>,
    /// What to show for jobs that lack the parameter.
    pub missing: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Metric {
    pub name: String,
    pub line: Line,
    pub title: Option<String>,
    pub better: Option<Better>,
    pub percent: Option<bool>,
    pub precision: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Spread {
    #[default]
    Sd,
    /// Half the width of the 95% t-interval.
    Ci,
    None,
}

impl TableSpec {
    const KEYS: &[&str] = &[
        "caption",
        "stage",
        "where",
        "rows",
        "columns",
        "metrics",
        "groups",
        "relative_to",
        "percent",
        "precision",
        "spread",
    ];

    pub(super) fn read(node: &Node) -> Result<Self> {
        let mut table = Self { name: checked_name("table", &node.key, node.line)?, line: node.line, ..Self::default() };
        for entry in node.entries()? {
            match entry.key.as_str() {
                "caption" => table.caption = Some(entry.text()?),
                "stage" => table.stages = entry.texts()?,
                "where" => entry.items().iter().try_for_each(|item| table.read_where(item))?,
                "rows" => table.rows = entry.items().iter().map(Dimension::read).collect::<Result<_>>()?,
                "columns" => table.columns = entry.items().iter().map(Dimension::read).collect::<Result<_>>()?,
                "metrics" => table.metrics = entry.some_items()?.iter().map(Metric::read).collect::<Result<_>>()?,
                "groups" => {
                    let group = |group: &Node| Ok((group.key.clone(), values(group.some_items()?)));
                    table.groups = entry.entries()?.iter().map(group).collect::<Result<_>>()?;
                }
                "relative_to" => {
                    let setting: Params =
                        entry.entries()?.iter().map(|term| (term.key.clone(), term.value())).collect();
                    if setting.is_empty() {
                        return Err(entry.expected("a setting such as {method: baseline}"));
                    }
                    table.relative_to = Some(setting);
                }
                "percent" => table.percent = entry.flag()?,
                "precision" => table.precision = Some(read_precision(entry)?),
                "spread" => {
                    table.spread = entry.choice(&[("sd", Spread::Sd), ("ci", Spread::Ci), ("none", Spread::None)])?;
                }
                _ => return Err(entry.unknown_key(Self::KEYS)),
            }
        }
        let mut seen = Vec::new();
        for (name, line) in table.dimensions().flat_map(|level| level.by.iter().map(|name| (name, level.line))) {
            if seen.contains(&name) {
                refuse!(line, "`{name}` is among the rows and columns twice");
            }
            seen.push(name);
        }
        Ok(table)
    }

    fn read_where(&mut self, node: &Node) -> Result<()> {
        match node.is_map() {
            true => self.filters.push(Filter::read(node)?.bind(&Params::new())?),
            false => self.conditions.push(Expr::condition(node)?),
        }
        Ok(())
    }

    pub fn dimensions(&self) -> impl Iterator<Item = &Dimension> {
        self.rows.iter().chain(&self.columns)
    }

    /// Every parameter or label that the table names, and where.
    pub fn names(&self) -> Vec<(&str, Line)> {
        let levels = self.dimensions().flat_map(|level| level.by.iter().map(|name| (name, level.line)));
        let filtered = self.filters.iter().flat_map(|filter| &filter.terms).map(|(name, _)| name);
        let compared = self.relative_to.iter().flat_map(Params::keys);
        let tested = self.conditions.iter().flat_map(|test| test.names.iter().map(|name| (name, test.line)));
        let others = filtered.chain(compared).map(|name| (name, self.line));
        levels.chain(tested).chain(others).map(|(name, line)| (name.as_str(), line)).collect()
    }
}

impl Dimension {
    pub const STAGE: &str = "stage";
    pub const METRIC: &str = "metric";

    pub fn named(name: &str) -> Self {
        Self { by: vec![name.to_owned()], ..Self::default() }
    }

    fn read(node: &Node) -> Result<Self> {
        if !node.is_map() {
            return Ok(Self { line: node.line, ..Self::named(&node.text()?) });
        }
        let mut level = Self { line: node.line, ..Self::default() };
        for entry in node.entries()? {
            match entry.key.as_str() {
                "by" => level.by = entry.texts()?,
                "title" => level.title = Some(entry.text()?),
                "labels" => {
                    let label = |label: &Node| Ok((label.key.clone(), label.text()?));
                    level.labels = entry.entries()?.iter().map(label).collect::<Result<_>>()?;
                }
                "order" => level.order = values(entry.some_items()?),
                "missing" => level.missing = Some(entry.text()?),
                _ => return Err(entry.unknown_key(&["by", "title", "labels", "order", "missing"])),
            }
        }
        if level.by.is_empty() {
            refuse!(node.line, "say which parameter this is, with `by`");
        }
        Ok(level)
    }
}

impl Metric {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    fn read(node: &Node) -> Result<Self> {
        if !node.is_map() {
            return Ok(Self { line: node.line, ..Self::named(&node.text()?) });
        }
        let mut metric = Self { line: node.line, ..Self::default() };
        for entry in node.entries()? {
            match entry.key.as_str() {
                "name" => metric.name = entry.text()?,
                "title" => metric.title = Some(entry.text()?),
                "better" => {
                    metric.better = Some(entry.choice(&[("higher", Better::Higher), ("lower", Better::Lower)])?)
                }
                "percent" => metric.percent = Some(entry.flag()?),
                "precision" => metric.precision = Some(read_precision(entry)?),
                _ => return Err(entry.unknown_key(&["name", "title", "better", "percent", "precision"])),
            }
        }
        if metric.name.is_empty() {
            refuse!(node.line, "say which metric this is, with `name`");
        }
        Ok(metric)
    }
}

fn values(nodes: &[Node]) -> Vec<Value> {
    nodes.iter().map(Node::value).collect()
}

fn read_precision(node: &Node) -> Result<usize> {
    node.integer(0..=15)
}
