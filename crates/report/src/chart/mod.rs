//! Charts as inline SVG. They take their colours from [`STYLE`], so they follow the reader's theme.

mod bars;
mod heat_map;
mod lines;
mod plot;

pub use bars::{Bar, bars};
pub use heat_map::{Shading, heat_map};
pub use lines::Lines;
pub use plot::{Axis, Plot, Point, Series};

/// The style sheet for charts, in light and dark.
pub const STYLE: &str = include_str!("../../templates/chart.css");

/// A chart as a file of its own, with its style and an opaque background.
pub fn standalone(svg: &str) -> String {
    let (opening, content) = svg.split_once('>').unwrap_or_default();
    let background = r#"<rect width="100%" height="100%" fill="var(--page)"/>"#;
    format!(
        "{opening} xmlns=\"http://www.w3.org/2000/svg\" width=\"560\"><style>{STYLE}</style>{background}{content}\n"
    )
}

fn escape(text: &str) -> impl std::fmt::Display {
    let Ok(escaped) = askama::filters::escape(text, askama::filters::Html);
    escaped
}
