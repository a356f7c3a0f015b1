//! Embeddings and a stack of transformer blocks: an encoder, a decoder, or a causal model's body.
//!
//! Vaswani et al. (2017), "Attention Is All You Need".

use sweepr_studies::model::{Norm, TransformerConfig};
use tch::Tensor;

use super::attention::{BlockMemory, KeysAndValues, Layout, Mask, Pass};
use super::block::Block;
use super::positions::PositionEncoding;
use crate::models::dropout::Dropout;
use crate::models::layers::{Embedding, LayerNorm, additive_mask};
use crate::models::packing::Packed;
use crate::models::weights::{Builder, Initializer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Encoder,
    Decoder,
    /// A decoder with no encoder to attend to.
    DecoderOnly,
}

pub struct Stack {
    words: Embedding,
    positions: PositionEncoding,
    embedding_norm: Option<LayerNorm>,
    /// Only one if the layers share their weights.
    blocks: Vec<Block>,
    layers: usize,
    final_norm: Option<LayerNorm>,
    is_causal: bool,
}

impl Stack {
    pub fn new(
        builder: &Builder,
        config: &TransformerConfig,
        role: Role,
        vocabulary_size: usize,
        max_positions: usize,
    ) -> Self {
        let normal = Initializer::Normal(1.0);
        let words = Embedding::new(&builder.under("words"), vocabulary_size, config.dim, normal);
        let positions = PositionEncoding::new(builder, config, max_positions);
        let block_count = if config.shared_layers {
            1
        } else {
            config.layers
        };
        let mut blocks = Vec::new();
        for index in 0..block_count {
            let builder = builder.under("layers").under(index);
            blocks.push(Block::new(&builder, config, role == Role::Decoder));
        }
        let final_norm = match config.norm {
            Norm::Pre => Some(LayerNorm::new(
                &builder.under("norm"),
                config.dim,
                config.has_norm_bias(),
            )),
            Norm::Post => None,
        };
        let mut embedding_norm = None;
        if role == Role::Encoder && config.details.embedding_norm {
            embedding_norm = Some(LayerNorm::new(
                &builder.under("embedding_norm"),
                config.dim,
                config.has_norm_bias(),
            ));
        }
        Self {
            words,
            embedding_norm,
            positions,
            blocks,
            layers: config.layers,
            final_norm,
            is_causal: role != Role::Encoder,
        }
    }

    /// N tokens to [N, D]. While decoding, the tokens are added to `cache`.
    pub fn forward(
        &self,
        batch: &Packed,
        memory: Option<&Memory>,
        cache: Option<&mut KvCache>,
        dropout: &Dropout,
    ) -> Tensor {
        let is_padded = cache.is_some()
            || self.positions.is_relative()
            || batch.has_blanks()
            || batch.tokens.device().is_cuda();
        let mut empty_cache = KvCache::default();
        let cache = cache.unwrap_or(&mut empty_cache);
        cache.layers.resize_with(self.layers, || None);
        let layout = if is_padded {
            Layout::Padded(self.mask(batch, cache))
        } else {
            Layout::Packed {
                is_causal: self.is_causal,
            }
        };
        let rotation = self.positions.rotation(&batch.positions);
        let distances = match (&self.positions, &cache.keys) {
            (PositionEncoding::Vectors(vectors), Some(keys)) => {
                Some(vectors.at(&keys.ahead_of(&batch.padded_positions())))
            }
            _ => None,
        };
        let pass = Pass {
            distances,
            batch,
            layout,
            rotation,
            dropout,
        };

        let mut x = self.words.forward(&batch.tokens); // [N, D]
        x = self.positions.add_to(x, &batch.positions);
        if let Some(norm) = &self.embedding_norm {
            x = dropout.forward(&norm.forward(&x), &batch.locations);
        }
        x = dropout.forward(&x, &batch.locations);
        for (layer, layer_cache) in cache.layers.iter_mut().enumerate() {
            let index = layer % self.blocks.len();
            let block_memory = memory.map(|memory| &memory.blocks[index]);
            x = self.blocks[index].forward(x, &pass, layer_cache, block_memory);
        }
        match &self.final_norm {
            Some(norm) => norm.forward(&x),
            None => x,
        }
    }

