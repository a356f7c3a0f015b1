//! Dropout whose masks belong to the example, not to its row in a batch.
//!
//! Srivastava et al. (2014), "Dropout: A Simple Way to Prevent Neural Networks from Overfitting".
//!
//! On the CPU each mask bit is a hash of the example's key, the dropout site and the position. Padding, batch size and
//! resuming therefore change nothing, and no mask is stored. On a GPU libtorch draws them.

use std::cell::Cell;

use sweepr_studies::random::Stream;
use tch::{Device, Kind, Tensor};

use super::packing::Location;
use crate::kernels::dropout::{self as kernel, Fused, Rate, fold_in};
use crate::libtorch::{floats, floats_mut, record};

/// The dropout of one forward pass. Each use of it in the model is a *site*, with a mask of its own.
pub struct Dropout {
    pub rate: f64,
    /// One for each example.
    keys: Vec<u64>,
    /// Counts the masks made so far. A model asks for them in the same order whatever the batch.
    site: Cell<u64>,
}

impl Dropout {
    pub fn off() -> Self {
        Self {
            rate: 0.0,
            keys: Vec::new(),
            site: Cell::new(0),
        }
    }

    /// `examples` identifies each of the batch's examples within the stream.
    pub fn new(
        rate: f64,
        stream: Stream,
        examples: impl Iterator<Item = usize>,
        device: Device,
    ) -> Self {
        let key = stream.number();
        let keys: Vec<u64> = examples
            .map(|example| fold_in(key, example as u64))
            .collect();
        if device.is_cuda() {
            tch::manual_seed((keys.first().unwrap_or(&key) >> 1) as i64);
        }
        Self {
            rate,
            keys,
            site: Cell::new(0),
        }
    }

    pub fn is_on(&self) -> bool {
        self.rate > 0.0
    }

    /// Each example's key for one more dropout site.
    pub fn next_site(&self) -> Vec<u64> {
        let site = self.site.get();
        self.site.set(site + 1);
        self.keys.iter().map(|key| fold_in(*key, site)).collect()
    }

    /// `dropout(x)` on [N, D], whose rows are the tokens at `locations`.
    pub fn forward(&self, x: &Tensor, locations: &[Location]) -> Tensor {
        if !self.uses_kernel(x) {
            return x.dropout(self.rate, true);
        }
        self.forward_with_keys(x, self.next_token_keys(locations))
    }

    /// `dropout(weights)` on attention weights. [B, H, T, S]
    pub fn forward_attention(&self, weights: &Tensor) -> Tensor {
        if !self.uses_kernel(weights) {
            return weights.dropout(self.rate, true);
        }
        let size = weights.size();
        let heads = size[1] as u64;
        let queries = size[2] as u64;
        let mut row_keys = Vec::new();
        for example_key in self.next_site() {
            for head in 0..heads {
                for query in 0..queries {
                    row_keys.push(fold_in(example_key, head << 32 | query));
                }
            }
        }
        self.forward_with_keys(weights, row_keys)
    }

    /// `dropout(branch) + x` on [N, D], in one pass.
    pub fn forward_residual(&self, x: &Tensor, branch: &Tensor, locations: &[Location]) -> Tensor {
        if !self.uses_kernel(x) {
            return branch.dropout(self.rate, true) + x;
        }
        let keys = self.next_token_keys(locations);
        let rate = Rate::new(self.rate);
        let skip = x.contiguous();
        let sum = run_kernel(rate, &keys, branch, Fused::AddAfter(floats(&skip)));
        record(&sum, &[x, branch], move |grad| {
            vec![
                grad.shallow_clone(),
                run_kernel(rate, &keys, grad, Fused::Nothing),
            ]
        })
    }

    /// `dropout(relu(x))` on [N, D], in one pass.
    pub fn forward_relu(&self, mut x: Tensor, locations: &[Location]) -> Tensor {
        if !self.uses_kernel(&x) {
            return x.relu_().dropout(self.rate, true);
        }
        let keys = self.next_token_keys(locations);
        let rate = Rate::new(self.rate);
        let output = run_kernel(rate, &keys, &x, Fused::ReluBefore);
        record(&output.shallow_clone(), &[&x], move |grad| {
            let mut grad_x = output.empty_like();
            kernel::relu_backward(rate, floats(&output), floats(grad), floats_mut(&mut grad_x));
            vec![grad_x]
        })
    }

    /// The factors that [`Self::forward`] multiplies by, or `None` if dropout is off. [N, width]
    pub fn mask(&self, locations: &[Location], width: i64, device: Device) -> Option<Tensor> {
        if !self.is_on() {
            return None;
        }
        let ones = Tensor::ones([locations.len() as i64, width], (Kind::Float, device));
        Some(self.forward(&ones, locations))
    }

    /// False if libtorch has to do the work, or nothing is dropped.
    fn uses_kernel(&self, x: &Tensor) -> bool {
        self.is_on() && x.device() == Device::Cpu
    }

    /// Each token's key for one more dropout site.
    pub(super) fn next_token_keys(&self, locations: &[Location]) -> Vec<u64> {
        let example_keys = self.next_site();
        locations
            .iter()
            .map(|token| fold_in(example_keys[token.example], token.position as u64))
            .collect()
    }

    fn forward_with_keys(&self, x: &Tensor, row_keys: Vec<u64>) -> Tensor {
        let rate = Rate::new(self.rate);
        let output = run_kernel(rate, &row_keys, x, Fused::Nothing);
        record(&output, &[x], move |grad| {
            vec![run_kernel(rate, &row_keys, grad, Fused::Nothing)]
        })
    }
}

fn run_kernel(rate: Rate, row_keys: &[u64], x: &Tensor, fused: Fused<'_>) -> Tensor {
    let x = x.contiguous();
    let mut out = x.empty_like();
    kernel::forward(rate, row_keys, floats(&x), fused, floats_mut(&mut out));
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_drop_at_the_rate_keep_the_mean_and_are_independent() {
        let dropout = Dropout::new(0.25, Stream::new("test"), 0..100, Device::Cpu);
        let mut locations = Vec::new();
        for example in 0..100 {
            for position in 0..20 {
                locations.push(Location { example, position });
            }
        }
        let first = dropout.mask(&locations, 99, Device::Cpu).unwrap();
        let second = dropout.mask(&locations, 99, Device::Cpu).unwrap();
        let mean = |x: Tensor| x.mean(tch::Kind::Double).double_value(&[]);
        assert!((mean(first.eq(0.0)) - 0.25).abs() < 0.005);
        assert!((mean(first.copy()) - 1.0).abs() < 0.01);
        // Against the next site, example, position and feature.
        for other in [
            second,
            first.roll([20], [0]),
            first.roll([1], [0]),
            first.roll([1], [1]),
        ] {
            assert!((mean(first.eq(0.0).logical_and(&other.eq(0.0))) - 0.0625).abs() < 0.003);
        }
    }
}
