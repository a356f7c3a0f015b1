//! Products of small matrices, where BLAS spends a third of its time on copying and clearing them.
//!
//! Each result is summed in the same order whatever the other rows are, so a batch changes no example's numbers.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::matrix::{Matrix, MatrixMut};
use super::panels::{PANEL, PanelRow, Panels, pack};

/// Six rows of a panel are twelve of AVX2's sixteen registers.
const TILE_ROWS: usize = 6;
/// How many terms of each sum are taken at a time, if the left factor is transposed.
const TRANSPOSED_DEPTH: usize = 128;

/// What a product is added to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zero,
    /// As large as the product, and not transposed.
    Matrix(Matrix<'a>),
    /// What the output already holds.
    Output,
}

/// `out = start + left × right`
pub fn multiply(left: Matrix<'_>, right: Matrix<'_>, mut start: Start<'_>, out: &mut [f32]) {
    // A transposed factor is read against its grain, so only a few of its rows stay in the cache.
    let depth = if left.is_transposed {
        TRANSPOSED_DEPTH
    } else {
        left.columns
    };
    assert!(left.columns == right.rows);
    Panels::with_scratch(|panels| {
        for first in (0..left.columns).step_by(depth) {
            let inner = first..left.columns.min(first + depth);
            pack(right.rows(inner.clone()), panels);
            multiply_panels(left.columns(inner), panels, start, out);
            start = Start::Output;
        }
    });
}

/// The same, for a `right` that is used many times.
pub fn multiply_panels(left: Matrix<'_>, right: &Panels, start: Start<'_>, out: &mut [f32]) {
    assert!(left.columns == right.rows && out.len() == left.rows * right.columns);
    let out = MatrixMut::new(out, right.columns);
    vectorised!(multiply_simd(left, right, start, out));
}

/// `sums += ` each row: the gradient of a bias.
pub fn add_rows(matrix: Matrix<'_>, sums: &mut [f32]) {
    vectorised!(add_rows_simd(matrix, sums));
}

#[simd]
fn add_rows_simd<S: Simd>(_: S, matrix: Matrix<'_>, sums: &mut [f32]) {
    for row in 0..matrix.rows {
        for (sum, value) in sums.iter_mut().zip(matrix.row(row)) {
            *sum += value;
        }
    }
}

/// As [`multiply_panels`]. If `right` has more rows than `left` has columns, the first ones count.
#[simd]
pub(super) fn multiply_simd<S: Simd>(
    simd: S,
    left: Matrix<'_>,
    right: &Panels,
    start: Start<'_>,
    mut out: MatrixMut<'_>,
) {
    let mut row = 0;
    while row < left.rows {
        let out = &mut out;
        row += match left.rows - row {
            1 => multiply_rows::<S, 1>(simd, left, right, start, row, out),
            2 => multiply_rows::<S, 2>(simd, left, right, start, row, out),
            3 => multiply_rows::<S, 3>(simd, left, right, start, row, out),
            // A tile of 1 or 2 rows takes as long as one of 4, so 7 and 8 are split after 4.
            4 | 7 | 8 => multiply_rows::<S, 4>(simd, left, right, start, row, out),
            5 => multiply_rows::<S, 5>(simd, left, right, start, row, out),
            _ => multiply_rows::<S, TILE_ROWS>(simd, left, right, start, row, out),
        };
    }
}

/// Makes `ROWS` rows of the output from `row` on, a tile at a time, and returns `ROWS`.
#[inline(always)]
fn multiply_rows<S: Simd, const ROWS: usize>(
    simd: S,
    left: Matrix<'_>,
    right: &Panels,
    start: Start<'_>,
    row: usize,
    out: &mut MatrixMut<'_>,
) -> usize {
    let left = left.rows(row..row + ROWS);
    let whole_columns = right.columns / PANEL * PANEL;
    for column in (0..right.columns).step_by(PANEL) {
        let sums = tile::<S, ROWS>(simd, left, &right.panel(column)[..left.columns]);
        // Twice, so that the usual case is compiled for its own width.
        if column < whole_columns {
            store_tile(simd, sums, start, out, [row, column], PANEL);
        } else {
            store_tile(
                simd,
                sums,
                start,
                out,
                [row, column],
                right.columns - column,
            );
        }
    }
    ROWS
}

