//! Which of a long curve's points are enough to draw it.

use sweepr_spec::file::Scale;

use super::types::Point;

/// Each keeps its lowest and its highest point.
pub const BUCKETS: usize = 100;
/// A curve with no more than this is kept whole.
pub const POINTS: usize = 2 * BUCKETS;

/// Equally wide stretches of an x axis.
pub struct Buckets {
    scale: Scale,
    low: f64,
    high: f64,
    count: usize,
}

impl Buckets {
    /// `steps` are in order.
    pub fn over(steps: impl DoubleEndedIterator<Item = f64>, scale: Scale) -> Self {
        let mut shown = steps.filter(|step| scale == Scale::Linear || *step > 0.0);
        let first = shown.next().unwrap_or(1.0);
        let last = shown.next_back().unwrap_or(first);
        Self {
            scale,
            low: position(first, scale),
            high: position(last, scale),
            count: BUCKETS,
        }
    }

    /// Steps that a log axis cannot show go into the first.
    pub fn of(&self, step: f64) -> usize {
        let fraction = (position(step, self.scale) - self.low) / (self.high - self.low);
        ((fraction * self.count as f64) as usize).min(self.count - 1)
    }
}

fn position(step: f64, scale: Scale) -> f64 {
    match scale {
        // Halved, so that no difference of two overflows.
        Scale::Linear => step / 2.0,
        Scale::Log => step.log10(),
    }
}

/// Returns whether any point was left out.
pub fn thin_line(line: &mut Vec<Point>, scale: Scale) -> bool {
    let curve: Vec<(f64, f64)> = line.iter().map(|point| (point.x, point.y)).collect();
    let kept = thin(&curve, scale);
    *line = kept.into_iter().map(|index| line[index]).collect();
    line.len() < curve.len()
}

/// The indices of the points to keep, in order: the ends, the extremes of each bucket, and the gaps.
pub fn thin(curve: &[(f64, f64)], scale: Scale) -> Vec<usize> {
    thin_to(curve, scale, BUCKETS)
}

pub fn thin_to(curve: &[(f64, f64)], scale: Scale, buckets: usize) -> Vec<usize> {
    if curve.len() <= 2 * buckets {
        return (0..curve.len()).collect();
    }
    let is_finite = |point: &(f64, f64)| point.1.is_finite();
    let mut kept = vec![0, curve.len() - 1];
    kept.extend(curve.iter().position(is_finite));
    kept.extend(curve.iter().rposition(is_finite));
    // Where a log axis starts.
    if scale == Scale::Log {
        kept.extend(curve.iter().position(|(step, _)| *step > 0.0));
    }
    kept.extend(extremes(curve, scale, buckets));
    kept.extend(edges_of_gaps(curve));
    kept.sort_unstable();
    kept.dedup();

    // However many gaps there are, no line may join two points that have one between them.
    let mut gaps = Vec::new();
    for pair in kept.windows(2) {
        let (from, to) = (pair[0], pair[1]);
        if is_finite(&curve[from]) && is_finite(&curve[to]) {
            gaps.extend((from..to).find(|index| !is_finite(&curve[*index])));
        }
    }
    kept.append(&mut gaps);
    kept.sort_unstable();
    kept
}

fn extremes(curve: &[(f64, f64)], scale: Scale, count: usize) -> Vec<usize> {
    let buckets = Buckets {
        count,
        ..Buckets::over(curve.iter().map(|(step, _)| *step), scale)
    };
    let mut extremes = Vec::new();
    let mut start = 0;
    for bucket in 0..count {
        let end = start + curve[start..].partition_point(|(step, _)| buckets.of(*step) <= bucket);
        let mut lowest: Option<usize> = None;
        let mut highest: Option<usize> = None;
        for index in start..end {
            let value = curve[index].1;
            if !value.is_finite() {
                continue;
            }
            // Of equal values these take the first and the last, so that a plateau keeps both of its ends.
            if lowest.is_none_or(|lowest| value < curve[lowest].1) {
                lowest = Some(index);
            }
            if highest.is_none_or(|highest| value >= curve[highest].1) {
                highest = Some(index);
            }
        }
        extremes.extend(lowest);
        extremes.extend(highest);
        start = end;
    }
    extremes
}

/// The points on both sides of each gap's start and end. None if there are more gaps than buckets.
fn edges_of_gaps(curve: &[(f64, f64)]) -> Vec<usize> {
    let mut edges = Vec::new();
    for index in 1..curve.len() {
        if curve[index - 1].1.is_finite() != curve[index].1.is_finite() {
            edges.extend([index - 1, index]);
            if edges.len() > 4 * BUCKETS {
                return Vec::new();
            }
        }
    }
    edges
}
