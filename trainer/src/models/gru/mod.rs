//! The GRU with attention: a bidirectional encoder, and a decoder that is fed its previous context.
//!
//! The model of Lukovnikov, Däubener and Fischer (2021), "Detecting Compositionally Out-of-Distribution Examples in
//! Semantic Parsing". Its dot attention and input feeding are those of Luong, Pham and Manning (2015), "Effective
//! Approaches to Attention-based Neural Machine Translation".

mod attention;
mod cell;
mod gates;
mod small;
mod tape;
mod time_major;
mod unrolled;

use sweepr_studies::model::{Encoder, GruConfig};
use tch::{Device, Kind, Tensor};

use super::dropout::Dropout;
use super::layers::{Embedding, Linear, additive_mask};
use super::network::{Decoder, Network, Shape};
use super::packing::{Packed, Rows};
use super::products::is_small;
use super::selection::indexes;
use super::weights::{Builder, Initializer};
use crate::libtorch::with_bf16;
use attention::Memory;
use cell::GruCell;
use time_major::{Direction, TimeMajor};

pub struct Gru {
    input_words: Embedding,
    encoder: Vec<BidirectionalLayer>,
    has_memory_dropout: bool,
    output_words: Embedding,
    decoder: Vec<GruCell>,
    /// From the decoder's state beside its context. [2 D] to [D]
    merge: Linear,
    /// [D] to [V]
    out: Linear,
    dim: i64,
    device: Device,
}

/// Each direction has half of the model's width.
struct BidirectionalLayer {
    left_to_right: GruCell,
    right_to_left: GruCell,
}

impl BidirectionalLayer {
    /// [N, D] to [N, D], both packed.
    fn forward(&self, x: &Tensor, steps: &TimeMajor) -> Tensor {
        let in_order = steps.order(Direction::LeftToRight, x.device());
        let reversed = steps.order(Direction::RightToLeft, x.device());
        let from_left = self.left_to_right.forward(x, &in_order, &steps.batch_sizes);
        let from_right = self.right_to_left.forward(x, &reversed, &steps.batch_sizes);
        Tensor::cat(&[from_left, from_right], 1)
    }
}

impl Gru {
    pub fn new(builder: &Builder, config: &GruConfig, shape: Shape) -> Self {
        let dim = config.dim;
        let is_original = config.encoder == Encoder::Original;
        let small = Initializer::Uniform(0.1);
        let normal = Initializer::Normal(1.0);

        let initializer = if is_original { small } else { normal };
        let input_words = Embedding::new(
            &builder.under("input_words"),
            shape.input_words,
            dim,
            initializer,
        );
        let mut encoder = Vec::new();
        for layer in 0..config.layers {
            let builder = builder.under("encoder").under(layer);
            encoder.push(BidirectionalLayer {
                left_to_right: GruCell::new(&builder.under("forward"), dim, dim / 2, small),
                right_to_left: GruCell::new(&builder.under("backward"), dim, dim / 2, small),
            });
        }

        let output_words = Embedding::new(
            &builder.under("output_words"),
            shape.output_words,
            dim,
            normal,
        );
        let mut decoder = Vec::new();
        for layer in 0..config.layers {
            let builder = builder.under("decoder").under(layer);
            // The first layer reads a word beside the previous context.
            let inputs = if layer == 0 { 2 * dim } else { dim };
            decoder.push(GruCell::new(
                &builder,
                inputs,
                dim,
                Linear::pytorch_initializer(dim),
            ));
        }

        Self {
            input_words,
            encoder,
            has_memory_dropout: is_original && config.memory_dropout,
            output_words,
            decoder,
            merge: linear(&builder.under("merge"), 2 * dim, dim),
            out: linear(&builder.under("out"), dim, shape.output_words),
            dim: dim as i64,
            device: builder.device,
        }
    }

    /// Whether it takes the way of `small/`.
    fn is_small(&self) -> bool {
        is_small(&self.decoder[0].weight_hh)
    }

    /// Packed. [N, D]
    fn encode(&self, batch: &Packed, steps: &TimeMajor, dropout: &Dropout) -> Tensor {
        let mut x = self.input_words.forward(&batch.tokens); // [N, D]
        for layer in &self.encoder {
            x = dropout.forward(&x, &batch.locations);
            x = if self.is_small() {
                small::encoder::forward([&layer.left_to_right, &layer.right_to_left], &x, steps)
            } else {
                layer.forward(&x, steps)
            };
        }
        if self.has_memory_dropout {
            x = dropout.forward(&x, &batch.locations);
        }
        x
    }

