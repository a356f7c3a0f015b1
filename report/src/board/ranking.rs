//! A board's rows: filtered, sorted, and with the best marked.

use std::cmp::Ordering;

use indexmap::IndexSet;
use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::Better;
use sweepr_spec::job::JobState;
use sweepr_spec::job_filter::{JobFilter, Term};
use sweepr_spec::text::count;
use sweepr_spec::value::SEED;
use sweepr_spec::{SpecError, Value};

use super::field::Field;
use super::types::{Board, Job};
use crate::explore::compare_values;
use crate::table::{Cell, Mark, PASSED_OVER, mark_column};

/// Corrected for dozens of comparisons, a test on a few seeds would tell nothing from the best, however far behind.
const CONTENDERS: usize = 10;

const LACKS_SEEDS: &str =
    "A setting whose seeds ended without a value does not compete with one that has more of them.";

/// What a row is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Setting,
    Job,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub setting: usize,
    /// Those that the filter lets through, as indexes into the board's. There is at least one.
    pub jobs: Vec<usize>,
    pub mark: Mark,
}

pub struct Ranking<'a> {
    pub board: &'a Board,
    pub unit: Unit,
    pub rows: Vec<Row>,
    /// What they are sorted by, and whether the greatest comes first.
    pub order: Option<(Field, bool)>,
    /// The column that the marks are about.
    pub focus: Option<usize>,
    /// The filter's terms such as `lr<1e-3`, which put a bound on a parameter.
    pub(super) bounds: Vec<Term>,
    /// About the filter.
    pub warnings: Vec<String>,
    /// How the marks came about.
    methods: Vec<String>,
    /// Some rows were too far behind to be tested.
    pub has_outsiders: bool,
}

impl<'a> Ranking<'a> {
    /// A metric is held against a row's mean, so that no seed is dropped for its outcome. All else picks jobs.
    pub fn new(board: &'a Board, filter: &JobFilter, unit: Unit) -> Result<Self, SpecError> {
        let mut on_jobs = Vec::new();
        let mut on_metrics = Vec::new();
        let mut warnings = Vec::new();
        for term in &filter.terms {
            match board.field(&term.name)? {
                Field::Metric(column) => {
                    check_numbers(term)?;
                    on_metrics.push((column, term));
                }
                field => {
                    warnings.extend(stray_value(board, &field, term));
                    on_jobs.push((field, term));
                }
            }
        }
        let mut bounds = Vec::new();
        for (field, term) in &on_jobs {
            if matches!(field, Field::Parameter(_)) && term.operator.is_order() {
                bounds.push((*term).clone());
            }
        }
        let is_kept = |job: &Job| {
            on_jobs.iter().all(|(field, term)| holds(field, term, job))
                && filter.words.iter().all(|word| has_word(job, word))
        };

        let mut rows = Vec::new();
        let mut add = |setting: usize, mut jobs: Vec<usize>| {
            jobs.retain(|job| is_kept(&board.jobs[*job]));
            let passes = |(column, term): &(usize, &Term)| {
                let reading = board.read(&jobs, *column);
                // One seed is enough for `loss=nan`.
                let lost = reading.lost.filter(|_| term.names_nan());
                term.holds_for_number(lost.or(reading.value()))
            };
            if !jobs.is_empty() && on_metrics.iter().all(passes) {
                rows.push(Row {
                    setting,
                    jobs,
                    mark: Mark::None,
                });
            }
        };
        if unit == Unit::Job {
            for (index, job) in board.jobs.iter().enumerate() {
                add(job.setting, vec![index]);
            }
        } else {
            for (index, setting) in board.settings.iter().enumerate() {
                add(index, setting.jobs.clone());
            }
            warnings.extend(note_on_left_out(board, &rows));
        }
        Ok(Self {
            board,
            unit,
            rows,
            bounds,
            order: None,
            focus: (!board.columns.is_empty()).then_some(0),
            warnings,
            methods: Vec::new(),
            has_outsiders: false,
        })
    }

