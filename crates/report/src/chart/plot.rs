use super::{
    COLORS, axis,
    canvas::{Anchor, Canvas, Position, at},
    labels::{Area, LabelLayout},
    text,
};

const WIDTH: f64 = 343.0;
const HEIGHT: f64 = 380.0;
const RIGHT: f64 = WIDTH - 26.0;
const TOP: f64 = 34.0;
const BOTTOM: f64 = HEIGHT - 44.0;

/// Where points at zero are drawn, and the room that is left for them under the lowest decade.
const ZERO_LINE: f64 = BOTTOM - 28.0;
const ZERO_ROOM: f64 = 68.0;

/// Labelled points on two logarithmic axes.
#[derive(Debug, Clone)]
pub struct Plot {
    /// Across.
    pub x: Axis,
    /// Up. Points at zero get a line of their own at the bottom.
    pub y: Axis,
    /// The points of one series are joined, in order.
    pub series: Vec<Series>,
}

/// What an axis measures.
#[derive(Debug, Clone)]
pub struct Axis {
    /// Its name.
    pub title: String,
    /// Writes a tick's value.
    pub format: fn(f64) -> String,
    /// A budget, drawn as a dashed line.
    pub limit: Option<f64>,
}

/// Points in one colour.
#[derive(Debug, Clone)]
pub struct Series {
    /// Which of the style sheet's colours.
    pub color: usize,
    /// Its points.
    pub points: Vec<Point>,
}

/// One measurement.
#[derive(Debug, Clone)]
pub struct Point {
    /// Its value across.
    pub x: f64,
    /// Its value up.
    pub y: f64,
    /// Shown beside it, or where that is crowded, at the end of a line from it. It may be empty.
    pub label: String,
    /// Shown on hovering.
    pub tooltip: String,
    /// Whether it is ringed.
    pub chosen: bool,
}

/// Whole decades, laid between two coordinates.
struct Scale {
    lowest_decade: i32,
    highest_decade: i32,
    from: f64,
    to: f64,
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, from: f64, to: f64) -> Self {
        let logs = Vec::from_iter(values.filter(|&value| value > 0.0).map(f64::log10));
        let lowest_decade = logs.iter().map(|log| log.floor() as i32).min().unwrap_or(-3);
        let highest_decade = logs.iter().map(|log| log.ceil() as i32).max().unwrap_or(-1);
        Self { lowest_decade, highest_decade: highest_decade.max(lowest_decade + 1), from, to }
    }

    fn place(&self, value: f64) -> f64 {
        let decades = f64::from(self.highest_decade - self.lowest_decade);
        let share = (value.log10() - f64::from(self.lowest_decade)) / decades;
        self.from + share * (self.to - self.from)
    }

    /// The powers of ten that get a grid line: at most eight.
    fn ticks(&self) -> Vec<f64> {
        let stride = ((self.highest_decade - self.lowest_decade) as usize).div_ceil(7);
        let decades = (self.lowest_decade..=self.highest_decade).step_by(stride);
        decades.map(|decade| 10_f64.powi(decade)).collect()
    }
}

/// Turns values into positions.
struct Frame {
    x: Scale,
    y: Scale,
    /// The values that get a horizontal grid line.
    y_ticks: Vec<f64>,
}

impl Frame {
    fn new(plot: &Plot) -> Self {
        let has_zero = plot.points().any(|point| point.y <= 0.0);
        let bottom = if has_zero { BOTTOM - ZERO_ROOM } else { BOTTOM };
        let y = Scale::new(plot.points().map(|point| point.y).chain(plot.y.limit), bottom, TOP);
        let mut y_ticks = y.ticks();
        y_ticks.extend(has_zero.then_some(0.0));
        let labels = Vec::from_iter(y_ticks.iter().copied().map(plot.y.format));
        let left = text::widest(&labels) + 10.0;
        let x = Scale::new(plot.points().map(|point| point.x).chain(plot.x.limit), left, RIGHT);
        Self { x, y, y_ticks }
    }

    fn left(&self) -> f64 {
        self.x.from
    }

