//! Reads times in any usual form, or in the one that the user describes.

mod custom;
mod fraction;
mod numbers;
mod order;
mod written;
mod zones;

use std::fmt::Display;

use cohortkit_core::Time;
pub use fraction::nanos;
use jiff::{
    SignedDuration,
    civil::{Date, DateTime},
    fmt::{strtime, temporal::Pieces},
    tz::{Offset, TimeZone},
};
pub use order::{Dates, Orders, Readings};

use crate::{Options, error::excerpt, value::Value};

const EPOCH: Date = Date::constant(1970, 1, 1);

const DATES: usize = 2048;

/// How much later a day number is if it counts from 1904, as old Mac workbooks do.
const SECONDS_FROM_1900_TO_1904: i64 = 1462 * 86_400;

/// Reads the times of a column.
#[derive(Clone)]
pub struct TimeParser {
    format: Option<String>,
    /// The zone of times with no offset, unless that is left to the calendar.
    zone: Option<TimeZone>,
    /// The zones whose abbreviations are read.
    known_zones: Vec<TimeZone>,
    counts_from_1904: bool,
    /// Whether text in the commonest forms has its usual meaning.
    reads_common_forms: bool,
    /// Whether dates with no time of day must be told from times at midnight.
    tracks_bare_dates: bool,
    /// Dates that were read, each with its day since 1970. Those of five years have a place each.
    dates: Box<[([u8; 10], i32); DATES]>,
    scratch: Vec<u8>,
}

impl TimeParser {
    /// `in_utc` says that times with no offset are in UTC, unless the options name their zone.
    pub fn new(options: &Options, in_utc: bool, counts_from_1904: bool) -> Self {
        let named_zone = options.input_zone.as_ref().map(|zone| zone.0.clone());
        let zone = named_zone.or(in_utc.then_some(TimeZone::UTC));
        let known_zones = options.input_zone.iter().chain(&options.calendar_zone);
        Self {
            format: options.time_format.clone(),
            known_zones: known_zones.map(|zone| zone.0.clone()).collect(),
            counts_from_1904,
            reads_common_forms: options.time_format.is_none() && !counts_from_1904,
            tracks_bare_dates: zone.is_some() || options.needs_hours,
            zone,
            dates: Box::new([([0; 10], 0); DATES]),
            scratch: Vec::new(),
        }
    }

    /// The time, if it has one of the forms of nearly every row of a log.
    #[inline(always)]
    pub fn parse_common(&mut self, value: Value) -> Option<Time> {
        let time = match value {
            Value::Time(time, _) => Some(time),
            Value::Date(midnight) => Some(Time::Local(midnight)),
            _ if !self.reads_common_forms => None,
            Value::Text(text) if text.get(4) == Some(&b'-') => self.common_iso(text),
            Value::Text(text) => numbers::parse(text),
            Value::Integer(integer) => u64::try_from(integer).ok().and_then(numbers::whole),
            _ => None,
        };
        time.filter(is_in_range)
    }

    /// A quick test that must pass before [`is_bare_date`](Self::is_bare_date) is worth asking.
    #[inline(always)]
    pub fn may_be_bare_date(&self, time: Time) -> bool {
        self.tracks_bare_dates && matches!(time, Time::Local(seconds) if seconds % 86_400 == 0)
    }

    /// Whether a value that was read as a midnight has no time of day written in it.
    #[inline(never)]
    pub fn is_bare_date(&mut self, value: Value) -> bool {
        match (value, &self.format) {
            (Value::Date(_), _) => true,
            (Value::Time(..), _) => false,
            (_, Some(format)) => !custom::has_clock(format),
            (_, None) => value.text(&mut self.scratch).is_ok_and(|text| !shows_midnight(text)),
        }
    }

    /// Makes instants of wall-clock readings, if their zone is known. A date with no time of day is
    /// that day in every zone, so the rows in `bare_dates` are left as they are.
    pub fn apply_zone(&self, times: &mut [Time], bare_dates: &[usize]) {
        if let Some(zone) = &self.zone {
            zones::apply(zone, times, bare_dates);
        }
    }

    /// Whether text is a time, as opposed to a column's name.
    pub fn accepts(&mut self, text: &[u8]) -> bool {
        self.parse(Value::Text(text), |_, _| {}).is_ok()
    }

