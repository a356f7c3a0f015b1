//! Models and optimisers against the same in PyTorch.

use std::collections::HashMap;

use serde_json::{Value, json};
use sweepr_spec::task::Choice;
use sweepr_studies::model::{
    Decay, Encoder, ModelConfig, OptimizerConfig, OptimizerKind, Positions, TransformerConfig,
};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{BLANK, Token};
use sweepr_trainer::decoding::teacher_forced;
use sweepr_trainer::models::Dropout;
use sweepr_trainer::optimizer::Optimizer;
use tch::{Device, Reduction, Tensor};

use super::models::{BASE, FOR_LIBTORCH, batch, batch_up_to, describe, every_kind, model, slices};
use crate::support::reference;

#[track_caller]
fn assert_close(what: &str, ours: &Tensor, theirs: &Tensor, tolerance: f64) {
    let difference = (ours.view_as(theirs) - theirs)
        .abs()
        .max()
        .double_value(&[]);
    assert!(difference < tolerance, "{what} differs by {difference}");
}

#[test]
fn logits_and_gradients_agree_with_pytorch() {
    assert_agree_with_pytorch(&every_kind(), batch(5));
}

#[test]
fn models_that_the_small_kernels_do_not_take_agree_with_pytorch() {
    assert_agree_with_pytorch(&FOR_LIBTORCH, batch(5));
}

/// Attention takes 16 queries at a time, and 16 of a head's columns.
#[test]
fn long_rows_and_wide_heads_agree_with_pytorch() {
    let one_head = TransformerConfig {
        heads: 1,
        positions: Positions::Sinusoidal,
        encoder: Encoder::Plain,
        ..BASE
    };
    let configs = [
        ModelConfig::Transformer(one_head),
        ModelConfig::Causal(one_head),
    ];
    assert_agree_with_pytorch(&configs, batch_up_to(3, 45));
}

#[test]
fn blanks_take_up_positions_and_are_masked_as_in_pytorch() {
    let mut rows = batch(5);
    for side in &mut rows {
        side[1].splice(0..0, [BLANK; 4]);
        side[3].insert(0, BLANK);
    }
    let mut configs = every_kind();
    configs.retain(|config| matches!(config, ModelConfig::Transformer(_)));
    assert_agree_with_pytorch(&configs, rows);
}

fn assert_agree_with_pytorch(configs: &[ModelConfig], [inputs, outputs]: [Vec<Vec<Token>>; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, case: usize| folder.path().join(format!("{name}{case}.safetensors"));
    let models: Vec<_> = configs.iter().map(|config| model(config, 0)).collect();
    let case = |case: usize| {
        models[case].weights.save(&file("weights", case)).unwrap();
        json!({
            "config": describe(&configs[case]),
            "inputs": inputs,
            "outputs": outputs,
            "weights": file("weights", case),
            "results": file("results", case),
        })
    };
    assert_eq!(
        reference("models.py", &(0..configs.len()).map(case).collect()),
        configs.len()
    );

    for (case, model) in models.iter().enumerate() {
        let expected: HashMap<_, _> = Tensor::read_safetensors(file("results", case))
            .unwrap()
            .into_iter()
            .collect();
        // A rate too small to drop anything takes the code path of training.
        for dropout in [
            Dropout::off(),
            Dropout::new(1e-12, Stream::new("none"), 0..inputs.len(), Device::Cpu),
        ] {
            let logits = teacher_forced(
                model.network.as_ref(),
                &slices(&inputs),
                &slices(&outputs),
                &dropout,
            );
            assert_close(
                &format!("logits of {:?}", configs[case]),
                &logits,
                &expected["logits"],
                1e-4,
            );
            let targets = Tensor::from_slice(&outputs.concat());
            let loss =
                logits.cross_entropy_loss::<Tensor>(&targets, None, Reduction::Sum, -100, 0.0);
            let gradient = model.weights.gradient(&loss);
            let named = &model.weights.named;
            let sizes: Vec<i64> = named
                .iter()
                .map(|(_, tensor)| tensor.numel() as i64)
                .collect();
            for ((name, _), ours) in named.iter().zip(gradient.split_with_sizes(sizes, 0)) {
                assert_close(
                    &format!("gradient of {name} in {:?}", configs[case]),
                    &ours,
                    &expected[name],
                    1e-4,
                );
            }
        }
    }
}

#[test]
fn adam_and_radam_agree_with_torch_optim_over_20_steps() {
    let start = [1.5_f32, -0.7, 0.01, 0.0, 0.3];
    let rates: Vec<f64> = (1..=20).map(|step| 0.01 * f64::from(step.min(8))).collect();
    let mut configs = Vec::new();
    for kind in [OptimizerKind::Adam, OptimizerKind::RAdam] {
        for (betas, clip) in [((0.9, 0.999), 0.0), ((0.9, 0.99), 5.0)] {
            configs.push(OptimizerConfig {
                kind,
                lr: 0.0,
                betas,
                clip,
                decay: Decay::None,
            });
        }
    }
    let case = |config: &OptimizerConfig| {
        json!({
            "kind": config.kind.name(),
            "betas": config.betas,
            "clip": config.clip,
            "start": start,
            "rates": rates,
        })
    };
    let paths: Vec<Vec<Vec<f32>>> = serde_json::from_value(reference(
        "optimizers.py",
        &configs.iter().map(case).collect::<Value>(),
    ))
    .unwrap();
    assert_eq!(paths.concat().len(), 4 * 20);
    for (config, path) in configs.iter().zip(paths) {
        let mut weights = Tensor::from_slice(&start);
        let mut optimizer = Optimizer::new(*config, &weights);
        for (step, expected) in path.iter().enumerate() {
            let gradient = weights.pow_tensor_scalar(3) * 4;
            optimizer.update(&mut weights, gradient, step, rates[step]);
            assert_close(
                &format!("step {step} of {config:?}"),
                &weights,
                &Tensor::from_slice(expected),
                1e-6,
            );
        }
    }
}
