//! Tables for a sweep that declares none.

use indexmap::{IndexMap, IndexSet};
use sweepr_spec::file::{Dimension, TableSpec};
use sweepr_spec::value::SEED;
use sweepr_spec::{Params, Value};

use super::labels::LabelKinds;
use crate::run::Run;

/// One for each stage that has reported something: a row for each setting and label, a column for each metric.
pub fn automatic_specs(runs: &[Run]) -> Vec<TableSpec> {
    let mut by_stage: IndexMap<&str, Vec<&Run>> = IndexMap::new();
    for run in runs {
        by_stage.entry(&run.stage).or_default().push(run);
    }
    let mut specs = Vec::new();
    for (stage, runs) in by_stage {
        if runs.iter().all(|run| run.measures.is_empty()) {
            continue;
        }
        specs.push(TableSpec {
            name: stage.to_owned(),
            stages: vec![stage.to_owned()],
            rows: row_names(&runs).into_iter().map(Dimension::named).collect(),
            ..TableSpec::default()
        });
    }
    specs
}

/// The parameters that differ between settings but not between seeds, given each job's setting and parameters.
pub fn varying_parameters<'a>(jobs: impl Iterator<Item = (i64, &'a Params)>) -> IndexSet<&'a str> {
    let mut first_of_setting: IndexMap<i64, &Params> = IndexMap::new();
    let mut varying_by_seed = IndexSet::from([SEED]);
    for (setting, params) in jobs {
        let first = *first_of_setting.entry(setting).or_insert(params);
        for (name, value) in params {
            if first.get(name) != Some(value) {
                varying_by_seed.insert(name.as_str());
            }
        }
    }

    let settings: Vec<&Params> = first_of_setting.into_values().collect();
    let mut names = IndexSet::new();
    for params in &settings {
        names.extend(params.keys().map(String::as_str));
    }
    names.retain(|name| !varying_by_seed.contains(name) && varies(name, &settings));
    let varying = names.clone();
    names.retain(|name| !is_told_by_fields(name, &varying, &settings));
    names
}

/// Those parameters, and then the labels, except for ids of jobs.
fn row_names<'a>(runs: &[&'a Run]) -> IndexSet<&'a str> {
    let mut names = varying_parameters(runs.iter().map(|run| (run.setting, &run.params)));
    let identifiers = LabelKinds::of(runs).identifiers;
    for measure in runs.iter().flat_map(|run| &run.measures) {
        let labels = measure.labels.keys().map(String::as_str);
        names.extend(labels.filter(|label| !identifiers.contains(label)));
    }
    names
}

fn varies(param: &str, settings: &[&Params]) -> bool {
    let Some((first, others)) = settings.split_first() else {
        return false;
    };
    let value = first.get(param);
    others.iter().any(|params| params.get(param) != value)
}

/// Whether it is a mapping such as `net`, and settings that agree in `net.width` and its like agree in it too.
fn is_told_by_fields(param: &str, varying: &IndexSet<&str>, settings: &[&Params]) -> bool {
    let prefix = format!("{param}.");
    let fields: Vec<&str> = varying
        .iter()
        .copied()
        .filter(|name| name.starts_with(&prefix))
        .collect();
    let mut by_fields = IndexMap::new();
    for params in settings {
        let key: Vec<_> = fields.iter().map(|field| params.get(*field)).collect();
        let own = params.get(param);
        if !own.is_some_and(Value::is_object) || *by_fields.entry(key).or_insert(own) != own {
            return false;
        }
    }
    true
}
