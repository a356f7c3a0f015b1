//! The interactive curves: a plot for each metric, with a line for each setting or seed.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use sweepr_coordinator::{App, Error, Result};
use sweepr_report::board::{Job, JobValue, SeriesKey};
use sweepr_report::figure::{Trace, TraceOptions, note_on_smoothing};
use sweepr_spec::ids::JobId;
use sweepr_spec::job::JobState;
use sweepr_spec::limits;
use sweepr_spec::text::{count, list_some};

use super::load::CachedBoard;
use crate::view::View;

const COLOURS: usize = 16;
const MOST_DETAILED_LINES: usize = 100;

/// A setting, or one job.
#[derive(Clone)]
pub struct Group {
    pub name: String,
    pub loaded: Arc<CachedBoard>,
    pub jobs: Vec<usize>,
}

#[derive(Clone, Default)]
pub struct PlotOptions {
    /// The names of columns.
    pub metrics: Vec<String>,
    pub trace: TraceOptions,
    pub has_log_y: bool,
    pub shows_seeds: bool,
}

#[derive(Default)]
pub struct Plots {
    /// Each metric's name, and its [`Plot`] as JSON.
    pub plots: Vec<(String, String)>,
    pub legend: Vec<LegendEntry>,
    /// The seeds that diverged or failed.
    pub strays: IndexMap<JobId, Stray>,
    pub notes: IndexSet<String>,
}

pub struct LegendEntry {
    pub name: String,
    pub colour: usize,
    /// Those that have lines of their own.
    pub seeds: Vec<(JobId, String)>,
}

pub struct Stray {
    pub name: String,
    /// "diverged in loss at step 40"
    pub fate: String,
}

/// `assets/plots/curves.js` has the same type.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Plot<'a> {
    metric: &'a str,
    is_over_time: bool,
    is_log: bool,
    window: Option<(f64, f64)>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    name: String,
    colour: usize,
    seeds: usize,
    is_cut_short: bool,
    /// For a seed that diverged or failed, the words at its end. The y axis does not stretch to hold such a line.
    stray: Option<String>,
    /// x, mean, SD and the number of seeds. Over time, the step follows.
    points: Vec<Vec<Option<f64>>>,
}

/// A line before its curves have been read.
struct Wanted<'a> {
    metric: &'a str,
    name: String,
    colour: usize,
    jobs: Vec<(&'a Job, SeriesKey)>,
    is_stray: bool,
}

impl PlotOptions {
    /// Without the metrics.
    pub fn of(view: &View) -> Result<Self> {
        let smooth = view.parsed("smooth")?.unwrap_or(0.0);
        if !(0.0..1.0).contains(&smooth) {
            return Err(Error::Invalid(
                "the smoothing is a weight from 0 to below 1".to_owned(),
            ));
        }
        let window = match (view.parsed::<f64>("from")?, view.parsed::<f64>("to")?) {
            (None, None) => None,
            (from, to) => Some((
                from.unwrap_or(f64::NEG_INFINITY),
                to.unwrap_or(f64::INFINITY),
            )),
        };
        if window.is_some_and(|(from, to)| from.is_nan() || to.is_nan() || from >= to) {
            return Err(Error::Invalid("`from` has to be less than `to`".to_owned()));
        }
        Ok(Self {
            metrics: Vec::new(),
            trace: TraceOptions {
                smooth,
                is_over_time: view.has("x", "time"),
                window,
                is_crowded: false,
            },
            has_log_y: view.is_on("log"),
            shows_seeds: view.is_on("seeds"),
        })
    }
}

impl Group {
    /// Whether a job's curve is drawn apart from the mean. With it, the mean would explode, and then seem to recover.
    pub fn is_stray(job: &Job, curve: &JobValue) -> bool {
        !curve.last.is_finite() || job.state == JobState::Failed
    }

    /// The jobs that have a curve of the metric.
    pub fn curves(&self, metric: &str) -> Vec<(&Job, &JobValue)> {
        let board = &self.loaded.board;
        let Ok(column) = board.column(metric) else {
            return Vec::new();
        };
        let jobs = self.jobs.iter().map(|job| &board.jobs[*job]);
        let own = jobs.filter_map(|job| Some((job, job.value_in(column)?)));
        own.filter(|(_, curve)| curve.has_steps).collect()
    }

    fn name_of_seed(&self, job: &Job) -> String {
        match job.seed() {
            Some(seed) if self.jobs.len() > 1 => {
                format!("{} seed={seed}", self.name).trim().to_owned()
            }
            _ => self.name.clone(),
        }
    }
}

