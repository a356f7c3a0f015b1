//! What all architectures are built from: linear maps, layer norm, embeddings and attention masks.

use tch::{Kind, Tensor};

use super::products::linear;
use super::rows::{gather, plain_size, scatter_sum};
use super::weights::{Builder, Initializer};
use crate::kernels::norm;
use crate::libtorch::{empty, floats, floats_mut, record};

pub struct Linear {
    /// [outputs, inputs]
    pub weight: Tensor,
    /// [outputs]
    pub bias: Option<Tensor>,
}

impl Linear {
    pub fn new(
        builder: &Builder,
        inputs: usize,
        outputs: usize,
        weight: Initializer,
        bias: Option<Initializer>,
    ) -> Self {
        Self {
            weight: builder.add("weight", &[outputs, inputs], weight),
            bias: bias.map(|bias| builder.add("bias", &[outputs], bias)),
        }
    }

    pub fn shallow_clone(&self) -> Self {
        Self {
            weight: self.weight.shallow_clone(),
            bias: self.bias.as_ref().map(Tensor::shallow_clone),
        }
    }

    /// How `torch.nn.Linear` initialises both its weights and its bias.
    pub fn pytorch_initializer(inputs: usize) -> Initializer {
        Initializer::Uniform((inputs as f64).powf(-0.5))
    }

    /// While a model is being made.
    pub fn scale_first_outputs(&self, count: usize, factor: f64) {
        let mut rows = self.weight.detach().narrow(0, 0, count as i64);
        rows *= factor;
    }

    /// […, inputs] to […, outputs]
    pub fn forward(&self, x: &Tensor) -> Tensor {
        linear(x, &self.weight, self.bias.as_ref())
    }

    /// This map and then `next`, as one. It is far cheaper to apply if `next` has few outputs.
    pub fn followed_by(&self, next: &Self) -> Self {
        let bias = match &self.bias {
            Some(bias) => Some(next.forward(bias)),
            None => next.bias.as_ref().map(Tensor::shallow_clone),
        };
        Self {
            weight: next.weight.mm(&self.weight),
            bias,
        }
    }
}

pub struct LayerNorm {
    /// [D]
    weight: Tensor,
    /// [D]
    bias: Option<Tensor>,
}

impl LayerNorm {
    pub fn new(builder: &Builder, dim: usize, has_bias: bool) -> Self {
        let weight = builder.add("weight", &[dim], Initializer::Constant(1.0));
        let bias = if has_bias {
            Some(builder.add("bias", &[dim], Initializer::Constant(0.0)))
        } else {
            None
        };
        Self { weight, bias }
    }

    /// […, D] to […, D]
    pub fn forward(&self, x: &Tensor) -> Tensor {
        match plain_size(x) {
            Some((rows, width)) if norm::takes_width(width) && tch::get_num_threads() == 1 => {
                self.run_kernel(x, rows, width)
            }
            _ => x.layer_norm(
                self.weight.size(),
                Some(&self.weight),
                self.bias.as_ref(),
                norm::EPSILON,
                false,
            ),
        }
    }

    fn run_kernel(&self, x: &Tensor, rows: usize, width: usize) -> Tensor {
        let zeros = vec![0.0; width];
        let bias = self.bias.as_ref().map_or(zeros.as_slice(), floats);
        let mut out = empty(rows, width);
        let moments = norm::forward(floats(x), floats(&self.weight), bias, floats_mut(&mut out));

        let mut inputs = vec![x, &self.weight];
        inputs.extend(&self.bias);
        let (x, weight) = (x.shallow_clone(), self.weight.shallow_clone());
        let has_bias = self.bias.is_some();
        record(&out, &inputs, move |grad| {
            let mut grad_x = empty(rows, width);
            let mut grad_weight = zeros.clone();
            let mut grad_bias = zeros.clone();
            let gradients = norm::Gradients {
                x: floats_mut(&mut grad_x),
                weight: &mut grad_weight,
                bias: &mut grad_bias,
            };
            norm::backward(
                floats(&x),
                floats(&weight),
                &moments,
                floats(grad),
                gradients,
            );
            let mut grads = vec![grad_x, Tensor::from_slice(&grad_weight)];
            if has_bias {
                grads.push(Tensor::from_slice(&grad_bias));
            }
            grads
        })
    }
}

pub struct Embedding {
    /// [rows, dim]
    weight: Tensor,
}

impl Embedding {
    pub fn new(builder: &Builder, rows: usize, dim: usize, initializer: Initializer) -> Self {
        Self {
            weight: builder.add("weight", &[rows, dim], initializer),
        }
    }

    pub fn rows(&self) -> i64 {
        self.weight.size()[0]
    }

    /// […] to […, dim]
    pub fn forward(&self, indexes: &Tensor) -> Tensor {
        let (Some((rows, width)), 1) = (plain_size(&self.weight), indexes.dim()) else {
            return Tensor::embedding(&self.weight, indexes, -1, false, false);
        };
        let mut sources = vec![0; indexes.numel()];
        indexes.copy_data(&mut sources, indexes.numel());
        let out = gather(&self.weight, width, &sources);
        record(&out, &[&self.weight], move |grad| {
            vec![scatter_sum(grad, rows, width, &sources)]
        })
    }
}

/// What to add to attention scores: −∞ where `is_hidden` is true, and 0 elsewhere.
pub fn additive_mask(is_hidden: &Tensor) -> Tensor {
    Tensor::zeros(is_hidden.size(), (Kind::Float, is_hidden.device()))
        .masked_fill_(is_hidden, f64::NEG_INFINITY)
}
