//! Rewriting a file that other processes may have open.
//!
//! The rewrite holds the writer's lock from before it reads until the copy has taken the file's
//! name, so no commit falls between the two. A writer that gets the lock afterwards sees that its
//! file is no longer at the path, and moves to the copy.

use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use cohortkit_core::{Error, Result};
use redb::ReadableTable;

use crate::{
    File, VALUES,
    database::{ANCESTRY, Access, Failure, Opened},
};

impl File {
    /// Replaces a file by a copy of what it holds now, since what was overwritten or deleted may be
    /// left in its free space. The copy has the same owner and mode, or else nothing is changed.
    /// On Linux it has no name until it is whole, so nothing is left if the process is killed.
    ///
    /// It waits for any writer's commit, so commit this thread's own writes first. Handles that are
    /// open, in any process, carry on in the copy.
    pub fn scrub(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        rewrite(path)
            .map_err(|cause| Error::Storage(format!("cannot rewrite {}: {cause}", path.display())))
    }
}

fn rewrite(path: &Path) -> Result<(), Failure> {
    // A symbolic link stays, and its target is replaced.
    let path = path.canonicalize()?;
    let file = File::at(&path, Access::Write)?;
    let locked = file.begin_write()?;
    let old = file.current()?;

    let mut options = AtomicWriteFile::options();
    options.read(true);
    #[cfg(unix)]
    {
        atomic_write_file::unix::OpenOptionsExt::preserve_owner(&mut options, true);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let staged = options.open(&path)?;
    let new = Opened::unnamed(staged.as_file().try_clone()?)?;
    let transaction = new.begin_write()?;
    let mut table = transaction.open_table(VALUES)?;
    for entry in locked.open_table(VALUES)?.iter()? {
        let (name, value) = entry?;
        table.insert(name.value(), value.value())?;
    }
    table.insert((ANCESTRY.path, ANCESTRY.part), &old.ancestry_of_rewrite()?[..])?;
    drop(table);
    transaction.commit()?;
    drop(new);

    if !old.is_in_place()? {
        return Err("another file was moved over it meanwhile".into());
    }
    staged.commit()?;
    Ok(locked.abort()?)
}
