#![doc = include_str!("../README.md")]

mod journal;
mod size;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cohortkit_core::{Cohort, Error, Result};
use cohortkit_durable::{DurableStore, Encoded, Journal, Name, Partition, Space, Structure, Swap};
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase,
    ReadableTable, Table, TableDefinition, TableError, WriteTransaction,
};

type Key = (&'static str, u64);
const VALUES: TableDefinition<Key, &[u8]> = TableDefinition::new("cohortkit");

/// A query reads each value once, so the cache need only hold the tree above them.
const CACHE_BYTES: usize = 16 << 20;

/// A [`Space`] in one file.
pub struct File {
    path: PathBuf,
    /// What has been written since the last commit. It is rolled back when dropped, which must
    /// come before the database is.
    transaction: Mutex<Option<WriteTransaction>>,
    database: Handle,
}

enum Handle {
    Writable(Database),
    ReadOnly(ReadOnlyDatabase),
}

impl File {
    /// The ids in a chunk of an exact set. A full chunk of bits just fits redb's page of 64 KiB.
    pub const CHUNK_IDS: u64 = 7 << 16;

    /// How exact sets are cut up.
    pub const RANGES: Partition = Partition::Ranges(Self::CHUNK_IDS);

    /// Opens a file to read and write, creating it if need be.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(path.as_ref(), builder().create(&path).map(Handle::Writable))
    }

    /// Opens a file to read. It is written to only if a writer was killed, to tidy up after it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let database = match builder().open_read_only(&path) {
            Err(DatabaseError::RepairAborted) => builder().open(&path).map(Handle::Writable),
            opened => opened.map(Handle::ReadOnly),
        };
        Self::new(path.as_ref(), database)
    }

    /// Its store of an exact structure, which is created if the file has none. For a sketch, see
    /// [`Encoded::store`].
    pub fn exact<C: Cohort + Default>(self) -> Result<DurableStore> {
        let structure = Structure::named(C::CAPABILITIES.backend);
        Encoded::store(Arc::new(self), structure, Self::RANGES, || Ok(C::default()))
    }

    /// Replaces a file by a copy of what it holds now, since what was overwritten or deleted may be
    /// left in its free space. Fails, changing nothing, if any process has it open.
    pub fn scrub(path: impl AsRef<Path>) -> Result<()> {
        let copy = || -> Result<(), redb::Error> {
            let path = path.as_ref().canonicalize()?;
            let old = Database::open(&path)?;
            let fresh = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            fresh.as_file().set_permissions(path.metadata()?.permissions())?;
            let new = builder().create(fresh.path())?;
            let transaction = new.begin_write()?;
            let mut table = transaction.open_table(VALUES)?;
            for entry in old.begin_read()?.open_table(VALUES)?.iter()? {
                let (name, value) = entry?;
                table.insert(name.value(), value.value())?;
            }
            drop(table);
            transaction.commit()?;
            drop(new);
            Ok(fresh.persist(&path).map(drop).map_err(|failure| failure.error)?)
        };
        copy().map_err(|cause| {
            Error::Storage(format!("cannot rewrite {}: {cause}", path.as_ref().display()))
        })
    }

    fn new(path: &Path, database: Result<Handle, DatabaseError>) -> Result<Self> {
        let unopened =
            |cause| Error::Storage(format!("cannot open the store {}: {cause}", path.display()));
        Ok(Self {
            path: path.into(),
            transaction: Mutex::default(),
            database: database.map_err(unopened)?,
        })
    }

    fn error(&self, cause: impl Display) -> Error {
        Error::Storage(format!("{}: {cause}", self.describe()))
    }

    fn transaction(&self) -> MutexGuard<'_, Option<WriteTransaction>> {
        self.transaction.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn committed(&self) -> &dyn ReadableDatabase {
        match &self.database {
            Handle::Writable(database) => database,
            Handle::ReadOnly(database) => database,
        }
    }

    fn read(&self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>, redb::Error> {
        if let Some(transaction) = &*self.transaction() {
            return values(&transaction.open_table(VALUES)?, names);
        }
        match self.committed().begin_read()?.open_table(VALUES) {
            Err(TableError::TableDoesNotExist(_)) => Ok(vec![None; names.len()]),
            table => values(&table?, names),
        }
    }

    /// Does something with each item, in the open transaction.
    fn write<I, T>(
        &self,
        items: &[I],
        write: impl Fn(&mut Table<Key, &[u8]>, &I) -> redb::Result<T>,
    ) -> Result<Vec<T>> {
        let database = match &self.database {
            _ if items.is_empty() => return Ok(Vec::new()),
            Handle::Writable(database) => database,
            Handle::ReadOnly(_) => return Err(self.error("it was opened only for reading")),
        };
        let write_all = || -> Result<_, redb::Error> {
            let mut open = self.transaction();
            let transaction = open.take().map_or_else(|| database.begin_write(), Ok)?;
            let mut table = open.insert(transaction).open_table(VALUES)?;
            Ok(items.iter().map(|item| write(&mut table, item)).collect::<Result<_, _>>()?)
        };
        write_all().map_err(|cause| self.error(cause))
    }
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::MultiWriter);
    builder
}

fn values(
    table: &impl ReadableTable<Key, &'static [u8]>,
    names: &[Name],
) -> Result<Vec<Option<Vec<u8>>>, redb::Error> {
    let value =
        |name: &Name| Ok(table.get((name.path, name.part))?.map(|value| value.value().into()));
    names.iter().map(value).collect()
}

impl Space for File {
    fn describe(&self) -> String {
        self.path.display().to_string()
    }

    fn get(&self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>> {
        self.read(names).map_err(|cause| self.error(cause))
    }

    fn swap(&self, swaps: &[Swap]) -> Result<Vec<bool>> {
        self.write(swaps, |table, Swap { name, seen, value }| {
            let old = table.get((name.path, name.part))?;
            let is_unchanged = Swap::checksum(old.as_ref().map(|old| old.value())) == seen;
            drop(old);
            if is_unchanged {
                table.insert((name.path, name.part), &value[..])?;
            }
            Ok(is_unchanged)
        })
    }

    fn delete(&self, names: &[Name]) -> Result<()> {
        self.write(names, |table, name| table.remove((name.path, name.part)).map(drop)).map(drop)
    }

    fn is_empty(&self) -> Result<bool> {
        let tables = || Ok::<_, redb::Error>(self.committed().begin_read()?.list_tables()?.count());
        Ok(tables().map_err(|cause| self.error(cause))? == 0)
    }

    fn journal(&self) -> Option<&dyn Journal> {
        Some(self)
    }

    fn commit(&self) -> Result<()> {
        let transaction = self.transaction().take();
        transaction.map_or(Ok(()), WriteTransaction::commit).map_err(|cause| self.error(cause))
    }
}
