use crate::{
    Answer, Capabilities, Ids, Key, Notes, Operation, Period, Query, Result, Subject, Unit, bits,
};

/// Named cohorts, anywhere.
///
/// Writes are idempotent and their order does not matter. A set of a recorded period that was
/// never written is empty; a set of any other period is missing.
pub trait Store: Send + Sync {
    /// What the backend can do.
    fn capabilities(&self) -> Capabilities;

    /// Maps users' own ids to the ids that this store's sets hold, the same way every time.
    fn resolve(&mut self, users: &Ids) -> Result<Vec<u64>>;

    /// Says that users will come in small batches, of which the first is no guide to the rest.
    fn expect_stream(&mut self) {}

    /// Adds resolved ids to a set.
    ///
    /// A store of a sample leaves out [`Sample::OUTSIDE`](crate::Sample::OUTSIDE), but remembers
    /// that the set has users: see [`subjects`](Self::subjects) and
    /// [`may_have_users`](Self::may_have_users).
    fn insert(&mut self, key: &Key, ids: &[u64]) -> Result<()>;

    /// The same for the positions of the bits that are set, counting from the first word's lowest.
    fn insert_bits(&mut self, key: &Key, words: &[u64]) -> Result<()> {
        bits::in_batches(words, |ids| self.insert(key, ids))
    }

    /// Adds resolved ids to a set in order, and says of each whether it was new.
    fn test_and_add(&mut self, key: &Key, ids: &[u64]) -> Result<Vec<bool>>;

    /// Whether each resolved id is in [`Key::Seen`], without adding it. A sketch may wrongly say
    /// yes. Fails unless the backend has [`Operation::Membership`].
    fn has_seen(&self, _ids: &[u64]) -> Result<Vec<bool>> {
        self.capabilities().refuse(Operation::Membership)
    }

    /// Declares that a period's events have been inserted, even if there were none.
    fn record(&mut self, period: Period) -> Result<()>;

    /// The recorded periods that have not been dropped, in ascending order.
    fn recorded(&self, unit: Unit) -> Result<Vec<Period>>;

    /// What its writers have noted. By default a store keeps no notes, and every period that it
    /// has recorded is then taken as covered.
    fn notes(&self) -> Result<Notes> {
        Ok(Notes::default())
    }

    /// Changes the notes atomically, after every insert so far. `change` runs again if another
    /// writer came between.
    fn annotate(&mut self, change: &mut dyn FnMut(&mut Notes) -> Result<()>) -> Result<()> {
        change(&mut Notes::default())
    }

    /// The first period that has not been dropped, if any have been.
    fn horizon(&self, unit: Unit) -> Result<Option<Period>>;

    /// Every subject that has had a user, in ascending order.
    fn subjects(&self) -> Result<Vec<Subject>>;

    /// The key of every set that may have users, in any order, if the store has them at hand.
    fn held_keys(&self) -> Option<Vec<&Key>> {
        None
    }

    /// For each key, `false` if the store knows that no user was ever written to it, whether in
    /// its sample or not. A count of a sample cannot show that.
    fn may_have_users(&self, keys: &[Key]) -> Result<Vec<bool>> {
        Ok(vec![true; keys.len()])
    }

    /// Drops the periods before this one for good, after adding each of their sets to its
    /// [`Key::Earlier`]. Later writes to them are treated likewise.
    fn drop_before(&mut self, period: Period) -> Result<()>;

    /// Gives back memory that was held for growth. No answer changes.
    fn compact(&mut self) -> Result<()>;

    /// Makes the writes so far durable, and visible to queries. Until then a store may hold them back.
    fn commit(&mut self) -> Result<()>;

    /// Answers a query.
    fn run(&self, query: &Query) -> Result<Answer>;
}
