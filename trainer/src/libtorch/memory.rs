//! Tensors as the slices and matrices that kernels work on.
//!
//! A small model's step asks for thousands of these, so each is one call that bypasses libtorch's dispatcher.

use tch::Tensor;
use torch_sys::C_tensor;

use crate::kernels::matrix::Matrix;

/// As in bridge.cpp.
#[derive(Default)]
#[repr(C)]
struct Layout {
    first: *mut f32,
    count: usize,
    is_contiguous: bool,
    sizes: [usize; 2],
    strides: [usize; 2],
}

// SAFETY: these are the signatures in bridge.cpp. The one marked safe takes no pointer.
unsafe extern "C" {
    fn sweepr_layout(tensor: *const C_tensor, layout: *mut Layout);
    safe fn sweepr_empty(rows: i64, columns: i64) -> *mut C_tensor;
}

fn layout(tensor: &Tensor) -> Layout {
    let mut layout = Layout::default();
    // SAFETY: both outlive the call.
    unsafe { sweepr_layout(tensor.as_ptr(), &mut layout) };
    layout
}

fn contiguous_layout(tensor: &Tensor) -> Layout {
    let layout = layout(tensor);
    assert!(!layout.first.is_null() && layout.is_contiguous);
    layout
}

/// The numbers of a contiguous tensor on the CPU.
pub fn floats(tensor: &Tensor) -> &[f32] {
    let layout = contiguous_layout(tensor);
    // SAFETY: the layout is checked, the borrow keeps the memory alive, and kernels call no libtorch function that
    // could write to it while they hold the slice.
    unsafe { std::slice::from_raw_parts(layout.first, layout.count) }
}

/// For a tensor whose memory no other borrowed tensor shares.
pub fn floats_mut(tensor: &mut Tensor) -> &mut [f32] {
    let layout = contiguous_layout(tensor);
    // SAFETY: as in `floats`. Kernels write only to tensors that they made and to the optimiser's separate buffers.
    unsafe { std::slice::from_raw_parts_mut(layout.first, layout.count) }
}

/// `None` unless the tensor is a matrix of floats on the CPU, whose rows or columns are each in one piece.
pub fn as_matrix(tensor: &Tensor) -> Option<Matrix<'_>> {
    let layout = layout(tensor);
    let [rows, columns] = layout.sizes;
    if layout.first.is_null() || rows == 0 {
        return None;
    }
    let (stride, is_transposed) = match layout.strides {
        // libtorch keeps any stride for a dimension of size 1.
        _ if layout.is_contiguous => (columns, false),
        [stride, 1] => (stride, false),
        [1, stride] => (stride, true),
        _ => return None,
    };
    let last = (rows - 1) * layout.strides[0] + (columns - 1) * layout.strides[1];
    Some(Matrix {
        // SAFETY: as in `floats`. The tensor's storage reaches to its last number.
        values: unsafe { std::slice::from_raw_parts(layout.first, last + 1) },
        rows,
        columns,
        stride,
        is_transposed,
    })
}

/// A matrix of floats on the CPU, for a kernel that writes all of it. It panics as tch does.
pub fn empty(rows: usize, columns: usize) -> Tensor {
    let tensor = sweepr_empty(rows as i64, columns as i64);
    assert!(
        !tensor.is_null(),
        "not enough memory for {rows} × {columns} numbers"
    );
    // SAFETY: the bridge made it with `new`, as tch's own functions do, and keeps no pointer to it.
    unsafe { Tensor::from_ptr(tensor) }
}
