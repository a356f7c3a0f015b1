//! The encoder-decoder transformer.
//!
//! Vaswani et al. (2017), "Attention Is All You Need", as used by Lukovnikov, Däubener and Fischer (2021), "Detecting
//! Compositionally Out-of-Distribution Examples in Semantic Parsing".

use sweepr_studies::model::TransformerConfig;
use tch::{Device, Tensor};

use super::init::output_layer;
use super::stack::{KvCache, Memory, Role, Stack};
use crate::models::dropout::Dropout;
use crate::models::layers::Linear;
use crate::models::network::{Decoder, Network, Shape};
use crate::models::packing::{Packed, Rows};
use crate::models::weights::Builder;

pub struct Transformer {
    encoder: Stack,
    decoder: Stack,
    head: Linear,
    device: Device,
}

impl Transformer {
    pub fn new(builder: &Builder, config: &TransformerConfig, shape: Shape) -> Self {
        let Shape {
            input_words,
            output_words,
            positions,
        } = shape;
        Self {
            encoder: Stack::new(
                &builder.under("encoder"),
                config,
                Role::Encoder,
                input_words,
                positions,
            ),
            decoder: Stack::new(
                &builder.under("decoder"),
                config,
                Role::Decoder,
                output_words,
                positions,
            ),
            head: output_layer(&builder.under("out"), config, output_words),
            device: builder.device,
        }
    }

    fn encode(&self, inputs: &Rows<'_>, dropout: &Dropout, is_for_decoding: bool) -> Memory {
        let inputs = Packed::new(inputs, self.device);
        let encoded = self.encoder.forward(&inputs, None, None, dropout); // [N, D]
        self.decoder
            .project_memory(&encoded, &inputs, is_for_decoding)
    }
}

impl Network for Transformer {
    fn forward(&self, inputs: &Rows<'_>, prefixes: &Rows<'_>, dropout: &Dropout) -> Tensor {
        let memory = self.encode(inputs, dropout, false);
        let prefixes = Packed::new(prefixes, self.device);
        let x = self
            .decoder
            .forward(&prefixes, Some(&memory), None, dropout); // [N, D]
        self.head.forward(&x) // [N, V]
    }

    fn start<'a>(&'a self, inputs: &Rows<'_>) -> Box<dyn Decoder + 'a> {
        Box::new(DecodingState {
            model: self,
            memory: self.encode(inputs, &Dropout::off(), true),
            cache: KvCache::default(),
            position: 0,
        })
    }
}

struct DecodingState<'a> {
    model: &'a Transformer,
    memory: Memory,
    cache: KvCache,
    /// Of the next token, in every row.
    position: i64,
}

impl Decoder for DecodingState<'_> {
    fn step(&mut self, tokens: &Tensor) -> Tensor {
        let Transformer { decoder, head, .. } = self.model;
        let batch = Packed::one_step(tokens, &tokens.full_like(self.position));
        self.position += 1;
        let x = decoder.forward(
            &batch,
            Some(&self.memory),
            Some(&mut self.cache),
            &Dropout::off(),
        );
        head.forward(&x) // [B, V]
    }

    fn keep(&mut self, rows: &Tensor) {
        self.memory.keep(rows);
        self.cache.keep(rows);
    }
}
