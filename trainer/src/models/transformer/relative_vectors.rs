//! Relative positions as vectors that are added to keys and to values.
//!
//! Shaw, Uszkoreit and Vaswani (2018), "Self-Attention with Relative Position Representations". As in the code of the
//! paper on OOD detection, each head has its own, a stack's layers share them, and they get dropout.

use sweepr_studies::model::TransformerConfig;
use tch::{Kind, Tensor};

use crate::models::dropout::Dropout;
use crate::models::packing::Location;
use crate::models::weights::{Builder, Initializer};

/// R counts the distances that are told apart.
pub struct RelativeVectors {
    /// [R, D]
    keys: Tensor,
    /// [R, D]
    values: Tensor,
    heads: i64,
    max_distance: i64,
}

/// The vectors, and which of them each query has for each key in one pass.
pub struct Distances<'a> {
    vectors: &'a RelativeVectors,
    /// One-hot, since a gather's backward pass is slow on a GPU if it has to be deterministic. [B, T, S, R]
    choices: Tensor,
}

impl RelativeVectors {
    pub fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        let shape = [2 * config.max_distance + 1, config.dim];
        Self {
            keys: builder.add("key_distances", &shape, Initializer::Normal(1.0)),
            values: builder.add("value_distances", &shape, Initializer::Normal(1.0)),
            heads: config.heads as i64,
            max_distance: config.max_distance as i64,
        }
    }

    /// From how far each key is ahead of each query. [B, T, S]
    pub fn at(&self, distances: &Tensor) -> Distances<'_> {
        let most = self.max_distance;
        let known = Tensor::arange_start(-most, most + 1, (Kind::Int64, distances.device()));
        let choices = distances.clamp(-most, most).unsqueeze(3).eq_tensor(&known);
        Distances {
            vectors: self,
            choices: choices.to_kind(Kind::Float),
        }
    }
}

impl Distances<'_> {
    /// What the keys' vectors add to the scores. [B, H, T, D / H] to [B, H, T, S]
    pub fn scores(&self, queries: &Tensor, dropout: &Dropout) -> Tensor {
        let keys = self.for_each_example(&self.vectors.keys, dropout);
        let by_distance = queries.matmul(&keys.transpose(2, 3)); // [B, H, T, R]
        by_distance
            .transpose(1, 2)
            .matmul(&self.choices.transpose(2, 3))
            .transpose(1, 2)
    }

    /// What the values' vectors add to the context. [B, H, T, S] to [B, H, T, D / H]
    pub fn context(&self, weights: &Tensor, dropout: &Dropout) -> Tensor {
        let by_distance = weights
            .transpose(1, 2)
            .matmul(&self.choices)
            .transpose(1, 2); // [B, H, T, R]
        by_distance.matmul(&self.for_each_example(&self.vectors.values, dropout))
    }

    /// A mask belongs to its example, so each has its own copy. [R, D] to [B, H, R, D / H]
    fn for_each_example(&self, table: &Tensor, dropout: &Dropout) -> Tensor {
        let (examples, rows) = (self.choices.size()[0], table.size()[0]);
        let mut locations = Vec::new();
        for example in 0..examples as usize {
            for position in 0..rows as usize {
                locations.push(Location { example, position });
            }
        }
        let copies = dropout.forward(&table.repeat([examples, 1]), &locations);
        copies
            .view([examples, rows, self.vectors.heads, -1])
            .transpose(1, 2)
    }
}
