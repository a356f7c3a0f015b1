//! Draws a heat map, with a bar of its colours under it.

use sweepr_spec::file::Scale;

use super::canvas::Canvas;
use super::style;
use super::text::{FONT_SIZE, LINE_HEIGHT, elide, text_width, wrap};
use crate::explore::{Bin, HeatMap};
use crate::figure::axis::Axis;
use crate::numbers::number;

const LABEL_CHARS: usize = 22;
const ROW_HEIGHT: f64 = 24.0;
const BAR_STEPS: usize = 40;

/// Between `left` and `right`. Returns where it ends.
pub fn draw(canvas: &mut Canvas, map: &HeatMap, metric: &str, [left, top, right]: [f64; 3]) -> f64 {
    let [x_labels, y_labels] = map.bins.each_ref().map(|bins| labels(bins));
    let height = ROW_HEIGHT * y_labels.len() as f64;
    let bottom = top + height;
    let y_title = wrap(&map.names[1], height.max(80.0));
    super::panel::draw_y_title(canvas, &y_title, left + 10.0, top + height.max(80.0) / 2.0);
    let left = left + y_title.len() as f64 * LINE_HEIGHT + widest(&y_labels) + 8.0;
    let width = (right - left).max(30.0) / x_labels.len().max(1) as f64;

    let means = map.cells.iter().filter_map(|cell| cell.summary.mean);
    let colours = Axis::covering(means, Scale::Linear, 0.0);
    for cell in &map.cells {
        let x = left + cell.place[0] as f64 * width;
        let y = bottom - (cell.place[1] + 1) as f64 * ROW_HEIGHT;
        let mut ink = "";
        if let Some(mean) = cell.summary.mean {
            let fraction = colours.fraction(mean);
            rectangle(canvas, [x, y, width - 1.0, ROW_HEIGHT - 1.0], fraction);
            ink = if fraction < 0.55 {
                r##" fill="#fff""##
            } else {
                r##" fill="#000""##
            };
        }
        let mut text = cell.text();
        if text_width(&text) + 3.0 > width {
            text.retain(|c| c == '×');
        }
        canvas.text(x + width / 2.0, y + 16.0, "middle", &text, ink);
    }
    for (index, label) in y_labels.iter().enumerate() {
        canvas.text(
            left - 4.0,
            bottom - index as f64 * ROW_HEIGHT - 8.0,
            "end",
            label,
            "",
        );
    }

    let is_rotated = widest(&x_labels) + 4.0 > width;
    for (index, label) in x_labels.iter().enumerate() {
        let middle = left + (index as f64 + 0.5) * width;
        if is_rotated {
            canvas.rotated_text(middle + 4.0, bottom + 4.0, "end", label);
        } else {
            canvas.text(middle, bottom + FONT_SIZE + 2.0, "middle", label, "");
        }
    }
    let under_labels = bottom
        + 4.0
        + if is_rotated {
            widest(&x_labels)
        } else {
            LINE_HEIGHT
        };
    let x_title = wrap(&map.names[0], right - left);
    let under_title = canvas.lines((left + right) / 2.0, under_labels, "middle", &x_title, "");
    colour_bar(canvas, &colours, metric, [left, under_title + 6.0, right])
}

fn colour_bar(
    canvas: &mut Canvas,
    colours: &Axis,
    metric: &str,
    [left, top, right]: [f64; 3],
) -> f64 {
    let width = (right - left) / BAR_STEPS as f64;
    for step in 0..BAR_STEPS {
        let fraction = (step as f64 + 0.5) / BAR_STEPS as f64;
        rectangle(
            canvas,
            [left + step as f64 * width, top, width + 0.3, 8.0],
            fraction,
        );
    }
    for tick in colours.ticks(5, false) {
        let label = number(tick, 10);
        let half = text_width(&label) / 2.0;
        let x = left + colours.fraction(tick) * (right - left);
        canvas.path(&format!("M{x:.1} {top:.1}v11"), &style::neutral_line(0.9));
        canvas.text(x.min(right - half), top + 23.0, "middle", &label, "");
    }
    canvas.lines(
        (left + right) / 2.0,
        top + 27.0,
        "middle",
        &wrap(metric, right - left),
        "",
    )
}

fn rectangle(canvas: &mut Canvas, [x, y, width, height]: [f64; 4], fraction: f64) {
    let commands = format!("M{x:.1} {y:.1}h{width:.1}v{height:.1}h{:.1}z", -width);
    canvas.path(&commands, &format!("fill=\"{}\"", style::shade(fraction)));
}

fn labels(bins: &[Bin]) -> Vec<String> {
    bins.iter()
        .map(|bin| elide(&bin.label(), LABEL_CHARS))
        .collect()
}

fn widest(labels: &[String]) -> f64 {
    labels
        .iter()
        .map(|label| text_width(label))
        .fold(0.0, f64::max)
}
