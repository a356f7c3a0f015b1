//! Each run's values, taken at the steps that the table asks for.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use sweepr_spec::SpecError;
use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::Extreme;
use sweepr_spec::ids::JobId;
use sweepr_spec::metrics::Labels;
use sweepr_spec::text::{count, list_some};

use super::at::{Lookup, Step, Steps};
use super::filter::{includes_stage, passes_on_parameters};
use super::labels::LabelKinds;
use super::names::{declared_metrics, used_names};
use crate::curves::{CurveKey, Curves};
use crate::run::{Measure, Run};

/// One value of one run.
#[derive(Debug)]
pub struct Reading<'a> {
    /// As the table names it.
    pub metric: &'a str,
    pub labels: Cow<'a, Labels>,
    /// `None` if the run logged nothing at the step.
    pub value: Option<f64>,
    /// The step, if a curve chose it.
    pub step: Option<f64>,
}

pub struct RunReadings<'a> {
    pub run: &'a Run,
    /// False if `where` rules out all of its values. They still tell what to expect of other runs.
    pub is_wanted: bool,
    pub readings: Vec<Reading<'a>>,
}

pub struct Readings<'a> {
    /// Those of the table's stages.
    pub runs: Vec<RunReadings<'a>>,
    /// One without a value for each metric that the table names, for as long as no run has reported.
    pub placeholders: Vec<Reading<'a>>,
    pub label_kinds: LabelKinds<'a>,
    pub warnings: Vec<String>,
}

impl<'a> Readings<'a> {
    pub fn new(
        steps: &'a Steps,
        runs: &'a [Run],
        curves: &mut dyn Curves,
    ) -> Result<Self, SpecError> {
        let spec = &steps.spec;
        let mut runs: Vec<&Run> = runs.iter().collect();
        runs.retain(|run| includes_stage(spec, run));
        let label_kinds = LabelKinds::of(&runs);
        let mut ignored = label_kinds.identifiers.clone();
        for name in used_names(spec) {
            ignored.remove(name);
        }
        let mut label_names = HashSet::new();
        for measure in runs.iter().flat_map(|run| &run.measures) {
            label_names.extend(measure.labels.keys().map(String::as_str));
        }

        let mut reader = Reader::new(steps, curves, ignored);
        let mut all = Vec::with_capacity(runs.len());
        for run in runs {
            // A label comes before a parameter of the same name.
            let is_wanted = passes_on_parameters(spec, run, |name| !label_names.contains(name));
            all.push(RunReadings {
                run,
                is_wanted,
                readings: reader.read(run, is_wanted)?,
            });
        }
        let mut placeholders = Vec::new();
        for metric in declared_metrics(spec) {
            placeholders.push(Reading {
                metric,
                labels: Cow::default(),
                value: None,
                step: None,
            });
        }
        Ok(Self {
            runs: all,
            placeholders,
            label_kinds,
            warnings: reader.warnings(),
        })
    }
}

struct Reader<'a, 'c> {
    steps: &'a Steps,
    /// By the metric as jobs report it, each with its name in the table.
    lookups: HashMap<&'a str, Vec<(&'a str, &'a Lookup)>>,
    curves: &'c mut dyn Curves,
    ignored_labels: HashSet<&'a str>,
    /// By the table's name for a metric: the jobs that have it, but not at its step.
    gaps: IndexMap<&'a str, IndexSet<JobId>>,
}

/// What choosing a step came to.
enum Chosen {
    Step(f64),
    /// The choosing curve is NaN throughout.
    Diverged,
    NoCurve,
}

impl<'a, 'c> Reader<'a, 'c> {
    fn new(steps: &'a Steps, curves: &'c mut dyn Curves, ignored_labels: HashSet<&'a str>) -> Self {
        let mut lookups: HashMap<&str, Vec<_>> = HashMap::new();
        for (name, lookup) in &steps.lookups {
            let of_metric = lookups.entry(&lookup.metric).or_default();
            of_metric.push((name.as_str(), lookup));
        }
        Self {
            steps,
            lookups,
            curves,
            ignored_labels,
            gaps: IndexMap::new(),
        }
    }

