//! Which parameters matter: boosted trees are fitted to the scores, and then each parameter is shuffled in turn.
//!
//! What shuffling changes is the parameter's total effect in Sobol's sense: its own, and all that it has with others.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const TREES: usize = 150;
const DEPTH: usize = 3;
const LEARNING_RATE: f64 = 0.1;
/// Each tree sees this share of the trials.
const SUBSAMPLE: f64 = 0.8;
const FOLDS: usize = 4;
/// Few trials are shuffled several times, until about so many predictions are compared.
const COMPARISONS: usize = 2000;

/// For each trial, the bin of one parameter's value. Bins are in an order along which a split makes sense.
pub type Binned = Vec<u8>;

#[derive(Debug, Clone)]
pub struct Importance {
    /// One for each parameter. They add up to 1, unless none has any effect.
    pub shares: Vec<f64>,
    /// The share of the variance that the trees predict in trials that they were not fitted to.
    pub explained: f64,
}

enum Tree {
    Leaf(f64),
    Split {
        parameter: usize,
        /// The last bin that goes left.
        bin: u8,
        sides: Box<[Tree; 2]>,
    },
}

struct Model {
    mean: f64,
    trees: Vec<Tree>,
}

/// The scores must be finite. The same trials always give the same answer.
pub fn importance(parameters: &[Binned], scores: &[f64]) -> Importance {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut trials: Vec<usize> = (0..scores.len()).collect();
    let model = Model::fit(parameters, scores, &trials, &mut random);
    let predicted: Vec<f64> = (0..scores.len())
        .map(|trial| model.predict(|parameter| parameters[parameter][trial]))
        .collect();

    let mut shares = vec![0.0; parameters.len()];
    for _ in 0..COMPARISONS.div_ceil(scores.len().max(1)) {
        trials.shuffle(&mut random);
        for (shuffled, share) in shares.iter_mut().enumerate() {
            for (trial, &other) in trials.iter().enumerate() {
                let bin_of = |parameter: usize| {
                    let from = if parameter == shuffled { other } else { trial };
                    parameters[parameter][from]
                };
                *share += (model.predict(bin_of) - predicted[trial]).powi(2);
            }
        }
    }
    let total: f64 = shares.iter().sum();
    if total > 0.0 {
        for share in &mut shares {
            *share /= total;
        }
    }
    Importance {
        shares,
        explained: cross_validate(parameters, scores, &trials, &mut random),
    }
}

fn cross_validate(
    parameters: &[Binned],
    scores: &[f64],
    shuffled: &[usize],
    random: &mut ChaCha8Rng,
) -> f64 {
    let mut errors = 0.0;
    let mut variation = 0.0;
    for held_out in shuffled.chunks(shuffled.len().div_ceil(FOLDS).max(1)) {
        let mut others = shuffled.to_vec();
        others.retain(|trial| !held_out.contains(trial));
        let model = Model::fit(parameters, scores, &others, random);
        for &trial in held_out {
            let predicted = model.predict(|parameter| parameters[parameter][trial]);
            errors += (scores[trial] - predicted).powi(2);
            variation += (scores[trial] - model.mean).powi(2);
        }
    }
    if variation > 0.0 {
        (1.0 - errors / variation).max(0.0)
    } else {
        0.0
    }
}

impl Model {
    fn fit(
        parameters: &[Binned],
        scores: &[f64],
        trials: &[usize],
        random: &mut ChaCha8Rng,
    ) -> Self {
        let mean = mean_of(scores, trials);
        let mut residuals: Vec<f64> = scores.iter().map(|score| score - mean).collect();
        let mut trees = Vec::new();
        for _ in 0..TREES {
            let mut sample = trials.to_vec();
            sample.retain(|_| random.random_bool(SUBSAMPLE));
            let tree = Tree::grow(parameters, &residuals, &sample, DEPTH);
            for &trial in trials {
                residuals[trial] -= tree.predict(&|parameter| parameters[parameter][trial]);
            }
            trees.push(tree);
        }
        Self { mean, trees }
    }

    fn predict(&self, bin_of: impl Fn(usize) -> u8) -> f64 {
        let corrections = self.trees.iter().map(|tree| tree.predict(&bin_of));
        self.mean + corrections.sum::<f64>()
    }
}

