//! What sets the GRU's original encoder apart, and the comparison with PyTorch cannot see.

use sweepr_studies::random::Stream;
use sweepr_trainer::models::{Model, Shape};
use tch::Device;

use super::models::{GRU, PLAIN_GRU, count_dropout_sites};

#[test]
fn the_original_encoder_begins_with_small_embeddings() {
    let [original, plain] = [GRU, PLAIN_GRU].map(|config| {
        let shape = Shape {
            input_words: 50,
            output_words: 5,
            positions: 5,
        };
        let weights = Model::new(&config, shape, Stream::new("test"), Device::Cpu).weights;
        let (_, embeddings) = weights
            .named
            .iter()
            .find(|(name, _)| name == "input_words.weight")
            .unwrap();
        embeddings.abs().max().double_value(&[])
    });
    assert!(
        (0.09..=0.1).contains(&original) && plain > 2.0,
        "{original} and {plain}"
    );
}

#[test]
fn the_original_encoder_draws_one_more_dropout_mask() {
    let [original, plain] = [GRU, PLAIN_GRU].map(|config| count_dropout_sites(&config));
    // Before each of two encoder layers, on the decoder's words, and before each of its two layers.
    assert_eq!((plain, original), (5, 6));
}
