//! The page of a sweep's tables, and their downloads.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, Query};
use sweepr_coordinator::{Download, Error, Made, Result};
use sweepr_report::render::layout::{Layout, Line, Span};
use sweepr_report::table::{Mark, Table};
use sweepr_spec::error::unknown;
use sweepr_spec::wire::TableQuery;

use super::table_cell::{CellTrace, cell_key};
use crate::html::{Chrome, Failure, Rendered, render};
use crate::links::path_part;
use crate::pager::Pager;
use crate::site::Context;
use crate::sweep_frame::SweepFrame;
use crate::view::View;

/// Over all of a page's tables.
const MAX_CELLS: usize = 4000;
const MAX_COLUMNS: usize = 60;

/// The part of a table that is on this page.
struct Shown<'a> {
    table: &'a Table,
    layout: &'a Layout,
    header: Vec<Vec<Span>>,
    lines: &'a [Line],
    notes: Vec<String>,
    warnings: &'a [String],
    pager: Option<Pager>,
}

#[derive(Template)]
#[template(path = "tables.html")]
struct Page<'a> {
    chrome: Chrome,
    sweep: &'a SweepFrame,
    tables: Option<Vec<Card<'a>>>,
}

struct Card<'a> {
    name: &'a str,
    /// As it goes into a URL.
    encoded_name: String,
    /// The table, or what is wrong with it.
    table: std::result::Result<Shown<'a>, String>,
}

struct LaidOut {
    table: Table,
    layout: Layout,
}

/// All of the sweep's tables, or `None` while they are made for the first time.
async fn cached(context: &Context, sweep: &SweepFrame) -> Result<Option<Arc<Made<LaidOut>>>> {
    let app = context.app.clone();
    let name = sweep.status.name.clone();
    let query = TableQuery {
        revision: Some(sweep.status.revision),
        ..TableQuery::default()
    };
    let make = async move {
        let tables = app.tables(&name, query, Default::default()).await?;
        Ok(tokio::task::spawn_blocking(|| lay_out(tables)).await?)
    };
    let key = sweep.cache_key("tables");
    context.cache.get(key, sweep.done(), make).await
}

/// `cell` is a key and a table's name, or a row, a column and that name, joined by dots. `None` while the tables are made.
pub async fn trace(context: &Context, sweep: &SweepFrame, cell: &str) -> Result<Option<CellTrace>> {
    let Some(tables) = cached(context, sweep).await? else {
        return Ok(None);
    };
    for (name, laid_out) in tables.iter() {
        if let Ok(laid_out) = laid_out
            && let Some(place) = cell.strip_suffix(&format!(".{name}"))
            && let Some(trace) = CellTrace::find(&laid_out.table, place)
        {
            return Ok(Some(trace));
        }
    }
    Err(Error::NotFound(
        "No table of this sweep has such a cell.".to_owned(),
    ))
}

fn lay_out(tables: Made<Table>) -> Made<LaidOut> {
    let mut all = Vec::new();
    for (name, table) in tables {
        let laid_out = table.map(|table| LaidOut {
            layout: Layout::of_table(&table),
            table,
        });
        all.push((name, laid_out));
    }
    all
}

pub async fn page(context: Context, Path(name): Path<String>, view: View) -> Rendered {
    let sweep = context.sweep(&name, "Tables").await?;
    let tables = cached(&context, &sweep).await?;
    let wanted = view.get("table");
    let names: Vec<&String> = tables
        .iter()
        .flat_map(|tables| tables.iter().map(|(name, _)| name))
        .collect();
    if tables.is_some() && !wanted.is_empty() && !names.iter().any(|name| *name == wanted) {
        return Err(Error::NotFound(unknown("table", wanted, names)).into());
    }
    let page = view.page()?;
    render(Page {
        chrome: sweep.chrome(context.access),
        sweep: &sweep,
        tables: tables.as_ref().map(|tables| cards(tables, wanted, page)),
    })
}

fn cards<'a>(tables: &'a Made<LaidOut>, only: &str, page: usize) -> Vec<Card<'a>> {
    let wanted: Vec<_> = tables
        .iter()
        .filter(|(name, _)| only.is_empty() || name == only)
        .collect();
    let max_cells = MAX_CELLS / wanted.len().max(1);
    let mut cards = Vec::new();
    for (name, laid_out) in wanted {
        let table = match laid_out {
            Ok(laid_out) => Ok(Shown::new(laid_out, max_cells, page)),
            Err(error) => Err(error.to_string()),
        };
        cards.push(Card {
            name,
            encoded_name: path_part(name),
            table,
        });
    }
    cards
}

pub async fn download(
    context: Context,
    Path(name): Path<String>,
    Query(query): Query<TableQuery>,
) -> std::result::Result<Download, Failure> {
    Ok(context
        .app
        .table_file(&name, query, Default::default())
        .await?)
}

impl<'a> Shown<'a> {
    fn new(laid_out: &'a LaidOut, max_cells: usize, page: usize) -> Self {
        let layout = &laid_out.layout;
        let columns = layout.is_text.len();
        let rows = layout.lines.len();
        let cells_per_row = columns.min(MAX_COLUMNS) + layout.stub.len();
        let page_size = (max_cells / cells_per_row.max(1)).clamp(5, 200);
        let mut notes = layout.all_notes("Bold", "Underlined");
        if columns > MAX_COLUMNS {
            notes.push(format!(
                "The first {MAX_COLUMNS} of {columns} columns; a download has them all."
            ));
        }
        let own = View::default().plus("table", &layout.name);
        let pager = Pager::new(page, page_size, rows, "row", |page| own.link_to_page(page));
        Self {
            layout,
            header: layout.header.iter().map(|spans| clip(spans)).collect(),
            lines: &layout.lines[pager.range.clone()],
            table: &laid_out.table,
            notes,
            warnings: &laid_out.table.warnings,
            pager: (rows > page_size).then_some(pager),
        }
    }

    fn cell_key(&self, row: &usize, column: usize) -> String {
        cell_key(self.table, *row, column)
    }
}

/// One level of the header, cut off after the last column that is shown.
fn clip(spans: &[Span]) -> Vec<Span> {
    let mut room = MAX_COLUMNS;
    let mut clipped = Vec::new();
    for span in spans {
        let columns = span.columns.min(room);
        if columns == 0 {
            break;
        }
        room -= columns;
        clipped.push(Span {
            text: span.text.clone(),
            columns,
        });
    }
    clipped
}
