//! Multi-head attention, with its position schemes and its cache for decoding.

use sweepr_studies::model::{Init, TransformerConfig};
use tch::{Kind, Tensor};

use super::layers::Linear;
use super::noise::Noise;
use super::packing::Packed;
use super::weights::{Builder, Fill};

/// What each query may see.
pub enum Mask {
    /// Itself and what comes before. Padding comes last in a row, so this hides that too.
    Causal,
    /// Added to the scores. [B, 1 or H, 1 or T, S]
    Added(Tensor),
}

impl Mask {
    pub fn hiding(hidden: &Tensor) -> Tensor {
        hidden.zeros_like().to_kind(Kind::Float).masked_fill(hidden, f64::NEG_INFINITY)
    }
}

/// Both are [B, H, S, D / H].
pub struct KeysAndValues(Tensor, Tensor);

impl KeysAndValues {
    pub fn keep(&mut self, rows: &Tensor) {
        *self = Self(self.0.index_select(0, rows), self.1.index_select(0, rows));
    }
}

/// The angle by which each pair of features turns at each position. [N, pairs]
pub fn angles(positions: &Tensor, dim: i64) -> Tensor {
    let exponents = Tensor::arange_start_step(0, dim, 2, (Kind::Float, positions.device()));
    positions.to_kind(Kind::Float).unsqueeze(1) * (exponents * (-(10_000_f64.ln()) / dim as f64)).exp()
}

/// Rotary positions, as complex numbers of length 1. [B, 1, T, D / H / 2]
pub struct Rotation(Tensor);

impl Rotation {
    pub fn new(packed: &Packed, head_dim: i64) -> Self {
        let angles = packed.pad(&angles(&packed.positions, head_dim)).unsqueeze(1);
        Self(Tensor::polar(&angles.ones_like(), &angles))
    }

    fn apply(&self, x: &Tensor) -> Tensor {
        (x.unflatten(3, [-1, 2]).view_as_complex() * &self.0).view_as_real().flatten(3, 4)
    }
}

fn projection(builder: &Builder, config: &TransformerConfig, parts: usize, pytorch: Fill) -> Linear {
    let fill = if config.init == Init::T5 { Fill::Normal((config.dim as f64).powf(-0.5)) } else { pytorch };
    Linear::new(builder, [config.dim, parts * config.dim], fill, config.bias.then_some(Fill::Constant(0.0)))
}

/// Queries, keys or values, or several at once.
fn input_projection(builder: &Builder, config: &TransformerConfig, parts: usize) -> Linear {
    // Xavier's bound for all three as one matrix.
    projection(builder, config, parts, Fill::Uniform((6.0 / (4 * config.dim) as f64).sqrt()))
}

/// What self-attention and cross-attention share.
struct Heads {
    count: i64,
    out: Linear,
}

impl Heads {
    fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        Self {
            count: config.heads as i64,
            out: projection(&builder.under("out"), config, 1, Linear::pytorch_fill(config.dim)),
        }
    }

    /// [N, PARTS × D] to PARTS of [B, H, T, D / H]
    fn split<const PARTS: usize>(&self, x: &Tensor, packed: &Packed) -> [Tensor; PARTS] {
        let parts = packed.pad(x).unflatten(2, [PARTS as i64, self.count, -1]).unbind(2);
        std::array::from_fn(|part| parts[part].transpose(1, 2))
    }

    fn attend(&self, queries: &Tensor, seen: &KeysAndValues, mask: &Mask, packed: &Packed, noise: &Noise) -> Tensor {
        let KeysAndValues(keys, values) = seen;
        let added = if let Mask::Added(added) = mask { Some(added) } else { None };
        let mixed = if noise.is_on() {
            let scores = (queries * (queries.size()[3] as f64).powf(-0.5)).matmul(&keys.transpose(2, 3));
            let future = || Mask::hiding(&Tensor::ones(&scores.size()[2..], (Kind::Bool, scores.device())).triu(1));
            let scores = &scores + added.map_or_else(future, Tensor::shallow_clone);
            noise.on_attention(scores.softmax(3, None)).matmul(values)
        } else {
            Tensor::scaled_dot_product_attention(queries, keys, values, added, 0.0, added.is_none(), None, false)
        };
        self.out.apply(&packed.unpad(&mixed.transpose(1, 2)))
    }
}

pub struct SelfAttention {
    all: Linear,
    heads: Heads,
}

/// One pass of some tokens through a stack.
pub struct Pass<'a> {
    pub packed: &'a Packed,
    pub mask: Mask,
    pub rotation: Option<Rotation>,
    pub noise: &'a Noise,
}

impl SelfAttention {
    pub fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        Self { all: input_projection(&builder.under("qkv"), config, 3), heads: Heads::new(builder, config) }
    }

    /// `past` holds the tokens before these, and gains these. [N, D] to [N, D]
    pub fn apply(&self, x: &Tensor, pass: &Pass<'_>, past: &mut Option<KeysAndValues>) -> Tensor {
        let [mut queries, mut keys, values] = self.heads.split(&self.all.apply(x), pass.packed);
        if let Some(rotation) = &pass.rotation {
            (queries, keys) = (rotation.apply(&queries), rotation.apply(&keys));
        }
        let seen = match past.take() {
            Some(past) => KeysAndValues(Tensor::cat(&[past.0, keys], 2), Tensor::cat(&[past.1, values], 2)),
            None => KeysAndValues(keys, values),
        };
        self.heads.attend(&queries, past.insert(seen), &pass.mask, pass.packed, pass.noise)
    }
}

pub struct CrossAttention {
    queries: Linear,
    keys_and_values: Linear,
    heads: Heads,
}

impl CrossAttention {
    pub fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        Self {
            queries: input_projection(&builder.under("q"), config, 1),
            keys_and_values: input_projection(&builder.under("kv"), config, 2),
            heads: Heads::new(builder, config),
        }
    }

    pub fn remember(&self, encoded: &Tensor, packed: &Packed) -> KeysAndValues {
        let [keys, values] = self.heads.split(&self.keys_and_values.apply(encoded), packed);
        KeysAndValues(keys, values)
    }

    pub fn apply(&self, x: &Tensor, pass: &Pass<'_>, memory: &KeysAndValues, mask: &Mask) -> Tensor {
        let [queries] = self.heads.split(&self.queries.apply(x), pass.packed);
        self.heads.attend(&queries, memory, mask, pass.packed, pass.noise)
    }
}
