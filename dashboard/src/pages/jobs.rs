//! The page that lists a sweep's jobs: all, those of one cause of failure, or those behind one cell of a table.

use std::collections::{HashMap, HashSet};

use askama::Template;
use axum::extract::{Path, Query};
use sweepr_coordinator::{Download, JobRow, Result, StageChoice};
use sweepr_report::board::{Field, Ranking, Unit};
use sweepr_report::table::Mark;
use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::wire::ExportQuery;

use super::table_cell::CellTrace;
use super::tables;
use crate::html::{Chrome, Failure, Rendered, render};
use crate::pager::Pager;
use crate::results::{Choice, Content, Controls, Heading, Listing, MetricCell, Results, load};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

const PAGE_SIZE: usize = 100;
/// Each with the word for it in a link.
const FIRST_COLUMNS: [(&str, &str); 3] = [
    ("Job", "position"),
    ("Stage", "stage"),
    ("Parameters", "label"),
];
const LAST_COLUMNS: [(&str, &str); 3] = [
    ("State", "state"),
    ("Attempts", "attempts"),
    ("Time", "time"),
];

/// The jobs that a link narrows the list to, beside its filter.
#[derive(Default)]
struct Among {
    jobs: Option<HashSet<JobId>>,
    trace: Option<CellTrace>,
}

struct List {
    headings: Vec<Heading>,
    listing: Listing,
    rows: Vec<(JobId, Vec<MetricCell>)>,
    /// Read just now, and so perhaps newer than the rows.
    details: HashMap<(JobId, String), JobRow>,
    stages: Vec<String>,
    pager: Pager,
    warnings: Vec<String>,
    notes: Vec<String>,
    trace: Option<CellTrace>,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    controls: Controls,
    content: Content<List>,
}

pub async fn page(context: Context, Path(name): Path<String>, view: View) -> Rendered {
    let mut sweep = context.sweep(&name, "Jobs").await?;
    let results = load(&context, &mut sweep, &view, StageChoice::All).await?;
    sweep.selection = sweep.selection.without(&["sort", "down"]);
    let content = results
        .then(async |results| list(&context, &sweep, results).await)
        .await?;
    let mut controls = Controls::new(&sweep, &view, &results, &["state"]);
    if !controls.stages.is_empty() {
        controls
            .stages
            .insert(0, Choice::new("?", "all", view.get("stage").is_empty()));
    }
    if let Some(list) = content.ready() {
        controls.hidden = controls.hidden.without(&["column"]);
        for (job, _) in &list.rows {
            controls.hidden = controls.hidden.minus("job", &job.to_string());
        }
    }
    render(Page {
        chrome: sweep.chrome(context.access),
        sweep,
        controls,
        content,
    })
}

pub async fn csv(
    context: Context,
    Path(name): Path<String>,
    view: View,
) -> std::result::Result<Download, Failure> {
    let mut sweep = context.sweep(&name, "").await?;
    let results = load(&context, &mut sweep, &view, StageChoice::All)
        .await?
        .or_refuse()?;
    let among = Content::of(among(&context, &sweep, &view).await)?.or_refuse()?;
    let write = move |results: &Results| {
        let ranking = ranking(results, among.jobs.as_ref())?;
        Ok(Listing::new(&results.view, &ranking)?.csv(&ranking, &format!("{name}-jobs.csv")))
    };
    Ok(results.compute(write).await?)
}

pub async fn export(
    context: Context,
    Path(name): Path<String>,
    Query(query): Query<ExportQuery>,
) -> std::result::Result<Download, Failure> {
    Ok(context.app.export(&name, query).await?)
}

/// `None` while the tables are being made.
async fn among(context: &Context, sweep: &SweepFrame, view: &View) -> Result<Option<Among>> {
    let mut among = Among::default();
    if !view.get("cause").is_empty() {
        let jobs = context
            .app
            .failed_like(sweep.status.revision_id, view.get("cause"))
            .await?;
        among.jobs = Some(jobs.into_iter().collect());
    } else if !view.get("cell").is_empty() {
        let Some(trace) = tables::trace(context, sweep, view.get("cell")).await? else {
            return Ok(None);
        };
        among.jobs = Some(trace.jobs.iter().copied().collect());
        among.trace = Some(trace);
    }
    Ok(Some(among))
}

