//! The one [`Writer`] of stores, and its rules for which days are covered.
//!
//! A set says who came, but not whether everyone who came was written. *Coverage* says that: a
//! covered day with no users is a true 0, and any other day is missing. A day is covered in one of
//! three ways, and a few rows are never enough:
//!
//! - it is declared, by [`Ingest::covers`] or [`Tracker::cover`];
//! - it is in the bulk of a log, as [`RowsByDay`] decides. The events that a program gives one
//!   writer are a log too;
//! - a live writer ran throughout it. If one ran for some of it, the day is partial.
//!
//! Days are numbered from 1970-01-01 in the store's zone. Coverage is kept in the store's
//! [`Record`], so it does not matter which writer wrote what.

mod admission;
mod bulk;
mod coverage;
mod definition;
mod events;
mod late_columns;
mod load;
mod record;
mod rollback;
mod sets;
mod stream;
mod tracker;
mod upgrade;
mod witnesses;
mod writer;

use std::ops::{Range, RangeInclusive};

pub use admission::{Admission, MAX_COLUMNS, MAX_TEXT, check_user};
pub use bulk::{Extent, RowsByDay, Strays};
use cohortkit_core::{Time, Unit};
pub use coverage::Coverage;
pub use definition::{Definition, LogColumns};
pub use events::{Event, Events};
use jiff::civil::Date;
pub use load::{Ingest, Load, Loaded, check_keep};
pub use record::Record;
pub use tracker::Tracker;
pub use writer::{Writer, Written};

use crate::Calendar;

const SECONDS_PER_DAY: i64 = 86_400;

/// The number of a date's day.
pub fn day(date: Date) -> i32 {
    Calendar::midnight(date).seconds().div_euclid(SECONDS_PER_DAY) as i32
}

/// The date of a numbered day.
pub fn date(day: i32) -> Date {
    Calendar::utc(Unit::Day).date(Time::Local(i64::from(day) * SECONDS_PER_DAY))
}

/// The numbers of some dates' days.
pub fn days(dates: &RangeInclusive<Date>) -> Range<i32> {
    day(*dates.start())..day(*dates.end()) + 1
}

/// Some days as a flag takes them: `FIRST..LAST`.
pub fn spell(days: &Range<i32>) -> String {
    format!("{}..{}", date(days.start), date(days.end - 1))
}

/// The smallest range that holds both.
fn hull(a: Range<i32>, b: Range<i32>) -> Range<i32> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// What two ranges share, which may be empty.
fn overlap(a: &Range<i32>, b: &Range<i32>) -> Range<i32> {
    a.start.max(b.start)..a.end.min(b.end)
}
