//! Forgetting users while other processes write.
//!
//! `forget` has three steps. It announces the users' resolved ids in the header. It removes their
//! dictionary entries and sweeps the ids from every set. Then it withdraws the announcement. The
//! first and last steps each raise a counter, which a writer reads after every write.
//!
//! An announced id is *barred*: writers leave it out. A dictionary index stays barred for ever, in
//! the record of retired indexes, and a user who returns gets a new one. An integer that stands for
//! itself is barred only during the sweep, since keeping it would be keeping the user's id.
//!
//! A writer that finds the counter changed [repairs](crate::uncommitted) its batch. So a batch that
//! ends before the announcement is swept, one that ends during the sweep has left the user out, and
//! one that ends later has the user everywhere or, under a retired index, nowhere.
//!
//! If `forget` is cut off, the announcement stays, and the next one finishes its work. The bar on
//! integers lapses meanwhile, and writers remove any entry whose index is barred, so a user who
//! returns is not shut out.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, SystemTime},
};

use cohortkit_core::{Ids, Key, Operation, Result};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::{
    DurableStore, Name, Target, Write,
    catalog::Header,
    dictionary::Action,
    space::BATCH,
    uncommitted::Uncommitted,
    writing::{Parts, deal},
};

/// The record of the resolved ids whose dictionary entries have been removed.
const RETIRED: &str = "retired";

/// How long an announcement bars integers if it is not withdrawn.
const LEASE: Duration = Duration::from_secs(600);

/// What [`DurableStore::forget`] did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Forgotten {
    /// How many times a user was taken out of a set.
    pub memberships: usize,
    /// The positions, among the users given, of those of whom the store had no trace.
    pub not_found: Vec<usize>,
}

/// What a store's header says of forgetting.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Erasures {
    /// Goes up whenever ids are announced or withdrawn.
    counter: u64,
    /// The resolved ids that are being swept.
    pub ids: BTreeSet<u64>,
    /// When the bar on the integers among them lapses, in seconds since 1970.
    until: u64,
}

/// The counter, and whether integers are barred. While it stays the same, so do the barred ids.
type Stage = (u64, bool);

impl Erasures {
    pub fn is_unused(&self) -> bool {
        self.counter == 0
    }

    fn stage(&self) -> Stage {
        (self.counter, !self.ids.is_empty() && now() < self.until)
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// The resolved ids that must not be added to any set.
#[derive(Default)]
pub struct Barred {
    stage: Stage,
    ids: HashSet<u64>,
}

impl Barred {
    pub fn ids(&self) -> Vec<u64> {
        self.ids.iter().copied().collect()
    }

    pub fn contains(&self, id: u64) -> bool {
        self.ids.contains(&id)
    }

    pub fn has_any(&self, ids: &[u64]) -> bool {
        !self.ids.is_empty() && ids.iter().any(|&id| self.contains(id))
    }

    /// The ids that are not barred, or `None` if there were some and all are barred.
    pub fn filter<'a>(&self, ids: &'a [u64]) -> Option<Cow<'a, [u64]>> {
        if !self.has_any(ids) {
            return Some(ids.into());
        }
        let allowed = Vec::from_iter(ids.iter().copied().filter(|&id| !self.contains(id)));
        (!allowed.is_empty()).then(|| allowed.into())
    }
}

impl DurableStore {
    /// Erases users from every set, from the dictionary and from the first-seen journal. Fails on
    /// a sketch. If it is cut off, running it again finishes it. In a file it takes effect at the
    /// next commit.
    ///
    /// Other writers may be at work. All that one writes between two commits then has a user either
    /// wherever it put them, or nowhere.
    pub fn forget(&mut self, users: &Ids) -> Result<Forgotten> {
        self.layout.capabilities().require(Operation::Removal)?;
        self.flush()?;
        // A repair of this handle's earlier writes would bring the users back.
        self.uncommitted = Uncommitted::default();
        self.begin_batch()?;
        let header = self.header()?;
        self.prepare_dictionary(&header)?;
        // A user may have been forgotten, and numbered again, since their bucket was cached.
        self.trie.clear_cache();
        let mut lookup = self.look_up(&header, users)?;
        let own_ids = BTreeSet::from_iter(lookup.ids.iter().flatten().copied());

        let mut removed = Vec::new();
        let mut is_done = own_ids.is_empty() && header.erasures.ids.is_empty();
        while !is_done {
            let announced = self.announce(&own_ids)?;
            self.retire(&announced)?;
            self.remove_entries(&announced, &lookup.names, &mut lookup.indexes)?;
            removed.extend(self.sweep_everything(&announced)?);
            is_done = self.withdraw(&announced)?;
        }

        let were_members = HashSet::from_iter(removed.iter().copied());
        let was_found = |id: u64| id >= header.first_numbered() || were_members.contains(&id);
        let not_found = (0..users.len()).filter(|&at| !lookup.ids[at].is_some_and(was_found));
        Ok(Forgotten { memberships: removed.len(), not_found: not_found.collect() })
    }

    /// Adds ids to those that are being swept, and returns the header as it was left.
    fn announce(&self, ids: &BTreeSet<u64>) -> Result<Header> {
        self.change_header(|header| {
            header.erasures.counter += 1;
            header.erasures.ids.extend(ids);
            header.erasures.until = now() + LEASE.as_secs();
            Ok(())
        })
    }

