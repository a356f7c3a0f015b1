//! The decoder's unscaled dot attention over the encoder's output, for one step, forwards and backwards.
//!
//! Luong, Pham and Manning (2015), "Effective Approaches to Attention-based Neural Machine Translation".

use tch::{Kind, Tensor};

use super::time_major::first_rows;
use crate::kernels::gru as kernel;
use crate::libtorch::{floats, floats_mut};

/// The encoder's output. A batch that has shrunk attends to the first rows.
pub struct Memory {
    /// [B, S, D]
    pub states: Tensor,
    /// Hides its padding. [B, S]
    pub mask: Tensor,
}

pub struct Attention {
    /// [B, S]
    pub weights: Tensor,
    /// [B, D]
    pub context: Tensor,
}

pub struct Gradients {
    /// [B, S]
    pub scores: Tensor,
    /// [B, D]
    pub queries: Tensor,
}

impl Memory {
    /// `queries` is [B, D].
    pub fn attend(&self, queries: &Tensor) -> Attention {
        let (weights, context) = if queries.device().is_cuda() {
            let rows = queries.size()[0];
            let states = first_rows(&self.states, rows);
            let scores = dot_products(&states, queries);
            let weights = (scores + first_rows(&self.mask, rows)).softmax(1, None);
            let context = weighted_sum(&states, &weights);
            (weights, context)
        } else {
            self.run_kernel(queries, None)
        };
        Attention { weights, context }
    }

    /// From the context's gradient [B, D], and the `weights` that [`Self::attend`] gave.
    pub fn attend_backward(&self, grad_context: &Tensor, weights: &Tensor) -> Gradients {
        let (scores, queries) = if grad_context.device().is_cuda() {
            let states = first_rows(&self.states, grad_context.size()[0]);
            let grad_weights = dot_products(&states, grad_context);
            let grad_scores =
                Tensor::internal_softmax_backward_data(&grad_weights, weights, 1, Kind::Float);
            let grad_queries = weighted_sum(&states, &grad_scores);
            (grad_scores, grad_queries)
        } else {
            self.run_kernel(grad_context, Some(weights))
        };
        Gradients { scores, queries }
    }

    pub fn keep(&mut self, rows: &Tensor) {
        self.states = self.states.index_select(0, rows);
        self.mask = self.mask.index_select(0, rows);
    }

    /// One kernel serves both passes. It gives a factor for each state [B, S], and the states' sum under them [B, D].
    fn run_kernel(&self, vectors: &Tensor, weights: Option<&Tensor>) -> (Tensor, Tensor) {
        let rows = vectors.size()[0];
        let size = self.states.size();
        let longest = size[1] as usize;
        let mut spans = Vec::new();
        for (row, mask) in floats(&self.mask).chunks_exact(longest).enumerate() {
            let length = mask.partition_point(|added| *added == 0.0);
            spans.push(row * longest..row * longest + length);
        }
        let memory = kernel::Memory {
            states: floats(&self.states),
            spans: &spans,
            longest,
            dim: size[2] as usize,
        };
        let mut factors = Tensor::zeros([rows, size[1]], (Kind::Float, vectors.device()));
        let mut sums = vectors.zeros_like();
        kernel::attend(
            memory,
            floats(vectors),
            weights.map(floats),
            floats_mut(&mut factors),
            floats_mut(&mut sums),
        );
        (factors, sums)
    }
}

/// [B, S, D] and [B, D] to [B, S]
fn dot_products(states: &Tensor, vectors: &Tensor) -> Tensor {
    states.bmm(&vectors.unsqueeze(2)).squeeze_dim(2)
}

/// [B, S, D] and [B, S] to [B, D]
fn weighted_sum(states: &Tensor, factors: &Tensor) -> Tensor {
    factors.unsqueeze(1).bmm(states).squeeze_dim(1)
}