pub async fn plots(app: Arc<App>, mut groups: Vec<Group>, options: PlotOptions) -> Result<Plots> {
    // The seeds of a single setting are told apart by colour.
    if let [only] = &groups[..]
        && options.shows_seeds
    {
        let alone = |job: &usize| Group {
            name: only.name_of_seed(&only.loaded.board.jobs[*job]),
            loaded: only.loaded.clone(),
            jobs: vec![*job],
        };
        groups = only.jobs.iter().map(alone).collect();
    }
    let mut wanted = Vec::new();
    for metric in &options.metrics {
        for (index, group) in groups.iter().enumerate() {
            wanted.extend(lines_of(
                group,
                index % COLOURS,
                metric,
                options.shows_seeds,
            ));
        }
    }
    let curves: usize = wanted.iter().map(|line| line.jobs.len()).sum();
    if curves > limits::PAGE_CURVES {
        return Err(Error::Invalid(format!(
            "these are {curves} curves, and a page draws at most {}; show fewer settings, seeds or metrics",
            limits::PAGE_CURVES
        )));
    }
    let keys_of = |line: &Wanted<'_>| {
        line.jobs
            .iter()
            .map(|(job, key)| (job.id, key.clone()))
            .collect()
    };
    let trace_options = TraceOptions {
        is_crowded: wanted.len() > MOST_DETAILED_LINES,
        ..options.trace
    };
    let traces = app
        .traces(wanted.iter().map(keys_of).collect(), trace_options)
        .await?;

    let mut plots = Plots::default();
    plots.notes.extend(note_on_smoothing(options.trace.smooth));
    let mut lines: IndexMap<&str, Vec<Line>> = options
        .metrics
        .iter()
        .map(|metric| (metric.as_str(), Vec::new()))
        .collect();
    for (line, trace) in wanted.iter().zip(&traces) {
        plots.note(line, trace, &options);
        lines.entry(line.metric).or_default().push(Line::new(
            line,
            trace,
            options.trace.is_over_time,
        ));
    }
    for (metric, lines) in lines {
        let plot = Plot {
            metric,
            is_over_time: options.trace.is_over_time,
            is_log: options.has_log_y,
            window: options.trace.window,
            lines,
        };
        plots
            .plots
            .push((metric.to_owned(), serde_json::to_string(&plot)?));
    }
    plots.add_legend(&groups, &options);
    for group in &groups {
        plots.name_diverged_in_means(group, &options.metrics);
    }
    Ok(plots)
}

fn lines_of<'a>(
    group: &'a Group,
    colour: usize,
    metric: &'a str,
    shows_seeds: bool,
) -> Vec<Wanted<'a>> {
    let line = |name: String, jobs, is_stray| Wanted {
        metric,
        name,
        colour,
        jobs,
        is_stray,
    };
    let mut lines = Vec::new();
    let mut averaged = Vec::new();
    for (job, curve) in group.curves(metric) {
        let seed = (job, group.loaded.board.series[curve.series].clone());
        let is_stray = Group::is_stray(job, curve);
        if is_stray || shows_seeds {
            lines.push(line(group.name_of_seed(job), vec![seed], is_stray));
        } else {
            averaged.push(seed);
        }
    }
    if !averaged.is_empty() {
        let mut name = group.name.clone();
        if averaged.len() < group.jobs.len() {
            name += &format!(" ({} of {} seeds)", averaged.len(), group.jobs.len());
        }
        lines.insert(0, line(name, averaged, false));
    }
    lines
}

impl Wanted<'_> {
    fn is_cut_short(&self) -> bool {
        let mut states = self.jobs.iter().map(|(job, _)| job.state);
        states.any(|state| state == JobState::Pruned || state == JobState::Cancelled)
    }
}

impl Line {
    fn new(wanted: &Wanted<'_>, trace: &Trace, is_over_time: bool) -> Self {
        let mut points = Vec::new();
        for point in &trace.points {
            let summary = point.summary;
            let mut numbers = vec![
                Some(point.x),
                summary.mean,
                summary.sd,
                Some(summary.n as f64),
            ];
            if is_over_time {
                numbers.push(Some(point.step));
            }
            points.push(numbers);
        }
        let (first, _) = &wanted.jobs[0];
        let seed = first
            .seed()
            .map(|seed| format!("seed {seed} "))
            .unwrap_or_default();
        let fate = if trace.diverged_at.is_some() {
            "diverged"
        } else {
            "failed"
        };
        Self {
            name: wanted.name.clone(),
            colour: wanted.colour,
            seeds: wanted.jobs.len(),
            is_cut_short: wanted.is_cut_short(),
            stray: wanted.is_stray.then(|| format!("{seed}{fate}")),
            points,
        }
    }
}

