//! Lays a retention matrix out as tables and curves.

use cohortkit_analytics::{
    Catalog, Cell, CohortRow, Figure, Mode, Offset, Retention, RetentionMatrix,
};
use cohortkit_core::Estimate;

use super::{
    cell::{Shown, if_any, is_vague, settled},
    charts::{Chart, Intervals},
    medium::Medium,
    retention::{Segment, segments},
    retention_map,
    view::{Grid, View, segment_title},
};
use crate::chart::{Curve, Lines};

/// With more cohorts than this, a table has only their rates.
const MAX_DETAILED: usize = 30;

/// The most cohorts that get a curve beside the mean's.
const CURVES: usize = 4;

pub fn view(
    question: &Retention,
    catalog: &Catalog,
    matrix: &RetentionMatrix,
    medium: Medium,
) -> View {
    let mut view = View::default();
    let unit = catalog.calendar.unit();
    let when = if question.mode == Mode::On { "" } else { ", and count a return then or later" };
    view.notes.push(format!(
        "Columns are {unit}s since joining{when}. The mean pools the complete cells."
    ));

    let cohorts = Vec::from_iter(matrix.cohorts());
    let has_size = |cohort: &CohortRow| cohort.size.is_some();
    let kept = view.skip_missing(&cohorts, catalog, medium, |cohort| Some(cohort.period), has_size);
    let mut segments = segments(matrix);
    let mut offsets = matrix.offsets();
    match kept.first() {
        None => view.notes.push("Nobody joined in these periods and segments.".into()),
        Some(first) if kept.len() < cohorts.len() => {
            // Only the cohorts that were skipped reach the later offsets.
            offsets.truncate(first.cells().count());
            for segment in &mut segments {
                segment.cohorts.retain(|cohort| cohort.period >= first.period);
                segment.means.truncate(offsets.len());
            }
        }
        Some(_) => {}
    }

    let layout = Layout { question, catalog, offsets, medium };
    if let Some(title) = segment_title(&question.scope) {
        layout.add_segments(&mut view, title, &segments);
    } else if let [everyone] = &segments[..] {
        layout.add_everyone(&mut view, everyone);
    }
    view
}

struct Layout<'a> {
    question: &'a Retention,
    catalog: &'a Catalog,
    offsets: Vec<Offset>,
    medium: Medium,
}

