//! Cuts a stream of text into chunks of whole records.

use std::io::{self, ErrorKind, Read};

use memchr::{memchr2, memrchr2};

/// Small enough to be parsed from the cache, large enough that threads seldom meet.
const CHUNK_BYTES: usize = 512 << 10;

/// The longest record.
const MAX_RECORD_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Chunk {
    buffer: Vec<u8>,
    len: usize,
    /// Whether it is only the beginning of a record that is too long.
    overlong: bool,
}

impl Chunk {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub fn text_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.len]
    }

    /// What is wrong, if it is only the beginning of a record.
    pub fn overlong(&self) -> Option<String> {
        self.overlong.then(|| format!("the record is longer than {} MiB", MAX_RECORD_BYTES >> 20))
    }

    /// Reads until it holds `wanted` bytes, or if `is_prompt` until a line has ended, and says
    /// whether the stream may have more.
    fn fill(&mut self, stream: &mut impl Read, wanted: usize, is_prompt: bool) -> io::Result<bool> {
        self.buffer.resize(self.buffer.len().max(wanted), 0);
        let ends_a_line = |new: &[u8]| is_prompt && last_line_end(settled(new)).is_some();
        read_until_full(stream, &mut self.buffer[..wanted], &mut self.len, ends_a_line)
    }
}

/// Reads into `buffer` after its `filled` bytes, until it is full or the bytes of one read are
/// enough. Says whether the stream may have more.
pub fn read_until_full(
    stream: &mut impl Read,
    buffer: &mut [u8],
    filled: &mut usize,
    is_enough: impl Fn(&[u8]) -> bool,
) -> io::Result<bool> {
    while *filled < buffer.len() {
        match stream.read(&mut buffer[*filled..]) {
            Ok(0) => return Ok(false),
            Ok(read) => {
                *filled += read;
                if is_enough(&buffer[*filled - read..*filled]) {
                    break;
                }
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}

pub struct Chunks<R> {
    stream: R,
    has_more: bool,
    /// Whether records are handed out as they come, without waiting for a chunk's worth.
    is_prompt: bool,
    /// Read, but not yet handed out. It begins with a record.
    pending: Vec<u8>,
}

impl<R: Read> Chunks<R> {
    pub fn new(stream: R, is_prompt: bool) -> io::Result<Self> {
        let mut chunks = Self { stream, has_more: true, is_prompt, pending: Vec::new() };
        while chunks.read_ahead()? && chunks.is_just_begun(1) {}
        Ok(chunks)
    }

    /// The first text. From a prompt stream, it does not end within a line that is still coming.
    pub fn pending(&self) -> &[u8] {
        if self.is_prompt && self.has_more && self.pending.len() < CHUNK_BYTES {
            return &self.pending[..last_line_end(settled(&self.pending)).unwrap_or(0)];
        }
        &self.pending
    }

    /// Whether a prompt stream has yet to give this many lines that are not blank.
    pub fn is_just_begun(&self, lines: usize) -> bool {
        let written = self.pending().split(|byte| b"\r\n".contains(byte));
        self.is_prompt
            && written.filter(|line| !line.trim_ascii().is_empty()).nth(lines - 1).is_none()
    }

    /// Whether all that is left is white space.
    pub fn is_blank(&self) -> bool {
        !self.has_more && self.pending.trim_ascii().is_empty()
    }

    /// Doubles what is pending, unless the stream has ended or no record is that long.
    pub fn read_ahead(&mut self) -> io::Result<bool> {
        if !self.has_more || self.pending.len() >= MAX_RECORD_BYTES {
            return Ok(false);
        }
        let len = self.pending.len();
        let mut chunk = Chunk { buffer: std::mem::take(&mut self.pending), len, overlong: false };
        self.has_more = chunk.fill(&mut self.stream, len + len.max(CHUNK_BYTES), self.is_prompt)?;
        chunk.buffer.truncate(chunk.len);
        self.pending = chunk.buffer;
        Ok(true)
    }

    pub fn skip(&mut self, bytes: usize) {
        self.pending.drain(..bytes.min(self.pending.len()));
    }

    /// Fills `chunk` with the next whole records, and says whether there were any. `last_end`
    /// finds where the last whole record of a text ends.
    pub fn next(
        &mut self,
        chunk: &mut Chunk,
        mut last_end: impl FnMut(&[u8]) -> Option<usize>,
    ) -> io::Result<bool> {
        chunk.len = 0;
        chunk.fill(&mut &self.pending[..], self.pending.len(), false)?;
        self.pending.clear();
        // What is at hand may be all that a prompt stream gives for a long while.
        let mut wanted = if self.is_prompt { chunk.len } else { CHUNK_BYTES };
        while self.has_more {
            self.has_more = chunk.fill(&mut self.stream, wanted, self.is_prompt)?;
            if let Some(end) = last_end(settled(chunk.text())) {
                self.pending.extend(&chunk.text()[end..]);
                chunk.len = end;
                break;
            }
            chunk.overlong = chunk.len >= MAX_RECORD_BYTES;
            self.has_more &= !chunk.overlong;
            wanted = (2 * chunk.len).max(CHUNK_BYTES);
        }
        Ok(chunk.len > 0)
    }
}

/// Without a final CR, which may be half of a CRLF.
fn settled(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\r").unwrap_or(text)
}

/// The position after the last line break.
pub fn last_line_end(text: &[u8]) -> Option<usize> {
    memrchr2(b'\n', b'\r', text).map(|at| at + 1)
}

/// The position after the first line break, or the text's end.
pub fn first_line_end(text: &[u8]) -> usize {
    memchr2(b'\n', b'\r', text).map_or(text.len(), |at| at + 1 + usize::from(!ends_line(text, at)))
}

/// Whether this byte is the last of an LF, a CR or a CRLF.
#[inline]
pub fn ends_line(text: &[u8], at: usize) -> bool {
    text[at] == b'\n' || (text[at] == b'\r' && text.get(at + 1) != Some(&b'\n'))
}
