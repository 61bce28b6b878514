//! Puts wall-clock readings in a zone, whether the caller names it or the text abbreviates it.

use cohortkit_core::Time;
use jiff::{
    Timestamp,
    tz::{Offset, TimeZone},
};

/// How many of a zone's clock changes, before a time and after it, are searched for an
/// abbreviation. Programs write `EST` in summer too, and still mean five hours behind UTC.
const NEARBY_CHANGES: usize = 2;

/// Makes an instant of each wall-clock reading, except at the ascending positions in `skipped`.
pub fn apply(zone: &TimeZone, times: &mut [Time], skipped: &[usize]) {
    let fixed = zone.to_fixed_offset().ok();
    let mut skipped = skipped.iter().peekable();
    for (row, time) in times.iter_mut().enumerate() {
        if skipped.next_if_eq(&&row).is_none()
            && let Time::Local(seconds) = *time
            && let Some(instant) = instant(zone, fixed, seconds)
        {
            *time = Time::Utc(instant);
        }
    }
}

/// A reading that a clock change skips or repeats takes the offset from before the change.
fn instant(zone: &TimeZone, fixed: Option<Offset>, seconds: i64) -> Option<i64> {
    if let Some(offset) = fixed {
        return Some(seconds - i64::from(offset.seconds()));
    }
    let clock = Offset::UTC.to_datetime(Timestamp::from_second(seconds).ok()?);
    Some(zone.to_timestamp(clock).ok()?.as_second())
}

/// Splits a word such as `EDT` from the text of a time, and gives the text without it.
pub fn split_abbreviation(text: &[u8]) -> Option<(&str, String)> {
    let is_abbreviation = |word: &&str| {
        (3..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase())
    };
    let text = str::from_utf8(text).ok()?;
    let word = text.rsplit(' ').find(is_abbreviation)?;
    let (before, after) = text.rsplit_once(word)?;
    Some((word, before.trim_end().to_owned() + after))
}

/// The instant of a wall-clock reading, if one of the zones has this abbreviation near that time.
pub fn abbreviated(zones: &[TimeZone], abbreviation: &str, reading: Time) -> Option<Time> {
    let Time::Local(seconds) = reading else { return None };
    let near = Timestamp::from_second(seconds).ok()?;
    let offset = zones.iter().find_map(|zone| {
        let current = zone.to_offset_info(near);
        if current.abbreviation() == abbreviation {
            return Some(current.offset());
        }
        let before = zone.preceding(near).take(NEARBY_CHANGES);
        let mut changes = before.chain(zone.following(near).take(NEARBY_CHANGES));
        Some(changes.find(|change| change.abbreviation() == abbreviation)?.offset())
    })?;
    Some(Time::Utc(seconds - i64::from(offset.seconds())))
}