    fn place_y(&self, value: f64) -> f64 {
        if value > 0.0 { self.y.place(value) } else { ZERO_LINE }
    }

    fn position(&self, point: &Point) -> Position {
        at(self.x.place(point.x).max(self.left()), self.place_y(point.y))
    }
}

impl Plot {
    /// The chart, for a page that has [`STYLE`](super::STYLE).
    pub fn to_svg(&self) -> String {
        let frame = Frame::new(self);
        let mut canvas = Canvas::new(WIDTH);
        self.draw_axes(&mut canvas, &frame);
        self.draw_limits(&mut canvas, &frame);
        for series in &self.series {
            canvas.group(&series.class(), |canvas| series.draw(canvas, &frame));
        }
        let height = self.draw_labels(&mut canvas, &frame);
        canvas.finish(height, &format!("{} against {}", self.y.title, self.x.title))
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn draw_axes(&self, canvas: &mut Canvas, frame: &Frame) {
        canvas.text("title", at(2.0, 10.0), Anchor::Start, &self.y.title);
        canvas.text("title", at(WIDTH / 2.0, HEIGHT - 10.0), Anchor::Middle, &self.x.title);

        let ticks = frame.x.ticks();
        let centres = Vec::from_iter(ticks.iter().map(|&tick| frame.x.place(tick)));
        let labels = Vec::from_iter(ticks.into_iter().map(self.x.format));
        for &x in &centres {
            canvas.line("grid", at(x, TOP), at(x, BOTTOM));
        }
        for index in axis::labels_that_fit(&labels, &centres, WIDTH) {
            canvas.text("x", at(centres[index], BOTTOM + 14.0), Anchor::Middle, &labels[index]);
        }
        for &tick in &frame.y_ticks {
            let y = frame.place_y(tick);
            canvas.line("grid", at(frame.left(), y), at(RIGHT, y));
            canvas.text("y", at(frame.left() - 7.0, y), Anchor::End, &(self.y.format)(tick));
        }
    }

    fn draw_limits(&self, canvas: &mut Canvas, frame: &Frame) {
        if let Some(limit) = self.x.limit.filter(|&limit| limit > 0.0) {
            let x = frame.x.place(limit);
            canvas.line("limit", at(x, TOP), at(x, BOTTOM));
        }
        if let Some(limit) = self.y.limit.filter(|&limit| limit > 0.0) {
            let y = frame.y.place(limit);
            canvas.line("limit", at(frame.left(), y), at(RIGHT, y));
        }
    }

    /// Names every point that has a label, and returns the height that the chart then needs.
    fn draw_labels(&self, canvas: &mut Canvas, frame: &Frame) -> f64 {
        let bounds =
            Area { left: frame.left(), top: TOP - 14.0, right: WIDTH, bottom: BOTTOM + 6.0 };
        let positions = self.points().map(|point| frame.position(point));
        let mut layout = LabelLayout::new(bounds, positions, HEIGHT);
        for [from, to] in self.series.iter().flat_map(|series| series.points.array_windows()) {
            layout.avoid_line(frame.position(from), frame.position(to));
        }
        for series in &self.series {
            for point in series.points.iter().filter(|point| !point.label.is_empty()) {
                let position = frame.position(point);
                let placement = layout.place(&point.label, position);
                canvas.group(&series.class(), |canvas| {
                    if placement.needs_leader {
                        canvas.line("leader", position, placement.position);
                    }
                    canvas.text("label", placement.position, placement.anchor, &point.label);
                });
            }
        }
        layout.height
    }
}

impl Series {
    fn class(&self) -> String {
        format!("s{}", self.color % COLORS)
    }

    fn draw(&self, canvas: &mut Canvas, frame: &Frame) {
        canvas.polyline("trend", self.points.iter().map(|point| frame.position(point)), "");
        for point in &self.points {
            if point.chosen {
                canvas.circle("ring", frame.position(point), 8.0, "");
            }
            canvas.circle("dot", frame.position(point), 4.0, &point.tooltip);
        }
    }
}
