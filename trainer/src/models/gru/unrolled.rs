//! The decoder's pass over known outputs, as one operation of autograd with a backward pass of its own.

use tch::Tensor;

use super::attention::Memory;
use super::cell::GruCell;
use super::tape::Tape;
use super::time_major::{TimeMajor, add_to_first_rows, first_rows};
use crate::libtorch::record;
use crate::models::dropout::Dropout;
use crate::models::selection::RowSelection;

/// From embedded words to the top layer's states beside the contexts, both step after step. [N, D] to [N, 2 D]
pub fn forward(
    cells: &[GruCell],
    words: &Tensor,
    memory: &Memory,
    steps: &TimeMajor,
    dropout: &Dropout,
) -> Tensor {
    let device = words.device();
    let dim = words.size()[1];
    let batch_sizes = &steps.batch_sizes;
    let longest_first = RowSelection::new(&steps.longest_first, steps.longest_first.len(), device);
    let memory_states = longest_first.select(&memory.states);

    // In the order in which `Unrolled::backward` gives their gradients.
    let mut inputs = vec![memory_states.shallow_clone()];
    let mut layers = Vec::new();
    for (depth, cell) in cells.iter().enumerate() {
        let known_gates;
        let weight;
        if depth == 0 {
            // The words are known beforehand, so their part is one product for all steps.
            let halves = cell.weight_ih.chunk(2, 1);
            let words = dropout.forward(words, &steps.locations);
            known_gates = words.linear(&halves[0], Some(&cell.bias_ih));
            weight = halves[1].contiguous();
        } else {
            known_gates = cell.bias_ih.expand([words.size()[0], -1], false);
            weight = cell.weight_ih.shallow_clone();
        }
        let mask = dropout.mask(&steps.locations, dim, device);
        layers.push(Layer {
            tape: Tape::new(&cell.weight_hh, &cell.bias_hh, batch_sizes[0]),
            weight: weight.detach(),
            known_gates: known_gates.detach().split_with_sizes(batch_sizes, 0),
            dropout_masks: mask.map(|mask| mask.split_with_sizes(batch_sizes, 0)),
            inputs: Vec::new(),
        });
        inputs.extend([
            known_gates,
            weight,
            cell.weight_hh.shallow_clone(),
            cell.bias_hh.shallow_clone(),
        ]);
    }

    let mut unrolled = Unrolled {
        layers,
        memory: Memory {
            states: memory_states.detach(),
            mask: longest_first.select(&memory.mask),
        },
        batch_sizes: batch_sizes.clone(),
        order_of_padded: steps.order_of_padded(device),
        attention_weights: Vec::new(),
    };
    let features = unrolled.forward();
    let states = features.narrow(1, 0, dim);
    let inputs: Vec<&Tensor> = inputs.iter().collect();
    record(&features, &inputs, move |grad| {
        unrolled.backward(&states, grad)
    })
}

struct Unrolled {
    layers: Vec<Layer>,
    memory: Memory,
    batch_sizes: Vec<i64>,
    order_of_padded: RowSelection,
    /// For each step. [B, S]
    attention_weights: Vec<Tensor>,
}

impl Unrolled {
    /// The top layer's states beside the contexts. [N, 2 D]
    fn forward(&mut self) -> Tensor {
        let mut states = Vec::new();
        let mut contexts = Vec::new();
        let mut context = self.memory.states.select(1, 0).zeros_like(); // [B, D]
        for (step, rows) in self.batch_sizes.iter().enumerate() {
            let mut x = first_rows(&context, *rows);
            for layer in &mut self.layers {
                x = layer.forward(step, x);
            }
            let attention = self.memory.attend(&x);
            context = attention.context;
            self.attention_weights.push(attention.weights);
            states.push(x);
            contexts.push(context.shallow_clone());
        }
        Tensor::cat(&[Tensor::cat(&states, 0), Tensor::cat(&contexts, 0)], 1)
    }