impl Layout<'_> {
    /// Adds every segment's mean, then the curves and cohorts of the largest segments.
    fn add_segments(&self, view: &mut View, title: String, segments: &[Segment]) {
        view.grids.push(self.means(title, segments));
        let known_size = |segment: &Segment| {
            segment.cohorts.iter().filter_map(|cohort| cohort.size).map(|size| size.value).sum()
        };
        let mut curves = Vec::new();
        for position in view.largest(segments.iter().map(known_size), self.medium) {
            let segment = &segments[position];
            curves.push(mean_curve(segment.name.as_deref().unwrap_or_default(), segment));
            view.grids.push(self.cohorts(segment));
        }
        view.charts = self.curves(curves);
        // The tables leave the other segments out too, so this is a note on the whole answer.
        view.notes.extend(view.undrawn.take());
    }

    /// Adds the cohorts, the curves of their mean and of a few of them, and a map if they are many.
    fn add_everyone(&self, view: &mut View, everyone: &Segment) {
        let cohorts = &everyone.cohorts;
        let mut curves = vec![mean_curve("Mean", everyone)];
        for cohort in cohorts.iter().step_by(cohorts.len().div_ceil(CURVES).max(1)) {
            let name = self.catalog.calendar.label(cohort.period);
            curves.push(Curve { name, figures: cohort.cells().map(rate).collect() });
        }
        let drawn = curves.len() - 1;
        view.charts = self.curves(curves);
        if drawn < cohorts.len() {
            let note = format!("It shows {drawn} of the {} cohorts in the table.", cohorts.len());
            view.charts[0].notes.insert(0, note);
        }
        if self.offsets.len() > self.medium.columns() && self.medium.opens_at_top() {
            view.charts.extend(retention_map::chart(self.catalog, cohorts, &self.offsets));
        }
        view.grids.push(self.cohorts(everyone));
    }

    fn curves(&self, curves: Vec<Curve>) -> Vec<Chart> {
        // Offsets such as 1, 7 and 30 are spaced in proportion. Ranges may overlap, so cannot be.
        let has_range = self.offsets.iter().any(|offset| offset.first < offset.last);
        let place = |(index, offset): (usize, &Offset)| {
            if has_range { index as f64 } else { f64::from(offset.first) }
        };
        let lines = Lines {
            labels: self.offsets.iter().map(ToString::to_string).collect(),
            places: self.offsets.iter().enumerate().map(place).collect(),
            curves,
            are_shares: true,
        };
        let caption = format!("Share retained, by {}s since joining", self.catalog.calendar.unit());
        Chart::of_lines(&caption, &lines, Intervals::Confidence)
    }

    /// An empty table with a column for the size, and one for each offset that there is room for.
    fn grid(&self, name: String, title: String) -> Grid {
        let mut offsets = self.offsets.iter().map(ToString::to_string);
        let shown = offsets.by_ref().take(self.medium.columns());
        let grid = Grid::new(vec![name], ["Users".into()].into_iter().chain(shown));
        Grid { title, left_out: offsets.collect(), ..grid }
    }

    fn cohorts(&self, segment: &Segment) -> Grid {
        let title = segment_title(&self.question.scope).zip(segment.name.as_ref());
        let title = title.map(|(column, value)| format!("{column}: {value}")).unwrap_or_default();
        let mut grid = self.grid("Cohort".into(), title);
        grid.shows_details = segment.cohorts.len() <= MAX_DETAILED && segment.name.is_none();
        let columns = self.medium.columns();
        let cells = segment.cohorts.iter().flat_map(|cohort| cohort.cells().take(columns));
        let deepest = deepest(cells.map(|cell| (cell.offset, cell.rate())));
        for cohort in &segment.cohorts {
            let shown =
                |cell: Cell| Shown::share_of(rate(cell), cell.users, false).shaded(Some(deepest));
            let mut figures = vec![Shown::count(settled(cohort.size))];
            figures.extend(cohort.cells().take(columns).map(shown));
            grid.push(self.catalog, Some(cohort.period), None, figures);
        }
        grid.push(self.catalog, None, Some("Mean"), self.mean_cells(segment, None));
        grid
    }

    fn means(&self, name: String, segments: &[Segment]) -> Grid {
        let mut grid = self.grid(name, "Mean of each segment".into());
        let offsets = || self.offsets.iter().copied().take(self.medium.columns());
        let deepest =
            deepest(segments.iter().flat_map(|segment| offsets().zip(segment.means.clone())));
        for segment in segments {
            let figures = self.mean_cells(segment, Some(deepest));
            grid.push(self.catalog, None, segment.name.as_deref(), figures);
        }
        grid
    }

    fn mean_cells(&self, segment: &Segment, deepest: Option<f64>) -> Vec<Shown> {
        let means = segment.means.iter().take(self.medium.columns());
        let means = means.map(|&mean| Shown::share(if_any(mean), false).shaded(deepest));
        [Shown::count(settled(segment.size()))].into_iter().chain(means).collect()
    }
}

fn mean_curve(name: &str, segment: &Segment) -> Curve {
    Curve { name: name.into(), figures: segment.means.iter().copied().map(if_any).collect() }
}

fn rate(cell: Cell) -> Figure {
    Figure { state: cell.state, value: cell.rate() }
}

/// The highest rate past offset 0, which is everyone and would leave the rest all one shade.
fn deepest(rates: impl Iterator<Item = (Offset, Option<Estimate>)>) -> f64 {
    let rates = rates.filter(|(offset, _)| offset.first > 0).filter_map(|(_, rate)| rate);
    rates.filter(|&rate| !is_vague(rate)).map(|rate| rate.value).fold(0.0, f64::max)
}
