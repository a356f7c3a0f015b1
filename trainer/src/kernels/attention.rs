//! Multi-head attention with dropout, one example at a time, so that nothing is spent on padding or on the future.
//!
//! Scores have a row for each key and a column for each query. A softmax then runs down the rows for eight queries at
//! once, and never has to add up a vector's own lanes.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};
use fearless_simd_macros::simd;

use super::dropout::{Rate, RowKeys, fold_in};
use super::lanes::{LANES, NEGLIGIBLE, columns_from, exp};
use super::matrix::{Matrix, MatrixMut};
use super::panels::{PANEL, Panels, pack_simd};
use super::product::{Start, multiply_simd};

/// One key's scores or weights for a block of queries.
type ScoreRow = [[f32; LANES]; PANEL / LANES];

#[derive(Clone, Copy)]
pub struct Example<'a> {
    /// A row for each token, with the heads side by side.
    pub queries: Matrix<'a>,
    pub keys: Matrix<'a>,
    pub values: Matrix<'a>,
    pub heads: usize,
    pub is_causal: bool,
    pub dropout: Option<ExampleDropout>,
}

#[derive(Clone, Copy)]
pub struct ExampleDropout {
    pub rate: Rate,
    pub key: u64,
}

/// Where an example's gradients go.
pub enum Gradients<'a> {
    /// In self-attention: rows of a query, a key and a value.
    Together(&'a mut [f32]),
    Apart {
        queries: &'a mut [f32],
        /// Rows of a key and a value.
        memory: &'a mut [f32],
    },
}

#[derive(Default)]
struct Scratch {
    /// One head's values, or in the backward pass its keys.
    memory: Panels,
    /// One block's queries, or the gradient of its outputs.
    block: Panels,
    /// One block's scores, which become its weights. In the backward pass, their gradients.
    scores: Vec<ScoreRow>,
    /// One block's weights after dropout.
    kept: Vec<ScoreRow>,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// Up to a panel's width of queries, and the keys that any of them sees.
struct QueryBlock {
    queries: Range<usize>,
    keys: usize,
}

impl Example<'_> {
    /// The last comes first. It sees every key, so the backward pass writes each key's row before it adds to any.
    fn blocks(self) -> impl Iterator<Item = QueryBlock> {
        (0..self.queries.rows.div_ceil(PANEL))
            .rev()
            .map(move |index| {
                let end = self.queries.rows.min((index + 1) * PANEL);
                QueryBlock {
                    queries: index * PANEL..end,
                    keys: if self.is_causal { end } else { self.keys.rows },
                }
            })
    }

    fn head_dim(self) -> usize {
        self.queries.columns / self.heads
    }

    fn scale(self) -> f32 {
        (self.head_dim() as f32).sqrt().recip()
    }

    /// How many numbers the forward pass saves for the backward pass.
    pub fn saved_count(self) -> usize {
        let per_head: usize = self.blocks().map(|block| block.keys).sum();
        self.heads * per_head * PANEL
    }

    /// Writes a row of `out` for each query. Unless `saved` is empty, it takes the attention weights, negated where
    /// they were dropped.
    pub fn forward(self, out: &mut [f32], saved: &mut [f32]) {
        let (saved, _) = saved.as_chunks_mut().0.as_chunks_mut();
        SCRATCH.with_borrow_mut(|scratch| vectorised!(forward(self, scratch, out, saved)));
    }

    pub fn backward(self, saved: &[f32], grad_out: &[f32], gradients: Gradients<'_>) {
        let (saved, _) = saved.as_chunks().0.as_chunks();
        SCRATCH.with_borrow_mut(|scratch| {
            vectorised!(backward(self, scratch, saved, grad_out, gradients));
        });
    }
}

impl Gradients<'_> {
    /// `dim` is the model's width.
    fn queries(&mut self, dim: usize) -> MatrixMut<'_> {
        match self {
            Self::Together(rows) => MatrixMut::new(rows, 3 * dim),
            Self::Apart { queries, .. } => MatrixMut::new(queries, dim),
        }
    }

    /// Keys and values, side by side.
    fn memory(&mut self, dim: usize) -> MatrixMut<'_> {
        match self {
            Self::Together(rows) => MatrixMut::new(&mut rows[dim..], 3 * dim),
            Self::Apart { memory, .. } => MatrixMut::new(memory, 2 * dim),
        }
    }
}

