//! Detecting compositionally out-of-distribution examples (Lukovnikov, Däubener and Fischer, 2021).

mod detect;
mod novelty;
mod scores;
mod train;

pub use detect::{DetectParams, DetectTask, Method};
pub use novelty::KnownNgrams;
pub use scores::{FurtherScores, NamedScores, Scores, Step, name_scores};
pub use train::{Arch, Partition, TrainParams, TrainTask};
