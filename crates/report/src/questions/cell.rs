//! One cell of a table, as people read it.

use cohortkit_analytics::{Figure, State};
use cohortkit_compare::units;
use cohortkit_core::Estimate;

/// A share whose interval is this wide says nothing.
const VAGUE: f64 = 0.5;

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
const FUTURE: u8 = 16;
const EXPLANATIONS: [(u8, &str); 5] = [
    (PARTIAL, "* Partial: some of its time is still to come, or was not recorded."),
    (FUTURE, "- Not yet: its period has not begun."),
    (MISSING, "Missing: it depends on a period that was never recorded, or was dropped or lost."),
    (ESTIMATED, "Figures are estimates. A range or a ± is a 95% interval."),
    (
        UNKNOWN,
        "? The interval spans half the users or more: use a larger sketch or sample, or an exact backend.",
    ),
];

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
            (State::Future, _) => ("-".into(), FUTURE),
            (_, None) => ("-".into(), 0),
            (State::Partial, Some(value)) => (format!("*{}", format(value)), PARTIAL),
            (_, Some(value)) => (format(value), 0),
        };
        Self { text, marks: mark | estimated, ..Self::default() }
    }
}

/// The meaning of each mark that any of some cells has.
pub fn explanations<'a>(cells: impl Iterator<Item = &'a Shown>) -> Vec<String> {
    let marks = cells.fold(0, |marks, cell| marks | cell.marks);
    let needed = EXPLANATIONS.iter().filter(|(mark, _)| marks & mark != 0);
    needed.map(|(_, text)| text.to_string()).collect()
}

/// A figure that has no state of its own: missing, or else taken as complete.
pub fn settled(value: Option<Estimate>) -> Figure {
    Figure::new(State::Complete, value)
}

/// A share that is absent only because there is nothing to take it of.
pub fn if_any(value: Option<Estimate>) -> Figure {
    Figure { state: State::Complete, value }
}

/// Whether a share's interval is too wide for a table to show a number.
pub fn is_vague(share: Estimate) -> bool {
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
