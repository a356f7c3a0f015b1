//! Matrix products: sweepr's own kernels for small weights on one CPU thread, and libtorch for the rest.

use tch::Tensor;

use crate::kernels::matrix::Matrix;
use crate::kernels::product::{Start, add_rows, multiply};
use crate::libtorch::{as_matrix, empty, floats, floats_mut, record};

/// The most numbers in a small weight. They fit a core's own cache, and include a transformer's of width 128.
const SMALL_WEIGHT: usize = 128 * 512;

/// Whether sweepr's kernels are the faster way to multiply by this weight.
pub fn is_small(weight: &Tensor) -> bool {
    let fits = |matrix: Matrix<'_>| matrix.rows * matrix.columns <= SMALL_WEIGHT;
    as_matrix(weight).is_some_and(fits) && tch::get_num_threads() == 1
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
        let grad_weight = product(matrix(grad).transposed(), matrix(&x), None);
        let mut grads = vec![grad_x, grad_weight];
        if has_bias {
            grads.push(bias_gradient(grad));
        }
        grads
    })
}

/// From the gradient of a linear map's outputs. [N, outputs] to [outputs]
pub fn bias_gradient(grad: &Tensor) -> Tensor {
    let grad = matrix(grad);
    let mut sums = vec![0.0; grad.columns];
    add_rows(grad, &mut sums);
    Tensor::from_slice(&sums)
}
