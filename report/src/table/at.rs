//! `at`: the step at which each of a table's metrics is taken, and the notes that say so.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use sweepr_spec::SpecError;
use sweepr_spec::error::NO_LINE;
use sweepr_spec::file::{At, Better, Extreme, TableSpec};
use sweepr_spec::filter::BoundFilter;
use sweepr_spec::metrics::{Labels, STEP};

use super::filter::includes_stage;
use crate::curves::Curves;
use crate::run::Run;

pub struct Steps {
    /// The declaration, in which a metric that is taken at several steps has a name for each.
    pub spec: TableSpec,
    /// By the name in `spec`.
    pub lookups: IndexMap<String, Lookup>,
    pub warnings: Vec<String>,
}

/// A metric as jobs report it, and where to take it.
#[derive(Debug, Clone, PartialEq)]
pub struct Lookup {
    pub metric: String,
    pub step: Step,
    /// As a metric's `where` gives them.
    pub labels: WantedLabels,
}

type WantedLabels = BTreeMap<String, Option<String>>;

impl Lookup {
    pub fn takes(&self, labels: &Labels) -> bool {
        self.labels
            .iter()
            .all(|(name, text)| labels.get(name) == text.as_ref())
    }
}

/// `acc[split=val]`
pub fn labelled_name<'a>(
    metric: &str,
    labels: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> String {
    let parts: Vec<String> = labels
        .into_iter()
        .map(|(name, text)| format!("{name}={text}"))
        .collect();
    if parts.is_empty() {
        metric.to_owned()
    } else {
        format!("{metric}[{}]", parts.join(","))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Last,
    Fixed(f64),
    Extreme(Extreme),
}

impl Steps {
    pub fn new(spec: &TableSpec, runs: &[Run], curves: &mut dyn Curves) -> Result<Self, SpecError> {
        let mut runs: Vec<&Run> = runs.iter().collect();
        runs.retain(|run| includes_stage(spec, run));
        let mut steps = Self {
            spec: spec.clone(),
            lookups: IndexMap::new(),
            warnings: Vec::new(),
        };
        choose_step_per_seed(&mut steps.spec, &runs);
        let has_labels = spec.metrics.iter().any(|metric| !metric.labels.is_empty());
        if steps.spec.steps().next().is_none() && !has_labels {
            return Ok(steps);
        }

        let mut builder = Builder {
            runs,
            curves,
            default: steps.spec.at.clone(),
            lookups: &mut steps.lookups,
            warnings: &mut steps.warnings,
        };
        let spec = &mut steps.spec;
        if spec.metrics.is_empty() {
            for metric in builder.reported_metrics() {
                builder.add(metric, None, spec.better, &WantedLabels::new())?;
            }
        }
        for metric in &mut spec.metrics {
            let better = metric.better.or(spec.better);
            metric.name = builder.add(&metric.name, metric.at.as_ref(), better, &metric.labels)?;
        }
        if let Some(best_of) = &mut spec.best_of {
            best_of.by = builder.add(
                &best_of.by,
                best_of.at.as_ref(),
                Some(best_of.better),
                &WantedLabels::new(),
            )?;
        }
        Ok(steps)
    }

    /// Whether the table shows the metric with this name, and does not only choose by it.
    fn shows(&self, name: &str) -> bool {
        let metrics = &self.spec.metrics;
        metrics.is_empty() || metrics.iter().any(|metric| metric.name == name)
    }

    /// The sentences that go under the table.
    pub fn methods(&self) -> Vec<String> {
        let mut by_step: IndexMap<String, IndexSet<&str>> = IndexMap::new();
        let mut self_chosen = IndexSet::new();
        for (name, lookup) in &self.lookups {
            if !self.shows(name) || lookup.step == Step::Last {
                continue;
            }
            let metrics = by_step.entry(lookup.step.describe()).or_default();
            metrics.insert(if lookup.labels.is_empty() {
                &lookup.metric
            } else {
                name
            });
            if self.chooses_on_itself(lookup) {
                self_chosen.insert(lookup.metric.as_str());
            }
        }
        let mut methods = Vec::new();
        for (step, metrics) in by_step {
            methods.push(format!("{}: {step}.", Vec::from_iter(metrics).join(", ")));
        }
        for metric in self_chosen {
            methods.push(format!(
                "Warning: the step was chosen on {metric} itself, so its values are optimistic."
            ));
        }
        methods
    }

    /// With labels, one metric may choose on its validation curve and be shown on its test curve.
    fn chooses_on_itself(&self, lookup: &Lookup) -> bool {
        let Step::Extreme(extreme) = &lookup.step else {
            return false;
        };
        let hides_chooser = |filter: &BoundFilter| {
            filter.terms.iter().any(
                |(name, allowed)| match (extreme.labels.get(name), allowed) {
                    (Some(label), Some(allowed)) => !allowed.iter().any(|value| value == label),
                    _ => false,
                },
            )
        };
        let filters = &self.spec.filters;
        let shows_another = extreme.labels.iter().any(|(name, text)| {
            lookup
                .labels
                .get(name)
                .is_some_and(|own| own.as_ref() != Some(text))
        });
        extreme.metric == lookup.metric
            && !shows_another
            && (filters.is_empty() || !filters.iter().all(hides_chooser))
    }

    /// What `best_of` chooses by: "val_acc at step 10".
    pub fn describe_criterion(&self) -> String {
        let Some(best_of) = &self.spec.best_of else {
            return String::new();
        };
        match self.lookups.get(&best_of.by) {
            Some(lookup) => format!("{} {}", lookup.metric, lookup.step.describe()),
            None => best_of.by.clone(),
        }
    }
}

impl Step {
    fn new(at: &At, metric: &str, better: Option<Better>) -> Self {
        match (at, better) {
            (At::Step(step), _) => Self::Fixed(*step),
            (At::Extreme(extreme), _) => Self::Extreme(extreme.clone()),
            (At::Best, Some(better)) => Self::Extreme(Extreme {
                better,
                metric: metric.to_owned(),
                labels: Labels::new(),
            }),
            (At::Last | At::Best, _) => Self::Last,
        }
    }

    /// "at each seed's step with the highest val_acc"
    pub fn describe(&self) -> String {
        match self {
            Self::Last => "at the last step".to_owned(),
            Self::Fixed(step) => format!("at step {step}"),
            Self::Extreme(extreme) => {
                let mut text = format!(
                    "at each seed's step with the {} {}",
                    extreme.better.superlative(),
                    extreme.metric
                );
                for (name, label) in &extreme.labels {
                    text += &format!(" {name}={label}");
                }
                text
            }
        }
    }

    /// For a heading: "max val_acc".
    fn brief(&self) -> String {
        match self {
            Self::Last => "last".to_owned(),
            Self::Fixed(step) => format!("step {step}"),
            Self::Extreme(extreme) => match extreme.better {
                Better::Higher => format!("max {}", extreme.metric),
                Better::Lower => format!("min {}", extreme.metric),
            },
        }
    }
}

/// `best_of: {over: [step]}` is another way to write `at`, unless jobs have a parameter or a label of that name.
fn choose_step_per_seed(spec: &mut TableSpec, runs: &[&Run]) {
    let Some(best_of) = &mut spec.best_of else {
        return;
    };
    let has_own_step = |run: &&Run| {
        let mut measures = run.measures.iter();
        run.params.contains_key(STEP) || measures.any(|measure| measure.labels.contains_key(STEP))
    };
    if !best_of.over.iter().any(|name| name == STEP) || runs.iter().any(has_own_step) {
        return;
    }
    best_of.over.retain(|name| name != STEP);
    let at = At::Extreme(Extreme {
        better: best_of.better,
        metric: best_of.by.clone(),
        labels: Labels::new(),
    });
    best_of.at.get_or_insert(at.clone());
    spec.at.get_or_insert(at);
    if best_of.over.is_empty() {
        spec.best_of = None;
    }
}

struct Builder<'a> {
    runs: Vec<&'a Run>,
    curves: &'a mut dyn Curves,
    /// The table's own `at`.
    default: Option<At>,
    lookups: &'a mut IndexMap<String, Lookup>,
    warnings: &'a mut Vec<String>,
}

