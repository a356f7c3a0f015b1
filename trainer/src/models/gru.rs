//! The GRU with attention: a bidirectional encoder, and a decoder that is fed its previous context.

use sweepr_studies::model::GruConfig;
use tch::{Device, Kind, Tensor};

use super::attention::Mask;
use super::layers::{Embedding, Linear};
use super::packing::{Packed, Steps};
use super::weights::{Builder, Fill};
use super::{Decoder, Network, Noise, Rows, Shape, indexes};

struct Cell {
    input: Tensor,
    hidden: Tensor,
    input_bias: Tensor,
    hidden_bias: Tensor,
}

impl Cell {
    fn new(builder: &Builder, inputs: usize, dim: usize, fill: Fill) -> Self {
        Self {
            input: builder.add("weight_ih", &[3 * dim, inputs], fill),
            hidden: builder.add("weight_hh", &[3 * dim, dim], fill),
            input_bias: builder.add("bias_ih", &[3 * dim], fill),
            hidden_bias: builder.add("bias_hh", &[3 * dim], fill),
        }
    }

    fn zero_state(&self, rows: i64) -> Tensor {
        Tensor::zeros([rows, self.hidden.size()[1]], (Kind::Float, self.hidden.device()))
    }

    fn step(&self, x: &Tensor, state: &Tensor) -> Tensor {
        x.gru_cell(state, &self.input, &self.hidden, Some(&self.input_bias), Some(&self.hidden_bias))
    }

    /// Runs over whole rows in one direction. [N, inputs] to [N, dim], both packed.
    fn run(&self, x: &Tensor, steps: &Steps, backwards: bool) -> Tensor {
        let (there, back) = steps.moves(backwards, x.device());
        let mut state = self.zero_state(steps.examples.len() as i64);
        let advance = |x: &Tensor| {
            state = self.step(x, &first_rows(&state, x.size()[0]));
            state.shallow_clone()
        };
        let states: Vec<Tensor> =
            x.index_select(0, &there).split_with_sizes(&steps.sizes, 0).iter().map(advance).collect();
        Tensor::cat(&states, 0).index_select(0, &back)
    }
}

fn first_rows(x: &Tensor, rows: i64) -> Tensor {
    // Narrowing has a cost in the backward pass, even to the same size.
    if x.size()[0] == rows { x.shallow_clone() } else { x.narrow(0, 0, rows) }
}

pub struct Gru {
    input_words: Embedding,
    /// For each layer, the forward and the backward direction.
    encoder: Vec<[Cell; 2]>,
    output_words: Embedding,
    decoder: Vec<Cell>,
    merge: Linear,
    out: Linear,
    dim: i64,
    device: Device,
}

/// Where decoding stands, for each row that is still running.
struct State {
    /// The encoder's output. [B, S, D]
    memory: Tensor,
    /// Hides its padding. [B, S]
    mask: Tensor,
    /// [B, D]
    context: Tensor,
    /// [B, D] for each layer.
    hidden: Vec<Tensor>,
}

impl Gru {
    pub fn new(builder: &Builder, config: &GruConfig, shape: Shape) -> Self {
        let dim = config.dim;
        let encoder_layer = |layer: usize| {
            let builder = builder.under("encoder").under(layer);
            ["forward", "backward"].map(|name| Cell::new(&builder.under(name), dim, dim / 2, Fill::Uniform(0.1)))
        };
        let decoder_layer = |layer: usize| {
            let inputs = if layer == 0 { 2 * dim } else { dim };
            Cell::new(&builder.under("decoder").under(layer), inputs, dim, Linear::pytorch_fill(dim))
        };
        let linear = |name: &str, sizes: [usize; 2]| {
            let fill = Linear::pytorch_fill(sizes[0]);
            Linear::new(&builder.under(name), sizes, fill, Some(fill))
        };
        Self {
            input_words: Embedding::new(&builder.under("input_words"), shape.input_words, dim, Fill::Normal(1.0)),
            encoder: (0..config.layers).map(encoder_layer).collect(),
            output_words: Embedding::new(&builder.under("output_words"), shape.output_words, dim, Fill::Normal(1.0)),
            decoder: (0..config.layers).map(decoder_layer).collect(),
            merge: linear("merge", [2 * dim, dim]),
            out: linear("out", [dim, shape.output_words]),
            dim: dim as i64,
            device: builder.device,
        }
    }

