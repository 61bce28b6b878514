//! A file's size. redb doubles a file whenever it is full, so an untrimmed one may be half empty.

use std::{path::Path, sync::Arc};

use cohortkit_core::{Error, Result};
use redb::{CompactionError, CompactionMode, Database};

use crate::{
    File,
    database::{Opened, builder},
};

impl File {
    /// Shrinks a file to the pages that it uses. It does nothing while another process is in the
    /// middle of a transaction, and holds back those that begin meanwhile.
    pub fn trim(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let trim_file = || trim(&mut builder().open(path)?);
        trim_file()
            .map_err(|cause| Error::Storage(format!("cannot trim {}: {cause}", path.display())))
    }

    /// The size that a file has once `fill` has written to it and it is [trimmed](Self::trim).
    ///
    /// The file is in the system's temporary folder, has no name, and is gone afterwards. `fill`
    /// must not keep it.
    pub fn temporary_bytes(fill: impl FnOnce(Arc<Self>) -> Result<()>) -> Result<u64> {
        let folder = std::env::temp_dir();
        let failed = |cause: redb::Error| {
            Error::Storage(format!("cannot try a store in {}: {cause}", folder.display()))
        };
        let handle = tempfile::tempfile().map_err(|cause| failed(cause.into()))?;
        let copy = handle.try_clone().map_err(|cause| failed(cause.into()))?;
        let file = Arc::new(Self::new(folder.display().to_string(), Opened::unnamed(copy))?);
        fill(file.clone())?;

        if let Some(mut database) = Arc::into_inner(file).and_then(Self::into_database) {
            trim(&mut database).map_err(failed)?;
        }
        Ok(handle.metadata().map_err(|cause| failed(cause.into()))?.len())
    }

    /// Rolls back what is not committed, and returns the database unless it is shared.
    fn into_database(self) -> Option<Database> {
        drop(self.transaction);
        drop(self.snapshot);
        Arc::into_inner(self.opened.into_inner().ok()?)?.into_writable()
    }
}

fn trim(database: &mut Database) -> Result<(), redb::Error> {
    match database.compact(CompactionMode::Maximum) {
        Ok(_) | Err(CompactionError::TransactionInProgress) => Ok(()),
        Err(cause) => Err(cause.into()),
    }
}
