//! Matrices that lie in someone else's memory, such as one head's columns of a tensor.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    /// From the start of one row to that of the next; or of one column, if it is transposed.
    pub stride: usize,
    pub is_transposed: bool,
}

impl<'a> Matrix<'a> {
    /// Row after row, with nothing between them.
    #[inline(always)]
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self {
            values,
            rows: values.len() / columns,
            columns,
            stride: columns,
            is_transposed: false,
        }
    }

    /// The same row again and again.
    pub fn repeated(row: &'a [f32], rows: usize) -> Self {
        Self {
            rows,
            stride: 0,
            ..Self::new(row, row.len())
        }
    }

    /// Of one that is not transposed.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            is_transposed: !self.is_transposed,
            ..self
        }
    }

    #[inline(always)]
    pub fn rows(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.rows);
        let step = if self.is_transposed { 1 } else { self.stride };
        Self {
            values: &self.values[range.start * step..],
            rows: range.len(),
            ..self
        }
    }

    #[inline(always)]
    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }
}

/// One that is written to. It is never transposed.
pub struct MatrixMut<'a> {
    pub values: &'a mut [f32],
    pub stride: usize,
}

impl<'a> MatrixMut<'a> {
    pub fn new(values: &'a mut [f32], stride: usize) -> Self {
        Self { values, stride }
    }

    /// The part whose first number is at this row and column.
    #[inline(always)]
    pub fn starting_at(&mut self, row: usize, column: usize) -> MatrixMut<'_> {
        MatrixMut {
            values: &mut self.values[row * self.stride + column..],
            stride: self.stride,
        }
    }
}
