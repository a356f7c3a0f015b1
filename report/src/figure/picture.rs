//! A figure as a file, in any format.

use sweepr_spec::wire::Picture;

use super::fonts::Fonts;
use super::svg::{Drawing, draw_for_paper, draw_for_pixels, draw_table};
use super::types::Figure;
use super::{pdf, png};
use crate::render::layout::Layout;
use crate::table::Table;

pub struct PictureFile {
    pub content: Vec<u8>,
    /// What went wrong in this format, such as a character that no font has. The figure has its own `warnings`.
    pub warnings: Vec<String>,
}

impl Figure {
    pub fn picture(&self, format: Picture) -> Result<PictureFile, String> {
        match format {
            Picture::Svg => Ok(PictureFile {
                content: self.svg().into_bytes(),
                warnings: Vec::new(),
            }),
            Picture::Png => {
                png::check_points(self.points().count())?;
                let drawing = draw_for_pixels(self);
                png::check_size(drawing.width, drawing.height)?;
                convert(drawing, png::render)
            }
            Picture::Pdf => convert(draw_for_paper(self)?, pdf::render),
        }
    }

    /// At three times the SVG's size, which is enough for print.
    pub fn png(&self) -> Result<Vec<u8>, String> {
        Ok(self.picture(Picture::Png)?.content)
    }

    /// As wide as `width` says, with text of 8 pt, and without the caption and the notes. The same figure gives the
    /// same bytes.
    pub fn pdf(&self) -> Result<Vec<u8>, String> {
        Ok(self.picture(Picture::Pdf)?.content)
    }
}

/// One page, of the table's own size.
pub fn table_pdf(table: &Table) -> Result<PictureFile, String> {
    let limit = sweepr_spec::limits::PDF_TABLE_ROWS;
    if table.rows.len() > limit {
        return Err(format!("a table in a PDF has at most {limit} rows"));
    }
    convert(draw_table(&Layout::of_table(table)), pdf::render)
}

fn convert(
    drawing: Drawing,
    render: fn(&resvg::usvg::Tree) -> Result<Vec<u8>, String>,
) -> Result<PictureFile, String> {
    // Each becomes an outline, of some kilobytes.
    let limit = sweepr_spec::limits::PICTURE_CHARS;
    if drawing.chars > limit {
        return Err(format!(
            "it has over {limit} characters of text; shorten its labels, or write an SVG"
        ));
    }
    let fonts = Fonts::for_text(&drawing.svg);
    let content = render(&fonts.parse(&drawing.svg)?)?;
    let mut warnings = drawing.warnings;
    warnings.extend(fonts.warning());
    Ok(PictureFile { content, warnings })
}
