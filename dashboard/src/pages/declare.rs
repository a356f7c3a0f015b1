//! The page that gives a view as YAML for the sweep file, and as a PDF.

use askama::Template;
use axum::extract::Path;
use sweepr_coordinator::{Download, DraftFormat, Error, Result, StageChoice};
use sweepr_report::board::{Declaration, FigureRequest, Ranking, Unit};
use sweepr_report::explore::{AxisScale, ParameterAxis};
use sweepr_spec::file::FigureKind;
use sweepr_spec::job::JobState;
use sweepr_spec::job_filter::JobFilter;
use sweepr_spec::value::SEED;

use super::curves::{Chosen, keep_picked};
use super::{explore, leaderboard};
use crate::html::{Chrome, Failure, Rendered, render};
use crate::pager::Pager;
use crate::results::{Content, Group, Listing, Results, load};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

/// A larger picture is only offered for download.
const MAX_BYTES: usize = 2 << 20;

struct Draft {
    declaration: Declaration,
    /// How it differs from the view.
    notes: Vec<String>,
}

struct Shown {
    yaml: String,
    name: String,
    is_table: bool,
    svg: Option<String>,
    notes: Vec<String>,
}

#[derive(Template)]
#[template(path = "declare.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    view: View,
    content: Content<Shown>,
}

pub async fn page(context: Context, Path(name): Path<String>, view: View) -> Rendered {
    let mut sweep = context.sweep(&name, "For the paper").await?;
    let results = load(&context, &mut sweep, &view, stage_for(&view)).await?;
    let show = async |results: &Results| {
        let Draft {
            declaration,
            mut notes,
        } = results.compute(Draft::new).await?;
        let mut svg = None;
        match context
            .app
            .draft(sweep.status.revision_id, &declaration, DraftFormat::Inline)
            .await
        {
            Ok(drafted) => {
                notes.extend(drafted.warnings);
                svg = String::from_utf8(drafted.content)
                    .ok()
                    .filter(|svg| svg.len() <= MAX_BYTES);
            }
            Err(Error::Invalid(cause)) => notes.push(format!("It cannot be drawn: {cause}")),
            Err(error) => return Err(error),
        }
        Ok(Some(Shown {
            yaml: declaration.yaml(),
            name: declaration.name,
            is_table: declaration.is_table,
            svg,
            notes,
        }))
    };
    let content = results.then(show).await?;
    render(Page {
        chrome: sweep.chrome(context.access),
        sweep,
        view,
        content,
    })
}

pub async fn download(
    context: Context,
    Path(name): Path<String>,
    view: View,
) -> std::result::Result<Download, Failure> {
    let mut sweep = context.sweep(&name, "").await?;
    let results = load(&context, &mut sweep, &view, stage_for(&view))
        .await?
        .or_refuse()?;
    let declaration = results.compute(Draft::new).await?.declaration;
    let named = |extension: &str| format!("{name}-{}.{extension}", declaration.name);
    let (format, kind, extension) = match view.get("format") {
        "yaml" => {
            return Ok(Download::new(
                "text/plain; charset=utf-8",
                &named("yaml"),
                declaration.yaml(),
            ));
        }
        "latex" => (DraftFormat::Latex, "text/plain; charset=utf-8", "tex"),
        _ => (DraftFormat::Pdf, "application/pdf", "pdf"),
    };
    let drafted = context
        .app
        .draft(sweep.status.revision_id, &declaration, format)
        .await?;
    Ok(Download::new(kind, &named(extension), drafted.content))
}

fn stage_for(view: &View) -> StageChoice {
    match view.get("kind") {
        "curves" => StageChoice::WithCurves,
        _ => StageChoice::WithValues,
    }
}

impl Draft {
    fn new(results: &Results) -> Result<Self> {
        let kind = match results.view.get("kind") {
            "" | "table" => return Self::of_table(results),
            "curves" => return Self::of_curves(results),
            "scatter" => FigureKind::Scatter,
            "heatmap" => FigureKind::HeatMap,
            "parallel" => FigureKind::Parallel,
            "importance" => FigureKind::Importance,
            "best_so_far" => FigureKind::BestSoFar,
            other => {
                return Err(Error::Invalid(format!(
                    "there is no kind of view `{other}`"
                )));
            }
        };
        Self::of_exploration(results, kind)
    }

