//! The leaderboard: a sweep's settings with their metrics, when no table has been declared.
//!
//! A [`Board`] holds jobs and their values. A filter makes a [`Ranking`] of it, which can be sorted and marked, written as
//! rows, or declared as a table or a figure.

mod build;
mod declare;
mod direction;
mod field;
mod ranking;
mod reading;
mod rows;
mod searches;
mod step;
mod types;

pub use declare::{Declaration, FigureRequest};
pub use field::Field;
pub use ranking::{Ranking, Row, Unit};
pub use reading::Reading;
pub use searches::{Search, SearchTrial};
pub use step::Step;
pub use types::{Board, Column, Job, JobValue, SeriesKey, Setting, Trial};
