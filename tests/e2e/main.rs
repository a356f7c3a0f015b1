//! The real binaries, with real processes and a real SQLite, on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod access;
mod arguments;
mod best_step;
mod browser;
mod bundles;
mod carry_over;
mod checkpoints;
mod cluster;
mod commands;
mod contract;
mod dashboard;
mod data;
mod devices;
mod everywhere;
mod exported;
mod faults;
mod figures;
mod first_sweep;
mod history;
mod imports;
mod kubernetes;
mod lasting;
mod leaderboard;
mod libraries;
mod limits;
mod manual;
mod metrics_from;
mod notebook;
mod notes;
mod other_homes;
mod own_files;
mod paper_folder;
mod papers;
mod plain_machines;
#[cfg(feature = "trainer")]
mod predicting;
mod project;
mod pruning;
mod python_in_jobs;
mod random_projects;
#[cfg(feature = "trainer")]
mod ranks;
mod releases;
mod results;
mod reuse;
mod scripts;
mod search;
mod setup;
mod site;
mod slices;
mod slurm;
mod slurm_sites;
mod sql;
mod storage;
#[path = "../support.rs"]
mod support;
#[cfg(feature = "trainer")]
mod tasks;
mod torch;
#[cfg(feature = "trainer")]
mod training;
mod two_nodes;
mod wandb_module;
mod wandb_sweeps;
