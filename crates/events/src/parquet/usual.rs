//! Adds records a column at a time, which is faster than a record at a time.

use std::ops::Range;

use cohortkit_core::{Id, Time};
use parquet::basic::TimeUnit;

use super::{column::Column, meaning::Meaning};
use crate::{
    Batch,
    columns::Columns,
    rows::{Rows, is_utf8},
    time::{self, TimeParser},
    user,
    value::Value,
};

/// Adds the records that the columns last decoded, and says whether it did. It adds none unless
/// each is an event whose fields have their usual forms.
pub fn push_all<'a>(
    rows: &mut Rows,
    wanted: &Columns,
    lines: Range<u32>,
    column: impl Fn(usize) -> &'a Column,
) -> bool {
    let is_usual = wanted.time.is_none_or(|time| push_times(rows, column(time)))
        && push_users(rows, column(wanted.user))
        && wanted.labels().all(|labels| is_all_text(column(labels)));
    let Batch { users, times, nanos, events, segments } = &mut rows.batch;
    if !is_usual {
        users.truncate(rows.lines.len());
        times.truncate(rows.lines.len());
        return false;
    }
    if let (Some(times), Some(_)) = (wanted.time, wanted.event) {
        let mut scratch = Vec::new();
        column(times).for_each(|value| nanos.push(time::nanos(value, &mut scratch)));
    }
    for (from, labels) in wanted.labels().zip(events.iter_mut().chain(segments)) {
        column(from).for_each(
            #[inline(always)]
            |value| {
                if let Value::Text(text) = value {
                    rows.label_bytes += text.len() + 8;
                    labels.push_utf8(text);
                }
            },
        );
    }
    rows.lines.extend(lines);
    true
}

fn push_times(rows: &mut Rows, column: &Column) -> bool {
    let Rows { batch, times: parser, .. } = rows;
    if let Some((all, Meaning::Timestamp { unit, is_utc })) = column.integers() {
        return match unit {
            TimeUnit::MILLIS => push_timestamps::<1_000>(all, is_utc, &mut batch.times),
            TimeUnit::MICROS => push_timestamps::<1_000_000>(all, is_utc, &mut batch.times),
            TimeUnit::NANOS => push_timestamps::<1_000_000_000>(all, is_utc, &mut batch.times),
        };
    }
    let mut is_usual = true;
    let mut or_unusual = |time: Option<Time>| {
        is_usual &= time.is_some();
        time.unwrap_or(Time::Utc(0))
    };
    match column.integers() {
        Some((all, meaning)) => batch.times.extend(all.iter().map(
            #[inline(always)]
            |&integer| or_unusual(usual_time(parser, meaning.of_integer(integer))),
        )),
        None => column.for_each(
            #[inline(always)]
            |value| batch.times.push(or_unusual(usual_time(parser, value))),
        ),
    }
    is_usual
}

/// Adds timestamps, and says whether all are in range. A constant divisor becomes a multiplication.
fn push_timestamps<const PER_SECOND: i64>(
    all: &[i64],
    is_utc: bool,
    times: &mut Vec<Time>,
) -> bool {
    // Counted from the first valid time, none is negative, and unsigned division is the quicker.
    let first = Time::RANGE.start * PER_SECOND;
    let span = Time::RANGE.end.abs_diff(Time::RANGE.start);
    let mut latest = 0;
    let seconds = all.iter().map(|&units| {
        let since_first = units.wrapping_sub(first).cast_unsigned() / PER_SECOND.cast_unsigned();
        latest = latest.max(since_first);
        Time::RANGE.start + since_first.cast_signed()
    });
    match is_utc {
        true => times.extend(seconds.map(Time::Utc)),
        false => times.extend(seconds.map(Time::Local)),
    }
    latest < span
}

/// The time, unless its form is unusual or it is a bare date whose row must be noted.
#[inline(always)]
fn usual_time(parser: &mut TimeParser, value: Value) -> Option<Time> {
    let time = parser.parse_common(value)?;
    (!(parser.may_be_bare_date(time) && parser.is_bare_date(value))).then_some(time)
}

fn push_users(rows: &mut Rows, column: &Column) -> bool {
    if let Some((all, Meaning::Plain)) = column.integers() {
        rows.batch.users.extend_integers(all.iter().map(|id| id.cast_unsigned()));
        // A negative id is text.
        return all.iter().fold(0, |bits, id| bits | id) >= 0;
    }
    let mut is_usual = true;
    column.for_each(
        #[inline(always)]
        |value| {
            let id = match value {
                Value::Text(text) => Id::read(text).unwrap_or(None),
                typed => user::typed(typed),
            };
            match id {
                Some(id) => rows.batch.users.push(id),
                None => is_usual = false,
            }
        },
    );
    is_usual
}

fn is_all_text(column: &Column) -> bool {
    let mut is_usual = true;
    column.for_each(
        #[inline(always)]
        |value| is_usual &= matches!(value, Value::Text(text) if is_utf8(text)),
    );
    is_usual
}