    /// Sorts by the named field, or by the first column, and marks the best setting. Unless `descending` says otherwise,
    /// a metric's best and anything else's least come first.
    pub fn rank(&mut self, sort: &str, descending: Option<bool>) -> Result<(), SpecError> {
        let board = self.board;
        let field = match sort {
            "" if board.columns.is_empty() => return Ok(()),
            "" => Field::Metric(0),
            name => board.field(name)?,
        };
        let mut is_descending = false;
        if let Field::Metric(column) = field {
            self.focus = Some(column);
            is_descending = board.columns[column].better != Some(Better::Lower);
        }
        let is_descending = descending.unwrap_or(is_descending);
        self.sort(&field, is_descending);
        self.order = Some((field, is_descending));
        if self.unit == Unit::Setting {
            self.mark_best();
        }
        Ok(())
    }

    /// Rows without a value come last either way, and before them those without a result.
    fn sort(&mut self, field: &Field, is_descending: bool) {
        let board = self.board;
        let key_of = |row: &Row| match field {
            Field::Metric(column) => {
                let reading = board.read(&row.jobs, *column);
                match reading.value() {
                    Some(mean) if mean.is_finite() => {
                        (u8::from(reading.unfinished.is_some()), Value::from(mean))
                    }
                    Some(_) => (2, Value::Null),
                    None => (3, Value::Null),
                }
            }
            _ => match field.of(&board.jobs[row.jobs[0]]) {
                Some(value) if !value.is_null() => (0, value),
                _ => (3, Value::Null),
            },
        };
        let mut keyed: Vec<_> = self.rows.drain(..).map(|row| (key_of(&row), row)).collect();
        keyed.sort_by(|((tier, value), _), ((other_tier, other), _)| {
            let order = compare_values(value, other);
            let order = if is_descending {
                order.reverse()
            } else {
                order
            };
            tier.cmp(other_tier).then(order)
        });
        self.rows = keyed.into_iter().map(|(_, row)| row).collect();
    }

    /// By each parameter in turn, and then by the seed.
    pub fn sort_by_parameters(&mut self, is_descending: bool) {
        let board = self.board;
        self.rows.sort_by(|a, b| {
            let [a, b] = [a, b].map(|row| &board.jobs[row.jobs[0]].params);
            for name in board.parameters.iter().map(String::as_str).chain([SEED]) {
                let [a, b] = [a, b].map(|params| params.get(name).unwrap_or(&Value::Null));
                match compare_values(a, b) {
                    Ordering::Equal => {}
                    order if is_descending => return order.reverse(),
                    order => return order,
                }
            }
            Ordering::Equal
        });
    }

    /// By the rules of a table's column. Nothing is marked if it is not known which way is better.
    fn mark_best(&mut self) {
        let board = self.board;
        let Some(column) = self.focus else {
            return;
        };
        let Some(better) = board.columns[column].better else {
            return;
        };
        let cells = self.rows.iter().map(|row| board.cell(&row.jobs, column));
        let mut cells: Vec<Cell> = cells.collect();
        self.has_outsiders = keep_contenders(&mut cells, better);
        self.methods = mark_column(better, &mut cells, board.is_sequential);
        for (row, cell) in self.rows.iter_mut().zip(cells) {
            row.mark = cell.mark;
        }
    }

    /// "*: the highest val_acc. …", given what the two marks look like.
    pub fn notes_on_marks(&self, best: &str, tied: &str) -> Vec<String> {
        let Some(column) = self.focus.map(|column| &self.board.columns[column]) else {
            return Vec::new();
        };
        let has = |mark: Mark| self.rows.iter().any(|row| row.mark == mark);
        let Some(better) = column.better.filter(|_| has(Mark::Best)) else {
            return Vec::new();
        };
        let guess = if column.is_guessed {
            ", which is the best going by its name"
        } else {
            ""
        };
        let mut notes = vec![format!(
            "{best}: the {} {}{guess}.",
            better.superlative(),
            column.name
        )];
        if has(Mark::Tied) && self.board.is_sequential {
            notes.push(format!(
                "{tied}: not told from it by a test that allows for added seeds."
            ));
        } else if has(Mark::Tied) {
            notes.push(format!(
                "{tied}: not significantly worse (t-test paired by seed, Holm-corrected, at 0.05)."
            ));
        }
        if self.has_outsiders && has(Mark::Tied) {
            notes.push(format!("Only the {CONTENDERS} best are tested."));
        }
        for method in &self.methods {
            notes.push(
                if method == PASSED_OVER {
                    LACKS_SEEDS
                } else {
                    method
                }
                .to_owned(),
            );
        }
        notes
    }

