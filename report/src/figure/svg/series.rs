//! Draws a panel's series as lines, bars or histograms. Each point shows its value under the pointer.

use std::collections::HashMap;

use sweepr_spec::file::FigureKind;

use super::axes::Plot;
use super::canvas::Canvas;
use super::style::{self, Rectangle};
use super::text::elide;
use crate::figure::types::{Panel, Point};
use crate::numbers::number;

/// A line with more points than this shows no markers.
const MAX_MARKERS: usize = 30;

pub fn draw_all(canvas: &mut Canvas, plot: &Plot<'_>, panel: &Panel) {
    let kind = plot.axes.figure.kind;
    // By the bits of x.
    let mut series_at: HashMap<u64, Vec<usize>> = HashMap::new();
    if kind == FigureKind::Bars {
        for (&series, points) in &panel.series {
            for point in points {
                series_at.entry(point.x.to_bits()).or_default().push(series);
            }
        }
    }
    for (&series, points) in &panel.series {
        let mut painter = SeriesPainter {
            canvas,
            plot,
            series,
        };
        let shown = points.iter().filter(|point| plot.axes.can_show(point));
        match kind {
            FigureKind::Lines => {
                let gaps = panel.gaps.get(&series).map_or(&[][..], Vec::as_slice);
                painter.broken_line(points, gaps);
            }
            FigureKind::Scatter => {
                for point in shown {
                    painter.error_bar(point.x, 2.0, point);
                    painter.markers(&[*point], true);
                }
            }
            FigureKind::BestSoFar => {
                let shown: Vec<Point> = shown.copied().collect();
                painter.line(&shown);
                painter.markers(&shown, shown.len() == 1);
            }
            // These have no panels, or have become bars.
            FigureKind::HeatMap | FigureKind::Parallel | FigureKind::Importance => {}
            FigureKind::Bars => {
                for point in shown {
                    painter.bar(point, &series_at[&point.x.to_bits()]);
                }
            }
            FigureKind::Histogram => {
                for point in shown.filter(|point| point.y != 0.0) {
                    painter.bin(point);
                }
            }
        }
    }
}

struct SeriesPainter<'a> {
    canvas: &'a mut Canvas,
    plot: &'a Plot<'a>,
    /// Its index in the legend.
    series: usize,
}

