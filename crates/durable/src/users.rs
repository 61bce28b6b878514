//! Between users' own ids and those in the sets: resolving and listing.

use std::ops::Range;

use cohortkit_core::{Dictionary, Error, Id, IdMap, IdSpace, Ids, Key, Operation, Result, Sample};

use crate::{
    DurableStore,
    catalog::Header,
    dictionary::{Action, Trie, UNKNOWN},
    format_1::{self, Migration},
    space::BATCH,
};

/// Integers stand for themselves at least this far to each side of a store's first users.
const REACH: u64 = 1 << 24;

/// The range of integers that stand for themselves in a store that is fed by a stream.
pub const STREAM_SPAN: u64 = REACH;

/// What a store knows of some users.
#[derive(Default)]
pub struct Lookup {
    /// Each user's id in the sets, unless they would need a dictionary entry and have none.
    pub ids: Vec<Option<u64>>,
    /// What was sought in the dictionary.
    pub names: Ids,
    /// The index of each of the names, or [`UNKNOWN`].
    pub indexes: Vec<u32>,
}

impl DurableStore {
    /// Fits a new store's id mapping to these users. Otherwise it is fitted to the first that are resolved.
    pub fn fit(&self, users: &Ids) -> Result<()> {
        self.fitted(users).map(drop)
    }

    fn fitted(&self, users: &Ids) -> Result<Header> {
        self.begin_batch()?;
        if self.sample().is_some() {
            // In a sample no integer stands for itself, since that would store a raw id.
            return self.header();
        }
        self.change_header(|header| {
            header.direct.get_or_insert_with(|| direct_range(users, self.expects_stream));
            Ok(())
        })
    }

    pub(crate) fn resolve_users(&mut self, users: &Ids) -> Result<Vec<u64>> {
        if self.layout.capabilities().ids == IdSpace::Hashed || users.is_empty() {
            return IdMap::new(IdSpace::Hashed).resolve(users);
        }
        let header = self.fitted(users)?;
        self.prepare_dictionary(&header)?;
        self.observe_erasures(&header)?;
        let resolved = match self.sample() {
            Some(sample) => {
                sample.resolve_by(users, |hashes| self.number(&header, &as_ids(hashes)))
            }
            None => IdMap::resolve_by(header.direct.as_ref(), users, |others| {
                self.number(&header, others)
            }),
        };
        // No set may hold an id until the loss of its entry, or of the direct range, would be noticed.
        let resolved = resolved.and_then(|ids| self.secure_writes().map(|()| ids));
        // What the trie remembers of a failed write may have been rolled back.
        resolved.inspect_err(|_| {
            self.trie = Trie::new(self.seed);
            self.leave_disrupted_batch();
        })
    }

    /// Brings the dictionary up to this format, and drops any of it that may be cached and stale.
    pub(crate) fn prepare_dictionary(&mut self, header: &Header) -> Result<()> {
        if header.migration != Migration::Done {
            self.migrate_dictionary()?;
        }
        self.trie.expect(self.space.disruptions(), &header.void);
        Ok(())
    }

    /// Each user's index. New users are numbered in order, which keeps a cohort's ids together.
    pub(crate) fn number(&mut self, header: &Header, users: &Ids) -> Result<Vec<u32>> {
        let mut distinct = Dictionary::default();
        let (positions, distinct) = (distinct.resolve(users)?, distinct.into_ids());
        let mut indexes = self.find(header, &distinct)?;
        self.remove_retired_entries(header, &distinct, &mut indexes)?;
        let new = Vec::from_iter((0..indexes.len()).filter(|&at| indexes[at] == UNKNOWN));
        if !new.is_empty() {
            if header.numbered == 0 {
                Trie::create_roots(&*self.space)?;
                // The ledger's first checkpoint takes whoever is numbered by then for an old user.
                self.note(|_| {});
                self.secure_writes()?;
            }
            let reserve = |header: &mut Header| {
                let numbered = header.numbered.checked_add(new.len() as u32);
                let full = || Error::TooLarge(format!("a dictionary holds at most {UNKNOWN} ids"));
                header.numbered = numbered.ok_or_else(full)?;
                Ok(())
            };
            let end = self.change_header(reserve)?.numbered;
            // No entry may have these indexes until every node knows that they are taken.
            self.secure_writes()?;
            let reserved = end - new.len() as u32..end;
            let mut given = Vec::from_iter(reserved.clone());
            let ids = distinct.select(new.iter().copied());
            self.trie.visit(&*self.space, Action::Add, &ids, &mut given)?;
            new.into_iter().zip(given).for_each(|(at, index)| indexes[at] = index);
            self.note_indexes(reserved);
        }
        self.note_indexes(indexes.iter().copied());
        Ok(positions.into_iter().map(|at| indexes[at as usize]).collect())
    }

    fn find(&mut self, header: &Header, users: &Ids) -> Result<Vec<u32>> {
        let mut indexes = vec![UNKNOWN; users.len()];
        if header.numbered > 0 {
            self.trie.visit(&*self.space, Action::Find, users, &mut indexes)?;
        }
        Ok(indexes)
    }

