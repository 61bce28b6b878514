//! The part of a time that is finer than a second, which decides the order of a funnel's steps.

use super::split_digits;
use crate::value::Value;

/// The longest ISO time that cannot have a fraction.
const WHOLE_ISO: usize = "2026-06-01T09:30:00Z".len();

/// The nanoseconds past the second, in a value that has been read as a time.
#[inline(always)]
pub fn nanos(value: Value, scratch: &mut Vec<u8>) -> u32 {
    match value {
        Value::Time(_, nanos) => nanos,
        Value::Text(text) if text.len() <= WHOLE_ISO && text.get(4) == Some(&b'-') => 0,
        _ => value.text(scratch).map_or(0, |text| of_text(text.trim_ascii())),
    }
}

fn of_text(text: &[u8]) -> u32 {
    // Most fractions are in an ISO time, where they need no search.
    if let Some(([_, _, _, _, b'-', .., b':', _, _, b'.'], rest)) =
        text.split_first_chunk::<WHOLE_ISO>()
    {
        return of_digits(split_digits(rest).0.iter());
    }
    let (digits, rest) = split_digits(text);
    let fraction = match rest {
        [] => rest,
        [b'.' | b',', fraction @ ..] if split_digits(fraction).1.is_empty() => fraction,
        _ => return of_digits(fraction_of_clock(text).iter()),
    };
    // The length of a number tells what it counts, as it does for its seconds.
    let finer_digits = match digits.len() {
        9 | 10 | 14 => 0,
        12 | 13 => 3,
        15 | 16 => 6,
        18 | 19 => 9,
        _ => return 0,
    };
    of_digits(digits[digits.len() - finer_digits..].iter().chain(fraction))
}

/// The digits after the seconds of `09:30:00.25` or `T093000.25`.
fn fraction_of_clock(text: &[u8]) -> &[u8] {
    let ends_with_seconds = |window: &[u8]| match window {
        [b':', _, _, b':', _, _, b'.' | b','] => true,
        [clock @ .., b'.' | b','] => clock.iter().all(u8::is_ascii_digit),
        _ => false,
    };
    let length = ":30:00.".len();
    let start = text.windows(length).rposition(ends_with_seconds);
    start.map_or(&[], |start| split_digits(&text[start + length..]).0)
}

/// The nanoseconds that the digits after a decimal point stand for.
fn of_digits<'a>(digits: impl Iterator<Item = &'a u8>) -> u32 {
    let padded = digits.chain(std::iter::repeat(&b'0')).take(9);
    padded.fold(0, |nanos, digit| nanos * 10 + u32::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_time_keeps_its_fraction() {
        let read = |text: &str| nanos(Value::Text(text.as_bytes()), &mut Vec::new());
        let quarters = [
            "2026-06-01T09:30:00.25",
            "2026-06-01 09:30:00,250000000001+02:00",
            "20260601T093000.25Z",
            "01.06.2026 9:30:00.250 PM",
            "1780306200.25",
            "1780306200250",
            "1780306200250000",
            "1780306200250000000",
        ];
        assert_eq!(quarters.map(read), [250_000_000; 8]);
        let whole = ["2026-06-01T09:30:00Z", "01.06.2026 09:30", "1780306200", "46174.25"];
        assert_eq!(whole.map(read), [0; 4]);
    }
}