    fn padded_memory(&self, inputs: &Rows<'_>, dropout: &Dropout) -> Memory {
        let batch = Packed::new(inputs, self.device);
        let states = self.encode(&batch, &TimeMajor::new(inputs), dropout);
        Memory {
            states: batch.pad(&states),
            mask: additive_mask(&batch.is_padding()),
        }
    }

    /// [N, V]
    fn forward_small(&self, inputs: &Rows<'_>, prefixes: &Rows<'_>, dropout: &Dropout) -> Tensor {
        let input_steps = TimeMajor::new(inputs);
        let encoded = small::decoder::Encoded {
            states: &self.encode(&Packed::new(inputs, self.device), &input_steps, dropout),
            spans: &input_steps.spans,
        };
        let steps = TimeMajor::new(prefixes);
        let words = self.embed_outputs(prefixes, &steps);
        let features = small::decoder::forward(&self.decoder, &words, &encoded, &steps, dropout);
        self.head().forward(&features)
    }

    /// Step after step. [N, D]
    fn embed_outputs(&self, prefixes: &Rows<'_>, steps: &TimeMajor) -> Tensor {
        let mut tokens = Vec::new();
        for token in &steps.locations {
            tokens.push(prefixes[token.example][token.position]);
        }
        self.output_words.forward(&indexes(&tokens, self.device))
    }

    /// `merge` and `out` as one map. [2 D] to [V]
    fn head(&self) -> Linear {
        self.merge.followed_by(&self.out)
    }
}

fn linear(builder: &Builder, inputs: usize, outputs: usize) -> Linear {
    let initializer = Linear::pytorch_initializer(inputs);
    Linear::new(builder, inputs, outputs, initializer, Some(initializer))
}

impl Network for Gru {
    fn forward(&self, inputs: &Rows<'_>, prefixes: &Rows<'_>, dropout: &Dropout) -> Tensor {
        if self.is_small() {
            return self.forward_small(inputs, prefixes, dropout);
        }
        // A state that is rounded to bfloat16 at every step drifts.
        with_bf16(false, || {
            let memory = self.padded_memory(inputs, dropout);
            let steps = TimeMajor::new(prefixes);
            let order = steps.order(Direction::LeftToRight, self.device);
            let words = self.embed_outputs(prefixes, &steps); // [N, D]
            let head = self.head();
            let features = unrolled::forward(&self.decoder, &words, &memory, &steps, dropout); // [N, 2 D]
            order.unselect(&head.forward(&features)) // [N, V]
        })
    }

    fn start<'a>(&'a self, inputs: &Rows<'_>) -> Box<dyn Decoder + 'a> {
        let zeros = || Tensor::zeros([inputs.len() as i64, self.dim], (Kind::Float, self.device));
        Box::new(DecodingState {
            model: self,
            head: self.head(),
            memory: self.padded_memory(inputs, &Dropout::off()),
            context: zeros(),
            states: self.decoder.iter().map(|_| zeros()).collect(),
        })
    }
}

/// Where decoding stands, for each row that is still running.
struct DecodingState<'a> {
    model: &'a Gru,
    head: Linear,
    memory: Memory,
    /// [B, D]
    context: Tensor,
    /// [B, D] for each layer.
    states: Vec<Tensor>,
}

impl Decoder for DecodingState<'_> {
    fn step(&mut self, tokens: &Tensor) -> Tensor {
        let words = self.model.output_words.forward(tokens); // [B, D]
        let mut x = Tensor::cat(&[&words, &self.context], 1);
        for (cell, state) in self.model.decoder.iter().zip(&mut self.states) {
            *state = cell.step(&x, state);
            x = state.shallow_clone();
        }
        self.context = self.memory.attend(&x).context;
        self.head.forward(&Tensor::cat(&[&x, &self.context], 1)) // [B, V]
    }

    fn keep(&mut self, rows: &Tensor) {
        self.memory.keep(rows);
        self.context = self.context.index_select(0, rows);
        for state in &mut self.states {
            *state = state.index_select(0, rows);
        }
    }
}
