//! How a structure is opened as a store: in memory, in a file, and on Redis.

use std::sync::Arc;

use cohortkit_core::{Capabilities, Cohort, Error, IdMap, Ids, MemoryStore, Result, Store};
use cohortkit_durable::{DurableStore, Encoded, Partition, Space, Structure};
use cohortkit_redis::Redis;

/// The ids in a chunk of an encoded exact set on Redis. Roaring cuts itself at the same ids.
pub const REDIS_CHUNK: u64 = 1 << 16;

/// A durable store to open or create, whose chunks are encoded cohorts.
pub struct Request<'a> {
    pub space: Arc<dyn Space>,
    /// The backend's name, which the store's header records.
    pub name: &'a str,
    /// How this space cuts up an exact set.
    pub ranges: Partition,
    /// The users that a Bloom filter is sized for.
    pub capacity: u64,
}

/// Takes the distinct users, if they are known already, and a capacity.
type InMemory = dyn Fn(Option<&Ids>, u64) -> Result<Box<dyn Store>> + Send + Sync;
type Durable = dyn Fn(Request) -> Result<DurableStore> + Send + Sync;
/// Takes a namespace and a capacity.
type OnRedis<S> = dyn Fn(&Redis, u64) -> Result<S> + Send + Sync;

/// Each way to open one structure at one size. A way that is `None` is not open to it.
pub struct Constructors {
    pub capabilities: Capabilities,
    pub in_memory: Option<Box<InMemory>>,
    pub encoded: Option<Box<Durable>>,
    /// Opens it in one of Redis's own data types, in place of encoded cohorts.
    pub native: Option<Box<OnRedis<DurableStore>>>,
    /// Opens a baseline, which is only ever measured.
    pub baseline: Option<Box<OnRedis<Box<dyn Store>>>>,
    /// Whether Redis can also count it.
    pub counts_on_server: bool,
}

impl Constructors {
    /// Those of any cohort. `new_set` makes an empty one, given a capacity.
    pub fn of_cohort<C: Cohort>(
        new_set: impl Fn(u64) -> Result<C> + Clone + Send + Sync + 'static,
    ) -> Self {
        let new_chunk = new_set.clone();
        let in_memory = move |users: Option<&Ids>, capacity| -> Result<Box<dyn Store>> {
            let ids = match users {
                Some(users) => IdMap::fitted(C::CAPABILITIES.ids, users),
                None => IdMap::new(C::CAPABILITIES.ids),
            };
            let new_set = new_set.clone();
            Ok(Box::new(MemoryStore::with_ids(ids, move || new_set(capacity))))
        };
        let encoded = move |Request { space, name, ranges, capacity }: Request| {
            let partition = if C::CAPABILITIES.exact { ranges } else { Partition::Hashed(1) };
            let new_chunk = new_chunk.clone();
            Encoded::store(space, Structure::named(name), partition, move || new_chunk(capacity))
        };
        Self {
            in_memory: Some(Box::new(in_memory)),
            encoded: Some(Box::new(encoded)),
            ..Self::none(C::CAPABILITIES)
        }
    }

    /// No way to open it yet.
    pub fn none(capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            in_memory: None,
            encoded: None,
            native: None,
            baseline: None,
            counts_on_server: false,
        }
    }

    pub fn in_memory(&self, users: Option<&Ids>, capacity: u64) -> Result<Box<dyn Store>> {
        let open = self.in_memory.as_ref().ok_or_else(|| self.not_a_store())?;
        open(users, capacity)
    }

    pub fn encoded(&self, request: Request) -> Result<DurableStore> {
        let open = self.encoded.as_ref().ok_or_else(|| self.not_a_store())?;
        open(request)
    }

    pub fn on_redis(&self, redis: &Redis, name: &str, capacity: u64) -> Result<DurableStore> {
        if let Some(open) = &self.native {
            return open(redis, capacity);
        }
        let space = Arc::new(redis.clone());
        self.encoded(Request { space, name, ranges: Partition::Ranges(REDIS_CHUNK), capacity })
    }

    /// An empty store in a scratch namespace, fitted to these distinct users.
    pub fn to_measure(&self, redis: &Redis, name: &str, users: &Ids) -> Result<Box<dyn Store>> {
        let capacity = users.len().max(1) as u64;
        if let Some(open) = &self.baseline {
            return open(redis, capacity);
        }
        let store = self.on_redis(redis, name, capacity)?;
        store.fit(users)?;
        Ok(Box::new(store))
    }

    fn not_a_store(&self) -> Error {
        let name = self.capabilities.backend;
        Error::Invalid(format!("{name} is a baseline to measure on Redis, and cannot be a store"))
    }
}
