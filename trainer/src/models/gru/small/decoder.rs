//! The decoder's pass over known outputs.

use std::ops::Range;

use tch::Tensor;

use super::layer::{Layer, rows_mut};
use crate::kernels::dropout::{self, Fused, Rate};
use crate::kernels::gru::{Memory, add_to_memory, attend};
use crate::kernels::matrix::Matrix;
use crate::libtorch::{empty, floats, floats_mut, record};
use crate::models::dropout::Dropout;
use crate::models::gru::cell::GruCell;
use crate::models::gru::time_major::{Direction, TimeMajor};
use crate::models::products::matrix;
use crate::models::rows::add;

/// The encoder's output.
pub struct Encoded<'a> {
    /// Packed. [tokens, D]
    pub states: &'a Tensor,
    /// Where each example's tokens lie.
    pub spans: &'a [Range<usize>],
}

/// From embedded words, step after step, to the top layer's states beside the contexts, packed. [N, D] to [N, 2 D]
pub fn forward(
    cells: &[GruCell],
    words: &Tensor,
    encoded: &Encoded<'_>,
    steps: &TimeMajor,
    dropout: &Dropout,
) -> Tensor {
    let words = dropout.forward(words, &steps.locations);
    let mut inputs = vec![&words, encoded.states];
    let mut layers = Vec::new();
    for cell in cells {
        let keys = dropout
            .is_on()
            .then(|| dropout.next_token_keys(&steps.locations));
        layers.push(DecoderLayer {
            layer: Layer::new(cell, &steps.batch_sizes),
            dropout: keys.map(|keys| (Rate::new(dropout.rate), keys)),
        });
        inputs.extend(cell.weights());
    }
    let mut spans = Vec::new();
    for example in &steps.longest_first {
        spans.push(encoded.spans[*example as usize].clone());
    }
    let mut unrolled = Unrolled {
        layers,
        memory: encoded.states.shallow_clone(),
        longest: spans.iter().map(Range::len).max().unwrap_or(0),
        spans,
        sources: steps.sources(Direction::LeftToRight),
        attention_weights: Vec::new(),
        dim: matrix(&words).columns,
    };
    let features = unrolled.forward(matrix(&words));
    record(&features, &inputs, move |grad| {
        unrolled.backward(matrix(grad))
    })
}

struct DecoderLayer {
    layer: Layer,
    /// Of what it gets besides a word: the context, or the states of the layer below. There is a key for each token.
    dropout: Option<(Rate, Vec<u64>)>,
}

impl DecoderLayer {
    /// Applies the step's dropout to `x`, or to its gradient.
    fn drop(&self, step: usize, x: &[f32], out: &mut [f32]) {
        match &self.dropout {
            Some((rate, keys)) => {
                let keys = &keys[self.layer.steps[step].clone()];
                dropout::forward(*rate, keys, x, Fused::Nothing, out);
            }
            None => out.copy_from_slice(x),
        }
    }
}

struct Unrolled {
    layers: Vec<DecoderLayer>,
    memory: Tensor,
    /// The part of it that each row of a step attends to.
    spans: Vec<Range<usize>>,
    /// The most tokens in a span.
    longest: usize,
    /// For each token, its place in the packed order.
    sources: Vec<usize>,
    /// [N, longest]
    attention_weights: Vec<f32>,
    dim: usize,
}

impl Unrolled {
    fn forward(&mut self, words: Matrix<'_>) -> Tensor {
        let dim = self.dim;
        let mut features = empty(words.rows, 2 * dim);
        let out = floats_mut(&mut features);
        self.attention_weights = vec![0.0; words.rows * self.longest];
        let steps = self.layers[0].layer.steps.clone();
        let mut context = vec![0.0; steps[0].len() * dim];
        let (mut x, mut dropped) = (Vec::new(), Vec::new());
        for (step, rows) in steps.into_iter().enumerate() {
            context.truncate(rows.len() * dim);
            dropped.resize(context.len(), 0.0);
            x.clone_from(&context);
            for (depth, own) in self.layers.iter_mut().enumerate() {
                own.drop(step, &x, &mut dropped);
                let inputs = rows_mut(&mut own.layer.inputs, rows.clone());
                if depth == 0 {
                    let pairs = inputs
                        .chunks_exact_mut(2 * dim)
                        .zip(dropped.chunks_exact(dim));
                    for (token, (input, context)) in rows.clone().zip(pairs) {
                        side_by_side(words.row(token), context, input);
                    }
                } else {
                    inputs.copy_from_slice(&dropped);
                }
                x.copy_from_slice(own.layer.forward(step));
            }

            let memory = Memory {
                states: floats(&self.memory),
                spans: &self.spans,
                longest: self.longest,
                dim,
            };
            let weights =
                &mut self.attention_weights[rows.start * self.longest..rows.end * self.longest];
            attend(memory, &x, None, weights, &mut context);
            let pairs = x.chunks_exact(dim).zip(context.chunks_exact(dim));
            for (source, (state, context)) in self.sources[rows].iter().zip(pairs) {
                side_by_side(state, context, &mut out[source * 2 * dim..]);
            }
        }
        features
    }

