//! A `BF.*` filter under a key of the user's choosing, which other programs may also use.

use std::sync::atomic::{AtomicU64, Ordering};

use cohortkit_core::{Error, Result};
use cohortkit_durable::{Journal, escape};

use super::{FilterInfo, reserve};
use crate::{
    Redis,
    client::{Command, Lua, Script},
};

static ADD: Lua = Lua::new(|| Script::new(include_str!("../lua/add_to_filter.lua")));

/// A Bloom filter on the server, and a journal for the workers that detect new users with it.
///
/// To the server's commands a filter that is gone looks like an empty one, in which every user
/// would be new. So every call here also checks that the key still holds a filter, and that its
/// count of items has not fallen, as it would if another program had created it afresh.
pub struct BloomKey {
    /// Its prefix is the journal's.
    redis: Redis,
    key: String,
    is_new: bool,
    /// The most items that the filter has been seen to hold.
    most_items: AtomicU64,
}

impl Redis {
    /// Opens the Bloom filter at exactly this key. If there is none, one is created for `capacity`
    /// items at `error_rate`; an existing filter keeps its own size.
    ///
    /// The journal's keys start with `cohortkit:@KEY:` whatever the namespace, so that all the
    /// workers on one filter share one journal.
    ///
    /// Fails if the server has no `BF.*` commands, if the key holds something else, or if the filter
    /// is gone though its journal shows that it has been used.
    pub fn bloom_key(&self, key: &str, capacity: u64, error_rate: f64) -> Result<BloomKey> {
        if key.is_empty() {
            return Err(Error::Invalid("the Bloom filter's key is blank".into()));
        }
        let reserve = reserve(key, capacity, error_rate)?;
        // No escaped namespace has an @, so the journal is apart from every store.
        let prefix = format!("cohortkit:@{}:", escape(key)).into();
        let redis = Redis { prefix, ledger: None, ..self.clone() };
        if !redis.has_bloom_commands()? {
            return Err(redis.no_bloom_commands());
        }
        let is_new = redis.create_filter_if_absent(key, reserve)?;
        redis.client.confirm();
        let filter = BloomKey { redis, key: key.into(), is_new, most_items: 0.into() };
        filter.info()?;
        Ok(filter)
    }

    /// Says whether it created the filter.
    fn create_filter_if_absent(&self, key: &str, reserve: Command) -> Result<bool> {
        // The journal is looked at first. Another worker creates the filter before the journal, so
        // in this order one that is just starting is not taken for a lost filter.
        let has_journal = self.has_journal()?;
        let key_type: String = self.one(Command::new("TYPE", key.into()))?;
        match key_type.as_str() {
            "none" if has_journal => Err(self.client.error(format_args!(
                "the Bloom filter {key} has been used before and is gone, so every user would read \
                 as new: restore it, or delete the keys {}* to start again",
                self.prefix
            ))),
            "none" => match self.one::<()>(reserve) {
                Ok(()) => Ok(true),
                // Another worker may have created it since.
                Err(error) => self.filter_info(key).map(|_| false).map_err(|_| error),
            },
            // RedisBloom and Kvrocks call the type MBbloom--, and Valkey's module bloomfltr.
            filter if filter.contains("bloom") => Ok(false),
            other => Err(self
                .client
                .error(format_args!("the key {key} is a {other}, not a Bloom filter"))),
        }
    }
}

impl BloomKey {
    /// Whether opening it created the filter.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// What the server says of the filter now. Fails if it is gone or has been replaced.
    pub fn info(&self) -> Result<FilterInfo> {
        let items_before = self.most_items.load(Ordering::Relaxed);
        let info = match self.redis.filter_info(&self.key) {
            Ok(info) if info.items >= items_before => info,
            Err(error) if !self.is_gone() => return Err(error),
            _ => return Err(self.redis.filter_is_lost(&self.key)),
        };
        self.most_items.fetch_max(info.items, Ordering::Relaxed);
        Ok(info)
    }

    /// Whether each item is in the filter, which may wrongly say yes.
    pub fn contains(&self, items: &[Vec<u8>]) -> Result<Vec<bool>> {
        self.ask(items, || Command::new("BF.MEXISTS", self.key.clone()))
    }

    /// Adds items in order, and says of each whether it was new. Fails if the filter is full and
    /// was created not to grow.
    pub fn add(&self, items: &[Vec<u8>]) -> Result<Vec<bool>> {
        self.ask(items, || Command::script(&ADD, std::slice::from_ref(&self.key)).writing(0))
    }

    /// Who found each recent user new.
    pub fn journal(&self) -> &dyn Journal {
        &self.redis
    }

    /// Declares the writes so far finished, so that a later read may reconnect to the server.
    pub fn commit(&self) {
        self.redis.client.confirm();
    }

    fn ask(&self, items: &[Vec<u8>], start: impl Fn() -> Command) -> Result<Vec<bool>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let answers = self.redis.ask_filter(items, start)?;
        // Checking afterwards shows that the answers came from the right filter.
        self.info()?;
        Ok(answers)
    }

    fn is_gone(&self) -> bool {
        self.redis.one(Command::new("EXISTS", self.key.clone())) == Ok(false)
    }
}
