//! A backend's answers against the exact ones.

use std::collections::HashMap;

use cohortkit_analytics::{CohortRow, RetentionMatrix, State};
use cohortkit_core::Estimate;

use crate::{
    ErrorSummary, HeatMap,
    dataset::{ActiveAnswers, Dataset},
    tally::{Breakdown, Row},
};

/// The most tiles along a heat map's side: a year of weeks.
const MAX_TILES: usize = 53;

#[derive(Default)]
struct Errors {
    count: usize,
    covered: usize,
    sum: f64,
    max: f64,
}

impl Errors {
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
            bound: None,
            coverage: Some(self.covered as f64 / count),
        })
    }
}

/// The absolute error of the rate over the judged cells, and a map of it for whole cohorts.
pub fn of_retention(
    data: &Dataset,
    answers: &[RetentionMatrix],
) -> (Option<ErrorSummary>, Option<HeatMap>) {
    let mut errors = Errors::default();
    let mut tiles = Tiles::<f64>::new(data);
    for (breakdown, answer) in data.breakdowns.iter().zip(answers) {
        for (row, found) in paired_rows(data, breakdown, answer) {
            for (position, offset) in data.judged_cells(breakdown, row) {
                let truth = row.retained[position];
                let cell = found.and_then(|found| found.cell(position));
                // A cell that the backend lost altogether is as wrong as a rate can be.
                let rate = cell.and_then(|cell| cell.rate()).map(|rate| rate.value);
                let error = rate.map_or(-1.0, |rate| rate - f64::from(truth) / f64::from(row.size));
                let users = cell.and_then(|cell| cell.users);
                errors.add(error, users.is_some_and(|users| users.contains(truth.into())));
                if breakdown.column.is_none()
                    && let Some(worst) = tiles.get(row.cohort, offset.first.into())
                    && error.abs() > worst.abs()
                {
                    *worst = error;
                }
            }
        }
    }
    (errors.summary(), (errors.max > 0.0).then(|| tiles.into_map(|worst| worst)))
}

/// The exact rates of whole cohorts, pooled within each tile.
pub fn exact_retention(data: &Dataset) -> HeatMap {
    let everyone = &data.breakdowns[0];
    let mut tiles = Tiles::<(u64, u64)>::new(data);
    for row in &everyone.rows {
        for (position, offset) in data.judged_cells(everyone, row) {
            if let Some((retained, size)) = tiles.get(row.cohort, offset.first.into()) {
                *retained += u64::from(row.retained[position]);
                *size += u64::from(row.size);
            }
        }
    }
    tiles.into_map(|(retained, size)| retained as f64 / size as f64)
}

/// The relative error, over complete windows that have any users.
pub fn of_active(data: &Dataset, answers: &ActiveAnswers) -> Option<ErrorSummary> {
    let mut errors = Errors::default();
    for (end, count, truth) in active_counts(data, answers) {
        if data.judged_windows().contains(&end) && truth > 0 {
            let error = count.map_or(1.0, |count| count.value / truth as f64 - 1.0);
            errors.add(error, count.is_some_and(|count| count.contains(truth)));
        }
    }
    errors.summary()
}

/// The retention counts that no luck explains, sizes and unfinished cells included.
pub fn wrong_in_retention(data: &Dataset, answers: &[RetentionMatrix]) -> u64 {
    let mut wrong = 0;
    for (breakdown, answer) in data.breakdowns.iter().zip(answers) {
        let mut unexplained = answer.cohorts().filter(|it| !is_near(it.size, 0)).count();
        for (row, found) in paired_rows(data, breakdown, answer) {
            let size = found.map_or(Some(Estimate::exact(0)), |found| found.size);
            unexplained -= usize::from(!is_near(size, 0));
            wrong += u64::from(!is_near(size, row.size.into()));
            for (cell, &truth) in found.into_iter().flat_map(CohortRow::cells).zip(&row.retained) {
                let is_before_log = row.cohort + usize::from(cell.offset.first) < data.log_start;
                let has_figure = cell.state != State::Future && !is_before_log;
                wrong += u64::from(has_figure && !is_near(cell.users, truth.into()));
            }
        }
        // The rows that are left have members, where the truth has none.
        wrong += unexplained as u64;
    }
    wrong
}

