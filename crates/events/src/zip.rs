//! Zip archives, which are read as folders are. A workbook is a zip too, and is left whole.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Component, Path, PathBuf},
};

use zip::ZipArchive;

use crate::{folder, shared_file::SharedFile};

pub const MAGIC: &[u8] = b"PK\x03\x04";

/// A file in an archive.
#[derive(Clone)]
pub struct Member {
    archive: ZipArchive<ArchiveFile>,
    index: usize,
    /// Its path inside the archive.
    pub path: String,
    /// Its size once unpacked.
    pub size: u64,
}

impl Member {
    /// Its bytes. The stream fails at its end if they do not match their checksum.
    pub fn open(&mut self) -> io::Result<impl Read + Send> {
        self.archive.by_index(self.index).map_err(|cause| {
            io::Error::other(format!("{cause}: unpack the archive, and give the folder"))
        })
    }
}

/// The data files of an archive in order of name, or `None` if it is a workbook.
pub fn members(file: ArchiveFile) -> io::Result<Option<Vec<Member>>> {
    let archive = ZipArchive::new(file).map_err(|cause| {
        let problem = "it is not a whole zip archive or xlsx workbook";
        io::Error::other(format!("{problem} ({cause}): is it cut short?"))
    })?;
    let has = |name| archive.index_for_name(name).is_some();
    if has("[Content_Types].xml") || has("xl/workbook.xml") {
        return Ok(None);
    }
    if has("mimetype") && has("content.xml") {
        return Err(io::Error::other("it is an OpenDocument file: save it as .xlsx or as CSV"));
    }
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        // Some Windows programs write backslashes.
        let path = entry.name()?.replace('\\', "/");
        if is_data(Path::new(&path)).map_err(io::Error::other)? && !path.ends_with('/') {
            members.push(Member { archive: archive.clone(), index, path, size: entry.size() });
        }
    }
    if members.is_empty() {
        return Err(io::Error::other("the archive holds no files"));
    }
    members.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Some(members))
}

fn is_data(path: &Path) -> Result<bool, String> {
    for component in path.components() {
        if let Component::Normal(name) = component
            && !folder::is_data(name)?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// An archive's bytes. A clone opens the file only when it is read, so a log may have more archives
/// than a process may have open files.
pub enum ArchiveFile {
    Named {
        path: PathBuf,
        opened: Option<SharedFile>,
    },
    /// A copy of a stream, which has no name to be opened by.
    Temporary(SharedFile),
}

impl ArchiveFile {
    fn file(&mut self) -> io::Result<&mut SharedFile> {
        match self {
            Self::Temporary(file) | Self::Named { opened: Some(file), .. } => Ok(file),
            Self::Named { path, opened } => Ok(opened.insert(SharedFile::new(File::open(path)?)?)),
        }
    }
}

impl Clone for ArchiveFile {
    fn clone(&self) -> Self {
        match self {
            Self::Named { path, .. } => Self::Named { path: path.clone(), opened: None },
            Self::Temporary(file) => Self::Temporary(file.clone()),
        }
    }
}

impl Read for ArchiveFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file()?.read(buffer)
    }
}

impl Seek for ArchiveFile {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.file()?.seek(target)
    }
}
