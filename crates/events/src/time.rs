use cohortkit_core::Time;
use jiff::{
    civil::{Date, DateTime},
    fmt::{strtime, temporal::Pieces},
    tz::Offset,
};

use crate::error::excerpt;

const EPOCH: Date = Date::constant(1970, 1, 1);

/// Forms that have only one reading, besides ISO 8601.
const YEAR_FIRST: &[&str] = &[
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y/%m/%d %H:%M",
    "%Y/%m/%d",
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%Y-%m-%d %H:%M:%S%.f %:z",
];

/// Reads the times of a column.
pub struct TimeParser<'a> {
    format: Option<&'a str>,
    /// The last date read and its midnight, which the next row usually shares.
    last_date: Option<([u8; 10], i64)>,
}

impl<'a> TimeParser<'a> {
    pub fn new(format: Option<&'a str>) -> Self {
        Self { format, last_date: None }
    }

    #[inline]
    pub fn parse(&mut self, field: &[u8]) -> Result<Time, String> {
        let text = field.trim_ascii();
        let time = match self.format {
            None => self.common_iso(text).or_else(|| unix(text)).or_else(|| any_unambiguous(text)),
            Some(format) => formatted(format, text),
        };
        time.filter(|time| Time::RANGE.contains(&time.seconds()))
            .ok_or_else(|| self.explain(text, time))
    }

    /// `2026-06-01`, then perhaps `T09:30:00` with a fraction or a `Z`: nearly every row of a log.
    #[inline]
    fn common_iso(&mut self, text: &[u8]) -> Option<Time> {
        let (date, rest) = text.split_first_chunk::<10>()?;
        let midnight = match (self.last_date, *date) {
            (Some((last, midnight)), _) if last == *date => midnight,
            (_, [c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1]) => {
                let year = i16::from(pair(c0, c1)?) * 100 + i16::from(pair(y0, y1)?);
                let day = Date::new(year, pair(m0, m1)?, pair(d0, d1)?).ok()?;
                self.last_date.insert((*date, day.duration_since(EPOCH).as_secs())).1
            }
            _ => return None,
        };
        let &[b'T' | b' ', h0, h1, b':', m0, m1, b':', s0, s1, ref rest @ ..] = rest else {
            return rest.is_empty().then_some(Time::Local(midnight));
        };
        let (hour, minute, second) = (pair(h0, h1)?, pair(m0, m1)?, pair(s0, s1)?);
        let seconds =
            midnight + i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
        match without_fraction(rest) {
            _ if hour > 23 || minute > 59 || second > 59 => None,
            b"" => Some(Time::Local(seconds)),
            b"Z" | b" UTC" | b"+00:00" | b"+00" => Some(Time::Utc(seconds)),
            _ => None,
        }
    }

    #[cold]
    fn explain(&self, text: &[u8], time: Option<Time>) -> String {
        let shown = excerpt(text);
        let day_or_month_first =
            text.iter().take(6).filter(|byte| b"/.-".contains(byte)).count() == 2;
        match self.format {
            _ if text.is_empty() => "the time is blank".into(),
            _ if time.is_some() => {
                format!("the time \"{shown}\" is outside the years 1900 to 2199")
            }
            Some(format) => {
                let cause =
                    strtime::parse(format, text).and_then(|parsed| parsed.to_datetime()).err();
                let cause = cause
                    .map(|cause| format!(": {}", cause.to_string().escape_debug()))
                    .unwrap_or_default();
                format!("the time \"{shown}\" does not fit --time-format {format:?}{cause}")
            }
            None if may_be_compact_date(text) => format!(
                "\"{shown}\" could be Unix time, or a date and an hour: say which with --time-format %s or %Y%m%d%H"
            ),
            None if day_or_month_first => format!(
                "the time \"{shown}\" does not begin with the year: give its order with \
                 --time-format, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"
            ),
            None => format!(
                "\"{shown}\" is not a valid ISO 8601 or Unix time: for another form, give \
                 --time-format, such as '%b %d, %Y'"
            ),
        }
    }
}

#[inline]
fn pair(tens: u8, units: u8) -> Option<i8> {
    let (tens, units) = (tens.wrapping_sub(b'0'), units.wrapping_sub(b'0'));
    (tens < 10 && units < 10).then(|| (tens * 10 + units) as i8)
}

#[inline]
fn without_fraction(text: &[u8]) -> &[u8] {
    match text {
        [b'.', digits @ ..] => {
            &digits[digits.iter().take_while(|byte| byte.is_ascii_digit()).count()..]
        }
        _ => text,
    }
}

/// Seconds, milliseconds, microseconds or nanoseconds, told apart by their number of digits.
#[inline]
fn unix(text: &[u8]) -> Option<Time> {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let fraction_digits = match digits.len() {
        _ if may_be_compact_date(digits) => return None,
        length @ (9 | 10 | 12 | 13 | 15 | 16 | 18 | 19) => (length - 9) / 3 * 3,
        _ => return None,
    };
    let whole = &digits[..digits.len() - fraction_digits];
    let seconds = whole.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    without_fraction(rest).is_empty().then_some(Time::Utc(seconds))
}

/// Whether digits such as 2026060109 could be a date and an hour as well as Unix time.
#[inline]
fn may_be_compact_date(text: &[u8]) -> bool {
    matches!(text.len(), 10 | 12)
        && text.starts_with(b"20")
        && text[2] <= b'3'
        && text.iter().all(u8::is_ascii_digit)
        && any_unambiguous(&text[..8]).is_some()
}

fn any_unambiguous(text: &[u8]) -> Option<Time> {
    if let Some(rest) = text.strip_suffix(b" UTC") {
        return Pieces::parse(rest)
            .ok()
            .filter(|p| p.offset().is_none())
            .map(|p| time_of(civil(&p), Some(Offset::UTC)));
    }
    match Pieces::parse(text) {
        // A zone's name with no offset would be read in the wrong zone.
        Ok(pieces) if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() => None,
        Ok(pieces) => Some(time_of(civil(&pieces), pieces.to_numeric_offset())),
        Err(_) => YEAR_FIRST.iter().find_map(|format| formatted(format, text)),
    }
}

fn civil(pieces: &Pieces) -> DateTime {
    pieces.date().to_datetime(pieces.time().unwrap_or_default())
}

fn formatted(format: &str, text: &[u8]) -> Option<Time> {
    let mut parsed = strtime::parse(format, text).ok()?;
    if parsed.month().is_some() && parsed.day().is_none() {
        parsed.set_day(Some(1)).ok()?;
    }
    match parsed.timestamp() {
        Some(instant) => Some(Time::Utc(instant.as_second())),
        None if parsed.iana_time_zone().is_some() => {
            Some(Time::Utc(parsed.to_zoned_datetime().ok()?.timestamp().as_second()))
        }
        None => Some(time_of(parsed.to_datetime().ok()?, parsed.offset())),
    }
}

fn time_of(clock: DateTime, offset: Option<Offset>) -> Time {
    let seconds = clock.duration_since(EPOCH.into()).as_millis().div_euclid(1000) as i64;
    offset.map_or(Time::Local(seconds), |offset| Time::Utc(seconds - i64::from(offset.seconds())))
}
