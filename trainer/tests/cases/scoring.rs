//! Decoding, and the uncertainty scores of single models, ensembles and MC dropout.

use sweepr_studies::model::ModelConfig;
use sweepr_studies::ood::{DetectParams, Method, Scores};
use sweepr_studies::random::Stream;
use sweepr_studies::vocabulary::{END, Token};
use sweepr_trainer::decoding::{count_exact, greedy, rescore, teacher_forced};
use sweepr_trainer::models::Dropout;
use sweepr_trainer::ood_detect::{Detector, Member};
use tch::{Device, Kind, Tensor};

use super::models::{GRU, PLAIN_GRU, TRANSFORMER, batch, every_kind, model, slices};

const MAX_STEPS: usize = 12;

fn detector(configs: &[ModelConfig], samples: Option<usize>) -> Detector {
    let member = |(index, config): (usize, &ModelConfig)| Member {
        model: model(config, index),
        dropout: config.dropout(),
    };
    Detector {
        members: configs.iter().enumerate().map(member).collect(),
        params: DetectParams {
            method: Method::Single,
            samples,
            count_end_token: true,
            max_steps: None,
            lengths: false,
            eval_batch: 1,
        },
        max_steps: MAX_STEPS,
        dropout: Stream::new("dropout"),
        device: Device::Cpu,
    }
}

#[track_caller]
fn assert_same(a: Scores, b: Scores) {
    assert!(
        a.values()
            .iter()
            .zip(b.values())
            .all(|(a, b)| (a - b).abs() < 1e-4),
        "{a:?} against {b:?}"
    );
}

#[test]
fn padding_changes_no_examples_score() {
    let [inputs, _] = batch(12);
    let ids: Vec<usize> = (0..inputs.len()).collect();
    let sets = every_kind()
        .into_iter()
        .map(|config| vec![config])
        .chain([vec![TRANSFORMER, GRU, PLAIN_GRU]]);
    for (configs, samples) in sets.flat_map(|configs| [(configs.clone(), None), (configs, Some(3))])
    {
        let detector = detector(&configs, samples);
        let batched = detector.score(&slices(&inputs), &ids).unwrap();
        for (id, together) in batched.into_iter().enumerate() {
            let alone = detector.score(&[&inputs[id]], &[id]).unwrap().remove(0);
            assert_eq!(alone.tokens, together.tokens, "{configs:?}");
            assert_same(alone.scores, together.scores);
        }
    }
}

#[test]
fn cached_decoding_agrees_with_one_forced_pass() {
    let [inputs, _] = batch(40);
    let mut lengths = std::collections::BTreeSet::new();
    for config in every_kind() {
        let model = model(&config, 1);
        let network = model.network.as_ref();
        let predictions = greedy(&[network], &slices(&inputs), MAX_STEPS, Device::Cpu).unwrap();
        let outputs: Vec<&[Token]> = predictions
            .iter()
            .map(|prediction| prediction.tokens.as_slice())
            .collect();
        let rescored = rescore(
            [(network, Dropout::off())].into_iter(),
            &slices(&inputs),
            &outputs,
        )
        .unwrap();
        for (prediction, steps) in predictions.iter().zip(rescored) {
            assert_same(Scores::of(&prediction.steps), Scores::of(&steps));
        }
        assert_eq!(
            count_exact(network, &slices(&inputs), &outputs).unwrap(),
            inputs.len()
        );
        lengths.extend(outputs.iter().map(|output| output.len()));
    }
    assert!(
        lengths.len() > 3,
        "rows must end at different steps for this test to mean much: {lengths:?}"
    );
}

#[test]
fn mc_dropouts_samples_differ_and_repeat() {
    let [inputs, outputs] = batch(3);
    for config in every_kind() {
        let model = model(&config, 0);
        let sample = |sample: usize| {
            let dropout = Dropout::new(
                config.dropout(),
                Stream::new("dropout").with(sample),
                0..3,
                Device::Cpu,
            );
            teacher_forced(
                model.network.as_ref(),
                &slices(&inputs),
                &slices(&outputs),
                &dropout,
            )
        };
        assert!(sample(0).equal(&sample(0)));
        assert!(
            (sample(0) - sample(1))
                .abs()
                .amax(1, false)
                .min()
                .double_value(&[])
                > 1e-3,
            "{config:?}"
        );

        let score = |samples| {
            detector(&[config], samples)
                .score(&[&inputs[0]], &[0])
                .unwrap()
                .remove(0)
        };
        let [plain, one, two] = [None, Some(1), Some(2)].map(score);
        assert!(
            plain.tokens == one.tokens && plain.scores != one.scores && one.scores != two.scores
        );
    }
}

