//! The heat map, as a table whose cells narrow the filter.

use sweepr_coordinator::{Error, Result};
use sweepr_report::explore::{Bin, HeatMap, ParameterAxis, Sample};
use sweepr_spec::error::unknown;
use sweepr_spec::file::Better;
use sweepr_spec::job_filter::{quote_name, quote_value};
use sweepr_spec::text::count;

use crate::results::{Choice, Results};

/// `style.css` has as many.
const SHADES: usize = 9;

pub struct Heat {
    /// The parameter across, and the one up.
    pub names: [String; 2],
    pub choices: [Vec<Choice>; 2],
    pub columns: Vec<String>,
    /// From the top.
    pub rows: Vec<(String, Vec<Option<Cell>>)>,
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub struct Cell {
    pub text: String,
    pub description: String,
    /// `None` if all of its settings diverged.
    pub shade: Option<usize>,
    pub link: String,
}

impl Heat {
    /// Unless the link names them, it takes the first two of `parameters`.
    pub fn new(
        results: &Results,
        parameters: &[String],
        samples: &[Sample<'_>],
        better: Option<Better>,
    ) -> Result<Option<Self>> {
        let (view, all) = (&results.view, &results.board().parameters);
        if all.len() < 2 {
            return Ok(None);
        }
        let mut names = [view.get("across"), view.get("up")];
        for side in [0, 1] {
            if names[side].is_empty() || (side == 1 && names[0] == names[1]) {
                let other = parameters.iter().find(|name| *name != names[1 - side]);
                names[side] = other.map_or("", String::as_str);
            } else if !all.iter().any(|name| name == names[side]) {
                return Err(Error::Invalid(unknown("parameter", names[side], all)));
            }
        }
        let mut heat = Self {
            names: names.map(str::to_owned),
            choices: names.map(|chosen| {
                all.iter()
                    .map(|name| Choice::new(name, name, name == chosen))
                    .collect()
            }),
            columns: Vec::new(),
            rows: Vec::new(),
            notes: Vec::new(),
        };
        let [x, y] =
            names.map(|name| ParameterAxis::new(name, samples.iter().map(|sample| sample.params)));
        match HeatMap::new([&x, &y], samples) {
            Ok(map) => heat.fill(results, &map, better),
            Err(error) => heat.notes.push(format!("{error}.")),
        }
        Ok(Some(heat))
    }

    fn fill(&mut self, results: &Results, map: &HeatMap, better: Option<Better>) {
        let [across, up] = &map.bins;
        self.columns = across.iter().map(Bin::label).collect();
        self.rows = up
            .iter()
            .map(|bin| (bin.label(), vec![None; across.len()]))
            .collect();
        let mut means: Vec<f64> = map
            .cells
            .iter()
            .filter_map(|cell| cell.summary.mean)
            .collect();
        means.sort_by(f64::total_cmp);
        means.dedup();
        let is_lower_better = better == Some(Better::Lower);
        // By rank, so that one bad cell does not give all others one colour.
        let shade = |mean: f64| {
            let shade = means.partition_point(|other| *other < mean) * (SHADES - 1)
                / (means.len() - 1).max(1);
            if is_lower_better {
                SHADES - 1 - shade
            } else {
                shade
            }
        };
        let others = results
            .view
            .with("q", results.filter.text_without(&map.names));
        for cell in &map.cells {
            let [x, y] = cell.place;
            let terms = format!(
                "{} {}",
                terms(&map.names[0], &across[x]),
                terms(&map.names[1], &up[y])
            );
            let mean = cell
                .summary
                .mean
                .map_or("diverged".to_owned(), |mean| mean.to_string());
            self.rows[y].1[x] = Some(Cell {
                text: cell.text(),
                description: format!(
                    "{mean} over {}",
                    count(cell.summary.n + cell.summary.diverged, "setting")
                ),
                shade: cell.summary.mean.map(shade),
                link: others
                    .with("across", &map.names[0])
                    .with("up", &map.names[1])
                    .narrowed(&terms)
                    .link(),
            });
        }
        self.rows.reverse();
        self.notes = map.notes();
        let end = if is_lower_better { "lower" } else { "higher" };
        self.notes.push(format!(
            "Colours go by rank, and brighter is {end}. Click a cell to select its settings."
        ));
    }
}

fn terms(name: &str, bin: &Bin) -> String {
    let [name, first, last] = [
        quote_name(name),
        quote_value(&bin.first),
        quote_value(&bin.last),
    ];
    if first == last {
        format!("{name}={first}")
    } else {
        format!("{name}>={first} {name}<={last}")
    }
}
