//! A metric over two parameters.

use std::collections::BTreeMap;

use sweepr_spec::error::NO_LINE;
use sweepr_spec::{Params, SpecError};

use super::axis::{Bin, ParameterAxis, Sample};
use crate::stats::Summary;

/// Up to so many values of a parameter get a row or a column each.
const MOST_VALUES: usize = 12;
const MOST_CATEGORIES: usize = 60;

#[derive(Debug, Clone)]
pub struct HeatMap {
    pub names: [String; 2],
    /// Along x, and along y.
    pub bins: [Vec<Bin>; 2],
    pub cells: Vec<HeatCell>,
}

#[derive(Debug, Clone, Copy)]
pub struct HeatCell {
    /// Its bin along x, and along y.
    pub place: [usize; 2],
    /// Of its settings' means.
    pub summary: Summary,
    /// Some seed of some setting has.
    pub has_diverged: bool,
}

impl HeatMap {
    pub fn new(axes: [&ParameterAxis; 2], samples: &[Sample<'_>]) -> Result<Self, SpecError> {
        // A few settings to a cell, on average.
        let for_samples = ((samples.len() as f64 / 3.0).sqrt() as usize).clamp(3, 8);
        let [(x_bins, x_of), (y_bins, y_of)] = axes.map(|axis| match axis.values.len() {
            ..=MOST_VALUES => axis.bins(MOST_VALUES),
            _ => axis.bins(for_samples),
        });
        for (axis, bins) in axes.iter().zip([&x_bins, &y_bins]) {
            if bins.len() > MOST_CATEGORIES {
                let message = format!(
                    "`{}` has over {MOST_CATEGORIES} values that are not numbers, which is too many for a heat map",
                    axis.name
                );
                return Err(SpecError::at(NO_LINE, message));
            }
        }
        let place_of = |params: &Params| {
            Some([
                x_of[axes[0].index_of(params)?],
                y_of[axes[1].index_of(params)?],
            ])
        };
        let mut means: BTreeMap<[usize; 2], Vec<Summary>> = BTreeMap::new();
        for sample in samples {
            if let Some(place) = place_of(sample.params) {
                means.entry(place).or_default().push(sample.summary);
            }
        }
        let mut cells = Vec::new();
        for (place, means) in means {
            cells.push(HeatCell {
                place,
                summary: Summary::of(means.iter().map(|own| own.mean.unwrap_or(f64::NAN))),
                has_diverged: means.iter().any(|own| own.diverged > 0),
            });
        }
        Ok(Self {
            names: axes.map(|axis| axis.name.clone()),
            bins: [x_bins, y_bins],
            cells,
        })
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let summaries = || self.cells.iter().map(|cell| cell.summary);
        if summaries().any(|summary| summary.n + summary.diverged > 1) {
            notes.push(
                "A cell is the mean of its settings, whatever their other parameters.".to_owned(),
            );
        }
        if self.cells.iter().any(|cell| cell.has_diverged) {
            notes.push(
                "× marks a cell with seeds that diverged, which its mean leaves out.".to_owned(),
            );
        }
        notes
    }
}

impl HeatCell {
    pub fn text(&self) -> String {
        let mean = self
            .summary
            .mean
            .map(|mean| crate::numbers::number(mean, 3));
        let mark = if self.has_diverged { "×" } else { "" };
        format!("{}{mark}", mean.unwrap_or_default())
    }
}
