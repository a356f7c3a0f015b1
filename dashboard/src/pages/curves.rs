//! The page of a sweep's training curves: the chosen settings and seeds, or else the first of the leaderboard.

use std::sync::Arc;

use askama::Template;
use axum::extract::Path;
use sweepr_coordinator::{Result, StageChoice};
use sweepr_report::board::{Column, Ranking, Row, Unit};
use sweepr_report::table::Mark;
use sweepr_spec::ids::JobId;
use sweepr_spec::text::count;

use crate::html::{Chrome, Rendered, render};
use crate::pager::Pager;
use crate::results::{Choice, Content, Controls, Group, PlotOptions, Plots, Results, load, plots};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

/// As many as colour-blind readers can tell apart.
const SETTINGS_BY_DEFAULT: usize = 8;
const MOST_TO_PICK_FROM: usize = 300;
/// The keys of [`PlotOptions`].
pub const PLOT_KEYS: [&str; 7] = ["metric", "smooth", "x", "log", "seeds", "from", "to"];

/// What is to be drawn.
pub struct Chosen<'a> {
    /// Its rows are the lines.
    pub ranking: Ranking<'a>,
    pub groups: Vec<Group>,
    pub options: PlotOptions,
    /// `None` if the lines were picked.
    pager: Option<Pager>,
    to_pick_from: Vec<Choice>,
}

struct Curves {
    metrics: Vec<Choice>,
    to_pick_from: Vec<Choice>,
    pager: Option<Pager>,
    warnings: Vec<String>,
    has_lines: bool,
    /// `None` while they are being read.
    plots: Option<Arc<Plots>>,
}

#[derive(Template)]
#[template(path = "curves.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    controls: Controls,
    content: Content<Curves>,
}

pub async fn page(context: Context, Path(name): Path<String>, view: View) -> Rendered {
    let mut sweep = context.sweep(&name, "Curves").await?;
    let results = load(&context, &mut sweep, &view, StageChoice::WithCurves).await?;
    let content = results
        .then(async |results| curves(&context, &sweep, results).await.map(Some))
        .await?;
    let mut controls = Controls::new(&sweep, &view, &results, &PLOT_KEYS).without_steps();
    controls.hidden = controls.hidden.without(&["top"]);
    // Without results, there is no list of metrics to hold them.
    for metric in view
        .all("metric")
        .iter()
        .filter(|_| content.ready().is_none())
    {
        controls.hidden = controls.hidden.plus("metric", metric);
    }
    for choice in content
        .ready()
        .iter()
        .flat_map(|curves| &curves.to_pick_from)
    {
        controls.hidden = controls.hidden.minus("pick", &choice.value);
    }
    render(Page {
        chrome: sweep.chrome(context.access),
        sweep,
        controls,
        content,
    })
}

async fn curves(context: &Context, sweep: &SweepFrame, results: &Results) -> Result<Curves> {
    let choose = |results: &Results| {
        let chosen = Chosen::new(results)?;
        let curves = Curves {
            metrics: metric_choices(results, &chosen.options),
            to_pick_from: chosen.to_pick_from,
            pager: chosen.pager,
            warnings: chosen.ranking.warnings,
            has_lines: !chosen.groups.is_empty(),
            plots: None,
        };
        Ok((curves, chosen.groups, chosen.options))
    };
    let (mut curves, groups, options) = results.compute(choose).await?;
    let key = sweep.cache_key(&format!("curves{}", results.view.link()));
    let draw = plots(context.app.clone(), groups, options);
    curves.plots = context
        .cache
        .get_patiently(key, results.loaded.read_at, draw)
        .await?;
    Ok(curves)
}

/// The link's options, with the metrics that it names or else the first that have curves.
pub fn plot_options(results: &Results) -> Result<PlotOptions> {
    let board = results.board();
    let mut options = PlotOptions::of(&results.view)?;
    for name in results.view.all("metric") {
        options
            .metrics
            .push(board.columns[board.column(&name)?].name.clone());
    }
    if options.metrics.is_empty() {
        let mut stepped = board.columns.iter().filter(|column| column.has_steps);
        let first = stepped.next();
        // Beside an accuracy, a loss says more than another accuracy.
        let is_opposite = |other: &&Column| {
            other.better.is_some() && Some(other.better) != first.map(|first| first.better)
        };
        let second = stepped.clone().find(is_opposite).or(stepped.next());
        options.metrics.extend(
            first
                .into_iter()
                .chain(second)
                .map(|column| column.name.clone()),
        );
    }
    options.metrics.dedup();
    Ok(options)
}

