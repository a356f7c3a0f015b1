//! Layer norm. On short rows, libtorch's takes longer to set up than to compute.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::lanes::LANES;

pub const EPSILON: f64 = 1e-5;

/// Of one row.
#[derive(Clone, Copy)]
pub struct Moments {
    mean: f32,
    inverse_deviation: f32,
}

pub struct Gradients<'a> {
    pub x: &'a mut [f32],
    /// These two are added to.
    pub weight: &'a mut [f32],
    pub bias: &'a mut [f32],
}

/// The kernels take rows of whole vectors only.
pub fn takes_width(width: usize) -> bool {
    width.is_multiple_of(LANES)
}

pub fn forward(x: &[f32], weight: &[f32], bias: &[f32], out: &mut [f32]) -> Vec<Moments> {
    vectorised!(forward_simd(x, weight, bias, out))
}

#[inline(always)]
fn vectors<S: Simd>(simd: S, row: &[f32]) -> impl Iterator<Item = f32x8<S>> {
    let (whole, _) = row.as_chunks();
    whole
        .iter()
        .map(move |eight| f32x8::load_array_ref(simd, eight))
}

#[simd]
fn forward_simd<S: Simd>(
    simd: S,
    x: &[f32],
    weight: &[f32],
    bias: &[f32],
    out: &mut [f32],
) -> Vec<Moments> {
    let width = weight.len();
    let share = (width as f32).recip();
    // All rows' moments come first, so that the processor works on several rows at once.
    let mut moments = Vec::with_capacity(x.len() / width);
    for row in x.chunks_exact(width) {
        let mut sum = f32x8::splat(simd, 0.0);
        for x in vectors(simd, row) {
            sum += x;
        }
        let mean = sum.reduce_sum() * share;
        let mut squares = f32x8::splat(simd, 0.0);
        for x in vectors(simd, row) {
            squares = (x - mean).mul_add(x - mean, squares);
        }
        let variance = squares.reduce_sum() * share;
        moments.push(Moments {
            mean,
            inverse_deviation: (variance + EPSILON as f32).sqrt().recip(),
        });
    }
    let rows = x.chunks_exact(width).zip(out.chunks_exact_mut(width));
    for ((row, out), moments) in rows.zip(&moments) {
        for (((x, out), weight), bias) in row.iter().zip(out).zip(weight).zip(bias) {
            *out = (x - moments.mean) * moments.inverse_deviation * weight + bias;
        }
    }
    moments
}

pub fn backward(
    x: &[f32],
    weight: &[f32],
    moments: &[Moments],
    grad: &[f32],
    gradients: Gradients<'_>,
) {
    vectorised!(backward_simd(x, weight, moments, grad, gradients));
}

/// With n the normalised row and g = grad × weight: grad_x = (g − mean(g) − n × mean(g × n)) / deviation.
#[simd]
fn backward_simd<S: Simd>(
    simd: S,
    x: &[f32],
    weight: &[f32],
    moments: &[Moments],
    grad: &[f32],
    gradients: Gradients<'_>,
) {
    let width = weight.len();
    let share = (width as f32).recip();
    let (weight, _) = weight.as_chunks();
    let grad_weight = &mut gradients.weight.as_chunks_mut().0[..weight.len()];
    let grad_bias = &mut gradients.bias.as_chunks_mut().0[..weight.len()];
    let load = |eight: &[f32; LANES]| f32x8::load_array_ref(simd, eight);
    for (row, moments) in moments.iter().enumerate() {
        let x = &x[row * width..].as_chunks().0[..weight.len()];
        let grad = &grad[row * width..].as_chunks().0[..weight.len()];
        let grad_x = &mut gradients.x[row * width..].as_chunks_mut().0[..weight.len()];
        let mut sum = f32x8::splat(simd, 0.0);
        let mut sum_with_row = sum;
        for at in 0..weight.len() {
            let normalised = (load(&x[at]) - moments.mean) * moments.inverse_deviation;
            let grad = load(&grad[at]);
            let weighted = grad * load(&weight[at]);
            sum += weighted;
            sum_with_row = weighted.mul_add(normalised, sum_with_row);
            (grad * normalised + load(&grad_weight[at])).store_array(&mut grad_weight[at]);
            (grad + load(&grad_bias[at])).store_array(&mut grad_bias[at]);
        }
        let mean = sum.reduce_sum() * share;
        let mean_with_row = sum_with_row.reduce_sum() * share;
        for at in 0..weight.len() {
            let normalised = (load(&x[at]) - moments.mean) * moments.inverse_deviation;
            let weighted = load(&grad[at]) * load(&weight[at]);
            let centred = weighted - mean - normalised * mean_with_row;
            (centred * moments.inverse_deviation).store_array(&mut grad_x[at]);
        }
    }
}
