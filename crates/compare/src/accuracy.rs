//! A backend's answers against the exact ones.

use cohortkit_analytics::{CohortRow, RetentionMatrix};
use cohortkit_core::Estimate;

use crate::{ErrorSummary, HeatMap, dataset::Dataset};

/// The most tiles along a heat map's side: a year of weeks.
const MAX_TILES: usize = 53;

#[derive(Default)]
struct Tally {
    count: usize,
    covered: usize,
    sum: f64,
    max: f64,
}

impl Tally {
    fn add(&mut self, error: f64, is_covered: bool) {
        self.count += 1;
        self.covered += usize::from(is_covered);
        self.sum += error.abs();
        self.max = self.max.max(error.abs());
    }

    fn summary(&self) -> Option<ErrorSummary> {
        let count = Some(self.count as f64).filter(|&count| count > 0.0)?;
        Some(ErrorSummary {
            mean: self.sum / count,
            max: self.max,
            coverage: Some(self.covered as f64 / count),
        })
    }
}

/// The absolute error of the rate, over complete cells past offset 0.
pub fn of_retention(
    data: &Dataset,
    answer: &RetentionMatrix,
) -> (Option<ErrorSummary>, Option<HeatMap>) {
    let (rows, mut tally) = (rows_by_position(data, answer), Tally::default());
    let worst = |worst: &mut f64, cohort: usize, offset| {
        let (truth, cell) =
            (data.retained(cohort, offset), rows[cohort].and_then(|row| row.cell(offset)));
        // A cell that the backend lost altogether is as wrong as a rate can be.
        let rate = cell.and_then(|cell| cell.rate()).map(|rate| rate.value);
        let error = rate.map_or(-1.0, |rate| rate - truth as f64 / data.sizes[cohort] as f64);
        tally.add(
            error,
            cell.and_then(|cell| cell.users).is_some_and(|users| users.contains(truth)),
        );
        *worst = if error.abs() > worst.abs() { error } else { *worst };
    };
    let map = heat_map(data, worst, |worst| worst);
    (tally.summary(), (tally.max > 0.0).then_some(map))
}

/// The exact rates, pooled within each tile.
pub fn exact_retention(data: &Dataset) -> HeatMap {
    let pool = |(retained, size): &mut (u64, u64), cohort, offset| {
        *retained += data.retained(cohort, offset);
        *size += data.sizes[cohort];
    };
    heat_map(data, pool, |(retained, size)| retained as f64 / size as f64)
}

/// The relative error, over complete windows that have any users.
pub fn of_active(data: &Dataset, answer: &[Option<Estimate>]) -> Option<ErrorSummary> {
    let complete = (data.activity.timeline().finished() + 1).saturating_sub(data.window);
    let mut tally = Tally::default();
    for (count, &truth) in answer.iter().zip(&data.active).take(complete).filter(|pair| *pair.1 > 0)
    {
        let error = count.map_or(1.0, |count| count.value / truth as f64 - 1.0);
        tally.add(error, count.is_some_and(|count| count.contains(truth)));
    }
    tally.summary()
}

/// Every retention count beside the truth, sizes and unfinished cells included.
pub fn retention_counts(
    data: &Dataset,
    answer: &RetentionMatrix,
) -> impl Iterator<Item = (Option<Estimate>, u64)> {
    rows_by_position(data, answer).into_iter().enumerate().flat_map(move |(cohort, row)| {
        let size = (row.map_or(Some(Estimate::exact(0)), |row| row.size), data.sizes[cohort]);
        let cells = row.into_iter().flat_map(CohortRow::cells);
        cells
            .map(move |cell| (cell.users, data.retained(cohort, cell.offset.first.into())))
            .chain([size])
    })
}

/// Every window's count beside the truth.
pub fn active_counts(
    data: &Dataset,
    answer: &[Option<Estimate>],
) -> impl Iterator<Item = (Option<Estimate>, u64)> {
    answer.iter().copied().zip(data.active.iter().copied())
}

/// The counts that no luck explains. An exact one must equal the truth, and an estimate must be
/// within three widths of it.
pub fn wrong(counts: impl Iterator<Item = (Option<Estimate>, u64)>) -> u64 {
    let is_near = |count: Estimate, truth: u64| {
        let slack = if count.is_exact() { 0.0 } else { 3.0 * (count.high - count.low) + 2.0 };
        (count.value - truth as f64).abs() <= slack
    };
    counts.filter(|&(count, truth)| !count.is_some_and(|count| is_near(count, truth))).count()
        as u64
}

fn rows_by_position<'a>(data: &Dataset, answer: &'a RetentionMatrix) -> Vec<Option<CohortRow<'a>>> {
    let mut rows = vec![None; data.periods()];
    for row in answer.cohorts() {
        rows[row.position] = Some(row);
    }
    rows
}

fn heat_map<T: Default + Copy>(
    data: &Dataset,
    mut add: impl FnMut(&mut T, usize, usize),
    figure: impl Fn(T) -> f64,
) -> HeatMap {
    let timeline = data.activity.timeline();
    let judged = timeline.finished().saturating_sub(1);
    let step = judged.div_ceil(MAX_TILES).max(1);
    let firsts = (0..judged).step_by(step);
    let mut tiles =
        Vec::from_iter(firsts.clone().map(|first| vec![None; (judged - first).div_ceil(step)]));
    for (cohort, offsets) in data.judged_cells() {
        for offset in offsets {
            add(tiles[cohort / step][(offset - 1) / step].get_or_insert_default(), cohort, offset);
        }
    }
    let rounded = |tile: Option<T>| tile.map(|tile| (figure(tile) * 1e6).round() / 1e6);
    HeatMap {
        step,
        cohorts: firsts
            .map(|first| data.activity.calendar().label(timeline.period(first)))
            .collect(),
        rows: tiles.into_iter().map(|row| row.into_iter().map(rounded).collect()).collect(),
    }
}
