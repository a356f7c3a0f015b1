//! Draws parallel coordinates. A line has the colour of its mean.

use sweepr_spec::file::Scale;

use super::canvas::Canvas;
use super::style;
use super::text::{FONT_SIZE, LINE_HEIGHT, elide, text_width, wrap};
use crate::explore::{AxisScale, ParameterAxis};
use crate::figure::axis::Axis;
use crate::figure::types::Parallel;
use crate::numbers::number;

const HEIGHT: f64 = 200.0;

struct Upright {
    title: Vec<String>,
    axis: Axis,
    ticks: Vec<(f64, String)>,
}

/// Between `left` and `right`. Returns where it ends.
pub fn draw(
    canvas: &mut Canvas,
    parallel: &Parallel,
    metric: &str,
    [left, top, right]: [f64; 3],
) -> f64 {
    let spacing = (right - left) / (parallel.axes.len() + 1) as f64;
    let mut uprights = Vec::new();
    for (title, axis) in &parallel.axes {
        uprights.push(Upright::of_parameter(
            wrap(title, spacing - 4.0),
            axis,
            spacing,
        ));
    }
    let means = Axis::covering(
        parallel.lines.iter().map(|(_, mean)| *mean),
        Scale::Linear,
        0.0,
    );
    uprights.push(Upright::of_numbers(wrap(metric, spacing - 4.0), means));

    let title_lines = uprights.iter().map(|upright| upright.title.len()).max();
    let plot_top = top + title_lines.unwrap_or(0) as f64 * LINE_HEIGHT + 8.0;
    let x_of = |index: usize| left + (index as f64 + 0.5) * spacing;
    let y_of =
        |index: usize, value: f64| plot_top + (1.0 - uprights[index].axis.fraction(value)) * HEIGHT;
    for (positions, mean) in &parallel.lines {
        let mut commands = String::new();
        // It breaks at a parameter that the setting lacks.
        let mut pen = 'M';
        for (index, position) in positions.iter().chain([&Some(*mean)]).enumerate() {
            match position {
                Some(value) => {
                    commands += &format!("{pen}{:.1} {:.1}", x_of(index), y_of(index, *value));
                    pen = 'L';
                }
                None => pen = 'M',
            }
        }
        let colour = style::shade(means.fraction(*mean));
        canvas.path(
            &commands,
            &format!("fill=\"none\" stroke=\"{colour}\" stroke-opacity=\".45\""),
        );
    }
    for (index, upright) in uprights.iter().enumerate() {
        let x = x_of(index);
        canvas.lines(x, top, "middle", &upright.title, "");
        canvas.path(
            &format!("M{x:.1} {plot_top:.1}v{HEIGHT}"),
            &style::neutral_line(0.9),
        );
        // The outer axes have their labels on the side that no line crosses.
        let (side, anchor) = if index == 0 {
            (-1.0, "end")
        } else {
            (1.0, "start")
        };
        for (value, label) in &upright.ticks {
            let y = y_of(index, *value);
            canvas.path(
                &format!("M{x:.1} {y:.1}h{}", 3.0 * side),
                &style::neutral_line(0.9),
            );
            // The lines would cross it out.
            let width = side * (text_width(label) + 2.0);
            let backing = format!(
                "M{:.1} {:.1}h{width:.1}v12h{:.1}z",
                x + 4.0 * side,
                y - 6.0,
                -width
            );
            canvas.path(&backing, r##"fill="#fff" fill-opacity=".85""##);
            canvas.text(x + 5.0 * side, y + 4.0, anchor, label, r##" fill="#000""##);
        }
    }
    plot_top + HEIGHT + FONT_SIZE
}

impl Upright {
    fn of_parameter(title: Vec<String>, parameter: &ParameterAxis, spacing: f64) -> Self {
        let numbers = parameter.values.iter().filter_map(|value| value.as_f64());
        match parameter.scale {
            AxisScale::Linear => {
                Self::of_numbers(title, Axis::covering(numbers, Scale::Linear, 0.0))
            }
            AxisScale::Log => Self::of_numbers(title, Axis::covering(numbers, Scale::Log, 0.0)),
            AxisScale::Categories => {
                let categories = parameter.categories();
                let stride = categories
                    .len()
                    .div_ceil((HEIGHT / LINE_HEIGHT) as usize)
                    .max(1);
                let chars = ((spacing / FONT_SIZE) as usize).max(4);
                let named = categories.iter().enumerate().step_by(stride);
                Self {
                    title,
                    axis: Axis::between(-0.5, categories.len() as f64 - 0.5),
                    ticks: named
                        .map(|(index, name)| (index as f64, elide(name, chars)))
                        .collect(),
                }
            }
        }
    }

    fn of_numbers(title: Vec<String>, axis: Axis) -> Self {
        let ticks = axis.ticks(5, false).into_iter();
        Self {
            title,
            axis,
            ticks: ticks.map(|tick| (tick, number(tick, 10))).collect(),
        }
    }
}
