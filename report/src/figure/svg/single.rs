//! The figures that are one drawing, without panels.

use super::canvas::Canvas;
use super::{heat_map, parallel};
use crate::figure::types::Figure;

/// From its left, top and right edges. Returns where it ends, or `None` for a figure with panels.
pub fn draw(canvas: &mut Canvas, figure: &Figure, edges: [f64; 3]) -> Option<f64> {
    if let Some(map) = &figure.heat_map {
        return Some(heat_map::draw(canvas, map, &figure.y_title, edges));
    }
    let lines = figure.parallel.as_ref()?;
    Some(parallel::draw(canvas, lines, &figure.y_title, edges))
}
