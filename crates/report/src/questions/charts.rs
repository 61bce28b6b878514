//! An answer's charts, each with a caption, a legend and notes on how to read it.

use cohortkit_analytics::{Catalog, State};
use cohortkit_core::Period;

use crate::chart::{self, Bar, Curve, Lines};

/// The most curves in one chart. More than this cannot be told apart by colour.
const MAX_CURVES: usize = 8;

pub struct Chart {
    pub caption: String,
    pub svg: String,
    /// Each colour's class and meaning.
    pub legend: Vec<(String, String)>,
    pub notes: Vec<String>,
}

/// What the ends of a chart's intervals mean.
#[derive(Clone, Copy)]
pub enum Intervals {
    Confidence,
    /// The true figure lies between them, and the drawn figure is an upper bound.
    Bounds,
}

impl Intervals {
    fn explain(self, marks: &str) -> String {
        match self {
            Self::Confidence => format!("{marks} are 95% intervals."),
            Self::Bounds => format!("These are upper bounds. {marks} span what is possible."),
        }
    }
}

impl Chart {
    /// A chart of some curves, or several charts if the curves are many.
    pub fn of_lines(caption: &str, lines: &Lines, intervals: Intervals) -> Vec<Self> {
        let chart = |curves: &[Curve]| {
            let lines = Lines {
                labels: lines.labels.clone(),
                places: lines.places.clone(),
                curves: curves.to_vec(),
                are_shares: lines.are_shares,
            };
            let notes = line_notes(&lines, intervals);
            Self {
                caption: caption.into(),
                svg: lines.to_svg(caption),
                legend: lines.legend(),
                notes,
            }
        };
        lines.curves.chunks(MAX_CURVES).map(chart).collect()
    }

    /// A chart of shares, on an axis that reaches `highest`.
    pub fn of_bars(caption: String, bars: &[Bar], highest: f64, intervals: Intervals) -> Self {
        let has_whisker = bars.iter().filter_map(|bar| bar.length).any(|share| !share.is_exact());
        let notes = Vec::from_iter(has_whisker.then(|| intervals.explain("Whiskers")));
        Self { svg: chart::bars(bars, highest, &caption), legend: Vec::new(), caption, notes }
    }
}

fn line_notes(lines: &Lines, intervals: Intervals) -> Vec<String> {
    let mut notes = Vec::new();
    if lines.figures().filter_map(|figure| figure.value).any(|value| !value.is_exact()) {
        notes.push(intervals.explain("Bands"));
    }
    if lines.figures().any(|figure| figure.state == State::Partial) {
        notes.push("Dashes and hollow dots mark partial figures.".into());
    }
    if lines.figures().any(|figure| figure.state == State::Missing) {
        notes.push("A gap is a missing figure.".into());
    }
    notes
}

/// Curves with a point for each of some periods, which need not be consecutive.
pub fn over_periods(
    catalog: &Catalog,
    periods: &[Period],
    curves: Vec<Curve>,
    are_shares: bool,
) -> Lines {
    Lines {
        labels: periods.iter().map(|&period| catalog.calendar.label(period)).collect(),
        places: periods.iter().map(|period| f64::from(period.index)).collect(),
        curves,
        are_shares,
    }
}
