//! Statistics, tables and figures from result rows. It opens no file and no connection.
//!
//! A [`Report`] turns [`Run`]s into a [`table::Table`], which [`render`] writes in each format and [`figure`] draws.

pub mod board;
pub mod bundle;
pub mod curves;
pub mod explore;
pub mod exported;
pub mod figure;
pub mod moves;
mod numbers;
pub mod paper;
pub mod render;
mod report;
mod run;
mod spreadsheet;
pub mod stats;
pub mod table;

pub use numbers::brief_value;
pub use report::{Named, Rendered, Report, ReportError};
pub use run::{Measure, Run, picked};
