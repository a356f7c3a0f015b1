//! `sort`: the rows in the order of one metric.

use sweepr_spec::error::{NO_LINE, unknown};
use sweepr_spec::file::{Better, Extreme};
use sweepr_spec::{SpecError, value};

use super::at::labelled_name;
use super::types::{Cell, Table};

/// By the first column that shows the metric. Rows without a mean there come last.
pub fn sort_rows(table: &mut Table, by: &Extreme) -> Result<(), SpecError> {
    if table.rows.is_empty() {
        return Ok(());
    }
    let shows =
        |column: usize, metric: &str| table.cells.iter().any(|row| row[column].metric == metric);
    let labelled = labelled_name(&by.metric, &by.labels);
    let shows_it = |column: &usize| {
        let mut labels = by.labels.iter();
        let is_under_them = labels.all(|(name, text)| has_value(table, *column, name, text));
        shows(*column, &labelled) || (is_under_them && shows(*column, &by.metric))
    };
    let Some(column) = (0..table.columns.len()).find(shows_it) else {
        let mut shown: Vec<&str> = table.all_cells().map(|cell| cell.metric.as_str()).collect();
        shown.retain(|metric| !metric.is_empty());
        let cause = if shown.contains(&by.metric.as_str()) {
            "no column has the values that its `where` names".to_owned()
        } else {
            unknown("metric of the table", &by.metric, shown)
        };
        return Err(SpecError::at(NO_LINE, format!("in `sort`: {cause}")));
    };
    let place = |cells: &[Cell]| match (cells[column].summary.mean, by.better) {
        (Some(mean), Better::Higher) => -mean,
        (Some(mean), Better::Lower) => mean,
        (None, _) => f64::INFINITY,
    };
    let mut rows: Vec<_> = table.rows.drain(..).zip(table.cells.drain(..)).collect();
    rows.sort_by(|(_, a), (_, b)| place(a).total_cmp(&place(b)));
    (table.rows, table.cells) = rows.into_iter().unzip();
    Ok(())
}

fn has_value(table: &Table, column: usize, name: &str, text: &str) -> bool {
    let mut levels = table
        .column_levels
        .iter()
        .zip(&table.columns[column].values);
    levels.any(|(level, values)| {
        let mut named = level.by.iter().zip(values);
        named.any(|(own, value)| own == name && value::plain(value) == text)
    })
}
