use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::{Batch, Error, Options, Summary, csv};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// An event log that has not been read yet.
pub struct Source<'a> {
    name: String,
    bytes: Box<dyn Read + Send + 'a>,
}

impl<'a> Source<'a> {
    /// Any stream of bytes, under the name that messages should use.
    pub fn new(name: impl Into<String>, bytes: impl Read + Send + 'a) -> Self {
        Self { name: name.into(), bytes: Box::new(bytes) }
    }

    /// A file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path == "-" {
            return Ok(Self::new("standard input", io::stdin()));
        }
        let file = path.display().to_string();
        match File::open(path) {
            Ok(bytes) => Ok(Self::new(file, bytes)),
            Err(cause) => Err(Error::Io { file, cause }),
        }
    }

    /// Adds the bytes read, before decompression, to a counter that another thread may watch.
    pub fn counting(self, counter: Arc<AtomicU64>) -> Self {
        Self::new(self.name, Counted(self.bytes, counter))
    }

    /// Passes every event to `consume`, in order and one batch at a time, though not always on
    /// the calling thread. On an error, earlier batches have been consumed already.
    pub fn read(
        self,
        options: &Options,
        consume: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
    ) -> Result<Summary, Error> {
        let Self { name, mut bytes } = self;
        let mut magic = Vec::new();
        if let Err(cause) = bytes.by_ref().take(2).read_to_end(&mut magic) {
            return Err(Error::Io { file: name, cause });
        }
        let is_gzip = magic == GZIP_MAGIC;
        let bytes = io::Cursor::new(magic).chain(bytes);
        let bytes: Box<dyn Read + Send> =
            if is_gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        csv::read(&name, decoded(bytes), options, consume)
    }
}

/// A whole text file of at most `limit` bytes, such as results that a Windows shell saved as UTF-16.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let text = io::read_to_string(decoded(File::open(path)?).take(limit + 1))?;
    if text.len() as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(text)
}

fn decoded<R: Read>(bytes: R) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| _ = self.1.fetch_add(read as u64, Ordering::Relaxed))
    }
}
