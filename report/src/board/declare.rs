//! The YAML that declares a ranking as a table or a figure.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::json;
use sweepr_spec::file::{Better, FigureKind};
use sweepr_spec::job_filter::{Operator, Term};
use sweepr_spec::metrics::STEP;
use sweepr_spec::value::{SEED, match_key};
use sweepr_spec::{Params, Value, yaml_key, yaml_value};

use super::field::Field;
use super::ranking::{Ranking, Unit};
use super::step::Step;
use super::types::{Board, Column, Job};

/// One entry under `tables` or `figures`.
pub struct Declaration {
    pub is_table: bool,
    pub name: String,
    keys: Params,
}

#[derive(Default)]
pub struct FigureRequest {
    /// Lines are over the steps.
    pub kind: FigureKind,
    pub column: usize,
    /// The parameters along its axes.
    pub axes: Vec<String>,
    pub series: Vec<String>,
    pub step: Step,
    pub has_log_x: bool,
    pub has_log_y: bool,
    pub smooth: f64,
    /// The first and the last step to show.
    pub window: Option<(f64, f64)>,
}

impl Declaration {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()) {
            self.keys.insert(key.to_owned(), value);
        }
    }

    /// To be added to the sweep file.
    pub fn yaml(&self) -> String {
        let section = if self.is_table { "tables" } else { "figures" };
        let mut text = format!("{section}:\n  {}:\n", yaml_key(&self.name));
        for (key, value) in &self.keys {
            let one_line = yaml_value(value);
            match value.as_array() {
                Some(items) if one_line.len() > 90 => {
                    text += &format!("    {key}:\n");
                    for item in items {
                        text += &format!("      - {}\n", yaml_value(item));
                    }
                }
                _ => text += &format!("    {key}: {one_line}\n"),
            }
        }
        text
    }
}

impl Ranking<'_> {
    pub fn declare_table(&self, columns: &[usize], step: Step) -> Declaration {
        let board = self.board;
        let mut table = self.declaration(true, "leaderboard");
        table.set("where", self.filters(&Params::new()));
        let mut rows = self.differing();
        if self.unit == Unit::Job {
            rows.push(SEED);
        }
        table.set("rows", rows);

        let mut metrics = Vec::new();
        for column in columns.iter().map(|column| &board.columns[*column]) {
            let mut metric = self.metric(column, true);
            if step != Step::Last && !column.has_steps {
                metric["at"] = "last".into();
            }
            metrics.push(metric);
        }
        table.set("metrics", metrics);
        table.set("at", at(board, step));
        if let Some((Field::Metric(column), is_descending)) = self.order {
            table.set(
                "sort",
                extreme(board, &board.columns[column], is_descending),
            );
            table.set("rules", "none");
        }
        // Single seeds are no rivals, and the test for added seeds belongs to the table that adds them.
        if self.unit == Unit::Job || board.is_sequential {
            table.set("bold", "none");
        }
        table
    }

    pub fn declare_figure(&self, request: &FigureRequest) -> Declaration {
        let column = &self.board.columns[request.column];
        let is_curve = request.kind == FigureKind::Lines;
        let name = if is_curve {
            "curves"
        } else {
            request.kind.name()
        };
        let mut figure = self.declaration(false, name);
        if !is_curve {
            figure.set("kind", name);
        }
        let labels = if is_curve {
            labels_of(self.board, column)
        } else {
            Params::new()
        };
        let mut conditions = self.filters(&labels);
        if let Some((first, last)) = request.window {
            conditions.push(format!("{STEP} >= {first}").into());
            conditions.push(format!("{STEP} <= {last}").into());
        }
        figure.set("where", conditions);
        match (request.kind, request.axes.as_slice()) {
            (FigureKind::Lines, _) => figure.set("x", STEP),
            (FigureKind::HeatMap, [x, y]) => {
                figure.set("x", x.as_str());
                figure.set("y", y.as_str());
            }
            (FigureKind::Scatter, [x]) => figure.set("x", x.as_str()),
            (_, axes) => figure.set("x", axes),
        }
        figure.set("series", request.series.as_slice());
        figure.set("metric", self.metric(column, !is_curve));
        if !is_curve && column.has_steps {
            figure.set("at", at(self.board, request.step));
        }
        for (key, is_log) in [
            ("x_scale", request.has_log_x),
            ("y_scale", request.has_log_y),
        ] {
            if is_log {
                figure.set(key, "log");
            }
        }
        if request.smooth > 0.0 {
            figure.set("smooth", request.smooth);
        }
        if request.kind == FigureKind::Parallel {
            figure.set("width", "page");
        }
        figure
    }

    fn declaration(&self, is_table: bool, name: &str) -> Declaration {
        let mut declaration = Declaration {
            is_table,
            name: name.to_owned(),
            keys: Params::new(),
        };
        let stage = self.board.jobs.first().map(|job| job.stage.as_str());
        declaration.set("stage", stage);
        declaration
    }

    fn metric(&self, column: &Column, takes_labels: bool) -> Value {
        let mut metric = json!({"name": column.metric});
        let labels = labels_of(self.board, column);
        if !labels.is_empty() && takes_labels {
            metric["where"] = labels.into();
        }
        if column.name != column.metric {
            metric["title"] = column.name.as_str().into();
        }
        match column.better {
            Some(Better::Higher) => metric["better"] = "higher".into(),
            Some(Better::Lower) => metric["better"] = "lower".into(),
            None => {}
        }
        metric
    }

    /// Those that let exactly the ranking's jobs through, and of their values those with these labels.
    fn filters(&self, labels: &Params) -> Vec<Value> {
        let board = self.board;
        let indexes = self.rows.iter().flat_map(|row| &row.jobs);
        let chosen: Vec<&Job> = indexes.map(|job| &board.jobs[*job]).collect();
        let mut remaining: Vec<&Job> = board.jobs.iter().collect();
        let mut conditions = Vec::new();
        for term in &self.bounds {
            let holds = |job: &&Job| term.holds(job.params.get(&term.name));
            if let Some(condition) = condition(board, term)
                && chosen.iter().all(holds)
            {
                remaining.retain(holds);
                conditions.push(condition.into());
            }
        }
        let mut filters = match self.one_filter(&chosen, remaining) {
            Some(filter) => vec![filter],
            None => self.filter_for_each_row(),
        };
        for filter in &mut filters {
            for (name, text) in labels {
                filter.insert(name.clone(), accepted([text]));
            }
        }
        filters.retain(|filter| !filter.is_empty());
        filters
            .into_iter()
            .map(Value::Object)
            .chain(conditions)
            .collect()
    }

    /// `None` if no one filter picks the chosen jobs out of the remaining ones.
    fn one_filter(&self, chosen: &[&Job], mut remaining: Vec<&Job>) -> Option<Params> {
        let board = self.board;
        let mut filter = Params::new();
        for name in board.parameters.iter().map(String::as_str).chain([SEED]) {
            let value_of = |job: &Job| job.params.get(name).cloned().unwrap_or_default();
            let values: IndexSet<Value> = chosen.iter().map(|job| value_of(job)).collect();
            let keys: HashSet<String> = values.iter().map(match_key).collect();
            let before = remaining.len();
            remaining.retain(|job| keys.contains(&match_key(&value_of(job))));
            if remaining.len() < before {
                filter.insert(name.to_owned(), accepted(&values));
            }
        }
        (remaining.len() == chosen.len()).then_some(filter)
    }

    fn filter_for_each_row(&self) -> Vec<Params> {
        let board = self.board;
        let mut filters = Vec::new();
        for row in &self.rows {
            let mut filter = Params::new();
            for name in &board.parameters {
                let value = board.jobs[row.jobs[0]].params.get(name);
                filter.insert(name.clone(), accepted([value.unwrap_or(&Value::Null)]));
            }
            if row.jobs.len() < board.settings[row.setting].jobs.len() {
                let seeds = row
                    .jobs
                    .iter()
                    .filter_map(|job| board.jobs[*job].params.get(SEED));
                filter.insert(SEED.to_owned(), accepted(seeds));
            }
            filters.push(filter);
        }
        filters
    }
}

