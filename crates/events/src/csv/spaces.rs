//! Fields that are separated by runs of spaces, although a field may hold a space too.

use std::ops::Range;

use crate::chunks::first_line_end;

/// Which spaces separate fields. Those inside quotes never do.
#[derive(Clone, Copy)]
pub enum Split {
    /// Two or more in a row.
    Wide,
    /// Any but those inside a time such as `2026-06-01 9:30 PM`.
    OutsideTimes,
    Any,
}

impl Split {
    /// In order of preference.
    pub const ALL: [Self; 3] = [Self::Wide, Self::OutsideTimes, Self::Any];

    /// Replaces `fields` with those of a line.
    pub fn apply(self, line: &[u8], has_quotes: bool, fields: &mut Vec<Range<usize>>) {
        fields.clear();
        let mut position = 0;
        while let Some(gap) = line[position..].iter().position(|byte| !byte.is_ascii_whitespace()) {
            let is_single_space = &line[position..][..gap] == b" ";
            let start = position + gap;
            let is_quoted = has_quotes && line[start] == b'"';
            let mut in_quotes = false;
            // Web servers write a quote inside a field as `\"`.
            let mut is_escaped = false;
            let ends_word = |&byte: &u8| {
                in_quotes ^= is_quoted && byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                byte.is_ascii_whitespace() && !in_quotes
            };
            position =
                line[start..].iter().position(ends_word).map_or(line.len(), |end| start + end);
            match fields.last_mut() {
                Some(last)
                    if is_single_space
                        && self.joins(&line[last.clone()], &line[start..position]) =>
                {
                    last.end = position;
                }
                _ => fields.push(start..position),
            }
        }
    }

    fn joins(self, before: &[u8], word: &[u8]) -> bool {
        let is_clock = matches!(word, [b'0'..=b'9', b':', ..] | [b'0'..=b'9', _, b':', ..]);
        let follows_clock = matches!(
            word,
            b"AM"
                | b"PM"
                | b"am"
                | b"pm"
                | b"UTC"
                | [b'+' | b'-', _, _, _, _]
                | [b'+' | b'-', _, _, b':', _, _]
        );
        match self {
            Self::Wide => !before.starts_with(b"\"") && !word.starts_with(b"\""),
            Self::OutsideTimes if is_clock => before.last().is_some_and(u8::is_ascii_digit),
            Self::OutsideTimes => {
                follows_clock && before.iter().rev().take(16).any(|&byte| byte == b':')
            }
            Self::Any => false,
        }
    }
}

/// Each line, with its ending.
pub fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        text.split_off(..first_line_end(text)).filter(|line| !line.is_empty())
    })
}
