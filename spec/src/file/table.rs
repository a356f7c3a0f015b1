//! The declaration of a table.

use indexmap::IndexMap;

use super::metric::{At, Better, Extreme, Metric, read_precision};
use super::name::checked_name;
use super::title::Title;
use crate::error::{Line, Result, refuse, unknown};
use crate::expr::Expr;
use crate::filter::{BoundFilter, Filter};
use crate::value::{self, Params, Value};
use crate::yaml::{Node, read_all};

#[derive(Debug, Clone, Default)]
pub struct TableSpec {
    pub name: String,
    pub line: Line,
    pub caption: Option<String>,
    pub latex_caption: Option<String>,
    /// For LaTeX's `\label`.
    pub label: Option<String>,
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
    pub compare: Compare,
    pub best_of: Option<BestOf>,
    /// Parameters whose values each cell shows.
    pub chosen: Vec<String>,
    /// It shows a stage whose seeds are added as needed.
    pub is_sequential: bool,
    /// CSV files of figures from elsewhere, relative to the sweep file.
    pub published: Vec<String>,
    /// For the metrics that do not say. Without it, nothing is marked as the best.
    pub better: Option<Better>,
    pub bold: Bold,
    pub percent: bool,
    pub precision: Option<usize>,
    pub spread: Spread,
    /// For the metrics that do not say. Without it, a job's last value counts.
    pub at: Option<At>,
    /// The metric whose highest or lowest mean comes first. Without it, rows keep the file's order.
    pub sort: Option<Extreme>,
    pub rules: Rules,
    pub width: Width,
}

/// One level of rows or columns.
#[derive(Debug, Clone, Default)]
pub struct Dimension {
    pub line: Line,
    /// Parameters or metric labels, or `stage`, `seed` or `metric`. Several are shown joined by `+`.
    pub by: Vec<String>,
    pub title: Option<String>,
    pub latex_title: Option<String>,
    /// What to show for a value.
    pub labels: IndexMap<String, String>,
    /// For those of the same values that have raw LaTeX.
    pub latex_labels: IndexMap<String, String>,
    /// Values that come first, in this order.
    pub order: Vec<Value>,
    /// What to show for jobs that lack the parameter.
    pub missing: Option<String>,
    /// The level sorts and separates, but is not shown.
    pub hide: bool,
}

/// Parameters that were tuned: each cell shows the values with the best mean of a validation metric.
#[derive(Debug, Clone)]
pub struct BestOf {
    pub line: Line,
    pub over: Vec<String>,
    pub by: String,
    pub better: Better,
    /// The step at which `by` is taken. Without one, the table's.
    pub at: Option<At>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compare {
    /// `value - base`
    #[default]
    Difference,
    /// `value / base`
    Ratio,
    /// `(value - base) / |base|`
    Change,
}

/// Among which cells the best is marked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Bold {
    #[default]
    Column,
    Row,
    None,
}

/// Where a line is drawn between rows.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Rules {
    /// Wherever the outermost level changes, if that makes groups.
    #[default]
    Automatic,
    None,
    /// Wherever this level of the rows changes, or one outside it.
    Level(String),
    /// Above the first row of each of these values.
    Before(Vec<Value>),
}

