//! Detecting compositionally out-of-distribution examples (Lukovnikov, Däubener and Fischer, 2021).

mod detect;
mod scores;
mod train;

pub use detect::{DetectParams, DetectTask, Method};
pub use scores::{Scores, Step};
pub use train::{Arch, Partition, TrainParams, TrainTask};
