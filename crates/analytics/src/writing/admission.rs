//! Which events a store takes.

use std::ops::Range;

use cohortkit_core::{Error, Id, Result, Subject, Time};

use super::{Definition, Event, Events, Record, bulk::YEAR, date, events::label, hull};
use crate::{Calendar, Timeline};

/// The most bytes in an event's user id, its name, or a segment's column or value.
pub const MAX_TEXT: usize = 1024;

/// The most segment columns that events may give a store.
pub const MAX_COLUMNS: usize = 64;

/// A sender's clock may be this many days ahead.
const DAYS_AHEAD: i32 = 1;

/// An empty store takes events from this many days before today: ten years.
const DAYS_BEHIND: i32 = 3653;

/// Which events a store takes, as of when this was made. Checking needs no access to the store,
/// so that an event can be refused before it joins others in a queue.
#[derive(Debug, Clone)]
pub struct Admission {
    definition: Definition,
    calendar: Calendar,
    is_fixed: bool,
    span: Option<Range<i32>>,
}

impl Admission {
    /// What the store with this record takes.
    pub fn of(record: &Record) -> Result<Self> {
        Ok(Self {
            definition: record.definition.clone(),
            calendar: record.definition.finest_calendar()?,
            is_fixed: record.is_fixed,
            span: record.coverage.span(),
        })
    }

    /// Fails, naming the cause, unless the store takes this event. A writer that knows the time
    /// gives it as `now`, and then also refuses times that must be mistakes.
    pub fn check(&self, event: &Event, now: Option<Time>) -> Result<()> {
        check_user(event.user())?;
        event.labels.iter().try_for_each(|label| self.check_label(label))?;
        if !Time::RANGE.contains(&event.time.seconds()) {
            return self.calendar.period(event.time).map(drop);
        }
        let day = self.calendar.day(event.time) as i32;
        self.check_days(day..day + 1, now)
    }

    /// The same for every event of a batch.
    pub fn check_all(&self, events: &Events, now: Option<Time>) -> Result<()> {
        events.users.iter().try_for_each(check_user)?;
        events.rows.keys().try_for_each(|label| self.check_label(label))?;
        let days = self.calendar.days(&events.times)?.into_iter();
        days.map(|day| day..day + 1).reduce(hull).map_or(Ok(()), |days| self.check_days(days, now))
    }

    fn check_label(&self, subject: &Subject) -> Result<()> {
        let Some((column, text)) = label(subject) else { return Ok(()) };
        if text.len().max(column.map_or(0, str::len)) > MAX_TEXT {
            return Err(too_long());
        }
        let has_room = column.is_none() || self.definition.segments.len() < MAX_COLUMNS;
        if self.definition.keeps(column) || (!self.is_fixed && has_room) {
            return Ok(());
        }
        let kept = &self.definition.segments;
        Err(Error::Invalid(match column {
            None => "the store keeps no event names".into(),
            Some(column) => format!("the store keeps the segment columns {kept:?}, not {column:?}"),
        }))
    }

    pub(super) fn check_days(&self, days: Range<i32>, now: Option<Time>) -> Result<()> {
        if self.definition.signups {
            return Err(Error::Invalid(
                "the store's cohorts come from signups, which single events do not bring: \
                 load them with `cohortkit ingest --signups`"
                    .into(),
            ));
        }
        if let Some(now) = now {
            self.check_against_clock(&days, self.calendar.day(now) as i32)?;
        }
        check_span(self.span.clone().into_iter().fold(days, hull))
    }

    fn check_against_clock(&self, days: &Range<i32>, today: i32) -> Result<()> {
        if days.end - 1 > today + DAYS_AHEAD {
            return Err(Error::Invalid(format!(
                "an event on {} is in the future: today is {}",
                date(days.end - 1),
                date(today)
            )));
        }
        let age = match &self.span {
            None if days.start < today - DAYS_BEHIND => "ten years old".into(),
            Some(span) if days.start < span.start - YEAR => {
                format!("a year before the store's first day, {}", date(span.start))
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "an event on {} is over {age}: if that is no mistake, load it with `cohortkit ingest`",
            date(days.start)
        )))
    }
}

/// Fails if a store would have more days than a question can be asked of.
pub(super) fn check_span(days: Range<i32>) -> Result<()> {
    if days.len() <= Timeline::MAX_PERIODS {
        return Ok(());
    }
    Err(Error::TooLarge(format!(
        "the store would run from {} to {}, which is past the limit of {} days",
        date(days.start),
        date(days.end - 1),
        Timeline::MAX_PERIODS
    )))
}

/// Fails if an id is blank, too long, or a marker of no user.
pub fn check_user(user: Id) -> Result<()> {
    match user {
        Id::Text(b"") => Err(Error::Invalid("a user id is blank".into())),
        Id::Text(text) if text.len() > MAX_TEXT => Err(too_long()),
        _ if user.is_null() => {
            Err(Error::Invalid(format!("a user id is \"{user}\", which means no user")))
        }
        _ => Ok(()),
    }
}

fn too_long() -> Error {
    Error::TooLarge(format!("an id, a name or a value is longer than {MAX_TEXT} bytes"))
}
