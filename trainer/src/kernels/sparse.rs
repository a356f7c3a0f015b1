//! Products that skip the hidden units that a ReLU or dropout has turned off, which are about three in five.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, mask32x8};
use fearless_simd_macros::simd;

use super::dropout::{Rate, RowKeys};
use super::lanes::{LANES, columns_from, load, store};
use super::matrix::Matrix;
use super::panels::{PANEL, PanelRow, Panels, pack};
use super::product::{load_panel_row, store_panel_row};

/// The columns whose bits are one word. As many rows of the other factor stay in the cache.
const BLOCK: usize = 64;

/// Which of a matrix's numbers count. The others are taken as zeros, whatever they are.
pub struct Active {
    /// For each block of columns, a word for each row.
    words: Vec<u64>,
    rows: usize,
    columns: usize,
    /// What those that count are multiplied by.
    scale: f32,
}

/// Dropout's rate, and a key for each row.
pub type RowDropout<'a> = Option<(Rate, &'a [u64])>;

impl Active {
    /// What `dropout(relu(x))` lets through. That includes NaN, so that a diverged model shows.
    pub fn after_relu(x: Matrix<'_>, dropout: RowDropout<'_>) -> Self {
        let mut words = vec![0; x.columns.div_ceil(BLOCK) * x.rows];
        vectorised!(find_active(x, dropout, &mut words));
        Self {
            words,
            rows: x.rows,
            columns: x.columns,
            scale: dropout.map_or(1.0, |(rate, _)| rate.scale),
        }
    }

    pub fn transposed(&self) -> Self {
        let mut words = vec![0; self.rows.div_ceil(BLOCK) * self.columns];
        for (column_block, rows) in self.words.chunks_exact(self.rows).enumerate() {
            let targets = words.chunks_exact_mut(self.columns);
            for (rows, target) in rows.chunks(BLOCK).zip(targets) {
                let mut square = [0; BLOCK];
                square[..rows.len()].copy_from_slice(rows);
                transpose_bits(&mut square);
                for (word, column) in target[column_block * BLOCK..].iter_mut().zip(square) {
                    *word = column;
                }
            }
        }
        Self {
            words,
            rows: self.columns,
            columns: self.rows,
            scale: self.scale,
        }
    }

    /// `out += left × right`, with only these numbers of `left`.
    pub fn add_product(&self, left: Matrix<'_>, right: Matrix<'_>, out: &mut [f32]) {
        assert!((left.rows, left.columns) == (self.rows, self.columns));
        assert!(right.rows == left.columns && out.len() == left.rows * right.columns);
        Panels::with_scratch(|panels| vectorised!(add_product(self, left, right, panels, out)));
    }

    /// `sums += ` each row of `x`, with only these numbers of it.
    pub fn add_rows(&self, x: Matrix<'_>, sums: &mut [f32]) {
        vectorised!(add_rows(self, x, sums));
    }
}

#[simd]
fn find_active<S: Simd>(simd: S, x: Matrix<'_>, dropout: RowDropout<'_>, words: &mut [u64]) {
    for row in 0..x.rows {
        let keys = dropout.map_or(0, |(_, keys)| keys[row]);
        let keys = RowKeys::each(simd, [keys; LANES]);
        let mut columns = columns_from(simd, 0);
        for (block, values) in x.row(row).chunks(BLOCK).enumerate() {
            let mut word = 0;
            for (index, values) in values.chunks(LANES).enumerate() {
                let mut is_active = !load(simd, values).simd_le(0.0);
                if let Some((rate, _)) = dropout {
                    is_active &= rate.keeps(keys, columns);
                }
                word |= is_active.to_bitmask() << (index * LANES);
                columns += LANES as u32;
            }
            words[block * x.rows + row] = word;
        }
    }
}

/// Swaps the square's upper right and lower left quarters, and then does the same within each quarter.
fn transpose_bits(square: &mut [u64; BLOCK]) {
    let mut left_halves = u64::from(u32::MAX);
    for half in [32, 16, 8, 4, 2, 1] {
        for rows in square.chunks_exact_mut(2 * half) {
            let (upper, lower) = rows.split_at_mut(half);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differences = (*upper >> half ^ *lower) & left_halves;
                *upper ^= differences << half;
                *lower ^= differences;
            }
        }
        left_halves ^= left_halves << (half / 2);
    }
}

#[simd]
fn add_product<S: Simd>(
    simd: S,
    active: &Active,
    left: Matrix<'_>,
    right: Matrix<'_>,
    panels: &mut Panels,
    out: &mut [f32],
) {
    for (index, words) in active.words.chunks_exact(active.rows).enumerate() {
        let inner = index * BLOCK..left.columns.min((index + 1) * BLOCK);
        pack(right.rows(inner.clone()), panels);
        let block = Block {
            left: left.columns(inner),
            words,
            right: panels,
            scale: active.scale,
        };
        let mut column = 0;
        while column < right.columns {
            column += match (right.columns - column).div_ceil(PANEL) {
                1 => block.add_to::<S, 1>(simd, column, out),
                2 => block.add_to::<S, 2>(simd, column, out),
                3 => block.add_to::<S, 3>(simd, column, out),
                6 => block.add_to::<S, 6>(simd, column, out),
                _ => block.add_to::<S, 4>(simd, column, out),
            };
        }
    }
}