fn ranking<'a>(results: &'a Results, among: Option<&HashSet<JobId>>) -> Result<Ranking<'a>> {
    let (view, board) = (&results.view, results.board());
    let state: Option<JobState> = view.parsed("state")?;
    let mut ranking = Ranking::new(board, &results.filter, Unit::Job)?;
    ranking.rows.retain(|row| {
        let job = &board.jobs[row.jobs[0]];
        state.is_none_or(|state| job.state == state)
            && among.is_none_or(|among| among.contains(&job.id))
    });
    let down = view.parsed("down")?;
    let is_own = |name: &str| {
        matches!(
            board.field(name),
            Ok(Field::Parameter(_) | Field::Metric(_))
        )
    };
    match view.get("sort") {
        name if is_own(name) => ranking.rank(name, down)?,
        "" | "position" if down == Some(true) => ranking.rows.reverse(),
        "" | "position" => {}
        "label" => ranking.sort_by_parameters(down == Some(true)),
        "time" => ranking.rank("seconds", down)?,
        name => ranking.rank(name, down)?,
    }
    Ok(ranking)
}

async fn list(context: &Context, sweep: &SweepFrame, results: &Results) -> Result<Option<List>> {
    let Some(among) = among(context, sweep, &results.view).await? else {
        return Ok(None);
    };
    let mut list = results.compute(|results| List::new(results, among)).await?;
    let page = sweepr_coordinator::Listing {
        among: Some(list.rows.iter().map(|(job, _)| *job).collect()),
        // A job may be in several stages.
        limit: PAGE_SIZE * sweep.status.stages.len().max(1),
        ..Default::default()
    };
    let (details, _) = context
        .app
        .list_jobs(sweep.status.revision_id, &page)
        .await?;
    for row in details {
        list.details.insert((row.job, row.stage.clone()), row);
    }
    Ok(Some(list))
}

impl List {
    fn new(results: &Results, among: Among) -> Result<Self> {
        let (view, board) = (&results.view, results.board());
        let ranking = ranking(results, among.jobs.as_ref())?;
        let mut listing = Listing::new(view, &ranking)?;
        let link = |page| view.link_to_page(page);
        let pager = Pager::new(view.page()?, PAGE_SIZE, ranking.rows.len(), "job", link);
        let mut rows = Vec::new();
        let mut stages = Vec::new();
        for row in &ranking.rows[pager.range.clone()] {
            let job = &board.jobs[row.jobs[0]];
            rows.push((job.id, listing.cells(&ranking, &row.jobs, Mark::None)));
            stages.push(job.stage.clone());
        }
        let sort = Some(view.get("sort"))
            .filter(|sort| !sort.is_empty())
            .unwrap_or("position");
        let heading = |(title, word): (&str, &str)| {
            Heading::new(
                view,
                title,
                word,
                (word == sort).then_some(view.is_on("down")),
            )
        };
        let mut headings = Vec::from(FIRST_COLUMNS.map(heading));
        headings.append(&mut listing.headings);
        headings.extend(LAST_COLUMNS.map(heading));
        let mut notes = results.loaded.step.notes(board, &listing.columns);
        notes.retain(|_| !listing.columns.is_empty());
        Ok(Self {
            headings,
            listing,
            rows,
            details: HashMap::new(),
            stages,
            pager,
            warnings: ranking.warnings,
            notes,
            trace: among.trace,
        })
    }

    fn shown(&self) -> Vec<(&JobRow, &[MetricCell])> {
        let mut shown = Vec::new();
        for ((job, cells), stage) in self.rows.iter().zip(&self.stages) {
            if let Some(details) = self.details.get(&(*job, stage.clone())) {
                shown.push((details, cells.as_slice()));
            }
        }
        shown
    }
}
