//! A stage's jobs in a grid over its own axes. A cell holds several jobs when there are too many to show apart.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use sweepr_coordinator::Member;
use sweepr_report::brief_value;
use sweepr_spec::Value;
use sweepr_spec::job::JobState;
use sweepr_spec::job_filter::{quote_name, quote_value};
use sweepr_spec::value::SEED;
use sweepr_spec::wire::Counts;

use crate::format::brief;
use crate::links::{job_path, sweep_path};
use crate::view::View;

/// Over all stages.
const MAX_CELLS: usize = 2400;
const MAX_ROWS: usize = 60;
const MAX_COLUMNS: usize = 100;
/// A taller grid turns an axis into columns, if that leaves no more than so many.
const TALL: usize = 12;
const WIDE: usize = 36;
/// Where settings have no axes to go by, a row has so many.
const SETTINGS_PER_ROW: usize = 25;
/// A cell takes the first of these that any of its jobs is in.
const URGENCY: [JobState; 8] = {
    use JobState::{Cancelled, Failed, Pruned, Queued, Running, Skipped, Succeeded, Waiting};
    [
        Failed, Running, Queued, Waiting, Skipped, Cancelled, Succeeded, Pruned,
    ]
};

#[derive(Default)]
pub struct Grid {
    pub stage: String,
    /// For each axis along the top: its name, and each heading with the columns that it spans.
    pub header: Vec<(String, Vec<(String, usize)>)>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    pub cells: Vec<Option<Cell>>,
}

pub struct Cell {
    pub state: JobState,
    /// "3/5" for several jobs.
    pub count: String,
    pub description: String,
    pub link: String,
}

/// A parameter with its values, in the order in which jobs have them.
struct Axis<'a> {
    name: &'a str,
    values: IndexSet<&'a Value>,
}

struct Stage<'a> {
    sweep: &'a str,
    members: Vec<&'a Member>,
    max_cells: usize,
}

impl Grid {
    /// In the order of `stages`. Each grid has the most detail that fits.
    pub fn for_each_stage(members: &[Member], stages: &[String], sweep: &str) -> Vec<Self> {
        let mut by_stage: IndexMap<&str, Vec<&Member>> = stages
            .iter()
            .map(|name| (name.as_str(), Vec::new()))
            .collect();
        for member in members {
            by_stage.entry(&member.stage).or_default().push(member);
        }
        by_stage.retain(|_, members| !members.is_empty());
        let max_cells = (MAX_CELLS / by_stage.len().max(1)).max(1);
        let grid = |members| {
            Stage {
                sweep,
                members,
                max_cells,
            }
            .grid()
        };
        by_stage.into_values().map(grid).collect()
    }
}

impl<'a> Axis<'a> {
    fn new(name: &'a str, members: &[&'a Member]) -> Self {
        let values = members
            .iter()
            .map(|member| value_of(member, name))
            .collect();
        Self { name, values }
    }

    fn index_of(&self, member: &Member) -> usize {
        self.values
            .get_index_of(value_of(member, self.name))
            .unwrap_or(0)
    }
}

fn value_of<'a>(member: &'a Member, name: &str) -> &'a Value {
    member.params.get(name).unwrap_or(&Value::Null)
}

impl<'a> Stage<'a> {
    fn grid(&self) -> Grid {
        let mut settings: IndexMap<i64, Vec<&Member>> = IndexMap::new();
        for member in &self.members {
            settings.entry(member.setting).or_default().push(member);
        }
        let mut axes = self.axes(&settings);
        let seeds = Axis::new(SEED, &self.members);
        // Drawn values make no axis: each belongs to one setting.
        let is_drawn = axes
            .iter()
            .any(|axis| axis.values.len() > MAX_ROWS && 2 * axis.values.len() > settings.len());
        if is_drawn && settings.len() <= self.max_cells {
            return self.of_settings(&settings);
        }
        loop {
            if let Some(grid) = self
                .over(&axes, Some(&seeds))
                .or_else(|| self.over(&axes, None))
            {
                return grid;
            }
            // Without any axis, the one cell fits.
            let longest = (0..axes.len()).max_by_key(|axis| axes[*axis].values.len());
            match longest {
                Some(longest) => axes.remove(longest),
                None => return Grid::default(),
            };
        }
    }

