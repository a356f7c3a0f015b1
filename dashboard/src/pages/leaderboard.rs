//! The page that ranks a sweep's settings.

use askama::Template;
use axum::extract::Path;
use sweepr_coordinator::{Download, Result, StageChoice};
use sweepr_report::board::{Field, Ranking, Row, Unit};
use sweepr_report::brief_value;
use sweepr_report::table::Mark;
use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::text::count;
use sweepr_spec::value::plain;

use crate::html::{Chrome, Failure, Rendered, render};
use crate::pager::Pager;
use crate::results::{Content, Controls, Heading, Listing, MetricCell, Results, load};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

pub const PAGE_SIZE: usize = 50;
const SEEDS_SHOWN: usize = 200;

struct Leaderboard {
    best: Option<Best>,
    parameters: Vec<Heading>,
    listing: Listing,
    rows: Vec<SettingRow>,
    pager: Pager,
    warnings: Vec<String>,
    notes: Vec<String>,
}

struct Best {
    metric: String,
    setting: String,
    value: String,
    /// How sure that is.
    standing: String,
}

struct SettingRow {
    key: String,
    rank: usize,
    name: String,
    is_picked: bool,
    /// Each in brief, and in full.
    parameters: Vec<(String, String)>,
    jobs: usize,
    /// Empty if all have succeeded.
    states: String,
    cells: Vec<MetricCell>,
    /// Opens the row, or closes it.
    toggle: String,
    /// Empty while it is closed.
    seeds: Vec<SeedRow>,
}

struct SeedRow {
    job: JobId,
    name: String,
    is_picked: bool,
    state: JobState,
    step: Option<f64>,
    cells: Vec<MetricCell>,
}

#[derive(Template)]
#[template(path = "leaderboard.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    controls: Controls,
    content: Content<Leaderboard>,
}

pub async fn page(context: Context, Path(name): Path<String>, view: View) -> Rendered {
    let mut sweep = context.sweep(&name, "Leaderboard").await?;
    let results = load(&context, &mut sweep, &view, StageChoice::WithValues).await?;
    let content = results
        .then(async |results| results.compute(Leaderboard::new).await.map(Some))
        .await?;
    let mut controls = Controls::new(&sweep, &view, &results, &[]);
    // What has a checkbox needs no hidden field.
    if let Some(leaderboard) = content.ready() {
        controls.hidden = controls.hidden.without(&["column"]);
        for row in &leaderboard.rows {
            controls.hidden = controls.hidden.minus("pick", &row.key);
            for seed in &row.seeds {
                controls.hidden = controls.hidden.minus("job", &seed.job.to_string());
            }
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
    let results = load(&context, &mut sweep, &view, StageChoice::WithValues).await?;
    let write = move |results: &Results| {
        let ranking = results.ranking(Unit::Setting)?;
        let listing = Listing::new(&results.view, &ranking)?;
        Ok(listing.csv(&ranking, &format!("{name}-leaderboard.csv")))
    };
    Ok(results.or_refuse()?.compute(write).await?)
}

impl Leaderboard {
    fn new(results: &Results) -> Result<Self> {
        let (view, board) = (&results.view, results.board());
        let ranking = results.ranking(Unit::Setting)?;
        let listing = Listing::new(view, &ranking)?;
        let link = |page| view.link_to_page(page);
        let pager = Pager::new(view.page()?, PAGE_SIZE, ranking.rows.len(), "setting", link);
        let row = |index: usize| SettingRow::new(results, &ranking, &listing, index);
        let heading = |name: &String| {
            Heading::of_field(view, &ranking, name, &Field::Parameter(name.clone()))
        };

        let mut notes = vec!["Mean ± SD over the seeds that succeeded.".to_owned()];
        notes.extend(results.loaded.step.notes(board, &listing.columns));
        notes.extend(ranking.notes_on_marks("Bold", "Underlined"));
        Ok(Self {
            best: Best::new(&ranking),
            parameters: board.parameters.iter().map(heading).collect(),
            rows: pager.range.clone().map(row).collect(),
            warnings: ranking.warnings,
            listing,
            pager,
            notes,
        })
    }
}

impl Best {
    fn new(ranking: &Ranking<'_>) -> Option<Self> {
        let board = ranking.board;
        let column = ranking.focus?;
        let marked = |mark: Mark| ranking.rows.iter().filter(move |row| row.mark == mark);
        let best = marked(Mark::Best).next()?;
        let reading = board.read(&best.jobs, column);
        let seeds = reading.summary.n;
        let mut standing = format!("over {}.", count(seeds, "seed"));
        let equal = marked(Mark::Best).count() - 1;
        let tied = marked(Mark::Tied).count();
        if equal > 0 {
            standing += &format!(
                " The mean is the same for {}.",
                count(equal, "other setting")
            );
        }
        if seeds < 3 {
            standing += " It takes 3 seeds to test whether that is luck.";
        } else if tied > 0 {
            let least = if ranking.has_outsiders {
                "at least "
            } else {
                ""
            };
            standing += &format!(
                " These seeds cannot tell it from {least}{}.",
                count(tied, "other setting")
            );
        }
        let has_more_to_come = |row: &Row| {
            row.jobs
                .iter()
                .any(|job| board.jobs[*job].state.is_pending())
        };
        let so_far = if ranking.rows.iter().any(has_more_to_come) {
            " so far"
        } else {
            ""
        };
        Some(Self {
            metric: format!("{}{so_far}", board.columns[column].name),
            setting: board.describe(best.jobs[0], &ranking.differing()),
            value: reading.number(),
            standing,
        })
    }
}

impl SettingRow {
    fn new(results: &Results, ranking: &Ranking<'_>, listing: &Listing, index: usize) -> Self {
        let (view, board) = (&results.view, results.board());
        let row = &ranking.rows[index];
        let key = &board.settings[row.setting].key;
        let mut parameters = Vec::new();
        for name in &board.parameters {
            let value = board.jobs[row.jobs[0]].params.get(name);
            parameters.push(
                value
                    .map(|value| (brief_value(value), plain(value)))
                    .unwrap_or_default(),
            );
        }
        let mut seeds = Vec::new();
        for &index in row
            .jobs
            .iter()
            .take(SEEDS_SHOWN)
            .filter(|_| view.has("open", key))
        {
            let job = &board.jobs[index];
            seeds.push(SeedRow {
                job: job.id,
                name: job
                    .seed()
                    .map_or("job".to_owned(), |seed| format!("seed {seed}")),
                is_picked: view.has("job", &job.id.to_string()),
                state: job.state,
                step: job.step,
                cells: listing.cells(ranking, &[index], Mark::None),
            });
        }
        let mut states = ranking.describe_states(row);
        if states == JobState::Succeeded.name() {
            states.clear();
        }
        Self {
            key: key.clone(),
            rank: index + 1,
            name: board.describe(row.jobs[0], &board.parameters),
            is_picked: results.is_picked(row.setting),
            parameters,
            jobs: row.jobs.len(),
            states,
            cells: listing.cells(ranking, &row.jobs, row.mark),
            toggle: view.toggled("open", key).link(),
            seeds,
        }
    }
}
