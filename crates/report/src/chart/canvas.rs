//! Writes SVG that stretches sideways with the page, while its text and dots keep their size.
//!
//! A chart is laid out in pixels at the narrowest width that it expects. Horizontal positions are
//! written as percentages of that width, so on a wider page things only move further apart.

use std::fmt::{Display, Write};

/// A position in pixels, from the top left corner.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub x: f64,
    pub y: f64,
}

pub fn at(x: f64, y: f64) -> Position {
    Position { x, y }
}

/// The part of a text that lies at its position.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

pub struct Canvas {
    width: f64,
    body: String,
}

impl Canvas {
    pub fn new(width: f64) -> Self {
        Self { width, body: String::new() }
    }

    /// Draws one line of text, which is centred vertically on its position.
    pub fn text(&mut self, class: &str, position: Position, anchor: Anchor, text: &str) {
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        _ = write!(
            self.body,
            r#"<text class="{class}" x="{:.2}%" y="{:.1}" dy="4" text-anchor="{anchor}">{}</text>"#,
            self.percent(position.x),
            position.y,
            escape(text)
        );
    }

    pub fn line(&mut self, class: &str, from: Position, to: Position) {
        _ = write!(
            self.body,
            r#"<line class="{class}" x1="{:.2}%" y1="{:.1}" x2="{:.2}%" y2="{:.1}"/>"#,
            self.percent(from.x),
            from.y,
            self.percent(to.x),
            to.y
        );
    }

    pub fn circle(&mut self, class: &str, centre: Position, radius: f64, tooltip: &str) {
        _ = write!(
            self.body,
            r#"<circle class="{class}" cx="{:.2}%" cy="{:.1}" r="{radius}">{}</circle>"#,
            self.percent(centre.x),
            centre.y,
            title(tooltip)
        );
    }

    pub fn rectangle(&mut self, class: &str, from: Position, to: Position, tooltip: &str) {
        _ = write!(
            self.body,
            r#"<rect class="{class}" x="{:.2}%" y="{:.1}" width="{:.2}%" height="{:.1}">{}</rect>"#,
            self.percent(from.x),
            from.y,
            self.percent(to.x - from.x),
            to.y - from.y,
            title(tooltip)
        );
    }

    /// Joins some positions. A polyline takes no percentages, so it gets a viewport of its own, in
    /// which one unit is one percent across and one pixel down.
    pub fn polyline(
        &mut self,
        class: &str,
        positions: impl IntoIterator<Item = Position>,
        tooltip: &str,
    ) {
        let pair =
            |position: Position| format!("{:.2},{:.1}", self.percent(position.x), position.y);
        let points = Vec::from_iter(positions.into_iter().map(pair)).join(" ");
        _ = write!(
            self.body,
            r#"<svg viewBox="0 0 100 1" height="1" preserveAspectRatio="none" overflow="visible"><polyline class="{class}" points="{points}">{}</polyline></svg>"#,
            title(tooltip)
        );
    }

    /// Puts all that `draw` draws in one group.
    pub fn group(&mut self, class: &str, draw: impl FnOnce(&mut Self)) {
        _ = write!(self.body, r#"<g class="{class}">"#);
        draw(self);
        self.body += "</g>";
    }

    /// The whole chart. A screen reader announces it by its description.
    pub fn finish(self, height: f64, description: &str) -> String {
        format!(
            r#"<svg class="chart" height="{height:.0}" role="img" aria-label="{}">{}</svg>"#,
            escape(description),
            self.body
        )
    }

    fn percent(&self, x: f64) -> f64 {
        x / self.width * 100.0
    }
}

fn title(tooltip: &str) -> String {
    if tooltip.is_empty() { String::new() } else { format!("<title>{}</title>", escape(tooltip)) }
}

fn escape(text: &str) -> impl Display {
    let Ok(escaped) = askama::filters::escape(text, askama::filters::Html);
    escaped
}