impl Plots {
    fn note(&mut self, line: &Wanted<'_>, trace: &Trace, options: &PlotOptions) {
        let (first, _) = &line.jobs[0];
        if line.is_stray {
            let fate = match trace.diverged_at {
                Some(step) => format!("diverged in {} at step {step}", line.metric),
                None => "failed".to_owned(),
            };
            let name = line.name.clone();
            self.strays.entry(first.id).or_insert(Stray { name, fate });
        }
        let summaries = || trace.points.iter().map(|point| point.summary);
        let is_mean = line.jobs.len() > 1;
        let is_over_time = options.trace.is_over_time;
        for (applies, note) in [
            (
                is_mean,
                "A line is the mean over seeds, and its band the SD.",
            ),
            (
                line.is_stray,
                "A curve that diverged, or whose job failed, is dashed, is not in that plot's mean, and may leave the plot.",
            ),
            (
                line.is_cut_short(),
                "A line with pruned or cancelled seeds is dotted.",
            ),
            (
                is_mean && summaries().any(|summary| summary.n < line.jobs.len()),
                "At some steps a mean lacks seeds; the pointer shows how many it has.",
            ),
            (
                trace.is_interpolated,
                "Seeds that logged at different steps are interpolated linearly.",
            ),
            (
                trace.is_thinned,
                "A long line keeps its highest and lowest points; zoom in for all.",
            ),
            (
                options.has_log_y
                    && summaries().any(|summary| summary.mean.is_some_and(|mean| mean <= 0.0)),
                "A log axis cannot show zero or less.",
            ),
            (
                is_over_time,
                "Time is the seeds' mean running time when a step was reported.",
            ),
            (
                trace.lacks_times,
                "Not shown: results without times, which are older or from another home folder.",
            ),
        ] {
            if applies {
                self.notes.insert(note.to_owned());
            }
        }
    }

    /// An accuracy stays finite when the loss does not, so such a seed is still in that mean.
    fn name_diverged_in_means(&mut self, group: &Group, shown: &[String]) {
        let board = &group.loaded.board;
        for job in group.jobs.iter().map(|job| &board.jobs[*job]) {
            // What is neither better nor worse, such as a gradient's norm, may well be NaN in a sound run.
            let is_lost = |own: &&JobValue| {
                !own.last.is_finite() && board.columns[own.column].better.is_some()
            };
            let Some(lost) = job.values.iter().find(is_lost) else {
                continue;
            };
            let counts_in = |metric: &&String| {
                let curve = board
                    .column(metric)
                    .ok()
                    .and_then(|column| job.value_in(column));
                curve.is_some_and(|curve| !Group::is_stray(job, curve))
            };
            let still_in = list_some(shown.iter().filter(counts_in));
            let stray = self.strays.entry(job.id).or_insert(Stray {
                name: group.name_of_seed(job),
                fate: format!("diverged in {}", board.columns[lost.column].name),
            });
            if !still_in.is_empty() && group.jobs.len() > 1 {
                stray.fate += &format!(", and still counts in {still_in}");
            }
        }
    }

    fn add_legend(&mut self, groups: &[Group], options: &PlotOptions) {
        let mut without_curves = 0;
        for (index, group) in groups.iter().enumerate() {
            if options
                .metrics
                .iter()
                .all(|metric| group.curves(metric).is_empty())
            {
                without_curves += 1;
                continue;
            }
            let mut seeds = Vec::new();
            if options.shows_seeds || group.jobs.len() == 1 {
                for job in group.jobs.iter().map(|job| &group.loaded.board.jobs[*job]) {
                    seeds.push((
                        job.id,
                        job.seed()
                            .map_or("job".to_owned(), |seed| format!("seed {seed}")),
                    ));
                }
            }
            self.legend.push(LegendEntry {
                name: group.name.clone(),
                colour: index % COLOURS,
                seeds,
            });
        }
        if without_curves > 0 {
            let note = format!(
                "Without such a curve: {}.",
                count(without_curves, "chosen setting")
            );
            self.notes.insert(note);
        }
    }
}
