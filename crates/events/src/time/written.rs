//! Times as people and programs write them: a date in three parts, then perhaps a clock and a zone.

use cohortkit_core::Time;

use super::{Readings, clock, midnight, split_digits, without_fraction};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// What comes between the words, with the no-break spaces that some locales put before `PM`.
const GAPS: &[&str] = &[" ", ",", "\u{a0}", "\u{202f}"];
const DATE_MARKS: &[&str] = &["/", "-", ".", " ", ","];

#[derive(Clone, Copy)]
enum Part {
    /// A value, and how many digits it has.
    Number(u32, usize),
    Month(u32),
}

/// The readings of a time in such a form. All are the same unless the date's order is open.
pub fn parse(text: &[u8]) -> Option<Readings> {
    let mut text = Cursor(text);
    text.name(&WEEKDAYS);
    text.skip_all(GAPS);
    let first = text.part()?;
    let second = text.later_part()?;
    // C's `ctime` and `date` put the clock before the year.
    let early_clock = text.attempt(|text| text.skip_all(GAPS).then(|| text.clock())?);
    let early_offset = early_clock.and_then(|_| text.attempt(Cursor::offset));
    let third = text.later_part()?;
    let clock = early_clock.or_else(|| {
        text.attempt(|text| {
            (text.skip_all(GAPS) | text.skip(&["T", ":", "at ", "- "])).then(|| text.clock())?
        })
    });
    let offset = early_offset.or_else(|| text.attempt(|text| text.zone(clock.is_some())));
    if !text.0.is_empty() {
        return None;
    }
    let time = |midnight: i64| match (midnight + clock.unwrap_or(0), offset) {
        (seconds, None) => Time::Local(seconds),
        (seconds, Some(offset)) => Time::Utc(seconds - offset),
    };
    Some(midnights([first, second, third])?.map(|midnight| midnight.map(time)))
}

/// The seconds ahead of UTC, if the whole text is an offset such as `Z`, `UTC` or `+05:45`.
pub fn offset(text: &[u8]) -> Option<i64> {
    let mut text = Cursor(text);
    text.offset().filter(|_| text.0.is_empty())
}

/// Under each order, as in [`Readings`].
fn midnights(parts: [Part; 3]) -> Option<[Option<i64>; 3]> {
    use Part::{Month, Number};
    let date = |year: Part, month, day| match year {
        Number(year, 4) => midnight(year, month, day),
        // As POSIX has it.
        Number(year, 2) => midnight(year + if year < 69 { 2000 } else { 1900 }, month, day),
        _ => None,
    };
    Some(match parts {
        [year @ Number(_, 4), Number(month, ..=2) | Month(month), Number(day, ..=2)]
        | [Number(day, ..=2), Month(month), year]
        | [Month(month), Number(day, ..=2), year] => [date(year, month, day); 3],
        [first @ Number(a, ..=2), Number(b, ..=2), last @ Number(c, _)] => {
            [date(last, b, a), date(last, a, b), date(first, b, c)]
        }
        _ => return None,
    })
}

/// The text that is left.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Takes nothing unless `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.0;
        read(self).or_else(|| {
            self.0 = before;
            None
        })
    }

    /// Takes one of these, in any letter case.
    #[inline(always)]
    fn skip(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| match self.0.split_at_checked(text.len()) {
            Some((start, rest)) if start.eq_ignore_ascii_case(text.as_bytes()) => {
                self.0 = rest;
                true
            }
            _ => false,
        })
    }

    #[inline(always)]
    fn skip_all(&mut self, texts: &[&str]) -> bool {
        let before = self.0.len();
        while self.skip(texts) {}
        self.0.len() < before
    }

    fn number(&mut self) -> Option<(u32, usize)> {
        let (digits, rest) = split_digits(self.0);
        (1..=4).contains(&digits.len()).then(|| {
            self.0 = rest;
            (digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')), digits.len())
        })
    }

    /// The position, from 1, of the name that the next word is or shortens to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let length = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (word, rest) = (length >= 3).then(|| self.0.split_at(length))?;
        let begins = |name: &&str| {
            name.get(..length).is_some_and(|name| word.eq_ignore_ascii_case(name.as_bytes()))
        };
        let position = names.iter().position(begins)?;
        self.0 = rest;
        Some(position as u32 + 1)
    }

    fn part(&mut self) -> Option<Part> {
        let Some((value, digits)) = self.number() else {
            return self.name(&MONTHS).map(Part::Month);
        };
        self.skip(&["st", "nd", "rd", "th"]);
        Some(Part::Number(value, digits))
    }

    fn later_part(&mut self) -> Option<Part> {
        self.skip_all(DATE_MARKS);
        self.part()
    }

    /// `9:30`, `09:30:00.25`, `9:30 pm` or `9 PM`, as seconds since midnight.
    fn clock(&mut self) -> Option<i64> {
        let (hour, ..=2) = self.number()? else { return None };
        let (minute, second) = (self.attempt(Self::sixtieths), self.attempt(Self::sixtieths));
        if second.is_some() {
            self.0 = without_fraction(self.0);
        }
        let half = self.attempt(|text| {
            text.skip_all(GAPS);
            let morning = text.skip(&["am", "a.m."]).then_some(0);
            morning.or_else(|| text.skip(&["pm", "p.m."]).then_some(12))
        });
        let hour = match half {
            Some(half) => (1..=12).contains(&hour).then_some(hour % 12 + half)?,
            None => minute.and(Some(hour))?,
        };
        clock(hour, minute.unwrap_or(0), second.unwrap_or(0))
    }

    fn sixtieths(&mut self) -> Option<u32> {
        let (value, 2) = self.skip(&[":"]).then(|| self.number())?? else { return None };
        Some(value)
    }

    /// The seconds ahead of UTC. A name such as `CST` means several zones, so it counts only as a
    /// remark after an offset.
    fn zone(&mut self, has_clock: bool) -> Option<i64> {
        if !has_clock {
            self.skip_all(GAPS);
            return self.skip(&["UTC", "Z"]).then_some(0);
        }
        let offset = self.offset()?;
        match self.0 {
            [b' ', b'(', .., b')'] => self.0 = &[],
            [b' ', name @ ..] if offset != 0 && name.iter().all(u8::is_ascii_uppercase) => {
                self.0 = &[]
            }
            _ => _ = offset == 0 && self.skip(&[" UTC", " GMT"]),
        }
        Some(offset)
    }

    /// `Z`, `UTC`, `+02`, `-0400`, `+05:45` or `GMT+2`.
    fn offset(&mut self) -> Option<i64> {
        self.skip_all(GAPS);
        let is_named = self.skip(&["Z", "UTC", "GMT"]);
        let sign = match self.0.first() {
            Some(b'+') => 1,
            Some(b'-') => -1,
            _ => return is_named.then_some(0),
        };
        self.0 = &self.0[1..];
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, ..=2) => (hours, self.attempt(Self::sixtieths).unwrap_or(0)),
            _ => return None,
        };
        Some(sign * clock(hours, minutes, 0)?)
    }
}
