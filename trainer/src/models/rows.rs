//! Copying and adding a matrix's rows on the CPU, behind autograd's back.
//!
//! libtorch takes longer to set up such an operation than a small model's rows take to copy.

use tch::Tensor;

use crate::libtorch::{as_matrix, empty, floats, floats_mut};

/// The rows and columns of a contiguous matrix of floats on the CPU, which is what the loops here take.
pub fn plain_size(x: &Tensor) -> Option<(usize, usize)> {
    let matrix = as_matrix(x)?;
    let is_plain = !matrix.is_transposed && matrix.stride == matrix.columns;
    is_plain.then_some((matrix.rows, matrix.columns))
}

/// These rows of `x`, whose rows have this `width`.
pub fn gather(x: &Tensor, width: usize, indexes: &[i64]) -> Tensor {
    let source = floats(x);
    let mut out = empty(indexes.len(), width);
    for (row, index) in floats_mut(&mut out).chunks_exact_mut(width).zip(indexes) {
        row.copy_from_slice(&source[*index as usize * width..][..width]);
    }
    out
}

/// The backward pass of [`gather`] from a matrix of this many `rows`.
pub fn scatter_sum(grad: &Tensor, rows: usize, width: usize, indexes: &[i64]) -> Tensor {
    let mut out = empty(rows, width);
    let sums = floats_mut(&mut out);
    sums.fill(0.0);
    for (row, index) in floats(grad).chunks_exact(width).zip(indexes) {
        add(&mut sums[*index as usize * width..], row);
    }
    out
}

/// `sums += added`, as far as the shorter one goes.
pub fn add(sums: &mut [f32], added: &[f32]) {
    for (sum, added) in sums.iter_mut().zip(added) {
        *sum += added;
    }
}