    /// Removes the entries whose indexes are void, or have been retired by a `forget` that may not
    /// have reached them yet, and makes those users unknown.
    fn remove_retired_entries(
        &mut self,
        header: &Header,
        users: &Ids,
        indexes: &mut [u32],
    ) -> Result<()> {
        let first = header.first_numbered();
        let is_retired = |at: &usize| {
            let index = indexes[*at];
            self.barred.contains(first + u64::from(index)) || header.void.contains(&index)
        };
        let retired = Vec::from_iter((0..indexes.len()).filter(is_retired));
        let mut old_indexes = Vec::from_iter(retired.iter().map(|&at| indexes[at]));
        retired.iter().for_each(|&at| indexes[at] = UNKNOWN);
        let users = users.select(retired.into_iter());
        self.trie.visit(&*self.space, Action::Remove, &users, &mut old_indexes)
    }

    /// Finds users without adding anyone to the dictionary.
    pub(crate) fn look_up(&mut self, header: &Header, users: &Ids) -> Result<Lookup> {
        let mut lookup = Lookup::default();
        let sample = self.sample();
        let mut find = |names: &Ids| {
            lookup.names = names.clone();
            lookup.indexes = self.find(header, names)?;
            Ok(lookup.indexes.clone())
        };
        let ids = match (sample, &header.direct) {
            (Some(sample), _) => sample.resolve_by(users, |hashes| find(&as_ids(hashes)))?,
            (None, Some(direct)) => IdMap::resolve_by(Some(direct), users, find)?,
            (None, None) => vec![Sample::OUTSIDE; users.len()],
        };
        let absent = [Sample::OUTSIDE, header.first_numbered() + u64::from(UNKNOWN)];
        lookup.ids = ids.into_iter().map(|id| (!absent.contains(&id)).then_some(id)).collect();
        Ok(lookup)
    }

    /// Every id in the dictionary, and each one's index.
    pub(crate) fn dictionary_entries(&self, header: &Header) -> Result<(Ids, Vec<u32>)> {
        match header.migration {
            _ if header.numbered == 0 => Ok(Default::default()),
            Migration::Copying => format_1::entries(&*self.space),
            Migration::Deleting | Migration::Done => Trie::entries(&*self.space),
        }
    }

    /// Gives `sink` the members of each set by their own ids, in batches, and returns the sets that
    /// are missing. Nothing of those is given. Fails on a sketch.
    pub fn members<'k, E: From<Error>>(
        &self,
        keys: &'k [Key],
        mut sink: impl FnMut(&Key, &Ids) -> Result<(), E>,
    ) -> Result<Vec<&'k Key>, E> {
        self.layout.capabilities().require(Operation::Enumeration)?;
        let header = self.inspected_header()?;
        let intact = keys.iter().filter(|key| header.is_intact(key));
        let sets = self.locate(&header, intact)?;
        let latest = self.header()?;
        let numbered = latest.numbered;
        let (names, indexes) = self.dictionary_entries(&latest)?;
        let mut positions =
            vec![usize::MAX; indexes.iter().max().map_or(0, |&last| last as usize + 1)];
        indexes.into_iter().enumerate().for_each(|(at, index)| positions[index as usize] = at);
        let first = header.first_numbered();
        let own = |id: u64| match id.checked_sub(first) {
            None => Some(Id::Integer(id)),
            Some(index) => names.get(*positions.get(index as usize)?),
        };
        // This is read after the dictionary, so it has every index whose entry had been removed.
        let barred = self.load_barred(&self.header()?)?;
        // Users who first came during the listing are left out, as are those who are forgotten.
        let is_listed = |id: &u64| *id < first + u64::from(numbered) && !barred.contains(*id);

        let mut missing = std::collections::BTreeSet::from_iter(keys);
        for set in sets {
            let mut chunks = Vec::new();
            for batch in Vec::from_iter(set.chunks(0..u64::MAX)).chunks(BATCH) {
                chunks.extend(self.layout.members(batch)?);
            }
            let Some(chunks) = chunks.into_iter().collect::<Option<Vec<_>>>() else { continue };
            for ids in chunks {
                let users = ids.into_iter().filter(is_listed).map(own).collect::<Option<Ids>>();
                sink(
                    set.key,
                    &users.ok_or_else(|| {
                        self.space.error("the store changed meanwhile: try again")
                    })?,
                )?;
            }
            missing.remove(set.key);
        }
        if self.inspected_header()?.doubts != header.doubts {
            return Err(self.space.error("a server restarted or failed over while reading").into());
        }
        Ok(missing.into_iter().collect())
    }
}

/// A sample's hashes as the dictionary takes them: as if each were a user's integer id.
fn as_ids(hashes: &[u64]) -> Ids {
    hashes.iter().copied().collect()
}

/// Every exact structure gets dense ids here, since scattered ones would cost a chunk each. If the
/// first users are integers that lie close together, there is room for many times as many.
fn direct_range(users: &Ids, is_stream: bool) -> Range<u64> {
    let integers = users.integers().filter(|_| is_stream).unwrap_or_default();
    let fitted = match integers.iter().min().zip(integers.iter().max()) {
        Some((&lowest, &highest)) if highest - lowest < STREAM_SPAN => {
            lowest..lowest.saturating_add(1)
        }
        _ => IdMap::fitted(IdSpace::Dense, users).direct_range().unwrap_or_default(),
    };
    if fitted.is_empty() {
        return 0..0;
    }
    let reach = (fitted.end - fitted.start).saturating_mul(8).max(REACH);
    let wide = fitted.start.saturating_sub(reach)..fitted.end.saturating_add(reach);
    IdMap::direct(wide).direct_range().filter(|range| !range.is_empty()).unwrap_or_default()
}
