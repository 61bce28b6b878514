//! Writes go to chunks first, then to the indexes that list them, then to the header.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use cohortkit_core::{Error, Key, Operation, Period, Result, Sample};
use foldhash::HashMap;

use crate::{
    DurableStore, Name, Partition, Target,
    catalog::{Header, Index, Shelf, index_range},
};

/// The most ids that are held back.
pub const HELD: usize = 1 << 22;

/// The ids of each part, in the order they came.
pub type Parts = HashMap<u64, Vec<u64>>;

/// Ids for each of some sets.
pub type Sets = BTreeMap<Key, Parts>;

#[derive(Default)]
pub struct Pending {
    pub sets: Sets,
    ids: usize,
    pub periods: BTreeSet<Period>,
}

impl Pending {
    pub fn insert(&mut self, partition: Partition, key: &Key, ids: &[u64]) {
        if !ids.is_empty() {
            deal(partition, ids, self.sets.entry(key.clone()).or_default());
            self.ids += ids.len();
        }
    }

    /// The same in a store of a sample. A set whose users are all outside the sample gets an empty
    /// chunk, so that the store still knows of its event or segment value.
    pub fn insert_sampled(&mut self, partition: Partition, key: &Key, ids: &[u64]) {
        let members = Sample::members(ids);
        if members.is_empty() && !ids.is_empty() {
            self.sets.entry(key.clone()).or_default().entry(0).or_default();
        }
        self.insert(partition, key, &members);
    }

    pub fn is_full(&self) -> bool {
        self.ids >= HELD
    }
}

pub fn deal(partition: Partition, ids: &[u64], parts: &mut Parts) {
    let mut rest = ids;
    while let Some(&first) = rest.first() {
        let (part, more) = (partition.part(first), rest[1..].iter());
        let together = match partition {
            Partition::Ranges(width) => more
                .take_while(|id| id.checked_sub(part * width).is_some_and(|at| at < width))
                .count(),
            Partition::Hashed(_) => 0,
        };
        parts
            .entry(part)
            .or_default()
            .extend_from_slice(rest.split_off(..=together).unwrap_or_default());
    }
}

impl DurableStore {
    /// Writes what was held back, without committing it. If that fails, it is let go: the caller
    /// writes it again.
    pub fn flush(&mut self) -> Result<()> {
        self.write_pending().inspect_err(|_| self.leave_disrupted_batch())
    }

    fn write_pending(&mut self) -> Result<()> {
        let Pending { mut sets, periods, .. } = std::mem::take(&mut self.pending);
        if sets.is_empty() && periods.is_empty() {
            return Ok(());
        }
        // Only test-and-add keeps count of a sketch's ids, so that it can grow.
        let capabilities = self.layout.capabilities();
        if !capabilities.knows_users()
            && capabilities.supports(Operation::TestAndAdd)
            && let Some(parts) = sets.remove(&Key::Seen)
        {
            self.mark(&Key::Seen, &Vec::from_iter(parts.into_values().flatten()))?;
        }
        let header = self.begin_write()?;
        self.require_no_void(&header, &sets)?;
        let header = self.add(header, &mut sets, &periods);
        let header = header.and_then(|after| self.require_no_void(&after, &sets).map(|()| after));
        // The write's own error is the one to report.
        let header = header.inspect_err(|_| _ = self.take_back_void(&sets))?;
        self.end_write(header, sets)
    }

    /// Adds ids to sets, except the barred ones, and records periods. Returns the header as it was
    /// left. The keys of dropped periods are replaced by those that took their ids.
    pub(crate) fn add(
        &mut self,
        mut before: Header,
        sets: &mut Sets,
        periods: &BTreeSet<Period>,
    ) -> Result<Header> {
        let keys = Vec::from_iter(sets.keys().cloned());
        loop {
            self.note(|changes| keys.iter().for_each(|key| changes.add_to(key)));
            *sets = redirect(&before, std::mem::take(sets));
            let mut allowed: Vec<(&Key, u64, Cow<[u64]>)> = Vec::new();
            for (key, parts) in &*sets {
                for (&part, ids) in parts {
                    allowed.extend(self.barred.filter(ids).map(|ids| (key, part, ids)));
                }
            }
            let chunks =
                Vec::from_iter(allowed.iter().map(|(key, part, ids)| (*key, *part, &**ids)));
            let (added, after) =
                self.write(&before, &chunks, periods, |writes| self.layout.add(writes))?;
            // A period may have been dropped or emptied meanwhile, with some of these writes.
            if before.revision == after.revision {
                let lost = chunks.iter().zip(added).filter(|(_, added)| !added);
                self.damaged.extend(lost.map(|((key, ..), _)| (*key).clone()));
                return Ok(after);
            }
            before = after;
        }
    }

    pub(crate) fn mark(&mut self, key: &Key, ids: &[u64]) -> Result<Vec<bool>> {
        self.layout.capabilities().require(Operation::TestAndAdd)?;
        let header = self.begin_write()?;
        if header.destination(key) != *key {
            return Err(Error::Invalid("cannot test ids against a dropped period".into()));
        }
        self.note(|changes| changes.add_to(key));
        let mut parts = Parts::default();
        deal(self.layout.partition(), ids, &mut parts);
        let chunks = Vec::from_iter(parts.iter().map(|(&part, ids)| (key, part, &ids[..])));
        let (marks, header) = self
            .write(&header, &chunks, &BTreeSet::new(), |writes| self.layout.test_and_add(writes))?;
        let marks = self.in_order(ids, parts.keys().copied().zip(marks))?;
        // Every id needed an answer, so any that are barred were written too.
        self.uncommitted.needs_repair |= self.barred.has_any(ids);
        self.end_write(header, Sets::from([(key.clone(), parts)]))?;
        Ok(marks)
    }

