//! The CPU's hot loops that libtorch lacks, or is slow at for small sizes. They work on slices and know nothing of tensors.

/// Runs a kernel with the widest instructions that this processor has.
macro_rules! vectorised {
    ($kernel:ident($($argument:expr),* $(,)?)) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), simd => $kernel(simd, $($argument),*))
    };
}

pub mod adam;
pub mod attention;
pub mod dropout;
pub mod gru;
mod lanes;
pub mod matrix;
pub mod norm;
pub mod panels;
pub mod product;
pub mod sparse;
