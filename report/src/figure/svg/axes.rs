//! The axes that all of a figure's panels share, and the way from values to pixels.

use sweepr_spec::file::{FigureKind, Scale};

use super::text::{FONT_SIZE, elide, text_width};
use crate::figure::axis::Axis;
use crate::figure::types::{Figure, Point};
use crate::numbers::number;

const CATEGORY_CHARS: usize = 40;

pub struct Axes<'a> {
    pub figure: &'a Figure,
    x: Axis,
    y: Axis,
    /// How far apart neighbouring values of x are.
    pub x_spacing: f64,
    are_xs_whole: bool,
}

pub struct Tick {
    pub value: f64,
    pub label: String,
}

/// The rectangle between one panel's axes, in pixels.
pub struct Plot<'a> {
    pub axes: &'a Axes<'a>,
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
    /// Panels share their axes, so one in a row may have them for all.
    pub has_y_labels: bool,
}

impl<'a> Axes<'a> {
    pub fn new(figure: &'a Figure) -> Self {
        let y = y_axis(figure);
        if !figure.categories.is_empty() {
            let x = Axis::between(-0.5, figure.categories.len() as f64 - 0.5);
            return Self {
                figure,
                x,
                y,
                x_spacing: 1.0,
                are_xs_whole: true,
            };
        }

        let mut xs: Vec<f64> = figure.points().map(|point| point.x).collect();
        xs.sort_by(f64::total_cmp);
        let x_spacing = smallest_gap(&xs).unwrap_or(1.0);
        let x = if figure.kind == FigureKind::Histogram {
            let filled = figure.points().filter(|point| point.y != 0.0);
            let edges = filled.flat_map(|point| [point.x - x_spacing, point.x + x_spacing]);
            Axis::covering(edges, Scale::Linear, 0.01)
        } else {
            Axis::covering(xs, figure.x_scale, 0.04)
        };
        Self {
            figure,
            x,
            y,
            x_spacing,
            are_xs_whole: figure.points().all(|point| point.x.fract() == 0.0),
        }
    }

    pub fn can_show(&self, point: &Point) -> bool {
        self.x.shows(point.x) && self.y.shows(point.y)
    }

    pub fn y_ticks(&self, height: f64) -> Vec<Tick> {
        let are_whole = self.figure.kind == FigureKind::Histogram;
        let most = ((height / 20.0) as usize).clamp(2, 6);
        let is_clear = |low: &Tick, high: &Tick| {
            (self.y.fraction(high.value) - self.y.fraction(low.value)) * height >= FONT_SIZE
        };
        clear_ticks(&self.y, most, are_whole, is_clear)
    }

    pub fn y_label_width(&self, height: f64) -> f64 {
        widest_label(&self.y_ticks(height)).ceil()
    }

    /// As many as fit into a plot of this width.
    pub fn x_ticks(&self, width: f64) -> Vec<Tick> {
        let categories = &self.figure.categories;
        if categories.is_empty() {
            let is_clear = |left: &Tick, right: &Tick| {
                let [left_half, right_half] =
                    [left, right].map(|tick| text_width(&tick.label) / 2.0);
                let from = self.label_centre(left, width) + left_half;
                from + 5.0 <= self.label_centre(right, width) - right_half
            };
            let most = ((width / 55.0) as usize + 1).max(4);
            return clear_ticks(&self.x, most, self.are_xs_whole, is_clear);
        }
        let most = ((width / (FONT_SIZE + 1.0)) as usize).max(1);
        let stride = categories.len().div_ceil(most);
        let mut ticks = Vec::new();
        for (index, name) in categories.iter().enumerate().step_by(stride) {
            ticks.push(Tick {
                value: index as f64,
                label: elide(name, CATEGORY_CHARS),
            });
        }
        ticks
    }

    /// From the plot's left edge. A label at an end moves in, rather than off the figure or into the next panel.
    pub fn label_centre(&self, tick: &Tick, width: f64) -> f64 {
        let half = text_width(&tick.label) / 2.0;
        let centre = self.x.fraction(tick.value) * width;
        centre.min(width + 1.0 - half).max(half - 6.0)
    }
}

impl Plot<'_> {
    pub fn bottom(&self) -> f64 {
        self.top + self.height
    }

    pub fn centre_x(&self) -> f64 {
        self.left + self.width / 2.0
    }

    pub fn pixel_x(&self, x: f64) -> f64 {
        self.left + self.axes.x.fraction(x) * self.width
    }

    pub fn pixel_y(&self, y: f64) -> f64 {
        self.top + (1.0 - self.axes.y.fraction(y)) * self.height
    }

    /// Path commands for straight lines through pairs of x and y.
    pub fn polyline(&self, corners: impl IntoIterator<Item = (f64, f64)>) -> String {
        let mut pixels = Vec::new();
        for (x, y) in corners {
            pixels.push(format!("{:.1} {:.1}", self.pixel_x(x), self.pixel_y(y)));
        }
        format!("M{}", pixels.join("L"))
    }
}

pub fn widest_label(ticks: &[Tick]) -> f64 {
    let widths = ticks.iter().map(|tick| text_width(&tick.label));
    widths.fold(0.0, f64::max)
}

/// Covers the points with their spread, what the figure asks for, and the 0 that bars stand on.
fn y_axis(figure: &Figure) -> Axis {
    let mut values = Vec::new();
    let has_log_x =
        figure.x_scale == Scale::Log && figure.categories.is_empty() && !figure.kind.has_bars();
    for point in figure.points() {
        if has_log_x && point.x <= 0.0 {
            continue;
        }
        let spread = match point.spread {
            Some(spread) if figure.kind != FigureKind::Histogram => spread,
            _ => 0.0,
        };
        values.extend([point.y, point.y - spread, point.y + spread]);
    }
    values.extend_from_slice(&figure.y_includes);
    if figure.kind.has_bars() {
        values.push(0.0);
    }
    Axis::covering(values, figure.y_scale, 0.06)
}

/// Between two values that differ.
fn smallest_gap(sorted: &[f64]) -> Option<f64> {
    let gaps = sorted.windows(2).map(|pair| pair[1] - pair[0]);
    gaps.filter(|gap| *gap > 0.0).reduce(f64::min)
}

/// At most about `most`, and fewer if their labels would touch.
fn clear_ticks(
    axis: &Axis,
    most: usize,
    are_whole: bool,
    is_clear: impl Fn(&Tick, &Tick) -> bool,
) -> Vec<Tick> {
    let mut ticks = numbered(axis.ticks(most, are_whole));
    // It takes two to show the scale.
    for more in most + 1..most + 4 {
        if ticks.len() < 2 {
            ticks = numbered(axis.ticks(more, are_whole));
        }
    }
    for stride in 1..ticks.len() {
        let kept: Vec<&Tick> = ticks.iter().step_by(stride).collect();
        if kept.windows(2).all(|pair| is_clear(pair[0], pair[1])) {
            return ticks.into_iter().step_by(stride).collect();
        }
    }
    ticks.truncate(1);
    ticks
}

fn numbered(values: Vec<f64>) -> Vec<Tick> {
    let mut ticks = Vec::new();
    for value in values {
        let label = number(value, 10);
        ticks.push(Tick { value, label });
    }
    ticks
}
