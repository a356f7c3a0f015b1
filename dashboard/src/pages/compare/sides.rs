//! What is compared: from a link's picks and revisions to a column for each.

use sweepr_coordinator::{Error, Result, StageChoice};
use sweepr_report::board::{Ranking, Row, Unit};
use sweepr_spec::ids::JobId;

use crate::links::job_path;
use crate::pages::curves::{keep_picked, name_of};
use crate::results::{Group, Results, board_of};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

const MOST_SIDES: usize = 12;

pub struct Side {
    pub group: Group,
    /// To its first job.
    pub link: String,
}

/// With warnings. `None` while a board is being read.
type Sides = Option<(Vec<Side>, Vec<String>)>;

impl Side {
    fn new(results: &Results, sweep: &str, name: String, jobs: Vec<usize>) -> Self {
        Self {
            link: job_path(results.board().jobs[jobs[0]].id, sweep),
            group: Group {
                name,
                loaded: results.loaded.clone(),
                jobs,
            },
        }
    }

    /// Its code and its images stand for those of all its seeds.
    pub fn first_job(&self) -> JobId {
        self.group.loaded.board.jobs[self.group.jobs[0]].id
    }
}

pub async fn choose(context: &Context, sweep: &SweepFrame, results: &Results) -> Result<Sides> {
    let view = &results.view;
    let mut picks = view.all("pick").len() + view.all("job").len();
    picks = picks.max(1) * view.all("revision").len().max(1);
    if picks > MOST_SIDES {
        return Err(Error::Invalid(format!(
            "at most {MOST_SIDES} can be compared, and these are {picks}"
        )));
    }
    if view.get("revision").is_empty() {
        within_the_revision(context, sweep, results).await
    } else {
        across_revisions(context, sweep, results).await
    }
}

/// The oldest first, since the others are compared with it.
pub fn revisions(view: &View) -> Result<Vec<i64>> {
    let mut numbers = Vec::new();
    for text in view.all("revision") {
        numbers.push(
            text.parse()
                .map_err(|_| Error::Invalid(format!("`{text}` is no revision's number")))?,
        );
    }
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

async fn within_the_revision(
    context: &Context,
    sweep: &SweepFrame,
    results: &Results,
) -> Result<Sides> {
    let board = results.board();
    let mut own = results.clone();
    let mut foreign = results.view.all("job");
    foreign.retain(|id| {
        !board
            .jobs
            .iter()
            .any(|job| job.id.to_string().starts_with(id))
    });
    for id in &foreign {
        own.view = own.view.minus("job", id);
    }
    let mut ranking = own.ranking(Unit::Setting)?;
    if !keep_picked(&own, &mut ranking) {
        ranking
            .rows
            .truncate(if foreign.is_empty() { 2 } else { 0 });
        if ranking.rows.len() == 2 {
            ranking.warnings.push(
                "Nothing is picked, so these are the first two of the leaderboard.".to_owned(),
            );
        }
    }
    let differing = ranking.differing();
    let side = |row: &Row| {
        Side::new(
            results,
            &sweep.name,
            name_of(&ranking, row, &differing),
            row.jobs.clone(),
        )
    };
    let mut sides: Vec<Side> = ranking.rows.iter().map(side).collect();
    for id in foreign {
        let Some(side) = of_another_board(context, results, &id).await? else {
            return Ok(None);
        };
        sides.push(side);
    }
    Ok(Some((sides, ranking.warnings)))
}

/// A job of another stage, revision or sweep.
async fn of_another_board(context: &Context, results: &Results, id: &str) -> Result<Option<Side>> {
    let job = context.app.job(id).await?;
    let gone = || Error::NotFound(format!("no sweep holds job {id} any more"));
    let place = job.places.first().ok_or_else(gone)?;
    let name = format!("{}@{}", place.sweep, place.revision);
    let Some(other) = results_of(context, &name, &place.stage, results).await? else {
        return Ok(None);
    };
    let index = other
        .board()
        .jobs
        .iter()
        .position(|own| own.id == job.job)
        .ok_or_else(gone)?;
    let title = format!("{name} {} {}", place.stage, place.label);
    Ok(Some(Side::new(&other, &name, title, vec![index])))
}

/// The picked settings in each revision, or else the first of the leaderboard. Where a revision has no such setting, its
/// own first stands in.
async fn across_revisions(
    context: &Context,
    sweep: &SweepFrame,
    results: &Results,
) -> Result<Sides> {
    let mut keys = results.view.all("pick");
    if keys.is_empty() {
        let first = results
            .ranking(Unit::Setting)?
            .rows
            .first()
            .map(|row| row.setting);
        keys.extend(first.map(|setting| results.board().settings[setting].key.clone()));
    }
    let mut sides = Vec::new();
    let mut warnings = Vec::new();
    for number in revisions(&results.view)? {
        let name = format!("{}@{number}", sweep.status.name);
        let Some(own) = results_of(context, &name, &results.loaded.stage, results).await? else {
            return Ok(None);
        };
        let board = own.board();
        let mut ranking = Ranking::new(board, &own.filter, Unit::Setting)?;
        ranking.rank("", None)?;
        let mut rows: Vec<&Row> = ranking.rows.iter().collect();
        rows.retain(|row| keys.contains(&board.settings[row.setting].key));
        if rows.is_empty() {
            warnings.push(format!(
                "Revision {number} has no such setting, so the first of its leaderboard is shown."
            ));
            rows.extend(ranking.rows.first());
        }
        for row in rows {
            let title = format!(
                "revision {number} {}",
                board.describe(row.jobs[0], &board.parameters)
            );
            sides.push(Side::new(
                &own,
                &name,
                title.trim().to_owned(),
                row.jobs.clone(),
            ));
        }
    }
    Ok(Some((sides, warnings)))
}

/// All sides are taken at one step, whatever their own files say.
async fn results_of(
    context: &Context,
    sweep: &str,
    stage: &str,
    like: &Results,
) -> Result<Option<Results>> {
    let frame = context.sweep(sweep, "").await?;
    let at = like.loaded.step.name(like.board());
    let loaded = board_of(context, &frame, StageChoice::Named(stage.to_owned()), &at).await?;
    Ok(loaded.map(|loaded| Results {
        loaded,
        ..like.clone()
    }))
}
