//! What the pages about results share: loading a board, the form that selects from it, and its rows and curves.

mod controls;
mod listing;
mod load;
mod plots;

pub use controls::{Choice, Controls};
pub use listing::{Heading, Listing, MetricCell};
pub use load::{Content, Results, board_of, load};
pub use plots::{Group, PlotOptions, Plots, plots};