    /// Bars the announced dictionary indexes for ever.
    fn retire(&self, announced: &Header) -> Result<()> {
        let numbered = announced.erasures.ids.range(announced.first_numbered()..);
        self.space.update(&[RETIRED], |_, retired: &mut Option<BTreeSet<u64>>| {
            for &id in numbered.clone() {
                retired.get_or_insert_default().insert(id);
            }
            Ok(())
        })
    }

    fn remove_entries(&mut self, header: &Header, names: &Ids, indexes: &mut [u32]) -> Result<()> {
        if header.numbered == 0 {
            return Ok(());
        }
        self.trie.visit(&*self.space, Action::Remove, names, indexes)
    }

    /// Takes the announced ids out of every set and the journal, and returns one for each membership.
    fn sweep_everything(&self, announced: &Header) -> Result<Vec<u64>> {
        // A drop copies members from set to set, and so could carry one past the sweep.
        self.finish_drops(announced)?;
        let header = self.header()?;
        // Chunks that have lost their index cannot be read, but may hold these users.
        let shelves = header.shelves();
        for (shelf, index) in shelves.iter().zip(header.indexes(&*self.space, &shelves)?) {
            if index.is_none() {
                self.space.delete_unlisted(&shelf.path(""))?;
            }
        }
        let ids = Vec::from_iter(announced.erasures.ids.iter().copied());
        let removed = self.sweep(&header, &self.keys()?, &ids)?;
        self.release_claims(&ids)?;
        Ok(removed)
    }

    /// Ends an announcement. Returns `false`, changing nothing, if the sweep must be done again:
    /// a drop has begun during it, or another `forget` has lifted the bar before it was over.
    fn withdraw(&self, announced: &Header) -> Result<bool> {
        let mut is_clean = false;
        self.change_header(|header| {
            let swept = &announced.erasures.ids;
            is_clean =
                header.horizons() == announced.horizons() && header.erasures.ids.is_superset(swept);
            if is_clean {
                header.erasures.counter += 1;
                header.erasures.ids.retain(|id| !swept.contains(id));
            }
            Ok(())
        })?;
        Ok(is_clean)
    }

    pub(crate) fn release_claims(&self, ids: &[u64]) -> Result<()> {
        self.space.journal().map_or(Ok(()), |journal| journal.release(ids, None))
    }

    /// Takes the same ids out of each of some sets, and returns one for each membership.
    pub(crate) fn sweep(&self, header: &Header, keys: &[Key], ids: &[u64]) -> Result<Vec<u64>> {
        let mut parts = Parts::default();
        deal(self.layout.partition(), ids, &mut parts);
        self.remove(header, &keys.iter().map(|key| (key, &parts)).collect())
    }

    /// Takes ids out of sets, and returns one for each membership.
    pub(crate) fn remove(
        &self,
        header: &Header,
        sets: &BTreeMap<&Key, &Parts>,
    ) -> Result<Vec<u64>> {
        let stored = self.locate(header, sets.keys().copied())?;
        let mut reads = Vec::new();
        for set in &stored {
            for (&part, ids) in sets[set.key].iter().filter(|(part, _)| set.parts.contains(part)) {
                let chunk = Name { path: &set.path, part };
                reads.push((Target { chunk, exists: true }, &ids[..]));
            }
        }
        self.remove_from_chunks(&reads)
    }

    /// Takes ids out of the chunks that have them, and returns one for each membership.
    pub(crate) fn remove_from_chunks(&self, reads: &[Write]) -> Result<Vec<u64>> {
        let mut removed = Vec::new();
        for reads in reads.chunks(BATCH) {
            let mut writes = Vec::new();
            for (&(target, ids), answers) in reads.iter().zip(self.layout.contains(reads)?) {
                let members = ids.iter().zip(answers.unwrap_or_default()).filter(|pair| pair.1);
                let members = Vec::from_iter(members.map(|pair| *pair.0));
                if !members.is_empty() {
                    writes.push((target, members));
                }
            }
            self.layout.remove(&Vec::from_iter(writes.iter().map(|(at, ids)| (*at, &ids[..]))))?;
            removed.extend(writes.into_iter().flat_map(|(_, members)| members));
        }
        Ok(removed)
    }

    pub(crate) fn load_barred(&self, header: &Header) -> Result<Barred> {
        if header.erasures.is_unused() {
            return Ok(Barred::default());
        }
        let stage @ (_, bars_integers) = header.erasures.stage();
        let lowest = if bars_integers { 0 } else { header.first_numbered() };
        let retired: Option<HashSet<u64>> = self.space.load(&[RETIRED])?.pop().flatten();
        let mut ids = retired.unwrap_or_default();
        ids.extend(header.erasures.ids.range(lowest..));
        Ok(Barred { stage, ids })
    }

    /// Brings the barred ids up to date with a header, and notes if the batch needs a repair.
    pub(crate) fn observe_erasures(&mut self, header: &Header) -> Result<()> {
        if header.erasures.stage() != self.barred.stage {
            self.barred = self.load_barred(header)?;
            self.trie.clear_cache();
            self.uncommitted.needs_repair = true;
        }
        Ok(())
    }
}
