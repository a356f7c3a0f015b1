//! The settings as the scatter plots and the parallel coordinates get them. `assets/explore.js` has the same types.

use std::collections::HashMap;

use serde::Serialize;
use sweepr_report::board::Ranking;
use sweepr_report::explore::{AxisScale, ParameterAxis};
use sweepr_spec::file::Better;
use sweepr_spec::job_filter::{JobFilter, Operator, quote_name, quote_value};
use sweepr_spec::text::count;

use crate::results::Results;

/// More make the plots slow, and show no more.
const MOST_DRAWN: usize = 2000;
/// Of those, so many are the first of the leaderboard.
const BEST_KEPT: usize = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    axes: Vec<Axis>,
    metric: Axis,
    is_lower_better: bool,
    /// The filter's terms and words, each with the name that it is about.
    terms: Vec<(String, String)>,
    settings: Vec<Setting>,
    #[serde(skip)]
    in_all: usize,
    #[serde(skip)]
    diverged: usize,
}

#[derive(Serialize)]
struct Axis {
    name: String,
    /// As a filter writes it.
    quoted: String,
    scale: AxisScale,
    /// Each as it is shown, and as a filter writes it.
    categories: Vec<(String, String)>,
    /// What the filter keeps of it. Empty if it says nothing of this axis.
    brushed: Vec<(Option<f64>, Option<f64>)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Setting {
    key: String,
    name: String,
    /// On each axis.
    at: Vec<Option<f64>>,
    /// `None` if it diverged.
    mean: Option<f64>,
    sd: Option<f64>,
    text: String,
    is_result: bool,
    /// Some of its seeds have, or all.
    has_diverged: bool,
    is_selected: bool,
    is_picked: bool,
}

impl Settings {
    pub fn new(
        results: &Results,
        ranking: &Ranking<'_>,
        column: usize,
        parameters: &[String],
    ) -> Self {
        let board = results.board();
        let firsts = || (0..board.settings.len()).map(|setting| &board.first_job(setting).params);
        let axes: Vec<ParameterAxis> = parameters
            .iter()
            .map(|name| ParameterAxis::new(name, firsts()))
            .collect();
        let rank_of: HashMap<usize, usize> = ranking
            .rows
            .iter()
            .map(|row| row.setting)
            .zip(0..)
            .collect();

        let mut drawn: Vec<usize> = (0..board.settings.len()).collect();
        // A key is a hash, so its order gives a random sample that stays the same.
        drawn.sort_by_key(|setting| {
            let is_first = rank_of.get(setting).is_some_and(|rank| *rank < BEST_KEPT);
            (!is_first, &board.settings[*setting].key)
        });
        drawn.truncate(MOST_DRAWN);
        drawn.sort_unstable();

        let mut settings = Vec::new();
        for setting in drawn {
            let row = rank_of.get(&setting).map(|rank| &ranking.rows[*rank]);
            let jobs = row.map_or(&board.settings[setting].jobs, |row| &row.jobs);
            let reading = board.read(jobs, column);
            let Some(mean) = reading.value() else {
                continue;
            };
            settings.push(Setting {
                key: board.settings[setting].key.clone(),
                name: board.describe(jobs[0], parameters),
                at: axes
                    .iter()
                    .map(|axis| axis.position(&board.jobs[jobs[0]].params))
                    .collect(),
                mean: Some(mean).filter(|mean| mean.is_finite()),
                sd: reading.summary.sd,
                text: reading.text(),
                is_result: reading.unfinished.is_none(),
                has_diverged: reading.lost.is_some(),
                is_selected: row.is_some(),
                is_picked: results.is_picked(setting),
            });
        }
        let filter = &results.filter;
        let mut terms: Vec<(String, String)> = filter
            .terms
            .iter()
            .map(|term| (term.name.clone(), term.text.clone()))
            .collect();
        terms.extend(
            filter
                .words
                .iter()
                .map(|word| (String::new(), quote_name(word))),
        );
        let metric = ParameterAxis {
            name: board.columns[column].name.clone(),
            scale: scale_of_metric(&settings),
            values: Vec::new(),
        };
        Self {
            axes: axes.iter().map(|axis| Axis::new(axis, filter)).collect(),
            metric: Axis::new(&metric, filter),
            is_lower_better: board.columns[column].better == Some(Better::Lower),
            terms,
            in_all: board.settings.len(),
            diverged: settings
                .iter()
                .filter(|setting| setting.has_diverged)
                .count(),
            settings,
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.in_all > MOST_DRAWN {
            notes.push(format!(
                "Drawn are the first {BEST_KEPT} of the leaderboard and a random sample, {MOST_DRAWN} of {} settings.",
                self.in_all
            ));
        }
        if self.settings.iter().any(|setting| !setting.is_result) {
            notes.push(
                "A hollow point is no result: its jobs are running, or were pruned or failed."
                    .to_owned(),
            );
        }
        if self.diverged > 0 {
            notes.push(format!(
                "A triangle has seeds that diverged, and lies at the edge if all did: {}.",
                count(self.diverged, "setting")
            ));
        }
        notes
    }
}

/// A few losses that are a hundred times the usual would flatten the rest.
fn scale_of_metric(settings: &[Setting]) -> AxisScale {
    let mut means: Vec<f64> = settings.iter().filter_map(|setting| setting.mean).collect();
    means.sort_by(f64::total_cmp);
    match means[..] {
        [least, .., most] if least > 0.0 && most > 50.0 * means[means.len() / 2] => AxisScale::Log,
        _ => AxisScale::Linear,
    }
}

impl Axis {
    fn new(axis: &ParameterAxis, filter: &JobFilter) -> Self {
        let terms: Vec<_> = filter
            .terms
            .iter()
            .filter(|term| term.name == axis.name)
            .collect();
        let mut brushed = Vec::new();
        if axis.scale == AxisScale::Categories {
            for (index, value) in axis.values.iter().enumerate() {
                if !terms.is_empty() && terms.iter().all(|term| term.holds(Some(value))) {
                    brushed.push((Some(index as f64 - 0.3), Some(index as f64 + 0.3)));
                }
            }
        } else if terms.iter().any(|term| term.operator.is_order()) {
            let bounds = |operators: [Operator; 2]| {
                let own = terms
                    .iter()
                    .filter(move |term| operators.contains(&term.operator));
                own.filter_map(|term| term.bound())
            };
            let least = bounds([Operator::Greater, Operator::AtLeast]).reduce(f64::max);
            brushed.push((
                least,
                bounds([Operator::Less, Operator::AtMost]).reduce(f64::min),
            ));
        }
        Self {
            name: axis.name.clone(),
            quoted: quote_name(&axis.name),
            scale: axis.scale,
            categories: axis
                .categories()
                .into_iter()
                .zip(axis.values.iter().map(quote_value))
                .collect(),
            brushed,
        }
    }
}
