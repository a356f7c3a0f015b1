//! A block's MLP. A small one on one CPU thread is one operation of autograd, which skips the hidden units that are off.

use sweepr_studies::model::TransformerConfig;
use tch::Tensor;

use super::init::linear;
use crate::kernels::dropout::Rate;
use crate::kernels::matrix::Matrix;
use crate::kernels::panels;
use crate::kernels::sparse::Active;
use crate::libtorch::{empty, floats, floats_mut, record};
use crate::models::dropout::Dropout;
use crate::models::layers::Linear;
use crate::models::packing::Location;
use crate::models::products::{bias_gradient, is_small, matrix, product};
use crate::models::weights::Builder;

pub struct Mlp {
    up: Linear,
    down: Linear,
}

impl Mlp {
    pub fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        let (dim, hidden) = (config.dim, config.feedforward);
        Self {
            up: linear(&builder.under("up"), config, dim, hidden),
            down: linear(&builder.under("down"), config, hidden, dim),
        }
    }

    /// `down(dropout(relu(up(x))))` on [N, D], whose rows are the tokens at `locations`.
    pub fn forward(&self, x: &Tensor, dropout: &Dropout, locations: &[Location]) -> Tensor {
        if is_small(&self.up.weight) {
            return self.run_kernels(x, dropout, locations);
        }
        let hidden = self.up.forward(x); // [N, feedforward]
        self.down.forward(&dropout.forward_relu(hidden, locations))
    }

    fn run_kernels(&self, x: &Tensor, dropout: &Dropout, locations: &[Location]) -> Tensor {
        let Self { up, down } = self;
        let hidden = product(matrix(x), matrix(&up.weight).transposed(), up.bias.as_ref());
        let keys = dropout.is_on().then(|| dropout.next_token_keys(locations));
        let row_dropout = keys.as_deref().map(|keys| (Rate::new(dropout.rate), keys));
        let active = Active::after_relu(matrix(&hidden), row_dropout);
        let to_outputs = matrix(&down.weight).transposed();
        let out = sparse_product(&active, matrix(&hidden), to_outputs, down.bias.as_ref());

        let mut inputs = vec![x, &up.weight, &down.weight];
        inputs.extend(&up.bias);
        inputs.extend(&down.bias);
        let saved = Saved {
            x: x.shallow_clone(),
            hidden,
            active,
            up: up.shallow_clone(),
            down: down.shallow_clone(),
        };
        record(&out, &inputs, move |grad| saved.backward(grad))
    }
}

/// What the backward pass needs.
struct Saved {
    x: Tensor,
    /// Before the ReLU. [N, feedforward]
    hidden: Tensor,
    active: Active,
    up: Linear,
    down: Linear,
}

impl Saved {
    /// The gradient of the input, those of the two weights, and those of the biases that there are.
    fn backward(&self, grad: &Tensor) -> Vec<Tensor> {
        // As if every unit were on. The products below skip those that are off.
        let grad_hidden = product(matrix(grad), matrix(&self.down.weight), None);
        let grad_hidden = matrix(&grad_hidden);
        let hidden = matrix(&self.hidden);
        let by_unit = self.active.transposed();
        let down_by_unit = sparse_product(&by_unit, hidden.transposed(), matrix(grad), None);
        let mut grad_down = self.down.weight.empty_like();
        panels::copy(
            matrix(&down_by_unit).transposed(),
            floats_mut(&mut grad_down),
        );
        let mut grads = vec![
            sparse_product(&self.active, grad_hidden, matrix(&self.up.weight), None),
            sparse_product(&by_unit, grad_hidden.transposed(), matrix(&self.x), None),
            grad_down,
        ];
        if self.up.bias.is_some() {
            let mut sums = vec![0.0; hidden.columns];
            self.active.add_rows(grad_hidden, &mut sums);
            grads.push(Tensor::from_slice(&sums));
        }
        if self.down.bias.is_some() {
            grads.push(bias_gradient(grad));
        }
        grads
    }
}

/// `left × right + bias`, with only the `active` numbers of `left`.
fn sparse_product(
    active: &Active,
    left: Matrix<'_>,
    right: Matrix<'_>,
    bias: Option<&Tensor>,
) -> Tensor {
    let mut out = empty(left.rows, right.columns);
    let sums = floats_mut(&mut out);
    match bias.map(floats) {
        Some(bias) => {
            for row in sums.chunks_exact_mut(bias.len()) {
                row.copy_from_slice(bias);
            }
        }
        None => sums.fill(0.0),
    }
    active.add_product(left, right, sums);
    out
}
