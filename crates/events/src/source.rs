//! Where bytes come from: files, folders, archives and streams.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::{
    Batch, Error, Options, Summary,
    columns::Columns,
    folder, format,
    relay::Frame,
    shared_file::SharedFile,
    zip::{self, ArchiveFile, Member},
};

/// A file or stream of events that has not been read yet.
pub struct Source<'a> {
    pub(crate) name: String,
    pub(crate) bytes: Bytes<'a>,
    pub(crate) progress: Progress,
    pub(crate) frame: Option<Frame>,
    pub(crate) is_excerpt: bool,
    /// Whether its log has other sources.
    pub(crate) is_one_of_many: bool,
    /// The keys and values of the `key=value` folders that it is in.
    pub(crate) folders: Vec<(String, String)>,
}

pub enum Bytes<'a> {
    /// A regular file, which can be read more than once, and its size.
    File(PathBuf, u64),
    /// A file in a zip archive, which can be read more than once too.
    Member(Member),
    Stream(Box<dyn Read + Send + 'a>),
}

impl<'a> Source<'a> {
    /// Any stream of bytes, under the name that messages should use.
    pub fn new(name: impl Into<String>, bytes: impl Read + Send + 'a) -> Self {
        Self::of(name.into(), Bytes::Stream(Box::new(bytes)))
    }

    fn of(name: String, bytes: Bytes<'a>) -> Self {
        Self {
            name,
            bytes,
            progress: Progress::default(),
            frame: None,
            is_excerpt: false,
            is_one_of_many: false,
            folders: Vec::new(),
        }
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
        Ok(Self { folders: folder::partitions(path), ..Self::of(name, bytes) })
    }

    /// The same as [`open`](Self::open), but a folder or a zip file gives all the files in it, in
    /// order of name. Other programs' notes are passed over: manifests, and names that begin with
    /// `.`, `_` or `~$`.
    pub fn open_all(path: &Path) -> Result<Vec<Self>, Error> {
        let paths = if path != "-" && path.is_dir() {
            folder::list(path).map_err(|cause| Error::io(&path.display().to_string(), cause))?
        } else {
            vec![path.into()]
        };
        let mut sources = Vec::new();
        for path in paths {
            let source = Self::open(&path)?;
            match source.bytes {
                // Looking into a stream would wait for its first bytes.
                Bytes::Stream(_) => sources.push(source),
                _ => sources.extend(source.unpack()?),
            }
        }
        Ok(sources)
    }

    /// The files in it if it is a zip archive, and otherwise itself.
    pub(crate) fn unpack(mut self) -> Result<Vec<Self>, Error> {
        let members = self.members().map_err(|cause| Error::io(&self.name, cause))?;
        let Some(members) = members else { return Ok(vec![self]) };
        let source = |member: Member| {
            let name = format!("{}/{}", self.name, member.path.escape_debug());
            let inner_folders = folder::partitions(Path::new(&member.path));
            Self {
                progress: self.progress.clone(),
                folders: [self.folders.clone(), inner_folders].concat(),
                ..Self::of(name, Bytes::Member(member))
            }
        };
        Ok(members.into_iter().map(source).collect())
    }

    fn members(&mut self) -> io::Result<Option<Vec<Member>>> {
        match &mut self.bytes {
            Bytes::Member(_) => Ok(None),
            Bytes::File(path, _) => {
                let (magic, _) = format::peek(Box::new(File::open(&path)?))?;
                if !magic.starts_with(zip::MAGIC) {
                    return Ok(None);
                }
                zip::members(ArchiveFile::Named { path: path.clone(), opened: None })
            }
            Bytes::Stream(stream) => {
                let magic;
                (magic, *stream) = format::peek(std::mem::replace(stream, Box::new(io::empty())))?;
                if !magic.starts_with(zip::MAGIC) {
                    return Ok(None);
                }
                // An archive lists its files at its end.
                let copy = format::spooled(|copy| io::copy(stream, copy).map(drop))?;
                let copy = SharedFile::new(copy)?;
                *stream = Box::new(copy.clone());
                zip::members(ArchiveFile::Temporary(copy))
            }
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its size in bytes, unless it is a stream.
    pub fn size(&self) -> Option<u64> {
        match &self.bytes {
            Bytes::File(_, size) | Bytes::Member(Member { size, .. }) => Some(*size),
            Bytes::Stream(_) => None,
        }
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
        let options = Options { skip_bad_rows: true, ..options.clone() };
        let mut has_all = None;
        let scanned = format::scan(self.again()?, &options, &mut |rows| {
            has_all = Some(rows.layout.columns_so_far().awaited.is_empty());
            Ok(false)
        });
        has_all.or(match scanned {
            Ok(columns) => columns.map(|columns| columns.awaited.is_empty()),
            Err(error) => matches!(error, Error::Columns { .. }).then_some(false),
        })
    }

    /// The columns that it would be read by, if it can be looked into and has some that fit.
    pub(crate) fn preview(&self, options: &Options) -> Option<Columns> {
        format::find_columns(self.again()?, options).ok()?
    }

    /// A second way into the same bytes, unless it is a stream.
    pub(crate) fn again(&self) -> Option<Source<'static>> {
        let bytes = match &self.bytes {
            Bytes::File(path, size) => Bytes::File(path.clone(), *size),
            Bytes::Member(member) => Bytes::Member(member.clone()),
            Bytes::Stream(_) => return None,
        };
        Some(Source {
            is_one_of_many: self.is_one_of_many,
            folders: self.folders.clone(),
            ..Source::of(self.name.clone(), bytes)
        })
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