    /// Undoes [`deal`], for an answer about each id. Fails if a part's chunk is lost.
    pub(crate) fn in_order(
        &self,
        ids: &[u64],
        answers: impl Iterator<Item = (u64, Option<Vec<bool>>)>,
    ) -> Result<Vec<bool>> {
        let partition = self.layout.partition();
        let answers = answers.map(|(part, answers)| Some((part, answers?.into_iter())));
        let in_order = answers.collect::<Option<HashMap<_, _>>>().and_then(|mut answers| {
            ids.iter().map(|&id| answers.get_mut(&partition.part(id))?.next()).collect()
        });
        in_order.ok_or_else(|| self.seen_is_lost())
    }

    pub(crate) fn seen_is_lost(&self) -> Error {
        self.space.error("part of the set has been deleted or evicted, so who is new is not known")
    }

    /// Has `apply` change chunks, each given by its set and part, then lists them and records the
    /// periods. Also gives the header as it was left.
    pub(crate) fn write<U: Copy, T>(
        &self,
        header: &Header,
        chunks: &[(&Key, u64, U)],
        periods: &BTreeSet<Period>,
        apply: impl FnOnce(&[(Target, U)]) -> Result<T>,
    ) -> Result<(T, Header)> {
        let sets = Vec::from_iter(chunks.chunk_by(|a, b| a.0 == b.0).map(|chunks| {
            let (shelf, name) = Shelf::of(chunks[0].0);
            (shelf, shelf.path(&name), name, chunks)
        }));
        let shelves = Vec::from_iter(BTreeSet::from_iter(sets.iter().map(|set| set.0)));
        let indexes =
            BTreeMap::from_iter(shelves.iter().zip(header.indexes(&*self.space, &shelves)?));
        let (mut targets, mut unlisted) = (Vec::new(), BTreeMap::<Shelf, Index>::new());
        for (shelf, path, name, chunks) in &sets {
            // With its index lost, a shelf gets no new chunks.
            let listed = indexes[shelf].as_ref().map(|index| index.get(name));
            for &(_, part, argument) in *chunks {
                let exists =
                    listed.is_none_or(|parts| parts.is_some_and(|parts| parts.contains(&part)));
                targets.push((Target { chunk: Name { path, part }, exists }, argument));
                if !exists {
                    let parts =
                        unlisted.entry(*shelf).or_default().entry(name.clone()).or_default();
                    parts.insert(part..part + 1);
                }
            }
        }
        let result = apply(&targets)?;
        if !unlisted.is_empty() {
            // A chunk that was listed, and then vanished with no trace in the ledger, would stay lost.
            self.secure_writes()?;
            self.note(|changes| chunks.iter().for_each(|(key, ..)| changes.add_to(key)));
        }

        let unlisted = Vec::from_iter(unlisted);
        let paths = Vec::from_iter(unlisted.iter().map(|(shelf, _)| shelf.index_path()));
        let paths = Vec::from_iter(paths.iter().map(String::as_str));
        self.space.update(&paths, |position, index: &mut Option<Index>| {
            let (shelf, new) = &unlisted[position];
            if index.is_some() || !header.lists(*shelf) {
                let index = index.get_or_insert_default();
                for (name, parts) in new {
                    index.entry(name.clone()).or_default().extend(parts.iter().cloned());
                }
            }
            Ok(())
        })?;
        let could_be_torn = !unlisted.is_empty() && self.is_on_cluster();
        if could_be_torn && self.header()?.recoveries != header.recoveries {
            self.unlist_vanished(&unlisted)?;
        }
        let recoveries = header.recoveries;
        let header = self.change_header(|header| {
            shelves.iter().for_each(|&shelf| header.list(shelf));
            // A write that a recovery has cut across may be torn itself, and so settles no doubt.
            let is_whole = header.recoveries == recoveries;
            if is_whole && chunks.iter().any(|(key, ..)| **key == Key::Known) {
                header.doubts.torn.known = false;
            }
            for &period in periods {
                // A store that has notes leaves it to their owner to say when a period is whole.
                if is_whole && header.notes.data.is_null() {
                    header.doubts.settle(period);
                }
                if !header.is_dropped(period) {
                    header.track_mut(period.unit).recorded.insert(index_range(period));
                }
            }
            Ok(())
        })?;
        Ok((result, header))
    }
}

/// Turns writes to dropped periods into writes to the earlier sets.
fn redirect(header: &Header, sets: Sets) -> Sets {
    if sets.keys().all(|key| !matches!(key, Key::Period(_, period) if header.is_dropped(*period))) {
        return sets;
    }
    let mut redirected = Sets::new();
    for (key, parts) in sets {
        let set = redirected.entry(header.destination(&key)).or_default();
        for (part, mut ids) in parts {
            set.entry(part).and_modify(|held| held.append(&mut ids)).or_insert(ids);
        }
    }
    redirected
}
