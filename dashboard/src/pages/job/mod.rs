//! The page of one job, and the downloads of its logs and files.

mod actions;
mod tree;

use std::sync::Arc;

use askama::Template;
use axum::extract::Path;
use sweepr_coordinator::{App, Download, Error};
use sweepr_report::figure::{Figure, Resampling, SeedCurves, SettingCurves};
use sweepr_spec::file::Scale;
use sweepr_spec::files::FileEntry;
use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::limits::AXIS_TITLE_CHARS;
use sweepr_spec::text::{count, shorten};
use sweepr_spec::value::{self, Params};
use sweepr_spec::wire::{AttemptView, JobDetail, JobPlace};

use self::actions::Standing;
use self::tree::Tree;
use crate::html::{Chrome, Failure, Rendered, render};
use crate::links::{job_path, sweep_path};
use crate::site::Context;
use crate::view::View;

const LOG_BYTES: usize = 256 << 10;
const CURVES_SHOWN: usize = 12;
/// Of metrics, inputs and attempts.
const MAX_LISTED: usize = 200;

#[derive(Template)]
#[template(path = "job.html")]
struct Page<'a> {
    chrome: Chrome,
    view: &'a View,
    job: &'a JobDetail,
    /// In the sweep that the user came from, or else in the newest.
    place: Option<&'a JobPlace>,
    standing: Standing,
    /// The one whose log is shown.
    attempt: Option<&'a AttemptView>,
    /// Its end, and whether there is more. `None` while it is being read.
    log: Option<Arc<(String, bool)>>,
    /// `None` while they are being drawn.
    curves: Option<Arc<Vec<String>>>,
    artifacts: Tree,
    code: Tree,
}

impl Page<'_> {
    fn params(&self) -> Vec<(&String, String)> {
        self.job
            .spec
            .params
            .iter()
            .map(|(name, value)| (name, shorten(&value::plain(value), 500)))
            .collect()
    }

    /// What tells an input from the job's others.
    fn distinction(&self, params: &Params) -> String {
        let differing = params
            .iter()
            .filter(|(name, value)| !self.all_inputs_have(name, value));
        shorten(&value::describe(differing), 120)
    }

    fn all_inputs_have(&self, name: &str, value: &value::Value) -> bool {
        let mut inputs = self.job.spec.inputs.iter().take(MAX_LISTED);
        inputs.all(|input| input.params.get(name) == Some(value))
    }

    fn error(&self) -> Option<&str> {
        if self.job.state != JobState::Failed {
            return None;
        }
        let latest = self.job.attempts.first()?;
        match &latest.error {
            Some(error) => Some(error),
            None => Some("Its workers were lost too many times in a row."),
        }
    }

    /// To one of its sweep's tabs, with this job picked.
    fn link_to(&self, place: &JobPlace, tab: &str) -> String {
        let view = View::default()
            .plus("stage", &place.stage)
            .plus("job", &self.job.job.to_string());
        let sweep = sweep_path(&format!("{}@{}", place.sweep, place.revision));
        view.link_to(&format!("{sweep}/{tab}"))
    }

    fn input_link(&self, job: &JobId) -> String {
        job_path(*job, self.view.get("sweep"))
    }
}

pub async fn page(context: Context, Path(id): Path<String>, view: View) -> Rendered {
    let app = &context.app;
    let job = app.job(&id).await?;
    let wanted: Option<u32> = view.parsed("attempt")?;
    let mut attempts = job.attempts.iter();
    let attempt = attempts.find(|attempt| wanted.is_none_or(|wanted| wanted == attempt.number));
    if let (Some(wanted), None) = (wanted, attempt) {
        let made = count(job.attempts.len(), "attempt");
        return Err(Error::NotFound(format!(
            "This job has no attempt {wanted}; it has had {made}."
        ))
        .into());
    }
    // New lines and points come only while an attempt runs.
    let seconds = job.attempts.first().map(|latest| latest.seconds.to_bits());
    let version = (job.state.to_string(), job.attempts.len(), seconds);
    let mut log = None;
    if let Some(attempt) = attempt {
        let (app, id, number) = (app.clone(), job.job, attempt.number);
        let read = async move { app.log_on_screen(id, number, LOG_BYTES).await };
        log = context
            .cache
            .get_patiently(format!("log {id} {number}"), &version, read)
            .await?;
    }
    let draw = draw_curves(app.clone(), job.job);
    let curves = context
        .cache
        .get_patiently(format!("curves of {}", job.job), &version, draw)
        .await?;

    let standing = Standing::new(&job, &app.holders(job.job).await?, view.get("sweep"));
    let place = job
        .places
        .iter()
        .find(|place| Some(&place.sweep) == standing.sweep.as_ref());
    let no_code = Default::default();
    let code = job
        .snapshot
        .as_ref()
        .map_or(&no_code, |snapshot| &snapshot.files);
    render(Page {
        chrome: Chrome::new(&format!("Job {}", job.job), "/", context.access),
        place: place.or(job.places.first()),
        artifacts: Tree::new(files_left_by(&job), job.job, "artifact", &view)?,
        code: Tree::new(code, job.job, "code", &view)?,
        view: &view,
        job: &job,
        standing,
        attempt,
        log,
        curves,
    })
}

/// Its artifacts, or what its last failure left.
fn files_left_by(job: &JobDetail) -> &sweepr_spec::files::Files {
    if job.artifacts.is_empty() {
        &job.failed_files
    } else {
        &job.artifacts
    }
}

async fn draw_curves(app: Arc<App>, job: JobId) -> Result<Vec<String>, Error> {
    // Short curves are whole, but the notes hold for those too.
    let resampling = Resampling {
        is_thinned: true,
        ..Resampling::default()
    };
    let mut drawn = Vec::new();
    for (name, curve) in app.curves_of_job(job, CURVES_SHOWN).await? {
        let only = SettingCurves {
            name: String::new(),
            seeds: SeedCurves {
                curves: vec![curve],
                resampling,
            },
            planned: 1,
        };
        let title = shorten(&name.to_string(), AXIS_TITLE_CHARS);
        let mut figure = Figure::of_settings(&title, vec![only], Scale::Linear);
        figure.notes.retain(|note| note != "One seed.");
        drawn.push(figure.inline_svg());
    }
    Ok(drawn)
}

pub async fn log(
    context: Context,
    Path((id, attempt)): Path<(String, String)>,
) -> Result<Download, Failure> {
    let job = context.app.job(&id).await?;
    let no_such = |_| Error::NotFound(format!("This job has no attempt {attempt}."));
    Ok(context
        .app
        .whole_log(job.job, attempt.parse().map_err(no_such)?)
        .await?)
}

pub async fn file(
    context: Context,
    Path(id): Path<String>,
    view: View,
) -> Result<Download, Failure> {
    let job = context.app.job(&id).await?;
    let Some((path, entry)) = find_file(&job, &view) else {
        return Err(Error::NotFound("The job has no such file.".to_owned()).into());
    };
    let name = path.rsplit('/').next().unwrap_or_default();
    let file = context.app.file(*entry, name).await?;
    Ok(match image_kind(name) {
        Some(kind) => file.with_kind(kind),
        None => file,
    })
}

fn find_file<'a>(job: &'a JobDetail, view: &View) -> Option<(&'a String, &'a FileEntry)> {
    let artifact = files_left_by(job).get_key_value(view.get("artifact"));
    artifact.or_else(|| job.snapshot.as_ref()?.files.get_key_value(view.get("code")))
}

pub fn image_kind(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1.to_lowercase().as_str() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
