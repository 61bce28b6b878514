//! Inflates gzip with `sirocco`, which measured three times as fast as `zlib-rs` on event logs.
//!
//! `flate2` can use `sirocco` too, but only if no crate in the program asks it for another backend,
//! and the workbook reader does.

use std::io::{self, BufRead, BufReader, Read};

use sirocco::{Format, inflate};

/// The compressed bytes that are read at a time.
const BUFFER_BYTES: usize = 128 << 10;

/// The content of a gzip stream. Files that were joined with `cat` are its members, and are read
/// in turn. Reading fails on a member that is cut short or does not match its checksum.
pub struct GzipReader<R> {
    /// The member that is being read, or `None` after the last.
    member: Option<inflate::Reader<BufReader<R>>>,
}

impl<R: Read> GzipReader<R> {
    pub fn new(compressed: R) -> Self {
        let compressed = BufReader::with_capacity(BUFFER_BYTES, compressed);
        Self { member: Some(inflate::Reader::new(Format::Gzip, compressed)) }
    }
}

impl<R: Read> Read for GzipReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let read = member.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let has_more = !member.get_mut().fill_buf()?.is_empty();
            let rest = self.member.take().filter(|_| has_more).map(inflate::Reader::into_inner);
            self.member = rest.map(|rest| inflate::Reader::new(Format::Gzip, rest));
        }
        Ok(0)
    }
}