    /// The gradient of the memory, and then of each layer's `known_gates`, `weight`, `weight_hh` and `bias_hh`.
    fn backward(&mut self, states: &Tensor, grad: &Tensor) -> Vec<Tensor> {
        let dim = states.size()[1];
        let grad_states = grad.narrow(1, 0, dim).copy();
        let grad_contexts = grad.narrow(1, dim, dim).copy();
        let grad_scores = self.backward_through_steps(&grad_states, &grad_contexts);

        // A state of the memory gains weight × the context's gradient + its score's gradient × the query.
        let weights = Tensor::cat(&self.attention_weights, 0);
        let as_values = self.sum_over_steps(&weights, &grad_contexts);
        let as_keys = self.sum_over_steps(&Tensor::cat(&grad_scores, 0), states);

        let mut grads = vec![as_values + as_keys];
        for layer in &mut self.layers {
            let tape = layer.tape.gradients();
            let grad_weight = tape.input_gates.tr().mm(&Tensor::cat(&layer.inputs, 0));
            grads.extend([tape.input_gates, grad_weight, tape.weight_hh, tape.bias_hh]);
        }
        grads
    }

    /// Gives the gradient of each step's attention scores. What a context gets from the step that it is fed to is
    /// added to `grad_contexts` in place. Both arguments are [N, D].
    fn backward_through_steps(
        &mut self,
        grad_states: &Tensor,
        grad_contexts: &Tensor,
    ) -> Vec<Tensor> {
        let grad_states = grad_states.split_with_sizes(&self.batch_sizes, 0);
        let grad_contexts = grad_contexts.split_with_sizes(&self.batch_sizes, 0);
        let mut grad_scores = Vec::new();
        let mut from_next_step = None;
        for step in (0..self.batch_sizes.len()).rev() {
            if let Some(from_next_step) = from_next_step.take() {
                add_to_first_rows(&grad_contexts[step], &from_next_step);
            }
            let attention = self
                .memory
                .attend_backward(&grad_contexts[step], &self.attention_weights[step]);
            grad_scores.push(attention.scores);
            let mut grad = attention.queries + &grad_states[step];
            for layer in self.layers.iter_mut().rev() {
                grad = layer.backward(step, grad);
            }
            from_next_step = Some(grad);
        }
        grad_scores.reverse();
        grad_scores
    }

    /// For each example, the sum of its steps' outer products. [N, S] and [N, D] to [B, S, D]
    fn sum_over_steps(&self, factors: &Tensor, x: &Tensor) -> Tensor {
        self.pad(factors).transpose(1, 2).bmm(&self.pad(x))
    }

    /// [N, width] to [B, T, width], with zeros as padding.
    fn pad(&self, x: &Tensor) -> Tensor {
        let shape = [self.batch_sizes[0], self.batch_sizes.len() as i64, -1];
        self.order_of_padded.unselect_with_zeros(x).view(shape)
    }
}

/// One of the decoder's layers. Its vectors have a tensor for each step.
struct Layer {
    tape: Tape,
    /// For what depends on the step before: the context in the first layer, and the layer below in the others. [3 D, D]
    weight: Tensor,
    /// What the gates get besides: the bias, and in the first layer the word's part. [B, 3 D]
    known_gates: Vec<Tensor>,
    /// [B, D]
    dropout_masks: Option<Vec<Tensor>>,
    /// After dropout. [B, D]
    inputs: Vec<Tensor>,
}

impl Layer {
    /// [B, D] to [B, D]
    fn forward(&mut self, step: usize, x: Tensor) -> Tensor {
        let x = self.dropout(step, x);
        let input_gates = self.known_gates[step].addmm(&x, &self.weight.tr());
        self.inputs.push(x);
        self.tape.forward(&input_gates)
    }

    /// From the gradient of the step's output to that of its input.
    fn backward(&mut self, step: usize, grad: Tensor) -> Tensor {
        let grad_input = self.tape.backward(grad).mm(&self.weight);
        self.dropout(step, grad_input)
    }

    fn dropout(&self, step: usize, x: Tensor) -> Tensor {
        match &self.dropout_masks {
            Some(masks) => x * &masks[step],
            None => x,
        }
    }
}
