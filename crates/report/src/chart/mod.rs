//! Charts as inline SVG. They take their colours from [`STYLE`], so they follow the reader's theme.
//!
//! A chart stretches to the width of its container, and its text stays the same size.

mod axis;
mod bars;
mod canvas;
mod heat_map;
mod labels;
mod lines;
mod plot;
mod text;

pub use bars::{Bar, bars};
pub use heat_map::{Heading, Shading, TileMap};
pub use lines::{Curve, Lines};
pub use plot::{Axis, Plot, Point, Series};

/// The style sheet for charts, in light and dark.
pub const STYLE: &str = include_str!("../../templates/chart.css");

/// The number of colours in [`STYLE`].
pub const COLORS: usize = 11;

/// The width of a chart that is a file of its own, in pixels.
const FILE_WIDTH: u32 = 480;

/// One of this module's charts as a file of its own, with its style and an opaque background.
pub fn standalone(svg: &str) -> String {
    let (opening, content) = svg.split_once('>').unwrap_or_default();
    let height = opening.split("height=\"").nth(1).and_then(|rest| rest.split('"').next());
    let size =
        format!(r#"width="{FILE_WIDTH}" viewBox="0 0 {FILE_WIDTH} {}""#, height.unwrap_or("0"));
    let namespace = r#"xmlns="http://www.w3.org/2000/svg""#;
    let background = r#"<rect width="100%" height="100%" fill="var(--page)"/>"#;
    format!("{opening} {namespace} {size}><style>{STYLE}</style>{background}{content}\n")
}
