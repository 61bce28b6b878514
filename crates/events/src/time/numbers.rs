//! Times that are one number. Its size tells what it counts.

use std::ops::Range;

use cohortkit_core::Time;

use super::{clock, midnight, split_digits};
use crate::error::excerpt;

/// A spreadsheet's numbers for the days of 1990 to 2099.
const SPREADSHEET_DAYS: Range<u64> = 32_874..73_051;
const SPREADSHEET_1970: i64 = 25_569;

/// Digits, and perhaps a fraction.
#[inline]
pub fn parse(text: &[u8]) -> Option<Time> {
    let (digits, rest) = split_digits(text);
    let fraction = match rest {
        _ if digits.len() > 19 => return None,
        [] => rest,
        [b'.' | b',', fraction @ ..] if split_digits(fraction).1.is_empty() => fraction,
        _ => return None,
    };
    let number = digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    let time = whole(number)?;
    if !SPREADSHEET_DAYS.contains(&number) {
        return Some(time);
    }
    let part_of_day =
        fraction.iter().rfold(0.0, |sum, digit| (sum + f64::from(digit - b'0')) / 10.0);
    // To the nearest second, since 09:00 may be written as 0.37499999.
    Some(Time::Local(time.seconds() + ((part_of_day * 86_400.0 + 0.5) as i64).min(86_399)))
}

#[inline]
pub fn whole(number: u64) -> Option<Time> {
    let unix = |per_second: u64| Some(Time::Utc((number / per_second) as i64));
    match number.checked_ilog10()? + 1 {
        5 if SPREADSHEET_DAYS.contains(&number) => {
            Some(Time::Local((number as i64 - SPREADSHEET_1970) * 86_400))
        }
        8 => compact_date(number).map(Time::Local),
        14 => {
            let time = (number % 1_000_000) as u32;
            let time = clock(time / 10_000, time / 100 % 100, time % 100)?;
            Some(Time::Local(compact_date(number / 1_000_000)? + time))
        }
        _ if may_be_date_and_hour(number) => None,
        9 | 10 => unix(1),
        12 | 13 => unix(1_000),
        15 | 16 => unix(1_000_000),
        18 | 19 => unix(1_000_000_000),
        _ => None,
    }
}

/// Whether text has the five digits of a spreadsheet's day number, and perhaps a fraction.
pub fn is_day_number(text: &[u8]) -> bool {
    split_digits(text).0.len() == 5
}

/// Unix time that a float column has written like `1.7803062E9`, unless it may have been rounded.
pub fn scientific(text: &[u8]) -> Option<Time> {
    let (value, is_rounded) = float(text)?;
    whole(value as u64).filter(|time| !is_rounded && matches!(time, Time::Utc(_)))
}

/// Why a number is refused, if there is more to say than that it is no time.
pub fn explain(text: &[u8]) -> Option<String> {
    let shown = excerpt(text);
    if float(text).is_some_and(|(_, is_rounded)| is_rounded) {
        return Some(format!("the time \"{shown}\" has been rounded: export the column as text"));
    }
    may_be_date_and_hour(str::from_utf8(text).ok()?.parse().ok()?).then(|| {
        format!(
            "\"{shown}\" could be Unix time, or a date and an hour: say which with \
             --time-format %s, %Y%m%d%H or %Y%m%d%H%M"
        )
    })
}

/// A number with an exponent, and whether it may lack some of the ten digits of Unix seconds.
/// Spreadsheets and `printf` round, and they write the exponent's sign.
fn float(text: &[u8]) -> Option<(f64, bool)> {
    let text = str::from_utf8(text).ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    Some((text.parse().ok()?, exponent.starts_with('+') && mantissa.len() <= 10))
}

/// Digits such as 20260601.
fn compact_date(number: u64) -> Option<i64> {
    let number = u32::try_from(number).ok()?;
    midnight(number / 10_000, number / 100 % 100, number % 100)
}

/// Whether digits such as 2026060109 could be a date and an hour as well as Unix time.
#[inline]
fn may_be_date_and_hour(number: u64) -> bool {
    match number {
        2_000_000_000..2_040_000_000 => compact_date(number / 100).is_some(),
        200_000_000_000..204_000_000_000 => compact_date(number / 10_000).is_some(),
        _ => false,
    }
}
