//! The figures that take every setting, whichever parameters differ: by way of a table with a row for each.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::{Better, Dimension, FigureKind, FigureSpec, Scale};
use sweepr_spec::ids::JobId;
use sweepr_spec::text::count;
use sweepr_spec::{Params, SpecError};

use super::lines::point_of;
use super::notes::SeedCounts;
use super::types::{Figure, Panel, Parallel, Point};
use crate::curves::Curves;
use crate::explore::{AxisScale, HeatMap, Importance, ParameterAxis, Sample};
use crate::run::Run;
use crate::table::{Cell, Table, level_title, takes_in, varying_parameters};

pub struct Settings<'a> {
    spec: &'a FigureSpec,
    pub table: Table,
    /// Pruned ones too.
    runs: Vec<&'a Run>,
    varying: Vec<String>,
    /// For each of the table's rows, the values of its levels.
    params: Vec<Params>,
}

impl<'a> Settings<'a> {
    pub fn new(
        spec: &'a FigureSpec,
        runs: &'a [Run],
        curves: &mut dyn Curves,
    ) -> Result<Self, SpecError> {
        let mut own: Vec<&Run> = runs
            .iter()
            .filter(|run| takes_in(&spec.table, run))
            .collect();
        let has_metric = |run: &&&Run| run.measures.iter().any(|one| one.metric == spec.metric());
        let stages: HashSet<&String> = own
            .iter()
            .filter(has_metric)
            .map(|run| &run.stage)
            .collect();
        own.retain(|run| stages.contains(&run.stage));
        let varying = varying_parameters(own.iter().map(|run| (run.setting, &run.params)));
        let mut varying: Vec<String> = varying.into_iter().map(str::to_owned).collect();
        if let Some(best_of) = &spec.table.best_of {
            varying.retain(|name| !best_of.over.contains(name));
        }

        let mut table_spec = spec.table.clone();
        table_spec.rows.append(&mut table_spec.columns);
        for name in &varying {
            if !table_spec.rows.iter().any(|level| level.by.contains(name)) {
                table_spec.rows.push(Dimension::named(name));
            }
        }
        let table = Table::for_figure(&table_spec, runs, curves)?;
        let mut params = Vec::new();
        for row in &table.rows {
            let names = table.row_levels.iter().flat_map(|level| level.by.clone());
            params.push(names.zip(row.values.concat()).collect());
        }
        Ok(Self {
            spec,
            table,
            runs: own,
            varying,
            params,
        })
    }

    /// The rows that have a result, each with its only cell.
    fn cells(&self) -> impl Iterator<Item = (usize, &Cell)> {
        let cells = self.table.cells.iter().enumerate();
        let firsts = cells.filter_map(|(row, cells)| Some((row, cells.first()?)));
        firsts.filter(|(_, cell)| cell.summary.n + cell.summary.diverged > 0)
    }

