//! Tokens in the order in which a recurrent network meets them, as in PyTorch's `PackedSequence`.

use std::cmp::Reverse;
use std::ops::Range;

use tch::{Device, Tensor};

use crate::models::packing::{Location, Rows};
use crate::models::selection::RowSelection;

#[derive(Clone, Copy)]
pub enum Direction {
    LeftToRight,
    RightToLeft,
}

/// Step after step, the longest rows first. Rows that have ended drop off the end of the batch.
pub struct TimeMajor {
    /// The examples, from the longest.
    pub longest_first: Vec<i64>,
    /// How many are still running at each step.
    pub batch_sizes: Vec<i64>,
    /// One for each token, in this order.
    pub locations: Vec<Location>,
    /// Where each example's tokens lie in the packed order.
    pub spans: Vec<Range<usize>>,
}

impl TimeMajor {
    pub fn new(rows: &Rows<'_>) -> Self {
        let mut longest_first: Vec<usize> = (0..rows.len()).collect();
        longest_first.sort_by_key(|example| Reverse(rows[*example].len()));

        let longest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let mut batch_sizes = Vec::new();
        let mut locations = Vec::new();
        for position in 0..longest {
            let running = longest_first.partition_point(|example| rows[*example].len() > position);
            batch_sizes.push(running as i64);
            for &example in &longest_first[..running] {
                locations.push(Location { example, position });
            }
        }

        let mut spans = Vec::new();
        let mut start = 0;
        for row in rows {
            spans.push(start..start + row.len());
            start += row.len();
        }

        Self {
            longest_first: longest_first
                .iter()
                .map(|example| *example as i64)
                .collect(),
            batch_sizes,
            locations,
            spans,
        }
    }

    /// For each token in this order, its place in the packed order.
    pub fn sources(&self, direction: Direction) -> Vec<usize> {
        let mut sources = Vec::with_capacity(self.locations.len());
        for token in &self.locations {
            let span = &self.spans[token.example];
            let source = match direction {
                Direction::LeftToRight => span.start + token.position,
                Direction::RightToLeft => span.end - 1 - token.position,
            };
            sources.push(source);
        }
        sources
    }

    /// Takes packed tokens into this order.
    pub fn order(&self, direction: Direction, device: Device) -> RowSelection {
        let sources = self.sources(direction);
        let sources: Vec<i64> = sources.into_iter().map(|source| source as i64).collect();
        RowSelection::new(&sources, self.locations.len(), device)
    }

    /// Takes the cells of a [B × T] rectangle, with the longest row first, into this order.
    pub fn order_of_padded(&self, device: Device) -> RowSelection {
        let longest = self.batch_sizes.len();
        let mut sources = Vec::with_capacity(self.locations.len());
        for (step, rows) in self.batch_sizes.iter().enumerate() {
            for row in 0..*rows {
                sources.push(row * longest as i64 + step as i64);
            }
        }
        RowSelection::new(&sources, self.longest_first.len() * longest, device)
    }
}

/// The rows that are still running, when there are `rows` of them.
pub fn first_rows(x: &Tensor, rows: i64) -> Tensor {
    x.narrow(0, 0, rows)
}

/// Adds the next step's gradient to this step's, in place. Rows that end at this step have none from the next.
pub fn add_to_first_rows(grad: &Tensor, from_next_step: &Tensor) {
    let mut still_running = first_rows(grad, from_next_step.size()[0]);
    still_running += from_next_step;
}