/// What a table or a figure spans in a paper with two columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Width {
    #[default]
    Column,
    Page,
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
    pub(super) const KEYS: &[&str] = &[
        "caption",
        "stage",
        "where",
        "rows",
        "columns",
        "metrics",
        "groups",
        "relative_to",
        "compare",
        "best_of",
        "chosen",
        "published",
        "better",
        "bold",
        "percent",
        "precision",
        "spread",
        "at",
        "label",
        "sort",
        "rules",
        "width",
    ];

    pub(super) fn read(node: &Node) -> Result<Self> {
        let mut table = Self {
            name: checked_name("table", &node.key, node.line)?,
            line: node.line,
            ..Self::default()
        };
        for entry in node.entries()? {
            table.read_entry(entry, Self::KEYS)?;
        }
        table.check()?;
        Ok(table)
    }

    /// `valid` lists the keys of whatever is being read, for the message about any other.
    pub(super) fn read_entry(&mut self, entry: &Node, valid: &[&str]) -> Result<()> {
        match entry.key.as_str() {
            key if !valid.contains(&key) => return Err(entry.unknown_key(valid)),
            "caption" => {
                let caption = Title::read(entry)?;
                self.caption = Some(caption.text);
                self.latex_caption = caption.latex;
            }
            "stage" => self.stages = entry.texts()?,
            "where" => self.read_where(entry)?,
            "rows" => self.rows = Dimension::read_all(entry)?,
            "columns" => self.columns = Dimension::read_all(entry)?,
            "metrics" => self.metrics = read_all(entry.some_items()?, Metric::read)?,
            "groups" => self.groups = read_groups(entry)?,
            "relative_to" => self.relative_to = Some(read_setting(entry)?),
            "compare" => self.compare = Compare::read(entry)?,
            "best_of" => self.best_of = Some(BestOf::read(entry)?),
            "chosen" => self.chosen = entry.texts()?,
            "published" => self.published = entry.texts()?,
            "better" => self.better = Some(Better::read(entry)?),
            "bold" => self.bold = Bold::read(entry)?,
            "percent" => self.percent = entry.flag()?,
            "precision" => self.precision = Some(read_precision(entry)?),
            "spread" => self.spread = Spread::read(entry)?,
            "at" => self.at = Some(At::read(entry)?),
            "label" => self.label = Some(read_latex_label(entry)?),
            "sort" => match At::read(entry) {
                Ok(At::Extreme(extreme)) => self.sort = Some(extreme),
                _ => return Err(entry.expected("{max: METRIC} or {min: METRIC}")),
            },
            "rules" => self.rules = Rules::read(entry)?,
            "width" => self.width = Width::read(entry)?,
            _ => return Err(entry.unknown_key(valid)),
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        let mut seen = Vec::new();
        for level in self.dimensions() {
            for name in &level.by {
                if seen.contains(&name) {
                    refuse!(level.line, "`{name}` is among the rows and columns twice");
                }
                seen.push(name);
            }
        }
        if let Some(tuned) = &self.best_of
            && let Some(name) = tuned.over.iter().find(|name| seen.contains(name))
        {
            refuse!(
                tuned.line,
                "`{name}` is chosen by `best_of`, so it cannot also be a row or a column"
            );
        }
        if self.compare != Compare::Difference && self.relative_to.is_none() {
            refuse!(
                self.line,
                "`compare` needs `relative_to`, the setting to compare with"
            );
        }
        let of_rows = || self.rows.iter().flat_map(|level| &level.by);
        if let Rules::Level(name) = &self.rules
            && !of_rows().any(|row| row == name)
        {
            let cause = unknown("level of the rows", name, of_rows());
            refuse!(self.line, "in `rules`: {cause}");
        }
        self.check_best_has_a_direction()
    }

    fn check_best_has_a_direction(&self) -> Result<()> {
        const MESSAGE: &str = "`at: best` needs `better: higher` or `lower`";
        if self.better.is_some() {
            return Ok(());
        }
        if self.metrics.is_empty() && self.at == Some(At::Best) {
            refuse!(self.line, "{MESSAGE}");
        }
        for metric in &self.metrics {
            let at = metric.at.as_ref().or(self.at.as_ref());
            if at == Some(&At::Best) && metric.better.is_none() {
                refuse!(metric.line, "{MESSAGE}");
            }
        }
        Ok(())
    }

    /// Every `at` that the table has.
    pub fn steps(&self) -> impl Iterator<Item = &At> {
        let of_metrics = self.metrics.iter().flat_map(|metric| &metric.at);
        let of_tuning = self.best_of.iter().flat_map(|best_of| &best_of.at);
        self.at.iter().chain(of_metrics).chain(of_tuning)
    }

    fn read_where(&mut self, node: &Node) -> Result<()> {
        for item in node.items() {
            if item.is_map() {
                self.filters.push(Filter::read(item)?.bind(&Params::new())?);
            } else {
                self.conditions.push(Expr::condition(item)?);
            }
        }
        Ok(())
    }

    pub fn dimensions(&self) -> impl Iterator<Item = &Dimension> {
        self.rows.iter().chain(&self.columns)
    }

    /// Every parameter or label that the table names, and where.
    pub fn names(&self) -> Vec<(&str, Line)> {
        let mut names = Vec::new();
        for level in self.dimensions() {
            names.extend(level.by.iter().map(|name| (name.as_str(), level.line)));
        }
        for test in &self.conditions {
            names.extend(test.names.iter().map(|name| (name.as_str(), test.line)));
        }
        for filter in &self.filters {
            for (name, _) in &filter.terms {
                names.push((name.as_str(), self.line));
            }
        }
        if let Some(setting) = &self.relative_to {
            names.extend(setting.keys().map(|name| (name.as_str(), self.line)));
        }
        if let Some(tuned) = &self.best_of {
            names.extend(tuned.over.iter().map(|name| (name.as_str(), self.line)));
        }
        names.extend(self.chosen.iter().map(|name| (name.as_str(), self.line)));
        names
    }
}

impl Dimension {
    pub const STAGE: &str = "stage";
    pub const METRIC: &str = "metric";
    pub(super) const KEYS: &[&str] = &["by", "title", "labels", "order", "missing", "hide"];

    pub fn named(name: &str) -> Self {
        Self {
            by: vec![name.to_owned()],
            ..Self::default()
        }
    }

    pub(super) fn read_all(node: &Node) -> Result<Vec<Self>> {
        node.items().iter().map(Self::read).collect()
    }