impl SeriesPainter<'_> {
    /// It breaks at each gap, and at each point that the axes cannot show.
    fn broken_line(&mut self, points: &[Point], gaps: &[f64]) {
        let axes = self.plot.axes;
        let gaps_before = |point: &Point| gaps.partition_point(|gap| *gap < point.x);
        let is_crowded = points.len() > MAX_MARKERS;
        for shown in points.split(|point| !axes.can_show(point)) {
            for piece in shown.chunk_by(|a, b| gaps_before(a) == gaps_before(b)) {
                self.band(piece);
                self.line(piece);
                // A point by itself has no line to show it.
                self.markers(piece, !is_crowded || piece.len() == 1);
            }
        }
    }

    /// The spread around a line: along its upper edge, and back along the lower one.
    fn band(&mut self, points: &[Point]) {
        if points.len() < 2 || points.iter().all(|point| point.spread.is_none()) {
            return;
        }
        let mut corners = Vec::new();
        for point in points {
            corners.push((point.x, point.y + point.spread.unwrap_or(0.0)));
        }
        for point in points.iter().rev() {
            corners.push((point.x, point.y - point.spread.unwrap_or(0.0)));
        }
        let outline = self.plot.polyline(corners) + "z";
        self.canvas.path(&outline, &style::fill(self.series, 0.16));
    }

    fn line(&mut self, points: &[Point]) {
        match points {
            [] => {}
            [only] => self.error_bar(only.x, 3.0, only),
            _ => {
                let line = self
                    .plot
                    .polyline(points.iter().map(|point| (point.x, point.y)));
                self.canvas.path(&line, &style::line(self.series));
            }
        }
    }

    /// Invisible ones are there for their tooltips.
    fn markers(&mut self, points: &[Point], are_visible: bool) {
        if !are_visible && !self.canvas.has_tooltips {
            return;
        }
        let shape = if are_visible {
            style::marker(self.series)
        } else {
            style::SQUARE
        };
        for point in points {
            let attributes = if !are_visible {
                style::INVISIBLE.to_owned()
            } else if point.is_partial() {
                style::hollow(self.series)
            } else {
                style::fill(self.series, 1.0)
            };
            let x = self.plot.pixel_x(point.x);
            let y = self.plot.pixel_y(point.y);
            self.shape(&format!("M{x:.1} {y:.1}{shape}"), &attributes, point);
        }
    }

    /// The bars that a panel has at one x stand side by side, centred on it.
    fn bar(&mut self, point: &Point, series_here: &[usize]) {
        let rank = series_here.partition_point(|other| *other < self.series);
        let width = 0.8 / self.plot.axes.figure.legend.len().max(1) as f64;
        let middle = point.x + (rank as f64 + 0.5 - series_here.len() as f64 / 2.0) * width;

        let outline = self.bar_outline(middle, 0.46 * width, point.y) + "z";
        let opacity = if point.is_partial() { 0.45 } else { 1.0 };
        self.shape(&outline, &style::fill(self.series, opacity), point);
        let left = self.plot.pixel_x(middle - 0.46 * width);
        let [foot, head] = [0.0, point.y].map(|y| self.plot.pixel_y(y));
        let area = Rectangle {
            left,
            top: foot.min(head),
            width: self.plot.pixel_x(middle + 0.46 * width) - left,
            height: (foot - head).abs(),
        };
        // On a thinner bar it would not show.
        if area.width >= 1.0
            && let Some(hatching) = style::hatching(self.series, &area)
        {
            self.canvas.path(&hatching, style::HATCHING);
        }
        self.error_bar(middle, (area.width / 2.0).min(3.0), point);
    }

    fn bin(&mut self, point: &Point) {
        let outline = self.bar_outline(point.x, self.plot.axes.x_spacing / 2.0, point.y);
        self.shape(&outline, &style::histogram_bin(self.series), point);
    }

    /// Up from 0, across and down again.
    fn bar_outline(&self, middle: f64, half_width: f64, height: f64) -> String {
        let left = middle - half_width;
        let right = middle + half_width;
        let corners = [(left, 0.0), (left, height), (right, height), (right, 0.0)];
        self.plot.polyline(corners)
    }

    /// `reach` is how far its caps stick out, in pixels.
    fn error_bar(&mut self, x: f64, reach: f64, point: &Point) {
        let Some(spread) = point.spread else {
            return;
        };
        let left = self.plot.pixel_x(x) - reach;
        let cap = 2.0 * reach;
        let low = self.plot.pixel_y(point.y - spread);
        let high = self.plot.pixel_y(point.y + spread);
        let commands =
            format!("M{left:.1} {low:.1}h{cap:.1}m-{reach:.1} 0V{high:.1}m-{reach:.1} 0h{cap:.1}");
        self.canvas.path(&commands, &style::neutral_line(0.9));
    }

    /// A shape that stands for the point, and so has its tooltip.
    fn shape(&mut self, commands: &str, attributes: &str, point: &Point) {
        if !self.canvas.has_tooltips {
            self.canvas.path(commands, attributes);
            return;
        }
        let tooltip = self.tooltip(point);
        self.canvas
            .path_with_tooltip(commands, attributes, &tooltip);
    }

    /// The series' name, and under it "step 100: 0.52 ± 0.01 (2 of 3 seeds)".
    fn tooltip(&self, point: &Point) -> String {
        let figure = self.plot.axes.figure;
        let mut text = String::new();
        if let Some(name) = figure.legend.get(self.series)
            && !name.is_empty()
        {
            text += &elide(name, 60);
            text.push('\n');
        }
        let x = match figure.categories.get(point.x as usize) {
            Some(category) => elide(category, 60),
            None => number(point.x, 10),
        };
        text += &format!("{} {x}: {}", elide(&figure.x_title, 60), number(point.y, 4));
        if let Some(spread) = point.spread {
            text += &format!(" ± {}", number(spread, 2));
        }
        if point.is_partial() {
            let (finite, planned) = point.seeds;
            text += &format!(" ({finite} of {planned} seeds)");
        }
        text
    }
}
