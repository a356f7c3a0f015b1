//! Dropout with no stored mask: whether a number stays is a hash of its row's key and its column.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, mask32x8, u32x8};
use fearless_simd_macros::simd;

use super::lanes::{LANES, columns_from, load, store};

#[derive(Clone, Copy)]
pub struct Rate {
    threshold: u32,
    /// What the numbers that stay are multiplied by.
    pub scale: f32,
}

impl Rate {
    pub fn new(rate: f64) -> Self {
        Self {
            threshold: (rate * f64::from(u32::MAX)) as u32,
            scale: (1.0 / (1.0 - rate)) as f32,
        }
    }

    /// Which of eight numbers stay, given the row and the column of each. The mixing is MurmurHash3's last step.
    #[inline(always)]
    pub(super) fn keeps<S: Simd>(self, rows: RowKeys<S>, columns: u32x8<S>) -> mask32x8<S> {
        let mut bits = columns * 0x9e37_79b9 + rows.low;
        bits = (bits ^ (bits >> 16)) * 0x85eb_ca6b;
        bits = (bits ^ (bits >> 13) ^ rows.high) * 0xc2b2_ae35;
        bits.simd_ge(self.threshold)
    }

    #[inline(always)]
    fn apply<S: Simd>(self, rows: RowKeys<S>, columns: u32x8<S>, x: f32x8<S>) -> f32x8<S> {
        let zero = f32x8::splat(x.simd, 0.0);
        self.keeps(rows, columns).select(x * self.scale, zero)
    }
}

/// A row's key in each lane, in two halves.
#[derive(Clone, Copy)]
pub(super) struct RowKeys<S: Simd> {
    low: u32x8<S>,
    high: u32x8<S>,
}

impl<S: Simd> RowKeys<S> {
    #[inline(always)]
    pub(super) fn each(simd: S, keys: [u64; LANES]) -> Self {
        Self {
            low: u32x8::from_fn(simd, |lane| keys[lane] as u32),
            high: u32x8::from_fn(simd, |lane| (keys[lane] >> 32) as u32),
        }
    }
}

/// Derives a new key: the `index`th output of the SplitMix64 generator that starts at `key`.
pub fn fold_in(key: u64, index: u64) -> u64 {
    let mut bits = key.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// What is done in the same pass over the numbers.
#[derive(Clone, Copy)]
pub enum Fused<'a> {
    Nothing,
    ReluBefore,
    AddAfter(&'a [f32]),
}

impl Fused<'_> {
    #[inline(always)]
    fn finish<S: Simd>(self, kept: f32x8<S>, added: f32x8<S>) -> f32x8<S> {
        match self {
            Self::Nothing => kept,
            Self::ReluBefore => kept.simd_lt(0.0).select(f32x8::splat(kept.simd, 0.0), kept),
            Self::AddAfter(_) => kept + added,
        }
    }
}

/// `x` has a row for each key.
pub fn forward(rate: Rate, keys: &[u64], x: &[f32], fused: Fused<'_>, out: &mut [f32]) {
    vectorised!(forward_simd(rate, keys, x, fused, out));
}

#[simd]
fn forward_simd<S: Simd>(
    simd: S,
    rate: Rate,
    keys: &[u64],
    x: &[f32],
    fused: Fused<'_>,
    out: &mut [f32],
) {
    let width = x.len() / keys.len();
    let rows = x.chunks_exact(width).zip(out.chunks_exact_mut(width));
    for (row, ((x, out), key)) in rows.zip(keys).enumerate() {
        let key = RowKeys::each(simd, [*key; LANES]);
        let mut columns = columns_from(simd, 0);
        let added = match fused {
            Fused::AddAfter(other) => &other[row * width..][..width],
            _ => x,
        };
        let (x, x_rest) = x.as_chunks::<LANES>();
        let (added, added_rest) = added.as_chunks::<LANES>();
        let (out, out_rest) = out.as_chunks_mut();
        for ((x, added), out) in x.iter().zip(added).zip(out) {
            let kept = rate.apply(key, columns, load(simd, x));
            fused.finish(kept, load(simd, added)).store_array(out);
            columns += LANES as u32;
        }
        if !x_rest.is_empty() {
            let kept = rate.apply(key, columns, load(simd, x_rest));
            store(fused.finish(kept, load(simd, added_rest)), out_rest);
        }
    }
}

/// The backward pass of [`Fused::ReluBefore`]: its output shows what got through.
pub fn relu_backward(rate: Rate, output: &[f32], gradient: &[f32], out: &mut [f32]) {
    vectorised!(relu_backward_simd(rate, output, gradient, out));
}

#[simd]
fn relu_backward_simd<S: Simd>(
    _: S,
    rate: Rate,
    output: &[f32],
    gradient: &[f32],
    out: &mut [f32],
) {
    for ((out, output), gradient) in out.iter_mut().zip(output).zip(gradient) {
        *out = gradient * if *output > 0.0 { rate.scale } else { 0.0 };
    }
}
