//! The page that sets jobs, settings or revisions side by side.

mod code;
mod sides;
mod tables;

use std::sync::Arc;

use askama::Template;
use axum::extract::Path;
use sweepr_coordinator::{Result, StageChoice};
use sweepr_report::board::Unit;
use sweepr_spec::wire::Diff;

use self::code::ChangedFile;
use self::sides::Side;
use self::tables::{Image, MetricRow};
use super::curves::{PLOT_KEYS, metric_choices, plot_options, to_pick_from};
use crate::html::{Chrome, Rendered, render};
use crate::results::{Choice, Content, Controls, Plots, Results, load, plots};
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

const DIFFERENCES_SHOWN: usize = 200;

struct Comparison {
    sides: Vec<Side>,
    warnings: Vec<String>,
    to_pick_from: Vec<Choice>,
    curve_metrics: Vec<Choice>,
    /// Each name with its value on each side.
    parameters: Vec<(String, Vec<String>)>,
    metrics: Vec<MetricRow>,
    notes: Vec<String>,
    code: Vec<ChangedFile>,
    images: Vec<(String, Vec<Option<Image>>)>,
    /// Of each further revision from the first.
    revisions: Vec<Diff>,
    plots: Plots,
}

#[derive(Template)]
#[template(path = "compare.html")]
struct Page {
    chrome: Chrome,
    sweep: SweepFrame,
    controls: Controls,
    content: Content<Arc<Comparison>>,
}

impl Page {
    /// The table of these very sides, also where nothing was picked.
    fn declaring(&self, comparison: &Comparison) -> String {
        let mut view = self.controls.view.with("kind", "table");
        if view.get("pick").is_empty() && view.get("job").is_empty() {
            for Side { group, .. } in &comparison.sides {
                let board = &group.loaded.board;
                view = view.plus(
                    "pick",
                    &board.settings[board.jobs[group.jobs[0]].setting].key,
                );
            }
        }
        view.link_to("declare")
    }
}

pub async fn page(context: Context, Path(name): Path<String>, view: View) -> Rendered {
    let mut sweep = context.sweep(&name, "Compare").await?;
    let results = load(&context, &mut sweep, &view, StageChoice::WithValues).await?;
    let compare = async |results: &Results| {
        let Some((sides, warnings)) = sides::choose(&context, &sweep, results).await? else {
            return Ok(None);
        };
        let key = sweep.cache_key(&format!("compare{}", view.link()));
        let version: Vec<_> = sides.iter().map(|side| side.group.loaded.read_at).collect();
        let make = Comparison::new(
            context.app.clone(),
            sweep.status.name.clone(),
            results.clone(),
            sides,
            warnings,
        );
        context.cache.get_patiently(key, version, make).await
    };
    let content = results.then(compare).await?;
    let own: &[&str] = if content.ready().is_some() {
        &PLOT_KEYS
    } else {
        &[]
    };
    let mut controls = Controls::new(&sweep, &view, &results, own);
    for choice in content
        .ready()
        .iter()
        .flat_map(|comparison| &comparison.to_pick_from)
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

impl Comparison {
    async fn new(
        app: Arc<sweepr_coordinator::App>,
        sweep: String,
        results: Results,
        sides: Vec<Side>,
        warnings: Vec<String>,
    ) -> Result<Self> {
        let mut details = Vec::new();
        for side in &sides {
            details.push(app.job(&side.first_job().to_string()).await?);
        }
        let mut revisions = Vec::new();
        if let [first, others @ ..] = &sides::revisions(&results.view)?[..] {
            for other in others {
                revisions.push(
                    app.diff(
                        &format!("{sweep}@{other}"),
                        Some(&format!("{sweep}@{first}")),
                    )
                    .await?,
                );
            }
        }
        let options = plot_options(&results)?;
        let (metrics, mut notes) = tables::metrics(&sides);
        notes.splice(..0, results.loaded.step.notes(results.board(), &[]));
        Ok(Self {
            to_pick_from: results
                .compute(|results| Ok(to_pick_from(results, &results.ranking(Unit::Setting)?)))
                .await?,
            curve_metrics: metric_choices(&results, &options),
            parameters: tables::parameters(&sides, &details),
            code: code::changed_files(&app, &details).await?,
            images: tables::images(&details),
            plots: plots(
                app,
                sides.iter().map(|side| side.group.clone()).collect(),
                options,
            )
            .await?,
            metrics,
            notes,
            revisions,
            sides,
            warnings,
        })
    }
}
