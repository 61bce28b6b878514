use cohortkit_analytics::{
    Catalog, Cell, CohortRow, Figure, Mode, Retention, RetentionMatrix, State,
};
use cohortkit_compare::HeatMap;
use cohortkit_core::{Estimate, Sample};
use serde_json::{Value as Json, json};

use super::{
    Report, Reportable, events_json,
    sheet::{Sheet, Value},
    view::{Chart, Grid, Shown, View, drawn, if_any, if_partial, segment_title, settled},
};
use crate::chart::{Lines, Shading, heat_map};

/// With more cohorts than this, a table has only their rates.
const MAX_DETAILED: usize = 30;

/// Cohorts that get a curve beside the mean's.
const CURVES: usize = 4;

/// The most tiles along a side of the whole matrix's map.
const MAX_TILES: usize = 53;

impl Reportable for Retention {
    fn report<'a>(&'a self, catalog: &'a Catalog, matrix: &'a RetentionMatrix) -> Report<'a> {
        // A sampled rate's interval does not follow from that of its users, so it has columns.
        let header = match if_partial(matrix.sample()) {
            Some(_) => "cohort,segment,size,offset,state,users,low,high,rate,rate_low,rate_high",
            None => "cohort,segment,size,offset,state,users,low,high,rate",
        };
        let rows = Sheet::new("rows", header, |emit| {
            let labels = catalog.timeline.periods().map(|period| catalog.calendar.label(period));
            let labels = Vec::from_iter(labels);
            for cohort in matrix.cohorts() {
                let label = &labels[cohort.position];
                let (segment, [size, ..]) =
                    ((&matrix.segments()[cohort.segment]).into(), Value::counts(cohort.size));
                for cell in cohort.cells() {
                    let [users, low, high] = Value::counts(cell.users);
                    let [rate, rate_low, rate_high] = Value::shares(cell.rate());
                    let (offset, state) = (cell.offset.into(), cell.state.name().into());
                    emit(&[
                        Value::Text(label),
                        segment,
                        size,
                        offset,
                        state,
                        users,
                        low,
                        high,
                        rate,
                        rate_low,
                        rate_high,
                    ])?;
                }
            }
            Ok(())
        });
        let is_exact =
            matrix.cohorts().all(|cohort| cohort.size.is_none_or(|size| size.is_exact()));
        let header =
            if is_exact { "segment,offset,rate" } else { "segment,offset,rate,rate_low,rate_high" };
        let mean = Sheet::new("mean", header, |emit| {
            let offsets = matrix.offsets();
            for Segment { name, means, .. } in segments(matrix) {
                for (&offset, mean) in offsets.iter().zip(means) {
                    let [rate, low, high] = Value::shares(mean);
                    emit(&[name.into(), offset.into(), rate, low, high])?;
                }
            }
            Ok(())
        });
        Report {
            title: format!("Retention by {}{}", catalog.calendar.unit(), events(self)),
            catalog,
            scope: &self.scope,
            settings: settings(self),
            warnings: Vec::new(),
            sheets: vec![rows, mean],
            view: Box::new(move |columns| {
                Layout { question: self, catalog, matrix, columns }.view()
            }),
        }
    }
}

pub fn settings(question: &Retention) -> Json {
    let Retention { start_event, return_event, mode, .. } = question;
    let return_event = events_json(return_event.as_ref());
    json!({"mode": mode.to_string(), "start_event": start_event, "return_event": return_event})
}

/// The end of a title, if the question names events.
pub fn events(question: &Retention) -> String {
    let returns = question.return_event.as_ref().map(ToString::to_string);
    match [&question.start_event, &returns].map(Option::as_deref) {
        [None, None] => String::new(),
        [start, back] => {
            format!(", from {} to {}", start.unwrap_or("joining"), back.unwrap_or("any event"))
        }
    }
}

