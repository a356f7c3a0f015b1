//! Matrix products: sweepr's own kernels for small weights on one CPU thread, and libtorch for the rest.

use tch::Tensor;

use crate::kernels::matrix::Matrix;
use crate::kernels::panels::Panels;
use crate::kernels::product::{Start, add_rows, multiply, multiply_panels};
use crate::libtorch::{as_matrix, empty, floats, floats_mut, record};

/// The most numbers in a small weight. They fit a core's own cache, and include a transformer's of width 128.
const SMALL_WEIGHT: usize = 128 * 512;

/// Whether sweepr's kernels are the faster way to multiply by this weight.
pub fn is_small(weight: &Tensor) -> bool {
    as_matrix(weight).is_some_and(|matrix| is_small_size(matrix.rows, matrix.columns))
}

fn is_small_size(rows: usize, columns: usize) -> bool {
    rows * columns <= SMALL_WEIGHT && tch::get_num_threads() == 1
}

/// Of a tensor that is known to be a matrix on the CPU.
pub fn matrix(tensor: &Tensor) -> Matrix<'_> {
    let Some(matrix) = as_matrix(tensor) else {
        unreachable!("a kernel was given something other than a matrix of floats")
    };
    matrix
}

/// `left × right + bias`
pub fn product(left: Matrix<'_>, right: Matrix<'_>, bias: Option<&Tensor>) -> Tensor {
    let start = match bias {
        Some(bias) => Start::Matrix(Matrix::repeated(floats(bias), left.rows)),
        None => Start::Zero,
    };
    let mut out = empty(left.rows, right.columns);
    multiply(left, right, start, floats_mut(&mut out));
    out
}

/// `x × weightᵀ + bias`, as one operation of autograd. […, inputs] to […, outputs]
pub fn linear(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
    let Some(rows) = as_matrix(x).filter(|_| is_small(weight)) else {
        return x.linear(weight, bias);
    };
    let out = product(rows, matrix(weight).transposed(), bias);

    let mut inputs = vec![x, weight];
    inputs.extend(bias);
    let (x, weight) = (x.shallow_clone(), weight.shallow_clone());
    let has_bias = bias.is_some();
    record(&out, &inputs, move |grad| {
        let grad_x = product(matrix(grad), matrix(&weight), None);
        let mut grads = vec![grad_x, weight_gradient(grad, &x)];
        if has_bias {
            grads.push(bias_gradient(grad));
        }
        grads
    })
}

/// From the gradient of a linear map's outputs [N, outputs] and its inputs [N, inputs], to [outputs, inputs].
pub fn weight_gradient(grad: &Tensor, x: &Tensor) -> Tensor {
    match (as_matrix(grad), as_matrix(x)) {
        (Some(grad), Some(x)) if is_small_size(grad.columns, x.columns) => {
            product(grad.transposed(), x, None)
        }
        _ => grad.tr().mm(x),
    }
}

/// [N, outputs] to [outputs]
pub fn bias_gradient(grad: &Tensor) -> Tensor {
    match as_matrix(grad) {
        Some(grad) if !grad.is_transposed => {
            let mut sums = vec![0.0; grad.columns];
            add_rows(grad, &mut sums);
            Tensor::from_slice(&sums)
        }
        _ => grad.sum_dim_intlist(0, false, None),
    }
}

/// A right factor that is used at every step of a sequence, behind autograd's back.
pub enum Factor {
    Small(Panels),
    Large(Tensor),
}

impl Factor {
    pub fn new(factor: &Tensor) -> Self {
        if is_small(factor) {
            Self::Small(Panels::new(matrix(factor)))
        } else {
            Self::Large(factor.detach())
        }
    }

    /// `left × self + added`, where `added` is as large as the product, or one row for all.
    pub fn apply(&self, left: &Tensor, added: Option<&Tensor>) -> Tensor {
        match (self, added) {
            (Self::Large(factor), Some(added)) => added.addmm(left, factor),
            (Self::Large(factor), None) => left.mm(factor),
            (Self::Small(panels), _) => {
                let left = matrix(left);
                let start = added.map_or(Start::Zero, |added| {
                    let one_row = || Matrix::repeated(floats(added), left.rows);
                    Start::Matrix(as_matrix(added).unwrap_or_else(one_row))
                });
                let mut out = empty(left.rows, panels.columns);
                multiply_panels(left, panels, start, floats_mut(&mut out));
                out
            }
        }
    }
}
