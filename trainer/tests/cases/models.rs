//! Small models of every kind, and a batch with rows of many lengths.

use rand::RngExt;
use serde_json::{Value, json};
use sweepr_spec::task::Choice;
use sweepr_studies::model::{
    Details, Encoder, GruConfig, Init, ModelConfig, Norm, Positions, TransformerConfig,
};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{END, Token};
use sweepr_trainer::decoding::teacher_forced;
use sweepr_trainer::models::{Dropout, Model, Shape};
use tch::{Device, Kind, Reduction, Tensor};

const WORDS: usize = 9;
pub const GRU: ModelConfig = ModelConfig::Gru(BASE_GRU);
pub const PLAIN_GRU: ModelConfig = ModelConfig::Gru(GruConfig {
    encoder: Encoder::Plain,
    ..BASE_GRU
});
pub const TRANSFORMER: ModelConfig = ModelConfig::Transformer(BASE);
pub const BASE_GRU: GruConfig = GruConfig {
    dim: 12,
    layers: 2,
    dropout: 0.25,
    encoder: Encoder::Original,
    memory_dropout: true,
};
pub const BASE: TransformerConfig = TransformerConfig {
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
    encoder: Encoder::Original,
    details: Details::PLAIN,
};
/// As in the code of the paper on OOD detection.
pub const AUTHORS: TransformerConfig = TransformerConfig {
    init: Init::Original,
    details: Details {
        attention_dropout: false,
        norm_bias: true,
        output_bias: true,
        embedding_norm: true,
    },
    ..BASE
};

/// What sweepr's kernels for small models do not take, so that libtorch does the work, as at paper size and on a GPU.
pub const FOR_LIBTORCH: [ModelConfig; 3] = [
    // Layer norm, with a width that is no multiple of 8.
    ModelConfig::Transformer(TransformerConfig { dim: 21, ..BASE }),
    // Every product but the output layer's.
    ModelConfig::Transformer(TransformerConfig {
        dim: 264,
        layers: 1,
        feedforward: 264,
        ..BASE
    }),
    ModelConfig::Gru(GruConfig {
        dim: 152,
        ..BASE_GRU
    }),
];

pub fn every_kind() -> Vec<ModelConfig> {
    let classic = TransformerConfig {
        positions: Positions::Sinusoidal,
        norm: Norm::Post,
        bias: true,
        init: Init::Pytorch,
        encoder: Encoder::Plain,
        ..BASE
    };
    let transformers = [
        BASE,
        classic,
        TransformerConfig {
            shared_layers: true,
            layers: 3,
            ..classic
        },
        TransformerConfig {
            positions: Positions::Relative,
            ..BASE
        },
        TransformerConfig {
            positions: Positions::Rotary,
            bias: true,
            ..BASE
        },
        AUTHORS,
        TransformerConfig {
            positions: Positions::RelativeVectors,
            ..AUTHORS
        },
    ];
    let causal = [
        classic,
        TransformerConfig {
            norm: Norm::Pre,
            ..classic
        },
        TransformerConfig {
            positions: Positions::Rotary,
            norm: Norm::Pre,
            ..classic
        },
        TransformerConfig {
            positions: Positions::Relative,
            ..classic
        },
        TransformerConfig {
            positions: Positions::RelativeVectors,
            init: Init::Original,
            ..classic
        },
    ];
    transformers
        .into_iter()
        .map(ModelConfig::Transformer)
        .chain(causal.map(ModelConfig::Causal))
        .chain([GRU, PLAIN_GRU])
        .collect()
}

pub fn describe(config: &ModelConfig) -> Value {
    match config {
        ModelConfig::Gru(gru) => {
            json!({"arch": "gru", "dim": gru.dim, "layers": gru.layers, "encoder": gru.encoder.name()})
        }
        ModelConfig::Transformer(net) | ModelConfig::Causal(net) => json!({
            "arch": if matches!(config, ModelConfig::Causal(_)) { "causal" } else { "transformer" },
            "dim": net.dim, "layers": net.layers, "heads": net.heads, "feedforward": net.feedforward,
            "positions": net.positions.name(), "max_distance": net.max_distance, "norm": net.norm.name(), "bias": net.bias,
            "shared_layers": net.shared_layers, "encoder": net.encoder.name(),
            "norm_bias": net.has_norm_bias(), "embedding_norm": net.details.embedding_norm,
        }),
    }
}

