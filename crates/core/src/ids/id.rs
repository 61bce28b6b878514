use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

/// The hash that cohortkit's own sketches apply to an id: XXH3-64 of its little-endian bytes.
/// Stored sketches depend on it. It is one-to-one.
#[inline(always)]
pub fn hash_id(id: u64) -> u64 {
    xxh3_64(&id.to_le_bytes())
}

/// A user's own id in normal form: two spellings of one user are equal.
///
/// ```
/// use cohortkit_core::Id;
///
/// assert_eq!(Id::from(" 17850.0 "), Id::from(17850));
/// assert_ne!(Id::from("007"), Id::from(7));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Id<'a> {
    /// Decimal digits with no leading zero that fit in 64 bits.
    Integer(u64),
    /// A hyphenated UUID, in either letter case.
    Uuid(u128),
    /// Anything else.
    Text(&'a [u8]),
}

impl<'a> Id<'a> {
    /// Reads an id, ignoring outer spaces and the `.0` that a float column adds to an integer.
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Self {
        let text = text.trim_ascii();
        if let Some(uuid) = text.as_array().and_then(parse_uuid) {
            return Self::Uuid(uuid);
        }
        match parse_integer(text) {
            Some(integer) => Self::Integer(integer),
            None => {
                let text = without_zero_fraction(text);
                parse_integer(text).map_or(Self::Text(text), Self::Integer)
            }
        }
    }

    /// The `u64` that stands for this id in a sketch: an integer itself, else XXH3-64 of the
    /// UUID's 16 bytes or of the text. Stored sketches depend on it.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        match self {
            Self::Integer(integer) => *integer,
            Self::Uuid(uuid) => xxh3_64(&uuid.to_be_bytes()),
            Self::Text(text) => xxh3_64(text),
        }
    }
}

fn without_zero_fraction(text: &[u8]) -> &[u8] {
    let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
    let whole = text[..text.len() - zeros].strip_suffix(b".").filter(|whole| {
        let digits = whole.strip_prefix(b"-").unwrap_or(whole);
        zeros > 0 && !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
    });
    whole.unwrap_or(text)
}

#[inline(always)]
fn parse_integer(text: &[u8]) -> Option<u64> {
    if !matches!(text, [b'0'] | [b'1'..=b'9', ..]) {
        return None;
    }
    if let (4..=8, Some(&first), Some(&last)) = (text.len(), text.first_chunk(), text.last_chunk())
    {
        // The halves overlap, and zeros make up the eight digits.
        let missing = (8 - text.len()) * 8;
        let [first, last] = [first, last].map(|four| u64::from(u32::from_le_bytes(four)));
        return parse_decimal(
            last << 32 | first << missing | (EACH * 0x30) & !(u64::MAX << missing),
        );
    }
    let digit = |byte: u8| Some(u64::from(byte.wrapping_sub(b'0'))).filter(|&digit| digit < 10);
    // Nineteen digits cannot overflow.
    let (head, tail) = text.split_at(text.len().min(19));
    let head = head.iter().try_fold(0, |sum, &byte| Some(sum * 10 + digit(byte)?))?;
    tail.iter().try_fold(head, |sum, &byte| sum.checked_mul(10)?.checked_add(digit(byte)?))
}

/// A one in each byte.
const EACH: u64 = u64::MAX / 255;

/// Reads eight decimal digits at once, the first in the lowest byte of a word.
#[inline(always)]
fn parse_decimal(text: u64) -> Option<u64> {
    let digits = text ^ (EACH * 0x30);
    if (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

#[inline(always)]
fn parse_uuid(text: &[u8; 36]) -> Option<u128> {
    if [text[8], text[13], text[18], text[23]] != [b'-'; 4] {
        return None;
    }
    let four = |at: usize| u64::from(u32::from_be_bytes(text[at..].as_chunks().0[0]));
    let eight =
        |first: usize, second: usize| parse_hex(four(first) << 32 | four(second)).map(u128::from);
    Some(eight(0, 4)? << 96 | eight(9, 14)? << 64 | eight(19, 24)? << 32 | eight(28, 32)?)
}

/// Reads eight hexadecimal digits at once, one in each byte of a word.
#[inline(always)]
fn parse_hex(text: u64) -> Option<u32> {
    // For ASCII, each byte's top bit says whether it is in the range.
    let within = |text: u64, low: u8, high: u8| {
        text.wrapping_add(EACH * u64::from(128 - low))
            & !text.wrapping_add(EACH * u64::from(127 - high))
    };
    let is_hex = (within(text, b'0', b'9') | within(text | (EACH * 0x20), b'a', b'f')) & !text;
    let digits = (text & (EACH * 15)) + (text >> 6 & EACH) * 9;
    let bytes = (digits | digits >> 4) & 0x00ff_00ff_00ff_00ff;
    let halves = (bytes | bytes >> 8) & 0x0000_ffff_0000_ffff;
    (is_hex & (EACH * 128) == EACH * 128).then_some((halves | halves >> 16) as u32)
}

impl From<u64> for Id<'_> {
    #[inline]
    fn from(integer: u64) -> Self {
        Self::Integer(integer)
    }
}

impl<'a> From<&'a str> for Id<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::parse(text.as_bytes())
    }
}

impl<'a> From<&'a String> for Id<'a> {
    #[inline]
    fn from(text: &'a String) -> Self {
        Self::parse(text.as_bytes())
    }
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Uuid(uuid) => {
                let mut text = [b'-'; 36];
                let places = (0..36).filter(|place| ![8, 13, 18, 23].contains(place));
                let digits = uuid.to_be_bytes().into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
                for (place, digit) in places.zip(digits) {
                    text[place] = b"0123456789abcdef"[usize::from(digit)];
                }
                String::from_utf8_lossy(&text).fmt(f)
            }
            Self::Text(text) => String::from_utf8_lossy(text).fmt(f),
        }
    }
}
