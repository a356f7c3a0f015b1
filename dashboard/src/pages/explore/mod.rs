//! The page that shows how a metric depends on the parameters.

mod data;
mod heat;
mod searches;

use std::sync::Arc;

use askama::Template;
use axum::extract::Path;
use sweepr_coordinator::{Result, StageChoice};
use sweepr_report::board::{Board, Field, Ranking, Row, Unit};
use sweepr_report::explore::{Importance, Sample};
use sweepr_spec::job::JobState;
use sweepr_spec::text::count;

use self::heat::Heat;
use self::searches::SearchCard;
use crate::html::{Chrome, Rendered, render};
use crate::results::{Choice, Content, Controls, Results, load};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

/// The most important ones get a plot and an axis each.
const PARAMETERS_SHOWN: usize = 12;

struct Exploration {
    metric: String,
    metrics: Vec<Choice>,
    /// "12 of 40 settings"
    selected: String,
    has_results: bool,
    importance: Importance,
    /// Those with plots.
    parameters: Vec<String>,
    /// As JSON, for the scatter plots and the parallel coordinates.
    settings: String,
    /// `None` with fewer than two parameters.
    heat: Option<Heat>,
    searches: Vec<SearchCard>,
    warnings: Vec<String>,
    notes: Vec<String>,
}

#[derive(Template)]
#[template(path = "explore.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    controls: Controls,
    content: Content<Arc<Exploration>>,
}

impl Page {
    /// The link to one plot's YAML and PDF.
    fn declaring(&self, kind: &str, axes: &[String]) -> String {
        let mut view = self
            .controls
            .view
            .without(&["across", "up"])
            .with("kind", kind);
        for axis in axes {
            view = view.plus("axis", axis);
        }
        view.link_to("declare")
    }

    fn declaring_scatter(&self, parameter: &str) -> String {
        self.declaring("scatter", &[parameter.to_owned()])
    }
}

pub async fn page(context: Context, Path(name): Path<String>, view: View) -> Rendered {
    let mut sweep = context.sweep(&name, "Explore").await?;
    let results = load(&context, &mut sweep, &view, StageChoice::WithValues).await?;
    let explore = async |results: &Results| {
        let key = sweep.cache_key(&format!("explore{}", view.link()));
        let own = results.clone();
        let is_growing = sweep.status.is_growing;
        let make = async move {
            own.compute(move |results| Exploration::new(results, is_growing))
                .await
        };
        context
            .cache
            .get_patiently(key, results.loaded.read_at, make)
            .await
    };
    let content = results.then(explore).await?;
    let own: &[&str] = if content.ready().is_some() {
        &["metric", "across", "up"]
    } else {
        &[]
    };
    let controls = Controls::new(&sweep, &view, &results, own);
    render(Page {
        chrome: sweep.chrome(context.access),
        sweep,
        controls,
        content,
    })
}

/// The metric that the link names, or else the one that the leaderboard goes by.
pub fn column_of(results: &Results, ranking: &Ranking<'_>) -> Result<Option<usize>> {
    match results.view.get("metric") {
        "" => Ok(ranking.focus),
        name => Ok(Some(results.board().column(name)?)),
    }
}

/// Of the rows that have a result.
fn samples<'a>(board: &'a Board, rows: &[Row], column: usize) -> Vec<Sample<'a>> {
    let mut samples = Vec::new();
    for row in rows {
        let summary = board.read(&row.jobs, column).summary;
        if summary.n + summary.diverged > 0 {
            let params = &board.jobs[row.jobs[0]].params;
            samples.push(Sample { params, summary });
        }
    }
    samples
}

impl Exploration {
    fn new(results: &Results, is_growing: bool) -> Result<Self> {
        let board = results.board();
        let ranking = results.ranking(Unit::Setting)?;
        let column = column_of(results, &ranking)?;
        let mut exploration = Self {
            metric: String::new(),
            metrics: Choice::of_columns(board, column.as_slice(), |_| true),
            selected: format!(
                "{} of {}",
                ranking.rows.len(),
                count(board.settings.len(), "setting")
            ),
            has_results: column.is_some(),
            importance: Importance::default(),
            parameters: Vec::new(),
            settings: String::new(),
            heat: None,
            searches: SearchCard::all(results, is_growing)?,
            warnings: ranking.warnings.clone(),
            notes: Vec::new(),
        };
        if let Some(column) = column {
            exploration.fill(results, &ranking, column)?;
        }
        Ok(exploration)
    }

    fn fill(&mut self, results: &Results, ranking: &Ranking<'_>, column: usize) -> Result<()> {
        let board = results.board();
        self.metric.clone_from(&board.columns[column].name);
        self.notes = results.loaded.step.notes(board, &[column]);
        let samples = samples(board, &ranking.rows, column);
        self.importance =
            Importance::new(&board.parameters, &samples, board.columns[column].better);
        let is_pruned = |row: &&Row| board.jobs[row.jobs[0]].state == JobState::Pruned;
        let pruned = ranking.rows.iter().filter(is_pruned).count();
        if pruned > 0 {
            self.importance.warnings.push(format!(
                "Left out: {}. What made them hopeless may matter more than it shows here.",
                count(pruned, "pruned trial")
            ));
        }

        if results
            .filter
            .terms
            .iter()
            .any(|term| matches!(board.field(&term.name), Ok(Field::Metric(_))))
        {
            let warning =
                "The filter selects by a metric, which hides what makes the other settings differ.";
            self.importance.warnings.push(warning.to_owned());
        }

        let weighed = self.importance.shares.iter().flat_map(|(names, _)| names);
        let mut by_importance: Vec<String> = weighed.cloned().collect();
        for name in &board.parameters {
            if !by_importance.contains(name) {
                by_importance.push(name.clone());
            }
        }
        by_importance.truncate(PARAMETERS_SHOWN);
        // They keep the file's order, so that no plot moves away from under the pointer.
        self.parameters = board.parameters.clone();
        self.parameters.retain(|name| by_importance.contains(name));
        if self.parameters.len() < board.parameters.len() {
            let all = board.parameters.len();
            self.notes.push(format!(
                "These are the {PARAMETERS_SHOWN} most important of {all} parameters."
            ));
        }
        self.heat = Heat::new(
            results,
            &by_importance,
            &samples,
            board.columns[column].better,
        )?;
        if let Some(heat) = self
            .heat
            .as_mut()
            .filter(|_| samples.len() < ranking.rows.len())
        {
            let others = count(ranking.rows.len() - samples.len(), "setting");
            heat.notes
                .push(format!("Left out: {others} without a result."));
        }
        let data = data::Settings::new(results, ranking, column, &self.parameters);
        self.notes.extend(data.notes());
        self.settings = serde_json::to_string(&data)?;
        Ok(())
    }
}
