//! Refuses a figure that would take too long or too much memory, before the work is done.

use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::{FigureKind, FigureSpec};
use sweepr_spec::{SpecError, limits};

use super::types::Figure;
use crate::curves::{CurveKey, Curves};

/// Names the figure in the error, and gives its line.
pub fn in_figure(spec: &FigureSpec, error: SpecError) -> SpecError {
    let message = format!("figure `{}`: {}", spec.table.name, error.message);
    SpecError::at(spec.table.line, message)
}

pub fn check_lines(lines: usize) -> Result<(), SpecError> {
    check(
        lines,
        limits::FIGURE_SERIES,
        "series, summed over its panels",
    )
}

pub fn check_curve_count(curves: usize) -> Result<(), SpecError> {
    check(curves, limits::FIGURE_CURVES, "curves")
}

/// `bytes` are those of the curves' names.
pub fn check_curves_searched(curves: usize, bytes: usize) -> Result<(), SpecError> {
    check(
        curves,
        limits::FIGURE_CURVES_SEARCHED,
        "curves to pick from",
    )?;
    check(
        bytes >> 20,
        limits::FIGURE_LABEL_BYTES >> 20,
        "MiB of labels",
    )
}

/// Counting points is far quicker than reading them.
pub fn check_curves(keys: &[CurveKey<'_>], curves: &mut dyn Curves) -> Result<(), SpecError> {
    check_curve_count(keys.len())?;
    let mut points = 0;
    for key in keys {
        points += curves.count(*key)?;
        check(points, limits::FIGURE_CURVE_POINTS, "points in its curves")?;
    }
    Ok(())
}

pub fn check_drawing(figure: &Figure) -> Result<(), SpecError> {
    check(figure.panels.len(), limits::FIGURE_PANELS, "panels")?;
    check(figure.points().count(), limits::FIGURE_POINTS, "points")?;
    if let Some(parallel) = &figure.parallel {
        check(
            parallel.lines.len() * parallel.axes.len(),
            limits::FIGURE_POINTS,
            "points",
        )?;
    }
    if figure.kind.has_bars() {
        let is_drawn = |y: f64| y != 0.0 || figure.kind == FigureKind::Bars;
        let bars = figure.points().filter(|point| is_drawn(point.y)).count();
        check(bars, limits::FIGURE_BARS, "bars")?;
    }
    // These are never cut, and are repeated from panel to panel.
    let limit = limits::AXIS_TITLE_CHARS;
    if figure.x_title.chars().count() > limit || figure.y_title.chars().count() > limit {
        let message = format!("an axis's title is over the limit of {limit} characters");
        return Err(SpecError::at(NO_LINE, message));
    }
    Ok(())
}

fn check(found: usize, limit: usize, what: &str) -> Result<(), SpecError> {
    if found > limit {
        let message = format!("it has over {limit} {what}; show fewer jobs or labels at a time");
        return Err(SpecError::at(NO_LINE, message));
    }
    Ok(())
}
