//! Estimates the room that text takes, since the reader's font is not known.

use unicode_width::UnicodeWidthChar;

/// The height of a line of a chart's text, in pixels.
pub const LINE_HEIGHT: f64 = 16.0;

/// The width of a text in pixels. The estimate is for a wide font, so it is seldom too small.
pub fn width(text: &str) -> f64 {
    text.chars().map(character_width).sum()
}

/// The width of the widest of some texts.
pub fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| width(text)).fold(0.0, f64::max)
}

fn character_width(character: char) -> f64 {
    match character {
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 12.0,
        ' ' | '.' | ',' | ':' | '-' | '(' | ')' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' => 4.8,
        'a'..='z' | '0'..='9' => 7.7,
        _ if character.is_ascii() => 9.8,
        _ => match character.width() {
            Some(0) => 0.0,
            Some(1) => 10.0,
            _ => 14.0,
        },
    }
}

/// Breaks a text into lines that fit a width, after a space if it can. Nothing is left out.
pub fn wrap(text: &str, room: f64) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text;
    while let Some(overflow) = first_overflow(rest, room) {
        let end = rest[..overflow].rfind(' ').map_or(overflow, |space| space + 1);
        lines.push(&rest[..end]);
        rest = &rest[end..];
    }
    lines.push(rest);
    lines
}

/// The byte offset of the first character that does not fit. The very first always fits.
fn first_overflow(text: &str, room: f64) -> Option<usize> {
    let mut used = 0.0;
    for (offset, character) in text.char_indices() {
        used += character_width(character);
        if used > room && offset > 0 {
            return Some(offset);
        }
    }
    None
}
