use cohortkit_compare::units::percent;
use cohortkit_core::Estimate;

use super::{
    COLORS, axis,
    canvas::{Anchor, Canvas, at},
    text::{self, LINE_HEIGHT},
};

const WIDTH: f64 = 300.0;
const BAR_HEIGHT: f64 = 18.0;
const GAP: f64 = 12.0;

/// One bar of a funnel, or one variant of an experiment.
#[derive(Debug, Clone)]
pub struct Bar {
    /// Its name, on the left. A long one takes several lines.
    pub name: String,
    /// Its figure in words, on the right.
    pub figure: String,
    /// Its share, if it has one. An interval is drawn as a whisker.
    pub length: Option<Estimate>,
    /// Which of the style sheet's colours.
    pub color: usize,
}

/// Horizontal bars of shares, on an axis from zero that reaches `highest`. Charts that are seen
/// together should have the same `highest`, so that their bars can be compared.
pub fn bars(bars: &[Bar], highest: f64, title: &str) -> String {
    let ticks = axis::ticks(highest, 0.001);
    let full = ticks[ticks.len() - 1];
    let mut canvas = Canvas::new(WIDTH);
    let mut top = 0.0;
    for bar in bars {
        canvas.group(&format!("s{}", bar.color % COLORS), |canvas| {
            top = bar.draw_words(canvas, top);
            bar.draw_length(canvas, top, full);
        });
        top += BAR_HEIGHT + GAP;
    }
    canvas.text("x", at(0.0, top), Anchor::Start, &percent(0.0));
    canvas.text("x", at(WIDTH / 2.0, top), Anchor::Middle, &percent(full / 2.0));
    canvas.text("x", at(WIDTH, top), Anchor::End, &percent(full));
    canvas.finish(top + GAP, title)
}

impl Bar {
    /// Draws the name, then the figure beside or under it. Returns where the bar can begin.
    fn draw_words(&self, canvas: &mut Canvas, top: f64) -> f64 {
        let lines = text::wrap(&self.name, WIDTH);
        let mut middle = top - LINE_HEIGHT / 2.0;
        for line in &lines {
            middle += LINE_HEIGHT;
            canvas.text("name", at(0.0, middle), Anchor::Start, line);
        }
        if text::width(lines[lines.len() - 1]) + GAP + text::width(&self.figure) > WIDTH {
            middle += LINE_HEIGHT;
        }
        canvas.text("figure", at(WIDTH, middle), Anchor::End, &self.figure);
        middle + LINE_HEIGHT / 2.0 + 2.0
    }

    fn draw_length(&self, canvas: &mut Canvas, top: f64, full: f64) {
        // An empty track would read as zero, so a bar with no figure has no track either.
        let Some(length) = self.length else { return };
        let x = |share: f64| share / full * WIDTH;
        let bottom = top + BAR_HEIGHT;
        let tooltip = axis::describe(length, percent);
        canvas.rectangle("b0", at(0.0, top), at(WIDTH, bottom), "");
        canvas.rectangle("bar", at(0.0, top), at(x(length.value), bottom), &tooltip);
        if !length.is_exact() {
            let middle = top + BAR_HEIGHT / 2.0;
            canvas.line("whisker", at(x(length.low), middle), at(x(length.high), middle));
            for end in [length.low, length.high] {
                canvas.line("cap", at(x(end), middle - 5.0), at(x(end), middle + 5.0));
            }
        }
    }
}
