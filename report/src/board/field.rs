//! What a name in a filter or a sort stands for.

use sweepr_spec::error::{NO_LINE, unknown};
use sweepr_spec::{SpecError, Value};

use super::types::{Board, Job};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Field {
    Parameter(String),
    /// An index into the columns.
    Metric(usize),
    Job,
    Stage,
    State,
    Trial,
    Attempts,
    Seconds,
}

const BUILT_IN: [(&str, Field); 6] = [
    ("job", Field::Job),
    ("stage", Field::Stage),
    ("state", Field::State),
    ("trial", Field::Trial),
    ("attempts", Field::Attempts),
    ("seconds", Field::Seconds),
];

impl Board {
    /// The user's own names come first.
    pub fn field(&self, name: &str) -> Result<Field, SpecError> {
        if self.jobs.iter().any(|job| job.params.contains_key(name)) {
            return Ok(Field::Parameter(name.to_owned()));
        }
        let column = self.column(name);
        if let Ok(column) = column {
            return Ok(Field::Metric(column));
        }
        if let Some((_, field)) = BUILT_IN.into_iter().find(|(own, _)| *own == name) {
            return Ok(field);
        }
        if self.columns.iter().any(|column| column.metric == name) {
            column?;
        }
        let firsts = (0..self.settings.len()).map(|setting| self.first_job(setting));
        let names = firsts
            .flat_map(|job| job.params.keys().map(String::as_str))
            .chain(self.columns.iter().map(|column| column.name.as_str()))
            .chain(BUILT_IN.map(|(name, _)| name));
        let mut message = unknown("parameter or metric", name, names);
        if self.columns.is_empty() {
            message += " (no job has reported a metric yet)";
        }
        Err(SpecError::at(NO_LINE, message))
    }

    pub fn column(&self, name: &str) -> Result<usize, SpecError> {
        if let Some(column) = self.columns.iter().position(|own| own.name == name) {
            return Ok(column);
        }
        // `acc[split=val]` still names it while it is the only `acc`, and so does `acc split=val`.
        let mut of_metric = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let labels = column.labels.iter();
            let labels: Vec<String> = labels
                .map(|(name, text)| format!("{name}={text}"))
                .collect();
            let metric = &column.metric;
            if name == format!("{metric}[{}]", labels.join(","))
                || name == format!("{metric} {}", labels.join(" "))
            {
                return Ok(index);
            }
            if metric == name {
                of_metric.push(index);
            }
        }
        let message = match of_metric[..] {
            [only] => return Ok(only),
            [] => unknown("metric", name, self.columns.iter().map(|own| &own.name)),
            [first, ..] => format!(
                "`{name}` has {} columns, with different labels; name one, such as `{}`",
                of_metric.len(),
                self.columns[first].name
            ),
        };
        Err(SpecError::at(NO_LINE, message))
    }
}

impl Field {
    /// `None` for a metric, which is read for a whole row.
    pub fn of(&self, job: &Job) -> Option<Value> {
        match self {
            Self::Parameter(name) => job.params.get(name).cloned(),
            Self::Metric(_) => None,
            Self::Job => Some(job.id.to_string().into()),
            Self::Stage => Some(job.stage.as_str().into()),
            Self::State => Some(job.state.name().into()),
            Self::Trial => Some(job.trial.as_ref()?.number.into()),
            Self::Attempts => Some(job.attempts.into()),
            Self::Seconds => Some(job.seconds?.into()),
        }
    }
}