#[inline(always)]
fn store_tile<S: Simd, const ROWS: usize>(
    simd: S,
    mut sums: [f32x16<S>; ROWS],
    start: Start<'_>,
    out: &mut MatrixMut<'_>,
    [row, column]: [usize; 2],
    width: usize,
) {
    let out = out.starting_at(row, column);
    let added = match start {
        Start::Zero => None,
        Start::Output => Some((&*out.values, out.stride)),
        Start::Matrix(added) => Some((&added.values[row * added.stride + column..], added.stride)),
    };
    if let Some((values, stride)) = added {
        for (offset, sums) in sums.iter_mut().enumerate() {
            *sums += load_panel_row(simd, &values[offset * stride..][..width]);
        }
    }
    for (offset, sums) in sums.iter().enumerate() {
        store_panel_row(*sums, &mut out.values[offset * out.stride..][..width]);
    }
}

/// `left`, which has `ROWS` rows, times one panel. The sums stay in registers.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    simd: S,
    left: Matrix<'_>,
    panel: &[PanelRow],
) -> [f32x16<S>; ROWS] {
    let mut sums = [f32x16::splat(simd, 0.0); ROWS];
    if left.is_transposed {
        for (inner, PanelRow(right)) in panel.iter().enumerate() {
            let right = f32x16::load_array_ref(simd, right);
            let factors = &left.values[inner * left.stride..][..ROWS];
            for (sum, factor) in sums.iter_mut().zip(factors) {
                *sum = right.mul_add(*factor, *sum);
            }
        }
    } else {
        let mut factors: [&[f32]; ROWS] = [&[]; ROWS];
        for (row, factors) in factors.iter_mut().enumerate() {
            *factors = &left.row(row)[..panel.len()];
        }
        for (inner, PanelRow(right)) in panel.iter().enumerate() {
            let right = f32x16::load_array_ref(simd, right);
            for (sum, factors) in sums.iter_mut().zip(factors) {
                *sum = right.mul_add(factors[inner], *sum);
            }
        }
    }
    sums
}

/// The first sixteen, with zeros after a shorter slice.
#[inline(always)]
pub(super) fn load_panel_row<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    match values.first_chunk() {
        Some(whole) => f32x16::load_array_ref(simd, whole),
        None => {
            let mut padded = [0.0; PANEL];
            padded[..values.len()].copy_from_slice(values);
            f32x16::load_array(simd, padded)
        }
    }
}

/// Writes sixteen numbers, or as many as a shorter slice holds.
#[inline(always)]
pub(super) fn store_panel_row<S: Simd>(vector: f32x16<S>, values: &mut [f32]) {
    match values.first_chunk_mut() {
        Some(whole) => vector.store_array(whole),
        None => values.copy_from_slice(&vector.to_array()[..values.len()]),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::kernels::dropout::fold_in;

    /// Sizes on either side of a vector, a tile, a panel and a block.
    pub const SIZES: [usize; 12] = [1, 2, 3, 5, 7, 8, 13, 16, 33, 64, 96, 131];

    /// Whole numbers, so that every order of summing gives exactly the same.
    pub fn numbers(seed: u64, count: usize) -> Vec<f32> {
        let number = |index| (fold_in(seed, index as u64) % 9) as f32 - 4.0;
        (0..count).map(number).collect()
    }

    /// With three numbers of something else after each row, or each column.
    pub fn view(values: &[f32], rows: usize, columns: usize, is_transposed: bool) -> Matrix<'_> {
        if is_transposed {
            return view(values, columns, rows, false).transposed();
        }
        let all = Matrix::new(values, columns + 3);
        all.rows(0..rows).columns(0..columns)
    }

    pub fn at(matrix: Matrix<'_>, row: usize, column: usize) -> f32 {
        matrix.rows(row..row + 1).columns(column..column + 1).values[0]
    }

    /// Rows, inner size and columns, and whether each factor is transposed.
    pub fn cases() -> impl Iterator<Item = ([usize; 3], [bool; 2])> {
        (0..200).map(|case| {
            let size = |axis| SIZES[fold_in(case, axis) as usize % SIZES.len()];
            ([size(0), size(1), size(2)], [case % 2 == 0, case % 4 < 2])
        })
    }

    #[test]
    fn products_of_any_size_and_layout_are_the_sums_of_their_terms() {
        let (left, right, bias) = (numbers(1, 20_000), numbers(2, 20_000), numbers(3, 200));
        for ([rows, depth, columns], layout) in cases() {
            let left = view(&left, rows, depth, layout[0]);
            let right = view(&right, depth, columns, layout[1]);
            let start = Start::Matrix(Matrix::repeated(&bias[..columns], rows));
            let mut out = vec![f32::NAN; rows * columns];
            multiply(left, right, start, &mut out);
            for (index, found) in out.into_iter().enumerate() {
                let (row, column) = (index / columns, index % columns);
                let term = |inner| at(left, row, inner) * at(right, inner, column);
                let expected = bias[column] + (0..depth).map(term).sum::<f32>();
                assert_eq!(found, expected, "{rows} × {depth} × {columns}, {layout:?}");
            }
        }
    }
}