    /// Turns an encoder's output [N, D] into the keys and values that this decoder attends to.
    pub fn project_memory(
        &self,
        encoded: &Tensor,
        inputs: &Packed,
        is_for_decoding: bool,
    ) -> Memory {
        let is_padded = is_for_decoding || inputs.has_blanks() || encoded.device().is_cuda();
        let mask = if is_padded {
            Some(additive_mask(&inputs.is_hidden()).unsqueeze(1).unsqueeze(1)) // [B, 1, 1, S]
        } else {
            None
        };
        let mut blocks = Vec::new();
        for block in &self.blocks {
            if let Some(attention) = block.cross_attention() {
                blocks.push(attention.project_memory(encoded, inputs, mask.as_ref()));
            }
        }
        Memory { blocks }
    }

    /// Self-attention's mask for `batch`, whose positions are added to `cache`.
    fn mask(&self, batch: &Packed, cache: &mut KvCache) -> Mask {
        let query_positions = batch.padded_positions(); // [B, T]
        let is_first_pass = cache.keys.is_none();
        let keys = cache.append_positions(&query_positions, batch.is_hidden());
        if self.is_causal && is_first_pass && !self.positions.is_relative() && !batch.has_blanks() {
            return Mask::Causal;
        }
        let distances = keys.ahead_of(&query_positions);
        let is_hidden = if self.is_causal {
            distances.gt(0).logical_or(&keys.is_hidden.unsqueeze(1))
        } else {
            keys.is_hidden.unsqueeze(1)
        };
        let mask = additive_mask(&is_hidden).unsqueeze(1); // [B, 1, 1 or T, S]
        match self.positions.relative_bias() {
            Some(bias) => Mask::Additive(bias.forward(&distances) + mask),
            None => Mask::Additive(mask),
        }
    }
}

/// The encoder's output, as each of the decoder's blocks sees it.
pub struct Memory {
    blocks: Vec<BlockMemory>,
}

impl Memory {
    pub fn keep(&mut self, rows: &Tensor) {
        for block in &mut self.blocks {
            block.keep(rows);
        }
    }
}

/// The keys and values of the tokens that a stack has already seen.
#[derive(Default)]
pub struct KvCache {
    layers: Vec<Option<KeysAndValues>>,
    keys: Option<KeyPositions>,
}

struct KeyPositions {
    /// [B, S]
    positions: Tensor,
    /// [B, S]
    is_hidden: Tensor,
}

impl KeyPositions {
    /// How far each key is ahead of each query. [B, T] to [B, T, S]
    fn ahead_of(&self, queries: &Tensor) -> Tensor {
        self.positions.unsqueeze(1) - queries.unsqueeze(2)
    }
}

impl KvCache {
    pub fn keep(&mut self, rows: &Tensor) {
        for layer in self.layers.iter_mut().flatten() {
            layer.keep(rows);
        }
        if let Some(keys) = &mut self.keys {
            keys.positions = keys.positions.index_select(0, rows);
            keys.is_hidden = keys.is_hidden.index_select(0, rows);
        }
    }

    /// Takes the new tokens' [B, T], and gives those of all tokens so far.
    fn append_positions(&mut self, positions: &Tensor, is_hidden: Tensor) -> &KeyPositions {
        let all = match self.keys.take() {
            Some(earlier) => KeyPositions {
                positions: Tensor::cat(&[&earlier.positions, positions], 1),
                is_hidden: Tensor::cat(&[earlier.is_hidden, is_hidden], 1),
            },
            None => KeyPositions {
                positions: positions.shallow_clone(),
                is_hidden,
            },
        };
        self.keys.insert(all)
    }
}
