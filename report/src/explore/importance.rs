//! Which parameters matter, and how far that can be trusted.

use indexmap::IndexMap;
use sweepr_search::Binned;
use sweepr_spec::file::Better;
use sweepr_spec::text::{count, list_some};

use super::axis::{AxisScale, ParameterAxis, Sample};
use crate::stats::Summary;

const BINS: usize = 32;
const MOST_SETTINGS: usize = 1000;
const MOST_PARAMETERS: usize = 50;
const FEWEST_SETTINGS: usize = 4;
/// With fewer settings than this for each parameter, there is a warning.
const ENOUGH_FOR_EACH: usize = 10;
/// In interquartile ranges beyond a quartile.
const FENCE: f64 = 3.0;

#[derive(Debug, Clone, Default)]
pub struct Importance {
    /// The most important first. Parameters that always change together have one entry.
    pub shares: Vec<(Vec<String>, f64)>,
    /// The method, and what was done to the values.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Importance {
    pub fn new(parameters: &[String], samples: &[Sample<'_>], better: Option<Better>) -> Self {
        let mut found = Self::default();
        let samples = found.usable(samples, better);
        let mut scores: Vec<f64> = samples
            .iter()
            .filter_map(|sample| sample.summary.mean)
            .collect();
        if scores.len() < FEWEST_SETTINGS {
            found.warnings.push(format!(
                "It takes at least {FEWEST_SETTINGS} settings with a result to tell which parameters matter."
            ));
            return found;
        }
        if scores.iter().all(|score| *score == scores[0]) {
            found
                .warnings
                .push("The metric is the same for every setting.".to_owned());
            return found;
        }
        found.tame(&mut scores);

        let groups = found.binned(parameters, &samples, &scores);
        let (names, binned): (Vec<Vec<String>>, Vec<Binned>) = groups.into_iter().unzip();
        let fitted = sweepr_search::importance(&binned, &scores);
        let explained = 100.0 * fitted.explained;
        found.notes.insert(0, format!(
            "Each parameter's share of the change when its values are shuffled, in boosted trees that were fitted to the \
             means of {}. The trees predict {explained:.0}% of the variance in settings that they were not fitted to.",
            count(scores.len(), "setting")
        ));
        if scores.len() < ENOUGH_FOR_EACH * names.len().max(2) {
            found.warnings.push(format!(
                "Few trials: {} for {}. The order may change with more; aim for {}.",
                count(scores.len(), "setting"),
                count(names.len(), "parameter"),
                ENOUGH_FOR_EACH * names.len().max(2)
            ));
        } else if explained < 50.0 {
            found.warnings.push(
                "Most of the variance is unexplained, so these shares may be noise.".to_owned(),
            );
        }
        found.shares = names.into_iter().zip(fitted.shares).collect();
        found.shares.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        found
    }

    /// A parameter that makes training diverge matters, so such a seed counts as the worst.
    fn usable<'a>(&mut self, all: &[Sample<'a>], better: Option<Better>) -> Vec<Sample<'a>> {
        let finite = all.iter().filter_map(|sample| sample.summary.mean);
        let worst = match better {
            Some(Better::Higher) => finite.reduce(f64::min),
            Some(Better::Lower) => finite.reduce(f64::max),
            None => None,
        };
        let mut samples = Vec::new();
        let mut diverged = 0;
        for sample in all {
            let own = sample.summary;
            diverged += own.diverged;
            let share = own.diverged as f64 / (own.n + own.diverged) as f64;
            let mean = match (own.mean, worst) {
                (Some(mean), Some(worst)) if own.diverged > 0 => {
                    Some(mean + share * (worst - mean))
                }
                (mean, worst) => mean.or(worst),
            };
            if mean.is_some() {
                let summary = Summary { mean, ..own };
                samples.push(Sample { summary, ..*sample });
            }
        }
        if diverged > 0 {
            let fate = if worst.is_some() {
                "Counted as the worst"
            } else {
                "Left out"
            };
            self.notes.push(format!(
                "{fate}: {} that diverged.",
                count(diverged, "seed")
            ));
        }
        // The answer must not depend on the order in which they came. Nor may a sample follow a grid's stride.
        samples.sort_by_cached_key(|sample| {
            let mut params = sample.params.clone();
            params.retain(|name, value| name != sweepr_spec::value::SEED && !value.is_null());
            sweepr_spec::ids::Digest::of(sweepr_spec::value::canonical_params(&params))
        });
        if samples.len() > MOST_SETTINGS {
            self.notes
                .push(format!("They are a random sample of {}.", samples.len()));
            samples.truncate(MOST_SETTINGS);
        }
        samples
    }

    /// One loss of a million would otherwise be all that there is to explain.
    fn tame(&mut self, scores: &mut [f64]) {
        let mut sorted = scores.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (low, high) = (sorted[sorted.len() / 4], sorted[sorted.len() * 3 / 4]);
        let reach = FENCE * (high - low);
        let mut clipped = 0;
        for score in scores.iter_mut().filter(|_| reach > 0.0) {
            let within = score.clamp(low - reach, high + reach);
            clipped += usize::from(within != *score);
            *score = within;
        }
        if clipped > 0 {
            self.notes.push(format!(
                "Clipped to {FENCE} interquartile ranges beyond the quartiles: {}.",
                count(clipped, "outlier")
            ));
        }
        let largest = scores
            .iter()
            .fold(f64::MIN_POSITIVE, |most, score| score.abs().max(most));
        for score in scores {
            *score /= largest;
        }
    }

    fn binned(
        &mut self,
        parameters: &[String],
        samples: &[Sample<'_>],
        scores: &[f64],
    ) -> Vec<(Vec<String>, Binned)> {
        // By how they divide the settings.
        let mut groups: IndexMap<Vec<usize>, (Vec<String>, Binned)> = IndexMap::new();
        let mut left_out = Vec::new();
        for name in parameters {
            let axis = ParameterAxis::new(name, samples.iter().map(|sample| sample.params));
            let values = axis.values.len();
            if values < 2 {
                continue;
            }
            // A name of its own for each setting would explain everything.
            let is_a_name =
                axis.scale == AxisScale::Categories && values > 12.max(samples.len() / 2);
            if is_a_name || groups.len() == MOST_PARAMETERS {
                left_out.push(name);
                continue;
            }
            let indexes: Vec<usize> = samples
                .iter()
                .filter_map(|sample| axis.index_of(sample.params))
                .collect();
            let ranks = match axis.scale {
                AxisScale::Categories => ranks_by_mean(&indexes, values, scores),
                _ => (0..values).collect(),
            };
            let bins = indexes
                .iter()
                .map(|index| (ranks[*index] * BINS / values) as u8)
                .collect();
            // Drawn numbers all differ, so there only their order tells two parameters apart.
            let key = if values < samples.len() {
                by_first_appearance(&indexes)
            } else {
                indexes
            };
            groups
                .entry(key)
                .or_insert((Vec::new(), bins))
                .0
                .push(name.clone());
        }
        if !left_out.is_empty() {
            self.notes
                .push(format!("Not weighed: {}.", list_some(left_out)));
        }
        groups.into_values().collect()
    }
}

/// Categories have no order of their own, and that of their means gives the best splits.
fn ranks_by_mean(indexes: &[usize], categories: usize, scores: &[f64]) -> Vec<usize> {
    let mut sums = vec![0.0; categories];
    let mut counts = vec![0.0; categories];
    for (index, score) in indexes.iter().zip(scores) {
        sums[*index] += score;
        counts[*index] += 1.0;
    }
    let mut order: Vec<usize> = (0..categories).collect();
    order.sort_by(|a, b| (sums[*a] / counts[*a]).total_cmp(&(sums[*b] / counts[*b])));
    let mut ranks = vec![0; categories];
    for (rank, category) in order.into_iter().enumerate() {
        ranks[category] = rank;
    }
    ranks
}

fn by_first_appearance(indexes: &[usize]) -> Vec<usize> {
    let mut seen = indexmap::IndexSet::new();
    indexes
        .iter()
        .map(|index| seen.insert_full(index).0)
        .collect()
}
