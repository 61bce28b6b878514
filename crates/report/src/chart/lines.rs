use std::fmt::Write;

use cohortkit_analytics::{Figure, State};
use cohortkit_core::Estimate;

use super::escape;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 270.0;
const RIGHT: f64 = WIDTH - 10.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 26.0;

/// The width of a character in a label.
const CHARACTER: f64 = 6.8;

/// With more points than this, only those that stand alone get a dot.
const MAX_DOTS: usize = 60;

/// Curves over evenly spaced points, such as periods, on a linear axis from zero.
///
/// An interval is a band, a partial figure is reached by dashes, and one with no number is a gap.
#[derive(Debug, Clone)]
pub struct Lines {
    /// Each point's name.
    pub labels: Vec<String>,
    /// Each curve's name and figures. The nth has the style sheet's colour n + 1.
    pub curves: Vec<(String, Vec<Figure>)>,
    /// Whether the figures are shares, rather than counts.
    pub are_shares: bool,
}

impl Lines {
    /// Each colour's class and meaning.
    pub fn legend(&self) -> Vec<(String, String)> {
        (1..)
            .zip(&self.curves)
            .map(|(n, (name, _))| (format!("s{}", n % 8), name.clone()))
            .collect()
    }

    /// The chart, for a page that has [`STYLE`](super::STYLE).
    pub fn to_svg(&self, title: &str) -> String {
        let figures = self.curves.iter().flat_map(|(_, figures)| figures);
        let highest =
            figures.filter_map(|figure| figure.value).map(|value| value.high).fold(0.0, f64::max);
        let step = round_step((highest / 5.0).max(if self.are_shares { 0.001 } else { 1.0 }));
        let steps = (highest / step - 1e-9).ceil().max(1.0);
        let left = 12.0 + CHARACTER * self.format(step * steps).len().max(4) as f64;
        let spacing = (RIGHT - left) / self.labels.len().max(1) as f64;
        let x = |position: usize| left + (position as f64 + 0.5) * spacing;
        let y = |value: f64| BOTTOM - value / (step * steps) * (BOTTOM - TOP);

        let mut svg = format!(
            r#"<svg class="chart" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{}">"#,
            escape(title)
        );
        for value in (0..=steps as u8).map(|tick| step * f64::from(tick)) {
            let (at, tick) = (y(value), self.format(value));
            _ = write!(
                svg,
                r#"<path class="grid" d="M{left:.1} {at:.1}H{RIGHT}"/><text x="{:.1}" y="{:.1}" text-anchor="end">{tick}</text>"#,
                left - 6.0,
                at + 4.0,
            );
        }
        let widest = CHARACTER * self.labels.iter().map(String::len).max().unwrap_or(0) as f64;
        let stride = round_step(((widest + 16.0) / spacing).max(1.0)) as usize;
        for (position, label) in self.labels.iter().enumerate().step_by(stride) {
            if x(position) + widest / 2.0 <= WIDTH {
                let (x, y, label) = (x(position), BOTTOM + 18.0, escape(label));
                _ = write!(svg, r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{label}</text>"#);
            }
        }
        // The first curve is drawn last, so that it lies on top.
        for ((name, figures), (class, _)) in self.curves.iter().zip(self.legend()).rev() {
            _ = write!(svg, r#"<g class="{class}">"#);
            self.draw(&mut svg, name, figures, |position, value| (x(position), y(value)));
            svg += "</g>";
        }
        svg + "</svg>"
    }

    fn draw(
        &self,
        svg: &mut String,
        name: &str,
        figures: &[Figure],
        place: impl Fn(usize, f64) -> (f64, f64),
    ) {
        let at = |position: usize, value: f64| {
            let (x, y) = place(position, value);
            format!("{x:.1} {y:.1} ")
        };
        let points =
            figures.iter().take(self.labels.len()).enumerate().filter_map(|(position, figure)| {
                Some((position, figure.value?, figure.state == State::Partial))
            });
        let points: Vec<(usize, Estimate, bool)> = points.collect();
        for run in points.chunk_by(|a, b| a.0 + 1 == b.0) {
            if run.iter().any(|(_, value, _)| !value.is_exact()) {
                let upper = run.iter().map(|&(position, value, _)| at(position, value.high));
                let lower = run.iter().rev().map(|&(position, value, _)| at(position, value.low));
                _ = write!(
                    svg,
                    r#"<path class="band" d="M{}"/>"#,
                    String::from_iter(upper.chain(lower))
                );
            }
            let is_partial = |pair: &[(usize, Estimate, bool); 2]| pair[0].2 || pair[1].2;
            let pairs = Vec::from_iter(run.array_windows().copied());
            for alike in pairs.chunk_by(|a, b| is_partial(a) == is_partial(b)) {
                let path = [alike[0][0]].into_iter().chain(alike.iter().map(|pair| pair[1]));
                let path =
                    String::from_iter(path.map(|(position, value, _)| at(position, value.value)));
                let class = if is_partial(&alike[0]) { "line partial" } else { "line" };
                _ = write!(
                    svg,
                    r#"<path class="{class}" d="M{path}"><title>{}</title></path>"#,
                    escape(name)
                );
            }
            for &(position, value, _) in
                run.iter().filter(|_| self.labels.len() <= MAX_DOTS || run.len() == 1)
            {
                let (x, y) = place(position, value.value);
                let about = if value.is_exact() { "" } else { "about " };
                let tooltip = format!(
                    "{name}, {}: {about}{}",
                    self.labels[position],
                    self.format(value.value)
                );
                _ = write!(
                    svg,
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.5"><title>{}</title></circle>"#,
                    escape(&tooltip)
                );
            }
        }
    }

    fn format(&self, value: f64) -> String {
        use cohortkit_compare::units::{count, percent};
        if self.are_shares { percent(value) } else { count(value.round() as u64) }
    }
}

/// The least of 1, 2, 5, 10 and so on, either way, that is at least this.
fn round_step(least: f64) -> f64 {
    let decade = 10_f64.powf(least.log10().floor());
    decade
        * [1.0, 2.0, 5.0]
            .into_iter()
            .find(|factor| factor * decade >= least * 0.999_999)
            .unwrap_or(10.0)
}
