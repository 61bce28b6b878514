//! Writes the files that commands are asked for.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;

/// Who may read a file that did not exist before.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    /// Only its owner, since it holds users' ids.
    Owner,
    /// Whoever the umask allows.
    Usual,
}

/// A file that takes its name only when it is committed. Where the system allows, it has no name
/// until then, so nothing is left of it if the process is killed.
///
/// A file that it replaces keeps its mode, its owner and any symbolic link to it. What is not a
/// regular file, such as a pipe, is written in place.
pub struct Draft {
    path: PathBuf,
    target: Target,
}

enum Target {
    Staged(AtomicWriteFile),
    InPlace(File),
}

impl Draft {
    pub fn new(path: &Path, readers: Readers) -> Result<Self> {
        let target = Target::open(path, readers).with_context(|| unwritable(path))?;
        Ok(Self { path: path.into(), target })
    }

    /// A draft with this text, which anyone may read.
    pub fn of_text(path: &Path, text: &str) -> Result<Self> {
        let mut draft = Self::new(path, Readers::Usual)?;
        draft.write(|out| out.write_all(text.as_bytes()))?;
        Ok(draft)
    }

    pub fn write<T>(
        &mut self,
        write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<T>,
    ) -> Result<T> {
        let written = match &mut self.target {
            Target::Staged(file) => write(file),
            Target::InPlace(file) => write(file),
        };
        written.with_context(|| unwritable(&self.path))
    }

    pub fn commit(self) -> Result<()> {
        match self.target {
            Target::Staged(file) => file.commit().with_context(|| unwritable(&self.path)),
            Target::InPlace(_) => Ok(()),
        }
    }
}

impl Target {
    fn open(path: &Path, readers: Readers) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return File::options().write(true).open(path).map(Self::InPlace);
        }
        let mut options = AtomicWriteFile::options();
        #[cfg(unix)]
        if readers == Readers::Owner {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        options.open(path.canonicalize().as_deref().unwrap_or(path)).map(Self::Staged)
    }
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
