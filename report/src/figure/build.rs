//! A declared figure, by way of a table whose rows become panels and series.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use sweepr_spec::SpecError;
use sweepr_spec::file::FigureSpec;
use sweepr_spec::text::{list_some, shorten};

use super::histogram::count_into_bins;
use super::lines::Lines;
use super::notes::add_axis_notes;
use super::over_settings::Settings;
use super::over_steps::{curves_in_measures, lines_over_steps};
use super::size::{check_drawing, in_figure};
use super::smooth::{Smoothed, note_on_smoothing};
use super::svg::DISTINCT_SERIES;
use super::types::{Figure, Panel, Point};
use crate::curves::Curves;
use crate::run::{Run, Runs};
use crate::table::{Heading, Table, check_figure, is_bare_value, level_title, note_on_pruned};

impl Figure {
    /// From the runs' measures alone. For `x: step`, those have their steps as labels.
    pub fn build(spec: &FigureSpec, runs: &[Run]) -> Result<Self, SpecError> {
        Self::of_runs(spec, Runs::all(runs), &mut curves_in_measures(runs))
    }

    pub(crate) fn of_runs(
        spec: &FigureSpec,
        runs: Runs<'_>,
        curves: &mut dyn Curves,
    ) -> Result<Self, SpecError> {
        let mut warnings = check_figure(spec, runs)?;
        warnings.extend(latex_warning(spec));
        let mut figure = if spec.kind.is_over_settings() {
            Self::of_settings_table(spec, runs, curves)?
        } else {
            Self::of_lines(spec, runs, curves)?
        };
        figure.warnings.splice(..0, warnings);
        add_axis_notes(&mut figure);
        check_drawing(&figure).map_err(|error| in_figure(spec, error))?;
        Ok(figure)
    }

    /// With all but its data.
    fn framed(spec: &FigureSpec, table: &Table) -> Self {
        Self {
            kind: spec.kind,
            caption: spec.table.caption.clone(),
            latex_caption: spec.table.latex_caption.clone(),
            x_title: spec
                .table
                .columns
                .first()
                .map(level_title)
                .unwrap_or_default(),
            y_title: y_title(spec, table),
            x_scale: spec.x_scale,
            y_scale: spec.y_scale,
            y_includes: spec.y_includes.clone(),
            width: spec.width,
            notes: table.methods.clone(),
            warnings: table.warnings.clone(),
            ..Self::default()
        }
    }

    fn of_settings_table(
        spec: &FigureSpec,
        runs: Runs<'_>,
        curves: &mut dyn Curves,
    ) -> Result<Self, SpecError> {
        let settings = Settings::new(spec, runs.picked, curves)?;
        let table = &settings.table;
        let mut figure = Self::framed(spec, table);
        let series_of = |row: usize| row_name(table, &table.rows[row], 0..spec.table.rows.len());
        let drawn = settings.draw(&mut figure, series_of);
        drawn.map_err(|error| in_figure(spec, error))?;
        Ok(figure)
    }

    fn of_lines(
        spec: &FigureSpec,
        runs: Runs<'_>,
        curves: &mut dyn Curves,
    ) -> Result<Self, SpecError> {
        let lines = if spec.is_over_steps() {
            let weight = spec.smooth;
            lines_over_steps(spec, runs.picked, &mut Smoothed { curves, weight })?
        } else {
            Lines::of_results(spec, runs.picked, curves)?
        };
        let table = &lines.table;
        let mut figure = Self::framed(spec, table);
        figure.categories = lines.categories;
        figure.notes.extend(note_on_smoothing(spec.smooth));
        if spec.is_over_steps() {
            figure
                .notes
                .extend(note_on_pruned(&spec.table, runs.picked));
        }
        figure.add_series(table, lines.points, spec.panel_levels);
        if spec.counts_seeds() {
            lines.seeds.add_notes_on_counting(&mut figure);
            count_into_bins(&mut figure);
        } else {
            lines.seeds.add_notes(&mut figure, table.spread);
        }
        Ok(figure)
    }

    /// A row's first `panel_levels` levels name its panel, and the others its series.
    fn add_series(&mut self, table: &Table, lines: Vec<Vec<Point>>, panel_levels: usize) {
        let mut panels: IndexMap<String, Panel> = IndexMap::new();
        let mut legend = IndexSet::new();
        let mut clashing = IndexSet::new();
        for (row, line) in table.rows.iter().zip(lines) {
            let series_name = row_name(table, row, panel_levels..row.texts.len());
            let (series, _) = legend.insert_full(series_name);
            let panel_title = row_name(table, row, 0..panel_levels);
            let panel = panels.entry(panel_title).or_default();
            let is_name_taken = panel.series.contains_key(&series);
            panel.add(series, line);
            let mut neighbours = panel.series[&series].windows(2);
            if is_name_taken && neighbours.any(|pair| pair[0].x == pair[1].x) {
                clashing.insert(format!("`{}`", shorten(&legend[series], 60)));
            }
        }
        if !clashing.is_empty() {
            self.warnings.push(format!(
                "different settings are drawn as one series, {}; tell them apart with `labels`, or without `hide`",
                list_some(clashing)
            ));
        }
        if legend.len() > DISTINCT_SERIES {
            self.warnings.push(format!(
                "its {} series are hard to tell apart; move a level to `panels`, or narrow it with `where`",
                legend.len()
            ));
        }
        self.legend = legend.into_iter().collect();
        for (title, panel) in panels {
            self.panels.push(Panel { title, ..panel });
        }
    }
}

/// Without `text`, a title's plain text is its LaTeX source.
fn latex_warning(spec: &FigureSpec) -> Option<String> {
    let mut titles = Vec::new();
    for metric in &spec.table.metrics {
        titles.push((metric.latex_title.as_ref(), metric.title.as_ref()));
    }
    for level in spec.table.dimensions() {
        titles.push((level.latex_title.as_ref(), level.title.as_ref()));
        for (value, latex) in &level.latex_labels {
            titles.push((Some(latex), level.labels.get(value)));
        }
    }
    let mut raw = Vec::new();
    for (latex, text) in titles {
        if let Some(latex) = latex
            && text.is_some_and(|text| text.trim() == latex)
        {
            raw.push(format!("`{}`", shorten(latex, 60)));
        }
    }
    if raw.is_empty() {
        return None;
    }
    Some(format!(
        "a figure does not typeset LaTeX; give {} a `text` beside its `latex`",
        list_some(raw)
    ))
}

fn y_title(spec: &FigureSpec, table: &Table) -> String {
    let mut title = match spec.table.metrics.first() {
        Some(metric) => metric.title.as_ref().unwrap_or(&metric.name).clone(),
        None => String::new(),
    };
    if table.all_cells().any(|cell| cell.is_percent) {
        title += " (%)";
    }
    title
}

/// What the row is called on some of its levels.
fn row_name(table: &Table, row: &Heading, levels: Range<usize>) -> String {
    let mut parts = Vec::new();
    for index in levels {
        let level = &table.row_levels[index];
        let text = &row.texts[index];
        if level.hide || text.is_empty() {
            continue;
        }
        // A bare number says nothing in a legend, so it becomes "M = 10".
        if is_bare_value(&row.values[index], text) {
            parts.push(format!("{} = {text}", level_title(level)));
        } else {
            parts.push(text.clone());
        }
    }
    parts.join(", ")
}
