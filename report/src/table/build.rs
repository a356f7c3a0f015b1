//! The steps from runs to a table: check, read, observe, filter, tune, compare, arrange and mark.

use sweepr_spec::SpecError;
use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::{FigureSpec, TableSpec};
use sweepr_spec::selection::Selection;
use sweepr_spec::wire::Attachments;

use super::at::Steps;
use super::known::Known;
use super::published::{self, Quote};
use super::readings::Readings;
use super::types::Table;
use super::{check, filter, grid, marks, observe, quotes, relative, sort, tuning};
use crate::curves::{Curves, MemoryCurves};
use crate::run::{Run, Runs};

impl Table {
    /// Without curves. A [`crate::Report`] has them.
    pub fn build(
        spec: &TableSpec,
        runs: &[Run],
        attachments: &Attachments,
    ) -> Result<Self, SpecError> {
        Self::of_slice(spec, runs, attachments, &Selection::default())
    }

    /// From the runs that `slice` has picked, and with only the published values that it would pick.
    pub fn of_slice(
        spec: &TableSpec,
        runs: &[Run],
        attachments: &Attachments,
        slice: &Selection,
    ) -> Result<Self, SpecError> {
        let mut no_curves = MemoryCurves::default();
        Self::of_runs(spec, Runs::all(runs), attachments, slice, &mut no_curves)
    }

    pub(crate) fn of_runs(
        spec: &TableSpec,
        runs: Runs<'_>,
        attachments: &Attachments,
        slice: &Selection,
        curves: &mut dyn Curves,
    ) -> Result<Self, SpecError> {
        let mut build = || {
            let known = Known::new(spec, runs, slice.is_everything());
            let files = published::read(spec, attachments)?;
            let quoted = quotes::fit(spec, files, &known, slice)?;
            let all_quotes: Vec<&Quote> = quoted.shown.iter().chain(&quoted.hidden).collect();
            let mut warnings = check::check(spec, &known, &all_quotes)?;
            warnings.extend(quoted.warnings);

            let mut table = assemble(spec, runs.picked, &quoted.shown, curves)?;
            warnings.append(&mut table.warnings);
            table.warnings = warnings;
            Ok(table)
        };
        build().map_err(|error| with_context("table", spec, error))
    }

    /// The table whose cells are a figure's points.
    pub(crate) fn for_figure(
        spec: &TableSpec,
        runs: &[Run],
        curves: &mut dyn Curves,
    ) -> Result<Self, SpecError> {
        assemble(spec, runs, &[], curves).map_err(|error| with_context("figure", spec, error))
    }
}

/// Refuses names that no job has, and returns warnings about those that are in doubt.
pub(crate) fn check_figure(spec: &FigureSpec, runs: Runs<'_>) -> Result<Vec<String>, SpecError> {
    let mut known = Known::new(&spec.table, runs, true);
    if spec.is_over_steps() {
        known.allow_steps();
    }
    check::check(&spec.table, &known, &[])
        .map_err(|error| with_context("figure", &spec.table, error))
}

fn assemble(
    declared: &TableSpec,
    runs: &[Run],
    quotes: &[Quote],
    curves: &mut dyn Curves,
) -> Result<Table, SpecError> {
    let steps = Steps::new(declared, runs, curves)?;
    let spec = &steps.spec;
    let readings = Readings::new(&steps, runs, curves)?;
    let mut methods = steps.methods();

    let mut shown = observe::observations(spec, &readings)?;
    let mut baselines = None;
    if let Some(relative_to) = &spec.relative_to {
        baselines = Some(relative::Baselines::new(spec, relative_to, &shown)?);
    }
    observe::apply_where(spec, &mut shown)?;
    if let Some(best_of) = &spec.best_of {
        let choice = tuning::choose(spec, best_of, &mut shown)?;
        methods.extend(choice.methods(best_of, &steps.describe_criterion()));
    }
    if let Some(baselines) = baselines {
        methods.push(baselines.method());
        baselines.compare(&mut shown)?;
    }

    observe::note_chosen(spec, &mut shown);
    methods.extend(filter::note_on_pruned(spec, runs));

    let mut table = grid::arrange(spec, &shown, quotes)?;
    methods.append(&mut table.methods);
    table.methods = methods;
    table.warnings.extend_from_slice(&steps.warnings);
    table.warnings.extend_from_slice(&readings.warnings);
    marks::mark_best(spec, &mut table);
    if let Some(by) = &spec.sort {
        sort::sort_rows(&mut table, by)?;
    }
    Ok(table)
}

/// Names the table or figure in the error, and gives its line unless the error has one.
fn with_context(kind: &str, spec: &TableSpec, error: SpecError) -> SpecError {
    let line = if error.line == NO_LINE {
        spec.line
    } else {
        error.line
    };
    SpecError::at(line, format!("{kind} `{}`: {}", spec.name, error.message))
}