    /// A date such as 01/06/2026 gives any one of its readings, and all go to `by_order`.
    #[inline(never)]
    pub fn parse(
        &mut self,
        value: Value,
        by_order: impl FnOnce(Readings, &[u8]),
    ) -> Result<Time, String> {
        let text = value.text(&mut self.scratch)?.trim_ascii();
        let is_typed = matches!(value, Value::Time(..) | Value::Date(_));
        let format = self.format.as_deref().filter(|_| !is_typed);
        let readings = match format {
            Some(format) => [custom::parse(format, text, &self.known_zones); 3],
            None if self.counts_from_1904 && numbers::is_day_number(text) => {
                let shifted = |time: Time| Time::Local(time.seconds() + SECONDS_FROM_1900_TO_1904);
                [numbers::parse(text).map(shifted); 3]
            }
            None => usual_readings(text, &self.known_zones),
        };
        let valid = readings.map(|time| time.filter(is_in_range));
        let Some(time) = valid.into_iter().flatten().next() else {
            return Err(explain(text, format, readings.iter().any(Option::is_some)));
        };
        if valid != [Some(time); 3] {
            by_order(valid, text);
        }
        Ok(time)
    }

    /// `2026-06-01`, then perhaps `T09:30:00` with a fraction or a `Z`.
    #[inline(always)]
    fn common_iso(&mut self, text: &[u8]) -> Option<Time> {
        let (date, rest) = text.split_first_chunk::<10>()?;
        let [_, _, _, year, b'-', m0, m1, _, d0, d1] = *date else { return None };
        let [year, m0, m1, d0, d1] = [year, m0, m1, d0, d1].map(usize::from);
        let known = &mut self.dates[(year * 384 + m0 * 320 + m1 * 32 + d0 * 10 + d1) % DATES];
        if known.0 != *date {
            *known = (*date, iso_day(date)?);
        }
        let midnight = i64::from(known.1) * 86_400;
        let Some((&time, rest)) =
            rest.strip_prefix(b"T").or(rest.strip_prefix(b" ")).and_then(<[u8]>::split_first_chunk)
        else {
            return rest.is_empty().then_some(Time::Local(midnight));
        };
        let seconds = midnight + full_clock(time)?;
        match without_fraction(rest) {
            b"" => Some(Time::Local(seconds)),
            b"Z" | b" UTC" | b"+00:00" | b"+00" => Some(Time::Utc(seconds)),
            _ => None,
        }
    }
}

/// The readings of a time in any form that needs no format.
fn usual_readings(text: &[u8], known_zones: &[TimeZone]) -> Readings {
    // Web servers put the time in brackets.
    let text = if let [b'[', inner @ .., b']'] = text { inner } else { text };
    if let Some(readings) = written::parse(text) {
        return readings;
    }
    if let Some((word, rest)) = zones::split_abbreviation(text)
        && let Some(readings) = written::parse(rest.as_bytes())
    {
        return readings.map(|reading| zones::abbreviated(known_zones, word, reading?));
    }
    [numbers::parse(text).or_else(|| numbers::scientific(text)).or_else(|| iso(text)); 3]
}

/// Whether text is a date such as `01/06/2026` or `13/06/2026`, whose meaning depends on whether
/// its column has the day or the month first.
#[cfg(feature = "xlsx")]
pub fn has_open_order(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    text.first().is_some_and(u8::is_ascii_digit)
        && written::parse(text).is_some_and(|[day_first, month_first, _]| day_first != month_first)
}

/// Whether text that was read as a midnight says so, as `0:00`, `12 AM` and `T0000` do.
fn shows_midnight(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let has_compact_clock = text.len() > "2026-06-01".len() && text.ends_with(b"0000");
    text.contains(&b':') || matches!(text.last(), Some(b'm' | b'M')) || has_compact_clock
}

/// A time in ISO 8601, or its seconds if no calendar reaches that far.
pub fn display(time: Time) -> impl Display {
    std::fmt::from_fn(move |f| {
        let clock = DateTime::from(EPOCH).checked_add(SignedDuration::from_secs(time.seconds()));
        match (clock, time) {
            (Ok(clock), Time::Local(seconds)) if seconds % 86_400 == 0 => clock.date().fmt(f),
            (Ok(clock), Time::Local(_)) => clock.fmt(f),
            (Ok(clock), Time::Utc(_)) => write!(f, "{clock}Z"),
            (Err(_), _) => write!(f, "{} s from 1970", time.seconds()),
        }
    })
}

