//! Moving and adding a matrix's rows, behind autograd's back.
//!
//! libtorch has all of these. On the CPU, it takes longer to set one up than a small model's rows take to copy.

use tch::Tensor;

use crate::libtorch::{as_matrix, empty, floats, floats_mut};

/// The rows and columns of a contiguous matrix of floats on the CPU, which is what the loops here take.
pub fn plain_size(x: &Tensor) -> Option<(usize, usize)> {
    let matrix = as_matrix(x)?;
    let is_plain = !matrix.is_transposed && matrix.stride == matrix.columns;
    is_plain.then_some((matrix.rows, matrix.columns))
}

/// Some of a plain matrix's rows. An index that is negative gives zeros.
pub fn gather(x: &Tensor, width: usize, indexes: &[i64]) -> Tensor {
    let source = floats(x);
    let mut out = empty(indexes.len(), width);
    for (row, index) in floats_mut(&mut out).chunks_exact_mut(width).zip(indexes) {
        match usize::try_from(*index) {
            Ok(index) => row.copy_from_slice(&source[index * width..][..width]),
            Err(_) => row.fill(0.0),
        }
    }
    out
}

/// The backward pass of [`gather`] from a matrix of this many `rows`, where indexes repeat.
pub fn scatter_sum(grad: &Tensor, rows: usize, width: usize, indexes: &[i64]) -> Tensor {
    let mut out = empty(rows, width);
    let sums = floats_mut(&mut out);
    sums.fill(0.0);
    for (row, index) in floats(grad).chunks_exact(width).zip(indexes) {
        add(&mut sums[*index as usize * width..], row);
    }
    out
}

/// The rows that are still running, when there are `rows` of them.
pub fn first_rows(x: &Tensor, rows: i64) -> Tensor {
    match plain_size(x) {
        Some((all, _)) if all == rows as usize => x.shallow_clone(),
        _ => x.narrow(0, 0, rows),
    }
}

/// `x += added`, in place. `added` may have fewer rows.
pub fn add_to_first_rows(x: &Tensor, added: &Tensor) {
    if plain_size(x).is_some() && plain_size(added).is_some() {
        add(floats_mut(&mut x.shallow_clone()), floats(added));
    } else {
        let mut first = x.narrow(0, 0, added.size()[0]);
        first += added;
    }
}

fn add(sums: &mut [f32], added: &[f32]) {
    for (sum, added) in sums.iter_mut().zip(added) {
        *sum += added;
    }
}

/// Number by number, for two matrices of one size.
pub fn times(x: &Tensor, factors: &Tensor) -> Tensor {
    let (Some((rows, columns)), Some(_)) = (plain_size(x), plain_size(factors)) else {
        return x * factors;
    };
    let mut out = empty(rows, columns);
    let pairs = floats(x).iter().zip(floats(factors));
    for (out, (x, factor)) in floats_mut(&mut out).iter_mut().zip(pairs) {
        *out = x * factor;
    }
    out
}

/// One below the other. It frees the parts.
pub fn stack(parts: Vec<Tensor>) -> Tensor {
    let sizes: Option<Vec<(usize, usize)>> = parts.iter().map(plain_size).collect();
    let Some(sizes @ [(_, columns), ..]) = sizes.as_deref() else {
        return Tensor::cat(&parts, 0);
    };
    let mut out = empty(sizes.iter().map(|(rows, _)| rows).sum(), *columns);
    let mut rest = floats_mut(&mut out);
    for part in &parts {
        let part = floats(part);
        let target = rest.split_off_mut(..part.len()).unwrap_or_default();
        target.copy_from_slice(part);
    }
    out
}
