//! A file's size. redb doubles a file whenever it is full, so an untrimmed one may be half empty.

use std::{path::Path, sync::Arc};

use cohortkit_core::{Error, Result};
use redb::{CompactionError, CompactionMode, Database, backends::FileBackend};

use crate::{File, Handle, builder};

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
        let database = builder().create_with_backend(FileBackend::new(copy));
        let file = Arc::new(Self::new(&folder, database.map(Handle::Writable))?);
        fill(file.clone())?;

        if let Some(Self { transaction, database: Handle::Writable(mut database), .. }) =
            Arc::into_inner(file)
        {
            drop(transaction);
            trim(&mut database).map_err(failed)?;
        }
        Ok(handle.metadata().map_err(|cause| failed(cause.into()))?.len())
    }
}

fn trim(database: &mut Database) -> Result<(), redb::Error> {
    match database.compact(CompactionMode::Maximum) {
        Ok(_) | Err(CompactionError::TransactionInProgress) => Ok(()),
        Err(cause) => Err(cause.into()),
    }
}
