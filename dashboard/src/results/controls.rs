//! The form above the results: the stage, the filter and the step.

use sweepr_report::board::{Board, Step};
use sweepr_spec::file::Better;
use sweepr_spec::job_filter::{quote_name, quote_value};

use super::load::{Content, Results};
use crate::sweep_frame::SweepFrame;
use crate::view::View;

/// Of a board's metrics, in any list to choose from.
const MOST_OFFERED: usize = 200;

/// An option, a checkbox or a link.
pub struct Choice {
    pub value: String,
    pub text: String,
    pub is_on: bool,
}

pub struct Controls {
    pub view: View,
    /// Links. Empty if there is only one stage.
    pub stages: Vec<Choice>,
    /// Empty if nothing has steps.
    pub steps: Vec<Choice>,
    /// A filter for this very sweep.
    pub example: String,
    /// The state for which the page has no control, and which its form has to carry.
    pub hidden: View,
}

impl Choice {
    pub fn new(value: &str, text: &str, is_on: bool) -> Self {
        Self {
            value: value.to_owned(),
            text: text.to_owned(),
            is_on,
        }
    }

    /// Of the columns that `is_offered` accepts. Those that are chosen are always among them.
    pub fn of_columns(
        board: &Board,
        chosen: &[usize],
        is_offered: impl Fn(usize) -> bool,
    ) -> Vec<Self> {
        let mut choices = Vec::new();
        for (index, column) in board.columns.iter().enumerate() {
            let is_on = chosen.contains(&index);
            if is_on || (choices.len() < MOST_OFFERED && is_offered(index)) {
                choices.push(Self::new(&column.name, &column.name, is_on));
            }
        }
        choices
    }
}

impl Controls {
    /// `own` are the keys that the page has further controls for.
    pub fn new(sweep: &SweepFrame, view: &View, results: &Content<Results>, own: &[&str]) -> Self {
        let mut controls = Self {
            view: view.clone(),
            stages: Vec::new(),
            steps: Vec::new(),
            example: "lr<1e-3 val_acc>0.9".to_owned(),
            hidden: view.without(&["q", "page"]).without(own),
        };
        let mut stage = view.get("stage");
        if let Some(results) = results.ready() {
            stage = &results.loaded.stage;
            controls.steps = steps(results.board(), results.loaded.step);
            controls.example = example(results.board()).unwrap_or(controls.example);
        }
        if !controls.steps.is_empty() {
            controls.hidden = controls.hidden.without(&["at"]);
        }
        for other in sweep
            .status
            .stages
            .iter()
            .filter(|_| sweep.status.stages.len() > 1)
        {
            let link = View::default().plus("stage", &other.name).link();
            controls
                .stages
                .push(Choice::new(&link, &other.name, other.name == stage));
        }
        controls
    }

    /// For a page that shows whole curves.
    pub fn without_steps(mut self) -> Self {
        self.steps.clear();
        self.hidden = self.hidden.with("at", self.view.get("at"));
        self
    }
}

fn steps(board: &Board, chosen: Step) -> Vec<Choice> {
    let mut steps = vec![Step::Last];
    let stepped = board
        .columns
        .iter()
        .enumerate()
        .filter(|(_, column)| column.has_steps);
    for (column, own) in stepped.take(MOST_OFFERED) {
        for better in [Better::Higher, Better::Lower] {
            // A guess may be wrong.
            if own.is_guessed || own.better.is_none_or(|own| own == better) {
                steps.push(Step::Extreme { column, better });
            }
        }
    }
    if !steps.contains(&chosen) {
        steps.push(chosen);
    }
    if steps.len() == 1 {
        return Vec::new();
    }
    let choice = |step: Step| {
        let text = step.describe(board).replace("the step with ", "");
        Choice::new(&step.name(board), &text, step == chosen)
    };
    steps.into_iter().map(choice).collect()
}

fn example(board: &Board) -> Option<String> {
    let name = board.parameters.first()?;
    let value = board.jobs.first()?.params.get(name)?;
    let on_parameter = match value.as_f64() {
        Some(_) => format!(
            "{}<={}",
            quote_name(name),
            sweepr_report::brief_value(value)
        ),
        None => format!("{}={}", quote_name(name), quote_value(value)),
    };
    let column = board.columns.first()?;
    let sign = if column.better == Some(Better::Lower) {
        '<'
    } else {
        '>'
    };
    Some(format!(
        "{on_parameter} {}{sign}0.5",
        quote_name(&column.name)
    ))
}
