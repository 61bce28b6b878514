use std::{fmt, ops::Range, str::FromStr};

use cohortkit_core::{Error, Period, Result, Time, Unit};
use jiff::{
    Timestamp,
    civil::{Date, DateTime, ISOWeekDate, Weekday},
    tz::Offset,
};

use crate::zone::Zone;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// Counted from this many weeks before 1970, no time is negative, and dividing is quicker.
const WEEKS_BEFORE: i32 = 4000;

/// The first day of a week.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum WeekStart {
    /// ISO weeks, labelled like `2026-W23`.
    #[default]
    Monday,
    /// Weeks labelled with their Sunday's date.
    Sunday,
}

impl WeekStart {
    /// The days of its week that came before Thursday 1970-01-01.
    fn lead(self) -> i64 {
        match self {
            Self::Monday => 3,
            Self::Sunday => 4,
        }
    }
}

impl fmt::Display for WeekStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Monday => "monday",
            Self::Sunday => "sunday",
        })
    }
}

impl FromStr for WeekStart {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Monday, Self::Sunday]
            .into_iter()
            .find(|start| start.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::Invalid("a week starts on monday or sunday".into()))
    }
}

/// Cuts time into periods of one unit, in one zone.
///
/// Days, weeks and months follow the zone's clock, so a day may have 23 or 25 hours. Hours are
/// real hours: the one that a clock change repeats is two periods.
#[derive(Debug, Clone)]
pub struct Calendar {
    unit: Unit,
    zone: Zone,
    week_start: WeekStart,
}

impl Calendar {
    /// A calendar in the zone with this IANA name, from the zone data built into the program.
    pub fn new(unit: Unit, zone: &str, week_start: WeekStart) -> Result<Self> {
        Ok(Self { unit, zone: Zone::named(zone)?, week_start })
    }

    /// A calendar in UTC whose weeks start on Monday.
    pub fn utc(unit: Unit) -> Self {
        Self { unit, zone: Zone::utc(), week_start: WeekStart::Monday }
    }

    /// The same zone and week start, with periods of another length.
    pub fn in_unit(&self, unit: Unit) -> Self {
        Self { unit, ..self.clone() }
    }

    /// The length of its periods.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// The name of its zone.
    pub fn zone(&self) -> &str {
        &self.zone.name
    }

    /// The first day of its weeks.
    pub fn week_start(&self) -> WeekStart {
        self.week_start
    }

    /// The period that holds a time. Fails outside [`Time::RANGE`].
    pub fn period(&self, time: Time) -> Result<Period> {
        Ok(Period { unit: self.unit, index: self.indexes(&[time])?[0] })
    }

    /// The index of each time's period.
    pub(crate) fn indexes(&self, times: &[Time]) -> Result<Vec<i32>> {
        Ok(self.indexes_on(times, self.days(times)?))
    }

    /// The same, given their [`days`](Self::days).
    pub(crate) fn indexes_on(&self, times: &[Time], mut days: Vec<i32>) -> Vec<i32> {
        match self.unit {
            Unit::Hour => {
                let (mut local, mut offset) = (self.zone.locals(), self.zone.offsets());
                let hour = |&time| local(time).div_euclid(HOUR) - offset(time).div_euclid(HOUR);
                return times.iter().map(hour).map(|hour| hour as i32).collect();
            }
            Unit::Day => {}
            Unit::Week => {
                let lead = self.week_start.lead() as i32;
                for day in &mut days {
                    *day = ((*day + lead + 7 * WEEKS_BEFORE) as u32 / 7) as i32 - WEEKS_BEFORE;
                }
            }
            Unit::Month => {
                // The day that came last, and its month.
                let mut last = (0, 0);
                for day in &mut days {
                    if *day != last.0 {
                        let date = civil(i64::from(*day) * DAY);
                        last = (
                            *day,
                            (i32::from(date.year()) - 1970) * 12 + i32::from(date.month()) - 1,
                        );
                    }
                    *day = last.1;
                }
            }
        }
        days
    }

    /// When a period begins.
    pub fn start(&self, period: Period) -> Time {
        let index = i64::from(period.index);
        match period.unit {
            Unit::Hour => {
                Time::Utc(index * HOUR - self.zone.offset(Time::Utc(index * HOUR)).rem_euclid(HOUR))
            }
            Unit::Day => Time::Local(index * DAY),
            Unit::Week => Time::Local((index * 7 - self.week_start.lead()) * DAY),
            Unit::Month => {
                let year = (1970 + index.div_euclid(12)).clamp(1, 9999) as i16;
                Self::midnight(Date::constant(year, index.rem_euclid(12) as i8 + 1, 1))
            }
        }
    }

    /// A period's name: `2026-06-01T09`, `2026-06-01`, `2026-W23` or `2026-06`. Outside UTC an hour
    /// also has its offset, which tells a repeated hour from its twin.
    pub fn label(&self, period: Period) -> String {
        let start = self.start(period);
        let format = match (period.unit, self.week_start) {
            (Unit::Hour, _) => "%FT%H",
            (Unit::Day, _) | (Unit::Week, WeekStart::Sunday) => "%F",
            (Unit::Week, WeekStart::Monday) => "%G-W%V",
            (Unit::Month, _) => "%Y-%m",
        };
        let label = civil(self.zone.local(start)).strftime(format).to_string();
        match Offset::from_seconds(self.zone.offset(start) as i32) {
            Ok(offset) if period.unit == Unit::Hour && self.zone() != "UTC" => {
                format!("{label}{offset}")
            }
            _ => label,
        }
    }

