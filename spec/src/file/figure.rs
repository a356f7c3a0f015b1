//! The declaration of a figure: a table whose rows are panels and series, and whose one column is the x axis.

use super::metric::Metric;
use super::name::checked_name;
use super::table::{Bold, Dimension, TableSpec, Width};
use crate::error::{Result, refuse};
use crate::metrics::STEP;
use crate::yaml::Node;

#[derive(Debug, Clone, Default)]
pub struct FigureSpec {
    pub kind: FigureKind,
    /// Its rows are the levels of the panels, then those of the series.
    pub table: TableSpec,
    pub panel_levels: usize,
    pub x_scale: Scale,
    pub y_scale: Scale,
    pub y_includes: Vec<f64>,
    /// The weight of a moving average over each seed's curve. 0 leaves it as it is.
    pub smooth: f64,
    pub width: FigureWidth,
}

/// How wide a figure's PDF is.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum FigureWidth {
    /// Of a paper with two columns.
    #[default]
    Column,
    Page,
    Inches(f64),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FigureKind {
    #[default]
    Lines,
    Bars,
    /// With an `x`, the metric holds each value's count. Without, the metric's own values are counted.
    Histogram,
    /// A point for each setting, whatever else differs between them.
    Scatter,
    /// Over `x` and `y`, which are the table's two levels of columns.
    HeatMap,
    /// An axis for each parameter in `x`, and a line for each setting.
    Parallel,
    Importance,
    /// Over a search's trials.
    BestSoFar,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scale {
    #[default]
    Linear,
    Log,
}

impl FigureSpec {
    pub(super) const KEYS: &[&str] = &[
        "kind",
        "caption",
        "stage",
        "where",
        "panels",
        "series",
        "x",
        "y",
        "metric",
        "groups",
        "relative_to",
        "compare",
        "best_of",
        "percent",
        "spread",
        "x_scale",
        "y_scale",
        "y_includes",
        "smooth",
        "at",
        "width",
    ];

    pub(super) fn read(node: &Node) -> Result<Self> {
        let name = checked_name("figure", &node.key, node.line)?;
        let mut figure = Self {
            table: TableSpec {
                name,
                line: node.line,
                bold: Bold::None,
                ..TableSpec::default()
            },
            ..Self::default()
        };
        let mut panels = Vec::new();
        let mut series = Vec::new();
        let mut y = None;
        for entry in node.entries()? {
            match entry.key.as_str() {
                "kind" => figure.kind = FigureKind::read(entry)?,
                "panels" => panels = Dimension::read_all(entry)?,
                "series" => series = Dimension::read_all(entry)?,
                "x" if entry.is_list() => figure.table.columns = Dimension::read_all(entry)?,
                "y" => y = Some(Dimension::read(entry)?),
                "smooth" => figure.smooth = read_weight(entry)?,
                "x" => figure.table.columns = vec![Dimension::read(entry)?],
                "metric" => figure.table.metrics = vec![Metric::read(entry)?],
                "x_scale" => figure.x_scale = Scale::read(entry)?,
                "y_scale" => figure.y_scale = Scale::read(entry)?,
                "y_includes" => figure.y_includes = read_numbers(entry)?,
                "width" => figure.width = FigureWidth::read(entry)?,
                _ => figure.table.read_entry(entry, Self::KEYS)?,
            }
        }
        figure.table.width = figure.width.spans();
        figure.panel_levels = panels.len();
        figure.table.rows = [panels, series].concat();
        figure.check_axes(y.is_some())?;
        figure.table.columns.extend(y);
        figure.check()?;
        Ok(figure)
    }

    fn check(&self) -> Result<()> {
        let line = self.table.line;
        self.table.check()?;
        if self.table.metrics.is_empty() {
            refuse!(line, "say what the figure shows, with `metric`");
        }
        if self.smooth > 0.0 && !self.is_over_steps() {
            refuse!(line, "`smooth` is for curves, which have `x: step`");
        }
        if self.kind.is_over_settings() {
            self.check_over_settings()?;
        }
        if self.is_over_steps() && !self.table.metrics[0].labels.is_empty() {
            refuse!(
                line,
                "with `x: step`, labels go under the figure's own `where`"
            );
        }
        let has_at = self.table.at.is_some() || self.table.metrics[0].at.is_some();
        if has_at && self.is_over_steps() {
            refuse!(line, "`at` takes one step, but `x: step` shows them all");
        }
        if self.y_scale == Scale::Log && self.y_includes.iter().any(|value| *value <= 0.0) {
            refuse!(line, "on a log scale, `y_includes` must be above 0");
        }
        Ok(())
    }

    /// Before `y` has joined the columns.
    fn check_axes(&self, has_y: bool) -> Result<()> {
        let line = self.table.line;
        let xs = self.table.columns.len();
        if has_y != (self.kind == FigureKind::HeatMap) {
            refuse!(
                line,
                "`y` and `kind: heatmap` go together; what a figure shows is its `metric`"
            );
        }
        match self.kind {
            FigureKind::Parallel => {}
            FigureKind::Importance | FigureKind::BestSoFar if xs > 0 => {
                refuse!(line, "this kind of figure takes no `x`")
            }
            FigureKind::Importance | FigureKind::BestSoFar => {}
            _ if xs > 1 => refuse!(line, "only `kind: parallel` takes a list under `x`"),
            FigureKind::Histogram => {}
            _ if xs == 0 => refuse!(
                line,
                "say what goes along the figure, with `x`: a parameter, a label, or `step`"
            ),
            _ => {}
        }
        Ok(())
    }

    fn check_over_settings(&self) -> Result<()> {
        let table = &self.table;
        let line = table.line;
        let takes_series = matches!(self.kind, FigureKind::Scatter | FigureKind::BestSoFar);
        let has_scales =
            self.x_scale == Scale::Log || self.y_scale == Scale::Log || !self.y_includes.is_empty();
        for (key, is_misplaced) in [
            ("`panels`", self.panel_levels > 0),
            ("`groups`", !table.groups.is_empty()),
            ("`x: step`", self.is_over_steps()),
            ("`series`", !takes_series && !table.rows.is_empty()),
            ("scales", !takes_series && has_scales),
        ] {
            if is_misplaced {
                refuse!(line, "this kind of figure takes no {key}");
            }
        }
        for level in &table.columns {
            let has_more = !level.labels.is_empty() || !level.order.is_empty() || level.hide;
            if level.by.len() > 1 || level.missing.is_some() || has_more {
                refuse!(
                    level.line,
                    "in this kind of figure, an axis has only a name and a `title`"
                );
            }
        }
        if self.kind == FigureKind::BestSoFar && table.metrics[0].better.is_none() {
            refuse!(
                line,
                "say which way is best: `metric: {{name: NAME, better: higher}}`"
            );
        }
        Ok(())
    }

    /// The name of the one that it shows.
    pub fn metric(&self) -> &str {
        self.table.metrics.first().map_or("", |metric| &metric.name)
    }

    /// With nothing declared for x, a histogram counts the seeds' values.
    pub fn counts_seeds(&self) -> bool {
        self.table.columns.is_empty()
    }

    /// Whether it shows training curves rather than results.
    pub fn is_over_steps(&self) -> bool {
        self.table.columns.iter().any(|x| x.by == [STEP])
    }
}

impl FigureKind {
    pub(super) const NAMES: [(&str, Self); 8] = [
        ("lines", Self::Lines),
        ("bars", Self::Bars),
        ("histogram", Self::Histogram),
        ("scatter", Self::Scatter),
        ("heatmap", Self::HeatMap),
        ("parallel", Self::Parallel),
        ("importance", Self::Importance),
        ("best_so_far", Self::BestSoFar),
    ];

    fn read(node: &Node) -> Result<Self> {
        node.choice(&Self::NAMES)
    }

    pub fn name(self) -> &'static str {
        let named = Self::NAMES.into_iter().find(|(_, kind)| *kind == self);
        named.map_or("", |(name, _)| name)
    }

    pub fn has_bars(self) -> bool {
        matches!(self, Self::Bars | Self::Histogram)
    }

    /// Whether it takes every setting, without being told of each parameter that differs.
    pub fn is_over_settings(self) -> bool {
        !matches!(self, Self::Lines | Self::Bars | Self::Histogram)
    }
}