pub fn metric_choices(results: &Results, options: &PlotOptions) -> Vec<Choice> {
    let board = results.board();
    let shown: Vec<usize> = options
        .metrics
        .iter()
        .filter_map(|name| board.column(name).ok())
        .collect();
    Choice::of_columns(board, &shown, |column| board.columns[column].has_steps)
}

pub fn to_pick_from(results: &Results, ranking: &Ranking<'_>) -> Vec<Choice> {
    let differing = ranking.differing();
    let mut choices = Vec::new();
    for row in ranking.rows.iter().take(MOST_TO_PICK_FROM) {
        let key = &results.board().settings[row.setting].key;
        choices.push(Choice::new(
            key,
            &name_of(ranking, row, &differing),
            results.is_picked(row.setting),
        ));
    }
    choices
}

/// The link that takes a job out of every mean and line.
pub fn leaving_out(view: &View, job: &JobId) -> String {
    let job = job.to_string();
    view.narrowed(&format!("job!={job}"))
        .minus("job", &job)
        .link()
}

impl<'a> Chosen<'a> {
    pub fn new(results: &'a Results) -> Result<Self> {
        let view = &results.view;
        let mut ranking = results.ranking(Unit::Setting)?;
        let to_pick_from = to_pick_from(results, &ranking);

        let mut pager = None;
        if !keep_picked(results, &mut ranking) {
            let size = view
                .parsed("top")?
                .unwrap_or(SETTINGS_BY_DEFAULT)
                .clamp(1, sweepr_spec::limits::PAGE_CURVES);
            let pages = Pager::new(view.page()?, size, ranking.rows.len(), "setting", |page| {
                view.link_to_page(page)
            });
            ranking.rows = ranking.rows[pages.range.clone()].to_vec();
            pager = Some(pages);
        }
        let differing = ranking.differing();
        let group = |row: &Row| Group {
            name: name_of(&ranking, row, &differing),
            loaded: results.loaded.clone(),
            jobs: row.jobs.clone(),
        };
        Ok(Self {
            groups: ranking.rows.iter().map(group).collect(),
            options: plot_options(results)?,
            ranking,
            pager,
            to_pick_from,
        })
    }
}

/// Leaves a row for each picked setting that passes the filter, and one for each picked job. Returns false, and changes
/// nothing, if nothing is picked.
pub fn keep_picked(results: &Results, ranking: &mut Ranking<'_>) -> bool {
    let (view, board) = (&results.view, results.board());
    let jobs = view.all("job");
    let picked = view.all("pick").len() + jobs.len();
    if picked == 0 {
        return false;
    }
    ranking.rows.retain(|row| results.is_picked(row.setting));
    for id in jobs {
        if let Some(index) = board
            .jobs
            .iter()
            .position(|job| job.id.to_string().starts_with(&id))
        {
            ranking.rows.push(Row {
                setting: board.jobs[index].setting,
                jobs: vec![index],
                mark: Mark::None,
            });
        }
    }
    if ranking.rows.len() < picked {
        let missing = count(picked - ranking.rows.len(), "pick");
        ranking.warnings.push(format!(
            "Not shown: {missing} that the filter leaves out, or that this stage lacks."
        ));
    }
    true
}

/// Only what differs. A seed is named if it stands for itself, and not for its setting.
pub fn name_of(ranking: &Ranking<'_>, row: &Row, differing: &[&str]) -> String {
    let board = ranking.board;
    let mut name = match differing {
        [] if ranking.rows.len() == 1 => board.describe(row.jobs[0], &board.parameters),
        _ => board.describe(row.jobs[0], differing),
    };
    if let [only] = row.jobs[..]
        && board.settings[row.setting].jobs.len() > 1
        && let Some(seed) = board.jobs[only].seed()
    {
        name += &format!(" seed={seed}");
    }
    match name.trim() {
        "" => board.jobs[row.jobs[0]].stage.clone(),
        name => name.to_owned(),
    }
}
