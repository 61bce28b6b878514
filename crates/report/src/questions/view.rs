//! An answer laid out for people, whether on a terminal or a page.

use cohortkit_analytics::{Catalog, Figure, Scope, State};
use cohortkit_compare::units;
use cohortkit_core::{Estimate, Period, Sample};

use crate::chart::{self, Bar, Lines};

/// The most segments that get a curve, a chart or a table of their own.
pub const MAX_DRAWN: usize = 8;

/// A share whose interval is this wide says nothing.
const VAGUE: f64 = 0.5;

#[derive(Default)]
pub struct View {
    pub charts: Vec<Chart>,
    pub grids: Vec<Grid>,
    pub notes: Vec<String>,
    /// Says which segments the charts leave out, if any.
    pub undrawn: Option<String>,
}

pub struct Chart {
    pub caption: String,
    pub svg: String,
    /// Each colour's class and meaning.
    pub legend: Vec<(String, String)>,
}

impl Chart {
    pub fn of_lines(caption: String, lines: &Lines) -> Self {
        Self { svg: lines.to_svg(&caption), legend: lines.legend(), caption }
    }

    pub fn of_bars(caption: String, bars: &[Bar]) -> Self {
        Self { svg: chart::bars(bars, &caption), legend: Vec::new(), caption }
    }
}

/// A table whose first columns name its rows.
#[derive(Default)]
pub struct Grid {
    pub title: String,
    pub header: Vec<String>,
    /// How many columns hold names.
    pub names: usize,
    /// A row may stop short of the last column.
    pub rows: Vec<Vec<Shown>>,
    /// Whether each cell's detail has a line under it. If not, a page shows it on hovering.
    pub shows_details: bool,
    /// How many further columns were not laid out.
    pub left_out: usize,
}

/// One cell.
#[derive(Default, Clone)]
pub struct Shown {
    pub text: String,
    pub detail: String,
    /// How deeply to shade it, from 0 to 1.
    pub depth: Option<f64>,
    marks: u8,
}

/// What a cell may need explained, by the bit that marks it.
const PARTIAL: u8 = 1;
const MISSING: u8 = 2;
const ESTIMATED: u8 = 4;
const UNKNOWN: u8 = 8;
const EXPLANATIONS: [(u8, &str); 4] = [
    (PARTIAL, "* Partial: some of its time is still to come, or came before the log began."),
    (MISSING, "Missing: it depends on a period that was never recorded, or was dropped or lost."),
    (ESTIMATED, "Figures are estimates. A range or a ± is a 95% interval."),
    (
        UNKNOWN,
        "? The interval spans half the users or more: use a larger sketch or sample, or an exact backend.",
    ),
];

impl View {
    /// The question's own notes, then the meaning of each mark that a cell has.
    pub fn all_notes(&self) -> Vec<String> {
        let cells = self.grids.iter().flat_map(|grid| &grid.rows).flatten();
        let marks = cells.fold(0, |marks, cell| marks | cell.marks);
        let explanations = EXPLANATIONS.iter().filter(|(mark, _)| marks & mark != 0);
        self.notes.iter().cloned().chain(explanations.map(|(_, text)| text.to_string())).collect()
    }

    /// The positions of the largest few of some segments, in order.
    pub fn largest(&mut self, sizes: impl Iterator<Item = f64>) -> Vec<usize> {
        let mut ranked = Vec::from_iter(sizes.enumerate().filter(|(_, size)| *size > 0.0));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        if ranked.len() > MAX_DRAWN {
            self.undrawn = Some(format!(
                "Only the {MAX_DRAWN} largest of {} segments are shown one by one: \
                 --where shows any other.",
                ranked.len()
            ));
        }
        let mut positions = Vec::from_iter(ranked.iter().take(MAX_DRAWN).map(|ranked| ranked.0));
        positions.sort_unstable();
        positions
    }
}

impl Grid {
    /// A table with these columns of names, then these of figures.
    pub fn new(names: Vec<String>, figures: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let count = names.len();
        let header = names.into_iter().chain(figures.into_iter().map(Into::into)).collect();
        Self { header, names: count, ..Self::default() }
    }

    /// A table with a row for each period, or for each period and segment.
    pub fn of_periods(scope: &Scope, figures: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(["Period".into()].into_iter().chain(segment_title(scope)).collect(), figures)
    }

    /// Adds a row that is named by whichever of a period and a segment it has.
    pub fn push(
        &mut self,
        catalog: &Catalog,
        (period, segment): (Option<Period>, &Option<String>),
        figures: impl IntoIterator<Item = Shown>,
    ) {
        let period = period.map(|period| catalog.calendar.label(period));
        let names = period.into_iter().chain(segment.clone()).map(Shown::text);
        self.rows.push(names.chain(figures).collect());
    }
}

