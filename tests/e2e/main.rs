//! The real binaries, with real processes and a real SQLite, on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod access;
mod commands;
mod contract;
mod dashboard;
mod data;
mod faults;
mod papers;
mod project;
mod reuse;
mod scripts;
mod sql;
mod storage;
#[path = "../support.rs"]
mod support;
#[cfg(feature = "trainer")]
mod tasks;
