//! Tells the bulk of a log from its thin ends, and from the few rows that are dated apart from it.

use std::{collections::BTreeMap, ops::Range};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// A day is thin if its rows come at under one in this many of the rate beside it. The thin days at
/// one end also hold at most one in this many of all the rows.
const THIN: u64 = 10;

/// How many days with rows give the rate beside a thin end.
const DAYS_OF_RATE: usize = 7;

/// Fewer rows than this show nothing: neither a bulk, nor by their absence, a gap.
pub(super) const MIN_ROWS: u64 = 20;

/// The most strays at one end, however long the log is.
const MAX_STRAYS: u64 = 100_000;

/// After a gap of more days than this, any thin end is strays.
pub(super) const YEAR: i32 = 366;

/// The days that a log shows to be covered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// From its first row that is not a stray to its last.
    pub days: Range<i32>,
    /// The same without its thin ends. A thin end may be a launch's first days, or late rows of
    /// days that belong to another log, so it counts only while nothing is covered beyond it.
    pub bulk: Range<i32>,
}

impl Extent {
    /// Days that have no thin end.
    pub(super) fn firm(days: Range<i32>) -> Self {
        Self { days: days.clone(), bulk: days }
    }
}

/// The number of rows on each day of a log, from which its [`Extent`] follows.
///
/// An end of the log is *thin* if each of its days has rows at under a tenth of the rate of the
/// days next to it, and it holds at most a tenth of all rows, or only one. Rows of a thin end are
/// *strays* if they are at most 1% of the log, or up to three rows, and lie beyond a gap that the
/// log's own rhythm does not explain: over twice the bulk's longest, and with room for 20 rows.
/// So is any thin end beyond a gap of over a year. Today's date plays no part.
///
/// ```
/// use cohortkit_analytics::RowsByDay;
///
/// let mut rows = RowsByDay::default();
/// (0..30).for_each(|day| rows.add(day, 50));
/// rows.add(30, 2);
/// rows.add(400, 1);
/// let extent = rows.extent().unwrap();
/// assert_eq!((extent.bulk, extent.days), (0..30, 0..31));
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

    /// The days that the rows show to be covered, unless there are no rows.
    pub fn extent(&self) -> Option<Extent> {
        let total = self.total();
        let first = End { days: self.iter().collect(), total };
        let last = End { days: self.iter().rev().collect(), total };
        let most_in_first = first.most_thin_days()?;
        let most_in_last = last.most_thin_days()?;
        let thin_first = first.thin_days(most_in_first, most_in_last);
        let thin_last = last.thin_days(most_in_last, most_in_first);

        let bulk = thin_first..self.0.len() - thin_last;
        let longest_gap = bulk.skip(1).map(|position| first.gap_before(position)).max();
        let longest_gap = longest_gap.unwrap_or(0);
        let stray_first = first.stray_days(thin_first, longest_gap);
        let stray_last = last.stray_days(thin_last, longest_gap);
        Some(Extent {
            days: first.days[stray_first].0..last.days[stray_last].0 + 1,
            bulk: first.days[thin_first].0..last.days[thin_last].0 + 1,
        })
    }

    /// The days that have rows, in order, each with its number of rows.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (i32, u64)> + Clone {
        self.0.iter().map(|(&day, &rows)| (day, rows))
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub(crate) fn rows_in(&self, days: Range<i32>) -> u64 {
        self.0.range(days).map(|(_, rows)| rows).sum()
    }

    /// Whether, with more rows to come, the earliest of those so far could be strays while the
    /// latest are not.
    pub(crate) fn may_begin_with_strays(&self) -> bool {
        let mut rows_before = 0;
        self.iter().zip(self.0.keys().skip(1)).any(|((day, rows), next_day)| {
            rows_before += rows;
            let gap = next_day - day - 1;
            gap > YEAR || (gap > 0 && rows_before <= MAX_STRAYS)
        })
    }
}

/// A log as seen from one of its ends.
struct End {
    /// The days that have rows, from that end inward, each with its number of rows.
    days: Vec<(i32, u64)>,
    total: u64,
}

impl End {
    /// The empty days between the day at a position and the one outside it.
    fn gap_before(&self, position: usize) -> u64 {
        u64::from(self.days[position].0.abs_diff(self.days[position - 1].0)) - 1
    }

