use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use super::spelling::{self, AmbiguousId};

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
    /// Brings an id to its normal form. Outer spaces go, and so does what a float column does to
    /// an integer, as in `17850.0` and `1.785E4`.
    ///
    /// Any text is some id here. For text from outside the program, use [`read`](Self::read).
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Self {
        Self::normalize(text).0
    }

    /// Like [`parse`](Self::parse), but gives `None` for a marker of no user, such as `NULL`,
    /// `undefined` or the nil UUID, and fails on text that may stand for several users.
    ///
    /// ```
    /// use cohortkit_core::{AmbiguousId, Id};
    ///
    /// assert_eq!(Id::read(b"1.2345678E7"), Ok(Some(Id::Integer(12_345_678))));
    /// assert_eq!(Id::read(b"undefined"), Ok(None));
    /// assert_eq!(Id::read(b"1.23457E+15"), Err(AmbiguousId::Rounded));
    /// ```
    #[inline(always)]
    pub fn read(text: &'a [u8]) -> Result<Option<Self>, AmbiguousId> {
        match Self::normalize(text) {
            (_, Some(doubt)) => Err(doubt),
            (id, None) if id.is_null() => Ok(None),
            (id, None) => Ok(Some(id)),
        }
    }

    /// Whether it is a marker of no user.
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        match *self {
            Self::Integer(_) => false,
            Self::Uuid(uuid) => uuid == 0,
            Self::Text(text) => spelling::is_null(text),
        }
    }

    #[inline(always)]
    fn normalize(text: &'a [u8]) -> (Self, Option<AmbiguousId>) {
        let text = text.trim_ascii();
        if let Some(uuid) = text.as_array().and_then(parse_uuid) {
            return (Self::Uuid(uuid), None);
        }
        match parse_integer(text) {
            Some(integer) => (Self::Integer(integer), None),
            None => spelling::normalize(text),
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

#[inline(always)]
fn parse_integer(text: &[u8]) -> Option<u64> {
    if !matches!(text, [b'0'] | [b'1'..=b'9', ..]) {
        return None;
    }
    // The first `digits` of a word, after zeros that make up the eight.
    let padded = |word: u64, digits: usize| {
        let missing = (8 - digits as u32) * 8;
        parse_decimal(word.unbounded_shl(missing) | (EACH * 0x30).unbounded_shr(64 - missing))
    };
    match (text.first_chunk(), text.first_chunk().zip(text.last_chunk())) {
        (Some(&first), _) => {
            let (head, eights) = text.as_rchunks();
            eights.iter().try_fold(padded(u64::from_le_bytes(first), head.len())?, |sum, &eight| {
                sum.checked_mul(100_000_000)?.checked_add(parse_decimal(u64::from_le_bytes(eight))?)
            })
        }
        (None, Some((&first, &last))) => {
            // The halves overlap.
            let [first, last] = [first, last].map(|four| u64::from(u32::from_le_bytes(four)));
            padded(first | last << ((text.len() - 4) * 8), text.len())
        }
        (None, None) => text.iter().try_fold(0, |sum, byte| {
            byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'))
        }),
    }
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
    let mut bytes = [0; 16];
    let has_hyphens = [text[8], text[13], text[18], text[23]] == [b'-'; 4];
    (has_hyphens && parse_hex(text, &mut bytes)).then(|| u128::from_be_bytes(bytes))
}

/// Reads a UUID's digits, and says whether they all are. The compiler makes vector code of this for
/// any processor, as long as it has no branch and does not see what becomes of the bytes.
#[inline(never)]
fn parse_hex(text: &[u8; 36], bytes: &mut [u8; 16]) -> bool {
    let mut digits = [0; 32];
    for (four, at) in digits.as_chunks_mut::<4>().0.iter_mut().zip([0, 4, 9, 14, 19, 24, 28, 32]) {
        four.copy_from_slice(&text[at..at + 4]);
    }
    let mut is_hex = true;
    for digit in &mut digits {
        let (number, letter) = (digit.wrapping_sub(b'0'), (*digit | 0x20).wrapping_sub(b'a'));
        is_hex &= (number < 10) | (letter < 6);
        *digit = number.min(letter.wrapping_add(10));
    }
    for (byte, &pair) in bytes.iter_mut().zip(digits.as_chunks().0) {
        *byte = (u16::from_le_bytes(pair).wrapping_mul(0x1001) >> 8) as u8;
    }
    is_hex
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