#[inline]
fn is_in_range(time: &Time) -> bool {
    Time::RANGE.contains(&time.seconds())
}

#[cold]
fn explain(text: &[u8], format: Option<&str>, is_time: bool) -> String {
    let shown = excerpt(text);
    match format {
        _ if text.is_empty() => "the time is blank".into(),
        _ if is_time => format!("the time \"{shown}\" is outside the years 1900 to 2199"),
        Some(format) => {
            let cause = strtime::parse(format, text).and_then(|parsed| parsed.to_datetime()).err();
            let cause = cause.map(|cause| format!(": {}", cause.to_string().escape_debug()));
            let cause = cause.unwrap_or_default();
            format!("the time \"{shown}\" does not fit --time-format {format:?}{cause}")
        }
        None if matches!(text, [_, b':', ..] | [_, _, b':', ..]) => format!(
            "\"{shown}\" is a time of day with no date: join two columns, as in --time date+time"
        ),
        None if let Some((word, rest)) = zones::split_abbreviation(text)
            && written::parse(rest.as_bytes()).is_some() =>
        {
            format!(
                "{word} in \"{shown}\" means different things in different zones: name the one \
                 that wrote it, such as --input-tz America/Chicago for CST"
            )
        }
        None => numbers::explain(text).unwrap_or_else(|| {
            format!(
                "\"{shown}\" is not a valid time in a usual form: for another form, give \
                 --time-format, such as '%d/%m/%Y %Hh%M'"
            )
        }),
    }
}

/// The days from 1970 to a date such as `2026-06-01`.
#[cold]
fn iso_day(date: &[u8; 10]) -> Option<i32> {
    let [c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1] = *date else { return None };
    let year = pair(c0, c1)? * 100 + pair(y0, y1)?;
    Some((midnight(year, pair(m0, m1)?, pair(d0, d1)?)? / 86_400) as i32)
}

#[inline]
fn pair(tens: u8, units: u8) -> Option<u32> {
    let (tens, units) = (tens.wrapping_sub(b'0'), units.wrapping_sub(b'0'));
    (tens < 10 && units < 10).then(|| u32::from(tens * 10 + units))
}

/// The seconds from 1970 to a date, if there is such a date.
#[inline]
fn midnight(year: u32, month: u32, day: u32) -> Option<i64> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    Some(date.ok()?.duration_since(EPOCH).as_secs())
}

/// The seconds since midnight. A leap second counts as the one before it.
#[inline]
fn clock(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second <= 60)
        .then(|| i64::from(hour * 3600 + minute * 60 + second.min(59)))
}

/// The same from `09:30:00`, read as one word.
#[inline(always)]
fn full_clock(text: [u8; 8]) -> Option<i64> {
    let word = u64::from_le_bytes;
    let digits = word(text) ^ word(*b"00:00:00");
    // Adding these carries into a byte's high half unless it is a digit, or a colon where one is due.
    let excess = digits | digits.wrapping_add(word([6, 6, 15, 6, 6, 15, 6, 6]));
    if excess & word([0xf0; 8]) != 0 {
        return None;
    }
    let [hour, _, _, minute, _, _, second, _] = (digits * 10 + (digits >> 8)).to_le_bytes();
    clock(hour.into(), minute.into(), second.into())
}

/// The digits at the start of a text, and the rest.
#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

#[inline(always)]
fn without_fraction(text: &[u8]) -> &[u8] {
    if let [b'.', fraction @ ..] = text { split_digits(fraction).1 } else { text }
}

/// The rarer forms of ISO 8601, such as `20260601T0930`.
fn iso(text: &[u8]) -> Option<Time> {
    let pieces = Pieces::parse(text).ok()?;
    // A zone's name with no offset would be read in the wrong zone.
    if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some(time_of(clock, pieces.to_numeric_offset()))
}

fn time_of(clock: DateTime, offset: Option<Offset>) -> Time {
    let seconds = clock.duration_since(EPOCH.into()).as_millis().div_euclid(1000) as i64;
    offset.map_or(Time::Local(seconds), |offset| Time::Utc(seconds - i64::from(offset.seconds())))
}
