//! A ranking as rows, for a terminal or a file.

use sweepr_spec::metrics::Real;
use sweepr_spec::value::SEED;
use sweepr_spec::wire::{Format, Rows};
use sweepr_spec::{SpecError, Value};

use super::ranking::{Ranking, Row, Unit};
use super::types::Board;
use crate::numbers::brief_value;
use crate::table::Mark;

/// More would push the first ones off the screen.
const COLUMNS_BY_DEFAULT: usize = 8;

impl Board {
    /// The named ones, or the first few. `focus` is among them in any case.
    pub fn shown_columns(
        &self,
        names: &[String],
        focus: Option<usize>,
    ) -> Result<Vec<usize>, SpecError> {
        let mut shown = Vec::new();
        for name in names {
            let column = self.column(name)?;
            if !shown.contains(&column) {
                shown.push(column);
            }
        }
        if names.is_empty() {
            shown.extend(0..self.columns.len().min(COLUMNS_BY_DEFAULT));
        }
        shown.extend(focus.filter(|focus| !shown.contains(focus)));
        Ok(shown)
    }
}

/// One column of the output.
struct Output {
    name: String,
    values: Vec<Value>,
}

impl Ranking<'_> {
    /// CSV and JSON get every digit, and a column for each part of a cell.
    pub fn to_rows(&self, columns: &[usize], format: Format) -> Rows {
        let is_data = matches!(format, Format::Csv | Format::Json);
        let mut outputs = self.identities(is_data);
        for &column in columns {
            if is_data {
                outputs.extend(self.numbers(column));
            } else {
                outputs.push(self.texts(column, self.focus == Some(column)));
            }
        }

        let mut rows = Rows {
            columns: Vec::new(),
            rows: vec![Vec::new(); self.rows.len()],
        };
        for Output { mut name, values } in outputs {
            // A parameter may be called `state`.
            while rows.columns.contains(&name) {
                name.push('_');
            }
            rows.columns.push(name);
            for (row, value) in rows.rows.iter_mut().zip(values) {
                row.push(value);
            }
        }
        rows
    }

    fn output(&self, name: &str, value_of: impl Fn(&Row) -> Value) -> Output {
        Output {
            name: name.to_owned(),
            values: self.rows.iter().map(value_of).collect(),
        }
    }

    fn identities(&self, is_data: bool) -> Vec<Output> {
        let board = self.board;
        let first = |row: &Row| &board.jobs[row.jobs[0]];
        let mut outputs = Vec::new();
        for name in &board.parameters {
            outputs.push(self.output(name, |row| match first(row).params.get(name) {
                Some(value) if is_data => value.clone(),
                Some(value) => brief_value(value).into(),
                None => Value::Null,
            }));
        }
        if board.has_several_stages() {
            outputs.push(self.output("stage", |row| first(row).stage.as_str().into()));
        }
        if self.unit == Unit::Job {
            outputs.push(self.output(SEED, |row| first(row).seed().into()));
            outputs.push(self.output("job", |row| first(row).id.to_string().into()));
        } else {
            outputs.push(self.output("seeds", |row| row.jobs.len().into()));
        }
        outputs.push(self.output("state", |row| self.describe_states(row).into()));
        if self.unit == Unit::Job && is_data {
            outputs.push(self.output("attempts", |row| first(row).attempts.into()));
            outputs.push(self.output("seconds", |row| first(row).seconds.into()));
        }
        if self.unit == Unit::Job && board.jobs.iter().any(|job| job.step.is_some()) {
            outputs.push(self.output("step", |row| first(row).step.into()));
        }
        outputs
    }

    /// What is no result stays out of the metric's own column.
    fn numbers(&self, column: usize) -> Vec<Output> {
        let name = &self.board.columns[column].name;
        let read = |row: &Row| self.board.read(&row.jobs, column);
        let real = |value: Option<f64>| value.map_or(Value::Null, |value| Real(value).into());
        let mut outputs = vec![self.output(name, |row| {
            let reading = read(row);
            real(reading.value().filter(|_| reading.unfinished.is_none()))
        })];
        if self.unit == Unit::Setting {
            outputs.push(self.output(&format!("{name}_sd"), |row| real(read(row).summary.sd)));
            outputs.push(self.output(&format!("{name}_n"), |row| read(row).summary.n.into()));
        }
        let so_far = self.output(&format!("{name}_so_far"), |row| {
            real(read(row).unfinished.map(|(mean, _)| mean))
        });
        if so_far.values.iter().any(|value| !value.is_null()) {
            outputs.push(so_far);
        }
        outputs
    }

    fn texts(&self, column: usize, has_marks: bool) -> Output {
        self.output(&self.board.columns[column].name, |row| {
            let mark = match row.mark {
                Mark::Best if has_marks => " *",
                Mark::Tied if has_marks => " ~",
                _ => "",
            };
            format!("{}{mark}", self.board.read(&row.jobs, column).text()).into()
        })
    }
}
