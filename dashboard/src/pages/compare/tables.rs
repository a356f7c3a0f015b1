//! The parameters, metrics and images of what is compared.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};
use sweepr_report::figure::number;
use sweepr_report::stats::paired_p_value;
use sweepr_report::table::{Cell, Mark};
use sweepr_spec::text::shorten;
use sweepr_spec::value::{SEED, plain};
use sweepr_spec::wire::JobDetail;

use super::sides::Side;
use crate::links::path_part;
use crate::pages::job::image_kind;
use crate::results::MetricCell;

const COMMAND: &str = "(command)";
const METRICS_SHOWN: usize = 60;
const IMAGES_SHOWN: usize = 24;

pub struct MetricRow {
    pub name: String,
    /// For each side that has the metric: its value, and how it stands to the first side's.
    pub cells: Vec<Option<(MetricCell, String)>>,
}

#[derive(Clone)]
pub struct Image {
    pub link: String,
    pub description: String,
}

/// Only those that differ, with the command and its variables.
pub fn parameters(sides: &[Side], details: &[JobDetail]) -> Vec<(String, Vec<String>)> {
    let mut rows: IndexMap<String, Vec<Option<String>>> = IndexMap::new();
    for (index, (side, job)) in sides.iter().zip(details).enumerate() {
        let mut set = |name: String, text: String| {
            rows.entry(name).or_insert_with(|| vec![None; sides.len()])[index] = Some(text);
        };
        let jobs = side
            .group
            .jobs
            .iter()
            .map(|job| &side.group.loaded.board.jobs[*job]);
        let mut values: IndexMap<&String, IndexSet<String>> = IndexMap::new();
        for (name, value) in jobs.flat_map(|job| &job.params) {
            values.entry(name).or_default().insert(plain(value));
        }
        for (name, texts) in values {
            set(name.clone(), Vec::from_iter(texts).join(", "));
        }
        for (name, text) in &job.spec.env {
            set(format!("${name}"), text.clone());
        }
        set(COMMAND.to_owned(), job.spec.program.to_string());
    }
    rows.retain(|_, texts| texts.windows(2).any(|pair| pair[0] != pair[1]));
    // It repeats the parameters, so it is worth a row only if they do not tell the sides apart.
    if rows.len() > 1 {
        rows.shift_remove(COMMAND);
    }
    let text = |text: Option<String>| shorten(&text.unwrap_or("–".to_owned()), 500);
    rows.into_iter()
        .map(|(name, texts)| (name, texts.into_iter().map(text).collect()))
        .collect()
}

/// Also returns the notes that go under them.
pub fn metrics(sides: &[Side]) -> (Vec<MetricRow>, Vec<String>) {
    let columns = sides
        .iter()
        .flat_map(|side| &side.group.loaded.board.columns);
    let names: IndexSet<&String> = columns.map(|column| &column.name).collect();
    let mut rows = Vec::new();
    for name in names.iter().take(METRICS_SHOWN) {
        let mut first = None;
        let mut cells = Vec::new();
        for (index, side) in sides.iter().enumerate() {
            let (board, jobs) = (&side.group.loaded.board, &side.group.jobs);
            let Ok(column) = board.column(name) else {
                cells.push(None);
                continue;
            };
            let own = board.cell(jobs, column);
            let change = first
                .as_ref()
                .and_then(|first| change(first, &own, !board.is_sequential));
            cells.push(Some((
                MetricCell::new(board, jobs, column, Mark::None),
                change.unwrap_or_default(),
            )));
            if index == 0 {
                first = Some(own);
            }
        }
        let name = (*name).clone();
        rows.push(MetricRow { name, cells });
    }
    let mut notes = vec![
        "Under a value is its difference from the first column. p is from a t-test paired by seed, on 3 or more, and is \
         not corrected for having picked these among others."
            .to_owned(),
    ];
    if names.len() > METRICS_SHOWN {
        notes.push(format!(
            "These are the first {METRICS_SHOWN} of {} metrics.",
            names.len()
        ));
    }
    (rows, notes)
}

/// "+0.012, p = 0.03"
fn change(first: &Cell, own: &Cell, may_test: bool) -> Option<String> {
    let difference = own.summary.mean? - first.summary.mean?;
    let sign = if difference > 0.0 { "+" } else { "" };
    let mut text = format!("{sign}{}", number(difference, 3));
    let by_seed: HashMap<_, _> = first.seeds.iter().copied().collect();
    let pair =
        |(seed, value): &(Option<i64>, Option<f64>)| Some((*value)? - (*by_seed.get(seed)?)?);
    let differences: Vec<f64> = own
        .seeds
        .iter()
        .filter_map(pair)
        .filter(|one| one.is_finite())
        .collect();
    if may_test
        && differences.len() >= 3
        && let Some(p_value) = paired_p_value(differences)
    {
        text += &format!(", p = {}", number(p_value, 2));
    }
    Some(text)
}

/// By their paths.
pub fn images(details: &[JobDetail]) -> Vec<(String, Vec<Option<Image>>)> {
    let mut rows: BTreeMap<&String, Vec<Option<Image>>> = BTreeMap::new();
    for (index, job) in details.iter().enumerate() {
        let seed = job
            .spec
            .params
            .get(SEED)
            .map(|seed| format!(", seed {seed}"))
            .unwrap_or_default();
        for path in job
            .artifacts
            .keys()
            .filter(|path| image_kind(path).is_some())
        {
            rows.entry(path)
                .or_insert_with(|| vec![None; details.len()])[index] = Some(Image {
                link: format!("/jobs/{}/file?artifact={}", job.job, path_part(path)),
                description: format!("{path}{seed}"),
            });
        }
    }
    let rows = rows.into_iter().take(IMAGES_SHOWN);
    rows.map(|(path, images)| (path.clone(), images)).collect()
}
