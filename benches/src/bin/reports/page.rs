//! A page of Markdown, and the charts that it shows.

use anyhow::Result;
use askama::Template;
use cohortkit_benches::Case;
use cohortkit_compare::{Environment, units};
use cohortkit_report::chart::{self, Axis, Plot, Point, Series};

use crate::{experiments::Curve, files};

/// A chart, under the name by which the page's Markdown refers to it.
pub type Chart = (&'static str, String);

pub struct Page {
    name: &'static str,
    markdown: String,
    pub charts: Vec<Chart>,
}

impl Page {
    pub fn new(name: &'static str, template: impl Template, charts: &[Chart]) -> Result<Self> {
        Ok(Self { name, markdown: template.render()? + "\n", charts: charts.into() })
    }

    /// The name in `reports` and the text of its Markdown, then those of each of its charts.
    pub fn files(&self) -> Vec<(String, String)> {
        let file = |(name, svg): &Chart| (format!("charts/{name}.svg"), chart::standalone(svg));
        let markdown = (format!("{}.md", self.name), self.markdown.clone());
        [markdown].into_iter().chain(self.charts.iter().map(file)).collect()
    }
}

#[derive(Template)]
#[template(path = "method.md", escape = "none")]
struct Method {
    machine: Environment,
}

pub fn method() -> Result<Page> {
    Page::new("method", Method { machine: files::results(&Case::largest())?.environment }, &[])
}

/// What a chart's axis shows.
#[derive(Clone, Copy)]
pub enum Scale {
    Bytes,
    Time,
    Share,
    Count,
}

/// Curves on logarithmic axes, each with its name.
pub fn lines(curves: &[Curve], x: (&str, Scale), y: (&str, Scale)) -> String {
    let [x, y] = [x, y].map(|(title, scale)| {
        let format: fn(f64) -> String = match scale {
            Scale::Bytes => |value| units::bytes(value as u64),
            Scale::Time => |value| units::duration(value as u64),
            Scale::Share => units::percent,
            Scale::Count => short,
        };
        Axis { title: title.into(), format, limit: None }
    });
    let series = |(color, (name, points)): (usize, &Curve)| {
        let point = |(index, &(at, value)): (usize, &(f64, f64))| Point {
            x: at,
            y: value,
            // Long curves end close together, so their names are spread along them.
            label: if index + 1 + if points.len() > 6 { color * 2 % points.len() } else { 0 }
                == points.len()
            {
                name.clone()
            } else {
                String::new()
            },
            tooltip: format!("{name}: {} at {}", (y.format)(value), (x.format)(at)),
            chosen: false,
        };
        Series { color, points: points.iter().enumerate().map(point).collect() }
    };
    let series = curves.iter().enumerate().map(series).collect();
    Plot { x, y, series }.to_svg()
}

/// A count to two figures: `20M`, `340k`.
pub fn short(count: f64) -> String {
    let rounded: f64 = format!("{count:.1e}").parse().unwrap_or(count);
    match rounded {
        1e6.. => format!("{}M", rounded / 1e6),
        1e3.. => format!("{}k", rounded / 1e3),
        _ => rounded.to_string(),
    }
}

/// Where a curve comes to lie below another.
pub enum Crossing {
    Always,
    From(f64),
    Never,
}

/// Past which `x` the curve `a` stays below `b`, between measured points on logarithmic axes.
pub fn crossing(a: &[(f64, f64)], b: &[(f64, f64)]) -> Crossing {
    let gap =
        |&(x, y): &(f64, f64)| Some((x.ln(), (y / b.iter().find(|point| point.0 == x)?.1).ln()));
    let gaps = Vec::from_iter(a.iter().filter_map(gap));
    let Some(last_above) = gaps.iter().rposition(|gap| gap.1 >= 0.0) else {
        return Crossing::Always;
    };
    match gaps[last_above..] {
        [(x0, gap0), (x1, gap1), ..] => {
            Crossing::From((x0 + (x1 - x0) * gap0 / (gap0 - gap1)).exp())
        }
        _ => Crossing::Never,
    }
}

impl Crossing {
    pub fn describe(&self, format: fn(f64) -> String) -> String {
        match *self {
            Self::Always => "always".into(),
            Self::From(x) => format!("above {}", format(x)),
            Self::Never => "never".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn curves_cross_where_their_logarithms_do() {
        let (flat, rising) = ([(10.0, 100.0), (1000.0, 100.0)], [(10.0, 10.0), (1000.0, 1000.0)]);
        let describe = |a, b| crossing(a, b).describe(short);
        assert_eq!([describe(&flat, &rising), describe(&rising, &flat)], ["above 100", "never"]);
        assert_eq!(describe(&[(10.0, 1.0)], &flat), "always");
    }
}