/// Room for a block's rows. They hold stale numbers.
#[inline(always)]
fn room<'a>(rows: &'a mut Vec<ScoreRow>, block: &QueryBlock) -> &'a mut [ScoreRow] {
    if rows.len() < block.keys {
        rows.resize(block.keys, ScoreRow::default());
    }
    &mut rows[..block.keys]
}

/// [keys, queries]
#[inline(always)]
fn as_matrix<'a>(rows: &'a [ScoreRow], block: &QueryBlock) -> Matrix<'a> {
    Matrix::new(rows.as_flattened().as_flattened(), PANEL).columns(0..block.queries.len())
}

#[inline(always)]
fn as_output(rows: &mut [ScoreRow]) -> MatrixMut<'_> {
    MatrixMut::new(rows.as_flattened_mut().as_flattened_mut(), PANEL)
}

#[simd]
fn forward<S: Simd>(
    simd: S,
    example: Example<'_>,
    scratch: &mut Scratch,
    out: &mut [f32],
    mut saved: &mut [ScoreRow],
) {
    let head_dim = example.head_dim();
    let mut out = MatrixMut::new(out, example.queries.columns);
    for head in 0..example.heads {
        let columns = head * head_dim..(head + 1) * head_dim;
        let queries = example.queries.columns(columns.clone());
        let keys = example.keys.columns(columns.clone());
        let values = example.values.columns(columns.clone());
        pack_simd(simd, values, &mut scratch.memory);
        for block in example.blocks() {
            // scores = keys × queriesᵀ
            let scores = room(&mut scratch.scores, &block);
            let queries = queries.rows(block.queries.clone());
            pack_simd(simd, queries.transposed(), &mut scratch.block);
            scratch.block.widen();
            let keys = keys.rows(0..block.keys);
            multiply_simd(simd, keys, &scratch.block, Start::Zero, as_output(scores));

            let saved = saved.split_off_mut(..block.keys).unwrap_or_default();
            for half in 0..block.queries.len().div_ceil(LANES) {
                let first_query = block.queries.start + half * LANES;
                let scale = softmax_terms(simd, example, scores, half, first_query);
                let dropout = example.dropout.map(|dropout| {
                    let row = |lane: usize| (head as u64) << 32 | (first_query + lane) as u64;
                    let keys = std::array::from_fn(|lane| fold_in(dropout.key, row(lane)));
                    (dropout.rate, RowKeys::each(simd, keys))
                });
                finish_weights(simd, scores, saved, half, scale, dropout);
            }

            // out = weightsᵀ × values
            let weights = as_matrix(scores, &block).transposed();
            let out = out.starting_at(block.queries.start, columns.start);
            multiply_simd(simd, weights, &scratch.memory, Start::Zero, out);
        }
    }
}

/// Turns eight queries' scores into their softmax's numerators, and returns the inverses of its denominators.
#[inline(always)]
fn softmax_terms<S: Simd>(
    simd: S,
    example: Example<'_>,
    scores: &mut [ScoreRow],
    half: usize,
    first_query: usize,
) -> f32x8<S> {
    let zero = f32x8::splat(simd, 0.0);
    let hidden = f32x8::splat(simd, f32::NEG_INFINITY);
    let last_visible = if example.is_causal {
        columns_from(simd, first_query)
    } else {
        u32x8::splat(simd, u32::MAX)
    };
    let mut greatest = hidden;
    for (key, row) in scores.iter_mut().enumerate() {
        let score = f32x8::load_array_ref(simd, &row[half]);
        let score = last_visible.simd_lt(key as u32).select(hidden, score);
        greatest = greatest.max(score);
        score.store_array(&mut row[half]);
    }
    let scale = example.scale();
    let mut sum = zero;
    for row in scores {
        let shifted = (f32x8::load_array_ref(simd, &row[half]) - greatest) * scale;
        let term = shifted.simd_lt(NEGLIGIBLE).select(zero, exp(simd, shifted));
        sum += term;
        term.store_array(&mut row[half]);
    }
    sum.recip()
}

