//! Adam and RAdam over one flat buffer, with gradient clipping.

use sweepr_studies::model::{OptimizerConfig, OptimizerKind};
use tch::Tensor;

const EPSILON: f64 = 1e-8;

pub struct Optimizer {
    config: OptimizerConfig,
    /// Running means of the gradient and of its square.
    pub mean: Tensor,
    pub square: Tensor,
}

impl Optimizer {
    pub fn new(config: OptimizerConfig, weights: &Tensor) -> Self {
        Self { config, mean: weights.zeros_like(), square: weights.zeros_like() }
    }

    /// `step` counts from 0. Nothing here waits for the device.
    pub fn update(&mut self, weights: &mut Tensor, mut gradient: Tensor, step: usize, rate: f64) {
        let _no_grad = tch::no_grad_guard();
        if self.config.clip > 0.0 {
            let norm = gradient.dot(&gradient).sqrt();
            gradient *= ((norm + 1e-6).reciprocal() * self.config.clip).clamp_max(1.0);
        }
        let (beta1, beta2) = self.config.betas;
        let _ = self.mean.lerp_(&gradient, 1.0 - beta1);
        let _ = self.square.lerp_(&gradient.square_(), 1.0 - beta2);

        let time = (step + 1) as f64;
        let size = rate / (1.0 - beta1.powf(time));
        let square_bias = (1.0 - beta2.powf(time)).sqrt();
        let (size, epsilon) = match self.config.kind {
            OptimizerKind::Adam => (size * square_bias, EPSILON * square_bias),
            OptimizerKind::RAdam => match rectifier(beta2, time) {
                Some(rectifier) => (size * rectifier * square_bias, EPSILON),
                None => return *weights -= &self.mean * size,
            },
        };
        // The gradient's buffer is free by now.
        let mut change = self.square.sqrt_out(&gradient);
        change += epsilon;
        let mut change = self.mean.div_out(&change, &change);
        change *= size;
        *weights -= change;
    }
}

/// RAdam's correction for the variance of the adaptive rate. `None` while too few steps have been seen.
fn rectifier(beta2: f64, time: f64) -> Option<f64> {
    let limit = 2.0 / (1.0 - beta2) - 1.0;
    let length = limit - 2.0 * time * beta2.powf(time) / (1.0 - beta2.powf(time));
    (length > 5.0).then(|| ((length - 4.0) * (length - 2.0) * limit / ((limit - 4.0) * (limit - 2.0) * length)).sqrt())
}
