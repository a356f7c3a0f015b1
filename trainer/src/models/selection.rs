//! Picking and reordering a tensor's rows, with a backward pass that is fast on a GPU.

use std::sync::Arc;

use tch::{Device, Kind, Tensor};

use super::rows::{gather, plain_size};
use crate::libtorch::record;

/// Whole numbers as a tensor on a device. From pinned memory, the copy does not wait for a GPU's earlier work.
pub fn indexes(values: &[i64], device: Device) -> Tensor {
    let values = Tensor::from_slice(values);
    if device.is_cuda() {
        values
            .internal_pin_memory(device)
            .to_device_(device, Kind::Int64, true, false)
    } else {
        values
    }
}

/// Some of a tensor's rows in a new order. Both ways are gathers: the scatter in `index_select`'s own backward pass is
/// slow on a GPU if it has to be deterministic.
pub struct RowSelection {
    selected: Gather,
    /// For each row its index among the selected, or −1.
    inverse: Gather,
}

impl RowSelection {
    /// No row is selected twice.
    pub fn new(selected: &[i64], rows: usize, device: Device) -> Self {
        let mut inverse = vec![-1; rows];
        for (index, row) in selected.iter().enumerate() {
            inverse[*row as usize] = index as i64;
        }
        Self {
            selected: Gather::new(selected, device),
            inverse: Gather::new(&inverse, device),
        }
    }

    /// [rows, …] to [selected, …]
    pub fn select(&self, x: &Tensor) -> Tensor {
        let inverse = self.inverse.shallow_clone();
        record(&self.selected.apply(x), &[x], move |grad| {
            vec![inverse.apply_with_zeros(grad)]
        })
    }

    /// Undoes [`Self::select`]. The rows that were left out are zeros or repeat the first, and must be given no weight.
    pub fn unselect(&self, x: &Tensor) -> Tensor {
        let selected = self.selected.shallow_clone();
        record(&self.inverse.apply(x), &[x], move |grad| {
            vec![selected.apply(grad)]
        })
    }

    /// Undoes [`Self::select`], with zeros for the rows that were left out. For use outside autograd.
    pub fn unselect_with_zeros(&self, x: &Tensor) -> Tensor {
        self.inverse.apply_with_zeros(x)
    }
}

/// Where each row of an output comes from.
struct Gather {
    /// −1 for a row that comes from nowhere.
    sources: Arc<[i64]>,
    /// The same on the device, with 0 for −1.
    on_device: Tensor,
}

impl Gather {
    fn new(sources: &[i64], device: Device) -> Self {
        let clamped: Vec<i64> = sources.iter().map(|source| *source.max(&0)).collect();
        Self {
            sources: sources.into(),
            on_device: indexes(&clamped, device),
        }
    }

    fn apply(&self, x: &Tensor) -> Tensor {
        match plain_size(x) {
            Some((_, width)) => gather(x, width, &self.sources),
            None => x.detach().index_select(0, &self.on_device),
        }
    }

    fn apply_with_zeros(&self, x: &Tensor) -> Tensor {
        let mut all = self.apply(x);
        if plain_size(x).is_some() || !self.sources.contains(&-1) {
            return all;
        }
        let is_left_out = indexes(&self.sources, x.device()).lt(0).unsqueeze(1);
        all.masked_fill_(&is_left_out, 0.0)
    }

    fn shallow_clone(&self) -> Self {
        Self {
            sources: Arc::clone(&self.sources),
            on_device: self.on_device.shallow_clone(),
        }
    }
}
