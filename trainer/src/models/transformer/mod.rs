//! The transformers: an encoder-decoder and a causal one, both made of the same [`stack::Stack`] of blocks.

mod attention;
mod block;
mod causal;
mod encoder_decoder;
mod init;
mod mlp;
mod packed_attention;
mod positions;
mod relative_vectors;
mod stack;

pub use causal::CausalTransformer;
pub use encoder_decoder::Transformer;
