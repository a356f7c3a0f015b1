//! Figures: lines with error bands, bars and histograms, in panels; and the plots of a search.

mod axis;
mod build;
mod common_steps;
mod curves;
mod fonts;
mod histogram;
mod joined;
mod lines;
mod notes;
mod over_settings;
mod over_steps;
mod pdf;
mod picture;
mod png;
mod size;
mod smooth;
mod step_filter;
mod step_line;
mod svg;
mod thin;
mod trace;
mod types;

pub use common_steps::Resampling;
pub use curves::{SeedCurves, SettingCurves};
pub use picture::{PictureFile, table_pdf};
pub use smooth::note_on_smoothing;
pub use svg::table_svg;
pub use trace::{SeedCurve, Trace, TraceOptions, TracePoint};
pub use types::{Figure, Panel, Parallel, Point};

pub use crate::curves::Curve;
pub use crate::numbers::number;
