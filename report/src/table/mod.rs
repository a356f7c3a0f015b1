//! From a sweep's runs and a table's declaration to its cells. `build.rs` has the steps in order.

mod at;
mod automatic;
mod build;
mod cell;
mod check;
mod filter;
mod grid;
mod known;
mod labels;
mod levels;
mod marks;
mod names;
mod observe;
mod published;
mod quotes;
mod readings;
mod relative;
mod sort;
mod tuning;
mod types;

pub use automatic::automatic_specs;
pub(crate) use automatic::varying_parameters;
pub(crate) use build::check_figure;
pub use filter::may_draw_on;
pub(crate) use filter::{note_on_pruned, takes_in};
pub use marks::SIGNIFICANCE;
pub(crate) use marks::{PASSED_OVER, mark_column};
pub(crate) use names::used_names;
pub use published::check_published;
pub use types::{Cell, Heading, Mark, Published, Table};
pub(crate) use types::{is_bare_value, level_title};
