//! Multi-head self-attention and cross-attention.
//!
//! Vaswani et al. (2017), "Attention Is All You Need".

use sweepr_studies::model::TransformerConfig;
use tch::Tensor;

use super::init::{input_projection, output_projection};
use super::packed_attention::{PackedAttention, PackedRows};
use super::positions::Rotation;
use super::relative_vectors::Distances;
use crate::models::dropout::Dropout;
use crate::models::layers::Linear;
use crate::models::packing::Packed;
use crate::models::weights::Builder;

/// What all blocks of a stack share during one forward pass.
pub struct Pass<'a> {
    pub batch: &'a Packed,
    pub layout: Layout,
    pub rotation: Option<Rotation>,
    pub distances: Option<Distances<'a>>,
    pub dropout: &'a Dropout,
}

/// How a pass lays its examples out for attention.
pub enum Layout {
    /// For a GPU, for relative positions and for decoding.
    Padded(Mask),
    Packed {
        is_causal: bool,
    },
}

/// What each query may see, when examples are padded to one length.
pub enum Mask {
    /// Itself and what comes before. Padding comes last in a row, so this hides that too.
    Causal,
    /// Added to the scores. [B, 1 or H, 1 or T, S]
    Additive(Tensor),
}

pub struct KeysAndValues {
    /// [B, H, S, D / H]
    keys: Tensor,
    /// [B, H, S, D / H]
    values: Tensor,
}

impl KeysAndValues {
    pub fn keep(&mut self, rows: &Tensor) {
        self.keys = self.keys.index_select(0, rows);
        self.values = self.values.index_select(0, rows);
    }
}

pub struct SelfAttention {
    qkv: Linear,
    heads: Heads,
}

impl SelfAttention {
    pub fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        Self {
            qkv: input_projection(&builder.under("qkv"), config, 3),
            heads: Heads::new(builder, config),
        }
    }

    /// [N, D] to [N, D]. In a padded pass, `cache` holds the tokens before these, and gains these.
    pub fn forward(
        &self,
        x: &Tensor,
        pass: &Pass<'_>,
        cache: &mut Option<KeysAndValues>,
    ) -> Tensor {
        let mut qkv = self.qkv.forward(x); // [N, 3 D]
        if let Some(rotation) = &pass.rotation {
            qkv = rotation.forward(&qkv);
        }
        match &pass.layout {
            Layout::Packed { is_causal } => self.heads.attend_packed(qkv, None, *is_causal, pass),
            Layout::Padded(mask) => {
                let [queries, mut keys, mut values] = self.heads.split(&qkv, pass.batch);
                if let Some(earlier) = cache.take() {
                    keys = Tensor::cat(&[earlier.keys, keys], 2);
                    values = Tensor::cat(&[earlier.values, values], 2);
                }
                let kv = cache.insert(KeysAndValues { keys, values });
                match (&pass.distances, mask) {
                    (Some(distances), Mask::Additive(mask)) => self
                        .heads
                        .attend_by_distance(&queries, kv, mask, distances, pass),
                    _ => self.heads.attend_padded(&queries, kv, mask, pass),
                }
            }
        }
    }
}

/// The keys and values that one of the decoder's blocks makes of the encoder's output.
pub enum BlockMemory {
    Padded {
        kv: KeysAndValues,
        mask: Mask,
    },
    /// [N, 2 D]
    Packed(PackedRows),
}

impl BlockMemory {
    pub fn keep(&mut self, rows: &Tensor) {
        if let Self::Padded {
            kv,
            mask: Mask::Additive(mask),
        } = self
        {
            kv.keep(rows);
            *mask = mask.index_select(0, rows);
        }
    }
}

pub struct CrossAttention {
    q: Linear,
    kv: Linear,
    heads: Heads,
}