/// A segment that has cohorts, or with no breakdown, everyone.
struct Segment<'a> {
    name: &'a Option<String>,
    cohorts: Vec<CohortRow<'a>>,
    means: Vec<Option<Estimate>>,
    sample: Option<Sample>,
}

fn segments(matrix: &RetentionMatrix) -> Vec<Segment<'_>> {
    let sample = matrix.sample();
    let segment = |(name, means)| Segment { name, cohorts: Vec::new(), means, sample };
    let mut segments = Vec::from_iter(matrix.segments().iter().zip(matrix.means()).map(segment));
    matrix.cohorts().for_each(|cohort| segments[cohort.segment].cohorts.push(cohort));
    segments.retain(|segment| segment.name.is_none() || !segment.cohorts.is_empty());
    segments
}

impl Segment<'_> {
    /// Its users in all, unless a cohort's size is missing.
    fn size(&self) -> Option<Estimate> {
        let mut sizes = self.cohorts.iter().map(|cohort| cohort.size);
        let sum = sizes.try_fold(Estimate::exact(0), |sum, size| Some(sum.plus(size?)))?;
        // Cohorts are disjoint, so their sampled users are one sample of the whole segment.
        Some(self.sample.map_or(sum, |sample| sample.estimate(sample.sampled(sum.value))))
    }

    fn mean_curve(&self) -> Vec<Figure> {
        self.means.iter().map(|&mean| drawn(if_any(mean))).collect()
    }
}

struct Layout<'a> {
    question: &'a Retention,
    catalog: &'a Catalog,
    matrix: &'a RetentionMatrix,
    columns: usize,
}