    /// The period, of whatever unit, that a name stands for: one like a [`label`](Self::label) with
    /// no offset, with any separators or none, and with or without leading zeros where it has them.
    pub fn parse_label(&self, label: &str) -> Option<Period> {
        let mut fields = Vec::from_iter(
            label.split(|c| "-_:/. TWw".contains(c)).filter(|field| !field.is_empty()),
        );
        if let [digits] = fields[..] {
            let pairs = (4..digits.len()).step_by(2).map(|at| digits.get(at..at + 2));
            fields = [digits.get(..4)].into_iter().chain(pairs).collect::<Option<_>>()?;
        }
        let (year, rest) = fields.split_first()?;
        let (year, rest) = (
            year.parse().ok()?,
            rest.iter().map(|field| field.parse().ok()).collect::<Option<Vec<i8>>>()?,
        );
        let (unit, date, hour) = match (label.contains(['W', 'w']), &rest[..]) {
            (true, &[week]) if self.week_start == WeekStart::Monday => {
                (Unit::Week, ISOWeekDate::new(year, week, Weekday::Monday).map(Date::from), 0)
            }
            (false, &[month]) => (Unit::Month, Date::new(year, month, 1), 0),
            (false, &[month, day]) => (Unit::Day, Date::new(year, month, day), 0),
            (false, &[month, day, hour @ 0..24]) => (Unit::Hour, Date::new(year, month, day), hour),
            _ => return None,
        };
        let start = Self::midnight(date.ok()?).seconds() + i64::from(hour) * HOUR;
        self.in_unit(unit).period(Time::Local(start)).ok()
    }

    /// The date in the zone at a time.
    #[inline]
    pub fn date(&self, time: Time) -> Date {
        civil(self.zone.local(time)).date()
    }

    /// The beginning of a date, in whatever zone it is read.
    pub fn midnight(date: Date) -> Time {
        Time::Local(date.duration_since(Date::constant(1970, 1, 1)).as_secs())
    }

    /// Days since 1970-01-01 in the zone.
    #[inline]
    pub(crate) fn day(&self, time: Time) -> i64 {
        self.zone.local(time).div_euclid(DAY)
    }

    /// The same for many times. Fails outside [`Time::RANGE`].
    pub(crate) fn days(&self, times: &[Time]) -> Result<Vec<i32>> {
        let (before, mut are_valid) = (7 * WEEKS_BEFORE, true);
        // Checking on the way spares a pass. A time that fails gives some day that is never used.
        let checked = times.iter().map(|&time| {
            are_valid &= Time::RANGE.contains(&time.seconds());
            time
        });
        let day = |seconds: i64| {
            let since = seconds.wrapping_add(i64::from(before) * DAY) as u64;
            ((since / DAY as u64) as i32).wrapping_sub(before)
        };
        let days = match self.zone.is_utc() {
            true => checked.map(Time::seconds).map(day).collect(),
            false => checked.map(self.zone.locals()).map(day).collect(),
        };
        are_valid
            .then_some(days)
            .ok_or_else(|| Error::Invalid("a time is outside the years 1900 to 2199".into()))
    }

    /// The date of a day that is counted from 1970-01-01.
    pub(crate) fn date_of_day(&self, day: i32) -> Date {
        self.date(Time::Local(i64::from(day) * DAY))
    }

    /// Turns times into instants: nanoseconds since 1970 in UTC, which cover [`Time::RANGE`].
    #[inline]
    pub(crate) fn instants(&self) -> impl FnMut(Time) -> i64 {
        let mut offset = self.zone.offsets();
        move |time| {
            let seconds = match time {
                Time::Utc(seconds) => seconds,
                Time::Local(seconds) => seconds - offset(time),
            };
            seconds.saturating_mul(NANOS_PER_SECOND)
        }
    }

    /// The [instants](Self::instants) of a period.
    pub(crate) fn period_instants(&self, period: Period) -> Range<i64> {
        let next = Period { index: period.index + 1, ..period };
        let [start, end] = [period, next].map(|period| self.start(period)).map(self.instants());
        start..end
    }

    /// The [instants](Self::instants) of a day.
    pub(crate) fn day_instants(&self, date: Date) -> Range<i64> {
        let index = self.day(Self::midnight(date)) as i32;
        self.period_instants(Period { unit: Unit::Day, index })
    }

    /// The indexes of the periods that have any of these days, which are counted from 1970-01-01.
    pub fn periods_of_days(&self, days: Range<i32>) -> Result<Range<i32>> {
        let first = self.period(Time::Local(i64::from(days.start) * DAY))?;
        let (last, _) = self.end_of(self.date_of_day(days.end - 1))?;
        Ok(first.index..last.index + 1)
    }

    /// The days, counted from 1970-01-01, that the periods with these indexes touch.
    pub fn days_of_periods(&self, indexes: Range<i32>) -> Range<i32> {
        let first_day = |index| self.day(self.start(Period { unit: self.unit, index })) as i32;
        let end = match self.unit {
            Unit::Hour => first_day(indexes.end - 1) + 1,
            _ => first_day(indexes.end),
        };
        first_day(indexes.start)..end
    }

    /// The last period that a date reaches, and whether the date finishes it.
    pub fn end_of(&self, date: Date) -> Result<(Period, bool)> {
        let next_day = Time::Local(Self::midnight(date).seconds() + DAY);
        let next = self.period(next_day)?;
        let finishes = self.day(self.start(next)) == self.day(next_day);
        Ok((Period { index: next.index - i32::from(finishes), ..next }, finishes))
    }
}

#[inline]
fn civil(seconds: i64) -> DateTime {
    Offset::UTC.to_datetime(Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX))
}
