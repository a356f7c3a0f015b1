//! The step at which a board takes its values.

use sweepr_spec::SpecError;
use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::{At, Better};
use sweepr_spec::job::JobState;

use super::types::Board;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Step {
    #[default]
    Last,
    Fixed(f64),
    /// Each job's first step at which a column is highest, or lowest.
    Extreme {
        column: usize,
        better: Better,
    },
}

impl Board {
    /// From `last`, `best`, `max:METRIC`, `min:METRIC` or a number. If it is empty, the sweep file decides.
    pub fn step(&self, text: &str) -> Result<Step, SpecError> {
        let refuse = |message: String| Err(SpecError::at(NO_LINE, message));
        let step = match (text, text.split_once(':')) {
            ("", _) => return Ok(self.default_step().unwrap_or_default()),
            ("last", _) => Step::Last,
            // Until something is reported, there is nothing to take.
            _ if self.columns.is_empty() => Step::Last,
            ("best", _) => match self.best_step() {
                Some(step) => step,
                None => {
                    return refuse(
                        "no curve is known to be better high or low; name one, as in `max:METRIC`"
                            .to_owned(),
                    );
                }
            },
            (_, Some(("max", name))) => self.extreme(self.column(name)?, Better::Higher),
            (_, Some(("min", name))) => self.extreme(self.column(name)?, Better::Lower),
            _ => match text.parse::<f64>() {
                Ok(step) if step.is_finite() => Step::Fixed(step),
                _ => {
                    return refuse(format!(
                        "the step is `last`, `best`, `max:METRIC`, `min:METRIC` or a number, not `{text}`"
                    ));
                }
            },
        };
        if let Step::Extreme { column, .. } = step
            && !self.columns[column].has_steps
        {
            let name = &self.columns[column].name;
            return refuse(format!(
                "`{name}` was logged without a `step`, so it cannot choose one"
            ));
        }
        Ok(step)
    }

    fn extreme(&self, column: usize, better: Better) -> Step {
        Step::Extreme { column, better }
    }

    fn best_step(&self) -> Option<Step> {
        for (index, column) in self.columns.iter().enumerate() {
            if let Some(better) = column.better
                && column.has_steps
            {
                return Some(self.extreme(index, better));
            }
        }
        None
    }

    fn default_step(&self) -> Option<Step> {
        let (column, better) = match self.declared_step.as_ref()? {
            At::Last => return None,
            At::Step(step) => return Some(Step::Fixed(*step)),
            At::Best => (0, self.columns.first()?.better?),
            At::Extreme(extreme) => {
                let column = self.columns.iter().position(|column| {
                    let mut labels = extreme.labels.iter();
                    column.metric == extreme.metric
                        && labels.all(|(name, text)| column.labels.get(name) == Some(text))
                });
                (column?, extreme.better)
            }
        };
        let has_steps = self.columns[column].has_steps;
        has_steps.then_some(self.extreme(column, better))
    }
}

impl Step {
    /// As [`Board::step`] reads it.
    pub fn name(self, board: &Board) -> String {
        match self {
            Self::Last => "last".to_owned(),
            Self::Fixed(step) => step.to_string(),
            Self::Extreme { column, better } => {
                let word = if better == Better::Higher {
                    "max"
                } else {
                    "min"
                };
                format!("{word}:{}", board.columns[column].name)
            }
        }
    }

    /// "the step with the highest val_acc"
    pub fn describe(self, board: &Board) -> String {
        match self {
            Self::Last => "the last step".to_owned(),
            Self::Fixed(step) => format!("step {step}"),
            Self::Extreme { column, better } => format!(
                "the step with the {} {}",
                better.superlative(),
                board.columns[column].name
            ),
        }
    }

    /// What a reader of these columns has to know of the step.
    pub fn notes(self, board: &Board, shown: &[usize]) -> Vec<String> {
        let mut notes = vec![format!("Each job is taken at {}.", self.describe(board))];
        if self == Self::Last {
            return notes;
        }
        if let Self::Extreme { column, .. } = self
            && shown.contains(&column)
        {
            let name = &board.columns[column].name;
            notes.push(format!("That makes {name} itself optimistic."));
        }
        for &column in shown {
            let own = board
                .jobs
                .iter()
                .filter(|job| job.state == JobState::Succeeded)
                .filter_map(|job| job.value_in(column));
            let gaps = own.filter(|own| own.value.is_none()).count();
            if gaps > 0 {
                let (name, jobs) = (
                    &board.columns[column].name,
                    sweepr_spec::text::count(gaps, "job"),
                );
                notes.push(format!(
                    "No {name} was logged at that step by {jobs}; such seeds count as missing."
                ));
            }
        }
        let columns = shown.iter().map(|column| &board.columns[*column]);
        let stepless = columns.filter(|column| !column.has_steps);
        let names = sweepr_spec::text::list_some(stepless.map(|column| &column.name));
        if !names.is_empty() {
            notes.push(format!(
                "Logged without a step, and so at the last value: {names}."
            ));
        }
        notes
    }
}
