//! One cell of a table: its name in a link, and each seed's value.

use sweepr_report::table::{Heading, Table};
use sweepr_spec::file::Dimension;
use sweepr_spec::ids::{Digest, JobId};
use sweepr_spec::value::match_key;

use crate::format::number;

const SEEDS_SHOWN: usize = 100;

pub struct CellTrace {
    pub name: String,
    /// Each with its value.
    pub seeds: Vec<(String, String)>,
    pub p_value: Option<f64>,
    pub jobs: Vec<JobId>,
}

/// It goes by the cell's values, so it stays the same when rows and columns move.
pub fn cell_key(table: &Table, row: usize, column: usize) -> String {
    let of_row = heading_key(&table.row_levels, &table.rows[row]);
    format!(
        "{:016x}",
        of_row.wrapping_add(heading_key(&table.column_levels, &table.columns[column]))
    )
}

/// A sum, so that the order of the levels does not count.
fn heading_key(levels: &[Dimension], heading: &Heading) -> u64 {
    let mut sum: u64 = 0;
    for (level, values) in levels.iter().zip(&heading.values) {
        for (name, value) in level.by.iter().zip(values) {
            sum = sum.wrapping_add(Digest::of(format!("{name}={}", match_key(value))).short());
        }
    }
    sum
}

impl CellTrace {
    /// `place` is a key, or `ROW.COLUMN`.
    pub fn find(table: &Table, place: &str) -> Option<Self> {
        if let Some((row, column)) = place.split_once('.') {
            return Self::new(table, row.parse().ok()?, column.parse().ok()?);
        }
        let key = u64::from_str_radix(place, 16).ok()?;
        let columns: Vec<u64> = table
            .columns
            .iter()
            .map(|column| heading_key(&table.column_levels, column))
            .collect();
        for (row, heading) in table.rows.iter().enumerate() {
            let rest = key.wrapping_sub(heading_key(&table.row_levels, heading));
            if let Some(column) = columns.iter().position(|own| *own == rest) {
                return Self::new(table, row, column);
            }
        }
        None
    }

    fn new(table: &Table, row: usize, column: usize) -> Option<Self> {
        let cell = table.cells.get(row)?.get(column)?;
        let texts = table.rows[row]
            .texts
            .iter()
            .chain(&table.columns[column].texts);
        let headings: Vec<&str> = texts
            .map(String::as_str)
            .filter(|text| !text.is_empty())
            .collect();
        let mut seeds = Vec::new();
        for (seed, value) in cell.seeds.iter().take(SEEDS_SHOWN) {
            let seed = seed.map_or("none".to_owned(), |seed| seed.to_string());
            seeds.push((
                seed,
                value.map_or("missing".to_owned(), |value| number(&value)),
            ));
        }
        Some(Self {
            name: format!("{}: {}", table.name, headings.join(", ")),
            seeds,
            p_value: cell.p_value,
            jobs: cell.jobs.clone(),
        })
    }
}
