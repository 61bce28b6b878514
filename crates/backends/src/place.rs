//! Any backend, in a file or on a server.

use std::{path::PathBuf, sync::Arc};

use cohortkit_bloom::Bloom;
use cohortkit_core::{Error, Ids, Result, Store};
use cohortkit_durable::{DurableStore, Partition, Space, Structure};
use cohortkit_embedded::File;
use cohortkit_redis::{Counting, Options, Redis, Scratch};

use crate::Backend;

/// An encoded exact set on Redis is cut as Roaring cuts itself.
const REDIS_RANGES: Partition = Partition::Ranges(1 << 16);

/// Where a durable store is.
#[derive(Clone)]
pub enum Place {
    /// One file.
    File(PathBuf),
    /// A namespace of a server or a cluster.
    Redis(Redis),
}

impl Place {
    /// A path, or a `redis://` or `rediss://` URL, which is connected to.
    pub fn at(location: &str, options: &Options) -> Result<Self> {
        // A mistyped URL must not become a file that is named after its password.
        let is_url = location.contains("://")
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

    /// Where it is, with no password.
    pub fn describe(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Redis(redis) => redis.describe(),
        }
    }

    /// The store that is there, if there is one, only to read.
    pub fn open(&self) -> Result<Option<DurableStore>> {
        let (space, ranges): (Arc<dyn Space>, _) = match self {
            Self::File(path) if path.metadata().is_ok_and(|file| file.len() > 0) => {
                (Arc::new(File::open(path)?), File::RANGES)
            }
            Self::File(_) => return Ok(None),
            Self::Redis(redis) => (Arc::new(redis.clone()), REDIS_RANGES),
        };
        let Some(structure) = Structure::in_space(&*space)? else { return Ok(None) };
        self.store(
            space,
            ranges,
            &Backend::named(&structure.backend)?,
            structure.capacity.unwrap_or(0),
        )
        .map(Some)
    }

    /// The store that is there, or a new one, to read and write. Fails if it has another backend.
    /// Only a Bloom filter has a `capacity`: the users that each set is sized for.
    pub fn create(&self, backend: &Backend, capacity: u64) -> Result<DurableStore> {
        match self {
            Self::File(path) => {
                self.store(Arc::new(File::create(path)?), File::RANGES, backend, capacity)
            }
            Self::Redis(redis) => {
                self.store(Arc::new(redis.clone()), REDIS_RANGES, backend, capacity)
            }
        }
    }

    /// The same as [`create`](Self::create), for the structure of a store that has been opened before.
    pub fn create_like(&self, structure: &Structure) -> Result<DurableStore> {
        self.create(&Backend::named(&structure.backend)?, structure.capacity.unwrap_or(0))
    }

    /// Leaves no old copy of what has been erased from a file. A server's snapshots are its own affair.
    pub fn scrub(&self) -> Result<()> {
        if let Self::File(path) = self { File::scrub(path) } else { Ok(()) }
    }

    fn store(
        &self,
        space: Arc<dyn Space>,
        ranges: Partition,
        backend: &Backend,
        capacity: u64,
    ) -> Result<DurableStore> {
        let (name, family) = (backend.name(), backend.capabilities.backend);
        match (self, family, backend.size) {
            (Self::Redis(redis), "set", _) if name == family => redis.sets(),
            (Self::Redis(redis), "bitmap", _) if name == family => redis.bitmaps(),
            (Self::Redis(redis), "hll", Some(14.0)) => redis.hyperloglogs(),
            (Self::Redis(_), "hll", Some(_)) => {
                Err(Error::Invalid("Redis's HyperLogLog has one size: hll-p14".into()))
            }
            (Self::Redis(redis), "bloom", Some(rate)) => redis.bloom_filters(capacity, rate),
            (_, "bloom", Some(rate)) => {
                let (split, structure) = (
                    Bloom::split(capacity, rate)?,
                    Structure { backend: name.into(), capacity: Some(capacity) },
                );
                (backend.encoded)(space, structure, Partition::Hashed(split.parts), split.capacity)
            }
            _ => {
                let partition =
                    if backend.capabilities.exact { ranges } else { Partition::Hashed(1) };
                (backend.encoded)(space, Structure::named(name), partition, capacity)
            }
        }
    }
}

impl Backend {
    /// This backend in a scratch namespace on Redis, named `redis-NAME`; and where the server can
    /// count it, also `redis-NAME-server`. Each store that they open replaces the last.
    pub fn on_redis(&self, scratch: &Arc<Scratch>) -> Vec<Self> {
        let ways = [("", Counting::Fetch), ("-server", Counting::Server)];
        let ways = match self.name() {
            "set" | "bitmap" | "hll-p14" => &ways[..],
            _ if self.capabilities.backend == "hll" && self.size.is_some() => &[],
            _ => &ways[..1],
        };
        let way = |&(suffix, counting): &(&str, Counting)| {
            let (backend, server) = (self.clone(), scratch.clone());
            let open = move |users: &Ids| -> Result<Box<dyn Store>> {
                let store = Place::Redis(server.empty(counting)?)
                    .create(&backend, users.len().max(1) as u64)?;
                store.fit(users)?;
                Ok(Box::new(store))
            };
            let name = format!("redis-{}{suffix}", self.name);
            Self { name, open: Arc::new(open), server: Some(scratch.clone()), ..self.clone() }
        };
        ways.iter().map(way).collect()
    }

    /// The namespace that it opens stores in, unless it does so in this process.
    pub fn server(&self) -> Option<&Scratch> {
        self.server.as_deref()
    }
}
