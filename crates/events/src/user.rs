//! Ids that are not what they seem.

use cohortkit_core::Id;

use crate::{error::excerpt, value::Value};

/// How databases, spreadsheets, R and Python write a missing value.
const NULLS: &[&str] =
    &["", "null", "NULL", "Null", "\\N", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "None"];

/// The id that a value is by its type alone.
#[inline(always)]
pub fn typed(value: Value) -> Option<Id<'static>> {
    match value {
        Value::Integer(integer) => u64::try_from(integer).ok().map(Id::Integer),
        Value::Uuid(uuid) => Some(Id::Uuid(uuid)),
        _ => None,
    }
}

/// The id, if it is just what it seems.
#[cfg(feature = "parquet")]
#[inline(always)]
pub fn usual(value: Value<'_>) -> Option<Id<'_>> {
    let Value::Text(text) = value else { return typed(value) };
    match Id::parse(text) {
        Id::Text(text) if is_null(text) || from_scientific(text).is_some() => None,
        id => Some(id),
    }
}

/// Whether an id stands for an anonymous row.
#[inline]
pub fn is_null(id: &[u8]) -> bool {
    id.len() <= 4 && NULLS.iter().any(|null| null.as_bytes() == id)
}

/// The integer that a float column has written like `1e+05` or `1.2345678E7`, if this is one.
/// Languages write every digit that a float holds, but a spreadsheet's `1.23457E+15` does not.
pub fn from_scientific(text: &[u8]) -> Option<Result<u64, String>> {
    let [b'1'..=b'9', b'.' | b',' | b'e' | b'E', ..] = text else { return None };
    // Without this, many hexadecimal ids would each cost an allocation.
    text.iter().rev().take(5).find(|byte| matches!(byte, b'e' | b'E'))?;
    let written = str::from_utf8(text).ok()?.replace(',', ".");
    let (mantissa, exponent) = written.split_once(['e', 'E'])?;
    // Text such as `1e5` is as likely a hexadecimal id.
    let value = written
        .parse::<f64>()
        .ok()
        .filter(|_| mantissa.contains('.') || exponent.starts_with('+'))?;
    let has_every_digit = !written.contains("E+")
        || exponent.parse().is_ok_and(|power: usize| power + 2 <= mantissa.len());
    if has_every_digit && value < 2_f64.powi(53) {
        return (value.fract() == 0.0).then_some(Ok(value as u64));
    }
    let shown = excerpt(text);
    Some(Err(format!(
        "the id \"{shown}\" has been rounded, which would merge users: export the column as text"
    )))
}
