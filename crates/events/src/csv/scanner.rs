//! Splits text into records and fields. A vector pass lists the bytes that may matter, and a short
//! loop walks that list.
//!
//! A quote is special only at the start of a field, so `5" nail` is plain text. A quoted field must
//! end where its field does: lenient readers let one stray quote swallow the rows that follow it.

use std::{borrow::Cow, ops::Range};

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::Fault;

/// Writes the position of every byte that is one of `wanted` to `buffer`, which only ever grows.
pub fn mark<'a, const N: usize>(
    level: Level,
    text: &[u8],
    wanted: [u8; N],
    buffer: &'a mut Vec<u32>,
) -> &'a [u32] {
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut count = 0;
    dispatch!(level, simd => for index in 0..=blocks.len() {
        let block = u8x64::load_array_ref(simd, blocks.get(index).unwrap_or(&last));
        let mut hits = block.simd_eq(wanted[0]);
        for &byte in &wanted[1..] {
            hits |= block.simd_eq(byte);
        }
        let mut hits = hits.to_bitmask();
        if buffer.len() < count + 64 {
            buffer.resize(count * 2 + 64, 0);
        }
        // Eight at a time, spare ones included, spares a branch for each.
        let slots = buffer[count..][..64].as_chunks_mut::<8>().0;
        count += hits.count_ones() as usize;
        for slots in slots {
            for slot in slots {
                *slot = index as u32 * 64 + hits.trailing_zeros();
                hits &= hits.wrapping_sub(1);
            }
            if hits == 0 {
                break;
            }
        }
    });
    &buffer[..count]
}

/// Whether the quote at `position`, which is outside any quoted field, opens one.
#[inline]
pub fn opens_field(text: &[u8], position: usize, delimiter: u8) -> bool {
    let before = text[..position].iter().rfind(|&&byte| byte != b' ');
    before.is_none_or(|&byte| byte == delimiter || byte == b'\n' || byte == b'\r')
}

/// Advances past the quote that closes a field, and returns its position. Other marks on the way
/// go to `pass`.
#[inline]
pub fn closing_quote(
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

/// A field's value, with its quotes taken off.
#[inline(always)]
pub fn unquote(field: &[u8]) -> Cow<'_, [u8]> {
    if matches!(field, [b'"' | b' ', ..]) { unquote_spaced(field) } else { Cow::Borrowed(field) }
}

fn unquote_spaced(field: &[u8]) -> Cow<'_, [u8]> {
    let spaces = field.iter().take_while(|&&byte| byte == b' ').count();
    let [b'"', rest @ ..] = &field[spaces..] else { return Cow::Borrowed(field) };
    let inner = rest.trim_ascii_end().strip_suffix(b"\"").unwrap_or(rest);
    if !inner.contains(&b'"') {
        return Cow::Borrowed(inner);
    }
    let mut skip = false;
    let once = |&byte: &u8| {
        skip = byte == b'"' && !skip;
        !skip
    };
    inner.iter().copied().filter(once).collect()
}

pub struct Scanner<'a> {
    text: &'a [u8],
    delimiter: u8,
    marks: std::slice::Iter<'a, u32>,
    /// Where the next record begins.
    pub position: usize,
    /// Line breaks passed.
    pub lines: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], delimiter: u8, buffer: &'a mut Vec<u32>) -> Self {
        let marks = mark(Level::new(), text, [delimiter, b'\n', b'\r', b'"'], buffer).iter();
        Self { text, delimiter, marks, position: 0, lines: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.text.len()
    }

    /// Passes each field of the next record to `field`, and returns how many there were.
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
        let is_break = |at: usize| {
            text[at] == b'\n' || (text[at] == b'\r' && text.get(at + 1) != Some(&b'\n'))
        };
        let closing =
            closing_quote(text, &mut self.marks, |at| self.lines += u64::from(is_break(at)));
        let fault = |problem: &str| Err(Fault { line, column, problem: problem.into() });
        match closing.map(|closing| text[closing + 1..].iter().find(|&&byte| byte != b' ')) {
            None => fault("this field's opening quote is never closed"),
            Some(Some(&next)) if next != self.delimiter && next != b'\n' && next != b'\r' => fault(
                "this field opens with a quote, but has text after the next one: \
                 a quote inside a quoted field must be doubled",
            ),
            Some(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn marks_match_a_naive_loop_at_every_simd_level() {
        for (length, alphabet) in [(0, 1), (63, 2), (64, 1), (1000, 4), (5000, 200)] {
            let text: Vec<u8> =
                random(length).take(length as usize).map(|n| (n % alphabet) as u8 + 1).collect();
            let naive =
                Vec::from_iter((0..length as u32).filter(|&at| matches!(text[at as usize], 1 | 3)));
            for level in simd_levels() {
                assert_eq!(mark(level, &text, [1, 3], &mut Vec::new()), naive, "{level:?}");
            }
        }
    }
}