/// Up to [`BLOCK`] terms of each of a product's sums.
struct Block<'a> {
    left: Matrix<'a>,
    /// One for each row of `left`.
    words: &'a [u64],
    right: &'a Panels,
    scale: f32,
}

impl Block<'_> {
    /// Does `PANELS` panels from `column` on, and returns their width.
    #[inline(always)]
    fn add_to<S: Simd, const PANELS: usize>(
        &self,
        simd: S,
        column: usize,
        out: &mut [f32],
    ) -> usize {
        let mut panels: [&[PanelRow]; PANELS] = [&[]; PANELS];
        for (index, panel) in panels.iter_mut().enumerate() {
            *panel = self.right.panel(column + index * PANEL);
        }
        let left = self.left;
        let out_rows = out.chunks_exact_mut(self.right.columns);
        for (row, (word, out)) in self.words.iter().zip(out_rows).enumerate() {
            // Twice, so that a row in one piece is compiled for its stride.
            let sums = if left.is_transposed {
                sum_terms(simd, *word, &left.values[row..], left.stride, panels)
            } else {
                sum_terms(simd, *word, &left.row(row)[..panels[0].len()], 1, panels)
            };
            // Likewise for the usual width.
            match out[column..].get_mut(..PANELS * PANEL) {
                Some(whole) => self.add_sums(simd, sums, whole),
                None => self.add_sums(simd, sums, &mut out[column..]),
            }
        }
        PANELS * PANEL
    }

    #[inline(always)]
    fn add_sums<S: Simd, const PANELS: usize>(
        &self,
        simd: S,
        sums: [f32x16<S>; PANELS],
        out: &mut [f32],
    ) {
        for (index, sums) in sums.into_iter().enumerate() {
            let out = &mut out[index * PANEL..];
            store_panel_row(sums.mul_add(self.scale, load_panel_row(simd, out)), out);
        }
    }
}

/// For each bit of `word`, that one of the `factors`, which lie `stride` apart, times that row of the `panels`.
#[inline(always)]
fn sum_terms<S: Simd, const PANELS: usize>(
    simd: S,
    mut word: u64,
    factors: &[f32],
    stride: usize,
    panels: [&[PanelRow]; PANELS],
) -> [f32x16<S>; PANELS] {
    let mut sums = [f32x16::splat(simd, 0.0); PANELS];
    while word != 0 {
        let inner = word.trailing_zeros() as usize;
        word &= word - 1;
        // The loop is so short that a check for overflow would show. The index itself is still checked.
        let factor = factors[inner.wrapping_mul(stride)];
        for (sum, panel) in sums.iter_mut().zip(panels) {
            *sum = f32x16::load_array_ref(simd, &panel[inner].0).mul_add(factor, *sum);
        }
    }
    sums
}

#[simd]
fn add_rows<S: Simd>(simd: S, active: &Active, x: Matrix<'_>, sums: &mut [f32]) {
    let zero = f32x8::splat(simd, 0.0);
    for row in 0..x.rows {
        let parts = x.row(row).chunks(LANES).zip(sums.chunks_mut(LANES));
        for (index, (values, sums)) in parts.enumerate() {
            let column = index * LANES;
            let word = active.words[column / BLOCK * x.rows + row];
            let is_active = mask32x8::from_bitmask(simd, word >> (column % BLOCK));
            let values = is_active.select(load(simd, values), zero);
            store(values.mul_add(active.scale, load(simd, sums)), sums);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::dropout::{self, Fused};
    use crate::kernels::product::tests::{cases, numbers, view};
    use crate::kernels::product::{self, Start};

    #[test]
    fn skipping_units_gives_the_products_of_dropout_after_a_relu() {
        let other = numbers(2, 20_000);
        for ([rows, units, columns], [_, is_transposed]) in cases() {
            let hidden = numbers(1, rows * units);
            let keys: Vec<u64> = (0..rows as u64)
                .map(|row| dropout::fold_in(5, row))
                .collect();
            let rate = Rate::new(0.5);
            let mut kept = vec![0.0; hidden.len()];
            dropout::forward(rate, &keys, &hidden, Fused::ReluBefore, &mut kept);
            let (hidden, kept) = (Matrix::new(&hidden, units), Matrix::new(&kept, units));

            let active = Active::after_relu(hidden, Some((rate, &keys)));
            let by_unit = (&active.transposed(), hidden.transposed(), kept.transposed());
            for (active, hidden, kept) in [(&active, hidden, kept), by_unit] {
                let right = view(&other, hidden.columns, columns, is_transposed);
                let mut found = vec![1.0; hidden.rows * columns];
                let mut expected = found.clone();
                active.add_product(hidden, right, &mut found);
                product::multiply(kept, right, Start::Output, &mut expected);
                assert_eq!(found, expected, "{rows} × {units} × {columns}");
            }

            let (mut found, mut expected) = (vec![0.0; units], vec![0.0; units]);
            active.add_rows(hidden, &mut found);
            product::add_rows(kept, &mut expected);
            assert_eq!(found, expected, "{rows} × {units}");
        }
    }
}