impl<'a> Builder<'a> {
    fn reported_metrics(&self) -> IndexSet<&'a str> {
        let measures = self.runs.iter().flat_map(|run| &run.measures);
        measures.map(|measure| measure.metric.as_str()).collect()
    }

    /// Returns the name under which the table finds the values.
    fn add(
        &mut self,
        metric: &str,
        own: Option<&At>,
        better: Option<Better>,
        labels: &WantedLabels,
    ) -> Result<String, SpecError> {
        let at = own.or(self.default.as_ref()).unwrap_or(&At::Last);
        let mut step = Step::new(at, metric, better);
        let given = labels
            .iter()
            .filter_map(|(name, text)| Some((name, text.as_ref()?)));
        if let (At::Best, Step::Extreme(extreme)) = (at, &mut step) {
            extreme.labels.extend(
                given
                    .clone()
                    .map(|(name, text)| (name.clone(), text.clone())),
            );
        }
        if let Step::Extreme(extreme) = &step
            && self.lacks_steps(&extreme.metric)?
        {
            return Err(no_steps(&extreme.metric));
        }
        if step != Step::Last && self.lacks_steps(metric)? {
            if own.is_some() {
                return Err(no_steps(metric));
            }
            self.warnings.push(format!(
                "`{metric}` has no steps, so `at` does not apply to it; give it `at: last` if that is meant"
            ));
            step = Step::Last;
        }

        let lookup = Lookup {
            metric: metric.to_owned(),
            step,
            labels: labels.clone(),
        };
        let mut name = labelled_name(metric, given);
        let measures = self.runs.iter().flat_map(|run| &run.measures);
        let mut own = measures
            .filter(|measure| measure.metric == metric)
            .peekable();
        if own.peek().is_some() && !own.any(|measure| lookup.takes(&measure.labels)) {
            self.warnings
                .push(format!("no `{metric}` has the labels of `{name}`"));
        }
        while self
            .lookups
            .get(&name)
            .is_some_and(|taken| *taken != lookup)
        {
            name += &format!(" ({})", lookup.step.brief());
        }
        self.lookups.insert(name.clone(), lookup);
        Ok(name)
    }

    /// Whether jobs have reported the metric, but none with a step.
    fn lacks_steps(&mut self, metric: &str) -> Result<bool, SpecError> {
        let mut is_reported = false;
        for run in &self.runs {
            if run.measures.iter().any(|measure| measure.metric == metric) {
                is_reported = true;
                if !self.curves.labels(run.job, metric)?.is_empty() {
                    return Ok(false);
                }
            }
        }
        Ok(is_reported)
    }
}

fn no_steps(metric: &str) -> SpecError {
    let message = format!(
        "`at` needs the curve of `{metric}`, but no job has one. Log it with a `step`; \
         with --from, add the rows of `sweepr export --rows curves`"
    );
    SpecError::at(NO_LINE, message)
}
