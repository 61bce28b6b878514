//! Splits text into records and fields. A vector pass lists the bytes that may matter, and a short
//! loop walks that list.
//!
//! A quote is special only at the start of a field, so `5" nail` is plain text. A quoted field must
//! end where its field does: lenient readers let one stray quote swallow the rows that follow it.

use std::ops::Range;

use fearless_simd::Level;
use memchr::memchr;

use super::plain::PlainRecords;
use crate::{
    chunks::{ends_line, last_line_end},
    error::excerpt_of_line,
    layout::Fault,
    marks::mark,
    value::Value,
};

/// The advice for any misplaced quote.
pub const IF_QUOTES_ARE_TEXT: &str = "if quotes in this file are plain text, add --quote none";

/// The position after the last line break that is outside quotes.
pub fn last_record_end(text: &[u8], delimiter: u8, marks: &mut Vec<u32>) -> Option<usize> {
    let (mut unquoted, mut start) = (Vec::new(), Some(0));
    if memchr(b'"', text).is_some() {
        let mut quotes = mark(Level::new(), text, *b"\"", marks).iter();
        while let (Some(from), Some(&quote)) = (start, quotes.next()) {
            if opens_field(text, quote as usize, delimiter) {
                unquoted.push(from..quote as usize);
                start = closing_quote(text, &mut quotes, |_| {});
            }
        }
    }
    unquoted.extend(start.map(|start| start..text.len()));
    unquoted.into_iter().rev().find_map(|range| Some(range.start + last_line_end(&text[range])?))
}

/// Whether the quote at `position`, which is outside any quoted field, opens one.
#[inline]
fn opens_field(text: &[u8], position: usize, delimiter: u8) -> bool {
    let before = text[..position].iter().rfind(|&&byte| byte != b' ');
    before.is_none_or(|&byte| byte == delimiter || byte == b'\n' || byte == b'\r')
}

/// Advances past the quote that closes a field, and returns its position. Other marks on the way
/// go to `pass`.
#[inline]
fn closing_quote(
    text: &[u8],
    marks: &mut std::slice::Iter<u32>,
    mut pass: impl FnMut(usize),
) -> Option<usize> {
    loop {
        let position = *marks.next()? as usize;
        match (text[position], text.get(position + 1)) {
            (b'"', Some(b'"')) => _ = marks.next(),
            (b'"', _) => return Some(position),
            _ => pass(position),
        }
    }
}

/// A field's value, with its quotes taken off if the table has quoted fields.
#[inline(always)]
pub fn unquote(field: &[u8], has_quotes: bool) -> Value<'_> {
    if !matches!(field, [b'"' | b' ', ..]) || !has_quotes {
        return Value::Text(field);
    }
    let spaces = field.iter().take_while(|&&byte| byte == b' ').count();
    let [b'"', rest @ ..] = &field[spaces..] else { return Value::Text(field) };
    let inner = rest.trim_ascii_end().strip_suffix(b"\"").unwrap_or(rest);
    if inner.contains(&b'"') { Value::Escaped(inner, undouble) } else { Value::Text(inner) }
}

fn undouble(text: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let mut skip = false;
    let once = |&&byte: &&u8| {
        skip = byte == b'"' && !skip;
        !skip
    };
    out.extend(text.iter().filter(once));
    Ok(())
}

pub struct Scanner<'a> {
    text: &'a [u8],
    delimiter: u8,
    marks: std::slice::Iter<'a, u32>,
    /// Where the next record begins.
    pub position: usize,
    /// Line breaks passed.
    pub lines: u32,
    /// A misplaced quote that spoils only its own row, for the caller to take.
    pub stray_quote: Option<Fault>,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], delimiter: u8, has_quotes: bool, buffer: &'a mut Vec<u32>) -> Self {
        // A quote that is not marked is never looked at.
        let quote = if has_quotes { b'"' } else { delimiter };
        let marks = mark(Level::new(), text, [delimiter, b'\n', b'\r', quote], buffer).iter();
        Self { text, delimiter, marks, position: 0, lines: 0, stray_quote: None }
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.text.len()
    }

    /// The next records, if they are plain and have this many fields. The scanner does not advance.
    pub fn peek_plain(&self, fields: usize) -> Option<PlainRecords<'a>> {
        PlainRecords::find(self.text, self.position, self.marks.as_slice(), self.delimiter, fields)
    }

    /// Advances past the records that [`peek_plain`](Self::peek_plain) gave.
    pub fn skip_plain(&mut self, records: PlainRecords) {
        self.marks = self.marks.as_slice()[records.mark_count()..].iter();
        self.position = records.end();
        self.lines += records.lines();
    }

    /// Passes each field of the next record to `field`, and returns how many there were. Fails on
    /// a quote that may have swallowed other rows.
    #[inline(always)]
    pub fn record(&mut self, mut field: impl FnMut(usize, Range<usize>)) -> Result<usize, Fault> {
        let (mut start, mut column) = (self.position, 0);
        loop {
            let end = self.marks.next().map_or(self.text.len(), |&mark| mark as usize);
            let byte = self.text.get(end).copied();
            if byte == Some(b'"') {
                self.pass_quote(end, column)?;
                continue;
            }
            field(column, start..end);
            (start, column) = (end + 1, column + 1);
            if byte != Some(self.delimiter) {
                if byte == Some(b'\r') && self.text.get(start) == Some(&b'\n') {
                    self.marks.next();
                    start += 1;
                }
                self.position = start;
                self.lines += 1;
                return Ok(column);
            }
        }
    }

    #[inline]
    fn pass_quote(&mut self, position: usize, column: usize) -> Result<(), Fault> {
        let (text, line) = (self.text, self.lines);
        if !opens_field(text, position, self.delimiter) {
            return Ok(());
        }
        let closing =
            closing_quote(text, &mut self.marks, |at| self.lines += u32::from(ends_line(text, at)));
        let fault = |problem: &str| {
            let opening = excerpt_of_line(&text[position..]);
            Fault::new(line, Some(column), format!("{problem}: {opening}\n  {IF_QUOTES_ARE_TEXT}"))
        };
        match closing.map(|closing| text[closing + 1..].iter().find(|&&byte| byte != b' ')) {
            None => Err(fault("this field's opening quote is never closed")),
            Some(Some(&next)) if next != self.delimiter && next != b'\n' && next != b'\r' => {
                const PROBLEM: &str = "this field opens with a quote, but has text after the next \
                                       one (a quote inside a quoted field must be doubled)";
                if self.lines > line {
                    return Err(fault(PROBLEM));
                }
                self.stray_quote.get_or_insert_with(|| fault(PROBLEM));
                Ok(())
            }
            Some(_) => Ok(()),
        }
    }
}