/// What to call a column of segments, if there is a breakdown.
pub fn segment_title(scope: &Scope) -> Option<String> {
    (!scope.by.is_empty()).then(|| scope.by.join(" / "))
}

impl Shown {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// `1,234`, or `1,234±25`, or where the estimate itself means little, `0-57`.
    pub fn count(figure: Figure) -> Self {
        Self::figure(figure, |count| {
            let Estimate { value, low, high } = count;
            let whole = |count: f64| units::count(count as u64);
            match (high - value).max(value - low) {
                0.0 => whole(value.round()),
                margin if margin * 2.0 < value => {
                    format!("{}±{}", whole(value.round()), whole(margin.ceil()))
                }
                _ => format!("{}-{}", whole(low), whole(high.ceil())),
            }
        })
    }

    /// `12%`, or `10-14%`, or `?`. Below 10% it has a decimal, as it always does if `is_fine`.
    pub fn share(figure: Figure, is_fine: bool) -> Self {
        if figure.value.is_some_and(is_vague) {
            let shown = Self::figure(figure, |_| "?".into());
            return Self { marks: shown.marks | UNKNOWN, ..shown };
        }
        Self::share_range(figure, is_fine)
    }

    fn share_range(figure: Figure, is_fine: bool) -> Self {
        let shown = Self::figure(figure, |share| {
            let [low, high] = [share.low, share.high].map(|share| percent(share, is_fine));
            if low == high { format!("{low}%") } else { format!("{low}-{high}%") }
        });
        Self { depth: figure.value.map(|share| share.value), ..shown }
    }

    /// A count that is known only to lie between its ends: `290-328`.
    pub fn count_bounds(figure: Figure, is_estimated: bool) -> Self {
        let shown = Self::figure(figure, |count| {
            let [low, high] = [count.low, count.high.ceil()].map(|end| units::count(end as u64));
            if low == high { low } else { format!("{low}-{high}") }
        });
        shown.estimated_only_if(is_estimated)
    }

    /// The same for a share, however far apart its ends are.
    pub fn share_bounds(figure: Figure, is_estimated: bool) -> Self {
        Self::share_range(figure, true).estimated_only_if(is_estimated)
    }

    fn estimated_only_if(self, is_estimated: bool) -> Self {
        Self { marks: if is_estimated { self.marks } else { self.marks & !ESTIMATED }, ..self }
    }

    /// A share, with the count behind it as its detail.
    pub fn share_of(share: Figure, users: Option<Estimate>, is_fine: bool) -> Self {
        let detail = users.map(|users| Self::count(settled(Some(users))).text).unwrap_or_default();
        Self { detail, ..Self::share(share, is_fine) }
    }

    /// Shaded as a share of `deepest`, or with none, not at all.
    pub fn shaded(self, deepest: Option<f64>) -> Self {
        let depth =
            |(depth, deepest): (f64, f64)| (depth / deepest.max(f64::MIN_POSITIVE)).min(1.0);
        Self { depth: self.depth.zip(deepest).map(depth), ..self }
    }

    fn figure(Figure { state, value }: Figure, format: impl Fn(Estimate) -> String) -> Self {
        let estimated = if value.is_some_and(|value| !value.is_exact()) { ESTIMATED } else { 0 };
        let (text, mark) = match (state, value) {
            (State::Missing, _) => ("missing".into(), MISSING),
            (_, None) => ("-".into(), 0),
            (State::Partial, Some(value)) => (format!("*{}", format(value)), PARTIAL),
            (_, Some(value)) => (format(value), 0),
        };
        Self { text, marks: mark | estimated, ..Self::default() }
    }
}

/// The same sample, unless it keeps everyone and so adds no error.
pub fn if_partial(sample: Option<Sample>) -> Option<Sample> {
    sample.filter(|sample| !sample.keeps_everyone())
}

/// A figure that has no state of its own: missing, or else taken as complete.
pub fn settled(value: Option<Estimate>) -> Figure {
    Figure::new(State::Complete, value)
}

/// A share that is absent only because there is nothing to take it of.
pub fn if_any(value: Option<Estimate>) -> Figure {
    Figure { state: State::Complete, value }
}

/// A share as a chart should have it: with no number if its interval says nothing.
pub fn drawn(figure: Figure) -> Figure {
    Figure { value: figure.value.filter(|&share| !is_vague(share)), ..figure }
}

fn is_vague(share: Estimate) -> bool {
    share.high - share.low >= VAGUE
}

/// Only none reads as 0, and only all as 100.
fn percent(share: f64, is_fine: bool) -> String {
    match share * 100.0 {
        percent @ (0.0 | 100.0) => format!("{percent:.0}"),
        percent if is_fine || !(9.95..99.5).contains(&percent) => {
            format!("{:.1}", percent.clamp(0.1, 99.9))
        }
        percent => format!("{percent:.0}"),
    }
}
