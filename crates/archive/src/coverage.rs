//! Which days an archive covers. A day is a number: days since 1970-01-01 in its zone.

use std::{
    collections::BTreeMap,
    ops::{Range, RangeInclusive},
};

use cohortkit_analytics::{Calendar, Date};
use cohortkit_core::{Result, Time, Unit};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    pub days: RangeSet<i32>,
    /// From the first day that has an event or is covered, to the last.
    pub reached: Option<Range<i32>>,
    /// The last day that an ingest has declared finished.
    pub finished: Option<i32>,
    /// The days of each ingest that has started and not ended, under a name that it will have
    /// again when it is run again.
    pub unfinished: BTreeMap<String, Range<i32>>,
    /// Whether a feed has had an event on the day that it happened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_live: bool,
    /// Days before the first, and apart from it, of which a feed has stored events.
    #[serde(default, skip_serializing_if = "RangeSet::is_empty")]
    pub early: RangeSet<i32>,
}

impl Coverage {
    /// From the first day that an ingest has reached to the last.
    pub fn span(&self) -> Option<Range<i32>> {
        let runs = self.days.iter().chain(self.unfinished.values()).chain(&self.reached).cloned();
        runs.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// The days within the span that nothing covers, but for a last one that is still running.
    pub fn gaps(&self) -> impl Iterator<Item = Range<i32>> + use<> {
        let (span, mut days) = (self.span().unwrap_or_default(), self.days.clone());
        days.extend(self.unfinished.values().cloned());
        let gaps = days.gaps(&span).filter(|gap| gap.start + 1 < span.end);
        Vec::from_iter(gaps).into_iter()
    }

    /// The periods that have a day in a gap, or in an unfinished ingest.
    pub fn doubtful(&self, calendar: &Calendar) -> Result<RangeSet<i32>> {
        self.gaps()
            .chain(self.unfinished.values().cloned())
            .map(|days| periods(calendar, days))
            .collect()
    }
}

/// The indexes of the periods that have any of these days.
pub fn periods(calendar: &Calendar, days: Range<i32>) -> Result<Range<i32>> {
    let first = calendar.period(Calendar::midnight(date(days.start)))?;
    Ok(first.index..calendar.end_of(date(days.end - 1))?.0.index + 1)
}

pub fn day(date: Date) -> i32 {
    Calendar::midnight(date).seconds().div_euclid(86_400) as i32
}

pub fn date(day: i32) -> Date {
    Calendar::utc(Unit::Day).date(Time::Local(i64::from(day) * 86_400))
}

pub fn dates(days: Range<i32>) -> RangeInclusive<Date> {
    date(days.start)..=date(days.end - 1)
}