    /// The picked rows, or else those of the page.
    fn of_table(results: &Results) -> Result<Self> {
        let view = &results.view;
        let mut ranking = results.ranking(Unit::Setting)?;
        let mut notes = Vec::new();
        if keep_picked(results, &mut ranking) {
            split_into_seeds_if(!view.get("job").is_empty(), &mut ranking);
        } else {
            let all = ranking.rows.len();
            let pager = Pager::new(view.page()?, leaderboard::PAGE_SIZE, all, "setting", |_| {
                String::new()
            });
            ranking.rows = ranking.rows[pager.range].to_vec();
            if ranking.rows.len() < all {
                notes.push(format!(
                    "It has the rows of the page, {}. Its marks compare only those.",
                    pager.text
                ));
            }
        }
        if ranking.has_outsiders {
            notes.push("A table tests all of its rows against the best, so it may underline more than the leaderboard.".to_owned());
        }
        let columns = Listing::new(view, &ranking)?.columns;
        if columns.is_empty() {
            return Err(no_metric());
        }
        Self::checked(
            ranking.declare_table(&columns, results.loaded.step),
            &ranking,
            notes,
        )
    }

    fn of_curves(results: &Results) -> Result<Self> {
        let Chosen {
            mut ranking,
            options,
            ..
        } = Chosen::new(results)?;
        let board = results.board();
        let column = board.column(options.metrics.first().ok_or_else(no_metric)?)?;
        let mut notes = Vec::new();
        let shows_seeds = options.shows_seeds || !results.view.get("job").is_empty();
        split_into_seeds_if(shows_seeds, &mut ranking);
        let count =
            |ranking: &Ranking<'_>| ranking.rows.iter().map(|row| row.jobs.len()).sum::<usize>();
        let before = count(&ranking);
        for row in &mut ranking.rows {
            row.jobs.retain(|job| {
                let job = &board.jobs[*job];
                !job.value_in(column)
                    .is_some_and(|curve| Group::is_stray(job, curve))
            });
        }
        ranking.rows.retain(|row| !row.jobs.is_empty());
        if count(&ranking) < before {
            notes.push(
                "Its `where` leaves out the seeds that diverged or failed. Say so in the caption."
                    .to_owned(),
            );
        }
        let mut window = options
            .trace
            .window
            .map(|(from, to)| (from.max(-1e15), to.min(1e15)));
        if options.trace.is_over_time {
            window = None;
            notes.push("A declared figure has steps along x, since a result's times depend on its machine.".to_owned());
        }
        let mut series: Vec<String> = ranking.differing().into_iter().map(str::to_owned).collect();
        if shows_seeds {
            series.push(SEED.to_owned());
        }
        let request = FigureRequest {
            column,
            series,
            has_log_y: options.has_log_y,
            smooth: options.trace.smooth,
            window,
            ..FigureRequest::default()
        };
        Self::checked(ranking.declare_figure(&request), &ranking, notes)
    }

    fn of_exploration(results: &Results, kind: FigureKind) -> Result<Self> {
        let board = results.board();
        let mut ranking = results.ranking(Unit::Setting)?;
        let mut request = FigureRequest {
            kind,
            column: explore::column_of(results, &ranking)?.ok_or_else(no_metric)?,
            axes: results.view.all("axis"),
            step: results.loaded.step,
            ..FigureRequest::default()
        };
        if let (FigureKind::Scatter, [name]) = (kind, &request.axes[..]) {
            let axis = ParameterAxis::new(name, board.jobs.iter().map(|job| &job.params));
            request.has_log_x = axis.scale == AxisScale::Log;
        }
        // A search goes by its objective and all of its trials, whatever else the page shows.
        if kind == FigureKind::BestSoFar {
            ranking = Ranking::new(board, &JobFilter::default(), Unit::Setting)?;
            request.column = board.objective().ok_or_else(no_metric)?;
            request.step = board.step("")?;
            request.series = board
                .searches()
                .pop()
                .map(|search| search.parameters)
                .unwrap_or_default();
        }
        Self::checked(ranking.declare_figure(&request), &ranking, Vec::new())
    }

    /// Without a `where`, no rows would come out as all of them.
    fn checked(
        declaration: Declaration,
        ranking: &Ranking<'_>,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        if ranking.rows.is_empty() {
            return Err(Error::Invalid(
                "the view shows no setting, so there is nothing to declare".to_owned(),
            ));
        }
        let mut jobs = ranking.rows.iter().flat_map(|row| &row.jobs);
        if jobs.any(|job| ranking.board.jobs[*job].state != JobState::Succeeded) {
            notes.push("Tables and figures show only the jobs that have succeeded.".to_owned());
        }
        notes.extend(ranking.warnings.iter().cloned());
        Ok(Self { declaration, notes })
    }
}

fn split_into_seeds_if(is_wanted: bool, ranking: &mut Ranking<'_>) {
    if !is_wanted {
        return;
    }
    let mut seen = std::collections::HashSet::new();
    for row in std::mem::take(&mut ranking.rows) {
        for job in row.jobs.iter().filter(|job| seen.insert(**job)) {
            ranking.rows.push(sweepr_report::board::Row {
                jobs: vec![*job],
                ..row.clone()
            });
        }
    }
    ranking.unit = Unit::Job;
}

fn no_metric() -> Error {
    Error::Invalid("no job has reported such a metric yet".to_owned())
}