    /// The gradient of the words, that of the memory, and then those of each layer's weights.
    fn backward(&mut self, grad: Matrix<'_>) -> Vec<Tensor> {
        let dim = self.dim;
        let mut grad_words = empty(grad.rows, dim);
        let mut grad_memory = self.memory.zeros_like();
        let steps = self.layers[0].layer.steps.clone();
        // The gradient of the current layer's states. After the lowest layer, that of the previous step's context.
        let mut grad_x = Vec::new();
        let mut grad_inputs = Vec::new();
        for (step, rows) in steps.into_iter().enumerate().rev() {
            grad_x =
                self.attend_backward(rows.clone(), grad, &grad_x, floats_mut(&mut grad_memory));
            for (depth, own) in self.layers.iter_mut().enumerate().rev() {
                let parts = if depth == 0 { 2 } else { 1 };
                grad_inputs.resize(parts * grad_x.len(), 0.0);
                own.layer.backward(step, &mut grad_x, &mut grad_inputs);
                if depth == 0 {
                    take_words(
                        &mut grad_inputs,
                        rows_mut(&mut grad_words, rows.clone()),
                        dim,
                    );
                }
                own.drop(step, &grad_inputs, &mut grad_x);
            }
        }

        let mut grads = vec![grad_words, grad_memory];
        for own in &self.layers {
            grads.extend(own.layer.weight_gradients());
        }
        grads
    }

    /// The gradient of the top layer's states at the step with these `rows`. Its contexts have a gradient in `grad`, and
    /// another `from_next_step`. It adds to `grad_memory`.
    fn attend_backward(
        &self,
        rows: Range<usize>,
        grad: Matrix<'_>,
        from_next_step: &[f32],
        grad_memory: &mut [f32],
    ) -> Vec<f32> {
        let dim = self.dim;
        let sources = &self.sources[rows.clone()];
        let mut grad_context = Vec::with_capacity(rows.len() * dim);
        for source in sources {
            grad_context.extend_from_slice(&grad.row(*source)[dim..]);
        }
        add(&mut grad_context, from_next_step);

        let memory = Memory {
            states: floats(&self.memory),
            spans: &self.spans,
            longest: self.longest,
            dim,
        };
        let weights = &self.attention_weights[rows.start * self.longest..rows.end * self.longest];
        let mut grad_scores = vec![0.0; weights.len()];
        let mut grad_states = vec![0.0; grad_context.len()];
        attend(
            memory,
            &grad_context,
            Some(weights),
            &mut grad_scores,
            &mut grad_states,
        );
        for (row, source) in grad_states.chunks_exact_mut(dim).zip(sources) {
            add(row, grad.row(*source));
        }

        // A state of the memory was a value, and it was a key.
        let top = &self.layers[self.layers.len() - 1].layer;
        let queries = &floats(&top.states)[rows.start * dim..rows.end * dim];
        add_to_memory(memory, weights, &grad_context, grad_memory);
        add_to_memory(memory, &grad_scores, queries, grad_memory);
        grad_states
    }
}

fn side_by_side(left: &[f32], right: &[f32], out: &mut [f32]) {
    out[..left.len()].copy_from_slice(left);
    out[left.len()..][..right.len()].copy_from_slice(right);
}

/// Moves the left half of each of `rows` to `words`, which leaves the right halves.
fn take_words(rows: &mut Vec<f32>, words: &mut [f32], dim: usize) {
    for (row, word) in words.chunks_exact_mut(dim).enumerate() {
        let middle = (2 * row + 1) * dim;
        word.copy_from_slice(&rows[middle - dim..middle]);
        rows.copy_within(middle..middle + dim, row * dim);
    }
    rows.truncate(words.len());
}
