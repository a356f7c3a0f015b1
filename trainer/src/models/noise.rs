//! Dropout whose masks belong to the example, not to its place in a batch.
//!
//! On the CPU each mask bit is a hash of the example's key, the dropout site and the position. Padding, batch size and
//! resuming therefore change nothing, and the masks cost a fraction of libtorch's. On a GPU libtorch draws them.

use std::cell::Cell;

use sweepr_studies::random::Stream;
use tch::{Device, Tensor};

pub struct Noise {
    rate: f64,
    /// One for each example.
    keys: Vec<u64>,
    /// Counts the masks made so far. A model asks for them in the same order whatever the batch.
    site: Cell<u64>,
}

/// Which example a token belongs to, and where in it the token stands.
pub type Place = (usize, usize);

impl Noise {
    pub fn off() -> Self {
        Self { rate: 0.0, keys: Vec::new(), site: Cell::new(0) }
    }

    /// `examples` identifies each of the batch's examples within the stream.
    pub fn new(rate: f64, stream: Stream, examples: impl Iterator<Item = usize>, device: Device) -> Self {
        let key = stream.number();
        let keys: Vec<u64> = examples.map(|example| fold(key, example as u64)).collect();
        if device.is_cuda() {
            tch::manual_seed((keys.first().unwrap_or(&key) >> 1) as i64);
        }
        Self { rate, keys, site: Cell::new(0) }
    }

    pub fn is_on(&self) -> bool {
        self.rate > 0.0
    }

    /// Dropout on [N, D], whose rows are the tokens at `places`.
    pub fn on_tokens(&self, x: Tensor, places: &[Place]) -> Tensor {
        match self.token_mask(places, x.size()[1], x.device()) {
            Some(mask) => x * mask,
            None => x,
        }
    }

    /// The factors that [`Self::on_tokens`] multiplies by.
    pub fn token_mask(&self, places: &[Place], width: i64, device: Device) -> Option<Tensor> {
        let rows = places.iter().map(|&(example, position)| (example, position as u64));
        self.is_on().then(|| self.mask(rows, &[places.len() as i64, width], device))
    }

    /// Dropout on attention weights. [B, H, T, S]
    pub fn on_attention(&self, weights: Tensor) -> Tensor {
        let size = weights.size();
        let (heads, queries) = (size[1] as u64, size[2] as u64);
        let of_example =
            |example| (0..heads).flat_map(move |head| (0..queries).map(move |query| (example, head << 32 | query)));
        let mask = self.mask((0..self.keys.len()).flat_map(of_example), &size, weights.device());
        weights * mask
    }

    fn mask(&self, rows: impl Iterator<Item = (usize, u64)>, size: &[i64], device: Device) -> Tensor {
        if device.is_cuda() {
            return Tensor::ones(size, (tch::Kind::Float, device)).dropout(self.rate, true);
        }
        let site = self.site.replace(self.site.get() + 1);
        let keys: Vec<u64> = self.keys.iter().map(|key| fold(*key, site)).collect();
        let threshold = (self.rate * 65_536.0).round() as u16;
        let factors = [0.0, (1.0 / (1.0 - self.rate)) as f32];
        let width = size[size.len() - 1] as usize;
        let mut mask = vec![0.0_f32; size.iter().product::<i64>() as usize];
        for (row, (example, place)) in mask.chunks_exact_mut(width).zip(rows) {
            let key = fold(keys[example], place);
            // Each hash gives four 16-bit draws.
            let draw = |index: usize| {
                let bits = fold(key, index as u64);
                [0, 16, 32, 48].map(|shift| factors[usize::from((bits >> shift) as u16 >= threshold)])
            };
            let (fours, rest) = row.as_chunks_mut::<4>();
            fours.iter_mut().enumerate().for_each(|(index, four)| *four = draw(index));
            rest.copy_from_slice(&draw(fours.len())[..rest.len()]);
        }
        Tensor::from_slice(&mask).view(size)
    }
}

/// The `index`th output of the SplitMix64 generator that starts at `key`.
fn fold(key: u64, index: u64) -> u64 {
    let mut bits = key.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_drop_at_the_rate_keep_the_mean_and_are_independent() {
        let noise = Noise::new(0.25, Stream::new("test"), 0..100, Device::Cpu);
        let places: Vec<Place> =
            (0..100).flat_map(|example| (0..20).map(move |position| (example, position))).collect();
        let [first, second] = [(); 2].map(|()| noise.token_mask(&places, 99, Device::Cpu).unwrap());
        let mean = |x: Tensor| x.mean(tch::Kind::Double).double_value(&[]);
        assert!((mean(first.eq(0.0)) - 0.25).abs() < 0.005);
        assert!((mean(first.copy()) - 1.0).abs() < 0.01);
        // Against the next site, example, position and feature.
        for other in [second, first.roll([20], [0]), first.roll([1], [0]), first.roll([1], [1])] {
            assert!((mean(first.eq(0.0).logical_and(&other.eq(0.0))) - 0.0625).abs() < 0.003);
        }
    }
}
