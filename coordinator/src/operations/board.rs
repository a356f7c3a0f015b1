//! The leaderboard, and the tables and figures that are drafted from it.

use std::collections::HashSet;

use sweepr_report::Report;
use sweepr_report::board::{Board, Declaration, Ranking, Step, Unit};
use sweepr_report::figure::table_pdf;
use sweepr_report::render;
use sweepr_spec::error::unknown;
use sweepr_spec::file::SweepFile;
use sweepr_spec::ids::{JobId, RevisionId};
use sweepr_spec::job_filter::{JobFilter, Operator};
use sweepr_spec::selection::Selection;
use sweepr_spec::text::count;
use sweepr_spec::wire::{Declarations, Format, LeaderboardQuery};

use super::app::App;
use super::download::Download;
use crate::error::{Error, Result};
use crate::store::curve_reader::CurveReader;
use crate::store::revisions::Revision;
use crate::store::{Db, board, results, revisions};

/// Whose jobs a board holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StageChoice {
    Named(String),
    /// Of the stages that have reported something, the one with the most settings.
    WithValues,
    /// The same, of those with curves.
    WithCurves,
    All,
}

pub struct StageBoard {
    pub board: Board,
    pub step: Step,
    /// Empty for all.
    pub stage: String,
}

/// A drafted table as LaTeX, or either kind as a PDF or a picture for a page.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DraftFormat {
    Pdf,
    Latex,
    Inline,
}

pub struct Drafted {
    pub content: Vec<u8>,
    pub warnings: Vec<String>,
}

impl StageChoice {
    /// A filter such as `stage=final` names one too.
    pub fn new(stage: &str, filter: &JobFilter, stages: &[String], otherwise: Self) -> Self {
        if !stage.is_empty() {
            return Self::Named(stage.to_owned());
        }
        for term in &filter.terms {
            if let [name] = term.texts().collect::<Vec<_>>()[..]
                && term.name == "stage"
                && term.operator == Operator::Equal
                && otherwise != Self::All
                && stages.iter().any(|own| own == name)
            {
                return Self::Named(name.to_owned());
            }
        }
        otherwise
    }
}

impl App {
    /// `at` is as [`Board::step`] reads it.
    pub async fn board(
        &self,
        revision: RevisionId,
        choice: StageChoice,
        at: &str,
    ) -> Result<StageBoard> {
        let _turn = self.reading_boards.acquire().await;
        load(&mut *self.read().await?, revision, choice, at).await
    }

    pub(crate) async fn leaderboard(
        &self,
        sweep: &str,
        query: LeaderboardQuery,
    ) -> Result<Download> {
        let filter = JobFilter::parse(&query.filter)?;
        let revision = revisions::find(&mut *self.read().await?, sweep, None).await?;
        let stages = revision.outline()?.stages;
        let choice = StageChoice::new(&query.stage, &filter, &stages, StageChoice::WithValues);
        let loaded = self.board(revision.id(), choice, &query.at).await?;
        let has_stages = stages.len() > 1;
        let write = move || {
            let (text, mut notes) = write_leaderboard(&loaded, &filter, &query)?;
            if has_stages && query.stage.is_empty() {
                notes.insert(0, format!("This is the stage `{}`.", loaded.stage));
            }
            let kind = match query.format {
                Format::Json => "application/json",
                Format::Csv => "text/csv; charset=utf-8",
                _ => "text/plain; charset=utf-8",
            };
            Ok(Download::new(kind, "leaderboard", text).with_warnings(&notes))
        };
        tokio::task::spawn_blocking(write).await?
    }

    /// It is made from the declaration's YAML, as it will be once that is in the sweep file.
    pub async fn draft(
        &self,
        revision: RevisionId,
        declaration: &Declaration,
        format: DraftFormat,
    ) -> Result<Drafted> {
        let turn = self.reporting.clone().acquire_owned().await;
        let mut db = self.read().await?;
        let sweep = revisions::get(&mut db, revision).await?.sweep;
        let runs = results::runs(&mut db, revision, &Selection::default()).await?;
        let declarations = Declarations {
            path: "the YAML".to_owned(),
            // A sweep file has to run something.
            source: format!("{}command: [none]\n", declaration.yaml()),
            ..Declarations::default()
        };
        let is_table = declaration.is_table;
        let mut curves = CurveReader::new(db);
        let make = move || {
            let _turn = turn;
            let report = Report::new(&sweep, runs, declarations, Selection::default())?;
            if is_table {
                draft_table(&report, format, &mut curves)
            } else {
                draft_figure(&report, format, &mut curves)
            }
        };
        tokio::task::spawn_blocking(make).await?
    }
}

/// Each job is judged at the step at which its stage's leaderboard takes it.
pub(super) async fn jobs_that_pass(
    db: &mut Db,
    revision: &Revision,
    filter: &str,
) -> Result<HashSet<JobId>> {
    let filter = JobFilter::parse(filter)?;
    let all = load(db, revision.id(), StageChoice::All, "").await?.board;
    let ranking = Ranking::new(&all, &filter, Unit::Job)?;
    // `cancel --only 'method!=adma loss>1'` must not go ahead.
    if let Some(warning) = ranking.warnings.first() {
        return Err(Error::Invalid(warning.clone()));
    }
    let ids = |ranking: Ranking<'_>| -> Vec<JobId> {
        ranking
            .rows
            .iter()
            .map(|row| ranking.board.jobs[row.jobs[0]].id)
            .collect()
    };
    let mut passing: HashSet<JobId> = ids(ranking).into_iter().collect();
    if !all.has_several_stages() {
        return Ok(passing);
    }
    for stage in revision.outline()?.stages {
        let own = load(db, revision.id(), StageChoice::Named(stage), "").await?;
        // A stage that lacks one of the names has been judged already.
        if let Ok(ranking) = Ranking::new(&own.board, &filter, Unit::Job) {
            for job in &own.board.jobs {
                passing.remove(&job.id);
            }
            passing.extend(ids(ranking));
        }
    }
    Ok(passing)
}

