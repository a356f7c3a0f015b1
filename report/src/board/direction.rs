//! Which metrics matter most, and which way is better: as the sweep file says, or else by their names.

use std::collections::HashSet;

use sweepr_spec::file::{At, Better, SweepFile};
use sweepr_spec::metrics::Labels;

use super::types::Column;

const LOWER: &[&str] = &[
    "loss",
    "err",
    "error",
    "ppl",
    "perplexity",
    "mse",
    "mae",
    "rmse",
    "mape",
    "nll",
    "wer",
    "cer",
    "fid",
    "fpr",
    "regret",
    "bpc",
    "bpb",
    "ece",
];
const HIGHER: &[&str] = &[
    "acc",
    "accuracy",
    "f1",
    "auc",
    "auroc",
    "aupr",
    "auprc",
    "precision",
    "recall",
    "bleu",
    "rouge",
    "reward",
    "return",
    "map",
    "iou",
    "miou",
    "dice",
    "r2",
    "psnr",
    "ssim",
    "success",
    "top1",
    "top5",
    "ndcg",
    "mrr",
];
const VALIDATION: &[&str] = &["val", "valid", "validation", "dev", "eval"];

/// What the file says of the board's stages.
#[derive(Default)]
pub struct Preferences {
    /// The objectives come first.
    declared: Vec<Declared>,
}

struct Declared {
    metric: String,
    labels: Labels,
    better: Option<Better>,
    at: Option<At>,
    is_objective: bool,
}

impl Preferences {
    pub fn new(file: Option<&SweepFile>, stages: &HashSet<&str>) -> Self {
        let Some(file) = file else {
            return Self::default();
        };
        let mut declared = Vec::new();
        for stage in &file.stages {
            if let Some(objective) = &stage.block.objective
                && stages.contains(stage.name.as_str())
            {
                declared.push(Declared {
                    metric: objective.metric.clone(),
                    labels: objective.labels.clone(),
                    better: Some(objective.better),
                    at: Some(objective.at.clone()),
                    is_objective: true,
                });
            }
        }
        for table in &file.tables {
            let is_own = table
                .stages
                .iter()
                .any(|name| stages.contains(name.as_str()));
            // Whether a ratio is better high or low says nothing of the metric.
            if (!is_own && !table.stages.is_empty()) || table.relative_to.is_some() {
                continue;
            }
            for metric in &table.metrics {
                declared.push(Declared {
                    metric: metric.name.clone(),
                    labels: Labels::new(),
                    better: metric.better.or(table.better),
                    at: metric.at.clone().or(table.at.clone()),
                    is_objective: false,
                });
            }
        }
        Self { declared }
    }

    fn about(&self, column: &Column) -> impl Iterator<Item = &Declared> {
        self.declared.iter().filter(|declared| {
            let mut labels = declared.labels.iter();
            declared.metric == column.metric
                && labels.all(|(name, text)| column.labels.get(name) == Some(text))
        })
    }

    /// The column's own `at`, or else that of a table whose step it chooses.
    pub fn step(&self, column: &Column) -> Option<At> {
        if let Some(own) = self.about(column).next() {
            return own.at.clone();
        }
        let mut steps = self
            .declared
            .iter()
            .filter_map(|declared| declared.at.as_ref());
        steps
            .find(|at| at.chooser() == Some(&column.metric))
            .cloned()
    }

    /// Sets each column's direction, and puts the most telling first. Returns the new index of each.
    pub fn arrange(&self, columns: &mut Vec<Column>) -> Vec<usize> {
        let mut ranked = Vec::new();
        for (index, mut column) in columns.drain(..).enumerate() {
            let words = words_of(&column);
            let declared = self.about(&column).find_map(|declared| declared.better);
            let is_objective = self.about(&column).any(|declared| declared.is_objective);
            column.better = declared.or(guess(&words));
            column.is_guessed = declared.is_none() && column.better.is_some();
            column.is_objective = is_objective;

            // Settings are to be chosen on validation data, so that comes before what a table shows.
            let is_validation = words.iter().any(|word| VALIDATION.contains(&word.as_str()));
            let rank = if is_objective {
                0
            } else if is_validation && column.better.is_some() {
                1
            } else if self.about(&column).next().is_some() {
                2
            } else if column.better.is_some() {
                3
            } else {
                4
            };
            // An accuracy says more than a loss, and a bare name more than one with labels.
            let is_loss = column.is_guessed && column.better == Some(Better::Lower);
            ranked.push(((rank, is_loss, column.labels.len(), index), column));
        }
        ranked.sort_by_key(|(key, _)| *key);
        let mut order = vec![0; ranked.len()];
        for ((.., index), column) in ranked {
            order[index] = columns.len();
            columns.push(column);
        }
        order
    }
}

fn words_of(column: &Column) -> Vec<String> {
    let mut words = Vec::new();
    for text in [&column.metric].into_iter().chain(column.labels.values()) {
        let pieces = text.split(|c: char| !c.is_alphanumeric());
        words.extend(pieces.map(str::to_lowercase));
    }
    words
}

/// `None` for a name that points both ways, such as `reward_loss`.
fn guess(words: &[String]) -> Option<Better> {
    let has = |list: &[&str]| {
        words.iter().any(|word| {
            list.contains(&word.as_str())
                || list.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()))
        })
    };
    let is_about_spread = has(&["std", "var", "scale", "weight", "neg"]);
    match (has(HIGHER), has(LOWER)) {
        (true, false) if !is_about_spread => Some(Better::Higher),
        (false, true) if !is_about_spread => Some(Better::Lower),
        _ => None,
    }
}