    pub(super) fn read(node: &Node) -> Result<Self> {
        if !node.is_map() {
            return Ok(Self {
                line: node.line,
                ..Self::named(&node.text()?)
            });
        }
        let mut level = Self {
            line: node.line,
            ..Self::default()
        };
        for entry in node.entries()? {
            match entry.key.as_str() {
                "by" => level.by = entry.texts()?,
                "title" => {
                    let title = Title::read(entry)?;
                    level.title = Some(title.text);
                    level.latex_title = title.latex;
                }
                "labels" => level.read_labels(entry)?,
                "order" => level.order = values(entry.some_items()?),
                "missing" => level.missing = Some(entry.text()?),
                "hide" => level.hide = entry.flag()?,
                _ => return Err(entry.unknown_key(Self::KEYS)),
            }
        }
        if level.by.is_empty() {
            refuse!(node.line, "say which parameter this is, with `by`");
        }
        Ok(level)
    }

    fn read_labels(&mut self, node: &Node) -> Result<()> {
        for entry in node.entries()? {
            let label = Title::read(entry)?;
            self.labels.insert(entry.key.clone(), label.text);
            if let Some(latex) = label.latex {
                self.latex_labels.insert(entry.key.clone(), latex);
            }
        }
        Ok(())
    }
}

impl Rules {
    fn read(node: &Node) -> Result<Self> {
        if !node.is_map() {
            return match node.text()?.as_str() {
                "none" | "false" => Ok(Self::None),
                "true" => Err(node.expected("a level of the rows, {before: VALUES} or `none`")),
                level => Ok(Self::Level(level.to_owned())),
            };
        }
        let mut before = Vec::new();
        for entry in node.entries()? {
            match entry.key.as_str() {
                "before" => before = values(entry.some_items()?),
                _ => return Err(entry.unknown_key(&["before"])),
            }
        }
        Ok(Self::Before(before))
    }
}

impl Width {
    pub(super) fn read(node: &Node) -> Result<Self> {
        node.choice(&[("column", Self::Column), ("page", Self::Page)])
    }
}

impl Compare {
    fn read(node: &Node) -> Result<Self> {
        node.choice(&[
            ("difference", Self::Difference),
            ("ratio", Self::Ratio),
            ("change", Self::Change),
        ])
    }
}

impl Bold {
    fn read(node: &Node) -> Result<Self> {
        node.choice(&[
            ("column", Self::Column),
            ("row", Self::Row),
            ("none", Self::None),
        ])
    }
}

impl Spread {
    fn read(node: &Node) -> Result<Self> {
        node.choice(&[("sd", Self::Sd), ("ci", Self::Ci), ("none", Self::None)])
    }
}

impl BestOf {
    fn read(node: &Node) -> Result<Self> {
        let mut over = Vec::new();
        let mut by = None;
        let mut better = None;
        let mut at = None;
        for entry in node.entries()? {
            match entry.key.as_str() {
                "over" => over = entry.texts()?,
                "by" => by = Some(read_criterion(entry)?),
                "better" => better = Some(Better::read(entry)?),
                "at" => at = Some(At::read(entry)?),
                _ => return Err(entry.unknown_key(&["over", "by", "better", "at"])),
            }
        }
        let better = better.or(by.as_ref().and_then(|metric| metric.better));
        match (by, better) {
            (Some(by), Some(better)) if !over.is_empty() => Ok(Self {
                line: node.line,
                over,
                by: by.name,
                better,
                at: by.at.or(at),
            }),
            _ => refuse!(
                node.line,
                "`best_of` needs all of {{over: PARAMETERS, by: METRIC, better: higher or lower}}"
            ),
        }
    }
}

fn read_groups(node: &Node) -> Result<IndexMap<String, Vec<Value>>> {
    let mut groups = IndexMap::new();
    for group in node.entries()? {
        // Members that match, such as `1` and `1.0`, count once.
        let mut members = IndexMap::new();
        for member in values(group.some_items()?) {
            members.insert(value::match_key(&member), member);
        }
        groups.insert(group.key.clone(), members.into_values().collect());
    }
    Ok(groups)
}

fn read_setting(node: &Node) -> Result<Params> {
    let mut setting = Params::new();
    for term in node.entries()? {
        setting.insert(term.key.clone(), term.value());
    }
    if setting.is_empty() {
        return Err(node.expected("a setting such as {method: baseline}"));
    }
    Ok(setting)
}

/// A metric that chooses and is not shown, so that it has no use for a title or digits.
fn read_criterion(node: &Node) -> Result<Metric> {
    const KEYS: &[&str] = &["name", "at", "better"];
    if node.is_map() {
        for entry in node.entries()? {
            if !KEYS.contains(&entry.key.as_str()) {
                return Err(entry.unknown_key(KEYS));
            }
        }
    }
    Metric::read(node)
}

fn read_latex_label(node: &Node) -> Result<String> {
    let label = node.text()?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ":-_./+".contains(c);
    if label.is_empty() || !label.chars().all(is_allowed) {
        return Err(node.expected("a label such as tab:main, of letters, digits and :-_./+"));
    }
    Ok(label)
}

fn values(nodes: &[Node]) -> Vec<Value> {
    nodes.iter().map(Node::value).collect()
}
