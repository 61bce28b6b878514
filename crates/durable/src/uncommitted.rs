//! What a writer has written since its last commit, and its repair when a `forget` has cut across it.
//!
//! The sweep may have passed a chunk before this writer added a barred id to it, so the repair
//! takes barred ids out. The sweep may also have taken an integer out of some of the batch's sets
//! and not others. Once that integer is no longer barred, nothing says which it was, so the repair
//! adds all the batch's integers again.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use cohortkit_core::{Key, Operation, Result, Unit};
use roaring::RoaringTreemap;

use crate::{
    DurableStore,
    catalog::Header,
    writing::{HELD, Pending, Sets, deal},
};

/// The ids that have been written since the last commit, barred or not.
#[derive(Default)]
pub struct Uncommitted {
    /// The latest writes, as they came. Most batches end before these need to be packed.
    recent: Vec<Sets>,
    recent_ids: usize,
    packed: BTreeMap<Key, RoaringTreemap>,
    pub needs_repair: bool,
}

impl Uncommitted {
    fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.packed.is_empty()
    }

    fn push(&mut self, sets: Sets) {
        if self.recent_ids >= HELD {
            self.pack();
        }
        self.recent_ids += sets.values().flat_map(|parts| parts.values()).flatten().count();
        self.recent.push(sets);
    }

    fn pack(&mut self) {
        for (key, parts) in self.recent.drain(..).flatten() {
            self.packed.entry(key).or_default().extend(parts.into_values().flatten());
        }
        self.recent_ids = 0;
    }

    /// Lets go of the writes to periods that are being emptied.
    pub fn discard(&mut self, unit: Unit, indexes: &Range<i32>) {
        let is_kept = |key: &Key| match key {
            Key::Period(_, period) => period.unit != unit || !indexes.contains(&period.index),
            _ => true,
        };
        self.recent.iter_mut().for_each(|sets| sets.retain(|key, _| is_kept(key)));
        self.packed.retain(|key, _| is_kept(key));
    }
}

impl DurableStore {
    /// Reads the header before a write, and learns which ids are barred.
    pub(crate) fn begin_write(&mut self) -> Result<Header> {
        self.begin_batch()?;
        let header = self.header()?;
        self.observe_erasures(&header)?;
        self.uncommitted.needs_repair &= !self.uncommitted.is_empty();
        Ok(header)
    }

    /// Notes a write, given the header as it was afterwards, and repairs the batch if need be.
    pub(crate) fn end_write(&mut self, mut header: Header, sets: Sets) -> Result<()> {
        if !self.layout.capabilities().supports(Operation::Removal) {
            return Ok(());
        }
        // A barred user who reaches the seen set may have been claimed in the journal too.
        let mut seen = sets.get(&Key::Seen).into_iter().flat_map(|parts| parts.values());
        self.uncommitted.needs_repair |= seen.any(|ids| self.barred.has_any(ids));
        self.uncommitted.push(sets);
        self.observe_erasures(&header)?;
        while self.uncommitted.needs_repair {
            self.uncommitted.pack();
            self.remove_barred(&header)?;
            self.add_integers_again(header)?;
            self.uncommitted.needs_repair = false;
            header = self.header()?;
            self.observe_erasures(&header)?;
        }
        if self.space.is_locked() {
            self.uncommitted = Uncommitted::default();
        }
        Ok(())
    }

    fn remove_barred(&self, header: &Header) -> Result<()> {
        let barred = RoaringTreemap::from_iter(self.barred.ids());
        let mut sets = Sets::new();
        for (key, written) in &self.uncommitted.packed {
            let ids = Vec::from_iter(written & &barred);
            if ids.is_empty() {
                continue;
            }
            if *key == Key::Seen {
                self.release_claims(&ids)?;
            }
            // If the period has been dropped since, the ids may have been copied on.
            for key in BTreeSet::from([key.clone(), header.destination(key)]) {
                deal(self.layout.partition(), &ids, sets.entry(key).or_default());
            }
        }
        self.remove(header, &sets.iter().collect()).map(drop)
    }

    fn add_integers_again(&mut self, mut header: Header) -> Result<()> {
        let first_numbered = header.first_numbered();
        let keys = Vec::from_iter(self.uncommitted.packed.keys().cloned());
        let mut pending = Pending::default();
        for (position, key) in keys.iter().enumerate() {
            let written = self.uncommitted.packed[key].iter();
            let integers = Vec::from_iter(written.take_while(|&id| id < first_numbered));
            pending.insert(self.layout.partition(), key, &integers);
            if pending.is_full() || position + 1 == keys.len() {
                let mut sets = std::mem::take(&mut pending).sets;
                header = self.add(header, &mut sets, &BTreeSet::new())?;
            }
        }
        Ok(())
    }
}
