//! A product's right factor, copied into the order in which the product reads it.

use std::cell::RefCell;

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::matrix::Matrix;

/// The columns in a panel.
pub const PANEL: usize = 16;

/// One row of a panel. It fills exactly one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct PanelRow(pub [f32; PANEL]);

/// A matrix cut into *panels* of [`PANEL`] columns, each of which lies row after row. Zeros fill the last one.
#[derive(Default)]
pub struct Panels {
    /// It never shrinks, so that packing again writes each number only once.
    memory: Vec<PanelRow>,
    pub rows: usize,
    pub columns: usize,
}

impl Panels {
    pub fn new(matrix: Matrix<'_>) -> Self {
        let mut panels = Self::default();
        pack(matrix, &mut panels);
        panels
    }

    /// Lends `work` memory that stays in the cache from one product to the next.
    pub fn with_scratch<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static SCRATCH: RefCell<Panels> = RefCell::default());
        SCRATCH.with_borrow_mut(work)
    }

    /// Counts the last panel's zeros as columns, since whole rows of a panel are faster to write.
    #[inline(always)]
    pub fn widen(&mut self) {
        self.columns = self.columns.next_multiple_of(PANEL);
    }

    /// The one that begins at `column`.
    #[inline(always)]
    pub fn panel(&self, column: usize) -> &[PanelRow] {
        &self.memory[column / PANEL * self.rows..][..self.rows]
    }
}

/// Writes `matrix` row after row, which for a transposed one is several times as fast as libtorch's copy.
pub fn copy(matrix: Matrix<'_>, out: &mut [f32]) {
    Panels::with_scratch(|panels| {
        pack(matrix, panels);
        for (row, out) in out.chunks_exact_mut(matrix.columns).enumerate() {
            for (index, part) in out.chunks_mut(PANEL).enumerate() {
                let PanelRow(source) = &panels.panel(index * PANEL)[row];
                match part.first_chunk_mut() {
                    Some(whole) => *whole = *source,
                    None => part.copy_from_slice(&source[..part.len()]),
                }
            }
        }
    });
}

/// Makes `panels` hold `matrix`.
pub fn pack(matrix: Matrix<'_>, panels: &mut Panels) {
    vectorised!(pack_simd(matrix, panels));
}

#[simd]
pub(super) fn pack_simd<S: Simd>(simd: S, matrix: Matrix<'_>, panels: &mut Panels) {
    let count = matrix.columns.div_ceil(PANEL);
    if panels.memory.len() < count * matrix.rows {
        panels
            .memory
            .resize(count * matrix.rows, PanelRow::default());
    }
    panels.rows = matrix.rows;
    panels.columns = matrix.columns;
    for index in 0..count {
        let panel = &mut panels.memory[index * matrix.rows..][..matrix.rows];
        let part = matrix.columns(index * PANEL..matrix.columns.min((index + 1) * PANEL));
        if part.columns < PANEL {
            panel.fill(PanelRow::default());
        }
        if part.is_transposed {
            copy_columns(simd, part, panel);
        } else {
            copy_rows(part, panel);
        }
    }
}

#[inline(always)]
fn copy_rows(part: Matrix<'_>, panel: &mut [PanelRow]) {
    for (row, PanelRow(target)) in panel.iter_mut().enumerate() {
        let source = &part.values[row * part.stride..][..part.columns];
        match source.first_chunk() {
            Some(whole) => *target = *whole,
            None => target[..source.len()].copy_from_slice(source),
        }
    }
}

/// In squares of 4 by 4, and what is left over one by one.
#[inline(always)]
fn copy_columns<S: Simd>(simd: S, part: Matrix<'_>, panel: &mut [PanelRow]) {
    let source = |column: usize| &part.values[column * part.stride..][..part.rows];
    let square_columns = part.columns / 4 * 4;
    for column in (0..square_columns).step_by(4) {
        let (squares, _) = panel.as_chunks_mut::<4>();
        let fours = |offset: usize| &source(column + offset).as_chunks().0[..squares.len()];
        let (first, second, third, fourth) = (fours(0), fours(1), fours(2), fours(3));
        for (index, square) in squares.iter_mut().enumerate() {
            let load = |four: &[f32; 4]| f32x4::load_array_ref(simd, four);
            let (low_even, high_even) = load(&first[index]).interleave(load(&third[index]));
            let (low_odd, high_odd) = load(&second[index]).interleave(load(&fourth[index]));
            let (row_0, row_1) = low_even.interleave(low_odd);
            let (row_2, row_3) = high_even.interleave(high_odd);
            for (row, target) in [row_0, row_1, row_2, row_3].iter().zip(square) {
                row.store_slice(&mut target.0[column..column + 4]);
            }
        }
    }
    for column in 0..part.columns {
        let done = if column < square_columns {
            part.rows / 4 * 4
        } else {
            0
        };
        for (target, value) in panel[done..].iter_mut().zip(&source(column)[done..]) {
            target.0[column] = *value;
        }
    }
}
