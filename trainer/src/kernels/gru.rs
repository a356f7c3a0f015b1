//! A GRU's gates, and its decoder's attention, for one step of a batch.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::lanes::{LANES, dot, load, sigmoid, softmax, store, tanh};

/// What a row saves for the backward pass: the reset gate, the update gate, the candidate, the state before, and the
/// state's part in the candidate.
pub const SAVED_PARTS: usize = 5;
/// Which of them is the state before.
pub const SAVED_STATE: usize = 3;

/// `input_gates` and `hidden_gates` have three parts to a row, as in PyTorch: reset, update and candidate.
pub fn gates(
    dim: usize,
    input_gates: &[f32],
    hidden_gates: &[f32],
    states: &[f32],
    next: &mut [f32],
    saved: &mut [f32],
) {
    vectorised!(gates_simd(
        dim,
        input_gates,
        hidden_gates,
        states,
        next,
        saved
    ));
}

#[simd]
fn gates_simd<S: Simd>(
    simd: S,
    dim: usize,
    input_gates: &[f32],
    hidden_gates: &[f32],
    states: &[f32],
    next: &mut [f32],
    saved: &mut [f32],
) {
    // In two passes, because a processor overlaps several short chains of work, but not long ones.
    let gates = input_gates
        .chunks_exact(3 * dim)
        .zip(hidden_gates.chunks_exact(3 * dim));
    for ((input, hidden), saved) in gates.clone().zip(saved.chunks_exact_mut(SAVED_PARTS * dim)) {
        let parts = input.chunks(LANES).zip(hidden.chunks(LANES));
        for (gate, (input, hidden)) in saved[..2 * dim].chunks_mut(LANES).zip(parts) {
            store(sigmoid(simd, load(simd, input) + load(simd, hidden)), gate);
        }
    }
    let states = states.chunks_exact(dim).zip(next.chunks_exact_mut(dim));
    let rows = gates
        .zip(states)
        .zip(saved.chunks_exact_mut(SAVED_PARTS * dim));
    for (((input, hidden), (state, next)), saved) in rows {
        for at in (0..dim).step_by(LANES) {
            let reset = load(simd, &saved[at..]);
            let update = load(simd, &saved[dim + at..]);
            let hidden_part = load(simd, &hidden[2 * dim + at..]);
            let input_part = load(simd, &input[2 * dim + at..]);
            let state = load(simd, &state[at..]);
            let candidate = tanh(simd, reset.mul_add(hidden_part, input_part));
            store(
                update.mul_add(state - candidate, candidate),
                &mut next[at..],
            );
            for (part, value) in [(2, candidate), (SAVED_STATE, state), (4, hidden_part)] {
                store(value, &mut saved[part * dim + at..(part + 1) * dim]);
            }
        }
    }
}

/// From the next state's gradient to those of the three things that [`gates`] was given.
pub fn gates_backward(
    dim: usize,
    grad: &[f32],
    saved: &[f32],
    grad_input: &mut [f32],
    grad_hidden: &mut [f32],
    grad_state: &mut [f32],
) {
    vectorised!(gates_backward_simd(
        dim,
        grad,
        saved,
        grad_input,
        grad_hidden,
        grad_state
    ));
}

