//! The best cell of each column or row, and those that a test cannot tell from it.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use sweepr_spec::file::{Better, Bold, TableSpec};

use super::types::{Cell, Mark, Table};
use crate::stats;

pub const SIGNIFICANCE: f64 = 0.05;
/// With fewer, a test tells almost nothing apart, and its silence would pass for a tie.
const FEWEST_PAIRS: usize = 3;

pub const PASSED_OVER: &str =
    "A cell with diverged or failed seeds does not compete with one that has fewer of them.";
const TOO_FEW_SEEDS: &str = "No test is made on fewer than 3 seeds.";
const NO_VARIANCE: &str =
    "No test is made where every seed differs from the best by the same amount.";

/// Cells are compared only with others of the same metric, in the same column or row.
#[derive(PartialEq, Eq, Hash)]
struct Comparison {
    column_or_row: usize,
    metric: String,
}

pub fn mark_best(spec: &TableSpec, table: &mut Table) {
    let mut directions: HashMap<&str, Option<Better>> = HashMap::new();
    for metric in &spec.metrics {
        directions.entry(&metric.name).or_insert(metric.better);
    }
    let direction = |metric: &str| directions.get(metric).copied().flatten().or(spec.better);

    let mut comparisons: IndexMap<Comparison, Vec<&mut Cell>> = IndexMap::new();
    for (row, cells) in table.cells.iter_mut().enumerate() {
        for (column, cell) in cells.iter_mut().enumerate() {
            if cell.summary.mean.is_none() || direction(&cell.metric).is_none() {
                continue;
            }
            let column_or_row = match spec.bold {
                Bold::Column => column,
                Bold::Row => row,
                Bold::None => return,
            };
            let comparison = Comparison {
                column_or_row,
                metric: cell.metric.clone(),
            };
            comparisons.entry(comparison).or_default().push(cell);
        }
    }
    let mut verdict = Verdict::default();
    for (comparison, cells) in comparisons {
        if let Some(better) = direction(&comparison.metric) {
            verdict.compare(better, cells, spec.is_sequential);
        }
    }
    let has_ties = table.all_cells().any(|cell| cell.mark == Mark::Tied);
    table.methods.extend(verdict.methods(has_ties));
}

/// Marks cells that are in no table. Returns the sentences that go under them.
pub fn mark_column(better: Better, cells: &mut [Cell], is_sequential: bool) -> Vec<String> {
    let mut verdict = Verdict::default();
    let measured = cells.iter_mut().filter(|cell| cell.summary.mean.is_some());
    verdict.compare(better, measured.collect(), is_sequential);
    verdict.methods(cells.iter().any(|cell| cell.mark == Mark::Tied))
}

/// What has to be said of some comparisons.
#[derive(Default)]
struct Verdict {
    has_passed_over: bool,
    untested: IndexSet<&'static str>,
}

impl Verdict {
    fn compare(&mut self, better: Better, mut cells: Vec<&mut Cell>, is_sequential: bool) {
        if cells.len() < 2 {
            return;
        }
        if is_sequential {
            ask_for_the_lost_seeds(&mut cells);
        }
        self.has_passed_over |= pass_over_losses(&mut cells);
        if is_sequential {
            mark_sequentially(better, cells);
        } else {
            mark(better, cells, &mut self.untested);
        }
    }

    fn methods(self, has_ties: bool) -> Vec<String> {
        let mut methods = Vec::new();
        if self.has_passed_over {
            methods.push(PASSED_OVER.to_owned());
        }
        // Beside an underlined cell, a plain one would read as significantly worse.
        if has_ties {
            methods.extend(self.untested.into_iter().map(str::to_owned));
        }
        methods
    }
}

/// The seeds that survive are the lucky ones, so their mean must not beat that of a setting that kept them all.
/// Returns whether any cell was taken out.
fn pass_over_losses(cells: &mut Vec<&mut Cell>) -> bool {
    let share = |cell: &Cell| cell.lost as f64 / cell.seeds.len() as f64;
    let least = cells.iter().map(|cell| share(cell)).fold(1.0, f64::min);
    let before = cells.len();
    cells.retain(|cell| share(cell) == least);
    cells.len() < before
}