#[test]
fn an_ensemble_averages_probabilities() {
    let [inputs, _] = batch(1);
    let detector = detector(&[TRANSFORMER, GRU], None);
    let output = detector.score(&slices(&inputs), &[0]).unwrap().remove(0);
    let probabilities = |member: &Member| {
        teacher_forced(
            member.model.network.as_ref(),
            &slices(&inputs),
            &[&output.tokens],
            &Dropout::off(),
        )
        .softmax(1, Kind::Double)
    };
    let mean: Tensor =
        (probabilities(&detector.members[0]) + probabilities(&detector.members[1])) / 2;
    let (best, tokens) = mean.max_dim(1, false);
    let total = |x: Tensor| x.sum(Kind::Double).double_value(&[]);
    let nll = -total(best.log());
    let entropy = -total(&mean * mean.log());
    let length = output.tokens.len() as f64;
    // Mutual information is also the members' mean divergence from their mixture.
    let divergence = |member| total(probabilities(member) * (probabilities(member) / &mean).log());
    let disagreement = detector.members.iter().map(divergence).sum::<f64>() / 2.0 / length;
    assert!(
        disagreement > 0.01 && (output.further.mutual_information.0 - disagreement).abs() < 1e-4
    );
    assert!((output.further.max_nll.0 + best.min().log().double_value(&[])).abs() < 1e-4);
    assert_eq!(Vec::<Token>::try_from(tokens).unwrap(), output.tokens);
    assert!(
        output
            .scores
            .values()
            .iter()
            .zip([entropy / length, nll, nll / length])
            .all(|(a, b)| (a - b).abs() < 1e-4)
    );
}

#[test]
fn heterogeneous_mc_dropout_keeps_the_more_pessimistic_score() {
    let [inputs, _] = batch(10);
    let inputs = slices(&inputs);
    let ids: Vec<usize> = (0..10).collect();
    let mut detector = detector(&[TRANSFORMER, GRU], Some(2));
    for member in &mut detector.members {
        member.dropout = 0.0;
    }
    let networks: Vec<_> = detector
        .members
        .iter()
        .map(|member| member.model.network.as_ref())
        .collect();
    let scored_by_both = |predictor: usize| {
        let predictions = greedy(
            &networks[predictor..=predictor],
            &inputs,
            MAX_STEPS,
            Device::Cpu,
        )
        .unwrap();
        let outputs: Vec<&[Token]> = predictions
            .iter()
            .map(|prediction| prediction.tokens.as_slice())
            .collect();
        rescore(
            networks.iter().map(|network| (*network, Dropout::off())),
            &inputs,
            &outputs,
        )
        .unwrap()
    };
    let outputs = detector.score(&inputs, &ids).unwrap();
    let by_each = scored_by_both(0).into_iter().zip(scored_by_both(1));
    for (output, (first, second)) in outputs.iter().zip(by_each) {
        assert_same(
            output.scores,
            Scores::of(&first).max_pool(Scores::of(&second)),
        );
    }
}

#[test]
fn the_end_token_counts_only_when_asked() {
    let [inputs, _] = batch(40);
    let ids: Vec<usize> = (0..inputs.len()).collect();
    let mut ended = 0;
    for config in every_kind() {
        let mut detector = detector(&[config], None);
        let with = detector.score(&slices(&inputs), &ids).unwrap();
        detector.params.count_end_token = false;
        for (with, without) in with
            .iter()
            .zip(detector.score(&slices(&inputs), &ids).unwrap())
        {
            assert_eq!(
                with.scores.sum_nll.0 > without.scores.sum_nll.0,
                with.tokens.last() == Some(&END)
            );
            ended += usize::from(with.tokens.last() == Some(&END));
        }
    }
    assert!(ended > 0);
}