    fn samples(&self) -> Vec<Sample<'_>> {
        let sample = |(row, cell): (usize, &Cell)| Sample {
            params: &self.params[row],
            summary: cell.summary,
        };
        self.cells().map(sample).collect()
    }

    fn axis(&self, name: &str) -> ParameterAxis {
        ParameterAxis::new(name, &self.params)
    }

    fn declared_axes(&self) -> Vec<(String, ParameterAxis)> {
        let levels = self.spec.table.columns.iter();
        levels
            .map(|level| (level_title(level), self.axis(&level.by[0])))
            .collect()
    }

    /// `series_of` names the series of one of the table's rows.
    pub fn draw(
        &self,
        figure: &mut Figure,
        series_of: impl Fn(usize) -> String,
    ) -> Result<(), SpecError> {
        let better = self
            .spec
            .table
            .metrics
            .first()
            .and_then(|metric| metric.better);
        match self.spec.kind {
            FigureKind::HeatMap => self.heat_map(figure)?,
            FigureKind::Parallel => self.parallel(figure),
            FigureKind::Importance => self.importance(figure, better),
            FigureKind::BestSoFar => {
                self.best_so_far(figure, better.unwrap_or(Better::Higher), series_of)
            }
            _ => self.scatter(figure, series_of),
        }
        Ok(())
    }

    fn scatter(&self, figure: &mut Figure, series_of: impl Fn(usize) -> String) {
        let Some((_, mut axis)) = self.declared_axes().pop() else {
            return;
        };
        let is_all_numbers = axis.values.iter().all(|value| value.is_number());
        if figure.x_scale == Scale::Log && is_all_numbers {
            axis.scale = AxisScale::Log;
        }
        figure.categories = axis.categories();
        let mut series: IndexMap<String, Vec<Point>> = IndexMap::new();
        let mut lacking = 0;
        for (row, cell) in self.cells() {
            match axis.position(&self.params[row]) {
                Some(x) => series.entry(series_of(row)).or_default().push(point_of(
                    cell,
                    x,
                    self.table.spread,
                )),
                None => lacking += 1,
            }
        }
        let mut seeds = SeedCounts::default();
        for points in series.values() {
            seeds.add_line(points);
        }
        seeds.add_notes(figure, self.table.spread);
        if lacking > 0 {
            let settings = count(lacking, "setting");
            figure
                .notes
                .push(format!("Not shown: {settings} without {}.", axis.name));
        }
        add_panel(figure, series);
    }

    /// Trials are counted from 0 in the order in which they were made, pruned and failed ones too.
    fn best_so_far(
        &self,
        figure: &mut Figure,
        better: Better,
        series_of: impl Fn(usize) -> String,
    ) {
        let mut searches: HashMap<Vec<_>, HashMap<i64, usize>> = HashMap::new();
        let mut number_of_job: HashMap<JobId, usize> = HashMap::new();
        for run in &self.runs {
            let names = self.spec.table.rows.iter().flat_map(|level| &level.by);
            let trials = searches
                .entry(names.map(|name| run.params.get(name)).collect())
                .or_default();
            let next = trials.len();
            number_of_job.insert(run.job, *trials.entry(run.setting).or_insert(next));
        }
        let mut series: IndexMap<String, Vec<Point>> = IndexMap::new();
        // As in a search, a trial has a score only with all of its seeds.
        for (row, cell) in self.cells().filter(|(_, cell)| !cell.is_partial()) {
            if let Some(number) = cell.jobs.first().and_then(|job| number_of_job.get(job)) {
                let point = point_of(cell, *number as f64, sweepr_spec::file::Spread::None);
                series.entry(series_of(row)).or_default().push(point);
            }
        }
        for points in series.values_mut() {
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            let mut steps: Vec<Point> = Vec::new();
            for point in points.drain(..) {
                let before = steps.last().copied();
                steps.extend(before.map(|before| Point {
                    x: point.x,
                    ..before
                }));
                if before.is_none_or(|before| better.prefers(point.y, before.y)) {
                    steps.push(point);
                }
            }
            *points = steps;
        }
        figure.x_title = "trial".to_owned();
        let note = format!(
            "The {} mean among the finished trials so far.",
            better.superlative()
        );
        figure.notes.insert(0, note);
        add_panel(figure, series);
    }

    fn importance(&self, figure: &mut Figure, better: Option<Better>) {
        let importance = Importance::new(&self.varying, &self.samples(), better);
        let mut bars = Vec::new();
        for (names, share) in importance.shares {
            bars.push(Point {
                x: bars.len() as f64,
                y: 100.0 * share,
                spread: None,
                seeds: (1, 1),
            });
            figure.categories.push(names.join(", "));
        }
        figure.kind = FigureKind::Bars;
        figure.y_title = format!("Importance for {} (%)", figure.y_title);
        figure.notes.extend(importance.notes);
        figure.notes.extend(importance.warnings);
        add_panel(figure, IndexMap::from([(String::new(), bars)]));
    }

    fn heat_map(&self, figure: &mut Figure) -> Result<(), SpecError> {
        let [(x_title, x), (y_title, y)] = &self.declared_axes()[..] else {
            return Err(SpecError::at(NO_LINE, "a heat map needs `x` and `y`"));
        };
        let mut map = HeatMap::new([x, y], &self.samples())?;
        map.names = [x_title.clone(), y_title.clone()];
        figure.notes.extend(map.notes());
        figure.heat_map = Some(map);
        Ok(())
    }

    fn parallel(&self, figure: &mut Figure) {
        let mut axes = self.declared_axes();
        if axes.is_empty() {
            axes.extend(
                self.varying
                    .iter()
                    .map(|name| (name.clone(), self.axis(name))),
            );
        }
        let mut lines = Vec::new();
        let mut diverged = 0;
        for sample in self.samples() {
            if let Some(mean) = sample.summary.mean {
                let positions = axes.iter().map(|(_, axis)| axis.position(sample.params));
                lines.push((positions.collect(), mean));
            } else {
                diverged += 1;
            }
        }
        figure.notes.insert(
            0,
            "A line is one setting, with its mean over seeds.".to_owned(),
        );
        if diverged > 0 {
            figure.notes.push(format!(
                "Not shown: {} that diverged.",
                count(diverged, "setting")
            ));
        }
        let partly = self
            .cells()
            .filter(|(_, cell)| cell.summary.n > 0 && cell.is_partial())
            .count();
        if partly > 0 {
            figure.notes.push(format!(
                "Some seeds are missing or diverged in {}.",
                count(partly, "setting")
            ));
        }
        figure.parallel = Some(Parallel { axes, lines });
    }
}

fn add_panel(figure: &mut Figure, series: IndexMap<String, Vec<Point>>) {
    let mut panel = Panel::default();
    for (index, (name, points)) in series.into_iter().enumerate() {
        figure.legend.push(name);
        panel.add(index, points);
    }
    figure.panels.push(panel);
}
