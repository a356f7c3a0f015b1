//! A board's searches, trial by trial.

use indexmap::IndexMap;
use sweepr_spec::file::Better;
use sweepr_spec::job::JobState;

use super::types::Board;
use crate::stats::Summary;

pub struct Search {
    /// The parameters that tell it from the stage's other searches.
    pub parameters: Vec<String>,
    /// By their numbers.
    pub trials: Vec<SearchTrial>,
    /// An index into the trials.
    pub winner: Option<usize>,
}

pub struct SearchTrial {
    pub number: i64,
    pub setting: usize,
    /// The mean over its seeds, once all have one. For a pruned trial, at the step where it was stopped.
    pub score: Option<f64>,
    pub stopped_at: Option<f64>,
    /// Of the finished trials up to this one.
    pub best_so_far: Option<f64>,
}

impl Board {
    pub fn objective(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.is_objective)
    }

    /// A pruned job may have gone on for a step or two, but it was judged by its score.
    pub fn show_scores_of_pruned(&mut self) {
        let Some(objective) = self.objective() else {
            return;
        };
        for job in self
            .jobs
            .iter_mut()
            .filter(|job| job.state == JobState::Pruned)
        {
            let score = job.trial.as_ref().and_then(|trial| trial.score);
            if let Some(own) = job.values.iter_mut().find(|own| own.column == objective) {
                own.value = score.or(own.value);
            }
        }
    }

    /// Empty until some job has reported the objective.
    pub fn searches(&self) -> Vec<Search> {
        let Some(better) = self
            .objective()
            .and_then(|column| self.columns[column].better)
        else {
            return Vec::new();
        };
        let mut by_search: IndexMap<&str, Vec<SearchTrial>> = IndexMap::new();
        for setting in 0..self.settings.len() {
            if let Some(trial) = &self.first_job(setting).trial {
                let trials = by_search.entry(&trial.search).or_default();
                trials.push(self.trial(setting, trial.number));
            }
        }
        let mut parameters = self.parameters.clone();
        parameters.retain(|name| {
            let value = |trial: &SearchTrial| self.first_job(trial.setting).params.get(name);
            let mut pairs = by_search.values().flat_map(|trials| trials.windows(2));
            pairs.all(|pair| value(&pair[0]) == value(&pair[1]))
        });
        let searches = by_search.into_values();
        searches
            .map(|trials| Search::new(parameters.clone(), trials, better))
            .collect()
    }

    fn trial(&self, setting: usize, number: i64) -> SearchTrial {
        let mut scores = Vec::new();
        let mut stopped_at = None;
        let mut is_finished = true;
        for job in self.settings[setting]
            .jobs
            .iter()
            .map(|job| &self.jobs[*job])
        {
            let score = job.trial.as_ref().and_then(|trial| trial.score);
            stopped_at = stopped_at.or(job.trial.as_ref().and_then(|trial| trial.stopped_at));
            is_finished &= job.state == JobState::Succeeded && score.is_some_and(f64::is_finite);
            scores.extend(score);
        }
        let has_score = is_finished || stopped_at.is_some();
        SearchTrial {
            number,
            setting,
            score: Summary::of(scores).mean.filter(|_| has_score),
            stopped_at,
            best_so_far: None,
        }
    }
}

impl Search {
    fn new(parameters: Vec<String>, mut trials: Vec<SearchTrial>, better: Better) -> Self {
        trials.sort_by_key(|trial| trial.number);
        let mut winner = None;
        let mut best = None;
        for (index, trial) in trials.iter_mut().enumerate() {
            if let (Some(score), None) = (trial.score, trial.stopped_at)
                && best.is_none_or(|best| better.prefers(score, best))
            {
                best = Some(score);
                winner = Some(index);
            }
            trial.best_so_far = best;
        }
        Self {
            parameters,
            trials,
            winner,
        }
    }
}