    fn read(&mut self, run: &'a Run, is_wanted: bool) -> Result<Vec<Reading<'a>>, SpecError> {
        let mut readings = Vec::with_capacity(run.measures.len());
        let mut choosers = HashMap::new();
        for measure in &run.measures {
            let Some(lookups) = self.lookups.get(measure.metric.as_str()).cloned() else {
                readings.push(self.last_value(&measure.metric, measure));
                continue;
            };
            for (name, lookup) in lookups {
                if !lookup.takes(&measure.labels) {
                    continue;
                }
                let mut reading = self.last_value(name, measure);
                // They are part of its name now.
                for label in lookup.labels.keys() {
                    reading.labels.to_mut().remove(label);
                }
                if is_wanted && lookup.step != Step::Last {
                    self.take_at(&lookup.step, run.job, measure, &mut reading, &mut choosers)?;
                    if reading.value.is_none() {
                        self.gaps.entry(name).or_default().insert(run.job);
                    }
                }
                readings.push(reading);
            }
        }
        Ok(readings)
    }

    fn last_value(&self, name: &'a str, measure: &'a Measure) -> Reading<'a> {
        let is_ignored = |label: &String| self.ignored_labels.contains(label.as_str());
        let mut labels = Cow::Borrowed(&measure.labels);
        if measure.labels.keys().any(is_ignored) {
            let kept = measure
                .labels
                .iter()
                .filter(|(label, _)| !is_ignored(label));
            let kept = kept.map(|(label, text)| (label.clone(), text.clone()));
            labels = Cow::Owned(kept.collect());
        }
        Reading {
            metric: name,
            labels,
            value: Some(measure.value),
            step: None,
        }
    }

    /// `choosers` keeps the labels of the job's curves, by metric, from one call to the next.
    fn take_at(
        &mut self,
        step: &'a Step,
        job: JobId,
        measure: &Measure,
        reading: &mut Reading<'a>,
        choosers: &mut HashMap<&'a str, IndexSet<Labels>>,
    ) -> Result<(), SpecError> {
        let chosen = match step {
            Step::Last => return Ok(()),
            Step::Fixed(step) => Chosen::Step(*step),
            Step::Extreme(extreme) => {
                let metric = extreme.metric.as_str();
                if !choosers.contains_key(metric) {
                    let labels = self.curves.labels(job, metric)?;
                    choosers.insert(metric, labels.into_iter().collect());
                }
                let labels = choosing_curve(extreme, &choosers[metric], &measure.labels)?;
                let chosen = self.choose(job, extreme, labels)?;
                if let Chosen::Step(step) = chosen {
                    reading.step = Some(step);
                }
                chosen
            }
        };
        let curve = CurveKey {
            job,
            metric: &measure.metric,
            labels: &measure.labels,
        };
        reading.value = match chosen {
            Chosen::Step(step) => self.curves.value_at(curve, step)?,
            Chosen::Diverged => Some(f64::NAN),
            Chosen::NoCurve => None,
        };
        Ok(())
    }

    fn choose(
        &mut self,
        job: JobId,
        extreme: &Extreme,
        labels: Option<&Labels>,
    ) -> Result<Chosen, SpecError> {
        let Some(labels) = labels else {
            return Ok(Chosen::NoCurve);
        };
        let curve = CurveKey {
            job,
            metric: &extreme.metric,
            labels,
        };
        let step = self.curves.best_step(curve, extreme.better)?;
        Ok(step.map_or(Chosen::Diverged, Chosen::Step))
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, jobs) in &self.gaps {
            let lookup = &self.steps.lookups[*name];
            warnings.push(format!(
                "no `{}` was logged {} by {} ({}); such seeds count as missing",
                lookup.metric,
                lookup.step.describe(),
                count(jobs.len(), "job"),
                list_some(jobs.iter().map(JobId::to_string)),
            ));
        }
        warnings
    }
}

/// Which of a job's curves of the choosing metric goes with a value that has the labels `shown`: the one with the
/// same labels, or the only one, or the closest of those whose labels the value has too.
fn choosing_curve<'l>(
    extreme: &Extreme,
    candidates: &'l IndexSet<Labels>,
    shown: &Labels,
) -> Result<Option<&'l Labels>, SpecError> {
    let mut wanted = shown.clone();
    wanted.extend(extreme.labels.clone());
    if let Some(same) = candidates.get(&wanted) {
        return Ok(Some(same));
    }
    let mut allowed: Vec<&Labels> = candidates.iter().collect();
    allowed.retain(|labels| contains(labels, &extreme.labels));
    if allowed.len() < 2 {
        return Ok(allowed.pop());
    }
    let mut fitting = allowed.clone();
    fitting.retain(|labels| contains(&wanted, labels));
    let most = fitting.iter().map(|labels| labels.len()).max();
    fitting.retain(|labels| Some(labels.len()) == most);
    if let [only] = fitting[..] {
        return Ok(Some(only));
    }
    let curves = list_some(allowed.into_iter().map(describe));
    let message = format!(
        "a job has several curves of `{}` ({curves}); pick one with `where` inside `at`",
        extreme.metric
    );
    Err(SpecError::at(NO_LINE, message))
}

fn contains(all: &Labels, some: &Labels) -> bool {
    some.iter().all(|(name, text)| all.get(name) == Some(text))
}

fn describe(labels: &Labels) -> String {
    let pairs = labels.iter().map(|(name, text)| format!("{name}={text}"));
    pairs.collect::<Vec<_>>().join(" ")
}
