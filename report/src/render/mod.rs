//! Tables and query results as text, Markdown, HTML, LaTeX, CSV and JSON.

mod csv;
mod html;
mod json;
mod latex;
pub mod layout;
mod macros;
mod markdown;
mod screen;
mod statistics;
mod terminal;

use sweepr_spec::wire::{Format, Rows};

pub use self::csv::csv_line;
pub use self::json::json_array;
use self::layout::Layout;
pub use self::macros::Macros;
pub use self::screen::Screen;
pub use self::terminal::printable;
use crate::table::Table;

pub fn tables(tables: &[Table], format: Format) -> String {
    let render: fn(&Table) -> String = match format {
        Format::Text => |table| terminal::render(&Layout::of_table(table)),
        Format::Markdown => |table| markdown::render(&Layout::of_table(table)),
        Format::Html => |table| html::render(&Layout::of_table(table)),
        Format::Latex => latex::table,
        Format::Tabular => latex::bare_table,
        Format::Csv => csv::table,
        // One array holds the cells of all the tables.
        Format::Json => return json::tables(tables),
        Format::Macros => return macros(tables),
    };
    let mut out = String::new();
    for (index, table) in tables.iter().enumerate() {
        if index == 0 {
            // Spares a large table a copy.
            out = render(table);
        } else {
            out.push('\n');
            out += &render(table);
        }
    }
    out
}

fn macros(tables: &[Table]) -> String {
    let mut macros = Macros::default();
    for table in tables {
        macros.add_table(table);
    }
    macros.render()
}

pub fn rows(rows: &Rows, format: Format) -> String {
    match format {
        Format::Text => terminal::render(&Layout::of_rows(rows)),
        Format::Markdown => markdown::render(&Layout::of_rows(rows)),
        Format::Html => html::render(&Layout::of_rows(rows)),
        Format::Latex => latex::rows(rows),
        // Rows have no keys to define macros by.
        Format::Tabular | Format::Macros => latex::bare_rows(rows),
        Format::Csv => csv::rows(rows),
        Format::Json => json::rows(rows),
    }
}