impl CrossAttention {
    pub fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        Self {
            q: input_projection(&builder.under("q"), config, 1),
            kv: input_projection(&builder.under("kv"), config, 2),
            heads: Heads::new(builder, config),
        }
    }

    /// From the encoder's output [N, D]. Padded if there is a mask [B, 1, 1, S] to hide the padding with.
    pub fn project_memory(
        &self,
        encoded: &Tensor,
        inputs: &Packed,
        mask: Option<&Tensor>,
    ) -> BlockMemory {
        let kv = self.kv.forward(encoded); // [N, 2 D]
        let Some(mask) = mask else {
            return BlockMemory::Packed(PackedRows {
                rows: kv,
                counts: inputs.counts(),
            });
        };
        let [keys, values] = self.heads.split(&kv, inputs);
        BlockMemory::Padded {
            kv: KeysAndValues { keys, values },
            mask: Mask::Additive(mask.shallow_clone()),
        }
    }

    /// [N, D] to [N, D]
    pub fn forward(&self, x: &Tensor, pass: &Pass<'_>, memory: &BlockMemory) -> Tensor {
        let queries = self.q.forward(x);
        match memory {
            BlockMemory::Packed(kv) => {
                self.heads
                    .attend_packed(queries, Some(kv.shallow_clone()), false, pass)
            }
            BlockMemory::Padded { kv, mask } => {
                let [queries] = self.heads.split(&queries, pass.batch);
                self.heads.attend_padded(&queries, kv, mask, pass)
            }
        }
    }
}

/// What self-attention and cross-attention share: the heads, and the projection of their outputs.
struct Heads {
    count: usize,
    dim: usize,
    out: Linear,
    has_dropout: bool,
}

impl Heads {
    fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        Self {
            count: config.heads,
            dim: config.dim,
            has_dropout: config.details.attention_dropout,
            out: output_projection(&builder.under("out"), config),
        }
    }

    /// [N, PARTS × D] to PARTS of [B, H, T, D / H]
    fn split<const PARTS: usize>(&self, x: &Tensor, batch: &Packed) -> [Tensor; PARTS] {
        let parts = batch
            .pad(x)
            .unflatten(2, [PARTS as i64, self.count as i64, -1])
            .unbind(2);
        std::array::from_fn(|part| parts[part].transpose(1, 2))
    }

    /// [B, H, T, D / H] to [N, D]
    fn attend_padded(
        &self,
        queries: &Tensor,
        kv: &KeysAndValues,
        mask: &Mask,
        pass: &Pass<'_>,
    ) -> Tensor {
        let KeysAndValues { keys, values } = kv;
        let off = Dropout::off();
        let dropout = if self.has_dropout { pass.dropout } else { &off };
        let additive = match mask {
            Mask::Additive(additive) => Some(additive),
            Mask::Causal => None,
        };
        let context = match additive {
            // libtorch's own dropout would depend on the batch.
            Some(additive) if dropout.is_on() && !queries.device().is_cuda() => {
                let scale = (queries.size()[3] as f64).powf(-0.5);
                let scores = (queries * scale).matmul(&keys.transpose(2, 3)); // [B, H, T, S]
                let weights = (scores + additive).softmax(3, None);
                dropout.forward_attention(&weights).matmul(values)
            }
            _ => {
                let is_causal = additive.is_none();
                Tensor::scaled_dot_product_attention(
                    queries,
                    keys,
                    values,
                    additive,
                    dropout.rate,
                    is_causal,
                    None,
                    false,
                )
            }
        };
        self.out
            .forward(&pass.batch.unpad(&context.transpose(1, 2)))
    }

    /// The same with relative positions as vectors, for which no fused kernel will do.
    fn attend_by_distance(
        &self,
        queries: &Tensor,
        kv: &KeysAndValues,
        mask: &Tensor,
        distances: &Distances<'_>,
        pass: &Pass<'_>,
    ) -> Tensor {
        let scale = (queries.size()[3] as f64).powf(-0.5);
        // The OOD paper's code scales only the first term.
        let scores = (queries * scale).matmul(&kv.keys.transpose(2, 3))
            + distances.scores(queries, pass.dropout); // [B, H, T, S]
        let mut weights = (scores + mask).softmax(3, None);
        if self.has_dropout {
            weights = pass.dropout.forward_attention(&weights);
        }
        let context = weights.matmul(&kv.values) + distances.context(&weights, pass.dropout);
        self.out
            .forward(&pass.batch.unpad(&context.transpose(1, 2)))
    }

    /// [N, D] with a `memory`, or [N, 3 D] without, to [N, D]
    fn attend_packed(
        &self,
        queries: Tensor,
        memory: Option<PackedRows>,
        is_causal: bool,
        pass: &Pass<'_>,
    ) -> Tensor {
        let attention = PackedAttention {
            queries: PackedRows {
                rows: queries,
                counts: pass.batch.counts(),
            },
            memory,
            dim: self.dim,
            heads: self.count,
            is_causal,
        };
        let off = Dropout::off();
        let dropout = if self.has_dropout { pass.dropout } else { &off };
        self.out.forward(&attention.forward(dropout))
    }
}
