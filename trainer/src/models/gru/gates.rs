//! A GRU's gates for one step, forwards and backwards: libtorch's kernel on a GPU, and ours on the CPU.
//!
//! As in PyTorch, `input_gates` is `W_ih x + b_ih` and `hidden_gates` is `W_hh state + b_hh`. Both are [B, 3 D].

use tch::{Kind, Tensor};

use crate::kernels::gru::{self as kernel, SAVED_PARTS};
use crate::libtorch::{cuda_gru_gates, floats, floats_mut};

pub struct Output {
    /// [B, D]
    pub next_state: Tensor,
    /// What [`backward`] needs.
    pub saved: Tensor,
}

/// The gradients of what [`forward`] takes.
pub struct Gradients {
    pub input_gates: Tensor,
    pub hidden_gates: Tensor,
    pub state: Tensor,
}

pub fn forward(input_gates: &Tensor, hidden_gates: &Tensor, state: &Tensor) -> Output {
    if state.device().is_cuda() {
        let [next_state, saved] = cuda_gru_gates([input_gates, hidden_gates, state]);
        return Output { next_state, saved };
    }
    let size = state.size();
    let rows = size[0];
    let dim = size[1];
    let mut next_state = state.zeros_like();
    let mut saved = Tensor::zeros(
        [rows, SAVED_PARTS as i64 * dim],
        (Kind::Float, state.device()),
    );
    kernel::gates(
        dim as usize,
        floats(input_gates),
        floats(hidden_gates),
        floats(state),
        floats_mut(&mut next_state),
        floats_mut(&mut saved),
    );
    Output { next_state, saved }
}

/// `grad` is that of the next state. [B, D]
pub fn backward(grad: &Tensor, saved: &Tensor) -> Gradients {
    if grad.device().is_cuda() {
        let [input_gates, hidden_gates, state] = cuda_gru_gates([grad, saved]);
        return Gradients {
            input_gates,
            hidden_gates,
            state,
        };
    }
    let size = grad.size();
    let rows = size[0];
    let dim = size[1];
    let options = (Kind::Float, grad.device());
    let mut grads = Gradients {
        input_gates: Tensor::zeros([rows, 3 * dim], options),
        hidden_gates: Tensor::zeros([rows, 3 * dim], options),
        state: Tensor::zeros([rows, dim], options),
    };
    kernel::gates_backward(
        dim as usize,
        floats(grad),
        floats(saved),
        floats_mut(&mut grads.input_gates),
        floats_mut(&mut grads.hidden_gates),
        floats_mut(&mut grads.state),
    );
    grads
}