    /// How many whole days hold no more than this many rows between them.
    fn days_within(&self, rows: u64) -> Option<usize> {
        let mut passed = 0;
        self.days.iter().position(|(_, rows_of_day)| {
            passed += rows_of_day;
            passed > rows
        })
    }

    /// How many days could be thin, going by their share of the rows. The middle row never is.
    fn most_thin_days(&self) -> Option<usize> {
        let under_half = self.total.checked_sub(1)? / 2;
        self.days_within((self.total / THIN).max(1).min(under_half))
    }

    /// How many days are thin, given the most that could be at this end and at the other.
    fn thin_days(&self, most: usize, most_at_other_end: usize) -> usize {
        let inner_end = self.days.len() - most_at_other_end;
        let mut highest_rate: f64 = 0.0;
        let mut thin = 0;
        for count in 1..=most {
            // A day's rows are spread over the empty days that follow it.
            let rate = self.days[count - 1].1 as f64 / (self.gap_before(count) + 1) as f64;
            highest_rate = highest_rate.max(rate);
            if highest_rate * (THIN as f64) < self.rate(count..inner_end.min(count + DAYS_OF_RATE))
            {
                thin = count;
            }
        }
        thin
    }

    /// The rows for each day, empty ones included, of the days at some positions.
    fn rate(&self, positions: Range<usize>) -> f64 {
        let days = &self.days[positions];
        let rows: u64 = days.iter().map(|(_, rows)| rows).sum();
        let length = days[0].0.abs_diff(days[days.len() - 1].0) + 1;
        rows as f64 / f64::from(length)
    }

    /// How many of the thin days hold strays.
    fn stray_days(&self, thin: usize, longest_gap_in_bulk: u64) -> usize {
        let most_rows = (self.total / 100).max((self.total / MIN_ROWS).min(3)).min(MAX_STRAYS);
        let most = self.days_within(most_rows).unwrap_or(0);
        let is_cut_off = |&count: &usize| {
            let gap = self.gap_before(count);
            let has_room = gap.saturating_mul(self.days[count].1) >= MIN_ROWS;
            let is_unusual = gap > 2 * longest_gap_in_bulk;
            gap > YEAR as u64 || (count <= most && has_room && is_unusual)
        };
        (1..=thin).rfind(is_cut_off).unwrap_or(0)
    }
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

    /// The days without the strays, and the bulk.
    fn extent(days: impl IntoIterator<Item = (i32, u64)>) -> [Range<i32>; 2] {
        let mut rows = RowsByDay::default();
        days.into_iter().for_each(|(day, count)| rows.add(day, count));
        let extent = rows.extent().unwrap();
        [extent.days, extent.bulk]
    }

    fn month() -> impl Iterator<Item = (i32, u64)> {
        (0..30).map(|day| (day, 100))
    }

    #[test]
    fn a_few_rows_beyond_a_gap_are_strays() {
        assert_eq!(extent(month().chain([(-400, 2), (60, 1), (900, 3)])), [0..30, 0..30]);
        assert_eq!(extent(month().chain([(31, 1)])), [0..30, 0..30]);
        assert_eq!(extent([(1, 1), (5, 20)]), [5..6, 5..6]);
        assert_eq!(extent([(0, 2), (3000, 1)]), [0..1, 0..1]);
    }

    #[test]
    fn a_thin_end_that_may_be_true_is_kept_but_is_not_bulk() {
        let launch = [(-4, 1), (-2, 2), (-1, 8)];
        assert_eq!(extent(month().chain(launch)), [-4..30, 0..30]);
        assert_eq!(extent([(4, 1), (5, 500), (6, 3)]), [4..7, 5..6]);
        assert_eq!(extent([(1, 1), (5, 3)]), [1..6, 5..6]);
        assert_eq!(extent(month().chain([(200, 100)])), [0..201, 0..30]);
    }

    #[test]
    fn quiet_short_and_interrupted_logs_are_all_bulk() {
        let quiet_shop = (0..40).map(|order| (order * 20, 1));
        assert_eq!(extent(quiet_shop.chain([(830, 1)])), [0..831, 0..831]);
        assert_eq!(extent([(0, 1), (9, 1)]), [0..10, 0..10]);
        assert_eq!(extent([(7, 1)]), [7..8, 7..8]);
        let with_holiday = (0..60).map(|day| (day, if day == 2 { 1 } else { 100 }));
        assert_eq!(extent(with_holiday), [0..60, 0..60]);
        assert_eq!(RowsByDay::default().extent(), None);
    }
}
