//! How a transformer's linear maps are initialised: in T5's style, as `torch.nn` does it, or as the OOD paper's code does.

use sweepr_studies::model::{Init, TransformerConfig};

use crate::models::layers::Linear;
use crate::models::weights::{Builder, Initializer};

const ZERO: Initializer = Initializer::Constant(0.0);

/// A map outside attention.
pub fn linear(
    builder: &Builder,
    config: &TransformerConfig,
    inputs: usize,
    outputs: usize,
) -> Linear {
    match config.init {
        Init::T5 | Init::Original => {
            Linear::new(builder, inputs, outputs, t5(inputs), bias(config, ZERO))
        }
        Init::Pytorch => {
            let uniform = Linear::pytorch_initializer(inputs);
            Linear::new(builder, inputs, outputs, uniform, bias(config, uniform))
        }
    }
}

/// The map to the words' logits. [N, D] to [N, V]
pub fn output_layer(builder: &Builder, config: &TransformerConfig, words: usize) -> Linear {
    let uniform = Linear::pytorch_initializer(config.dim);
    let (weight, bias) = match config.init {
        Init::T5 => (t5(config.dim), ZERO),
        Init::Pytorch | Init::Original => (uniform, uniform),
    };
    let has_bias = config.bias || config.details.output_bias;
    Linear::new(builder, config.dim, words, weight, has_bias.then_some(bias))
}

/// Attention's map to queries, keys or values, or to several `parts` at once. [N, D] to [N, parts × D]
pub fn input_projection(builder: &Builder, config: &TransformerConfig, parts: usize) -> Linear {
    let dim = config.dim;
    let weight = match config.init {
        Init::T5 | Init::Original => t5(dim),
        // Xavier's bound for all three as one matrix.
        Init::Pytorch => Initializer::Uniform((6.0 / (4 * dim) as f64).sqrt()),
    };
    let projection = Linear::new(builder, dim, parts * dim, weight, bias(config, ZERO));
    // Two parts are keys and values.
    if config.init == Init::Original && parts != 2 {
        projection.scale_first_outputs(dim, ((dim / config.heads) as f64).powf(-0.5));
    }
    projection
}

/// Attention's map from its heads' outputs. [N, D] to [N, D]
pub fn output_projection(builder: &Builder, config: &TransformerConfig) -> Linear {
    let dim = config.dim;
    let weight = match config.init {
        Init::T5 | Init::Original => t5(dim),
        Init::Pytorch => Linear::pytorch_initializer(dim),
    };
    Linear::new(builder, dim, dim, weight, bias(config, ZERO))
}

fn t5(inputs: usize) -> Initializer {
    Initializer::Normal((inputs as f64).powf(-0.5))
}

fn bias(config: &TransformerConfig, initializer: Initializer) -> Option<Initializer> {
    if config.bias { Some(initializer) } else { None }
}