/// Those that pick the column out of its metric's. One that it lacks is null.
fn labels_of(board: &Board, column: &Column) -> Params {
    let mut labels = Params::new();
    let others = board
        .columns
        .iter()
        .filter(|other| other.metric == column.metric && other.name != column.name);
    for name in others.flat_map(|other| other.labels.keys().chain(column.labels.keys())) {
        labels.insert(name.clone(), column.labels.get(name).cloned().into());
    }
    labels
}

/// A bound as an expression. `None` where an expression would read it otherwise.
fn condition(board: &Board, term: &Term) -> Option<String> {
    const KEYWORDS: [&str; 9] = ["and", "or", "not", "in", "is", "if", "else", "none", STEP];
    let name = &term.name;
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.contains(&name.to_lowercase().as_str());
    let mut values = board.jobs.iter().map(|job| job.params.get(name));
    let are_numbers = values.all(|value| value.is_some_and(Value::is_number));
    let bound = term.bound().filter(|bound| bound.abs() < 1e15)?;
    let sign = match term.operator {
        Operator::Less => "<",
        Operator::AtMost => "<=",
        Operator::Greater => ">",
        _ => ">=",
    };
    (is_word && are_numbers).then(|| format!("{name} {sign} {bound}"))
}

/// What a filter gives for a name. A lone value needs no list, unless it would read as something else.
fn accepted<'a>(values: impl IntoIterator<Item = &'a Value>) -> Value {
    let values: Vec<Value> = values.into_iter().map(without_expressions).collect();
    match values.as_slice() {
        [only] if !only.is_array() && only != "*" => only.clone(),
        _ => values.into(),
    }
}

fn without_expressions(value: &Value) -> Value {
    match value {
        Value::String(text) => text.replace("${", "$${").into(),
        Value::Array(items) => items.iter().map(without_expressions).collect(),
        Value::Object(fields) => {
            let fields = fields.iter();
            fields
                .map(|(name, field)| (name, without_expressions(field)))
                .collect()
        }
        other => other.clone(),
    }
}

fn at(board: &Board, step: Step) -> Value {
    match step {
        Step::Last => Value::Null,
        Step::Fixed(step) => step.into(),
        Step::Extreme { column, better } => {
            extreme(board, &board.columns[column], better == Better::Higher)
        }
    }
}

fn extreme(board: &Board, column: &Column, is_highest: bool) -> Value {
    let mut extreme = json!({if is_highest { "max" } else { "min" }: column.metric});
    if !labels_of(board, column).is_empty() && !column.labels.is_empty() {
        extreme["where"] = json!(column.labels);
    }
    extreme
}
