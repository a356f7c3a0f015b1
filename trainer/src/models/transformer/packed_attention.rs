//! Attention on the CPU straight from packed tokens, as one operation of autograd.

use rayon::prelude::*;
use tch::Tensor;

use crate::kernels::attention::{Example, ExampleDropout, Gradients};
use crate::kernels::dropout::Rate;
use crate::kernels::matrix::Matrix;
use crate::libtorch::{empty, floats, floats_mut, is_recording, record};
use crate::models::dropout::Dropout;

/// A row for each token, example after example.
pub struct PackedRows {
    /// [N, width]
    pub rows: Tensor,
    /// How many tokens each example has.
    pub counts: Vec<usize>,
}

impl PackedRows {
    pub fn shallow_clone(&self) -> Self {
        Self {
            rows: self.rows.shallow_clone(),
            counts: self.counts.clone(),
        }
    }

    fn width(&self) -> usize {
        self.rows.size()[1] as usize
    }
}

pub struct PackedAttention {
    /// Rows that begin with a query.
    pub queries: PackedRows,
    /// Rows that end with a key and a value. `None` in self-attention, where the rows of `queries` do.
    pub memory: Option<PackedRows>,
    pub dim: usize,
    pub heads: usize,
    pub is_causal: bool,
}

struct BatchDropout {
    rate: Rate,
    /// One for each example.
    keys: Vec<u64>,
}

/// One example's share of a backward pass.
struct BackwardWork<'a> {
    example: Example<'a>,
    weights: &'a [f32],
    grad_out: &'a [f32],
    gradients: Gradients<'a>,
}

impl PackedAttention {
    /// The heads' outputs, side by side. [N, D]
    pub fn forward(self, dropout: &Dropout) -> Tensor {
        let dropout = if dropout.is_on() {
            Some(BatchDropout {
                rate: Rate::new(dropout.rate),
                keys: dropout.next_site(),
            })
        } else {
            None
        };
        let mut out = empty(self.queries.counts.iter().sum(), self.dim);
        let examples = self.examples(dropout.as_ref());
        let outs = split_by_example(&mut out, &self.queries.counts);
        let mut weights = Tensor::new();
        let mut weights_rest: &mut [f32] = &mut [];
        if is_recording() {
            weights = empty(1, examples.iter().map(|one| one.saved_count()).sum());
            weights_rest = floats_mut(&mut weights);
        }
        let mut work = Vec::new();
        for (example, out) in examples.into_iter().zip(outs) {
            let saved = weights_rest.split_off_mut(..example.saved_count());
            work.push((example, out, saved.unwrap_or_default()));
        }
        in_parallel(work, |(example, out, saved)| example.forward(out, saved));

        let mut inputs = vec![self.queries.rows.shallow_clone()];
        if let Some(memory) = &self.memory {
            inputs.push(memory.rows.shallow_clone());
        }
        let inputs: Vec<&Tensor> = inputs.iter().collect();
        record(&out, &inputs, move |grad| {
            self.backward(dropout.as_ref(), &weights, grad)
        })
    }

    /// The gradient of `queries`, and that of `memory` if there is one. `weights` are what the examples saved.
    fn backward(
        &self,
        dropout: Option<&BatchDropout>,
        weights: &Tensor,
        grad: &Tensor,
    ) -> Vec<Tensor> {
        let query_counts = &self.queries.counts;
        let mut grad_queries = self.queries.rows.empty_like();
        let mut grad_memory = self.memory.as_ref().map(|memory| memory.rows.empty_like());

        let mut grad_rest = floats(grad);
        let mut weights_rest = floats(weights);
        let query_parts = split_by_example(&mut grad_queries, query_counts);
        let mut memory_parts = grad_memory.as_mut().map(|grad_memory| {
            split_by_example(grad_memory, &self.keys_and_values().counts).into_iter()
        });
        let mut work = Vec::new();
        let examples = self.examples(dropout).into_iter().zip(query_parts);
        for (index, (example, queries)) in examples.enumerate() {
            let length = query_counts[index] * self.dim;
            work.push(BackwardWork {
                example,
                weights: weights_rest
                    .split_off(..example.saved_count())
                    .unwrap_or_default(),
                grad_out: grad_rest.split_off(..length).unwrap_or_default(),
                gradients: match memory_parts.as_mut().and_then(Iterator::next) {
                    Some(memory) => Gradients::Apart { queries, memory },
                    None => Gradients::Together(queries),
                },
            });
        }
        in_parallel(work, |work| {
            work.example
                .backward(work.weights, work.grad_out, work.gradients);
        });

        let mut grads = vec![grad_queries];
        grads.extend(grad_memory);
        grads
    }

    fn keys_and_values(&self) -> &PackedRows {
        self.memory.as_ref().unwrap_or(&self.queries)
    }

    fn examples(&self, dropout: Option<&BatchDropout>) -> Vec<Example<'_>> {
        let kv = self.keys_and_values();
        // Otherwise some rows of the output would never be written.
        assert_eq!(self.queries.counts.len(), kv.counts.len(), "a row is empty");
        let query_width = self.queries.width();
        let kv_width = kv.width();
        let first_value = kv_width - self.dim;
        let mut query_rest = floats(&self.queries.rows);
        let mut kv_rest = floats(&kv.rows);
        let mut examples = Vec::new();
        for (index, (query_count, key_count)) in
            self.queries.counts.iter().zip(&kv.counts).enumerate()
        {
            let (query_rows, rest) = query_rest.split_at(query_count * query_width);
            query_rest = rest;
            let (kv_rows, rest) = kv_rest.split_at(key_count * kv_width);
            kv_rest = rest;
            let kv_rows = Matrix::new(kv_rows, kv_width);
            examples.push(Example {
                queries: Matrix::new(query_rows, query_width).columns(0..self.dim),
                keys: kv_rows.columns(first_value - self.dim..first_value),
                values: kv_rows.columns(first_value..kv_width),
                heads: self.heads,
                is_causal: self.is_causal,
                dropout: dropout.map(|dropout| ExampleDropout {
                    rate: dropout.rate,
                    key: dropout.keys[index],
                }),
            });
        }
        examples
    }
}

fn split_by_example<'a>(rows: &'a mut Tensor, counts: &[usize]) -> Vec<&'a mut [f32]> {
    let width = rows.size()[1] as usize;
    let mut rest = floats_mut(rows);
    let mut parts = Vec::new();
    for count in counts {
        parts.push(rest.split_off_mut(..count * width).unwrap_or_default());
    }
    parts
}

fn in_parallel<Item: Send>(items: Vec<Item>, work: impl Fn(Item) + Send + Sync) {
    if tch::get_num_threads() > 1 {
        items.into_par_iter().for_each(work);
    } else {
        items.into_iter().for_each(work);
    }
}
