//! Draws a table with three rules, as a paper sets it.

use super::canvas::Canvas;
use super::style;
use super::text::{LINE_HEIGHT, elide, text_width, wrap};
use crate::render::layout::{Entry, Layout};
use crate::table::Mark;

const GAP: f64 = 16.0;
const MARGIN: f64 = 2.0;
const HEADING_CHARS: usize = 60;

/// Returns the width and the height.
pub fn draw(canvas: &mut Canvas, layout: &Layout) -> (f64, f64) {
    let mut rows = Vec::new();
    for line in &layout.lines {
        let headings = line.headings.iter().map(|text| elide(text, HEADING_CHARS));
        rows.push(
            headings
                .chain(line.entries.iter().map(entry_text))
                .collect(),
        );
    }
    let edges = column_edges(layout, &rows);
    let right = edges.last().map_or(MARGIN, |edge| edge - GAP);
    let rule = |canvas: &mut Canvas, y: f64| {
        canvas.path(
            &format!("M{MARGIN} {y:.1}H{right:.1}"),
            &style::neutral_line(1.0),
        );
        y + 4.0
    };

    let stub = layout.stub.len();
    let mut top = rule(canvas, MARGIN);
    for spans in &layout.header {
        let mut column = stub;
        for span in spans {
            let middle = (edges[column] + edges[column + span.columns] - GAP) / 2.0;
            canvas.text(
                middle,
                top + 12.0,
                "middle",
                &elide(&span.text, HEADING_CHARS),
                "",
            );
            column += span.columns;
        }
        top += LINE_HEIGHT;
    }
    for (title, left) in layout.stub.iter().zip(&edges) {
        canvas.text(*left, top - 5.0, "start", &elide(title, HEADING_CHARS), "");
    }
    top = rule(canvas, top + 2.0);
    for row in &rows {
        for (text, left) in row.iter().zip(&edges) {
            canvas.text(*left, top + 12.0, "start", text, "");
        }
        top += LINE_HEIGHT;
    }
    top = rule(canvas, top + 2.0);

    let width = right.max(300.0);
    let notes = wrap(&layout.all_notes("*", "~").join(" "), width - MARGIN);
    let bottom = canvas.lines(MARGIN, top, "start", &notes, style::FAINT);
    ((width + MARGIN).ceil(), bottom.ceil())
}

fn entry_text(entry: &Entry) -> String {
    let mark = match entry.mark {
        Mark::Best => " *",
        Mark::Tied => " ~",
        Mark::None => "",
    };
    format!("{}{mark}{}", entry.number(), entry.aside())
}

/// Where each column starts, and where one more would.
fn column_edges(layout: &Layout, rows: &[Vec<String>]) -> Vec<f64> {
    let width_of = |text: &str| text_width(&elide(text, HEADING_CHARS));
    let mut widths: Vec<f64> = layout.stub.iter().map(|title| width_of(title)).collect();
    widths.resize(layout.stub.len() + layout.is_text.len(), 0.0);
    for row in rows {
        for (width, text) in widths.iter_mut().zip(row) {
            *width = width.max(text_width(text));
        }
    }
    for spans in &layout.header {
        let mut column = layout.stub.len();
        for span in spans {
            for width in &mut widths[column..column + span.columns] {
                *width = width.max(width_of(&span.text) / span.columns as f64);
            }
            column += span.columns;
        }
    }
    let mut edges = vec![MARGIN];
    for width in widths {
        edges.push(edges[edges.len() - 1] + width + GAP);
    }
    edges
}