#[simd]
fn gates_backward_simd<S: Simd>(
    simd: S,
    dim: usize,
    grad: &[f32],
    saved: &[f32],
    grad_input: &mut [f32],
    grad_hidden: &mut [f32],
    grad_state: &mut [f32],
) {
    let rows = grad
        .chunks_exact(dim)
        .zip(saved.chunks_exact(SAVED_PARTS * dim));
    for (row, (grad, saved)) in rows.enumerate() {
        for at in (0..dim).step_by(LANES) {
            let grad = load(simd, &grad[at..]);
            let reset = load(simd, &saved[at..]);
            let update = load(simd, &saved[dim + at..]);
            let candidate = load(simd, &saved[2 * dim + at..]);
            let state = load(simd, &saved[SAVED_STATE * dim + at..]);
            let hidden_part = load(simd, &saved[4 * dim + at..]);
            let grad_candidate = grad * (-update + 1.0) * (-candidate * candidate + 1.0);
            let grad_update = grad * (state - candidate) * update * (-update + 1.0);
            let grad_reset = grad_candidate * hidden_part * reset * (-reset + 1.0);
            let parts = [
                (grad_reset, grad_reset),
                (grad_update, grad_update),
                (grad_candidate, grad_candidate * reset),
            ];
            for (part, (input, hidden)) in parts.into_iter().enumerate() {
                let range = (3 * row + part) * dim + at..(3 * row + part + 1) * dim;
                store(input, &mut grad_input[range.clone()]);
                store(hidden, &mut grad_hidden[range]);
            }
            store(
                grad * update,
                &mut grad_state[row * dim + at..(row + 1) * dim],
            );
        }
    }
}

/// The encoder's output.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    pub states: &'a [f32],
    /// The states that each row of a batch attends to.
    pub spans: &'a [Range<usize>],
    /// The width of a row of scores. No span is longer.
    pub longest: usize,
    pub dim: usize,
}

/// Scores each row's memory against its query, and writes its softmax-weighted mean to `context`.
/// Given the `weights` of such a pass, it is that pass's backward one, and `scores` are the scores' gradient.
pub fn attend(
    memory: Memory<'_>,
    queries: &[f32],
    weights: Option<&[f32]>,
    scores: &mut [f32],
    context: &mut [f32],
) {
    vectorised!(attend_simd(memory, queries, weights, scores, context));
}

#[simd]
fn attend_simd<S: Simd>(
    simd: S,
    memory: Memory<'_>,
    queries: &[f32],
    weights: Option<&[f32]>,
    scores: &mut [f32],
    context: &mut [f32],
) {
    let Memory { longest, dim, .. } = memory;
    scores.fill(0.0);
    context.fill(0.0);
    let rows = queries
        .chunks_exact(dim)
        .zip(scores.chunks_exact_mut(longest))
        .zip(context.chunks_exact_mut(dim));
    for (row, ((query, scores), context)) in rows.enumerate() {
        let span = &memory.spans[row];
        let tokens = memory.states[span.start * dim..span.end * dim].chunks_exact(dim);
        for (score, token) in scores.iter_mut().zip(tokens.clone()) {
            *score = dot(simd, query, token);
        }
        if let Some(weights) = weights {
            let weights = &weights[row * longest..][..longest];
            let mean = dot(simd, weights, scores);
            for (score, weight) in scores.iter_mut().zip(weights) {
                *score = weight * (*score - mean);
            }
        } else {
            softmax(simd, scores, span.len());
        }
        for (score, token) in scores.iter().zip(tokens) {
            for (context, token) in context.iter_mut().zip(token) {
                *context += token * score;
            }
        }
    }
}

/// Adds each row's vector to the gradient of each state in its span, times that row's factor for the state.
pub fn add_to_memory(memory: Memory<'_>, factors: &[f32], vectors: &[f32], grad: &mut [f32]) {
    vectorised!(add_to_memory_simd(memory, factors, vectors, grad));
}

#[simd]
fn add_to_memory_simd<S: Simd>(
    _: S,
    memory: Memory<'_>,
    factors: &[f32],
    vectors: &[f32],
    grad: &mut [f32],
) {
    let Memory { longest, dim, .. } = memory;
    let rows = factors.chunks_exact(longest).zip(vectors.chunks_exact(dim));
    for ((factors, vector), span) in rows.zip(memory.spans) {
        let states = grad[span.start * dim..span.end * dim].chunks_exact_mut(dim);
        for (state, factor) in states.zip(factors) {
            for (sum, value) in state.iter_mut().zip(vector) {
                *sum += value * factor;
            }
        }
    }
}
