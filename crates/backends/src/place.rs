//! Any backend, in a file or on a server.

use std::{path::PathBuf, sync::Arc};

use cohortkit_core::{Error, Result};
use cohortkit_durable::{DurableStore, Space, Structure};
use cohortkit_embedded::File;
use cohortkit_redis::{Options, Redis};

use crate::{Backend, constructors::Request};

/// Where a durable store is.
#[derive(Clone)]
pub enum Place {
    /// One file.
    File(PathBuf),
    /// A namespace of a server or a cluster.
    Redis(Redis),
    /// This process's memory, for as long as any clone of the place or any store of it lasts.
    Memory(Arc<File>),
}

impl Place {
    /// A path, or a `redis://` or `rediss://` URL, which is connected to.
    pub fn at(location: &str, options: &Options) -> Result<Self> {
        // A mistyped URL must not become a file that is named after its password.
        let has_password = location.rsplit_once('@').is_some_and(|(before, _)| {
            let is_redis = before.trim().to_lowercase().starts_with("redis");
            before.split_once(':').is_some_and(|(_, rest)| is_redis || !rest.contains(['/', '\\']))
        });
        let is_url = location.contains("://")
            || has_password
            || location.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
            || ["redis:", "rediss:"]
                .iter()
                .any(|start| location.trim().to_lowercase().starts_with(start));
        Ok(if is_url {
            Self::Redis(Redis::connect(location, options)?)
        } else {
            Self::File(location.into())
        })
    }

    /// The same place, with connections of its own.
    pub fn fork(&self) -> Self {
        match self {
            Self::Redis(redis) => Self::Redis(redis.fork()),
            other => other.clone(),
        }
    }

    /// An empty place in memory.
    pub fn in_memory() -> Result<Self> {
        Ok(Self::Memory(Arc::new(File::in_memory()?)))
    }

    /// Where it is, with no password.
    pub fn describe(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Redis(redis) => redis.describe(),
            Self::Memory(file) => file.describe(),
        }
    }

    /// The store that is there, if there is one, only to read.
    pub fn open(&self) -> Result<Option<DurableStore>> {
        match self {
            Self::File(path) if path.metadata().is_ok_and(|file| file.len() > 0) => {
                found_in(File::open(path)?)
            }
            Self::Memory(file) => found_in(file.share()),
            Self::File(_) => Ok(None),
            Self::Redis(redis) => {
                let structure = Structure::in_space(redis)?;
                structure.map(|structure| self.create_like(&structure)).transpose()
            }
        }
    }

    /// The store that is there, or a new one, to read and write. Fails if it has another backend.
    /// Only a Bloom filter has a `capacity`: the users that each set is sized for.
    pub fn create(&self, backend: &Backend, capacity: u64) -> Result<DurableStore> {
        match self {
            Self::File(path) => in_file(File::create(path)?, backend, capacity),
            Self::Memory(file) => in_file(file.share(), backend, capacity),
            Self::Redis(redis) => {
                backend.constructors.on_redis(redis, backend.structure(), capacity)
            }
        }
    }

    /// The same as [`create`](Self::create), for the structure of a store that has been opened before.
    pub fn create_like(&self, structure: &Structure) -> Result<DurableStore> {
        self.create(&Backend::named(&structure.backend)?, structure.capacity.unwrap_or(0))
    }

    /// Deletes the store that is there, as after a copy that has failed.
    pub fn delete(&self) -> Result<()> {
        match self {
            Self::File(path) => std::fs::remove_file(path).map_err(|cause| {
                Error::Storage(format!("cannot delete {}: {cause}", path.display()))
            }),
            Self::Redis(redis) => redis.delete_unlisted(""),
            Self::Memory(_) => {
                Err(Error::Invalid("a store in memory goes when it is dropped".into()))
            }
        }
    }

    /// Leaves no old copy of what has been erased from a file. A server's snapshots are its own affair.
    pub fn scrub(&self) -> Result<()> {
        if let Self::File(path) = self { File::scrub(path) } else { Ok(()) }
    }

    /// Gives back the spare room in a file that has just been made, which may be half of it.
    pub fn trim(&self) -> Result<()> {
        if let Self::File(path) = self { File::trim(path) } else { Ok(()) }
    }
}

/// The store that a file holds, if it holds one.
fn found_in(file: File) -> Result<Option<DurableStore>> {
    let Some(structure) = Structure::in_space(&file)? else { return Ok(None) };
    let backend = Backend::named(&structure.backend)?;
    in_file(file, &backend, structure.capacity.unwrap_or(0)).map(Some)
}

fn in_file(file: File, backend: &Backend, capacity: u64) -> Result<DurableStore> {
    let space = Arc::new(file);
    let name = backend.structure();
    backend.constructors.encoded(Request { space, name, ranges: File::RANGES, capacity })
}
