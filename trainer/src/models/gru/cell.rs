//! One GRU layer's weights, laid out as in `torch.nn.GRUCell`.
//!
//! Cho et al. (2014), "Learning Phrase Representations using RNN Encoder-Decoder for Statistical Machine Translation".

use tch::Tensor;

use super::gates;
use super::tape::Tape;
use crate::libtorch::record;
use crate::models::products::linear;
use crate::models::selection::RowSelection;
use crate::models::weights::{Builder, Initializer};

pub struct GruCell {
    /// [3 dim, inputs]
    pub weight_ih: Tensor,
    /// [3 dim, dim]
    pub weight_hh: Tensor,
    /// [3 dim]
    pub bias_ih: Tensor,
    /// [3 dim]
    pub bias_hh: Tensor,
}

impl GruCell {
    pub fn new(builder: &Builder, inputs: usize, dim: usize, initializer: Initializer) -> Self {
        Self {
            weight_ih: builder.add("weight_ih", &[3 * dim, inputs], initializer),
            weight_hh: builder.add("weight_hh", &[3 * dim, dim], initializer),
            bias_ih: builder.add("bias_ih", &[3 * dim], initializer),
            bias_hh: builder.add("bias_hh", &[3 * dim], initializer),
        }
    }

    pub fn weights(&self) -> [&Tensor; 4] {
        [
            &self.weight_ih,
            &self.weight_hh,
            &self.bias_ih,
            &self.bias_hh,
        ]
    }

    /// One step of decoding, from `x` [B, inputs] and `state` [B, dim] to the next state.
    pub fn step(&self, x: &Tensor, state: &Tensor) -> Tensor {
        let input_gates = linear(x, &self.weight_ih, Some(&self.bias_ih));
        let hidden_gates = linear(state, &self.weight_hh, Some(&self.bias_hh));
        gates::forward(&input_gates, &hidden_gates, state).next_state
    }

    /// Runs over whole rows, whose tokens `order` puts step after step. [N, inputs] to [N, dim], both packed.
    pub fn forward(&self, x: &Tensor, order: &RowSelection, batch_sizes: &[i64]) -> Tensor {
        let input_gates = order.select(x).linear(&self.weight_ih, Some(&self.bias_ih)); // [N, 3 dim]
        let mut tape = Tape::new(&self.weight_hh, &self.bias_hh, batch_sizes[0]);
        let mut states = Vec::new();
        for step in input_gates.detach().split_with_sizes(batch_sizes, 0) {
            states.push(tape.forward(&step));
        }

        let batch_sizes = batch_sizes.to_vec();
        let inputs = [&input_gates, &self.weight_hh, &self.bias_hh];
        let output = record(&Tensor::cat(&states, 0), &inputs, move |grad| {
            let steps = grad.copy().split_with_sizes(&batch_sizes, 0);
            for grad_state in steps.into_iter().rev() {
                // The tape gives all steps' gradients together below.
                let _ = tape.backward(grad_state);
            }
            let grads = tape.gradients();
            vec![grads.input_gates, grads.weight_hh, grads.bias_hh]
        });
        order.unselect(&output)
    }
}
