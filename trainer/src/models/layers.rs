//! What all architectures are built from: linear maps, layer norm, embeddings and attention masks.

use tch::{Kind, Tensor};

use super::weights::{Builder, Initializer};

pub struct Linear {
    /// [outputs, inputs]
    weight: Tensor,
    /// [outputs]
    bias: Option<Tensor>,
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
        x.linear(&self.weight, self.bias.as_ref())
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
        x.layer_norm(
            self.weight.size(),
            Some(&self.weight),
            self.bias.as_ref(),
            1e-5,
            false,
        )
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
        Tensor::embedding(&self.weight, indexes, -1, false, false)
    }
}

/// What to add to attention scores: −∞ where `is_hidden` is true, and 0 elsewhere.
pub fn additive_mask(is_hidden: &Tensor) -> Tensor {
    Tensor::zeros(is_hidden.size(), (Kind::Float, is_hidden.device()))
        .masked_fill_(is_hidden, f64::NEG_INFINITY)
}
