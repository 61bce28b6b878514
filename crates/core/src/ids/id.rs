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
    #[inline]
    pub fn parse(text: &'a [u8]) -> Self {
        let text = text.trim_ascii();
        if let Some(uuid) = text.as_array().and_then(parse_uuid) {
            return Self::Uuid(uuid);
        }
        parse_integer(text).map_or_else(|| Self::parse_other(text), Self::Integer)
    }

    fn parse_other(text: &'a [u8]) -> Self {
        let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
        let whole = text[..text.len() - zeros].strip_suffix(b".").filter(|whole| {
            let digits = whole.strip_prefix(b"-").unwrap_or(whole);
            zeros > 0 && !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
        });
        whole.map_or(Self::Text(text), |whole| {
            parse_integer(whole).map_or(Self::Text(whole), Self::Integer)
        })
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

#[inline]
fn parse_integer(text: &[u8]) -> Option<u64> {
    if !matches!(text, [b'0'] | [b'1'..=b'9', ..]) {
        return None;
    }
    let digit = |byte: u8| Some(u64::from(byte.wrapping_sub(b'0'))).filter(|&digit| digit < 10);
    // Nineteen digits cannot overflow.
    let (head, tail) = text.split_at(text.len().min(19));
    let head = head.iter().try_fold(0, |sum, &byte| Some(sum * 10 + digit(byte)?))?;
    tail.iter().try_fold(head, |sum, &byte| sum.checked_mul(10)?.checked_add(digit(byte)?))
}

/// Written without branches on the digits, so that it compiles to vector code.
#[inline]
fn parse_uuid(text: &[u8; 36]) -> Option<u128> {
    if [text[8], text[13], text[18], text[23]] != [b'-'; 4] {
        return None;
    }
    let mut digits = [0; 32];
    digits[..8].copy_from_slice(&text[..8]);
    digits[8..12].copy_from_slice(&text[9..13]);
    digits[12..16].copy_from_slice(&text[14..18]);
    digits[16..20].copy_from_slice(&text[19..23]);
    digits[20..].copy_from_slice(&text[24..]);
    let mut all_hex = true;
    for digit in &mut digits {
        let (decimal, letter) = (digit.wrapping_sub(b'0'), (*digit | 0x20).wrapping_sub(b'a'));
        all_hex &= (decimal < 10) | (letter < 6);
        *digit = decimal.min(letter.wrapping_add(10));
    }
    let pairs = digits.as_chunks::<2>().0;
    all_hex.then(|| {
        u128::from_be_bytes(std::array::from_fn(|i| {
            let pair = u16::from_le_bytes(pairs[i]);
            (pair << 4 | pair >> 8) as u8
        }))
    })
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
