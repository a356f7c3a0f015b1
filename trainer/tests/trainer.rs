//! One binary for the tests of models, since each would have to link libtorch.
#![cfg(test)]

#[path = "../../tests/support.rs"]
mod support;

mod cases {
    pub mod against_pytorch;
    pub mod authors;
    pub mod encoders;
    pub mod kernels;
    pub mod models;
    pub mod scoring;
}
