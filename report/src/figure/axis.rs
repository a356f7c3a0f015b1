//! From values to positions along an axis, and round numbers to mark on it.

use sweepr_spec::file::Scale;

/// Values as large as this are not drawn.
pub const TOO_LARGE: f64 = 1e300;
/// Times a power of ten, these are the round numbers.
const ROUND_FACTORS: [f64; 3] = [1.0, 2.0, 5.0];

#[derive(Debug, Clone, Copy)]
pub struct Axis {
    is_log: bool,
    /// As logarithms on a log axis.
    low: f64,
    high: f64,
}

/// The least of 1, 2 or 5 times a power of ten that is at least `step`.
pub fn round_step(step: f64) -> f64 {
    let power = 10_f64.powf(step.log10().floor());
    for factor in ROUND_FACTORS {
        let round = factor * power;
        if round >= step * 0.999 {
            return round;
        }
    }
    10.0 * power
}

impl Axis {
    /// Covers the values, with `margin` of their range to spare. An end at 0 stays there.
    pub fn covering(values: impl IntoIterator<Item = f64>, scale: Scale, margin: f64) -> Self {
        let is_log = scale == Scale::Log;
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for value in values {
            let scaled = if is_log { value.log10() } else { value };
            if scaled.abs() < TOO_LARGE {
                low = low.min(scaled);
                high = high.max(scaled);
            }
        }
        let has_no_values = low > high;
        if has_no_values {
            low = 0.0;
            high = 1.0;
        }

        let spare = if high - low > low.abs() * 1e-12 {
            (high - low) * margin
        } else {
            (low.abs() / 10.0).max(0.5)
        };
        let starts_at_zero = low == 0.0 && !is_log;
        Self {
            is_log,
            low: if starts_at_zero { 0.0 } else { low - spare },
            high: high + spare,
        }
    }

    pub fn between(low: f64, high: f64) -> Self {
        Self {
            is_log: false,
            low,
            high,
        }
    }

    pub fn shows(&self, value: f64) -> bool {
        value.abs() < TOO_LARGE && (!self.is_log || value > 0.0)
    }

    /// How far along the axis the value lies, from 0 to 1. What lies outside goes to the nearer end.
    pub fn fraction(&self, value: f64) -> f64 {
        let scaled = if self.is_log {
            value.max(f64::MIN_POSITIVE).log10()
        } else {
            value
        };
        ((scaled - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// At most about `most` of them, and only whole ones if `are_whole`.
    pub fn ticks(&self, most: usize, are_whole: bool) -> Vec<f64> {
        if !self.is_log {
            return linear_ticks(self.low, self.high, most, are_whole);
        }
        let decades = self.high - self.low;
        if decades < 1.0 {
            return linear_ticks(
                10_f64.powf(self.low),
                10_f64.powf(self.high),
                most,
                are_whole,
            );
        }
        let mut ticks = Vec::new();
        if decades < 2.5 {
            for exponent in multiples(self.low - 1.0, self.high, 1.0, most) {
                for factor in ROUND_FACTORS {
                    let tick = factor * 10_f64.powf(exponent);
                    if (self.low..=self.high).contains(&tick.log10()) {
                        ticks.push(tick);
                    }
                }
            }
        } else {
            let step = (decades / most as f64).ceil();
            for exponent in multiples(self.low, self.high, step, most) {
                ticks.push(10_f64.powf(exponent));
            }
        }
        ticks
    }
}

fn linear_ticks(low: f64, high: f64, most: usize, are_whole: bool) -> Vec<f64> {
    let mut step = round_step((high - low) / most as f64);
    if are_whole {
        step = step.max(1.0);
    }
    multiples(low, high, step, most)
}

/// The multiples of `step` from `low` to `high`. It gives up at about twice `most` of them.
fn multiples(low: f64, high: f64, step: f64, most: usize) -> Vec<f64> {
    let first = (low / step).ceil();
    (0..=2 * most)
        .map(|index| (first + index as f64) * step)
        .take_while(|multiple| *multiple <= high + step * 1e-9)
        .collect()
}
