//! Colours, dashes and markers, as SVG attributes. A series is known by its index in the legend.

/// Okabe and Ito's colours, which colour-blind readers can tell apart. Grey replaces black, to show on dark pages.
const COLOURS: [&str; 8] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#c2b400",
];
/// For the ninth series to the sixteenth.
const MORE_COLOURS: [&str; 8] = [
    "#8e5bd9", "#a0522d", "#ee3377", "#7cc242", "#17becf", "#b0209b", "#4f7d28", "#5d7a94",
];
/// Past so many, colours come too close for dashes and hatching to tell them all apart.
pub const DISTINCT_SERIES: usize = 40;
/// Series also differ in their dashes and markers, for print in grey.
const DASHES: [&str; 5] = ["none", "7 3", "2 2", "8 2 2 2", "12 4"];
const MARKERS: [&str; 4] = [CIRCLE, SQUARE, TRIANGLE, DIAMOND];

const CIRCLE: &str = "m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0";
pub const SQUARE: &str = "m-3-3h6v6h-6z";
const TRIANGLE: &str = "m0-4l3.7 6.5h-7.4z";
const DIAMOND: &str = "m0-4l4 4-4 4-4-4z";

/// For text that matters less.
pub const FAINT: &str = r#" fill-opacity=".75""#;
pub const INVISIBLE: &str = r#"opacity="0""#;

pub const HATCHING: &str =
    r##"fill="none" stroke="#fff" stroke-opacity=".85" pointer-events="none""##;
const HATCH_SPACING: f64 = 6.0;

/// In pixels.
pub struct Rectangle {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

/// Path commands for the lines across a bar. The first eight series have none, and each further eight their own.
pub fn hatching(series: usize, area: &Rectangle) -> Option<String> {
    // How far a line falls for each pixel to the right.
    let slopes: &[f64] = match series / COLOURS.len() % 5 {
        0 => return None,
        1 => &[-1.0],
        2 => &[1.0],
        3 => &[0.0],
        _ => &[-1.0, 1.0],
    };
    let mut commands = String::new();
    for &slope in slopes {
        let fall = slope * area.width;
        // Where the line meets the left edge, or would.
        let mut start = HATCH_SPACING / 2.0 - fall.max(0.0);
        while start < area.height - fall.min(0.0) {
            let from_y = start.clamp(0.0, area.height);
            let to_y = (start + fall).clamp(0.0, area.height);
            let from_x = (from_y - start) * slope;
            let to_x = area.width + (to_y - start - fall) * slope;
            commands += &format!(
                "M{:.1} {:.1}L{:.1} {:.1}",
                area.left + from_x,
                area.top + from_y,
                area.left + to_x,
                area.top + to_y
            );
            start += HATCH_SPACING;
        }
    }
    if commands.is_empty() {
        None
    } else {
        Some(commands)
    }
}

/// Path commands that draw around the current point.
pub fn marker(series: usize) -> &'static str {
    MARKERS[(series + series / COLOURS.len()) % MARKERS.len()]
}

pub fn fill(series: usize, opacity: f64) -> String {
    format!("fill=\"{}\" fill-opacity=\"{opacity}\"", colour(series))
}

pub fn hollow(series: usize) -> String {
    format!("{} stroke=\"{}\"", fill(series, 0.0), colour(series))
}

pub fn line(series: usize) -> String {
    format!("fill=\"none\" {}", stroke(series, 1.8))
}

pub fn histogram_bin(series: usize) -> String {
    format!("{} {}", fill(series, 0.4), stroke(series, 1.0))
}

/// A line in the colour of the text: an axis, a grid line or an error bar.
pub fn neutral_line(opacity: f64) -> String {
    format!("fill=\"none\" stroke=\"currentColor\" stroke-opacity=\"{opacity}\"")
}

fn stroke(series: usize, width: f64) -> String {
    let colour = colour(series);
    let dashes = DASHES[series % DASHES.len()];
    format!(
        "stroke=\"{colour}\" stroke-width=\"{width}\" stroke-linejoin=\"round\" stroke-dasharray=\"{dashes}\""
    )
}

fn colour(series: usize) -> String {
    if let Some(colour) = COLOURS.iter().chain(&MORE_COLOURS).nth(series) {
        return (*colour).to_owned();
    }
    // Steps of the golden angle never come back to a hue, and keep neighbours far apart.
    let hue = (series as f64 * 137.508).to_radians();
    let lightness = [110.0, 150.0, 185.0][series % 3];
    let [red, green, blue] = [0.0_f64, 120.0, 240.0]
        .map(|primary| (lightness + 70.0 * (hue - primary.to_radians()).cos()) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Viridis, which is even to the eye and in grey, from 0 to 1.
pub fn shade(fraction: f64) -> String {
    const STOPS: [[f64; 3]; 5] = [
        [68.0, 1.0, 84.0],
        [59.0, 82.0, 139.0],
        [33.0, 145.0, 140.0],
        [94.0, 201.0, 98.0],
        [253.0, 231.0, 37.0],
    ];
    let place = fraction.clamp(0.0, 1.0) * 4.0;
    let stop = (place as usize).min(3);
    let [red, green, blue] = [0, 1, 2].map(|channel| {
        let (from, to) = (STOPS[stop][channel], STOPS[stop + 1][channel]);
        (from + (to - from) * (place - stop as f64)) as u8
    });
    format!("#{red:02x}{green:02x}{blue:02x}")
}
