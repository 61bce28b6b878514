//! What first-seen detection needs of [`Key::Seen`], besides adding to it.

use std::collections::BTreeSet;

use cohortkit_core::{Estimate, Key, Operation, Query, Result, Store, Subject};

use crate::{
    DurableStore, Journal, Name, Partition, Target,
    catalog::{Header, Shelf},
    reading::Stored,
    writing::{Parts, deal},
};

/// The record that says that the store's history has been taken in.
pub const BEGUN: &str = "first-seen";

/// The most parts of a sketch that are read for a count.
const SAMPLE: u64 = 16;

impl DurableStore {
    /// The journal of its place.
    pub fn journal(&self) -> Result<&dyn Journal> {
        self.space.journal().ok_or_else(|| self.space.error("this place keeps no journal"))
    }

    /// Whether [`begin_first_seen`](Self::begin_first_seen) has ever been called on it.
    pub fn has_begun_first_seen(&self) -> Result<bool> {
        Ok(self.space.load::<bool>(&[BEGUN])? != [None])
    }

    /// Adds everyone that the store has events of to [`Key::Seen`], the first time only: later on,
    /// an event may well be stored before its row is marked.
    pub fn begin_first_seen(&mut self) -> Result<()> {
        self.layout.capabilities().require(Operation::TestAndAdd)?;
        if !self.has_begun_first_seen()? {
            self.begin_batch()?;
            let start = self.header()?;
            let history = history(self.keys()?);
            self.require_whole_history(&start, &history)?;
            if !history.is_empty() && !self.layout.capabilities().knows_users() {
                return Err(self.space.error(
                    "its Bloom filters of past periods cannot be added to another within the \
                     error rate: give first-seen a file or a namespace of its own",
                ));
            }
            for set in self.locate(&self.header()?, history.iter())? {
                let chunks = set.chunks(0..u64::MAX).map(|chunk| (&Key::Seen, chunk.part, chunk));
                let (chunks, header) = (Vec::from_iter(chunks), self.header()?);
                let (merged, _) =
                    self.write(&header, &chunks, &BTreeSet::new(), |all| self.layout.merge(all))?;
                if merged.contains(&false) {
                    return Err(self.seen_is_lost());
                }
            }
            self.sweep_after_merge(&start, &[Key::Seen])?;
            self.note(|changes| changes.history = true);
            self.secure_writes()?;
            self.space.update(&[BEGUN], |_, begun| Ok(_ = begun.insert(true)))?;
        }
        self.commit()
    }

    /// Fails if some users may be in none of the `history` sets, because data has been lost.
    fn require_whole_history(&self, header: &Header, history: &[Key]) -> Result<()> {
        let longest = history.iter().filter_map(|key| Shelf::of(key).0.unit()).max();
        let mut shelves = header.shelves();
        shelves.retain(|shelf| shelf.unit().is_none() || shelf.unit() >= longest);
        let has_lost_index = header.indexes(&*self.space, &shelves)?.contains(&None);
        let has_lost_period = longest.is_some_and(|unit| !header.track(unit).lost.is_empty());
        let is_torn = history.iter().any(|key| header.doubts(key));
        if has_lost_index || has_lost_period || is_torn {
            return Err(self.space.error(
                "part of its history has been deleted or evicted, so who is new is not known: \
                 load the missing periods again",
            ));
        }
        Ok(())
    }

    /// Whether each resolved id has been written to [`Key::Seen`]. A sketch may wrongly say yes.
    pub(crate) fn find_in_seen(&self, ids: &[u64]) -> Result<Vec<bool>> {
        let (set, mut parts) = (self.seen()?, Parts::default());
        deal(self.layout.partition(), ids, &mut parts);
        let (listed, others): (Vec<_>, Vec<_>) =
            parts.iter().partition(|(part, _)| set.parts.contains(part));
        let reads = listed.iter().map(|&(&part, ids)| {
            (Target { chunk: Name { path: &set.path, part }, exists: true }, &ids[..])
        });
        let found = self.layout.contains(&Vec::from_iter(reads))?;
        let absent = others.iter().map(|&(&part, ids)| (part, Some(vec![false; ids.len()])));
        self.in_order(ids, listed.iter().map(|read| *read.0).zip(found).chain(absent))
    }

    /// The users in [`Key::Seen`]. A large sketch is judged by some of its parts.
    pub fn count_seen(&self) -> Result<Estimate> {
        let (mut set, mut query, mut scale) = (self.seen()?, Query::default(), 1.0);
        if let Partition::Hashed(parts) = self.layout.partition()
            && parts > SAMPLE
        {
            set.parts.remove(SAMPLE..parts);
            scale = parts as f64 / SAMPLE as f64;
        }
        let seen = query.key(Key::Seen);
        query.count(seen);
        let count = self.answer_from(&query, &[set])?.scaled(self.sample())?.counts.pop().flatten();
        let Estimate { value, low, high } = count.ok_or_else(|| self.seen_is_lost())?;
        // The sample's own share of the users varies by chance.
        let margin = 1.96 * ((value + 1.0) * (1.0 - 1.0 / scale)).sqrt();
        Ok(Estimate::new(value * scale, (low - margin).max(0.0) * scale, (high + margin) * scale))
    }

    fn seen(&self) -> Result<Stored<'static>> {
        let set = self.locate(&self.header()?, [&Key::Seen].into_iter())?.pop();
        set.ok_or_else(|| self.seen_is_lost())
    }
}

/// The fewest sets that hold every user: the known, and those of the longest periods.
fn history(mut keys: Vec<Key>) -> Vec<Key> {
    let unit = |key: &Key| match key {
        Key::Period(Subject::Active | Subject::Signup, period) => Some(period.unit),
        Key::Earlier(Subject::Active | Subject::Signup, unit) => Some(*unit),
        _ => None,
    };
    let longest = keys.iter().filter_map(unit).max();
    keys.retain(|key| *key == Key::Known || (longest.is_some() && unit(key) == longest));
    keys
}
