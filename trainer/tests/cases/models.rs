//! Small models of every kind, and a batch with rows of many lengths.

use rand::RngExt;
use serde_json::{Value, json};
use sweepr_spec::task::Choice;
use sweepr_studies::model::{GruConfig, Init, ModelConfig, Norm, Positions, TransformerConfig};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{END, Token};
use sweepr_trainer::models::{Model, Shape};
use tch::{Device, Tensor};

const WORDS: usize = 9;
pub const GRU: ModelConfig = ModelConfig::Gru(GruConfig { dim: 12, layers: 2, dropout: 0.25 });
pub const TRANSFORMER: ModelConfig = ModelConfig::Transformer(BASE);
const BASE: TransformerConfig = TransformerConfig {
    dim: 24,
    layers: 2,
    heads: 3,
    feedforward: 40,
    dropout: 0.25,
    positions: Positions::Learned,
    max_distance: 3,
    norm: Norm::Pre,
    bias: false,
    init: Init::T5,
    shared_layers: false,
};

pub fn every_kind() -> Vec<ModelConfig> {
    let classic = TransformerConfig {
        positions: Positions::Sinusoidal,
        norm: Norm::Post,
        bias: true,
        init: Init::Pytorch,
        ..BASE
    };
    let transformers = [
        BASE,
        classic,
        TransformerConfig { shared_layers: true, layers: 3, ..classic },
        TransformerConfig { positions: Positions::Relative, ..BASE },
        TransformerConfig { positions: Positions::Rotary, bias: true, ..BASE },
    ];
    let causal = [
        classic,
        TransformerConfig { norm: Norm::Pre, ..classic },
        TransformerConfig { positions: Positions::Rotary, norm: Norm::Pre, ..classic },
        TransformerConfig { positions: Positions::Relative, ..classic },
    ];
    transformers.into_iter().map(ModelConfig::Transformer).chain(causal.map(ModelConfig::Causal)).chain([GRU]).collect()
}

pub fn describe(config: &ModelConfig) -> Value {
    match config {
        ModelConfig::Gru(gru) => json!({"arch": "gru", "dim": gru.dim, "layers": gru.layers}),
        ModelConfig::Transformer(net) | ModelConfig::Causal(net) => json!({
            "arch": if matches!(config, ModelConfig::Causal(_)) { "causal" } else { "transformer" },
            "dim": net.dim, "layers": net.layers, "heads": net.heads, "feedforward": net.feedforward,
            "positions": net.positions.name(), "max_distance": net.max_distance, "norm": net.norm.name(), "bias": net.bias,
            "shared_layers": net.shared_layers,
        }),
    }
}

/// Every weight is moved off its initial value: a bias of 0 or a gain of 1 would hide a mistake.
pub fn model(config: &ModelConfig, member: usize) -> Model {
    let shape = Shape { input_words: WORDS, output_words: WORDS, positions: 20 };
    let mut model = Model::new(config, shape, Stream::new("test").with(member), Device::Cpu);
    let mut rng = Stream::new("nudge").with(member).rng();
    let nudges: Vec<f32> = (0..model.weights.flat.numel()).map(|_| rng.random_range(-0.2..0.2)).collect();
    model.weights.flat += Tensor::from_slice(&nudges);
    model
}

/// Inputs and outputs.
pub fn batch(rows: usize) -> [Vec<Vec<Token>>; 2] {
    let mut rng = Stream::new("batch").rng();
    let mut row = |end: &[Token]| {
        let words: Vec<Token> = (0..rng.random_range(1..10)).map(|_| rng.random_range(2..WORDS as Token)).collect();
        [&words, end].concat()
    };
    [&[][..], &[END]].map(|end| (0..rows).map(|_| row(end)).collect())
}

pub fn slices(rows: &[Vec<Token>]) -> Vec<&[Token]> {
    rows.iter().map(Vec::as_slice).collect()
}
