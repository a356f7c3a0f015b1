//! From a page's link to the board that it shows.

use std::sync::Arc;
use std::time::Instant;

use sweepr_coordinator::{Error, Result, StageChoice};
use sweepr_report::board::{Board, Ranking, Step, Unit};
use sweepr_spec::job_filter::JobFilter;

use crate::format::sentence;
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

/// The keys that make up a selection.
const SELECTION: [&str; 7] = ["q", "stage", "at", "sort", "down", "pick", "job"];

pub struct CachedBoard {
    pub board: Board,
    pub step: Step,
    /// Empty for all.
    pub stage: String,
    /// Whatever is computed from the board is out of date once this changes.
    pub read_at: Instant,
}

#[derive(Clone)]
pub struct Results {
    pub view: View,
    pub filter: JobFilter,
    pub loaded: Arc<CachedBoard>,
}

/// A fault in the link is shown on the page, which keeps the form to mend it with.
pub enum Content<T> {
    Loading,
    Refused(String),
    Ready(T),
}

impl<T> Content<T> {
    pub fn of(made: Result<Option<T>>) -> Result<Self> {
        match made {
            Ok(Some(content)) => Ok(Self::Ready(content)),
            Ok(None) => Ok(Self::Loading),
            Err(Error::Invalid(cause)) => Ok(Self::Refused(sentence(&cause))),
            Err(error) => Err(error),
        }
    }

    pub fn ready(&self) -> Option<&T> {
        match self {
            Self::Ready(content) => Some(content),
            _ => None,
        }
    }

    /// Makes something of it, unless there is nothing yet.
    pub async fn then<U>(
        &self,
        make: impl AsyncFnOnce(&T) -> Result<Option<U>>,
    ) -> Result<Content<U>> {
        match self {
            Self::Loading => Ok(Content::Loading),
            Self::Refused(cause) => Ok(Content::Refused(cause.clone())),
            Self::Ready(content) => Content::of(make(content).await),
        }
    }

    /// For a download.
    pub fn or_refuse(self) -> Result<T> {
        match self {
            Self::Loading => Err(Error::Unavailable(
                "The results are still being read. Try again in a few seconds.".to_owned(),
            )),
            Self::Refused(cause) => Err(Error::Invalid(cause)),
            Self::Ready(content) => Ok(content),
        }
    }
}

/// Also gives the sweep's tabs the selection.
pub async fn load(
    context: &Context,
    sweep: &mut SweepFrame,
    view: &View,
    otherwise: StageChoice,
) -> Result<Content<Results>> {
    sweep.selection = view.only(&SELECTION);
    let filter = match JobFilter::parse(view.get("q")) {
        Ok(filter) => filter,
        Err(error) => return Content::of(Err(error.into())),
    };
    let stages: Vec<String> = sweep
        .status
        .stages
        .iter()
        .map(|stage| stage.name.clone())
        .collect();
    let choice = StageChoice::new(view.get("stage"), &filter, &stages, otherwise);
    let loaded = board_of(context, sweep, choice, view.get("at")).await;
    if let Ok(Some(loaded)) = &loaded
        && !sweep.selection.is_empty()
        && sweep.status.stages.len() > 1
    {
        // Another tab might choose another stage, in which these names mean nothing.
        sweep.selection = sweep.selection.with("stage", &loaded.stage);
    }
    let view = view.clone();
    Content::of(loaded.map(|loaded| {
        loaded.map(|loaded| Results {
            view,
            filter,
            loaded,
        })
    }))
}

pub async fn board_of(
    context: &Context,
    sweep: &SweepFrame,
    choice: StageChoice,
    at: &str,
) -> Result<Option<Arc<CachedBoard>>> {
    // With one stage, every choice comes to the same board.
    let choice = match &sweep.status.stages[..] {
        [only] if !matches!(choice, StageChoice::Named(_)) => StageChoice::Named(only.name.clone()),
        _ => choice,
    };
    let key = sweep.cache_key(&format!("board {choice:?} {at}"));
    let app = context.app.clone();
    let revision = sweep.status.revision_id;
    let at = at.to_owned();
    let read = async move {
        let loaded = app.board(revision, choice, &at).await?;
        Ok(CachedBoard {
            board: loaded.board,
            step: loaded.step,
            stage: loaded.stage,
            read_at: Instant::now(),
        })
    };
    context
        .cache
        .get_patiently(key, sweep.curves_version(), read)
        .await
}

impl Results {
    pub fn board(&self) -> &Board {
        &self.loaded.board
    }

    /// Filtered, sorted and marked as the link says.
    pub fn ranking(&self, unit: Unit) -> Result<Ranking<'_>> {
        let mut ranking = Ranking::new(self.board(), &self.filter, unit)?;
        ranking.rank(self.view.get("sort"), self.view.parsed("down")?)?;
        Ok(ranking)
    }

    pub fn is_picked(&self, setting: usize) -> bool {
        self.view.has("pick", &self.board().settings[setting].key)
    }

    /// For work that takes long on a large sweep.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let results = self.clone();
        tokio::task::spawn_blocking(move || work(&results)).await?
    }
}
