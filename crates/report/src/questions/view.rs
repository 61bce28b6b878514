//! An answer laid out for people, whether on a terminal or a page.

use cohortkit_analytics::{Calendar, Catalog, Scope};
use cohortkit_core::{Period, Sample};

use super::{
    cell::{self, Shown},
    charts::Chart,
    medium::Medium,
};

/// The most segments that get a curve, a chart or a table of their own.
pub const MAX_DRAWN: usize = 8;

#[derive(Default)]
pub struct View {
    pub charts: Vec<Chart>,
    pub grids: Vec<Grid>,
    pub notes: Vec<String>,
    /// Says which segments the charts leave out, if any.
    pub undrawn: Option<String>,
}

/// A table whose first columns name its rows.
#[derive(Default)]
pub struct Grid {
    pub title: String,
    pub header: Vec<String>,
    /// How many columns hold names.
    pub names: usize,
    /// Rows that have periods come oldest first, and before any that have none.
    pub rows: Vec<Row>,
    /// Whether each cell's detail has a line under it. If not, a page shows it on hovering.
    pub shows_details: bool,
    /// Whether a page turns the periods round, so that it opens on the newest.
    pub is_newest_first: bool,
    /// The titles of further columns that were not laid out.
    pub left_out: Vec<String>,
}

pub struct Row {
    pub period: Option<Period>,
    /// The names, then the figures, which may stop short of the last column.
    pub cells: Vec<Shown>,
}

impl View {
    /// The question's own notes, then the meaning of each mark that a cell has.
    pub fn all_notes(&self) -> Vec<String> {
        let rows = self.grids.iter().flat_map(|grid| &grid.rows);
        [self.notes.clone(), cell::explanations(rows.flat_map(|row| &row.cells))].concat()
    }

    /// The positions of the largest few of some segments, in order.
    pub fn largest(&mut self, sizes: impl Iterator<Item = f64>, medium: Medium) -> Vec<usize> {
        let mut ranked = Vec::from_iter(sizes.enumerate());
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        if ranked.len() > MAX_DRAWN {
            self.undrawn = Some(format!(
                "Only the {MAX_DRAWN} largest of {} segments are shown one by one: {} shows any other.",
                ranked.len(),
                medium.setting("--where", "Where")
            ));
        }
        let mut positions = Vec::from_iter(ranked.iter().take(MAX_DRAWN).map(|ranked| ranked.0));
        positions.sort_unstable();
        positions
    }

    /// The rows of an answer from the first period that has any figure, so that a page opens on
    /// data even if a store has dropped its early periods. A note says which periods were skipped.
    pub fn skip_missing<'a, T>(
        &mut self,
        rows: &'a [T],
        catalog: &Catalog,
        medium: Medium,
        period: impl Fn(&T) -> Option<Period>,
        has_figure: impl Fn(&T) -> bool,
    ) -> &'a [T] {
        let first_with_figure = rows.iter().find(|row| has_figure(row));
        let Some(first) = first_with_figure.filter(|_| medium.opens_at_top()) else { return rows };
        let (skipped, kept) =
            rows.split_at(rows.partition_point(|row| period(row) < period(first)));
        if let Some(dates) = span(&catalog.calendar, skipped.iter().filter_map(period)) {
            self.notes.push(format!(
                "Not shown: {dates}, where every figure is missing, since periods were dropped or \
                 never recorded."
            ));
        }
        kept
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
        let names = ["Period".into()].into_iter().chain(segment_title(scope)).collect();
        Self { is_newest_first: true, ..Self::new(names, figures) }
    }

    /// Adds a row that is named by whichever of a period and a segment it has.
    pub fn push(
        &mut self,
        catalog: &Catalog,
        period: Option<Period>,
        segment: Option<&str>,
        figures: impl IntoIterator<Item = Shown>,
    ) {
        let label = period.map(|period| catalog.calendar.label(period));
        let names = label.as_deref().into_iter().chain(segment).map(Shown::text);
        self.rows.push(Row { period, cells: names.chain(figures).collect() });
    }
}

/// Names the first and last of some periods, unless there are none.
pub fn span(calendar: &Calendar, mut periods: impl Iterator<Item = Period>) -> Option<String> {
    let first = periods.next()?;
    Some(match periods.last().filter(|&last| last != first) {
        Some(last) => format!("{} to {}", calendar.label(first), calendar.label(last)),
        None => calendar.label(first),
    })
}

/// What to call a column of segments, if there is a breakdown.
pub fn segment_title(scope: &Scope) -> Option<String> {
    (!scope.by.is_empty()).then(|| scope.by.join(" / "))
}

/// The same sample, unless it keeps everyone and so adds no error.
pub fn if_partial(sample: Option<Sample>) -> Option<Sample> {
    sample.filter(|sample| !sample.keeps_everyone())
}
