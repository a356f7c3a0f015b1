//! Backpropagation through time for one GRU layer, written by hand.
//!
//! Autograd would make and add up a whole weight gradient at every step. Here each is one product at the end.

use tch::{Kind, Tensor};

use super::gates;
use super::time_major::{add_to_first_rows, first_rows};

/// One layer on its way through a sequence and back. Nothing here is seen by autograd.
pub struct Tape {
    /// [3 D, D]
    weight_hh: Tensor,
    weight_hh_transposed: Tensor,
    bias_hh: Tensor,
    /// [B, D]
    state: Tensor,
    /// The steps that the backward pass has yet to reach.
    forward_steps: Vec<ForwardStep>,
    /// The gradient of the state that the next step passed back.
    grad_from_next_step: Option<Tensor>,
    /// The steps that it has been through, from the last.
    backward_steps: Vec<BackwardStep>,
}

struct ForwardStep {
    state_before: Tensor,
    saved_by_gates: Tensor,
}

struct BackwardStep {
    state_before: Tensor,
    grad_input_gates: Tensor,
    grad_hidden_gates: Tensor,
}

pub struct Gradients {
    /// Of all steps. [N, 3 D]
    pub input_gates: Tensor,
    pub weight_hh: Tensor,
    pub bias_hh: Tensor,
}

impl Tape {
    pub fn new(weight_hh: &Tensor, bias_hh: &Tensor, rows: i64) -> Self {
        let weight_hh = weight_hh.detach();
        let dim = weight_hh.size()[1];
        Self {
            state: Tensor::zeros([rows, dim], (Kind::Float, weight_hh.device())),
            weight_hh_transposed: weight_hh.tr(),
            weight_hh,
            bias_hh: bias_hh.detach(),
            forward_steps: Vec::new(),
            grad_from_next_step: None,
            backward_steps: Vec::new(),
        }
    }

    /// One step, to the next state. [B, 3 D] to [B, D]. B may shrink from step to step.
    pub fn forward(&mut self, input_gates: &Tensor) -> Tensor {
        let state_before = first_rows(&self.state, input_gates.size()[0]);
        let hidden_gates = if self.forward_steps.is_empty() {
            // The first state is zero.
            self.bias_hh.expand_as(input_gates).contiguous()
        } else {
            self.bias_hh
                .addmm(&state_before, &self.weight_hh_transposed)
        };
        let output = gates::forward(input_gates, &hidden_gates, &state_before);
        self.forward_steps.push(ForwardStep {
            state_before,
            saved_by_gates: output.saved,
        });
        self.state = output.next_state.shallow_clone();
        output.next_state
    }

    /// One step back. It takes over `grad`, that of the step's output, and gives that of its `input_gates`.
    pub fn backward(&mut self, grad: Tensor) -> Tensor {
        let Some(step) = self.forward_steps.pop() else {
            unreachable!("more steps back than forward")
        };
        if let Some(from_next_step) = self.grad_from_next_step.take() {
            add_to_first_rows(&grad, &from_next_step);
        }
        let mut grads = gates::backward(&grad, &step.saved_by_gates);
        if !self.forward_steps.is_empty() {
            let grad_state = grads.state.addmm_(&grads.hidden_gates, &self.weight_hh);
            self.grad_from_next_step = Some(grad_state);
        }
        self.backward_steps.push(BackwardStep {
            state_before: step.state_before,
            grad_input_gates: grads.input_gates.shallow_clone(),
            grad_hidden_gates: grads.hidden_gates,
        });
        grads.input_gates
    }

    /// To be called after all steps back.
    pub fn gradients(&mut self) -> Gradients {
        let mut states = Vec::new();
        let mut grad_input_gates = Vec::new();
        let mut grad_hidden_gates = Vec::new();
        for step in self.backward_steps.drain(..).rev() {
            states.push(step.state_before);
            grad_input_gates.push(step.grad_input_gates);
            grad_hidden_gates.push(step.grad_hidden_gates);
        }
        let states = concatenate(states); // [N, D]
        let grad_input_gates = concatenate(grad_input_gates); // [N, 3 D]
        let grad_hidden_gates = concatenate(grad_hidden_gates); // [N, 3 D]
        Gradients {
            input_gates: grad_input_gates,
            weight_hh: grad_hidden_gates.tr().mm(&states),
            bias_hh: grad_hidden_gates.sum_dim_intlist(0, false, None),
        }
    }
}

/// Frees the steps' own tensors as soon as they are joined.
fn concatenate(steps: Vec<Tensor>) -> Tensor {
    Tensor::cat(&steps, 0)
}
