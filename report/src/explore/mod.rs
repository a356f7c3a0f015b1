//! How a metric depends on the parameters. The dashboard's plots and declared figures both come from here.

mod axis;
mod heat_map;
mod importance;

pub use axis::{AxisScale, Bin, ParameterAxis, Sample, compare_values};
pub use heat_map::{HeatCell, HeatMap};
pub use importance::Importance;
