use std::fmt::Write;

use super::escape;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 330.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = HEIGHT - 44.0;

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
    /// Shown beside it, where there is room.
    pub label: String,
    /// Shown on hovering.
    pub tooltip: String,
    /// Whether it is ringed.
    pub chosen: bool,
}

/// Whole decades, laid between two coordinates.
struct Scale {
    decades: (i32, i32),
    from: f64,
    to: f64,
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, from: f64, to: f64) -> Self {
        let logs = values.filter(|&value| value > 0.0).map(f64::log10);
        let decades = logs
            .map(|log| (log.floor() as i32, log.ceil() as i32))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = decades.unwrap_or((-3, -1));
        Self { decades: (low, high.max(low + 1)), from, to }
    }

    fn place(&self, value: f64) -> f64 {
        let (low, high) = (f64::from(self.decades.0), f64::from(self.decades.1));
        self.from + (value.log10() - low) / (high - low) * (self.to - self.from)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, f64)> {
        let (low, high) = self.decades;
        let values =
            (low..=high).step_by((high - low + 6) as usize / 7).map(|decade| 10_f64.powi(decade));
        values.map(|value| (value, self.place(value)))
    }
}

impl Plot {
    /// The chart, for a page that has [`STYLE`](super::STYLE).
    pub fn to_svg(&self) -> String {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let has_zero = points().any(|point| point.y <= 0.0);
        let x = Scale::new(points().map(|point| point.x).chain(self.x.limit), LEFT, RIGHT);
        let y = Scale::new(
            points().map(|point| point.y).chain(self.y.limit),
            BOTTOM - if has_zero { 52.0 } else { 0.0 },
            TOP,
        );
        let zero = BOTTOM - 20.0;
        let place = |point: &Point| {
            (x.place(point.x).max(LEFT), if point.y > 0.0 { y.place(point.y) } else { zero })
        };

        let (x_title, y_title) = (escape(&self.x.title), escape(&self.y.title));
        let mut svg = format!(
            r#"<svg class="chart" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{y_title} against {x_title}">"#
        );
        _ = write!(svg, r#"<text class="title" x="4" y="14">{y_title}</text>"#);
        _ = write!(
            svg,
            r#"<text class="title" x="{}" y="{}" text-anchor="middle">{x_title}</text>"#,
            (LEFT + RIGHT) / 2.0,
            HEIGHT - 6.0
        );
        for (value, at) in x.ticks() {
            let tick = (self.x.format)(value);
            _ = write!(
                svg,
                r#"<path class="grid" d="M{at:.1} {TOP}V{BOTTOM}"/><text x="{at:.1}" y="{}" text-anchor="middle">{}</text>"#,
                BOTTOM + 17.0,
                escape(&tick)
            );
        }
        for (value, at) in y.ticks().chain(has_zero.then_some((0.0, zero))) {
            let tick = (self.y.format)(value);
            _ = write!(
                svg,
                r#"<path class="grid" d="M{LEFT} {at:.1}H{RIGHT}"/><text x="{}" y="{:.1}" text-anchor="end">{}</text>"#,
                LEFT - 8.0,
                at + 4.0,
                escape(&tick)
            );
        }
        let vertical = self
            .x
            .limit
            .filter(|&limit| limit > 0.0)
            .map(|limit| format!("M{:.1} {TOP}V{BOTTOM}", x.place(limit)));
        let horizontal = self
            .y
            .limit
            .filter(|&limit| limit > 0.0)
            .map(|limit| format!("M{LEFT} {:.1}H{RIGHT}", y.place(limit)));
        for line in vertical.into_iter().chain(horizontal) {
            _ = write!(svg, r#"<path class="limit" d="{line}"><title>Budget</title></path>"#);
        }

        let mut labels = Labels(
            points().map(place).map(|(x, y)| [x - 5.0, y - 5.0, x + 5.0, y + 5.0]).collect(),
        );
        for series in &self.series {
            let path = String::from_iter(
                series.points.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1} ")),
            );
            _ = write!(svg, r#"<g class="s{}"><polyline points="{path}"/>"#, series.color % 11);
            for point in &series.points {
                let (x, y) = place(point);
                if point.chosen {
                    _ = write!(svg, r#"<circle class="ring" cx="{x:.1}" cy="{y:.1}" r="8"/>"#);
                }
                _ = write!(
                    svg,
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="4"><title>{}</title></circle>"#,
                    escape(&point.tooltip)
                );
                if let Some((x, y)) = labels.place(&point.label, x, y) {
                    _ = write!(
                        svg,
                        r#"<text x="{x:.1}" y="{y:.1}">{}</text>"#,
                        escape(&point.label)
                    );
                }
            }
            svg += "</g>";
        }
        svg + "</svg>"
    }
}

/// The boxes that are taken, as left, top, right and bottom.
struct Labels(Vec<[f64; 4]>);

impl Labels {
    /// Where a label's baseline can begin, near its point and clear of all else.
    fn place(&mut self, label: &str, x: f64, y: f64) -> Option<(f64, f64)> {
        let width = label.chars().count() as f64 * 6.6;
        let (right, left, centre) = (x + 10.0, x - 10.0 - width, x - width / 2.0);
        let spots = [
            (right, 4.0),
            (left, 4.0),
            (centre, -11.0),
            (centre, 19.0),
            (x, -10.0),
            (x - width, -10.0),
            (x, 18.0),
            (x - width, 18.0),
            (centre, -23.0),
        ];
        let area = |(left, dy): (f64, f64)| [left, y + dy - 9.0, left + width, y + dy + 2.0];
        let is_free = |new: &[f64; 4]| {
            let apart = |old: &[f64; 4]| {
                new[2] <= old[0] || old[2] <= new[0] || new[3] <= old[1] || old[3] <= new[1]
            };
            !label.is_empty()
                && new[0] >= LEFT
                && new[2] <= WIDTH
                && new[3] <= BOTTOM + 4.0
                && self.0.iter().all(apart)
        };
        let found = spots.into_iter().map(area).find(is_free)?;
        self.0.push(found);
        Some((found[0], found[3] - 2.0))
    }
}
