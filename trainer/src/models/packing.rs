//! Rows of different lengths as one run of tokens, and the way to a padded rectangle and back.

use std::cell::OnceCell;

use sweepr_studies::vocabulary::{BLANK, START, Token};
use tch::{Device, Kind, Tensor};

use super::selection::{RowSelection, indexes};

/// One row of tokens for each example. No row is empty.
pub type Rows<'a> = [&'a [Token]];

/// Borrows owned rows as [`Rows`].
pub fn as_rows(rows: &[Vec<Token>]) -> Vec<&[Token]> {
    rows.iter().map(Vec::as_slice).collect()
}

/// Which example of a batch a token belongs to, and where in it the token stands.
#[derive(Debug, Clone, Copy)]
pub struct Location {
    pub example: usize,
    pub position: usize,
}

/// A batch's tokens, example after example, with no padding.
pub struct Packed {
    /// [N]
    pub tokens: Tensor,
    /// [N]
    pub positions: Tensor,
    /// One for each token. Empty while decoding, which has no dropout.
    pub locations: Vec<Location>,
    /// [B]
    pub lengths: Tensor,
    /// True for each blank, if there are any. In `tokens` it stands as the start token. [N]
    blanks: Option<Tensor>,
    /// B
    batch_size: i64,
    /// T
    longest: i64,
    filled: OnceCell<Option<RowSelection>>,
}

impl Packed {
    pub fn new(rows: &Rows<'_>, device: Device) -> Self {
        let longest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let mut locations = Vec::new();
        for (example, row) in rows.iter().enumerate() {
            for position in 0..row.len() {
                locations.push(Location { example, position });
            }
        }
        let positions: Vec<i64> = locations
            .iter()
            .map(|token| token.position as i64)
            .collect();
        let lengths: Vec<i64> = rows.iter().map(|row| row.len() as i64).collect();
        let all = rows.concat();
        let mut tokens = indexes(&all, device);
        let mut blanks = None;
        if all.contains(&BLANK) {
            let is_blank = tokens.eq(BLANK);
            tokens = tokens.masked_fill(&is_blank, START);
            blanks = Some(is_blank);
        }
        Self {
            tokens,
            blanks,
            positions: indexes(&positions, device),
            lengths: indexes(&lengths, device),
            locations,
            batch_size: rows.len() as i64,
            longest: longest as i64,
            filled: OnceCell::new(),
        }
    }

    /// One token for each row, at these positions: a step of decoding. Both are [B].
    pub fn one_step(tokens: &Tensor, positions: &Tensor) -> Self {
        Self {
            tokens: tokens.shallow_clone(),
            positions: positions.shallow_clone(),
            locations: Vec::new(),
            blanks: None,
            lengths: tokens.ones_like(),
            batch_size: tokens.size()[0],
            longest: 1,
            filled: OnceCell::from(None),
        }
    }

    /// How many tokens each example has.
    pub fn counts(&self) -> Vec<usize> {
        self.locations
            .chunk_by(|a, b| a.example == b.example)
            .map(<[Location]>::len)
            .collect()
    }

    /// The cells of the [B × T] rectangle that hold a token. `None` if all rows are equally long.
    fn filled(&self) -> Option<&RowSelection> {
        let find = || {
            let area = (self.batch_size * self.longest) as usize;
            if self.locations.len() == area {
                return None;
            }
            let mut cells = Vec::new();
            for token in &self.locations {
                cells.push(token.example as i64 * self.longest + token.position as i64);
            }
            Some(RowSelection::new(&cells, area, self.tokens.device()))
        };
        self.filled.get_or_init(find).as_ref()
    }

    /// [N, D] to [B, T, D]
    pub fn pad(&self, x: &Tensor) -> Tensor {
        let shape = [self.batch_size, self.longest, -1];
        match self.filled() {
            Some(filled) => filled.unselect(x).reshape(shape),
            None => x.reshape(shape),
        }
    }

    /// [B, T, …] to [N, D]
    pub fn unpad(&self, x: &Tensor) -> Tensor {
        let flat = x.reshape([self.batch_size * self.longest, -1]);
        match self.filled() {
            Some(filled) => filled.select(&flat),
            None => flat,
        }
    }

    /// [B, T]
    pub fn padded_positions(&self) -> Tensor {
        self.pad(&self.positions).squeeze_dim(2)
    }

    pub fn has_blanks(&self) -> bool {
        self.blanks.is_some()
    }

    /// True for what nothing may attend to: padding and blanks. [B, T]
    pub fn is_hidden(&self) -> Tensor {
        match &self.blanks {
            Some(blanks) => self
                .pad(blanks)
                .squeeze_dim(2)
                .logical_or(&self.is_padding()),
            None => self.is_padding(),
        }
    }

    /// True for the rectangle's padding. [B, T]
    pub fn is_padding(&self) -> Tensor {
        let columns = Tensor::arange(self.longest, (Kind::Int64, self.tokens.device()));
        columns.unsqueeze(0).ge_tensor(&self.lengths.unsqueeze(1))
    }
}
