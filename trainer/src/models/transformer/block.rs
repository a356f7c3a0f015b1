//! A transformer block: self-attention, cross-attention in a decoder, and an MLP, each with a skip connection.
//!
//! Vaswani et al. (2017), "Attention Is All You Need". For pre-norm against post-norm, see Xiong et al. (2020), "On
//! Layer Normalization in the Transformer Architecture".

use sweepr_studies::model::{Norm, TransformerConfig};
use tch::Tensor;

use super::attention::{BlockMemory, CrossAttention, KeysAndValues, Pass, SelfAttention};
use super::mlp::Mlp;
use crate::models::layers::LayerNorm;
use crate::models::weights::Builder;

pub struct Block {
    self_residual: Residual,
    self_attention: SelfAttention,
    cross: Option<(Residual, CrossAttention)>,
    mlp_residual: Residual,
    mlp: Mlp,
}

impl Block {
    pub fn new(builder: &Builder, config: &TransformerConfig, has_cross_attention: bool) -> Self {
        let self_builder = builder.under("self");
        let self_residual = Residual::new(&self_builder, config);
        let self_attention = SelfAttention::new(&self_builder, config);

        let mut cross = None;
        if has_cross_attention {
            let cross_builder = builder.under("cross");
            let residual = Residual::new(&cross_builder, config);
            cross = Some((residual, CrossAttention::new(&cross_builder, config)));
        }

        let mlp_builder = builder.under("feed");
        let mlp_residual = Residual::new(&mlp_builder, config);
        let mlp = Mlp::new(&mlp_builder, config);
        Self {
            self_residual,
            self_attention,
            cross,
            mlp_residual,
            mlp,
        }
    }

    pub fn cross_attention(&self) -> Option<&CrossAttention> {
        self.cross.as_ref().map(|(_, attention)| attention)
    }

    /// [N, D] to [N, D]
    pub fn forward(
        &self,
        mut x: Tensor,
        pass: &Pass<'_>,
        cache: &mut Option<KeysAndValues>,
        memory: Option<&BlockMemory>,
    ) -> Tensor {
        let branch = self
            .self_attention
            .forward(&self.self_residual.input(&x), pass, cache);
        x = self.self_residual.add(&x, branch, pass);

        if let Some((residual, attention)) = &self.cross
            && let Some(memory) = memory
        {
            let branch = attention.forward(&residual.input(&x), pass, memory);
            x = residual.add(&x, branch, pass);
        }

        let input = self.mlp_residual.input(&x);
        let branch = self
            .mlp
            .forward(&input, pass.dropout, &pass.batch.locations);
        self.mlp_residual.add(&x, branch, pass)
    }
}

/// The skip connection and layer norm around a sublayer `f`.
///
/// Pre-norm is `x + dropout(f(norm(x)))`, and post-norm is `norm(x + dropout(f(x)))`.
struct Residual {
    norm: LayerNorm,
    placement: Norm,
}

impl Residual {
    fn new(builder: &Builder, config: &TransformerConfig) -> Self {
        Self {
            norm: LayerNorm::new(&builder.under("norm"), config.dim, config.has_norm_bias()),
            placement: config.norm,
        }
    }

    /// What the sublayer is given.
    fn input(&self, x: &Tensor) -> Tensor {
        match self.placement {
            Norm::Pre => self.norm.forward(x),
            Norm::Post => x.shallow_clone(),
        }
    }

    /// Adds `branch`, the sublayer's output, to `x`.
    fn add(&self, x: &Tensor, branch: Tensor, pass: &Pass<'_>) -> Tensor {
        let sum = pass
            .dropout
            .forward_residual(x, &branch, &pass.batch.locations);
        match self.placement {
            Norm::Pre => sum,
            Norm::Post => self.norm.forward(&sum),
        }
    }
}
