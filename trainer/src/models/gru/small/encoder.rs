//! One bidirectional layer.

use tch::Tensor;

use super::layer::Layer;
use crate::libtorch::{empty, floats, floats_mut, record};
use crate::models::gru::cell::GruCell;
use crate::models::gru::time_major::{Direction, TimeMajor};
use crate::models::products::matrix;
use crate::models::rows::add;

/// One direction of the layer.
struct Pass {
    layer: Layer,
    /// For each of its rows, the token's place in the packed order.
    sources: Vec<usize>,
    /// Where its half of the output begins.
    first_column: usize,
}

/// [N, D] to [N, D], both packed. The first cell reads from the left, and the second from the right.
pub fn forward(cells: [&GruCell; 2], x: &Tensor, steps: &TimeMajor) -> Tensor {
    let tokens = matrix(x);
    let (count, width) = (tokens.rows, tokens.columns);
    let half = matrix(&cells[0].weight_hh).columns;
    let mut out = empty(count, 2 * half);
    let mut inputs = vec![x];
    let mut passes = Vec::new();
    let directions = [Direction::LeftToRight, Direction::RightToLeft];
    for (index, (cell, direction)) in cells.into_iter().zip(directions).enumerate() {
        let mut pass = Pass {
            layer: Layer::new(cell, &steps.batch_sizes),
            sources: steps.sources(direction),
            first_column: index * half,
        };
        let rows = floats_mut(&mut pass.layer.inputs).chunks_exact_mut(width);
        for (row, source) in rows.zip(&pass.sources) {
            row.copy_from_slice(tokens.row(*source));
        }
        for step in 0..pass.layer.steps.len() {
            pass.layer.forward(step);
        }
        let out = floats_mut(&mut out);
        let states = floats(&pass.layer.states).chunks_exact(half);
        for (state, source) in states.zip(&pass.sources) {
            out[source * 2 * half + pass.first_column..][..half].copy_from_slice(state);
        }
        inputs.extend(cell.weights());
        passes.push(pass);
    }

    record(&out, &inputs, move |grad| {
        let mut grad_x = empty(count, width);
        floats_mut(&mut grad_x).fill(0.0);
        for pass in &mut passes {
            pass.backward(grad, floats_mut(&mut grad_x), width);
        }
        let mut grads = vec![grad_x];
        for pass in &passes {
            grads.extend(pass.layer.weight_gradients());
        }
        grads
    })
}

impl Pass {
    /// Adds to `grad_x`, whose rows have this `width`.
    fn backward(&mut self, grad: &Tensor, grad_x: &mut [f32], width: usize) {
        let grad = matrix(grad);
        let grad = grad.columns(self.first_column..self.first_column + grad.columns / 2);
        let mut grad_states = Vec::new();
        let mut grad_inputs = Vec::new();
        for step in (0..self.layer.steps.len()).rev() {
            let sources = &self.sources[self.layer.steps[step].clone()];
            grad_states.clear();
            for source in sources {
                grad_states.extend_from_slice(grad.row(*source));
            }
            grad_inputs.resize(sources.len() * width, 0.0);
            self.layer
                .backward(step, &mut grad_states, &mut grad_inputs);
            for (row, source) in grad_inputs.chunks_exact(width).zip(sources) {
                add(&mut grad_x[source * width..], row);
            }
        }
    }
}
