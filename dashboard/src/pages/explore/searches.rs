//! A search's trials, its best so far and its winner.

use serde::Serialize;
use sweepr_coordinator::Result;
use sweepr_report::board::{Search, SearchTrial};
use sweepr_spec::text::count;

use crate::format::number;
use crate::results::Results;

const MOST_SHOWN: usize = 24;

pub struct SearchCard {
    /// What tells it from the stage's other searches.
    pub name: String,
    /// "30 trials, 12 pruned"
    pub counts: String,
    pub winner: Option<Winner>,
    /// Its [`Plot`], as JSON.
    pub plot: String,
}

pub struct Winner {
    pub key: String,
    /// "trial 7: lr=0.01, with val_acc 0.91"
    pub text: String,
    /// No trial is still to come or to end.
    pub is_final: bool,
}

/// `assets/search.js` has the same types.
#[derive(Serialize)]
struct Plot<'a> {
    metric: &'a str,
    trials: Vec<Trial>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trial {
    number: i64,
    key: String,
    name: String,
    score: Option<f64>,
    stopped_at: Option<f64>,
    best_so_far: Option<f64>,
    is_winner: bool,
    is_picked: bool,
}

impl SearchCard {
    pub fn all(results: &Results, is_growing: bool) -> Result<Vec<Self>> {
        let board = results.board();
        let Some(objective) = board.objective() else {
            return Ok(Vec::new());
        };
        let metric = &board.columns[objective].name;
        let searches = board.searches();
        searches
            .iter()
            .take(MOST_SHOWN)
            .map(|search| Self::new(results, search, metric, is_growing))
            .collect()
    }

    fn new(results: &Results, search: &Search, metric: &str, is_growing: bool) -> Result<Self> {
        let board = results.board();
        let mut searched = board.parameters.clone();
        searched.retain(|name| !search.parameters.contains(name));
        let first_job = |trial: &SearchTrial| board.settings[trial.setting].jobs[0];
        let mut trials = Vec::new();
        for (index, trial) in search.trials.iter().enumerate() {
            trials.push(Trial {
                number: trial.number,
                key: board.settings[trial.setting].key.clone(),
                name: board.describe(first_job(trial), &searched),
                score: trial.score,
                stopped_at: trial.stopped_at,
                best_so_far: trial.best_so_far,
                is_winner: search.winner == Some(index),
                is_picked: results.is_picked(trial.setting),
            });
        }
        let winner = trials
            .iter()
            .find(|trial| trial.is_winner)
            .map(|trial| Winner {
                key: trial.key.clone(),
                text: format!(
                    "trial {}: {}, with {metric} {}",
                    trial.number,
                    trial.name,
                    number(&trial.score.unwrap_or(f64::NAN))
                ),
                is_final: !is_growing && !board.jobs.iter().any(|job| job.state.is_pending()),
            });
        let mut counts = count(trials.len(), "trial");
        let pruned = trials
            .iter()
            .filter(|trial| trial.stopped_at.is_some())
            .count();
        let unscored = trials
            .iter()
            .filter(|trial| trial.stopped_at.is_none() && trial.score.is_none())
            .count();
        for (trials, words) in [(pruned, "pruned"), (unscored, "without a score")] {
            if trials > 0 {
                counts += &format!(", {trials} {words}");
            }
        }
        let name = search
            .trials
            .first()
            .map(|trial| board.describe(first_job(trial), &search.parameters));
        Ok(Self {
            name: name.unwrap_or_default(),
            counts,
            winner,
            plot: serde_json::to_string(&Plot { metric, trials })?,
        })
    }
}
