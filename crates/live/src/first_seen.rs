use cohortkit_bitmap::Bitmap;
use cohortkit_core::{Error, Estimate, Id, Ids, Key, MemoryStore, Operation, Query, Result, Store};
use cohortkit_durable::DurableStore;
use cohortkit_redis::BloomKey;

use crate::{raw_filter::RawFilter, seen_set::Spelling, shared::Shared};

/// Says of each row whether it is its user's first.
///
/// [`mark`](Self::mark) some rows, pass the marks on, then [`commit`](Self::commit). On a durable
/// store, workers agree on one first row for each user, and a user who was marked new by a worker
/// that died before its commit is marked new again. After an error, mark again the rows since the
/// last commit.
///
/// A Bloom filter may call a new user old, within its error rate, but never an old one new.
pub struct FirstSeen(State);

enum State {
    Private(Box<dyn Store>),
    Shared(Box<Shared>),
}

impl FirstSeen {
    /// An exact one that lasts as long as the process.
    pub fn in_memory() -> Self {
        Self(State::Private(Box::new(MemoryStore::new(|| Ok(Bitmap::new())))))
    }

    /// One in a store that nothing else uses, such as a [`MemoryStore`] of Bloom filters. Fails if
    /// its backend cannot tell who is in a set.
    pub fn new(store: Box<dyn Store>) -> Result<Self> {
        store.capabilities().require(Operation::TestAndAdd)?;
        Ok(Self(State::Private(store)))
    }

    /// One in a file or on Redis. The first time that a store is used so, everyone that it has
    /// events of becomes known.
    pub fn durable(mut store: DurableStore) -> Result<Self> {
        store.expect_stream();
        store.begin_first_seen()?;
        Ok(Self(State::Shared(Box::new(Shared::new(Box::new(store))))))
    }

    /// One in a server's own Bloom filter, which holds raw ids and may have been filled by another
    /// program. It gives the same guarantees as a store on Redis.
    ///
    /// A user is looked up by the normal form of their id, and a UUID in upper case too, which can
    /// double its false positives. For any other spelling, use [`mark_spelled`](Self::mark_spelled).
    pub fn in_bloom_key(filter: BloomKey) -> Self {
        Self(State::Shared(Box::new(Shared::new(Box::new(RawFilter::new(filter))))))
    }

    /// Adds users who are never to be called new. Other workers know them after the next commit.
    pub fn preload(&mut self, users: &Ids) -> Result<()> {
        match &mut self.0 {
            State::Private(store) => {
                let ids = store.resolve(users)?;
                store.insert(&Key::Seen, &ids)
            }
            State::Shared(shared) => shared.preload(users),
        }
    }

    /// Whether each row is its user's first. Fails if an id is blank.
    pub fn mark(&mut self, users: &Ids) -> Result<Vec<bool>> {
        self.mark_spelled(users, &[], None)
    }

    /// The same for rows that each have an identity of their own, such as [`Id::fingerprint`] of an
    /// event's id. A durable store gives a row the same answer whenever and wherever it is tried
    /// again, even after a commit, for at least [`JOURNAL_LIFE`](cohortkit_durable::JOURNAL_LIFE).
    /// For that a file is committed at once, with any earlier marks.
    pub fn mark_events(&mut self, users: &Ids, event_ids: &[u64]) -> Result<Vec<bool>> {
        self.mark_spelled(users, &[], Some(event_ids))
    }

    /// [`mark`](Self::mark), or with `event_ids`, [`mark_events`](Self::mark_events), for rows of
    /// which some did not write their user's id in its normal form.
    ///
    /// Only [a filter of raw ids](Self::in_bloom_key) uses `spellings`: it looks for a user under
    /// them too, and adds a new user as their first row spelled them.
    pub fn mark_spelled(
        &mut self,
        users: &Ids,
        spellings: &[Spelling],
        event_ids: Option<&[u64]>,
    ) -> Result<Vec<bool>> {
        if event_ids.is_some_and(|event_ids| event_ids.len() != users.len()) {
            return Err(Error::Invalid("each row needs one user and one event id".into()));
        }
        require_ids(users)?;
        match &mut self.0 {
            _ if users.is_empty() => Ok(Vec::new()),
            State::Private(store) => {
                let ids = store.resolve(users)?;
                store.test_and_add(&Key::Seen, &ids)
            }
            State::Shared(shared) => shared.mark(users, spellings, event_ids),
        }
    }

    /// Declares that the marks so far have been passed on. In a file, other writers wait until then.
    pub fn commit(&mut self) -> Result<()> {
        match &mut self.0 {
            State::Private(store) => store.commit(),
            State::Shared(shared) => shared.commit(),
        }
    }

    /// How many users it knows, as of the last commit. For a server's own Bloom filter, this is the
    /// server's count of the items in it.
    pub fn count(&self) -> Result<Estimate> {
        let store = match &self.0 {
            State::Private(store) => store,
            State::Shared(shared) => return shared.count(),
        };
        let mut query = Query::default();
        let seen = query.key(Key::Seen);
        query.count(seen);
        let count = store.run(&query)?.counts.pop().flatten();
        count.ok_or_else(|| Error::Storage("the users who have been seen are missing".into()))
    }
}

pub fn require_ids(users: &Ids) -> Result<()> {
    match users.iter().position(|user| user == Id::Text(b"")) {
        Some(at) => Err(Error::Invalid(format!("user id number {} is blank", at + 1))),
        None => Ok(()),
    }
}