/// A cell that was decided early must not win only because it never met a seed that the others lost.
fn ask_for_the_lost_seeds(cells: &mut [&mut Cell]) {
    let with_losses = cells.iter().filter(|cell| cell.lost > 0);
    let most = with_losses.map(|cell| cell.seeds.len()).max().unwrap_or(0);
    for cell in cells {
        cell.is_undecided = cell.seeds.len() < most;
    }
}

/// The first with the best mean.
fn best_cell<'c>(better: Better, cells: &'c [&mut Cell]) -> Option<&'c Cell> {
    let mut best: Option<(&Cell, f64)> = None;
    for cell in cells {
        if let Some(mean) = cell.summary.mean
            && best.is_none_or(|(_, so_far)| better.prefers(mean, so_far))
        {
            best = Some((cell, mean));
        }
    }
    best.map(|(cell, _)| cell)
}

/// A t-test after each new seed would sooner or later find a difference that is not there. This test may be repeated.
fn mark_sequentially(better: Better, mut cells: Vec<&mut Cell>) {
    let Some(best) = best_cell(better, &cells) else {
        return;
    };
    let best_mean = best.summary.mean;
    let best_by_seed: HashMap<_, _> = best.seeds.iter().copied().collect();
    // Any cell might have come out as the best, so every ordered pair counts as a test.
    let tests = (cells.len() * (cells.len() - 1)) as f64;
    let mut best_cells = 0;
    let mut is_any_open = false;
    for cell in &mut cells {
        if cell.summary.mean == best_mean {
            cell.mark = Mark::Best;
            best_cells += 1;
            continue;
        }
        // Seeds are added in their order.
        cell.seeds.sort_by_key(|(seed, _)| *seed);
        let mut leads = differences(cell, &best_by_seed);
        if better == Better::Higher {
            for lead in &mut leads {
                *lead = -*lead;
            }
        }
        if leads.len() >= FEWEST_PAIRS {
            cell.p_value = Some((tests / sweepr_search::evidence(&leads)).min(1.0));
        }
        if cell.p_value.is_none_or(|p_value| p_value > SIGNIFICANCE) {
            cell.mark = Mark::Tied;
            cell.is_undecided = true;
            is_any_open = true;
        }
    }
    for cell in cells.into_iter().filter(|cell| cell.mark == Mark::Best) {
        cell.is_undecided |= is_any_open || best_cells > 1;
    }
}

/// `untested` gets the reasons for which cells had no test.
fn mark(better: Better, cells: Vec<&mut Cell>, untested: &mut IndexSet<&str>) {
    let Some(best) = best_cell(better, &cells) else {
        return;
    };
    let best_mean = best.summary.mean;
    let best_by_seed: HashMap<_, _> = best.seeds.iter().copied().collect();

    let mut tested = Vec::new();
    for cell in cells {
        if cell.summary.mean == best_mean {
            cell.mark = Mark::Best;
            continue;
        }
        let differences = differences(cell, &best_by_seed);
        if differences.len() < FEWEST_PAIRS {
            untested.insert(TOO_FEW_SEEDS);
        } else if let Some(p_value) = stats::paired_p_value(differences) {
            tested.push((cell, p_value));
        } else {
            untested.insert(NO_VARIANCE);
        }
    }
    let p_values: Vec<f64> = tested.iter().map(|(_, p_value)| *p_value).collect();
    for ((cell, _), corrected) in tested.into_iter().zip(stats::holm(&p_values)) {
        cell.p_value = Some(corrected);
        if corrected >= SIGNIFICANCE {
            cell.mark = Mark::Tied;
        }
    }
}

/// For the seeds that have a finite value in both cells.
fn differences(cell: &Cell, best_by_seed: &HashMap<Option<i64>, Option<f64>>) -> Vec<f64> {
    let mut differences = Vec::new();
    for (seed, value) in &cell.seeds {
        if let Some(value) = value
            && let Some(Some(best)) = best_by_seed.get(seed)
            && (value - best).is_finite()
        {
            differences.push(value - best);
        }
    }
    differences
}
