//! Charts as inline SVG. They take their colours from [`STYLE`], so they follow the reader's theme.

mod heat_map;
mod plot;

pub use heat_map::{Shading, heat_map};
pub use plot::{Axis, Plot, Point, Series};

/// The style sheet for charts, in light and dark.
pub const STYLE: &str = include_str!("../../templates/chart.css");

fn escape(text: &str) -> impl std::fmt::Display {
    let Ok(escaped) = askama::filters::escape(text, askama::filters::Html);
    escaped
}