/// Turns the numerators into weights after dropout. `saved` may be empty.
#[inline(always)]
fn finish_weights<S: Simd>(
    simd: S,
    terms: &mut [ScoreRow],
    saved: &mut [ScoreRow],
    half: usize,
    scale: f32x8<S>,
    dropout: Option<(Rate, RowKeys<S>)>,
) {
    let zero = f32x8::splat(simd, 0.0);
    for (key, row) in terms.iter_mut().enumerate() {
        let mut signed = f32x8::load_array_ref(simd, &row[half]) * scale;
        let mut kept = signed;
        if let Some((rate, row_keys)) = dropout {
            let keeps = rate.keeps(row_keys, u32x8::splat(simd, key as u32));
            kept = keeps.select(signed * rate.scale, zero);
            signed = keeps.select(signed, -signed);
        }
        kept.store_array(&mut row[half]);
        if let Some(saved) = saved.get_mut(key) {
            signed.store_array(&mut saved[half]);
        }
    }
}

#[simd]
fn backward<S: Simd>(
    simd: S,
    example: Example<'_>,
    scratch: &mut Scratch,
    mut saved: &[ScoreRow],
    grad_out: &[f32],
    mut gradients: Gradients<'_>,
) {
    let dim = example.queries.columns;
    let head_dim = example.head_dim();
    for head in 0..example.heads {
        let first = head * head_dim;
        let columns = first..first + head_dim;
        let queries = example.queries.columns(columns.clone());
        let keys = example.keys.columns(columns.clone());
        let values = example.values.columns(columns.clone());
        let grad_out = Matrix::new(grad_out, dim).columns(columns);
        pack_simd(simd, keys, &mut scratch.memory);
        let mut start = Start::Zero;
        for block in example.blocks() {
            let grad_out = grad_out.rows(block.queries.clone());
            let grad = room(&mut scratch.scores, &block);
            let kept = room(&mut scratch.kept, &block);

            // grad_weights = values × grad_outᵀ, which then becomes grad_scores in place
            pack_simd(simd, grad_out.transposed(), &mut scratch.block);
            scratch.block.widen();
            let values = values.rows(0..block.keys);
            multiply_simd(simd, values, &scratch.block, Start::Zero, as_output(grad));
            let (own_saved, rest) = saved.split_at(block.keys);
            saved = rest;
            for half in 0..block.queries.len().div_ceil(LANES) {
                softmax_backward(simd, example, grad, kept, own_saved, half);
            }
            let grad_scores = as_matrix(grad, &block);

            // grad_queries = grad_scoresᵀ × keys
            let mut out = gradients.queries(dim);
            let out = out.starting_at(block.queries.start, first);
            let by_query = grad_scores.transposed();
            multiply_simd(simd, by_query, &scratch.memory, Start::Zero, out);

            // grad_keys += grad_scores × queries
            let mut grad_memory = gradients.memory(dim);
            let queries = queries.rows(block.queries.clone());
            pack_simd(simd, queries, &mut scratch.block);
            let out = grad_memory.starting_at(0, first);
            multiply_simd(simd, grad_scores, &scratch.block, start, out);

            // grad_values += kept × grad_out
            pack_simd(simd, grad_out, &mut scratch.block);
            let out = grad_memory.starting_at(0, dim + first);
            multiply_simd(simd, as_matrix(kept, &block), &scratch.block, start, out);
            start = Start::Output;
        }
    }
}

/// Takes eight queries' `grad` back through dropout and the softmax: kept × grad − weight × Σ kept × grad.
/// It also fills `kept`, the weights after dropout, from the `saved` ones.
#[inline(always)]
fn softmax_backward<S: Simd>(
    simd: S,
    example: Example<'_>,
    grad: &mut [ScoreRow],
    kept: &mut [ScoreRow],
    saved: &[ScoreRow],
    half: usize,
) {
    let dropout_scale = example.dropout.map_or(1.0, |dropout| dropout.rate.scale);
    let zero = f32x8::splat(simd, 0.0);
    let mut sum = zero;
    for ((grad, kept), saved) in grad.iter_mut().zip(kept).zip(saved) {
        let weights = f32x8::load_array_ref(simd, &saved[half]);
        let weights = weights.simd_lt(0.0).select(zero, weights * dropout_scale);
        let product = weights * f32x8::load_array_ref(simd, &grad[half]);
        sum += product;
        weights.store_array(&mut kept[half]);
        product.store_array(&mut grad[half]);
    }
    let scale = example.scale();
    for (grad, saved) in grad.iter_mut().zip(saved) {
        let weights = f32x8::load_array_ref(simd, &saved[half]).abs();
        let product = f32x8::load_array_ref(simd, &grad[half]);
        (weights.mul_add(-sum, product) * scale).store_array(&mut grad[half]);
    }
}
