//! The layout for a screen: the caption, the legend, rows of panels and the notes. The figure grows to hold them.

use super::axes::{Axes, Plot};
use super::canvas::Canvas;
use super::text::{LINE_HEIGHT, wrap};
use super::{legend, panel, single, style};
use crate::figure::types::{Figure, Panel};

const PADDING: f64 = 12.0;
/// The width of a plot when there are one, two or three in a row.
const PLOT_WIDTHS: [f64; 3] = [560.0, 330.0, 250.0];
const PLOT_HEIGHT: f64 = 210.0;

/// How the panels share the figure's width.
struct Grid {
    columns: usize,
    plot_width: f64,
    /// Its lines, which stand side by side.
    y_title: Vec<String>,
    /// Room for the labels of the y axis, to the left of each plot.
    gutter: f64,
}

impl Grid {
    fn new(axes: &Axes<'_>) -> Self {
        let columns = axes.figure.panels.len().clamp(1, PLOT_WIDTHS.len());
        Self {
            columns,
            plot_width: PLOT_WIDTHS[columns - 1],
            y_title: wrap(&axes.figure.y_title, PLOT_HEIGHT + 16.0),
            gutter: axes.y_label_width(PLOT_HEIGHT) + 14.0,
        }
    }

    fn column_left(&self, column: usize) -> f64 {
        let y_title = self.y_title.len().max(1) as f64 * LINE_HEIGHT;
        PADDING + y_title + column as f64 * (self.gutter + self.plot_width + PADDING)
    }
}

/// Returns the width and the height.
pub fn draw(canvas: &mut Canvas, figure: &Figure) -> (f64, f64) {
    let axes = Axes::new(figure);
    let grid = Grid::new(&axes);
    let width = (grid.column_left(grid.columns) + PADDING).ceil();
    let room = width - 3.0 * PADDING;

    let mut top = PADDING;
    if let Some(caption) = &figure.caption {
        top = canvas.lines(PADDING, top, "start", &wrap(caption, room), "") + 4.0;
    }
    if let Some(bottom) = single::draw(canvas, figure, [PADDING, top, width - PADDING]) {
        top = bottom + 5.0;
    } else {
        top = legend::draw(canvas, figure, top, PADDING, width - PADDING);
        for row in panel::all(figure).chunks(grid.columns) {
            top = draw_row(canvas, &axes, &grid, row, top);
        }
    }
    let notes = wrap(&figure.notes.join(" "), room);
    let bottom = canvas.lines(PADDING, top, "start", &notes, style::FAINT);
    (width, (bottom + PADDING).ceil())
}

/// Draws one row of panels and the titles of their axes. Returns where it ends.
fn draw_row(canvas: &mut Canvas, axes: &Axes<'_>, grid: &Grid, row: &[Panel], mut top: f64) -> f64 {
    top += panel::title_height(row, grid.plot_width) + 8.0;
    panel::draw_y_title(
        canvas,
        &grid.y_title,
        PADDING + 8.0,
        top + PLOT_HEIGHT / 2.0,
    );

    let x_title = wrap(&axes.figure.x_title, grid.plot_width);
    let mut bottom = top;
    for (column, panel) in row.iter().enumerate() {
        let plot = Plot {
            axes,
            left: grid.column_left(column) + grid.gutter,
            top,
            width: grid.plot_width,
            height: PLOT_HEIGHT,
            has_y_labels: true,
        };
        let under_labels = panel::draw(canvas, &plot, panel);
        bottom = canvas.lines(plot.centre_x(), under_labels, "middle", &x_title, "") + 5.0;
    }
    bottom
}
