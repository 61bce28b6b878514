//! The one spelling of each segment value and event name.

use unicode_normalization::UnicodeNormalization;

/// What a blank segment value or event name is called.
pub const BLANK: &str = "(none)";

/// What a name or a value is stored as once a store has as many others as it may.
pub const OTHER: &str = "(other)";

/// What exports write where there is no value. `NA`, `None` and `Nan` are left out on purpose:
/// they are also Namibia, a real answer and a province.
const NULL_MARKERS: [&str; 10] =
    ["", "NULL", "Null", "null", "(null)", "\\N", "NaN", "nan", "<NA>", "undefined"];

/// The normal form of a segment value. Logs, trackers, filters and stored names all pass through it.
///
/// Outer spaces go, a null marker is [`BLANK`], a boolean is in lower case, a whole number loses a
/// fraction of zeros, and text is in Unicode's composed form (NFC).
///
/// ```
/// use cohortkit_analytics::segment_value;
///
/// assert_eq!(["NULL", "TRUE", "1.0"].map(segment_value), ["(none)", "true", "1"]);
/// assert_eq!(["NA", "1.10", "007"].map(segment_value), ["NA", "1.10", "007"]);
/// assert_eq!(segment_value("Re\u{301}union"), segment_value("R\u{e9}union"));
/// ```
pub fn segment_value(text: &str) -> String {
    let text = text.trim_ascii();
    if NULL_MARKERS.contains(&text) {
        return BLANK.into();
    }
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        return text.to_ascii_lowercase();
    }
    composed(without_zero_fraction(text))
}

/// The normal form of an event's name: trimmed and composed, and [`BLANK`] if that leaves nothing.
pub fn event_name(text: &str) -> String {
    match text.trim_ascii() {
        "" => BLANK.into(),
        name => composed(name),
    }
}

/// Turns `1.0` into `1`. A column of integers is written so once it has been held as floats.
fn without_zero_fraction(text: &str) -> &str {
    let Some((whole, fraction)) = text.split_once('.') else { return text };
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_zero = !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0');
    if is_number && is_zero { whole } else { text }
}

fn composed(text: &str) -> String {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}
