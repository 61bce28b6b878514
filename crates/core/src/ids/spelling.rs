//! Recognises null markers, and integer ids that a float column has rewritten.

use crate::Id;

/// Why some text cannot be trusted to stand for one user. Its message follows "the id".
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AmbiguousId {
    /// A spreadsheet or a float has dropped its last digits, as in `1.23457E+15`.
    #[error("has been rounded, which would merge users: export the column as text")]
    Rounded,
    /// It is like `17.000`, whose dot may be a decimal point or a thousands separator.
    #[error("may have a decimal point or a thousands separator: export the column as text")]
    Thousands,
}

/// A 64-bit float holds every integer below this.
const EXACT_BELOW: u64 = 1 << 53;

/// Whether text is how a database, a spreadsheet or a language writes a missing value. Words that
/// could be a person's name, such as `nil` and `Nan`, are not listed.
#[inline]
#[rustfmt::skip]
pub fn is_null(text: &[u8]) -> bool {
    matches!(
        text,
        b"" | b"-" | b"null" | b"NULL" | b"Null" | b"(null)" | b"(NULL)" | b"<null>" | b"<nil>"
            | b"\\N" | b"NA" | b"N/A" | b"n/a" | b"<NA>" | b"NaN" | b"nan" | b"None"
            | b"undefined" | b"[object Object]" | b"(not set)" | b"(none)"
            | b"#N/A" | b"#REF!" | b"#VALUE!" | b"#NAME?" | b"#DIV/0!" | b"#NUM!" | b"#NULL!"
    )
}

/// The normal form of text that is neither a plain integer nor a UUID, and any doubt about it.
#[inline]
pub fn normalize(text: &[u8]) -> (Id<'_>, Option<AmbiguousId>) {
    if !matches!(text, [b'0'..=b'9' | b'-', ..]) {
        return (Id::Text(text), None);
    }
    if let Some((whole, zeros)) = split_zero_fraction(text) {
        let id = Id::parse(whole);
        let doubt = match id {
            Id::Integer(1..1000) if zeros == 3 => Some(AmbiguousId::Thousands),
            Id::Integer(EXACT_BELOW..) => Some(AmbiguousId::Rounded),
            // It is negative, or past 64 bits.
            Id::Text(digits) if digits.len() > 17 => Some(AmbiguousId::Rounded),
            _ => None,
        };
        return (id, doubt);
    }
    match from_scientific(text) {
        Some(Ok(integer)) => (Id::Integer(integer), None),
        Some(Err(doubt)) => (Id::Text(text), Some(doubt)),
        None => (Id::Text(text), None),
    }
}

/// Splits a number such as `17850.00` into its whole part and the count of zeros after the point.
pub fn split_zero_fraction(text: &[u8]) -> Option<(&[u8], usize)> {
    let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
    let whole = text[..text.len() - zeros].strip_suffix(b".")?;
    let digits = whole.strip_prefix(b"-").unwrap_or(whole);
    let is_number = zeros > 0 && !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    is_number.then_some((whole, zeros))
}

/// The integer that is written like `1e+05` or `1.2345678E7`, if the text has that form.
fn from_scientific(text: &[u8]) -> Option<Result<u64, AmbiguousId>> {
    let [b'1'..=b'9', b'.' | b',' | b'e' | b'E', ..] = text else { return None };
    // Without this check, many hexadecimal ids would each cost an allocation.
    text.iter().rev().take(5).find(|byte| matches!(byte, b'e' | b'E'))?;
    let written = str::from_utf8(text).ok()?.replace(',', ".");
    let (mantissa, exponent) = written.split_once(['e', 'E'])?;
    // Text such as `1e5` is as likely to be a hexadecimal id.
    if !mantissa.contains('.') && !exponent.starts_with('+') {
        return None;
    }
    let value: f64 = written.parse().ok()?;
    if value >= EXACT_BELOW as f64 || may_lack_digits(&written, mantissa, exponent) {
        return Some(Err(AmbiguousId::Rounded));
    }
    (value.fract() == 0.0).then_some(Ok(value as u64))
}

/// Whether the writer of a number in scientific notation may have left out digits other than zeros.
fn may_lack_digits(written: &str, mantissa: &str, exponent: &str) -> bool {
    // Java and its relatives write no plus sign, and never round.
    let Some(Ok(power)) = exponent.strip_prefix('+').map(str::parse::<usize>) else { return false };
    let digits = power.saturating_add(1);
    let shown = mantissa.bytes().filter(u8::is_ascii_digit).count();
    // `printf` keeps six digits. R uses this notation for an exact number, where it is shorter.
    let is_exact_by_custom = written.contains('e') && (digits <= 6 || written.len() < digits);
    shown < digits && !is_exact_by_custom
}
