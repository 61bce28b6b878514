//! The server's Bloom filter as a store, so that a comparison can measure it.

use cohortkit_core::{
    Answer, Capabilities, Ids, Key, Operation, Period, Query, Result, Store, Subject, Unit,
};
use cohortkit_durable::Name;

use super::{most_bytes, reserve};
use crate::{Redis, client::Command, raw_ids::RawIds};

const LIMITATION: &str = "it is one filter of the users who have been seen, with no periods";

/// What a store from [`Redis::server_bloom`] can do.
pub const SERVER_BLOOM: Capabilities =
    Capabilities::sketch("bf", &[Operation::Membership, Operation::TestAndAdd], LIMITATION);

impl Redis {
    /// A new, empty store whose only set, [`Key::Seen`], is a `BF.*` filter of users' own ids, in a
    /// namespace from [`Scratch::empty`](crate::Scratch::empty).
    ///
    /// Fails outside a scratch namespace, and unless the server
    /// [has the commands](Self::has_bloom_commands).
    pub fn server_bloom(&self, capacity: u64, error_rate: f64) -> Result<Box<dyn Store>> {
        self.require_scratch()?;
        let key = self.key(Name { path: "filter", part: 0 });
        let reserve = reserve(&key, capacity, error_rate)?;
        if !self.has_bloom_commands()? {
            return Err(self.no_bloom_commands());
        }
        self.query::<()>([reserve])?;
        let ids = RawIds::default();
        Ok(Box::new(FilterStore { redis: self.clone(), key, capacity, error_rate, ids }))
    }
}

struct FilterStore {
    redis: Redis,
    key: String,
    capacity: u64,
    error_rate: f64,
    ids: RawIds,
}

impl FilterStore {
    /// The most by which a write may grow the filter.
    fn growth(&self) -> usize {
        let users = self.ids.users() as u64;
        // A full filter adds a layer of twice its last one's capacity, at half its error rate.
        if users > self.capacity { most_bytes(2 * users, self.error_rate / 2.0) } else { 0 }
    }
}

/// The error for everything that needs sets other than [`Key::Seen`].
fn unsupported<T>() -> Result<T> {
    SERVER_BLOOM.refuse(Operation::Intersection)
}

impl Store for FilterStore {
    fn capabilities(&self) -> Capabilities {
        SERVER_BLOOM
    }

    fn resolve(&mut self, users: &Ids) -> Result<Vec<u64>> {
        self.ids.resolve(users)
    }

    fn insert(&mut self, key: &Key, ids: &[u64]) -> Result<()> {
        self.test_and_add(key, ids)?;
        Ok(())
    }

    fn test_and_add(&mut self, key: &Key, ids: &[u64]) -> Result<Vec<bool>> {
        if *key != Key::Seen {
            return unsupported();
        }
        let start = || Command::new("BF.MADD", self.key.clone()).writing(self.growth());
        self.redis.ask_filter(&self.ids.texts(ids)?, start)
    }

    fn has_seen(&self, ids: &[u64]) -> Result<Vec<bool>> {
        let start = || Command::new("BF.MEXISTS", self.key.clone());
        self.redis.ask_filter(&self.ids.texts(ids)?, start)
    }

    fn record(&mut self, _period: Period) -> Result<()> {
        unsupported()
    }

    fn recorded(&self, _unit: Unit) -> Result<Vec<Period>> {
        unsupported()
    }

    fn horizon(&self, _unit: Unit) -> Result<Option<Period>> {
        unsupported()
    }

    fn subjects(&self) -> Result<Vec<Subject>> {
        unsupported()
    }

    fn drop_before(&mut self, _period: Period) -> Result<()> {
        unsupported()
    }

    fn compact(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.redis.client.confirm();
        Ok(())
    }

    fn run(&self, _query: &Query) -> Result<Answer> {
        unsupported()
    }
}
