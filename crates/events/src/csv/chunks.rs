//! Cuts a stream between records, never inside a quoted field.

use std::io::{self, ErrorKind, Read};

use fearless_simd::Level;
use memchr::{memchr, memrchr2};

use super::scanner::{closing_quote, mark, opens_field};

/// Small enough to be parsed from the cache, large enough that threads seldom meet.
const CHUNK_BYTES: usize = 512 << 10;

/// The longest record.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Chunk {
    buffer: Vec<u8>,
    len: usize,
    /// Whether it is only the beginning of a record that is too long.
    pub overlong: bool,
}

impl Chunk {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// Reads until it holds `wanted` bytes, and says whether the stream had that many.
    fn fill(&mut self, stream: &mut impl Read, wanted: usize) -> io::Result<bool> {
        self.buffer.resize(self.buffer.len().max(wanted), 0);
        while self.len < wanted {
            match stream.read(&mut self.buffer[self.len..wanted]) {
                Ok(0) => return Ok(false),
                Ok(read) => self.len += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

pub struct Chunks<R> {
    stream: R,
    has_more: bool,
    /// Read, but not yet handed out. It begins with a record.
    pending: Vec<u8>,
    marks: Vec<u32>,
}

impl<R: Read> Chunks<R> {
    pub fn new(mut stream: R) -> io::Result<Self> {
        let mut pending = Vec::new();
        let read = stream.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut pending)?;
        Ok(Self { stream, has_more: read == CHUNK_BYTES, pending, marks: Vec::new() })
    }

    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    pub fn skip(&mut self, bytes: usize) {
        self.pending.drain(..bytes.min(self.pending.len()));
    }

    /// Fills `chunk` with the next whole records, and says whether there were any.
    pub fn next(&mut self, delimiter: u8, chunk: &mut Chunk) -> io::Result<bool> {
        chunk.len = 0;
        chunk.fill(&mut &self.pending[..], self.pending.len())?;
        self.pending.clear();
        let mut wanted = CHUNK_BYTES;
        while self.has_more {
            self.has_more = chunk.fill(&mut self.stream, wanted)?;
            if let Some(end) = last_record_end(chunk.text(), delimiter, &mut self.marks) {
                self.pending.extend(&chunk.text()[end..]);
                chunk.len = end;
                break;
            }
            chunk.overlong = chunk.len >= MAX_RECORD_BYTES;
            self.has_more &= !chunk.overlong;
            wanted *= 2;
        }
        Ok(chunk.len > 0)
    }
}

/// The position after the last line break that is outside quotes.
fn last_record_end(text: &[u8], delimiter: u8, marks: &mut Vec<u32>) -> Option<usize> {
    // A final CR may be half of a CRLF.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let (mut unquoted, mut start) = (Vec::new(), Some(0));
    if memchr(b'"', text).is_some() {
        let mut quotes = mark(Level::new(), text, [b'"'], marks).iter();
        while let (Some(from), Some(&quote)) = (start, quotes.next()) {
            if opens_field(text, quote as usize, delimiter) {
                unquoted.push(from..quote as usize);
                start = closing_quote(text, &mut quotes, |_| {});
            }
        }
    }
    unquoted.extend(start.map(|start| start..text.len()));
    unquoted
        .into_iter()
        .rev()
        .find_map(|range| Some(range.start + memrchr2(b'\n', b'\r', &text[range])? + 1))
}
