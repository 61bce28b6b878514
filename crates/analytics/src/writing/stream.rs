//! What the events that one writer has been given, and the time that it has run, show to be covered.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
    ops::Range,
};

use super::{
    Coverage, Extent, RowsByDay,
    bulk::{MIN_ROWS, YEAR},
    coverage::LONGEST_PAUSE,
    hull, overlap,
};

/// A live writer tells the store that it is running at least this often, in seconds.
const REPORT_EVERY: i64 = 30;

/// One writer's events, taken as a log that is still growing.
///
/// Its *history* is its events from before the store went live. They make its claim, which it
/// replaces as they come. Once the store is live, days are covered by running, and late events
/// cover nothing.
#[derive(Debug)]
pub(super) struct Stream {
    pub id: u64,
    /// The store's days when the stream began.
    span_before: Option<Range<i32>>,
    /// The store's count of erasures when the stream began.
    erasures: u64,
    pub history: RowsByDay,
    /// The indexes of the hours that the history has events in, if the store keeps hours.
    pub hours: BTreeSet<i32>,
    /// The days that the program has declared.
    declared: Option<Range<i32>>,
    /// The first day on which it was given events of the live days, and how many it got that day.
    first_live_rows: Option<(i32, u64)>,
    /// The days and the hours of the claim that it last committed.
    pub claimed: Option<(Range<i32>, Range<i32>)>,
    /// The seconds that it has run since it last told the store, from the last one that it told.
    unreported: Option<Range<i64>>,
}

impl Stream {
    pub fn new(coverage: &Coverage) -> Self {
        Self {
            id: RandomState::new().hash_one(()),
            span_before: coverage.span(),
            erasures: coverage.erasures,
            history: RowsByDay::default(),
            hours: BTreeSet::new(),
            declared: None,
            first_live_rows: None,
            claimed: None,
            unreported: None,
        }
    }

    /// Whether what it remembers is still true of the store, and its claim is still its own.
    pub fn is_current(&self, coverage: &Coverage) -> bool {
        let was_made_permanent = self.claimed.is_some() && coverage.claim(self.id).is_none();
        self.erasures == coverage.erasures && !was_made_permanent
    }

    pub fn declare(&mut self, day: i32) {
        self.declared = Some(self.declared.take().into_iter().fold(day..day + 1, hull));
    }

    /// Counts events of the live days. One day of them is the measure that the history is held to.
    pub fn add_live_rows(&mut self, today: i32, rows: u64) {
        let (day, count) = self.first_live_rows.get_or_insert((today, 0));
        if *day == today {
            *count += rows;
        }
    }

    /// The days that it covers, given the day on which the store went live.
    pub fn claim(&self, live_since: Option<i32>) -> Option<Extent> {
        let of_history = self.history.extent().and_then(|extent| match live_since {
            Some(live_since) => self.is_backfill(&extent, live_since).then_some(extent),
            None => self.unless_too_few(extent),
        });
        let Some(declared) = self.declared.clone() else { return of_history };
        let Extent { days, bulk } = of_history.unwrap_or(Extent::firm(declared.clone()));
        Some(Extent { days: hull(days, declared.clone()), bulk: hull(bulk, declared) })
    }

    /// A handful of events may begin a store, or carry it on. Elsewhere they are only late.
    fn unless_too_few(&self, extent: Extent) -> Option<Extent> {
        let Some(span) = self.span_before.as_ref().filter(|_| self.history.total() < MIN_ROWS)
        else {
            return Some(extent);
        };
        let onward = span.end - 1..span.end + YEAR;
        let mut rows = RowsByDay::default();
        for (day, count) in self.history.iter().filter(|(day, _)| onward.contains(day)) {
            rows.add(day, count);
        }
        rows.extent()
    }

    /// Whether the history is a live store's past, and not a few events that came late.
    fn is_backfill(&self, extent: &Extent, live_since: i32) -> bool {
        let leads_up_to_launch = self.span_before.is_none() && extent.days.end >= live_since;
        if self.history.total() < MIN_ROWS && !leads_up_to_launch {
            return false;
        }
        let mut with_live_day = self.history.clone();
        with_live_day.add(live_since, self.first_live_rows.map_or(0, |(_, rows)| rows));
        with_live_day.extent().is_some_and(|all| !overlap(&all.bulk, &extent.bulk).is_empty())
    }

    /// Notes that the writer is running in this second. Gives the seconds to tell the store of,
    /// if it is time to: on starting, now and then, or when `is_due` says so of them.
    pub fn run(&mut self, now: i64, is_due: impl Fn(&Range<i64>) -> bool) -> Option<Range<i64>> {
        let was_running =
            |seconds: &Range<i64>| (seconds.start..=seconds.end + LONGEST_PAUSE).contains(&now);
        let before = self.unreported.take().filter(was_running);
        let seconds = before.as_ref().map_or(now, |seconds| seconds.start)..now + 1;
        if before.is_some() && now - seconds.start < REPORT_EVERY && !is_due(&seconds) {
            self.unreported = Some(seconds);
            return None;
        }
        self.unreported = Some(now..now + 1);
        Some(seconds)
    }
}
