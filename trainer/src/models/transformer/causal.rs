//! The causal transformer. Its "input" is whatever comes before the start token, support examples included.
//!
//! Han and Padó (2024), "Towards Understanding the Relationship between In-context Learning and Compositional
//! Generalization".

use sweepr_studies::model::TransformerConfig;
use tch::{Device, Tensor};

use super::init::output_layer;
use super::stack::{KvCache, Role, Stack};
use crate::models::dropout::Dropout;
use crate::models::layers::Linear;
use crate::models::network::{Decoder, Network, Shape};
use crate::models::packing::{Packed, Rows, as_rows};
use crate::models::selection::RowSelection;
use crate::models::weights::Builder;

pub struct CausalTransformer {
    body: Stack,
    head: Linear,
    device: Device,
}

impl CausalTransformer {
    /// Inputs and outputs share one vocabulary.
    pub fn new(builder: &Builder, config: &TransformerConfig, shape: Shape) -> Self {
        let words = shape.output_words;
        Self {
            body: Stack::new(
                &builder.under("body"),
                config,
                Role::DecoderOnly,
                words,
                shape.positions,
            ),
            head: output_layer(&builder.under("out"), config, words),
            device: builder.device,
        }
    }

    /// The tokens of `batch` that come after their row's input.
    fn prefix_tokens(&self, batch: &Packed, inputs: &Rows<'_>) -> RowSelection {
        let mut selected = Vec::new();
        for (index, token) in batch.locations.iter().enumerate() {
            if token.position >= inputs[token.example].len() {
                selected.push(index as i64);
            }
        }
        RowSelection::new(&selected, batch.locations.len(), self.device)
    }
}

impl Network for CausalTransformer {
    fn forward(&self, inputs: &Rows<'_>, prefixes: &Rows<'_>, dropout: &Dropout) -> Tensor {
        let mut rows = Vec::new();
        for (input, prefix) in inputs.iter().zip(prefixes) {
            rows.push([*input, *prefix].concat());
        }
        let batch = Packed::new(&as_rows(&rows), self.device);
        let prefix_tokens = self.prefix_tokens(&batch, inputs);
        let x = self.body.forward(&batch, None, None, dropout); // [all tokens, D]
        self.head.forward(&prefix_tokens.select(&x)) // [N, V]
    }

    fn start<'a>(&'a self, inputs: &Rows<'_>) -> Box<dyn Decoder + 'a> {
        let batch = Packed::new(inputs, self.device);
        let mut cache = KvCache::default();
        // This pass only fills the cache.
        let _ = self
            .body
            .forward(&batch, None, Some(&mut cache), &Dropout::off());
        Box::new(DecodingState {
            model: self,
            cache,
            positions: batch.lengths,
        })
    }
}

struct DecodingState<'a> {
    model: &'a CausalTransformer,
    cache: KvCache,
    /// Of each row's next token. [B]
    positions: Tensor,
}

impl Decoder for DecodingState<'_> {
    fn step(&mut self, tokens: &Tensor) -> Tensor {
        let CausalTransformer { body, head, .. } = self.model;
        let batch = Packed::one_step(tokens, &self.positions);
        self.positions = &self.positions + 1;
        let x = body.forward(&batch, None, Some(&mut self.cache), &Dropout::off());
        head.forward(&x) // [B, V]
    }

    fn keep(&mut self, rows: &Tensor) {
        self.cache.keep(rows);
        self.positions = self.positions.index_select(0, rows);
    }
}
