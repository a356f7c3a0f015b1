//! Picking and reordering a tensor's rows, with a backward pass that is fast on a GPU.

use tch::{Device, Kind, Tensor};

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
    /// [selected]
    selected: Tensor,
    /// For each row its index among the selected, or 0. [rows]
    inverse: Tensor,
    /// True for the rows that are not selected, if there are any. [rows, 1]
    left_out: Option<Tensor>,
}

impl RowSelection {
    /// No row is selected twice.
    pub fn new(selected: &[i64], rows: usize, device: Device) -> Self {
        let mut inverse = vec![-1; rows];
        for (index, row) in selected.iter().enumerate() {
            inverse[*row as usize] = index as i64;
        }
        let mut inverse = indexes(&inverse, device);
        let mut left_out = None;
        if selected.len() < rows {
            left_out = Some(inverse.lt(0).unsqueeze(1));
            inverse = inverse.clamp_min(0);
        }
        Self {
            selected: indexes(selected, device),
            inverse,
            left_out,
        }
    }

    /// [rows, …] to [selected, …]
    pub fn select(&self, x: &Tensor) -> Tensor {
        let selection = self.shallow_clone();
        let output = x.detach().index_select(0, &self.selected);
        record(&output, &[x], move |grad| {
            vec![selection.unselect_with_zeros(grad)]
        })
    }

    /// Undoes [`Self::select`]. The rows that were left out repeat the first, and must be given no weight.
    pub fn unselect(&self, x: &Tensor) -> Tensor {
        let selected = self.selected.shallow_clone();
        let output = x.detach().index_select(0, &self.inverse);
        record(&output, &[x], move |grad| {
            vec![grad.index_select(0, &selected)]
        })
    }

    /// Undoes [`Self::select`], with zeros for the rows that were left out. For use outside autograd.
    pub fn unselect_with_zeros(&self, x: &Tensor) -> Tensor {
        let mut all = x.index_select(0, &self.inverse);
        match &self.left_out {
            Some(left_out) => all.masked_fill_(left_out, 0.0),
            None => all,
        }
    }

    fn shallow_clone(&self) -> Self {
        Self {
            selected: self.selected.shallow_clone(),
            inverse: self.inverse.shallow_clone(),
            left_out: self.left_out.as_ref().map(Tensor::shallow_clone),
        }
    }
}