    /// The parameters that differ between settings and are in their labels, which leave out what follows from others.
    fn axes(&self, settings: &IndexMap<i64, Vec<&'a Member>>) -> Vec<Axis<'a>> {
        let mut names = IndexSet::new();
        for first in settings.values().map(|seeds| seeds[0]) {
            for name in first.params.keys().filter(|name| *name != SEED) {
                if !names.contains(name.as_str())
                    && format!(" {}", first.label).contains(&format!(" {name}="))
                {
                    names.insert(name.as_str());
                }
            }
        }
        let is_per_seed = |name: &str| {
            let mut pairs = settings.values().flat_map(|seeds| seeds.windows(2));
            pairs.any(|pair| value_of(pair[0], name) != value_of(pair[1], name))
        };
        let axes = names
            .into_iter()
            .filter(|name| !is_per_seed(name))
            .map(|name| Axis::new(name, &self.members));
        axes.filter(|axis| axis.values.len() > 1).collect()
    }

    /// `None` if it would be too large.
    fn over(&self, axes: &[Axis<'a>], seeds: Option<&Axis<'a>>) -> Option<Grid> {
        let mut down: Vec<&Axis> = axes.iter().collect();
        let seed_columns = seeds.map_or(1, |seeds| seeds.values.len());
        let is_tall = axes.len() > 1 && self.rows_over(&down).len() > TALL;
        let split = axes.iter().position(|axis| axis.name == "split");
        let narrow = axes
            .iter()
            .rposition(|axis| is_tall && axis.values.len() * seed_columns <= WIDE);
        let across: Vec<&Axis> = split
            .or(narrow)
            .map(|axis| down.remove(axis))
            .into_iter()
            .chain(seeds)
            .collect();

        let rows = self.rows_over(&down);
        let columns: usize = across.iter().map(|axis| axis.values.len()).product();
        if rows.len() > MAX_ROWS || columns > MAX_COLUMNS || rows.len() * columns > self.max_cells {
            return None;
        }
        let mut grid = self.empty_grid();
        let mut span = columns;
        for axis in &across {
            span /= axis.values.len();
            let headings = axis.values.iter().map(|value| (heading(value), span));
            grid.header.push((
                axis.name.to_owned(),
                headings.cycle().take(columns / span).collect(),
            ));
        }
        let all: Vec<&Axis> = down.iter().chain(&across).copied().collect();
        for members in rows.values() {
            let mut by_column: HashMap<usize, Vec<&Member>> = HashMap::new();
            for member in members {
                let column = across.iter().fold(0, |column, axis| {
                    column * axis.values.len() + axis.index_of(member)
                });
                by_column.entry(column).or_default().push(member);
            }
            let named = down.iter().filter_map(|axis| {
                Some(format!(
                    "{}={}",
                    axis.name,
                    brief_value(members[0].params.get(axis.name)?)
                ))
            });
            grid.rows.push(Row {
                name: brief(&named.collect::<Vec<_>>().join(" ")),
                cells: (0..columns)
                    .map(|column| self.cell(by_column.get(&column)?, &all))
                    .collect(),
            });
        }
        Some(grid)
    }

    /// It stops once there are too many.
    fn rows_over(&self, axes: &[&Axis<'_>]) -> IndexMap<Vec<usize>, Vec<&'a Member>> {
        let mut rows: IndexMap<Vec<usize>, Vec<&Member>> = IndexMap::new();
        for member in &self.members {
            rows.entry(axes.iter().map(|axis| axis.index_of(member)).collect())
                .or_default()
                .push(member);
            if rows.len() > MAX_ROWS {
                break;
            }
        }
        rows
    }

    fn of_settings(&self, settings: &IndexMap<i64, Vec<&Member>>) -> Grid {
        let mut grid = self.empty_grid();
        let settings: Vec<&Vec<&Member>> = settings.values().collect();
        for (row, own) in settings.chunks(SETTINGS_PER_ROW).enumerate() {
            let first = row * SETTINGS_PER_ROW + 1;
            grid.rows.push(Row {
                name: format!("settings {first}–{}", first + own.len() - 1),
                cells: own.iter().map(|seeds| self.cell(seeds, &[])).collect(),
            });
        }
        grid
    }

    fn empty_grid(&self) -> Grid {
        Grid {
            stage: self.members[0].stage.clone(),
            ..Grid::default()
        }
    }

    /// The link finds its jobs by their values on `axes`, or else by their ids.
    fn cell(&self, members: &[&Member], axes: &[&Axis<'_>]) -> Option<Cell> {
        let mut counts = Counts::new();
        for member in members {
            *counts.entry(member.state).or_default() += 1;
        }
        let state = URGENCY
            .into_iter()
            .find(|state| counts.contains_key(state))?;
        let first = members[0];
        if members.len() == 1 {
            return Some(Cell {
                state,
                count: String::new(),
                description: brief(&format!("{state} {}", first.label)),
                link: job_path(first.job, self.sweep),
            });
        }
        let term = |axis: &&Axis<'_>| {
            format!(
                "{}={}",
                quote_name(axis.name),
                quote_value(value_of(first, axis.name))
            )
        };
        let mut terms: Vec<String> = axes.iter().map(term).collect();
        if axes.is_empty() && members.len() < self.members.len() {
            let ids: Vec<String> = members
                .iter()
                .map(|member| member.job.to_string())
                .collect();
            terms.push(format!("job={}", ids.join(",")));
        }
        let view = View::default()
            .plus("stage", &first.stage)
            .plus("q", &terms.join(" "));
        let states: Vec<String> = counts
            .iter()
            .map(|(state, count)| format!("{count} {state}"))
            .collect();
        let done = members
            .iter()
            .filter(|member| member.state.is_done())
            .count();
        Some(Cell {
            state,
            count: format!("{done}/{}", members.len()),
            description: states.join(", "),
            link: view.link_to(&format!("{}/jobs", sweep_path(self.sweep))),
        })
    }
}

fn heading(value: &Value) -> String {
    if value.is_null() {
        "null".to_owned()
    } else {
        brief_value(value)
    }
}
