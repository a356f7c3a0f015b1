//! A figure as data: its panels, series and points, before anything is drawn.

use std::collections::BTreeMap;

use sweepr_spec::file::{FigureKind, FigureWidth, Scale};

use crate::explore::{HeatMap, ParameterAxis};

#[derive(Debug, Clone, Default)]
pub struct Figure {
    pub kind: FigureKind,
    pub caption: Option<String>,
    pub latex_caption: Option<String>,
    pub x_title: String,
    pub y_title: String,
    pub x_scale: Scale,
    pub y_scale: Scale,
    /// Values that the y axis reaches, wherever the points lie.
    pub y_includes: Vec<f64>,
    /// Of its PDF.
    pub width: FigureWidth,
    /// If x is not a number: the name at 0, 1, 2, ….
    pub categories: Vec<String>,
    /// The series' names. A series has the same colour in every panel.
    pub legend: Vec<String>,
    pub panels: Vec<Panel>,
    /// A figure that has one of these two has no panels.
    pub heat_map: Option<HeatMap>,
    pub parallel: Option<Parallel>,
    pub notes: Vec<String>,
    /// What in its declaration has no effect, or may not have the one that was meant.
    pub warnings: Vec<String>,
}

/// Parallel coordinates. The metric's axis comes after the parameters'.
#[derive(Debug, Clone)]
pub struct Parallel {
    /// Each with its title.
    pub axes: Vec<(String, ParameterAxis)>,
    /// For each setting, its position on each of those, and its mean.
    pub lines: Vec<(Vec<Option<f64>>, f64)>,
}

#[derive(Debug, Clone, Default)]
pub struct Panel {
    pub title: String,
    /// By index into the legend.
    pub series: BTreeMap<usize, Vec<Point>>,
    /// For each series, in order, the values of x at which no seed has a finite value. Its line breaks there.
    pub gaps: BTreeMap<usize, Vec<f64>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// How far the band or the error bar reaches on either side.
    pub spread: Option<f64>,
    /// How many seeds have a finite value here, and how many should.
    pub seeds: (usize, usize),
}

impl Figure {
    /// Of every series in every panel.
    pub(crate) fn points(&self) -> impl Iterator<Item = &Point> {
        self.panels
            .iter()
            .flat_map(|panel| panel.series.values().flatten())
    }
}

impl Panel {
    /// Points whose y is NaN become gaps.
    pub(super) fn add(&mut self, series: usize, line: Vec<Point>) {
        let points = self.series.entry(series).or_default();
        let gaps = self.gaps.entry(series).or_default();
        for point in line {
            if point.y.is_nan() {
                gaps.push(point.x);
            } else {
                points.push(point);
            }
        }
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        gaps.sort_by(f64::total_cmp);
    }
}

impl Point {
    /// Some seeds are missing or have diverged.
    pub(super) fn is_partial(&self) -> bool {
        let (finite, planned) = self.seeds;
        finite < planned
    }
}
