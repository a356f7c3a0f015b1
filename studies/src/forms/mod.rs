//! Other ways to write a data set's outputs. Each can be turned back into the original.

pub mod cfq;
pub mod cogs;
pub mod scan;
