//! The settings of the OOD paper's code that the comparison with PyTorch cannot see: first weights, and where dropout is.

use sweepr_studies::model::{Details, GruConfig, ModelConfig, TransformerConfig};
use sweepr_studies::random::Stream;
use sweepr_trainer::models::{Model, Shape};
use tch::Device;

use super::models::{AUTHORS, BASE, BASE_GRU, count_dropout_sites};

#[test]
fn queries_begin_small_and_the_output_layer_as_in_pytorch() {
    let config = TransformerConfig {
        dim: 384,
        heads: 6,
        layers: 1,
        ..AUTHORS
    };
    let shape = Shape {
        input_words: 50,
        output_words: 50,
        positions: 5,
    };
    let model = Model::new(
        &ModelConfig::Transformer(config),
        shape,
        Stream::new("test"),
        Device::Cpu,
    );
    let named = |wanted: &str| {
        let found = model.weights.named.iter().find(|(name, _)| name == wanted);
        found.map(|(_, tensor)| tensor.detach())
    };
    let plain = 384_f64.powf(-0.5);
    let qkv = named("encoder.layers.0.self.qkv.weight").unwrap();
    for (weights, deviation) in [
        (qkv.narrow(0, 0, 384), plain / 8.0),
        (qkv.narrow(0, 384, 768), plain),
        (
            named("decoder.layers.0.cross.q.weight").unwrap(),
            plain / 8.0,
        ),
        (named("decoder.layers.0.cross.kv.weight").unwrap(), plain),
        (named("out.weight").unwrap(), plain / 3_f64.sqrt()),
    ] {
        let found = weights.std(true).double_value(&[]);
        assert!(
            (found / deviation - 1.0).abs() < 0.02,
            "{found} against {deviation}"
        );
    }
    let greatest_bias = named("out.bias").unwrap().abs().max().double_value(&[]);
    assert!(greatest_bias > plain / 2.0 && greatest_bias <= plain);
    assert!(
        named("decoder.norm.bias").is_some() && named("decoder.layers.0.feed.up.bias").is_none()
    );
}

#[test]
fn each_switch_adds_or_takes_its_own_dropout_masks() {
    let sites = |details| {
        count_dropout_sites(&ModelConfig::Transformer(TransformerConfig {
            details,
            ..BASE
        }))
    };
    let plain = sites(Details::PLAIN);
    // Two layers, with one attention in the encoder and two in the decoder.
    assert_eq!(
        sites(Details {
            attention_dropout: false,
            ..Details::PLAIN
        }),
        plain - 6
    );
    assert_eq!(
        sites(Details {
            embedding_norm: true,
            ..Details::PLAIN
        }),
        plain + 1
    );

    let gru = |memory_dropout| {
        count_dropout_sites(&ModelConfig::Gru(GruConfig {
            memory_dropout,
            ..BASE_GRU
        }))
    };
    assert_eq!(gru(false), gru(true) - 1);
}
