//! One line of the dashboard's curves: the mean of some seeds, within a window and thinned to what a screen can show.

use sweepr_spec::file::Scale;

use super::smooth::smooth;
use super::thin::{BUCKETS, thin_to};
use crate::curves::Curve;
use crate::stats::Summary;

/// Seeds that each log at steps of their own are compared at no more than so many, or as many as the longest has.
const MOST_COMMON_STEPS: usize = 20_000;
const BUCKETS_WHEN_CROWDED: usize = 40;

#[derive(Debug, Clone, Default)]
pub struct SeedCurve {
    pub points: Curve,
    /// The job's running time in seconds at some of the steps. Empty if it is not known, or not wanted.
    pub times: Curve,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct TraceOptions {
    pub smooth: f64,
    /// x is the seeds' mean running time at each step.
    pub is_over_time: bool,
    /// The least and the greatest x.
    pub window: Option<(f64, f64)>,
    /// The page has so many lines that none can be followed closely, so each keeps fewer points.
    pub is_crowded: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Trace {
    pub points: Vec<TracePoint>,
    /// The step from which the first seed is never finite again.
    pub diverged_at: Option<f64>,
    pub is_interpolated: bool,
    pub is_thinned: bool,
    /// Over time, it has no points, since some seed has no times.
    pub lacks_times: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct TracePoint {
    pub x: f64,
    pub step: f64,
    /// Of the seeds that have a value there.
    pub summary: Summary,
}

impl Trace {
    pub fn new(mut seeds: Vec<SeedCurve>, options: TraceOptions) -> Self {
        seeds.retain(|seed| !seed.points.is_empty());
        let mut trace = Self {
            diverged_at: seeds.first().and_then(|seed| diverged_at(&seed.points)),
            lacks_times: options.is_over_time && seeds.iter().any(|seed| seed.times.is_empty()),
            ..Self::default()
        };
        if trace.lacks_times {
            return trace;
        }
        for seed in &mut seeds {
            smooth(&mut seed.points, options.smooth);
        }
        let steps = trace.common_steps(&seeds);
        let mut xs = steps.clone();
        if options.is_over_time {
            xs = mean_times(&seeds, &steps);
        }
        // One point beyond each end lets the line run to the window's edge.
        let (from, to) = options.window.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let start = xs.partition_point(|x| *x < from).saturating_sub(1);
        let end = (xs.partition_point(|x| *x <= to) + 1).clamp(start, xs.len());
        let (steps, xs) = (&steps[start..end], &xs[start..end]);

        let values: Vec<Vec<f64>> = seeds
            .iter()
            .map(|seed| values_at(&seed.points, steps))
            .collect();
        let at = |index: usize| values.iter().map(move |own| own[index]);
        let means: Curve = (0..xs.len())
            .map(|index| (xs[index], finite_mean(at(index))))
            .collect();
        let buckets = if options.is_crowded {
            BUCKETS_WHEN_CROWDED
        } else {
            BUCKETS
        };
        for index in thin_to(&means, Scale::Linear, buckets) {
            trace.points.push(TracePoint {
                x: xs[index],
                step: steps[index],
                summary: Summary::of(at(index)),
            });
        }
        trace.is_thinned = trace.points.len() < means.len();
        trace
    }

    fn common_steps(&mut self, seeds: &[SeedCurve]) -> Vec<f64> {
        let steps_of = |seed: &SeedCurve| {
            seed.points
                .iter()
                .map(|(step, _)| *step)
                .collect::<Vec<f64>>()
        };
        let longest = seeds.iter().max_by_key(|seed| seed.points.len());
        let mut steps = longest.map(steps_of).unwrap_or_default();
        // A seed that has not got as far still logs at the same steps.
        let is_alike = |seed: &SeedCurve| {
            seed.points
                .iter()
                .zip(&steps)
                .all(|(own, step)| own.0 == *step)
        };
        if seeds.iter().all(is_alike) {
            return steps;
        }
        self.is_interpolated = true;
        let most = steps.len().max(MOST_COMMON_STEPS);
        steps = seeds.iter().flat_map(steps_of).collect();
        steps.sort_by(f64::total_cmp);
        steps.dedup();
        let stride = steps.len().div_ceil(most);
        // From the end, so that the last step stays.
        let mut kept: Vec<f64> = steps.into_iter().rev().step_by(stride).collect();
        kept.reverse();
        kept
    }
}

fn diverged_at(curve: &Curve) -> Option<f64> {
    let last_finite = curve.iter().rposition(|(_, value)| value.is_finite());
    let (step, _) = curve.get(last_finite.map_or(0, |index| index + 1))?;
    Some(*step)
}

/// Linear between a curve's points, and NaN before the first and after the last.
fn values_at(curve: &Curve, steps: &[f64]) -> Vec<f64> {
    let mut values = Vec::with_capacity(steps.len());
    let mut next = 0;
    for &step in steps {
        while curve.get(next).is_some_and(|(own, _)| *own < step) {
            next += 1;
        }
        values.push(match curve.get(next) {
            Some(&(own, value)) if own == step => value,
            Some(&(right, to)) if next > 0 => {
                let (left, from) = curve[next - 1];
                from + (to - from) * (step - left) / (right - left)
            }
            _ => f64::NAN,
        });
    }
    values
}

/// They never fall, although the mean would where a slow seed ends.
fn mean_times(seeds: &[SeedCurve], steps: &[f64]) -> Vec<f64> {
    let times: Vec<Vec<f64>> = seeds
        .iter()
        .map(|seed| values_at(&seed.times, steps))
        .collect();
    let mut latest: f64 = 0.0;
    let mut means = Vec::with_capacity(steps.len());
    for index in 0..steps.len() {
        latest = latest.max(finite_mean(times.iter().map(|own| own[index])));
        means.push(latest);
    }
    means
}

fn finite_mean(values: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values.filter(|value| value.is_finite()) {
        sum += value;
        count += 1.0;
    }
    sum / count
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seed(points: &[(f64, f64)], times: &[(f64, f64)]) -> SeedCurve {
        SeedCurve {
            points: points.to_vec(),
            times: times.to_vec(),
        }
    }

    fn drawn(trace: &Trace) -> Vec<(f64, Option<f64>, usize)> {
        let points = trace.points.iter();
        points
            .map(|point| (point.x, point.summary.mean, point.summary.n))
            .collect()
    }

    #[test]
    fn seeds_with_steps_of_their_own_are_interpolated_and_never_extended() {
        let seeds = vec![
            seed(&[(0.0, 0.0), (4.0, 4.0)], &[(0.0, 1.0), (4.0, 9.0)]),
            seed(&[(2.0, 6.0), (6.0, 2.0)], &[(2.0, 7.0), (6.0, 15.0)]),
        ];
        let trace = Trace::new(seeds.clone(), TraceOptions::default());
        let expected = [
            (0.0, Some(0.0), 1),
            (2.0, Some(4.0), 2),
            (4.0, Some(4.0), 2),
            (6.0, Some(2.0), 1),
        ];
        assert_eq!(drawn(&trace), expected);
        assert!(trace.is_interpolated);

        let options = TraceOptions {
            is_over_time: true,
            ..TraceOptions::default()
        };
        let xs: Vec<f64> = Trace::new(seeds, options)
            .points
            .iter()
            .map(|point| point.x)
            .collect();
        assert_eq!(xs, [1.0, 6.0, 10.0, 15.0]);
    }

    #[test]
    fn smoothing_starts_at_the_first_value_and_a_passing_nan_is_no_divergence() {
        let points = [
            (1.0, 3.0),
            (2.0, f64::NAN),
            (3.0, 6.0),
            (4.0, f64::INFINITY),
            (5.0, f64::NAN),
        ];
        let options = TraceOptions {
            smooth: 0.5,
            ..TraceOptions::default()
        };
        let trace = Trace::new(vec![seed(&points, &[])], options);
        assert_eq!(
            drawn(&trace)[..3],
            [(1.0, Some(3.0), 1), (2.0, None, 0), (3.0, Some(5.0), 1)]
        );
        assert_eq!(trace.diverged_at, Some(4.0));
    }
}