/// Every weight is moved off its initial value: a bias of 0 or a gain of 1 would hide a mistake.
pub fn model(config: &ModelConfig, member: usize) -> Model {
    model_on(Device::Cpu, config, member)
}

pub fn model_on(device: Device, config: &ModelConfig, member: usize) -> Model {
    let shape = Shape {
        input_words: WORDS,
        output_words: WORDS,
        positions: 20,
    };
    let mut model = Model::new(config, shape, Stream::new("test").with(member), device);
    let mut rng = Stream::new("nudge").with(member).rng();
    let nudges: Vec<f32> = (0..model.weights.flat.numel())
        .map(|_| rng.random_range(-0.2..0.2))
        .collect();
    model.weights.flat += Tensor::from_slice(&nudges).to(device);
    model
}

/// Inputs and outputs.
pub fn batch(rows: usize) -> [Vec<Vec<Token>>; 2] {
    batch_up_to(rows, 10)
}

pub fn batch_up_to(rows: usize, longest: usize) -> [Vec<Vec<Token>>; 2] {
    let mut rng = Stream::new("batch").rng();
    let mut row = |end: &[Token]| {
        let words: Vec<Token> = (0..rng.random_range(1..longest))
            .map(|_| rng.random_range(2..WORDS as Token))
            .collect();
        [&words, end].concat()
    };
    [&[][..], &[END]].map(|end| (0..rows).map(|_| row(end)).collect())
}

pub fn slices(rows: &[Vec<Token>]) -> Vec<&[Token]> {
    rows.iter().map(Vec::as_slice).collect()
}

/// The logits, and the loss summed over tokens.
pub fn logits_and_loss(
    model: &Model,
    [inputs, outputs]: &[Vec<Vec<Token>>; 2],
    dropout: &Dropout,
) -> (Tensor, Tensor) {
    let logits = teacher_forced(
        model.network.as_ref(),
        &slices(inputs),
        &slices(outputs),
        dropout,
    )
    .to_kind(Kind::Float);
    let targets = Tensor::from_slice(&outputs.concat()).to(logits.device());
    let loss = logits.cross_entropy_loss::<Tensor>(&targets, None, Reduction::Sum, -100, 0.0);
    (logits, loss)
}

/// How many masks a forward pass draws.
pub fn count_dropout_sites(config: &ModelConfig) -> usize {
    let dropout = || Dropout::new(0.25, Stream::new("masks"), 0..3, Device::Cpu);
    let (used, fresh) = (dropout(), dropout());
    let _ = logits_and_loss(&model(config, 0), &batch(3), &used);
    let next = used.next_site();
    (0..100).find(|_| fresh.next_site() == next).unwrap()
}

/// The length of the difference, as a share of the length of `expected`.
pub fn relative_error(found: &Tensor, expected: &Tensor) -> f64 {
    ((found.to(expected.device()) - expected).norm() / expected.norm()).double_value(&[])
}

/// With the masks held fixed, the loss has to change along the gradient as the gradient says.
pub fn check_gradients_under_dropout(device: Device) {
    let rows = batch_up_to(4, 45);
    for config in every_kind().into_iter().chain(FOR_LIBTORCH) {
        let mut model = model_on(device, &config, 0);
        let loss = |model: &Model| {
            logits_and_loss(
                model,
                &rows,
                &Dropout::new(0.25, Stream::new("masks"), 0..4, device),
            )
            .1
        };
        let gradient = model.weights.gradient(&loss(&model));
        assert!(
            gradient.equal(&model.weights.gradient(&loss(&model))),
            "{config:?} does not repeat itself"
        );
        let slope = gradient.norm().double_value(&[]);
        let distance = 2e-3;
        model.weights.flat += &gradient * (distance / slope);
        let above = loss(&model).double_value(&[]);
        model.weights.flat -= &gradient * (2.0 * distance / slope);
        let measured = (above - loss(&model).double_value(&[])) / (2.0 * distance);
        assert!(
            (measured / slope - 1.0).abs() < 5e-3,
            "{config:?}: {measured} against {slope}"
        );
    }
}
