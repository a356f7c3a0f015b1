//! One layer on its way through a batch and back. Its matrices have a row for each token, step after step.

use std::ops::Range;

use tch::Tensor;

use crate::kernels::gru::{SAVED_PARTS, SAVED_STATE, gates, gates_backward};
use crate::kernels::matrix::Matrix;
use crate::kernels::panels::Panels;
use crate::kernels::product::{Start, multiply_panels};
use crate::libtorch::{empty, floats, floats_mut};
use crate::models::gru::cell::GruCell;
use crate::models::products::{bias_gradient, matrix, product};
use crate::models::rows::add;

/// From inputs or states to their part in the gates.
struct ToGates {
    weight: Panels,
    weight_transposed: Panels,
    bias: Vec<f32>,
    /// In the forward pass, its first rows hold the latest step's gates. In the backward pass, each step overwrites its
    /// own rows with their gradient. [N, 3 D]
    gates: Tensor,
}

impl ToGates {
    fn new(weight: &Tensor, bias: &Tensor, tokens: usize) -> Self {
        let weight = matrix(weight);
        Self {
            weight: Panels::new(weight),
            weight_transposed: Panels::new(weight.transposed()),
            bias: floats(bias).to_vec(),
            gates: empty(tokens, weight.rows),
        }
    }

    /// `None` stands for this many `rows` of zeros.
    fn forward(&mut self, x: Option<Matrix<'_>>, rows: usize) -> &[f32] {
        let gates = &mut floats_mut(&mut self.gates)[..rows * self.bias.len()];
        if let Some(x) = x {
            let bias = Start::Matrix(Matrix::repeated(&self.bias, rows));
            multiply_panels(x, &self.weight_transposed, bias, gates);
        } else {
            for row in gates.chunks_exact_mut(self.bias.len()) {
                row.copy_from_slice(&self.bias);
            }
        }
        gates
    }
}

pub struct Layer {
    from_input: ToGates,
    from_state: ToGates,
    /// Each step's rows.
    pub steps: Vec<Range<usize>>,
    /// The caller fills a step's rows before that step. [N, inputs]
    pub inputs: Tensor,
    /// [N, D]
    pub states: Tensor,
    /// What the gates keep for the backward pass.
    saved: Tensor,
    /// The gradient of the states that the step after passed back.
    from_next_step: Vec<f32>,
    dim: usize,
}

impl Layer {
    pub fn new(cell: &GruCell, batch_sizes: &[i64]) -> Self {
        let mut steps = Vec::new();
        let mut tokens = 0;
        for rows in batch_sizes {
            steps.push(tokens..tokens + *rows as usize);
            tokens += *rows as usize;
        }
        let dim = matrix(&cell.weight_hh).columns;
        Self {
            from_input: ToGates::new(&cell.weight_ih, &cell.bias_ih, tokens),
            from_state: ToGates::new(&cell.weight_hh, &cell.bias_hh, tokens),
            steps,
            inputs: empty(tokens, matrix(&cell.weight_ih).columns),
            states: empty(tokens, dim),
            saved: empty(tokens, SAVED_PARTS * dim),
            from_next_step: Vec::new(),
            dim,
        }
    }

    /// Gives the step's states.
    pub fn forward(&mut self, step: usize) -> &[f32] {
        let dim = self.dim;
        let rows = self.steps[step].clone();
        let (earlier, later) = floats_mut(&mut self.states).split_at_mut(rows.start * dim);
        let next = &mut later[..rows.len() * dim];
        let zeros;
        let before: &[f32] = if step == 0 {
            zeros = vec![0.0; next.len()];
            &zeros
        } else {
            &earlier[self.steps[step - 1].start * dim..][..next.len()]
        };

        let inputs = matrix(&self.inputs).rows(rows.clone());
        let input_gates = self.from_input.forward(Some(inputs), rows.len());
        let states = (step > 0).then(|| Matrix::new(before, dim));
        let hidden_gates = self.from_state.forward(states, rows.len());
        let saved = rows_mut(&mut self.saved, rows);
        gates(dim, input_gates, hidden_gates, before, next, saved);
        next
    }

    /// From the gradient of the step's states, which it overwrites, to that of its inputs. Steps come from the last.
    pub fn backward(&mut self, step: usize, grad: &mut [f32], grad_inputs: &mut [f32]) {
        let rows = self.steps[step].clone();
        // Rows that end at this step have none from the next.
        add(grad, &self.from_next_step);
        self.from_next_step.resize(grad.len(), 0.0);
        let input_gates = rows_mut(&mut self.from_input.gates, rows.clone());
        let hidden_gates = rows_mut(&mut self.from_state.gates, rows.clone());
        let saved = matrix(&self.saved).rows(rows).values;
        let grad_states = &mut self.from_next_step;
        gates_backward(
            self.dim,
            grad,
            saved,
            input_gates,
            hidden_gates,
            grad_states,
        );

        let input_gates = Matrix::new(input_gates, 3 * self.dim);
        multiply_panels(
            input_gates,
            &self.from_input.weight,
            Start::Zero,
            grad_inputs,
        );
        if step > 0 {
            let hidden_gates = Matrix::new(hidden_gates, 3 * self.dim);
            multiply_panels(
                hidden_gates,
                &self.from_state.weight,
                Start::Output,
                grad_states,
            );
        }
    }

    /// After all steps back, in the order of [`GruCell::weights`].
    pub fn weight_gradients(&self) -> [Tensor; 4] {
        let input_gates = &self.from_input.gates;
        let hidden_gates = &self.from_state.gates;
        let columns = SAVED_STATE * self.dim..(SAVED_STATE + 1) * self.dim;
        let states_before = matrix(&self.saved).columns(columns);
        [
            product(matrix(input_gates).transposed(), matrix(&self.inputs), None),
            product(matrix(hidden_gates).transposed(), states_before, None),
            bias_gradient(input_gates),
            bias_gradient(hidden_gates),
        ]
    }
}

pub fn rows_mut(x: &mut Tensor, rows: Range<usize>) -> &mut [f32] {
    let width = matrix(x).columns;
    &mut floats_mut(x)[rows.start * width..rows.end * width]
}
