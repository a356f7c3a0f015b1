//! Draws the legend: a sample of each series and its name, in as many lines as they take.

use sweepr_spec::file::FigureKind;

use super::canvas::Canvas;
use super::style::{self, Rectangle};
use super::text::{LINE_HEIGHT, elide, text_width, wrap};
use crate::figure::types::Figure;

/// From the start of a sample to its name.
const NAME_OFFSET: f64 = 30.0;
const NAME_CHARS: usize = 200;

/// Between the margins `start` and `end`. Returns where it ends.
pub fn draw(canvas: &mut Canvas, figure: &Figure, mut top: f64, start: f64, end: f64) -> f64 {
    if figure.legend.iter().all(String::is_empty) {
        return top;
    }
    let mut left = start;
    let mut bottom = top;
    for (series, name) in figure.legend.iter().enumerate() {
        let name = elide(name, NAME_CHARS);
        let width = NAME_OFFSET + text_width(&name);
        if left > start && left + width > end {
            left = start;
            top = bottom;
        }
        draw_sample(canvas, figure.kind, series, left, top + 8.0);
        let lines = wrap(&name, end - start - NAME_OFFSET);
        bottom = canvas.lines(left + NAME_OFFSET, top, "start", &lines, "");
        bottom = bottom.max(top + LINE_HEIGHT);
        left += width + 14.0;
    }
    bottom
}

fn draw_sample(canvas: &mut Canvas, kind: FigureKind, series: usize, left: f64, middle: f64) {
    let top = middle - 5.0;
    let outline = format!("M{left:.1} {top:.1}h24v10h-24z");
    match kind {
        FigureKind::Lines => {
            canvas.path(&format!("M{left:.1} {middle:.1}h24"), &style::line(series));
            let marker = format!("M{:.1} {middle:.1}{}", left + 12.0, style::marker(series));
            canvas.path(&marker, &style::fill(series, 1.0));
        }
        FigureKind::BestSoFar => {
            canvas.path(&format!("M{left:.1} {middle:.1}h24"), &style::line(series))
        }
        FigureKind::Scatter => {
            let marker = format!("M{:.1} {middle:.1}{}", left + 18.0, style::marker(series));
            canvas.path(&marker, &style::fill(series, 1.0));
        }
        // These have no series.
        FigureKind::HeatMap | FigureKind::Parallel | FigureKind::Importance => {}
        FigureKind::Bars => {
            canvas.path(&outline, &style::fill(series, 1.0));
            let area = Rectangle {
                left,
                top,
                width: 24.0,
                height: 10.0,
            };
            if let Some(hatching) = style::hatching(series, &area) {
                canvas.path(&hatching, style::HATCHING);
            }
        }
        FigureKind::Histogram => canvas.path(&outline, &style::histogram_bin(series)),
    }
}
