//! The ways to tell a transformer where its tokens stand.
//!
//! - Learned and sinusoidal: Vaswani et al. (2017), "Attention Is All You Need".
//! - Relative: a bias for each head and distance, as in Raffel et al. (2020), "Exploring the Limits of Transfer
//!   Learning with a Unified Text-to-Text Transformer", but with distances clipped rather than put into buckets.
//! - Relative vectors: see `relative_vectors.rs`.
//! - Rotary: Su et al. (2021), "RoFormer: Enhanced Transformer with Rotary Position Embedding".

use sweepr_studies::model::{Positions, TransformerConfig};
use tch::{Kind, Tensor};

use super::relative_vectors::RelativeVectors;
use crate::models::layers::Embedding;
use crate::models::weights::{Builder, Initializer};

pub enum PositionEncoding {
    /// [positions, D]
    Learned(Embedding),
    Sinusoidal {
        dim: i64,
    },
    Relative(RelativeBias),
    Vectors(RelativeVectors),
    Rotary {
        heads: i64,
        head_dim: i64,
    },
}

impl PositionEncoding {
    pub fn new(builder: &Builder, config: &TransformerConfig, positions: usize) -> Self {
        let normal = Initializer::Normal(1.0);
        match config.positions {
            Positions::Learned => {
                let table =
                    Embedding::new(&builder.under("positions"), positions, config.dim, normal);
                Self::Learned(table)
            }
            Positions::Sinusoidal => Self::Sinusoidal {
                dim: config.dim as i64,
            },
            Positions::Relative => {
                let distances = 2 * config.max_distance + 1;
                Self::Relative(RelativeBias {
                    table: Embedding::new(
                        &builder.under("distances"),
                        distances,
                        config.heads,
                        normal,
                    ),
                    max_distance: config.max_distance as i64,
                })
            }
            Positions::RelativeVectors => Self::Vectors(RelativeVectors::new(builder, config)),
            Positions::Rotary => Self::Rotary {
                heads: config.heads as i64,
                head_dim: (config.dim / config.heads) as i64,
            },
        }
    }

    /// Adds absolute positions [N] to embedded words [N, D]. The other kinds act inside attention.
    pub fn add_to(&self, words: Tensor, positions: &Tensor) -> Tensor {
        match self {
            Self::Learned(table) => words + table.forward(&positions.clamp_max(table.rows() - 1)),
            Self::Sinusoidal { dim } => {
                let angles = angles(positions, *dim);
                let interleaved = Tensor::stack(&[angles.sin(), angles.cos()], 2).flatten(1, 2);
                words + interleaved.narrow(1, 0, *dim)
            }
            Self::Relative(_) | Self::Vectors(_) | Self::Rotary { .. } => words,
        }
    }

    pub fn is_relative(&self) -> bool {
        matches!(self, Self::Relative(_) | Self::Vectors(_))
    }

    pub fn relative_bias(&self) -> Option<&RelativeBias> {
        match self {
            Self::Relative(bias) => Some(bias),
            _ => None,
        }
    }

    /// For the tokens at `positions` [N], if positions are rotary.
    pub fn rotation(&self, positions: &Tensor) -> Option<Rotation> {
        let Self::Rotary { heads, head_dim } = *self else {
            return None;
        };
        let angles = angles(positions, head_dim);
        let turns = Tensor::complex(&angles.cos(), &angles.sin()).repeat([1, heads]); // [N, D / 2]
        Some(Rotation(Tensor::cat(
            &[&turns, &turns, &turns.ones_like()],
            1,
        )))
    }
}

pub struct RelativeBias {
    /// [2 × max_distance + 1, H]
    table: Embedding,
    max_distance: i64,
}

impl RelativeBias {
    /// From how far each key is ahead of each query to what is added to its score. [B, T, S] to [B, H, T, S]
    pub fn forward(&self, distances: &Tensor) -> Tensor {
        let rows = distances.clamp(-self.max_distance, self.max_distance) + self.max_distance;
        self.table.forward(&rows).permute([0, 3, 1, 2]).contiguous()
    }
}

/// Rotary positions, as complex numbers of length 1 that turn queries and keys and leave values be. [N, 3 D / 2]
pub struct Rotation(Tensor);

impl Rotation {
    /// [N, 3 D] to [N, 3 D]
    pub fn forward(&self, qkv: &Tensor) -> Tensor {
        let pairs = qkv
            .to_kind(Kind::Float)
            .unflatten(1, [-1, 2])
            .view_as_complex();
        (pairs * &self.0).view_as_real().flatten(1, 2)
    }
}

/// The angle by which each pair of features turns at each position. [N] to [N, pairs]
fn angles(positions: &Tensor, dim: i64) -> Tensor {
    let exponents = Tensor::arange_start_step(0, dim, 2, (Kind::Float, positions.device()));
    let positions = positions.to_kind(Kind::Float).unsqueeze(1);
    let frequencies = (exponents * (-(10_000_f64.ln()) / dim as f64)).exp();
    positions * frequencies
}
