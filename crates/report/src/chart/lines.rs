use cohortkit_analytics::{Figure, State};
use cohortkit_compare::units;
use cohortkit_core::Estimate;

use super::{
    COLORS, axis,
    canvas::{Anchor, Canvas, Position, at},
    text,
};

const WIDTH: f64 = 320.0;
const HEIGHT: f64 = 260.0;
const RIGHT: f64 = WIDTH - 4.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 26.0;

/// With more points than this, only those that stand alone get a dot.
const MAX_DOTS: usize = 60;

/// Curves over some points, such as periods, on a linear axis from zero.
///
/// An interval is a band, a partial figure is reached by dashes, and one with no number is a gap.
#[derive(Debug, Clone)]
pub struct Lines {
    /// Each point's name.
    pub labels: Vec<String>,
    /// Each point's place along the horizontal axis, ascending, in any unit.
    pub places: Vec<f64>,
    /// The nth curve has the style sheet's colour n + 1.
    pub curves: Vec<Curve>,
    /// Whether the figures are shares, rather than counts.
    pub are_shares: bool,
}

/// One line of [`Lines`].
#[derive(Debug, Clone)]
pub struct Curve {
    /// Its name in the legend.
    pub name: String,
    /// Its figure at each point. It may stop short of the last point.
    pub figures: Vec<Figure>,
}

/// A figure that has a number, and the index of its point.
#[derive(Clone, Copy)]
struct Vertex {
    index: usize,
    figure: Estimate,
    is_partial: bool,
}

/// Turns points and values into positions.
struct Frame {
    /// Each point's horizontal position.
    centres: Vec<f64>,
    /// The value at the top.
    highest: f64,
}

impl Frame {
    fn new(places: &[f64], left: f64, highest: f64) -> Self {
        let first = places.first().copied().unwrap_or(0.0);
        let span = places.last().map_or(0.0, |last| last - first);
        let margin = (RIGHT - left) / (2 * places.len().max(1)) as f64;
        let scale = if span > 0.0 { (RIGHT - left - 2.0 * margin) / span } else { 0.0 };
        let centres = places.iter().map(|place| left + margin + (place - first) * scale);
        Self { centres: centres.collect(), highest }
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - value / self.highest * (BOTTOM - TOP)
    }

    fn position(&self, vertex: &Vertex, value: f64) -> Position {
        at(self.centres[vertex.index], self.y(value))
    }
}

impl Lines {
    /// Each colour's class and meaning.
    pub fn legend(&self) -> Vec<(String, String)> {
        let entry = |(index, curve): (usize, &Curve)| (color_class(index), curve.name.clone());
        self.curves.iter().enumerate().map(entry).collect()
    }

    /// Every figure of every curve.
    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.curves.iter().flat_map(|curve| &curve.figures)
    }

    /// The chart, for a page that has [`STYLE`](super::STYLE).
    pub fn to_svg(&self, title: &str) -> String {
        let highs = self.figures().filter_map(|figure| figure.value).map(|value| value.high);
        let least_step = if self.are_shares { 0.001 } else { 1.0 };
        let ticks = axis::ticks(highs.fold(0.0, f64::max), least_step);
        let tick_labels = Vec::from_iter(ticks.iter().map(|&tick| self.format(tick)));
        let left = text::widest(&tick_labels) + 6.0;
        let frame = Frame::new(&self.places, left, ticks[ticks.len() - 1]);

        let mut canvas = Canvas::new(WIDTH);
        for (&tick, label) in ticks.iter().zip(&tick_labels) {
            let y = frame.y(tick);
            canvas.line("grid", at(left, y), at(RIGHT, y));
            canvas.text("y", at(left - 4.0, y), Anchor::End, label);
        }
        for index in axis::labels_that_fit(&self.labels, &frame.centres, WIDTH) {
            let x = frame.centres[index];
            canvas.line("grid", at(x, BOTTOM), at(x, BOTTOM + 5.0));
            canvas.text("x", at(x, BOTTOM + 15.0), Anchor::Middle, &self.labels[index]);
        }
        // The first curve is drawn last, so that it lies on top.
        for (index, curve) in self.curves.iter().enumerate().rev() {
            canvas.group(&color_class(index), |canvas| {
                for run in curve.vertices().chunk_by(|a, b| a.index + 1 == b.index) {
                    draw_interval(canvas, &frame, run);
                    draw_line(canvas, &frame, run, &curve.name);
                    if self.labels.len() <= MAX_DOTS || run.len() == 1 {
                        run.iter().for_each(|vertex| self.draw_dot(canvas, &frame, curve, vertex));
                    }
                }
            });
        }
        canvas.finish(HEIGHT, title)
    }

    fn draw_dot(&self, canvas: &mut Canvas, frame: &Frame, curve: &Curve, vertex: &Vertex) {
        let figure = axis::describe(vertex.figure, |value| self.format(value));
        let state = if vertex.is_partial { ", partial" } else { "" };
        let tooltip = format!("{}, {}: {figure}{state}", curve.name, self.labels[vertex.index]);
        let class = if vertex.is_partial { "dot partial" } else { "dot" };
        canvas.circle(class, frame.position(vertex, vertex.figure.value), 2.5, &tooltip);
    }

    fn format(&self, value: f64) -> String {
        if self.are_shares { units::percent(value) } else { units::count(value.round() as u64) }
    }
}

impl Curve {
    fn vertices(&self) -> Vec<Vertex> {
        let vertex = |(index, figure): (usize, &Figure)| {
            Some(Vertex {
                index,
                figure: figure.value?,
                is_partial: figure.state == State::Partial,
            })
        };
        self.figures.iter().enumerate().filter_map(vertex).collect()
    }
}

fn color_class(curve: usize) -> String {
    format!("s{}", (curve + 1) % COLORS)
}

/// Draws the intervals of neighbouring points as a band, and that of a lone point as a stroke.
fn draw_interval(canvas: &mut Canvas, frame: &Frame, run: &[Vertex]) {
    if run.iter().all(|vertex| vertex.figure.is_exact()) {
        return;
    }
    let upper = run.iter().map(|vertex| frame.position(vertex, vertex.figure.high));
    let lower = run.iter().rev().map(|vertex| frame.position(vertex, vertex.figure.low));
    let class = if run.len() == 1 { "band lone" } else { "band" };
    canvas.polyline(class, upper.chain(lower), "");
}

/// Joins neighbouring points, with dashes wherever either end is partial.
fn draw_line(canvas: &mut Canvas, frame: &Frame, run: &[Vertex], name: &str) {
    let is_dashed = |pair: &[Vertex; 2]| pair[0].is_partial || pair[1].is_partial;
    let pairs = Vec::from_iter(run.array_windows().copied());
    for alike in pairs.chunk_by(|a, b| is_dashed(a) == is_dashed(b)) {
        let vertices = [&alike[0][0]].into_iter().chain(alike.iter().map(|pair| &pair[1]));
        let class = if is_dashed(&alike[0]) { "line partial" } else { "line" };
        let positions = vertices.map(|vertex| frame.position(vertex, vertex.figure.value));
        canvas.polyline(class, positions, name);
    }
}
