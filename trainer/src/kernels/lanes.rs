//! Eight numbers at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};

pub const LANES: usize = 8;
/// A softmax weight below e to this power counts as 0, which keeps slow subnormal numbers out of products.
pub const NEGLIGIBLE: f32 = -40.0;

/// The first eight, with zeros after a shorter slice.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> f32x8<S> {
    match values.first_chunk() {
        Some(eight) => f32x8::load_array_ref(simd, eight),
        None => f32x8::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(0.0)),
    }
}

/// Writes eight numbers, or as many as a shorter slice holds.
#[inline(always)]
pub fn store<S: Simd>(vector: f32x8<S>, values: &mut [f32]) {
    match values.first_chunk_mut() {
        Some(eight) => vector.store_array(eight),
        None => {
            for (value, lane) in values.iter_mut().zip(vector.to_array()) {
                *value = lane;
            }
        }
    }
}

/// The eight numbers from `first` on.
#[inline(always)]
pub fn columns_from<S: Simd>(simd: S, first: usize) -> u32x8<S> {
    u32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + first as u32
}

/// 2^n e^r with a small r, for which Taylor's series is exact to a float's last digit. NaN stays NaN.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: f32x8<S>) -> f32x8<S> {
    // Adding 1.5 × 2^23 rounds to a whole number and leaves it in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, the first so short that its multiples are exact.
    const LN_2: [f32; 2] = [
        355.0 / 512.0,
        (std::f64::consts::LN_2 - 355.0 / 512.0) as f32,
    ];
    let x = x.simd_lt(-80.0).select(f32x8::splat(simd, -80.0), x);
    let x = x.simd_gt(80.0).select(f32x8::splat(simd, 80.0), x);
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    let mut series = f32x8::splat(simd, 1.0 / 5040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(r, 1.0 / factorial);
    }
    series * ((rounded.bitcast::<u32x8<S>>() + 127) << 23).bitcast::<f32x8<S>>()
}

#[inline(always)]
pub fn sigmoid<S: Simd>(simd: S, x: f32x8<S>) -> f32x8<S> {
    (exp(simd, -x) + 1.0).recip()
}

#[inline(always)]
pub fn tanh<S: Simd>(simd: S, x: f32x8<S>) -> f32x8<S> {
    sigmoid(simd, x + x).mul_add(2.0, -1.0)
}

/// The softmax of the first `count` scores, and zeros after them.
#[inline(always)]
pub fn softmax<S: Simd>(simd: S, scores: &mut [f32], count: usize) {
    let zero = f32x8::splat(simd, 0.0);
    let lowest = f32x8::splat(simd, f32::MIN);
    let mut greatest = lowest;
    for (index, part) in scores.chunks_mut(LANES).enumerate() {
        let visible = columns_from(simd, index * LANES)
            .simd_lt(count as u32)
            .select(load(simd, part), lowest);
        greatest = greatest.max(visible);
        store(visible, part);
    }
    let greatest = greatest.reduce_max();
    let mut sum = zero;
    for (index, part) in scores.chunks_mut(LANES).enumerate() {
        let shifted = load(simd, part) - greatest;
        let is_zero =
            shifted.simd_lt(NEGLIGIBLE) | columns_from(simd, index * LANES).simd_ge(count as u32);
        let weights = is_zero.select(zero, exp(simd, shifted));
        sum += weights;
        store(weights, part);
    }
    let scale = 1.0 / sum.reduce_sum();
    for part in scores.chunks_mut(LANES) {
        store(load(simd, part) * scale, part);
    }
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut sum = f32x8::splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum = load(simd, left).mul_add(load(simd, right), sum);
    }
    if !left_rest.is_empty() {
        sum = load(simd, left_rest).mul_add(load(simd, right_rest), sum);
    }
    sum.reduce_sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn functions<S: Simd>(simd: S, x: f32) -> [f32; 3] {
        [exp, sigmoid, tanh].map(|function| function(simd, f32x8::splat(simd, x))[0])
    }

    #[test]
    fn the_functions_agree_with_the_standard_librarys_and_keep_nan() {
        for x in (-7900..7900).map(|hundredths| hundredths as f32 / 100.0) {
            let [exp, sigmoid, tanh] = vectorised!(functions(x)).map(f64::from);
            let exact = f64::from(x);
            assert!((exp / exact.exp() - 1.0).abs() < 2e-7, "exp({x}) is {exp}");
            assert!(
                (sigmoid - 1.0 / (1.0 + (-exact).exp())).abs() < 2e-7
                    && (tanh - exact.tanh()).abs() < 3e-7,
                "at {x}"
            );
        }
        assert!(
            vectorised!(functions(f32::NAN))
                .iter()
                .all(|value| value.is_nan())
        );
        assert_eq!(vectorised!(functions(f32::INFINITY))[1..], [1.0, 1.0]);
    }
}