/// The same for the windows of active users.
pub fn wrong_in_active(data: &Dataset, answers: &ActiveAnswers) -> u64 {
    let counts = active_counts(data, answers);
    counts.into_iter().filter(|&(_, count, truth)| !is_near(count, truth)).count() as u64
}

/// An exact count must equal the truth, and an estimate must be within three widths of it.
fn is_near(count: Option<Estimate>, truth: u64) -> bool {
    count.is_some_and(|count| {
        let slack = if count.is_exact() { 0.0 } else { 3.0 * (count.high - count.low) + 2.0 };
        (count.value - truth as f64).abs() <= slack
    })
}

/// Every whole window of kept periods: the position of its last period, its count and the truth.
fn active_counts(data: &Dataset, answers: &ActiveAnswers) -> Vec<(usize, Option<Estimate>, u64)> {
    let ends = data.judged_windows().start..data.periods();
    let first_index = data.activity.timeline().indexes().start;
    let everyone = &data.windows[0].counts[&None];
    let with_truth = |(end, &count): (usize, _)| (end, count, everyone[end].into());
    let mut counts = Vec::from_iter(ends.clone().zip(&answers.everyone).map(with_truth));
    for (windows, rows) in data.windows[1..].iter().zip(&answers.by_column) {
        let found = HashMap::<_, _>::from_iter(rows.iter().map(|row| {
            let end = (row.period.index - first_index) as usize;
            ((&row.segment, end), row.windows[0].value)
        }));
        for (segment, truths) in &windows.counts {
            // An answer leaves out a segment that never has a user.
            let count = |end| found.get(&(segment, end)).map_or(Some(Estimate::exact(0)), |it| *it);
            counts.extend(ends.clone().map(|end| (end, count(end), truths[end].into())));
        }
    }
    counts
}

/// Each exact row, with the answer's row for the same cohort and segment.
fn paired_rows<'a>(
    data: &Dataset,
    breakdown: &'a Breakdown,
    answer: &'a RetentionMatrix,
) -> impl Iterator<Item = (&'a Row, Option<CohortRow<'a>>)> + use<'a> {
    let name = |row: &CohortRow| (data.first_kept + row.position, &answer.segments()[row.segment]);
    let found = HashMap::<_, _>::from_iter(answer.cohorts().map(|row| (name(&row), row)));
    breakdown.rows.iter().map(move |row| (row, found.get(&(row.cohort, &row.segment)).copied()))
}

/// A heat map being filled in. It spans the kept cohorts, from offset 1.
struct Tiles<T> {
    first_cohort: usize,
    step: usize,
    labels: Vec<String>,
    rows: Vec<Vec<Option<T>>>,
}

impl<T: Default + Copy> Tiles<T> {
    fn new(data: &Dataset) -> Self {
        let timeline = data.activity.timeline();
        let cohorts = timeline.finished().saturating_sub(data.first_kept + 1);
        let step = cohorts.div_ceil(MAX_TILES).max(1);
        let firsts = (0..cohorts).step_by(step);
        let label =
            |first| data.activity.calendar().label(timeline.period(data.first_kept + first));
        Self {
            first_cohort: data.first_kept,
            step,
            labels: firsts.clone().map(label).collect(),
            rows: firsts.map(|first| vec![None; (cohorts - first).div_ceil(step)]).collect(),
        }
    }

    /// The tile of a complete cell. Offset 0 has none.
    fn get(&mut self, cohort: usize, offset: usize) -> Option<&mut T> {
        let column = offset.checked_sub(1)? / self.step;
        Some(self.rows[(cohort - self.first_cohort) / self.step][column].get_or_insert_default())
    }

    fn into_map(self, figure: impl Fn(T) -> f64) -> HeatMap {
        let rounded = |tile: Option<T>| tile.map(|tile| (figure(tile) * 1e6).round() / 1e6);
        let rows = self.rows.into_iter().map(|row| row.into_iter().map(rounded).collect());
        HeatMap { step: self.step, cohorts: self.labels, rows: rows.collect() }
    }
}
