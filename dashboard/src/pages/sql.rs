//! The page for read-only SQL queries.

use askama::Template;
use sweepr_coordinator::Download;
use sweepr_spec::Value;
use sweepr_spec::text::shorten;
use sweepr_spec::value::plain;
use sweepr_spec::wire::{Format, Rows};

use crate::html::{Chrome, Failure, Rendered, render};
use crate::site::Context;
use crate::view::View;

const ROWS_SHOWN: usize = 200;
/// Over all of the cells shown.
const MAX_CHARACTERS: usize = 120_000;
const RELATIONS: [&str; 7] = [
    "jobs",
    "results",
    "curves",
    "summary",
    "best_steps",
    "trials",
    "revisions",
];

/// The manual's examples, so that the two cannot differ.
const MANUAL: &str = include_str!("../../../docs/sql.md");

#[derive(Template)]
#[template(path = "sql.html")]
struct Page {
    chrome: Chrome,
    query: String,
    answer: Option<Result<Answer, String>>,
    schema: Vec<Relation>,
}

struct Relation {
    name: &'static str,
    /// Their names, with commas between them.
    columns: String,
}

struct Answer {
    columns: Vec<String>,
    rows: Vec<Vec<Cell>>,
    is_cut: bool,
}

struct Cell {
    text: String,
    is_number: bool,
}

/// Each query with the comment on its first line.
pub fn example_queries() -> Vec<(&'static str, &'static str)> {
    let mut examples = Vec::new();
    for rest in MANUAL.split("```sql\n-- ").skip(1) {
        if let Some((block, _)) = rest.split_once("```")
            && let Some((comment, query)) = block.trim_end().split_once('\n')
        {
            examples.push((comment, query));
        }
    }
    examples
}

pub async fn page(context: Context, view: View) -> Rendered {
    let query = view.get("q").to_owned();
    let app = &context.app;
    let mut schema = Vec::new();
    for name in RELATIONS {
        schema.push(Relation {
            name,
            columns: app.columns_of(name).await?.join(", "),
        });
    }
    let answer = if query.trim().is_empty() {
        None
    } else {
        // One row more than is shown tells whether there are more.
        match app.sql(query.trim(), Some(ROWS_SHOWN + 1)).await {
            Ok(rows) => Some(Ok(Answer::new(rows))),
            Err(error) => Some(Err(error.to_string())),
        }
    };
    render(Page {
        chrome: Chrome::new("SQL", "/sql", context.access),
        query,
        answer,
        schema,
    })
}

pub async fn csv(context: Context, view: View) -> Result<Download, Failure> {
    let rows = context.app.sql(view.get("q"), None).await?;
    Ok(Download::new(
        "text/csv; charset=utf-8",
        "query.csv",
        sweepr_report::render::rows(&rows, Format::Csv),
    ))
}

impl Answer {
    fn new(Rows { columns, rows }: Rows) -> Self {
        let mut room = MAX_CHARACTERS;
        let mut shown = Vec::new();
        for row in rows.iter().take(ROWS_SHOWN) {
            let cells: Vec<Cell> = row.iter().map(Cell::new).collect();
            let size: usize = cells.iter().map(|cell| cell.text.len() + 6).sum();
            if size > room {
                break;
            }
            room -= size;
            shown.push(cells);
        }
        Self {
            columns,
            is_cut: shown.len() < rows.len(),
            rows: shown,
        }
    }
}

impl Cell {
    fn new(value: &Value) -> Self {
        let text = if value.is_null() {
            "NULL".to_owned()
        } else {
            shorten(&plain(value), 300)
        };
        Self {
            text,
            is_number: value.is_number(),
        }
    }
}
