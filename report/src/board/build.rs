//! From jobs as they are stored to a board's settings and columns.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use sweepr_spec::file::{Seeds, SweepFile};
use sweepr_spec::ids::Digest;
use sweepr_spec::value::{self, SEED};

use super::direction::Preferences;
use super::types::{Board, Column, Job, SeriesKey, Setting};
use crate::table::varying_parameters;

/// With fewer jobs, values that no two share may well be `val` and `test`.
const FEWEST_TO_TELL_AN_ID: usize = 3;

impl Board {
    /// The jobs' values point into `series`. `file` tells which metrics matter, and which way is better.
    pub fn new(mut jobs: Vec<Job>, series: Vec<SeriesKey>, file: Option<&SweepFile>) -> Self {
        let settings = gather_settings(&mut jobs);
        for job in &mut jobs {
            value::add_fields(&mut job.params);
        }
        let by_setting = jobs.iter().map(|job| (job.setting as i64, &job.params));
        let parameters = varying_parameters(by_setting);
        let parameters = parameters.into_iter().map(str::to_owned).collect();

        let stages: HashSet<&str> = jobs.iter().map(|job| job.stage.as_str()).collect();
        let preferences = Preferences::new(file, &stages);
        let is_sequential = file.is_some_and(|file| adds_seeds(file, &stages));
        let (mut columns, column_of_series) = gather_columns(&jobs, &series);
        name_columns(&mut columns, &jobs);
        let order = preferences.arrange(&mut columns);
        for job in &mut jobs {
            for own in &mut job.values {
                own.column = order[column_of_series[own.series]];
                columns[own.column].has_steps |= own.has_steps;
            }
            job.values.sort_by_key(|own| own.column);
        }
        Self {
            declared_step: columns.first().and_then(|first| preferences.step(first)),
            is_sequential,
            jobs,
            settings,
            parameters,
            columns,
            series,
        }
    }
}

fn adds_seeds(file: &SweepFile, stages: &HashSet<&str>) -> bool {
    let own = file
        .stages
        .iter()
        .filter(|stage| stages.contains(stage.name.as_str()));
    let mut seeds = own.map(|stage| stage.block.seeds.as_ref().or(file.top.seeds.as_ref()));
    seeds.any(|seeds| matches!(seeds, Some(Seeds::Until(_))))
}

fn gather_settings(jobs: &mut [Job]) -> Vec<Setting> {
    let mut settings: IndexMap<usize, Setting> = IndexMap::new();
    let mut keys = HashSet::new();
    for (index, job) in jobs.iter_mut().enumerate() {
        let entry = settings.entry(job.setting);
        job.setting = entry.index();
        let setting = entry.or_insert_with(|| Setting {
            key: new_key(job, &mut keys),
            jobs: Vec::new(),
        });
        setting.jobs.push(index);
    }
    settings.into_values().collect()
}

fn new_key(job: &Job, taken: &mut HashSet<u64>) -> String {
    let mut params = job.params.clone();
    params.remove(SEED);
    let text = format!("{} {}", job.stage, value::match_key(&params.into()));
    let mut key = Digest::of(text).short() >> 16;
    // Two cases may differ only in their commands.
    while !taken.insert(key) {
        key += 1;
    }
    format!("{key:012x}")
}

/// Also returns the column of each series.
fn gather_columns(jobs: &[Job], series: &[SeriesKey]) -> (Vec<Column>, Vec<usize>) {
    let identifiers = identifiers(jobs, series);
    let mut columns: IndexMap<SeriesKey, Column> = IndexMap::new();
    let mut column_of_series = Vec::new();
    for own in series {
        let mut key = own.clone();
        key.labels
            .retain(|name, _| !identifiers.contains(name.as_str()));
        let entry = columns.entry(key.clone());
        column_of_series.push(entry.index());
        entry.or_insert(Column {
            name: key.metric.clone(),
            metric: key.metric,
            labels: key.labels,
            has_steps: false,
            better: None,
            is_guessed: false,
            is_objective: false,
        });
    }
    (columns.into_values().collect(), column_of_series)
}

/// Labels such as a run's id: each job has one value, which no other has. They would give each job columns of its own.
fn identifiers<'a>(jobs: &[Job], series: &'a [SeriesKey]) -> HashSet<&'a str> {
    let mut job_with_value: HashMap<&str, HashMap<&str, usize>> = HashMap::new();
    let mut others = HashSet::new();
    for (index, job) in jobs.iter().enumerate() {
        let mut of_job: HashMap<&str, &str> = HashMap::new();
        let mut metrics = HashSet::new();
        let mut repeated = HashSet::new();
        for own in &job.values {
            let metric = &series[own.series].metric;
            if !metrics.insert(metric) {
                repeated.insert(metric);
            }
        }
        for own in &job.values {
            let key = &series[own.series];
            for (name, text) in &key.labels {
                let holders = job_with_value.entry(name).or_default();
                let is_shared = *holders.entry(text).or_insert(index) != index;
                let has_two = *of_job.entry(name).or_insert(text) != text;
                // Without the label, two of the job's values might fall into one column.
                let may_separate = repeated.contains(&key.metric) && key.labels.len() == 1;
                if is_shared || has_two || may_separate {
                    others.insert(name.as_str());
                }
            }
        }
    }
    job_with_value
        .retain(|name, holders| holders.len() >= FEWEST_TO_TELL_AN_ID && !others.contains(name));
    job_with_value.into_keys().collect()
}

/// Each gets the labels that tell it from its metric's other columns.
fn name_columns(columns: &mut [Column], jobs: &[Job]) {
    let mut by_metric: HashMap<String, Vec<&mut Column>> = HashMap::new();
    for column in columns {
        by_metric
            .entry(column.metric.clone())
            .or_default()
            .push(column);
    }
    let names = jobs.iter().flat_map(|job| job.params.keys());
    let parameters: HashSet<&String> = names.collect();
    for (metric, own) in by_metric {
        let mut common = own[0].labels.clone();
        common.retain(|name, text| own.iter().all(|one| one.labels.get(name) == Some(text)));
        for column in own {
            let mut parts = Vec::new();
            for (name, text) in &column.labels {
                if !common.contains_key(name) {
                    parts.push(format!("{name}={text}"));
                }
            }
            // Scripts often log their `lr`, and the bare name is the parameter's.
            if parts.is_empty() && parameters.contains(&metric) {
                parts.push("logged".to_owned());
            }
            if !parts.is_empty() {
                column.name = format!("{metric}[{}]", parts.join(","));
            }
        }
    }
}
