//! Which runs and values a table's `stages` and `where` let in.

use sweepr_spec::expr::Expr;
use sweepr_spec::file::TableSpec;
use sweepr_spec::filter::{BoundFilter, is_among};
use sweepr_spec::job::JobState;
use sweepr_spec::{Params, SpecError, Value};

use crate::run::Run;

/// Whether any of the run's values can get into the table, whatever their labels.
pub fn may_draw_on(spec: &TableSpec, run: &Run) -> bool {
    includes_stage(spec, run) && passes_on_parameters(spec, run, |_| true)
}

/// The same, but it may be a pruned run.
pub fn takes_in(spec: &TableSpec, run: &Run) -> bool {
    is_of_its_stages(spec, run) && passes_on_parameters(spec, run, |_| true)
}

/// A pruned run is no result, and none is to come of it.
pub fn includes_stage(spec: &TableSpec, run: &Run) -> bool {
    is_of_its_stages(spec, run) && run.state != JobState::Pruned
}

/// Counts the pruned runs that the table would otherwise draw on.
pub fn note_on_pruned(spec: &TableSpec, runs: &[Run]) -> Option<String> {
    let pruned = runs.iter().filter(|run| run.state == JobState::Pruned);
    match pruned.filter(|run| takes_in(spec, run)).count() {
        0 => None,
        1 => Some("1 pruned run is left out.".to_owned()),
        pruned => Some(format!("{pruned} pruned runs are left out.")),
    }
}

fn is_of_its_stages(spec: &TableSpec, run: &Run) -> bool {
    spec.stages.is_empty() || spec.stages.contains(&run.stage)
}

/// Looks only at the run's parameters, and among them at those that `counts` accepts.
pub fn passes_on_parameters(spec: &TableSpec, run: &Run, counts: impl Fn(&str) -> bool) -> bool {
    let picks_baseline = |name: &str| match &spec.relative_to {
        Some(relative_to) => relative_to.contains_key(name),
        None => false,
    };
    let applies =
        |name: &str| run.params.contains_key(name) && !picks_baseline(name) && counts(name);
    passes(spec, &run.params, applies).unwrap_or(true)
}

/// Whether `where` lets the values through, looking only at the names that `applies` accepts.
pub fn passes(
    spec: &TableSpec,
    scope: &Params,
    applies: impl Fn(&str) -> bool,
) -> Result<bool, SpecError> {
    let accepts = |filter| filter_accepts(filter, scope, &applies);
    if !spec.filters.is_empty() && !spec.filters.iter().any(accepts) {
        return Ok(false);
    }
    for condition in &spec.conditions {
        // As in a sweep's own `where`, a condition on a parameter that the job lacks does not apply to it.
        let is_usable = |name: &str| scope.contains_key(name) && applies(name);
        let is_relevant = condition.unknown_paths(is_usable).next().is_none();
        if is_relevant && !holds(condition, scope)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A label is text even if it holds a number, and in `k > 1` any text would be greater. Quotes ask for the text.
fn holds(condition: &Expr, scope: &Params) -> Result<bool, SpecError> {
    let number_in = |name: &str| {
        scope
            .get(name)?
            .as_str()?
            .parse::<serde_json::Number>()
            .ok()
    };
    let has_numbers = condition
        .possible_names()
        .any(|name| number_in(name).is_some());
    if !has_numbers || condition.source.contains(['"', '\'']) {
        return condition.holds(scope);
    }
    let mut with_numbers = scope.clone();
    for name in condition.possible_names() {
        if let Some(number) = number_in(name) {
            with_numbers.insert(name.to_owned(), number.into());
        }
    }
    condition.holds(&with_numbers)
}

fn filter_accepts(filter: &BoundFilter, scope: &Params, applies: impl Fn(&str) -> bool) -> bool {
    for (name, allowed) in &filter.terms {
        let actual = scope.get(name).unwrap_or(&Value::Null);
        if applies(name)
            && let Some(allowed) = allowed
            && !is_among(actual, allowed)
        {
            return false;
        }
    }
    true
}
