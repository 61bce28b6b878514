//! Times in the `strptime` format that the user gives.

use cohortkit_core::Time;
use jiff::{
    fmt::strtime::{self, BrokenDownTime},
    tz::TimeZone,
};

use super::{time_of, written, zones};

/// The ways in which a format may end with its zone. To `strptime`, `Z` and `UTC` are only letters
/// to pass over, and `%z` takes one spelling of an offset. Here each takes any offset or name.
const ZONE_ENDINGS: &[&str] = &["%z", "%:z", "%Z", "Z", "UTC", "GMT", "+00:00", "+0000"];

pub fn parse(format: &str, text: &[u8], known_zones: &[TimeZone]) -> Option<Time> {
    let Some(head) = ZONE_ENDINGS.iter().find_map(|ending| format.strip_suffix(ending)) else {
        return time(strtime::parse(format, text).ok()?);
    };
    let (parsed, taken) = BrokenDownTime::parse_prefix(head, text).ok()?;
    let zone = text[taken..].trim_ascii();
    match (time(parsed)?, written::offset(zone)) {
        (instant @ Time::Utc(_), Some(_)) => Some(instant),
        (Time::Local(seconds), Some(offset)) => Some(Time::Utc(seconds - offset)),
        (reading, None) => zones::abbreviated(known_zones, str::from_utf8(zone).ok()?, reading),
    }
}

/// Whether a format reads a time of day.
pub fn has_clock(format: &str) -> bool {
    let letter = |directive: &str| directive.chars().find(char::is_ascii_alphabetic);
    format.split('%').skip(1).filter_map(letter).any(|letter| "HIklRTrXcs".contains(letter))
}

fn time(mut parsed: BrokenDownTime) -> Option<Time> {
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