impl Layout<'_> {
    fn view(&self) -> View {
        let (unit, segments) = (self.catalog.calendar.unit(), segments(self.matrix));
        let mut view = View::default();
        let when =
            if self.question.mode == Mode::On { "" } else { ", and count a return then or later" };
        view.notes.push(format!(
            "Columns are {unit}s since joining{when}. The mean pools the complete cells."
        ));
        if self.matrix.cohorts().len() == 0 {
            view.notes.push("Nobody joined in these periods and segments.".into());
        }
        let mut curves = Vec::new();
        if let Some(title) = segment_title(&self.question.scope) {
            view.grids.push(self.means(title, &segments));
            let sizes =
                segments.iter().map(|segment| segment.size().map_or(1.0, |size| size.value));
            for segment in view.largest(sizes).into_iter().map(|position| &segments[position]) {
                curves.push((segment.name.clone().unwrap_or_default(), segment.mean_curve()));
                view.grids.push(self.cohorts(segment));
            }
            // The tables leave them out too.
            view.notes.extend(view.undrawn.take());
        } else if let [everyone] = &segments[..] {
            curves.push(("Mean".into(), everyone.mean_curve()));
            let sample =
                everyone.cohorts.iter().step_by(everyone.cohorts.len().div_ceil(CURVES).max(1));
            curves.extend(sample.map(|cohort| {
                (
                    self.catalog.calendar.label(cohort.period),
                    cohort.cells().map(rate).map(drawn).collect(),
                )
            }));
            view.grids.push(self.cohorts(everyone));
            view.charts.extend((view.grids[0].left_out > 0).then(|| self.map(everyone)));
        }
        let labels = self.matrix.offsets().iter().map(ToString::to_string).collect();
        let caption = format!("Share retained, by {unit}s since joining");
        view.charts
            .insert(0, Chart::of_lines(caption, &Lines { labels, curves, are_shares: true }));
        view
    }

    /// An empty table with a column for the size, and one for each offset that there is room for.
    fn grid(&self, name: String, title: String) -> Grid {
        let offsets = self.matrix.offsets();
        let shown = offsets.iter().take(self.columns).map(ToString::to_string);
        let left_out = offsets.len().saturating_sub(self.columns);
        Grid { title, left_out, ..Grid::new(vec![name], ["Users".into()].into_iter().chain(shown)) }
    }

    fn cohorts(&self, segment: &Segment) -> Grid {
        let title = segment_title(&self.question.scope).zip(segment.name.as_ref());
        let title = title.map(|(column, value)| format!("{column}: {value}")).unwrap_or_default();
        let mut grid = self.grid("Cohort".into(), title);
        grid.shows_details = segment.cohorts.len() <= MAX_DETAILED && segment.name.is_none();
        let cells = |cohort: &CohortRow| Vec::from_iter(cohort.cells().take(self.columns));
        let deepest = deepest(
            segment.cohorts.iter().flat_map(cells).map(|cell| (cell.offset.first, cell.rate())),
        );
        for cohort in &segment.cohorts {
            let shown =
                |cell: Cell| Shown::share_of(rate(cell), cell.users, false).shaded(Some(deepest));
            let figures = [Shown::count(settled(cohort.size))]
                .into_iter()
                .chain(cells(cohort).into_iter().map(shown));
            grid.push(self.catalog, (Some(cohort.period), &None), figures);
        }
        grid.push(self.catalog, (None, &Some("Mean".into())), self.mean_cells(segment, None));
        grid
    }

    fn means(&self, name: String, segments: &[Segment]) -> Grid {
        let (mut grid, offsets) =
            (self.grid(name, "Mean of each segment".into()), self.matrix.offsets());
        let firsts = || offsets.iter().map(|offset| offset.first).take(self.columns);
        let deepest =
            deepest(segments.iter().flat_map(|segment| firsts().zip(segment.means.clone())));
        for segment in segments {
            grid.push(self.catalog, (None, segment.name), self.mean_cells(segment, Some(deepest)));
        }
        grid
    }

    fn mean_cells(&self, segment: &Segment, deepest: Option<f64>) -> Vec<Shown> {
        let means = segment.means.iter().take(self.columns);
        let means = means.map(|&mean| Shown::share(if_any(mean), false).shaded(deepest));
        [Shown::count(settled(segment.size()))].into_iter().chain(means).collect()
    }

    /// The whole of a matrix that is too large for a table, with neighbouring cells pooled.
    fn map(&self, everyone: &Segment) -> Chart {
        let step = everyone.cohorts.len().max(everyone.means.len() - 1).div_ceil(MAX_TILES).max(1);
        let tiles = |cohorts: &[CohortRow]| {
            let mut sums = vec![(0.0, 0.0); everyone.means.len().div_ceil(step)];
            for cohort in cohorts {
                for (position, cell) in cohort.cells().skip(1).enumerate() {
                    if let (State::Complete, Some(rate), Some(size)) =
                        (cell.state, drawn(rate(cell)).value, cohort.size)
                    {
                        let (users, total) = &mut sums[position / step];
                        (*users, *total) = (*users + rate.value * size.value, *total + size.value);
                    }
                }
            }
            Vec::from_iter(
                sums.into_iter().map(|(users, total)| (total > 0.0).then(|| users / total)),
            )
        };
        let groups = everyone.cohorts.chunks(step);
        let cohorts =
            groups.clone().map(|group| self.catalog.calendar.label(group[0].period)).collect();
        let map = HeatMap { step, cohorts, rows: groups.map(tiles).collect() };
        let shading = Shading::of_rates(&map);
        let caption = format!("Every cohort and offset, in tiles of {step} × {step} cells");
        Chart { svg: heat_map(&map, shading, &caption), legend: shading.legend(), caption }
    }
}

fn rate(cell: Cell) -> Figure {
    Figure { state: cell.state, value: cell.rate() }
}

/// The highest rate past offset 0, which is everyone and would leave the rest all one shade.
fn deepest(rates: impl Iterator<Item = (u16, Option<Estimate>)>) -> f64 {
    let rates =
        rates.filter(|(offset, _)| *offset > 0).filter_map(|(_, rate)| drawn(if_any(rate)).value);
    rates.map(|rate| rate.value).fold(0.0, f64::max)
}
