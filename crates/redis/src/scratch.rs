//! A namespace for measuring in, on a server that may be doing real work.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use cohortkit_core::{Error, Result};

use crate::{
    Counting, Redis, Traffic,
    client::{Command, lock},
};

/// No escaped namespace has this mark.
const PREFIX: &str = "cohortkit:!";

/// A namespace whose lease has run out was left by a killed process.
const LEASE_SECONDS: u64 = 900;

/// The longest that a reading of the server's memory is trusted.
const READING_LIFE: Duration = Duration::from_millis(250);

/// The most that replies to a query may take of the server's memory.
const REPLY_BYTES: u64 = 16 << 20;

/// A namespace of its own that is emptied when dropped, and refuses with [`Error::TooLarge`] a write
/// that would bring the server near eviction or the end of its memory.
pub struct Scratch {
    redis: Redis,
    ledger: Arc<Ledger>,
}

#[derive(Default)]
pub struct Ledger(Mutex<Account>);

#[derive(Default)]
pub struct Account {
    keys: HashSet<String>,
    /// What could be written before the store had anything.
    first_room: u64,
    /// What may still be written, and when the server's memory was read.
    room: Option<(u64, Instant)>,
}

impl Scratch {
    /// Takes a new namespace on the server, and deletes any that a killed process left there.
    pub fn new(server: &Redis) -> Result<Self> {
        let left = server.scan(&format!("{PREFIX}*"), false)?;
        let lease = |key: &String| key.split_inclusive(':').take(2).collect::<String>() + "lease";
        delete(server, left.iter().filter(|key| left.binary_search(&lease(key)).is_err()))?;

        let prefix = format!("{PREFIX}{:06x}:", RandomState::new().hash_one(()) >> 40).into();
        let ledger = Arc::<Ledger>::default();
        Ok(Self { redis: Redis { prefix, ledger: Some(ledger.clone()), ..server.clone() }, ledger })
    }

    /// The namespace, emptied of the last store.
    pub fn empty(&self, counting: Counting) -> Result<Redis> {
        self.clear(&mut lock(&self.ledger.0)).map(|()| Redis { counting, ..self.redis.clone() })
    }

    /// Empties it, as dropping it does.
    pub fn close(&self) -> Result<()> {
        self.clear(&mut lock(&self.ledger.0))
    }

    /// Empties it from another thread, once the write in progress has ended, and holds back any
    /// further use of it while `exit` runs.
    pub fn abandon(&self, exit: impl FnOnce()) {
        let mut account = lock(&self.ledger.0);
        _ = self.clear(&mut account);
        exit();
    }

    /// The server's memory for its keys whose paths start with `path`, as [`Redis::key_bytes`] gives it.
    pub fn bytes(&self, path: &str) -> Result<u64> {
        let account = lock(&self.ledger.0);
        let start = format!("{}{path}", self.redis.prefix);
        let keys: Vec<String> =
            account.keys.iter().filter(|key| key.starts_with(&start)).cloned().collect();
        self.redis.aside(|| self.redis.key_bytes(&keys, 0))
    }

    /// What its stores have sent and received.
    pub fn traffic(&self) -> Traffic {
        self.redis.traffic()
    }

    /// The server's kind and version, and its number of primaries if it is a cluster.
    pub fn server(&self) -> Result<String> {
        self.redis.describe_server()
    }

    fn clear(&self, account: &mut Account) -> Result<()> {
        let lease = account.room.map(|_| self.redis.lease());
        self.redis.aside(|| delete(&self.redis, account.keys.iter().chain(&lease)))?;
        *account = Account::default();
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // If the server is gone, the next comparison there will sweep up.
        _ = self.close();
    }
}

fn delete<'a>(redis: &Redis, keys: impl Iterator<Item = &'a String>) -> Result<()> {
    redis.client.confirm();
    redis
        .client
        .query::<()>(&Vec::from_iter(keys.map(|key| Command::new("DEL", key.clone()))))
        .map(drop)
}

impl Ledger {
    /// Notes the keys that commands write, if there is room for them. They are to be sent before
    /// the guard is dropped.
    pub fn admit(
        &self,
        redis: &Redis,
        commands: &[Command],
    ) -> Result<Option<MutexGuard<'_, Account>>> {
        let mut growth = HashMap::<&String, u64>::new();
        for (key, grows) in
            commands.iter().filter_map(|command| Some((&command.key, command.grows?)))
        {
            // The allocator rounds up by as much as a quarter, and a key has its own overhead.
            let most = growth.entry(key).or_default();
            *most = (grows as u64 * 5 / 4 + 128).max(*most);
        }
        if growth.is_empty() {
            return Ok(None);
        }
        let (mut account, bytes) = (lock(&self.0), growth.values().sum::<u64>());
        // A query's replies are a second copy of some of the store.
        let first = account.first_room;
        let fits =
            |room: u64| room >= bytes + (first.saturating_sub(room) + bytes).min(REPLY_BYTES);
        let known =
            account.room.filter(|&(room, read)| fits(room) && read.elapsed() < READING_LIFE);
        let read_room = || redis.aside(|| redis.room()).map(|room| (room, Instant::now()));
        let (room, read) = known.map_or_else(read_room, Ok)?;
        if !fits(room) {
            return Err(Error::TooLarge(
                "its sets would bring the server near the end of its memory".into(),
            ));
        }
        if known.is_none() {
            let renewal = Command::new("SET", redis.lease()).arg(("", "EX", LEASE_SECONDS));
            redis.aside(|| redis.client.query::<()>(&[renewal]))?;
        }
        account.room = Some((room - bytes, read));
        account.first_room = first.max(room);
        account.keys.extend(growth.into_keys().cloned());
        Ok(Some(account))
    }
}

impl Redis {
    fn lease(&self) -> String {
        format!("{}lease", self.prefix)
    }

    /// Fails unless this is a scratch namespace, whose keys are sure to be deleted.
    pub(crate) fn require_scratch(&self) -> Result<()> {
        match self.ledger {
            Some(_) => Ok(()),
            None => Err(Error::Invalid("this store needs a namespace from Scratch::empty".into())),
        }
    }

    /// Does housekeeping, which is left out of the traffic.
    pub(crate) fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        let (before, result) = (self.traffic(), work());
        *lock(&self.client.traffic) = before;
        result
    }
}
