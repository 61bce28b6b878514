//! Where bytes come from: files, folders and streams.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use walkdir::WalkDir;

use crate::{Batch, Error, Options, Summary, format, relay::Frame};

/// A file or stream of events that has not been read yet.
pub struct Source<'a> {
    pub(crate) name: String,
    pub(crate) bytes: Bytes<'a>,
    pub(crate) progress: Progress,
    pub(crate) frame: Option<Frame>,
    pub(crate) is_excerpt: bool,
}

pub enum Bytes<'a> {
    /// A regular file, which can be read more than once, and its size.
    File(PathBuf, u64),
    Stream(Box<dyn Read + Send + 'a>),
}

impl<'a> Source<'a> {
    /// Any stream of bytes, under the name that messages should use.
    pub fn new(name: impl Into<String>, bytes: impl Read + Send + 'a) -> Self {
        Self::of(name.into(), Bytes::Stream(Box::new(bytes)))
    }

    fn of(name: String, bytes: Bytes<'a>) -> Self {
        Self { name, bytes, progress: Progress::default(), frame: None, is_excerpt: false }
    }

    /// A file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path == "-" {
            return Ok(Self::new("standard input", io::stdin()));
        }
        let name = path.display().to_string();
        let metadata = path.metadata().map_err(|cause| Error::io(&name, cause))?;
        let bytes = if metadata.is_file() {
            Bytes::File(path.into(), metadata.len())
        } else {
            Bytes::Stream(Box::new(File::open(path).map_err(|cause| Error::io(&name, cause))?))
        };
        Ok(Self::of(name, bytes))
    }

    /// The same as [`open`](Self::open), but a folder gives all the files under it, in order of
    /// name. Names that begin with `.`, `_` or `~$` are passed over: they are other programs' notes.
    pub fn open_all(path: &Path) -> Result<Vec<Self>, Error> {
        if path == "-" || !path.is_dir() {
            return Ok(vec![Self::open(path)?]);
        }
        let failed =
            |cause: &dyn ToString| Error::io(&path.display().to_string(), cause.to_string());
        let is_data = |entry: &walkdir::DirEntry| {
            !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..] | [b'~', b'$', ..])
        };
        let entries = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name();
        let mut sources = Vec::new();
        for entry in entries.into_iter().filter_entry(is_data) {
            let entry = entry.map_err(|cause| failed(&cause))?;
            if entry.file_type().is_file() {
                sources.push(Self::open(entry.path())?);
            }
        }
        if sources.is_empty() { Err(failed(&"the folder holds no files")) } else { Ok(sources) }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its size in bytes, unless it is a stream.
    pub fn size(&self) -> Option<u64> {
        if let Bytes::File(_, size) = self.bytes { Some(size) } else { None }
    }

    /// Adds the bytes read, before decompression, to a counter that another thread may watch.
    pub fn counting(self, counter: Arc<AtomicU64>) -> Self {
        Self { progress: Progress(counter), ..self }
    }

    /// Takes it as a few records of a longer log, so a JSON field that none of them has is blank.
    pub fn excerpt(self) -> Self {
        Self { is_excerpt: true, ..self }
    }

    /// The same as [`read`](crate::read), for a log that has only this source.
    pub fn read(
        self,
        options: &Options,
        consume: impl FnMut(&Batch) -> cohortkit_core::Result<()> + Send,
    ) -> Result<Summary, Error> {
        crate::read(vec![self], options, consume)
    }

    /// Whether its first rows have the columns that `options` asks for. A stream cannot be looked
    /// into, and nor can a file that is empty or cannot be read.
    pub fn has_columns(&self, options: &Options) -> Option<bool> {
        let (options, mut has_all) = (Options { skip_bad_rows: true, ..options.clone() }, None);
        let scanned = format::scan(self.again()?, &options, &mut |rows| {
            has_all = Some(rows.layout.columns.awaited.is_empty());
            Ok(false)
        });
        has_all.or(match scanned {
            Ok(columns) => columns.map(|columns| columns.awaited.is_empty()),
            Err(error) => matches!(error, Error::Columns { .. }).then_some(false),
        })
    }

    /// A second way into the same bytes, unless it is a stream.
    pub(crate) fn again(&self) -> Option<Source<'static>> {
        let Bytes::File(path, size) = &self.bytes else { return None };
        Some(Source::of(self.name.clone(), Bytes::File(path.clone(), *size)))
    }
}

#[derive(Clone, Default)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn watch<R: Read>(&self, bytes: R) -> Watched<R> {
        Watched(bytes, self.clone())
    }
}

pub struct Watched<R>(R, Progress);

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.add(read as u64))
    }
}

impl<R: Seek> Seek for Watched<R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.0.seek(position)
    }
}
