//! "Towards understanding the relationship between in-context learning and compositional generalization" (Han and Padó).

mod eval;
mod support;
mod train;
mod trajectory;

pub use eval::{EvalParams, EvalTask, Labelling, Part, Selection, Support};
pub use support::Supports;
pub use train::{Arch, TrainParams, TrainTask};
pub use trajectory::{IGNORED, Relabelling, Trajectory, prompt};