impl FigureWidth {
    /// How many of each make an inch. The point is TeX's, in which LaTeX prints `\the\columnwidth`.
    const UNITS: [(&str, f64); 4] = [("in", 1.0), ("cm", 2.54), ("mm", 25.4), ("pt", 72.27)];

    fn read(node: &Node) -> Result<Self> {
        let expected =
            || node.expected("column, page, or a length such as 5.5in, 12cm, 84mm or 240pt");
        let text = node.text().map_err(|_| expected())?;
        match text.as_str() {
            "column" => return Ok(Self::Column),
            "page" => return Ok(Self::Page),
            _ => {}
        }
        for (unit, per_inch) in Self::UNITS {
            if let Some(number) = text.strip_suffix(unit)
                && let Ok(number) = number.trim().parse::<f64>()
            {
                let inches = number / per_inch;
                if !(1.0..=50.0).contains(&inches) {
                    refuse!(node.line, "a figure's `width` must be from 1in to 50in");
                }
                return Ok(Self::Inches(inches));
            }
        }
        Err(expected())
    }

    pub fn inches(self) -> f64 {
        match self {
            Self::Column => 3.25,
            Self::Page => 6.75,
            Self::Inches(inches) => inches,
        }
    }

    /// What it needs in a paper with two columns. No such paper's column is wider than 3.5 in.
    pub fn spans(self) -> Width {
        if self.inches() > 3.5 {
            Width::Page
        } else {
            Width::Column
        }
    }
}

impl Scale {
    fn read(node: &Node) -> Result<Self> {
        node.choice(&[("linear", Self::Linear), ("log", Self::Log)])
    }
}

fn read_weight(node: &Node) -> Result<f64> {
    let weight = node.value().as_f64();
    let weight = weight.filter(|weight| (0.0..1.0).contains(weight));
    weight.ok_or_else(|| node.expected("a number from 0 to below 1, such as 0.9"))
}

fn read_numbers(node: &Node) -> Result<Vec<f64>> {
    let mut numbers = Vec::new();
    for item in node.some_items()? {
        let Some(number) = item.value().as_f64() else {
            return Err(node.expected("a number, or a list of them"));
        };
        numbers.push(number);
    }
    Ok(numbers)
}
