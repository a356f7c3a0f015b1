//! What a search decides: the next trial, which trials to stop, and when seeds are enough. Also which
//! parameters mattered.
//!
//! Everything here is a pure function of its arguments, and lower scores are better.

mod acquisition;
mod axis;
mod cholesky;
mod cube;
mod evidence;
mod gaussian_process;
mod halving;
mod importance;
mod propose;
mod ranking;
mod space;
mod tpe;
mod trial;

pub use evidence::evidence;
pub use halving::Halving;
pub use importance::{Binned, Importance, importance};
pub use propose::{Sampler, propose};
pub use space::{Condition, Domain, Parameter, Point, Space};
pub use trial::{Outcome, Trial};
