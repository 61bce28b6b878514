//! An open redb database, and whether it is still the file at its path.

use std::{
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    path::{Path, PathBuf},
};

use cohortkit_durable::Name;
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadTransaction,
    ReadableDatabase, ReadableTable, TableError, WriteTransaction,
    backends::{FileBackend, InMemoryBackend},
};

use crate::{Key, VALUES};

/// Why the database could not be used. The caller adds the store's name.
pub type Failure = Box<dyn std::error::Error>;

/// A query reads each value once, so the cache need only hold the tree above them.
const CACHE_BYTES: usize = 16 << 20;

/// Holds a fingerprint of each file that this one has been rewritten from, the oldest first.
pub const ANCESTRY: Name = Name { path: "ancestry", part: 0 };

const REPLACED: &str = "the file has been deleted or replaced since it was opened";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Writes, to a file that is made if there is none.
    Create,
}

enum Handle {
    Writable(Database),
    ReadOnly(ReadOnlyDatabase),
}

pub struct Opened {
    database: Handle,
    /// `None` for a database with no path, which nothing can replace.
    origin: Option<Origin>,
}

struct Origin {
    path: PathBuf,
    access: Access,
    file: same_file::Handle,
}

impl Opened {
    pub fn at(path: &Path, access: Access) -> Result<Self, Failure> {
        let mut options = fs::OpenOptions::new();
        options.read(true).write(access != Access::Read).create(access == Access::Create);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.open(path)?;

        let backend = FileBackend::new(file.try_clone()?);
        let database = match access {
            Access::Read => match builder().open_read_only_with_backend(backend) {
                Err(DatabaseError::RepairAborted) => return Self::at(path, Access::Write),
                opened => Handle::ReadOnly(opened?),
            },
            Access::Write | Access::Create => {
                Handle::Writable(builder().create_with_backend(backend)?)
            }
        };
        let origin = Origin {
            path: std::path::absolute(path)?,
            access: if access == Access::Read { Access::Read } else { Access::Write },
            file: same_file::Handle::from_file(file)?,
        };
        Ok(Self { database, origin: Some(origin) })
    }

    /// A new database in an empty file that has no path.
    pub fn unnamed(file: fs::File) -> Result<Self, Failure> {
        let database = builder().create_with_backend(FileBackend::new(file))?;
        Ok(Self { database: Handle::Writable(database), origin: None })
    }

    pub fn in_memory() -> Result<Self, Failure> {
        let backend = InMemoryBackend::new();
        let database = Builder::new().set_cache_size(CACHE_BYTES).create_with_backend(backend)?;
        Ok(Self { database: Handle::Writable(database), origin: None })
    }

    pub fn into_writable(self) -> Option<Database> {
        match self.database {
            Handle::Writable(database) => Some(database),
            Handle::ReadOnly(_) => None,
        }
    }

    pub fn begin_read(&self) -> Result<ReadTransaction, Failure> {
        Ok(match &self.database {
            Handle::Writable(database) => database.begin_read()?,
            Handle::ReadOnly(database) => database.begin_read()?,
        })
    }

    pub fn begin_write(&self) -> Result<WriteTransaction, Failure> {
        match &self.database {
            Handle::Writable(database) => Ok(database.begin_write()?),
            Handle::ReadOnly(_) => Err("it was opened only for reading".into()),
        }
    }

    /// Each value as of the last commit.
    pub fn get(&self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>, Failure> {
        match self.begin_read()?.open_table(VALUES) {
            Err(TableError::TableDoesNotExist(_)) => Ok(vec![None; names.len()]),
            table => values(&table?, names),
        }
    }

    /// Whether its path still leads to it. Fails if the path leads nowhere.
    pub fn is_in_place(&self) -> Result<bool, Failure> {
        let Some(origin) = &self.origin else { return Ok(true) };
        match same_file::Handle::from_path(&origin.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(REPLACED.into()),
            found => Ok(found? == origin.file),
        }
    }

    /// The rewritten file that has taken its place, if one has. Fails if any other file has: a
    /// backup may give to new users the indexes that a caller holds for others.
    pub fn successor(&self) -> Result<Option<Self>, Failure> {
        match &self.origin {
            Some(origin) if !self.is_in_place()? => {
                let found = Self::at(&origin.path, origin.access)?;
                if !found.ancestry()?.starts_with(&self.ancestry_of_rewrite()?) {
                    return Err(REPLACED.into());
                }
                Ok(Some(found))
            }
            _ => Ok(None),
        }
    }

    /// The [`ANCESTRY`] of a file that is rewritten from this one. No other file can have this one's
    /// inode while it is open, so a copy that is rewritten elsewhere gets a different ancestry.
    pub fn ancestry_of_rewrite(&self) -> Result<Vec<u8>, Failure> {
        let file = self.origin.as_ref().map(|origin| &origin.file);
        let fingerprint = BuildHasherDefault::<DefaultHasher>::new().hash_one(file);
        let mut ancestry = self.ancestry()?;
        ancestry.extend(fingerprint.to_le_bytes());
        Ok(ancestry)
    }

    fn ancestry(&self) -> Result<Vec<u8>, Failure> {
        Ok(self.get(&[ANCESTRY])?.pop().flatten().unwrap_or_default())
    }
}

pub fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::MultiWriter);
    builder
}

pub fn values(
    table: &impl ReadableTable<Key, &'static [u8]>,
    names: &[Name],
) -> Result<Vec<Option<Vec<u8>>>, Failure> {
    let value =
        |name: &Name| Ok(table.get((name.path, name.part))?.map(|value| value.value().into()));
    names.iter().map(value).collect()
}
