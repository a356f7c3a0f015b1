//! A figure as SVG, from which PNG and PDF are made too.
//!
//! Only attributes are used, so it shows under a page's content security policy.

mod axes;
mod canvas;
mod heat_map;
mod legend;
mod panel;
mod paper;
mod parallel;
mod screen;
mod series;
mod single;
mod style;
mod table;
mod text;

use self::axes::Axes;
use self::canvas::{Canvas, escape};
pub use self::paper::POINTS_PER_PIXEL;
use self::paper::{Grid, PAGE_HEIGHT, PIXELS_PER_INCH};
pub use self::style::DISTINCT_SERIES;
use self::text::FONT_SIZE;
use super::types::Figure;
use crate::render::layout::Layout;

/// A figure with more points has no tooltips, which would be most of its size.
const MOST_TOOLTIPS: usize = 50_000;
/// PDF readers show no larger page.
const MOST_INCHES: f64 = 200.0;
const DARK_TEXT: &str = r##" color="#1a1a1a""##;
const WHITE_BACKDROP: &str = r##"<rect width="100%" height="100%" fill="#fff"/>"##;

/// An SVG that is to be converted. It has text only in its `<text>` elements.
pub struct Drawing {
    pub svg: String,
    pub width: f64,
    pub height: f64,
    /// Of all its text.
    pub chars: usize,
    pub warnings: Vec<String>,
}

impl Figure {
    /// On white, for a file.
    pub fn svg(&self) -> String {
        self.svg_with(DARK_TEXT, WHITE_BACKDROP)
    }

    /// In the colour of the text around it, for a page.
    pub fn inline_svg(&self) -> String {
        self.svg_with("", "")
    }

    fn svg_with(&self, colour: &str, backdrop: &str) -> String {
        let mut canvas = Canvas {
            has_tooltips: self.points().count() <= MOST_TOOLTIPS,
            ..Canvas::default()
        };
        let (width, height) = screen::draw(&mut canvas, self);
        let name = escape(self.caption.as_ref().unwrap_or(&self.y_title));
        let attributes = format!(r#" role="img" aria-label="{name}"{colour}"#);
        document(&canvas, width, height, &attributes, backdrop)
    }
}

pub fn draw_for_pixels(figure: &Figure) -> Drawing {
    let mut canvas = Canvas::default();
    let (width, height) = screen::draw(&mut canvas, figure);
    Drawing {
        svg: document(&canvas, width, height, DARK_TEXT, WHITE_BACKDROP),
        width,
        height,
        chars: canvas.chars,
        warnings: Vec::new(),
    }
}

/// Without the caption and the notes, which the paper sets in its own type.
pub fn draw_for_paper(figure: &Figure) -> Result<Drawing, String> {
    let width = figure.width.inches() * PIXELS_PER_INCH;
    let mut canvas = Canvas::default();
    if let Some(bottom) = single::draw(&mut canvas, figure, [2.0, 2.0, width - 2.0]) {
        return Ok(in_black(&canvas, width, bottom.ceil(), Vec::new()));
    }
    let axes = Axes::new(figure);
    let grid = Grid::fitting(&axes, width).ok_or(
        "its y title and labels leave no room for a plot; shorten the title, or raise `width`",
    )?;
    let height = grid.draw(&mut canvas, &axes);

    let mut warnings = Vec::new();
    if height > PAGE_HEIGHT {
        let inches = height / PIXELS_PER_INCH;
        let message = format!(
            "at {inches:.1} in, it is too tall for a page; raise `width`, or show fewer panels or series"
        );
        if inches > MOST_INCHES {
            return Err(message);
        }
        warnings.push(message);
    }
    if !grid.names_all_categories(&axes) {
        warnings.push(
            "only some values of `x` have room for a label; raise `width`, or show fewer"
                .to_owned(),
        );
    }
    Ok(in_black(&canvas, width, height, warnings))
}

/// With its notes, and as wide as it needs.
pub fn draw_table(layout: &Layout) -> Drawing {
    let mut canvas = Canvas::default();
    let (width, height) = table::draw(&mut canvas, layout);
    in_black(&canvas, width, height, Vec::new())
}

/// In the colour of the text around it, for a page.
pub fn table_svg(table: &crate::table::Table) -> String {
    let mut canvas = Canvas::default();
    let (width, height) = table::draw(&mut canvas, &Layout::of_table(table));
    let attributes = format!(r#" role="img" aria-label="{}""#, escape(&table.name));
    document(&canvas, width, height, &attributes, "")
}

fn in_black(canvas: &Canvas, width: f64, height: f64, warnings: Vec<String>) -> Drawing {
    Drawing {
        svg: document(canvas, width, height, r##" color="#000""##, ""),
        width,
        height,
        chars: canvas.chars,
        warnings,
    }
}

fn document(canvas: &Canvas, width: f64, height: f64, attributes: &str, backdrop: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"DejaVu Sans, Verdana, sans-serif\" font-size=\"{FONT_SIZE}\" \
         fill=\"currentColor\"{attributes}>{backdrop}\n{}</svg>\n",
        canvas.elements
    )
}
