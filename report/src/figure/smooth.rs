//! An exponential moving average over a curve.

use sweepr_spec::SpecError;
use sweepr_spec::ids::JobId;
use sweepr_spec::metrics::Labels;

use crate::curves::{Curve, CurveKey, Curves};

/// Each point counts `weight` times as much as the next. The weights add up to 1 from the first point on, so the start is
/// not drawn towards 0. What is not finite stays as it is, and is passed over.
pub fn smooth(curve: &mut Curve, weight: f64) {
    if weight <= 0.0 {
        return;
    }
    let mut sum = 0.0;
    let mut weights = 0.0;
    for (_, value) in curve.iter_mut().filter(|(_, value)| value.is_finite()) {
        sum = sum * weight + *value;
        weights = weights * weight + 1.0;
        *value = sum / weights;
    }
}

pub fn note_on_smoothing(weight: f64) -> Option<String> {
    (weight > 0.0)
        .then(|| format!("Each seed is smoothed by a moving average with weight {weight}."))
}

/// Only the points that are drawn are smoothed. A step is still chosen on the values as they were logged.
pub struct Smoothed<'a> {
    pub curves: &'a mut dyn Curves,
    pub weight: f64,
}

impl Curves for Smoothed<'_> {
    fn labels(&mut self, job: JobId, metric: &str) -> Result<Vec<Labels>, SpecError> {
        self.curves.labels(job, metric)
    }

    fn points(&mut self, curve: CurveKey<'_>) -> Result<Curve, SpecError> {
        let mut points = self.curves.points(curve)?;
        smooth(&mut points, self.weight);
        Ok(points)
    }

    fn count(&mut self, curve: CurveKey<'_>) -> Result<usize, SpecError> {
        self.curves.count(curve)
    }

    fn best_step(
        &mut self,
        curve: CurveKey<'_>,
        better: sweepr_spec::file::Better,
    ) -> Result<Option<f64>, SpecError> {
        self.curves.best_step(curve, better)
    }

    fn value_at(&mut self, curve: CurveKey<'_>, step: f64) -> Result<Option<f64>, SpecError> {
        self.curves.value_at(curve, step)
    }
}