async fn load(
    db: &mut Db,
    revision: RevisionId,
    choice: StageChoice,
    at: &str,
) -> Result<StageBoard> {
    let stored = revisions::get(db, revision).await?;
    let stage = choose_stage(db, revision, stored.outline()?.stages, choice).await?;
    let mut jobs = board::jobs(db, revision, stage.as_deref()).await?;
    let (series, ids) = board::add_values(db, &mut jobs).await?;
    let build = move || Board::new(jobs, series, SweepFile::parse(&stored.source).ok().as_ref());
    let mut board = tokio::task::spawn_blocking(build).await?;
    // One stage's objective says nothing of the others.
    let is_undecided = at.is_empty() && board.has_several_stages();
    let step = if is_undecided {
        Step::Last
    } else {
        board.step(at)?
    };
    board::take_at(db, &mut board, &ids, step).await?;
    if !is_undecided && board.step("") == Ok(step) {
        board.show_scores_of_pruned();
    }
    Ok(StageBoard {
        board,
        step,
        stage: stage.unwrap_or_default(),
    })
}

async fn choose_stage(
    db: &mut Db,
    revision: RevisionId,
    names: Vec<String>,
    choice: StageChoice,
) -> Result<Option<String>> {
    let needs_curves = match choice {
        StageChoice::All => return Ok(None),
        StageChoice::Named(name) if names.is_empty() || names.contains(&name) => {
            return Ok(Some(name));
        }
        StageChoice::Named(name) => return Err(Error::Invalid(unknown("stage", &name, names))),
        _ if names.len() == 1 => return Ok(names.into_iter().next()),
        choice => choice == StageChoice::WithCurves,
    };
    let stages = board::stages(db, revision).await?.into_iter();
    // Of equals, this takes the last.
    let chosen =
        stages.max_by_key(|own| (needs_curves && own.has_curves, own.has_values, own.settings));
    Ok(chosen.map(|own| own.stage))
}

/// Also returns what the reader has to know.
fn write_leaderboard(
    loaded: &StageBoard,
    filter: &JobFilter,
    query: &LeaderboardQuery,
) -> Result<(String, Vec<String>)> {
    let board = &loaded.board;
    let unit = if query.seeds {
        Unit::Job
    } else {
        Unit::Setting
    };
    let mut ranking = Ranking::new(board, filter, unit)?;
    ranking.rank(&query.sort, query.descending)?;
    let names: Vec<String> = query.metrics.lines().map(str::to_owned).collect();
    let columns = board.shown_columns(&names, ranking.focus)?;

    let mut notes = ranking.warnings.clone();
    if ranking.rows.is_empty() {
        notes.push("Nothing passes the filter.".to_owned());
    } else if board.columns.is_empty() {
        notes.push("No job has reported a metric yet.".to_owned());
    } else {
        notes.extend(loaded.step.notes(board, &columns));
    }
    if !matches!(query.format, Format::Csv | Format::Json) {
        notes.extend(ranking.notes_on_marks("*", "~"));
    }
    if names.is_empty() && columns.len() < board.columns.len() {
        let others = count(board.columns.len() - columns.len(), "other metric");
        notes.push(format!("Not shown: {others}, which --metrics can name."));
    }
    ranking.rows.truncate(query.top.unwrap_or(usize::MAX));
    Ok((
        render::rows(&ranking.to_rows(&columns, query.format), query.format),
        notes,
    ))
}

fn draft_table(report: &Report, format: DraftFormat, curves: &mut CurveReader) -> Result<Drafted> {
    let Some((_, table)) = report.tables(None, curves)?.pop() else {
        return Err(Error::NotFound("there is no table".to_owned()));
    };
    let table = table?;
    let mut warnings = table.warnings.clone();
    let content = match format {
        DraftFormat::Pdf => {
            let file = table_pdf(&table).map_err(Error::Invalid)?;
            warnings.extend(file.warnings);
            file.content
        }
        DraftFormat::Latex => render::tables(&[table], Format::Latex).into_bytes(),
        DraftFormat::Inline => sweepr_report::figure::table_svg(&table).into_bytes(),
    };
    Ok(Drafted { content, warnings })
}

fn draft_figure(report: &Report, format: DraftFormat, curves: &mut CurveReader) -> Result<Drafted> {
    let Some((_, figure)) = report.figures(None, curves)?.pop() else {
        return Err(Error::NotFound("there is no figure".to_owned()));
    };
    let figure = figure?;
    let content = match format {
        DraftFormat::Pdf => figure.pdf().map_err(Error::Invalid)?,
        DraftFormat::Latex => {
            return Err(Error::Invalid(
                "a figure has no LaTeX; include its PDF".to_owned(),
            ));
        }
        DraftFormat::Inline => figure.inline_svg().into_bytes(),
    };
    Ok(Drafted {
        content,
        warnings: figure.warnings,
    })
}