impl Tree {
    fn grow(parameters: &[Binned], residuals: &[f64], trials: &[usize], depth: usize) -> Self {
        let mut best: Option<(usize, u8)> = None;
        let mut best_gain = 0.0;
        if depth > 0 {
            for (parameter, bins) in parameters.iter().enumerate() {
                let (bin, gain) = best_split(bins, residuals, trials);
                if gain > best_gain {
                    best = Some((parameter, bin));
                    best_gain = gain;
                }
            }
        }
        let Some((parameter, bin)) = best else {
            return Self::Leaf(LEARNING_RATE * mean_of(residuals, trials));
        };
        let goes_left = |trial: &&usize| parameters[parameter][**trial] <= bin;
        let (left, right): (Vec<usize>, Vec<usize>) = trials.iter().partition(goes_left);
        let sides = [left, right].map(|side| Self::grow(parameters, residuals, &side, depth - 1));
        Self::Split {
            parameter,
            bin,
            sides: Box::new(sides),
        }
    }

    fn predict(&self, bin_of: &impl Fn(usize) -> u8) -> f64 {
        let mut tree = self;
        loop {
            match tree {
                Self::Leaf(value) => return *value,
                Self::Split {
                    parameter,
                    bin,
                    sides,
                } => tree = &sides[usize::from(bin_of(*parameter) > *bin)],
            }
        }
    }
}

/// The bin to split after, and by how much that lowers the sum of squares.
fn best_split(bins: &[u8], residuals: &[f64], trials: &[usize]) -> (u8, f64) {
    let mut sums = [0.0; 256];
    let mut counts = [0_usize; 256];
    let mut total = 0.0;
    for &trial in trials {
        sums[usize::from(bins[trial])] += residuals[trial];
        counts[usize::from(bins[trial])] += 1;
        total += residuals[trial];
    }
    let mut best = (0, 0.0);
    let mut left_sum = 0.0;
    let mut left = 0;
    for bin in 0..=u8::MAX {
        left_sum += sums[usize::from(bin)];
        left += counts[usize::from(bin)];
        let right = trials.len() - left;
        if right == 0 {
            break;
        }
        if left == 0 {
            continue;
        }
        let gap = left_sum / left as f64 - (total - left_sum) / right as f64;
        let gain = gap * gap * (left * right) as f64 / trials.len() as f64;
        if gain > best.1 {
            best = (bin, gain);
        }
    }
    best
}

fn mean_of(values: &[f64], trials: &[usize]) -> f64 {
    trials.iter().map(|trial| values[*trial]).sum::<f64>() / trials.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_function(seed: u64, trials: usize, function: impl Fn(&[f64]) -> f64) -> Importance {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut parameters = vec![Binned::new(); 5];
        let mut scores = Vec::new();
        for _ in 0..trials {
            let point: Vec<f64> = (0..5).map(|_| random.random()).collect();
            for (bins, value) in parameters.iter_mut().zip(&point) {
                bins.push((value * 32.0) as u8);
            }
            scores.push(function(&point));
        }
        importance(&parameters, &scores)
    }

    #[test]
    fn known_weights_come_out_in_their_order_and_size() {
        for seed in 0..10 {
            let found = of_function(seed, 150, |x| 2.0 * x[0] + 8.0 * x[2] + x[3] + 4.0 * x[4]);
            let shares = &found.shares;
            assert!(
                [1, 3, 0, 4, 2].map(|at| shares[at]).is_sorted(),
                "{shares:?}"
            );
            assert!((shares[2] - 64.0 / 85.0).abs() < 0.1, "{shares:?}");
            assert!(found.explained > 0.9);
        }
    }

    #[test]
    fn a_valley_and_an_interaction_count_although_neither_has_a_slope() {
        let found = of_function(0, 400, |x| {
            (x[1] - 0.5).powi(2) + (x[3] - 0.5) * (x[4] - 0.5)
        });
        let shares = &found.shares;
        assert!([1, 3, 4].iter().all(|at| shares[*at] > 0.2), "{shares:?}");
        assert!(shares[0] + shares[2] < 0.05, "{shares:?}");
    }

    #[test]
    fn noise_is_not_explained() {
        let found = of_function(0, 100, |x| (x[0] * 1e6).fract());
        assert!(found.explained < 0.1);
    }
}
