//! Rows of different lengths as one run of tokens, and the way to a padded rectangle and back.

use tch::{Device, Tensor};

use super::noise::Place;
use super::{Rows, indexes};

pub struct Packed {
    /// [N]
    pub tokens: Tensor,
    /// [N]
    pub positions: Tensor,
    /// Empty while decoding, which has no dropout.
    pub places: Vec<Place>,
    /// [B]
    pub lengths: Tensor,
    rectangle: [i64; 2],
    /// For each cell of the rectangle a token, and for each token its cell. `None` if all rows are equally long.
    moves: Option<(Tensor, Tensor)>,
}

impl Packed {
    pub fn new(rows: &Rows<'_>, device: Device) -> Self {
        let longest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let places: Vec<Place> =
            rows.iter().enumerate().flat_map(|(example, row)| (0..row.len()).map(move |at| (example, at))).collect();
        let moves = (places.len() < rows.len() * longest).then(|| {
            let cells: Vec<i64> = places.iter().map(|(example, at)| (example * longest + at) as i64).collect();
            // Padding repeats the first token. Attention masks it, so it gets no weight and no gradient.
            let mut tokens = vec![0; rows.len() * longest];
            cells.iter().enumerate().for_each(|(token, cell)| tokens[*cell as usize] = token as i64);
            (indexes(&tokens, device), indexes(&cells, device))
        });
        Self {
            tokens: indexes(&rows.concat(), device),
            positions: indexes(&places.iter().map(|(_, at)| *at as i64).collect::<Vec<_>>(), device),
            lengths: indexes(&rows.iter().map(|row| row.len() as i64).collect::<Vec<_>>(), device),
            places,
            rectangle: [rows.len() as i64, longest as i64],
            moves,
        }
    }

    /// One token for each row, at these positions.
    pub fn column(tokens: &Tensor, positions: &Tensor) -> Self {
        Self {
            tokens: tokens.shallow_clone(),
            positions: positions.shallow_clone(),
            places: Vec::new(),
            lengths: tokens.ones_like(),
            rectangle: [tokens.size()[0], 1],
            moves: None,
        }
    }

    /// [N, D] to [B, T, D]
    pub fn pad(&self, x: &Tensor) -> Tensor {
        let cells = self.moves.as_ref().map_or_else(|| x.shallow_clone(), |(tokens, _)| x.index_select(0, tokens));
        cells.reshape([self.rectangle[0], self.rectangle[1], -1])
    }

    /// [B, T, …] to [N, D]
    pub fn unpad(&self, x: &Tensor) -> Tensor {
        let flat = x.reshape([self.rectangle[0] * self.rectangle[1], -1]);
        self.moves.as_ref().map_or_else(|| flat.shallow_clone(), |(_, cells)| flat.index_select(0, cells))
    }

    /// [B, T]
    pub fn padded_positions(&self) -> Tensor {
        self.pad(&self.positions).squeeze_dim(2)
    }

    /// True for the rectangle's padding. [B, T]
    pub fn padding(&self) -> Tensor {
        let columns = Tensor::arange(self.rectangle[1], (tch::Kind::Int64, self.tokens.device()));
        columns.unsqueeze(0).ge_tensor(&self.lengths.unsqueeze(1))
    }
}

/// Tokens in the order in which a recurrent network meets them: step after step, the longest rows first.
/// Rows that have ended drop off the end of the batch.
pub struct Steps {
    /// The examples, from the longest.
    pub examples: Vec<i64>,
    /// How many are still running at each step.
    pub sizes: Vec<i64>,
    pub places: Vec<Place>,
    /// Where each example's first token lies in the packed order.
    starts: Vec<usize>,
    lengths: Vec<usize>,
}

impl Steps {
    pub fn new(rows: &Rows<'_>) -> Self {
        let lengths: Vec<usize> = rows.iter().map(|row| row.len()).collect();
        let mut examples: Vec<usize> = (0..rows.len()).collect();
        examples.sort_by_key(|example| std::cmp::Reverse(lengths[*example]));
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let sizes: Vec<usize> =
            (0..longest).map(|step| examples.partition_point(|example| lengths[*example] > step)).collect();
        let places = sizes
            .iter()
            .enumerate()
            .flat_map(|(step, size)| examples[..*size].iter().map(move |example| (*example, step)));
        Self {
            places: places.collect(),
            sizes: sizes.iter().map(|size| *size as i64).collect(),
            examples: examples.iter().map(|example| *example as i64).collect(),
            starts: lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length))).collect(),
            lengths,
        }
    }

    /// Indexes that take packed tokens into this order, and indexes that take them back.
    pub fn moves(&self, backwards: bool, device: Device) -> (Tensor, Tensor) {
        let source = |&(example, step): &Place| {
            (self.starts[example] + if backwards { self.lengths[example] - 1 - step } else { step }) as i64
        };
        let there: Vec<i64> = self.places.iter().map(source).collect();
        let mut back = vec![0; there.len()];
        there.iter().enumerate().for_each(|(index, source)| back[*source as usize] = index as i64);
        (indexes(&there, device), indexes(&back, device))
    }
}