    fn encode(&self, inputs: &Rows<'_>, noise: &Noise) -> State {
        let (packed, steps) = (Packed::new(inputs, self.device), Steps::new(inputs));
        let mut x = self.input_words.apply(&packed.tokens);
        for [forward, backward] in &self.encoder {
            x = noise.on_tokens(x, &packed.places);
            x = Tensor::cat(&[forward.run(&x, &steps, false), backward.run(&x, &steps, true)], 1);
        }
        let rows = inputs.len() as i64;
        State {
            memory: packed.pad(&x),
            mask: Mask::hiding(&packed.padding()),
            context: Tensor::zeros([rows, self.dim], (Kind::Float, self.device)),
            hidden: self.decoder.iter().map(|cell| cell.zero_state(rows)).collect(),
        }
    }

    /// One step from embedded words, with a dropout mask for each layer's input. [B, D] to [B, 2 D]
    fn step(&self, state: &mut State, words: &Tensor, masks: &[&Tensor]) -> Tensor {
        let mut x = Tensor::cat(&[words, &state.context], 1);
        for (layer, (cell, hidden)) in self.decoder.iter().zip(&mut state.hidden).enumerate() {
            if let Some(mask) = masks.get(layer) {
                x = &x * *mask;
            }
            *hidden = cell.step(&x, hidden);
            x = hidden.shallow_clone();
        }
        // Products and sums beat a batch of tiny matrix products here.
        let scores = (&state.memory * x.unsqueeze(1)).sum_dim_intlist(2, false, None) + &state.mask;
        state.context = (scores.softmax(1, None).unsqueeze(2) * &state.memory).sum_dim_intlist(1, false, None);
        Tensor::cat(&[&x, &state.context], 1)
    }

    fn logits(&self, features: &Tensor) -> Tensor {
        self.out.apply(&self.merge.apply(features))
    }
}

impl State {
    fn change(&mut self, change: impl Fn(&Tensor) -> Tensor) {
        let tensors = [&mut self.memory, &mut self.mask, &mut self.context].into_iter().chain(&mut self.hidden);
        tensors.for_each(|tensor| *tensor = change(tensor));
    }
}

impl Network for Gru {
    fn forced(&self, inputs: &Rows<'_>, prefixes: &Rows<'_>, noise: &Noise) -> Tensor {
        let mut state = self.encode(inputs, noise);
        let steps = Steps::new(prefixes);
        let longest_first = indexes(&steps.examples, self.device);
        state.change(|tensor| tensor.index_select(0, &longest_first));

        let (there, back) = steps.moves(false, self.device);
        let words = self.output_words.apply(&indexes(&prefixes.concat(), self.device).index_select(0, &there));
        let mask = |cell: &Cell| noise.token_mask(&steps.places, cell.input.size()[1], self.device);
        let masks: Vec<Vec<Tensor>> =
            self.decoder.iter().filter_map(mask).map(|mask| mask.split_with_sizes(&steps.sizes, 0)).collect();
        let mut features = Vec::new();
        for (step, words) in words.split_with_sizes(&steps.sizes, 0).iter().enumerate() {
            state.change(|tensor| first_rows(tensor, steps.sizes[step]));
            features.push(self.step(&mut state, words, &masks.iter().map(|masks| &masks[step]).collect::<Vec<_>>()));
        }
        self.logits(&Tensor::cat(&features, 0)).index_select(0, &back)
    }

    fn start<'a>(&'a self, inputs: &Rows<'_>) -> Box<dyn Decoder + 'a> {
        Box::new(Decoding { model: self, state: self.encode(inputs, &Noise::off()) })
    }
}

struct Decoding<'a> {
    model: &'a Gru,
    state: State,
}

impl Decoder for Decoding<'_> {
    fn step(&mut self, tokens: &Tensor) -> Tensor {
        self.model.logits(&self.model.step(&mut self.state, &self.model.output_words.apply(tokens), &[]))
    }

    fn keep(&mut self, rows: &Tensor) {
        self.state.change(|tensor| tensor.index_select(0, rows));
    }
}
