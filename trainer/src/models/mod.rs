//! The models. Batches are packed: a tensor's first dimension runs over real tokens, example after example.
//!
//! In shapes, N counts a batch's tokens, B its examples, T and S the longest output and input, D the model's width,
//! H the heads, and V the vocabulary.

mod deprecated;
mod dropout;
mod gru;
mod layers;
mod marked;
mod network;
mod packing;
mod products;
mod rows;
mod selection;
mod transformer;
mod weights;

use sweepr_studies::model::ModelConfig;
use sweepr_studies::random::Stream;
use tch::Device;

#[allow(deprecated)]
pub use deprecated::Noise;
pub use dropout::Dropout;
pub use network::{Decoder, Network, Shape};
pub(crate) use packing::as_rows;
pub use packing::{Location, Rows};
pub use selection::indexes;
pub use weights::Weights;

use gru::Gru;
use marked::MarkedInputs;
use transformer::{CausalTransformer, Transformer};
use weights::Builder;

pub struct Model {
    pub network: Box<dyn Network>,
    pub weights: Weights,
}

impl Model {
    pub fn new(config: &ModelConfig, shape: Shape, initialisation: Stream, device: Device) -> Self {
        let builder = Builder::new(initialisation, device);
        let mut network: Box<dyn Network> = match config {
            ModelConfig::Transformer(config) => Box::new(Transformer::new(&builder, config, shape)),
            ModelConfig::Causal(config) => {
                Box::new(CausalTransformer::new(&builder, config, shape))
            }
            ModelConfig::Gru(config) => Box::new(Gru::new(&builder, config, shape)),
        };
        if config.marks_inputs() {
            network = Box::new(MarkedInputs(network));
        }
        Self {
            network,
            weights: builder.finish(),
        }
    }
}
