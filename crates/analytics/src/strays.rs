//! Tells the bulk of a log from the few rows that are dated far from it.

use std::{collections::BTreeMap, ops::RangeInclusive};

use jiff::civil::Date;

/// A log with fewer rows than this has no bulk to judge by.
const MIN_ROWS: u64 = 20;

/// At most one row in this many, at each end, can be a stray.
const ROWS_PER_STRAY: u64 = 100;

/// The fewest days between a stray and the bulk. Dates so far apart never share a period.
const MIN_GAP: i32 = 31;

/// The same when the bulk has rows on fewer than [`MIN_DAYS`] days, and so shows no rhythm.
const MIN_GAP_OF_SHORT_LOG: i32 = 366;
const MIN_DAYS: usize = 7;

/// How many times the bulk's own longest gap must fit in the gap before a stray.
const GAP_FACTOR: i32 = 3;

/// The number of rows on each day of a log, from which its strays can be told.
///
/// Set aside the earliest and the latest 1% of the rows, and at least one at each end: the rest is
/// the bulk. A row is a stray if it lies beyond a gap, outside the bulk, of at least 31 days and
/// at least three times the bulk's own longest gap. If the bulk has rows on fewer than 7 days,
/// the gap must be over a year. A log of under 20 rows has no strays. Today's date plays no part.
///
/// ```
/// use cohortkit_analytics::RowsByDay;
///
/// let mut rows = RowsByDay::default();
/// (0..30).for_each(|day| rows.add(day, 50));
/// rows.add(400, 1);
/// assert_eq!(rows.days_without_strays(), Some(0..=29));
/// ```
#[derive(Debug, Clone, Default)]
pub struct RowsByDay(BTreeMap<i32, u64>);

impl RowsByDay {
    /// Counts some rows on a day, which is numbered from 1970-01-01.
    pub fn add(&mut self, day: i32, rows: u64) {
        if rows > 0 {
            *self.0.entry(day).or_default() += rows;
        }
    }

    /// The days from the first row that is not a stray to the last, unless there are no rows.
    pub fn days_without_strays(&self) -> Option<RangeInclusive<i32>> {
        let days = Vec::from_iter(self.0.keys().copied());
        let total: u64 = self.0.values().sum();
        let set_aside = if total < MIN_ROWS { 0 } else { (total / ROWS_PER_STRAY).max(1) };
        let mut first = days_set_aside(self.0.values(), set_aside)?;
        let mut last = days.len() - 1 - days_set_aside(self.0.values().rev(), set_aside)?;

        let bulk = &days[first..=last];
        let longest_gap = bulk.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).max();
        let min_gap = if bulk.len() < MIN_DAYS { MIN_GAP_OF_SHORT_LOG } else { MIN_GAP };
        let stray_gap = min_gap.max(longest_gap.unwrap_or(0).saturating_mul(GAP_FACTOR));
        let are_near = |before: usize| days[before + 1].saturating_sub(days[before]) < stray_gap;
        while first > 0 && are_near(first - 1) {
            first -= 1;
        }
        while last + 1 < days.len() && are_near(last) {
            last += 1;
        }
        Some(days[first]..=days[last])
    }

    /// The days that have rows, in order, each with its number of rows.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (i32, u64)> + Clone {
        self.0.iter().map(|(&day, &rows)| (day, rows))
    }

    /// Whether the days so far are so close together that, whatever rows follow, either all of
    /// them will be strays or none.
    pub(crate) fn is_unbroken(&self) -> bool {
        let mut pairs = self.0.keys().zip(self.0.keys().skip(1));
        pairs.all(|(before, after)| after - before < MIN_GAP)
    }
}

/// How many whole days, from one end, hold no more than this many rows between them.
fn days_set_aside<'a>(mut days: impl Iterator<Item = &'a u64>, rows: u64) -> Option<usize> {
    let mut passed = 0;
    days.position(|rows_of_day| {
        passed += rows_of_day;
        passed > rows
    })
}

/// The strays that were left out at one end of a log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Strays {
    /// How many rows they were.
    pub rows: u64,
    /// The day of the one that is farthest from the bulk.
    pub farthest: Date,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(days: impl IntoIterator<Item = (i32, u64)>) -> Option<RangeInclusive<i32>> {
        let mut rows = RowsByDay::default();
        days.into_iter().for_each(|(day, count)| rows.add(day, count));
        rows.days_without_strays()
    }

    #[test]
    fn a_few_rows_far_from_either_end_are_strays() {
        let month = || (0..30).map(|day| (day, 100));
        assert_eq!(kept(month().chain([(-400, 2), (60, 1), (900, 3)])), Some(0..=29));
        assert_eq!(kept(month().chain([(59, 1)])), Some(0..=59));
        assert_eq!(kept([(0, 500), (3000, 1)]), Some(0..=0));
    }

    #[test]
    fn quiet_short_and_resumed_logs_are_whole() {
        let quiet_shop = (0..40).map(|order| (order * 20, 1));
        assert_eq!(kept(quiet_shop.chain([(830, 1)])), Some(0..=830));
        assert_eq!(kept([(0, 100), (90, 1)]), Some(0..=90));
        assert_eq!(kept([(0, 5), (5000, 1)]), Some(0..=5000));
        assert_eq!(kept((0..30).map(|day| (day, 100)).chain([(200, 100)])), Some(0..=200));
        assert_eq!(kept([]), None);
    }
}
