//! A small GRU on one CPU thread: each encoder layer, and the whole decoder, as one operation of autograd on plain numbers.
//!
//! It computes what `cell.rs` and `unrolled.rs` do. They call libtorch at every step, which a GPU needs and a wide model
//! does not notice, but which takes half of a small model's time.

pub mod decoder;
pub mod encoder;
mod layer;
