#![doc = include_str!("../README.md")]

mod database;
mod journal;
mod rewrite;
mod size;

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cohortkit_core::{Cohort, Error, Result};
use cohortkit_durable::{DurableStore, Encoded, Journal, Name, Partition, Space, Structure, Swap};
use database::{Access, Failure, Opened, values};
use redb::{ReadTransaction, ReadableTable, Table, TableDefinition, WriteTransaction};

type Key = (&'static str, u64);
const VALUES: TableDefinition<Key, &[u8]> = TableDefinition::new("cohortkit");

/// A [`Space`] in one file, or in memory.
///
/// It carries on when the file is [scrubbed](Self::scrub). If the file is deleted, or another is
/// moved over it, every call fails, and the path must be opened again.
pub struct File {
    name: String,
    /// What has been written since the last commit. It is rolled back when dropped, which must
    /// come before the database is.
    transaction: Mutex<Option<WriteTransaction>>,
    /// What reads see, once it has been frozen.
    snapshot: Mutex<Option<ReadTransaction>>,
    opened: Mutex<Arc<Opened>>,
}

impl File {
    /// The ids in a chunk of an exact set. A full chunk of bits just fits redb's page of 64 KiB.
    pub const CHUNK_IDS: u64 = 7 << 16;

    /// How exact sets are cut up.
    pub const RANGES: Partition = Partition::Ranges(Self::CHUNK_IDS);

    /// Opens a file to read and write. If there is none, it makes one that only its owner can read.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::at(path.as_ref(), Access::Create)
    }

    /// Opens a file to read. It is written to only if a writer was killed, to tidy up after it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::at(path.as_ref(), Access::Read)
    }

    /// An empty space that lasts until it and every handle [shared](Self::share) from it are dropped.
    pub fn in_memory() -> Result<Self> {
        Self::new("memory".into(), Opened::in_memory())
    }

    /// Another handle to the same data. Like another process, it sees only what has been committed,
    /// and its writes wait for this one's commit.
    pub fn share(&self) -> Self {
        let opened = lock(&self.opened).clone();
        Self::of(self.name.clone(), opened)
    }

    /// Its store of an exact structure, which is created if the file has none. For a sketch, see
    /// [`Encoded::store`].
    pub fn exact<C: Cohort + Default>(self) -> Result<DurableStore> {
        let structure = Structure::named(C::CAPABILITIES.backend);
        Encoded::store(Arc::new(self), structure, Self::RANGES, || Ok(C::default()))
    }

    fn at(path: &Path, access: Access) -> Result<Self> {
        Self::new(path.display().to_string(), guarded(|| Opened::at(path, access)))
    }

    fn new(name: String, opened: Result<Opened, Failure>) -> Result<Self> {
        let opened = opened
            .map_err(|cause| Error::Storage(format!("cannot open the store {name}: {cause}")))?;
        Ok(Self::of(name, Arc::new(opened)))
    }

    fn of(name: String, opened: Arc<Opened>) -> Self {
        Self {
            name,
            transaction: Mutex::default(),
            snapshot: Mutex::default(),
            opened: opened.into(),
        }
    }

    /// Does some work on the database, and names the store in any error.
    fn attempt<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T> {
        guarded(work).map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: impl Display) -> Error {
        Error::Storage(format!("{}: {cause}", self.name))
    }

    /// The database that is at the path now. Fails unless it continues the one that was opened.
    fn current(&self) -> Result<Arc<Opened>, Failure> {
        let mut opened = lock(&self.opened);
        if let Some(successor) = opened.successor()? {
            *opened = Arc::new(successor);
        }
        Ok(opened.clone())
    }

    /// Waits for the writer's lock on the file that is at the path once the lock is granted.
    fn begin_write(&self) -> Result<WriteTransaction, Failure> {
        loop {
            let opened = self.current()?;
            let transaction = opened.begin_write()?;
            if opened.is_in_place()? {
                return Ok(transaction);
            }
        }
    }

    /// Does something with each item, in the open transaction.
    fn write<I, T>(
        &self,
        items: &[I],
        write: impl Fn(&mut Table<Key, &[u8]>, &I) -> redb::Result<T>,
    ) -> Result<Vec<T>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        self.attempt(|| {
            let mut open = lock(&self.transaction);
            let transaction = open.take().map_or_else(|| self.begin_write(), Ok)?;
            let mut table = open.insert(transaction).open_table(VALUES)?;
            Ok(items.iter().map(|item| write(&mut table, item)).collect::<Result<_, _>>()?)
        })
    }
}

/// redb trusts a file's pages, and panics on some damage to them.
fn guarded<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("the file is damaged".into()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Space for File {
    fn describe(&self) -> String {
        self.name.clone()
    }

    fn get(&self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>> {
        self.attempt(|| {
            if let Some(transaction) = &*lock(&self.transaction) {
                return values(&transaction.open_table(VALUES)?, names);
            }
            if let Some(snapshot) = &*lock(&self.snapshot) {
                return values(&snapshot.open_table(VALUES)?, names);
            }
            self.current()?.get(names)
        })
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
        self.attempt(|| Ok(self.current()?.begin_read()?.list_tables()?.count() == 0))
    }

    fn freeze(&self) -> Result<()> {
        *lock(&self.snapshot) = Some(self.attempt(|| self.current()?.begin_read())?);
        Ok(())
    }

    fn is_locked(&self) -> bool {
        lock(&self.transaction).is_some()
    }

    fn journal(&self) -> Option<&dyn Journal> {
        Some(self)
    }

    fn commit(&self) -> Result<()> {
        self.attempt(|| {
            let transaction = lock(&self.transaction).take();
            transaction.map_or(Ok(()), WriteTransaction::commit)?;
            // If the file has been replaced meanwhile, the commit went where nobody will look.
            self.current().map(drop)
        })
    }
}
