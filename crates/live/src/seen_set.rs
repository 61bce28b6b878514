//! What the first-seen protocol needs of the place that remembers users.

use cohortkit_core::{Estimate, Ids, Key, Result, Store};
use cohortkit_durable::{DurableStore, Journal};

/// A row's position among a batch's users, and its user's id exactly as that row wrote it.
pub type Spelling<'a> = (usize, &'a [u8]);

/// A set of the users who have been seen, with a journal, that outlives its workers.
pub trait SeenSet: Send + Sync {
    /// The number that stands for each user, in the journal and in the calls below.
    fn resolve(&mut self, users: &Ids, spellings: &[Spelling]) -> Result<Vec<u64>>;

    /// Says that no number that has been given out will be used without being resolved again.
    fn forget_resolved(&mut self) {}

    /// Whether each user is in the set. A Bloom filter may wrongly say yes.
    fn contains(&self, users: &[u64]) -> Result<Vec<bool>>;

    /// Adds users. They may be held back until a flush or a commit.
    fn insert(&mut self, users: &[u64]) -> Result<()>;

    /// Adds users in order, and says of each whether they were new. It is used only where the
    /// journal enlists no workers, because there is just one writer at a time.
    fn test_and_add(&mut self, users: &[u64]) -> Result<Vec<bool>>;

    /// Writes the users that have been held back.
    fn flush(&mut self) -> Result<()>;

    /// Makes all the writes so far durable, the journal's included.
    fn commit(&mut self) -> Result<()>;

    fn journal(&self) -> Result<&dyn Journal>;

    /// How many users it holds.
    fn count(&self) -> Result<Estimate>;
}

/// A store holds ids in normal form, so their spellings do not matter to it.
impl SeenSet for DurableStore {
    fn resolve(&mut self, users: &Ids, _spellings: &[Spelling]) -> Result<Vec<u64>> {
        Store::resolve(self, users)
    }

    fn contains(&self, users: &[u64]) -> Result<Vec<bool>> {
        self.has_seen(users)
    }

    fn insert(&mut self, users: &[u64]) -> Result<()> {
        Store::insert(self, &Key::Seen, users)
    }

    fn test_and_add(&mut self, users: &[u64]) -> Result<Vec<bool>> {
        Store::test_and_add(self, &Key::Seen, users)
    }

    fn flush(&mut self) -> Result<()> {
        DurableStore::flush(self)
    }

    fn commit(&mut self) -> Result<()> {
        Store::commit(self)
    }

    fn journal(&self) -> Result<&dyn Journal> {
        DurableStore::journal(self)
    }

    fn count(&self) -> Result<Estimate> {
        self.count_seen()
    }
}
