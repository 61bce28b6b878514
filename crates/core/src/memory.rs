use std::{
    borrow::Cow,
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet, hash_map::Entry},
};

use foldhash::HashMap;

use crate::{
    Answer, Capabilities, Cohort, Error, IdMap, Ids, Key, Notes, Operation, Period, Query, Result,
    Sample, Store, Subject, Unit,
};

/// A [`Store`] on the heap, for any [`Cohort`].
pub struct MemoryStore<C> {
    /// Not a set to copy, since an empty Bloom filter is as large as a full one.
    new_set: Box<dyn Fn() -> Result<C> + Send + Sync>,
    ids: IdMap,
    sets: HashMap<Key, C>,
    recorded: BTreeSet<Period>,
    horizons: BTreeMap<Unit, Period>,
    notes: Notes,
}

impl<C: Cohort> MemoryStore<C> {
    /// A store whose empty sets come from `new_set`, always with the same parameters.
    pub fn new(new_set: impl Fn() -> Result<C> + Send + Sync + 'static) -> Self {
        Self::with_ids(IdMap::new(C::CAPABILITIES.ids), new_set)
    }

    /// Like [`new`](Self::new), with a chosen mapping such as [`IdMap::fitted`].
    /// The mapping of a [`Sample`] needs an exact cohort, and makes the store's counts estimates.
    pub fn with_ids(ids: IdMap, new_set: impl Fn() -> Result<C> + Send + Sync + 'static) -> Self {
        Self {
            new_set: Box::new(new_set),
            ids,
            sets: HashMap::default(),
            recorded: BTreeSet::new(),
            horizons: BTreeMap::new(),
            notes: Notes::default(),
        }
    }

    /// The set under a key, if anything was written to it.
    pub fn get(&self, key: &Key) -> Option<&C> {
        self.sets.get(key)
    }

    /// The set that takes a key's writes.
    fn set_mut(&mut self, key: &Key) -> Result<&mut C> {
        let key = match key {
            Key::Period(subject, period) if self.is_dropped(*period) => {
                Key::Earlier(subject.clone(), period.unit)
            }
            _ => key.clone(),
        };
        Ok(match self.sets.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((self.new_set)()?),
        })
    }

    fn is_missing(&self, key: &Key) -> bool {
        match *key {
            Key::Period(_, period) => {
                !self.recorded.contains(&period) || self.notes.withholds(period)
            }
            // The earlier sets lack the users of any period that was withheld and then dropped.
            Key::Earlier(_, unit) => self.notes.withheld[unit as usize]
                .iter()
                .any(|run| self.is_dropped(Period { unit, index: run.start })),
            Key::Known | Key::Seen => false,
        }
    }

    fn is_dropped(&self, period: Period) -> bool {
        self.horizons.get(&period.unit).is_some_and(|&horizon| period < horizon)
    }
}

impl<C: Cohort> Store for MemoryStore<C> {
    fn capabilities(&self) -> Capabilities {
        self.ids.sample().map_or(C::CAPABILITIES, Capabilities::sampled)
    }

    fn resolve(&mut self, users: &Ids) -> Result<Vec<u64>> {
        self.ids.resolve(users)
    }

    fn insert(&mut self, key: &Key, ids: &[u64]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        match self.ids.sample() {
            // The set is created even if it gets no member, to show that it has users.
            Some(_) => self.set_mut(key)?.insert_many(&Sample::members(ids)),
            None => self.set_mut(key)?.insert_many(ids),
        }
        Ok(())
    }

    fn insert_bits(&mut self, key: &Key, words: &[u64]) -> Result<()> {
        if words.iter().all(|&word| word == 0) {
            Ok(())
        } else {
            self.set_mut(key)?.insert_bits(words)
        }
    }

    fn test_and_add(&mut self, key: &Key, ids: &[u64]) -> Result<Vec<bool>> {
        self.capabilities().require(Operation::TestAndAdd)?;
        match key {
            Key::Period(_, period) if self.is_dropped(*period) => {
                Err(Error::Invalid("cannot test ids against a dropped period".into()))
            }
            _ => self.set_mut(key)?.test_and_add(ids),
        }
    }

    fn has_seen(&self, ids: &[u64]) -> Result<Vec<bool>> {
        self.capabilities().require(Operation::Membership)?;
        match self.get(&Key::Seen) {
            Some(seen) => seen.contains_many(ids),
            None => Ok(vec![false; ids.len()]),
        }
    }

    fn record(&mut self, period: Period) -> Result<()> {
        if !self.is_dropped(period) {
            self.recorded.insert(period);
        }
        Ok(())
    }

    fn recorded(&self, unit: Unit) -> Result<Vec<Period>> {
        Ok(self.recorded.iter().copied().filter(|period| period.unit == unit).collect())
    }

    fn notes(&self) -> Result<Notes> {
        Ok(self.notes.clone())
    }

    fn annotate(&mut self, change: &mut dyn FnMut(&mut Notes) -> Result<()>) -> Result<()> {
        let mut notes = self.notes.clone();
        change(&mut notes)?;
        self.notes = notes;
        Ok(())
    }

    fn horizon(&self, unit: Unit) -> Result<Option<Period>> {
        Ok(self.horizons.get(&unit).copied())
    }

    fn subjects(&self) -> Result<Vec<Subject>> {
        let subjects = self.sets.keys().filter_map(Key::subject);
        Ok(BTreeSet::from_iter(subjects).into_iter().cloned().collect())
    }

    fn held_keys(&self) -> Option<Vec<&Key>> {
        Some(self.sets.keys().collect())
    }

    fn may_have_users(&self, keys: &[Key]) -> Result<Vec<bool>> {
        Ok(keys.iter().map(|key| self.sets.contains_key(key)).collect())
    }

    fn drop_before(&mut self, horizon: Period) -> Result<()> {
        let is_old = |period: &Period| period.unit == horizon.unit && *period < horizon;
        let is_old_key = |key: &Key| matches!(key, Key::Period(_, period) if is_old(period));
        for key in Vec::from_iter(self.sets.keys().filter(|key| is_old_key(key)).cloned()) {
            if let (Key::Period(subject, _), Some(set)) = (key.clone(), self.sets.remove(&key)) {
                self.set_mut(&Key::Earlier(subject, horizon.unit))?.union_with(&set)?;
            }
        }
        self.recorded.retain(|period| !is_old(period));
        if !self.is_dropped(horizon) {
            self.horizons.insert(horizon.unit, horizon);
        }
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        self.ids.compact();
        self.sets.shrink_to_fit();
        self.sets.values_mut().for_each(C::compact);
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn run(&self, query: &Query) -> Result<Answer> {
        let empty = LazyCell::new(&self.new_set);
        let answer = query.evaluate(|key| {
            Ok(match self.get(key) {
                _ if self.is_missing(key) => None,
                Some(set) => Some(Cow::Borrowed(set)),
                None => Some(Cow::Borrowed(empty.as_ref().map_err(Error::clone)?)),
            })
        })?;
        answer.scaled(self.ids.sample())
    }
}