    /// The parameters that differ between these rows.
    pub fn differing(&self) -> Vec<&'a str> {
        let jobs = self.rows.iter().map(|row| &self.board.jobs[row.jobs[0]]);
        let jobs: Vec<&Job> = jobs.collect();
        let differs = |name: &&str| {
            let mut pairs = jobs.windows(2);
            pairs.any(|pair| pair[0].params.get(*name) != pair[1].params.get(*name))
        };
        let names = self.board.parameters.iter().map(String::as_str);
        names.filter(differs).collect()
    }

    /// "3 succeeded, 1 failed", or only the state if they have one.
    pub fn describe_states(&self, row: &Row) -> String {
        let states: Vec<JobState> = row
            .jobs
            .iter()
            .map(|job| self.board.jobs[*job].state)
            .collect();
        let distinct: IndexSet<JobState> = states.iter().copied().collect();
        let mut parts = Vec::new();
        for state in &distinct {
            let jobs = states.iter().filter(|own| *own == state).count();
            if distinct.len() == 1 {
                return state.to_string();
            }
            parts.push(format!("{jobs} {state}"));
        }
        parts.join(", ")
    }
}

/// Takes the mean from each cell that is behind the best few that lost no seed. Returns whether there were any.
fn keep_contenders(cells: &mut [Cell], better: Better) -> bool {
    let whole = cells.iter().filter(|cell| cell.lost == 0);
    let mut means: Vec<f64> = whole.filter_map(|cell| cell.summary.mean).collect();
    means.sort_by(f64::total_cmp);
    if better == Better::Higher {
        means.reverse();
    }
    if means.len() <= CONTENDERS {
        return false;
    }
    for cell in cells {
        cell.summary
            .mean
            .take_if(|mean| better.prefers(means[CONTENDERS - 1], *mean));
    }
    true
}

fn holds(field: &Field, term: &Term, job: &Job) -> bool {
    match field {
        Field::Parameter(name) => term.holds(job.params.get(name)),
        Field::Job => term.holds_for_id(&job.id.to_string()),
        _ => term.holds(field.of(job).as_ref()),
    }
}

/// A word of a few digits is in many ids by chance.
fn has_word(job: &Job, word: &str) -> bool {
    job.label.contains(word) || (word.len() > 3 && job.id.to_string().starts_with(word))
}

fn check_numbers(term: &Term) -> Result<(), SpecError> {
    let is_fine = |text: &str| text == "null" || text.parse::<f64>().is_ok();
    if term.operator.is_order() || term.texts().all(is_fine) {
        return Ok(());
    }
    let message = format!(
        "in `{}`, the metric takes a number, `nan` or `null`",
        term.text
    );
    Err(SpecError::at(NO_LINE, message))
}

fn stray_value(board: &Board, field: &Field, term: &Term) -> Option<String> {
    let cause = match field {
        Field::Parameter(name) => {
            let values = board.jobs.iter().filter_map(|job| job.params.get(name));
            term.stray_value(values)?
        }
        Field::State => term.stray_value(JobState::ALL.map(|state| state.name().into()).iter())?,
        Field::Job => term.stray_id(board.jobs.iter().map(|job| job.id.to_string()))?,
        Field::Stage => {
            let stages: IndexSet<&str> = board.jobs.iter().map(|job| job.stage.as_str()).collect();
            term.stray_value(Vec::from_iter(stages.into_iter().map(Value::from)).iter())?
        }
        _ => return None,
    };
    Some(format!("In the filter: {cause}"))
}

fn note_on_left_out(board: &Board, rows: &[Row]) -> Option<String> {
    let mut jobs = 0;
    let mut settings = 0;
    for row in rows {
        let left_out = board.settings[row.setting].jobs.len() - row.jobs.len();
        jobs += left_out;
        settings += usize::from(left_out > 0);
    }
    (jobs > 0).then(|| {
        let [jobs, settings] = [count(jobs, "seed"), count(settings, "setting")];
        format!("The filter leaves {jobs} out of the means of {settings}.")
    })
}
