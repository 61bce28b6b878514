use cohortkit_core::Id;

use crate::error::excerpt;

/// How databases, spreadsheets, R and Python write a missing value.
const NULLS: &[&str] =
    &["", "null", "NULL", "Null", "\\N", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "None"];

/// The id in a field, or `None` for an anonymous row.
#[inline(always)]
pub fn parse(field: &[u8]) -> Result<Option<Id<'_>>, String> {
    match Id::parse(field) {
        Id::Text(text) if text.len() <= 4 && NULLS.iter().any(|null| null.as_bytes() == text) => {
            Ok(None)
        }
        Id::Text(text) if is_rounded(text) => Err(format!(
            "the id \"{}\" has been rounded, which would merge users: export the column as text",
            excerpt(text)
        )),
        id => Ok(Some(id)),
    }
}

/// Whether this is a spreadsheet's scientific notation, such as `1.23457E+15`.
fn is_rounded(text: &[u8]) -> bool {
    match text {
        [mantissa @ .., b'e' | b'E', b'+', b'0'..=b'9', b'0'..=b'9'] => {
            !mantissa.is_empty()
                && mantissa.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
        }
        _ => false,
    }
}
