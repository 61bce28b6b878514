//! Making a store sound again after one of its nodes has gone back in time.
//!
//! The first writer to notice does this before any write of its own. Each step can be repeated, and
//! the ledger shows the rollback until the last is over, so the next writer finishes a recovery that
//! was cut off.
//!
//! Users who were numbered since the node's state may have lost their dictionary entries, and would
//! be counted twice once they got new ones. So those indexes become *void*: they are taken out of
//! every set and never used again. Only periods that are in doubt can have them, so each set is then
//! part of what it should be, and sending its events again makes it whole.

use std::collections::{BTreeMap, BTreeSet};

use cohortkit_core::{Key, Result, Unit};

use crate::{
    DurableStore, Name, Target,
    catalog::{Header, Index, Shelf, index_range, periods},
    checkpoint::Rollback,
    dictionary::Trie,
    ledger::{Changes, Ledger},
    seen::BEGUN,
    writing::{Parts, Sets, deal},
};

/// The chunks that a space really holds, whether or not they are listed.
type Found = BTreeMap<Shelf, Index>;

impl DurableStore {
    pub(crate) fn recover(&self, rollback: &Rollback) -> Result<()> {
        let doubts = rollback.doubts();
        let Ledger { direct, numbered, .. } = &rollback.newest;
        let header = self.change_header(|header| {
            header.revision += 1;
            header.recoveries += 1;
            header.doubts.extend(&doubts);
            let indexes = std::mem::take(&mut header.doubts.torn.indexes);
            header.void.extend(indexes);
            if !rollback.is_whole {
                header.numbered = header.numbered.max(*numbered);
                header.direct = header.direct.take().or(direct.clone());
            }
            Ok(())
        })?;
        if rollback.is_whole {
            return Ok(());
        }

        // A dictionary's roots may be made afresh only if no entry that still counts is gone.
        let mut entered = rollback.newest.entered.iter().flat_map(|indexes| indexes.iter());
        if header.numbered > 0 && entered.all(|indexes| header.void.gaps(indexes).next().is_none())
        {
            Trie::create_roots(&*self.space)?;
        }
        if doubts.torn.history {
            self.space.delete(&[Name { path: BEGUN, part: 0 }])?;
        }
        // A writer that was cut off may have made an index that the header does not list yet.
        let written = |unit: Unit| periods(unit, &doubts.torn.added[unit as usize]);
        let mut shelves = header.shelves();
        shelves.extend(Unit::ALL.into_iter().flat_map(written).map(Shelf::Period));
        let listed = shelves.iter().copied().zip(header.indexes(&*self.space, &shelves)?);
        let listed = Found::from_iter(listed.map(|(shelf, it)| (shelf, it.unwrap_or_default())));
        let found = self.find_chunks()?;
        self.sweep_void(&header, &found)?;
        self.list_again(&header, &doubts.torn, &listed, &found)
    }

    fn find_chunks(&self) -> Result<Found> {
        let mut found = Found::new();
        for (path, part) in self.space.names()? {
            if let Some((shelf, name)) = Shelf::of_chunk(&path) {
                let parts = found.entry(shelf).or_default().entry(name.into()).or_default();
                parts.insert(part..part.saturating_add(1));
            }
        }
        Ok(found)
    }

    fn sweep_void(&self, header: &Header, found: &Found) -> Result<()> {
        let indexes = header.void.iter().cloned().flatten();
        let ids = Vec::from_iter(indexes.map(|index| header.first_numbered() + u64::from(index)));
        let mut void = Parts::default();
        deal(self.layout.partition(), &ids, &mut void);
        for (shelf, index) in found {
            let sets = Vec::from_iter(index.iter().map(|(name, parts)| (shelf.path(name), parts)));
            let mut chunks = Vec::new();
            for (path, parts) in &sets {
                for (&part, ids) in void.iter().filter(|(part, _)| parts.contains(part)) {
                    chunks.push((Target { chunk: Name { path, part }, exists: true }, &ids[..]));
                }
            }
            self.remove_from_chunks(&chunks)?;
        }
        Ok(())
    }

    /// Fails if a recovery has made any of these ids void since they were resolved.
    pub(crate) fn require_no_void(&self, header: &Header, sets: &Sets) -> Result<()> {
        let mut ids = sets.values().flat_map(|parts| parts.values()).flatten();
        if !header.void.is_empty() && ids.any(|&id| header.is_void(id)) {
            return Err(self.space.error("a server restarted or failed over while writing"));
        }
        Ok(())
    }

    /// Takes void ids out of the chunks that a failed write may have reached after a recovery's sweep.
    pub(crate) fn take_back_void(&self, sets: &Sets) -> Result<()> {
        let header = self.header()?;
        for (key, parts) in sets.iter().filter(|_| !header.void.is_empty()) {
            let (shelf, name) = Shelf::of(key);
            let path = shelf.path(&name);
            for (&part, ids) in parts {
                let void = Vec::from_iter(ids.iter().copied().filter(|&id| header.is_void(id)));
                let target = Target { chunk: Name { path: &path, part }, exists: true };
                if !void.is_empty() {
                    self.remove_from_chunks(&[(target, &void)])?;
                }
            }
        }
        Ok(())
    }

    /// Unlists those of some new chunks that a rollback took before they were listed. A recovery
    /// that came between the two could not have known of them.
    pub(crate) fn unlist_vanished(&self, new: &[(Shelf, Index)]) -> Result<()> {
        // The first try may only discover that its connection is broken.
        let found = self.find_chunks().or_else(|_| self.find_chunks())?;
        for (shelf, listed) in new {
            self.space.update(&[&shelf.index_path()], |_, index: &mut Option<Index>| {
                for (name, parts) in listed {
                    let present = found.get(shelf).and_then(|index| index.get(name));
                    let present = present.cloned().unwrap_or_default();
                    if let Some(now) = index.as_mut().and_then(|index| index.get_mut(name)) {
                        parts.iter().flat_map(|it| present.gaps(it)).for_each(|it| now.remove(it));
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Makes the index of each shelf in doubt say which chunks there really are. `listed` is what the
    /// indexes said before those were `found`.
    fn list_again(
        &self,
        header: &Header,
        torn: &Changes,
        listed: &Found,
        found: &Found,
    ) -> Result<()> {
        let none = Index::new();
        for &shelf in BTreeSet::from_iter(listed.keys().chain(found.keys())) {
            let present = found.get(&shelf).unwrap_or(&none);
            let is_in_doubt = match shelf {
                Shelf::Period(period) => torn.touches(period.unit, &index_range(period)),
                Shelf::Earlier(unit) => {
                    let dropped = header.track(unit).dropped();
                    torn.touches(unit, &dropped) || !torn.dropped[unit as usize].is_empty()
                }
                Shelf::Ever => torn.known || torn.seen || torn.history,
            };
            if matches!(shelf, Shelf::Period(it) if header.is_dropped(it) && !header.lists(shelf)) {
                self.space.delete_unlisted(&shelf.path(""))?;
            } else if is_in_doubt {
                self.list_shelf_again(shelf, listed.get(&shelf).unwrap_or(&none), present)?;
            }
        }
        Ok(())
    }

    fn list_shelf_again(&self, shelf: Shelf, listed: &Index, present: &Index) -> Result<()> {
        self.space.update(&[&shelf.index_path()], |_, index: &mut Option<Index>| {
            let index = index.get_or_insert_default();
            // Once another writer has ended the recovery, what was absent may have been made again.
            if self.pending_rollback()?.is_some() {
                for (name, parts) in listed {
                    let now = index.entry(name.clone()).or_default();
                    parts.iter().for_each(|parts| now.remove(parts.clone()));
                }
            }
            for (name, parts) in present {
                index.entry(name.clone()).or_default().extend(parts.iter().cloned());
            }
            index.retain(|_, parts| !parts.is_empty());
            Ok(())
        })?;
        let list = |header: &mut Header| {
            header.list(shelf);
            Ok(())
        };
        self.change_header(list).map(drop)
    }
}

impl Header {
    /// Whether a resolved id stands for a void index.
    pub(crate) fn is_void(&self, id: u64) -> bool {
        let index = id.checked_sub(self.first_numbered()).and_then(|it| u32::try_from(it).ok());
        index.is_some_and(|index| self.void.contains(&index))
    }

    /// Whether a set may have been torn by a rollback.
    pub(crate) fn doubts(&self, key: &Key) -> bool {
        let torn = &self.doubts.torn;
        match key {
            Key::Period(_, period) => torn.touches(period.unit, &index_range(*period)),
            Key::Earlier(_, unit) => torn.touches(*unit, &self.track(*unit).dropped()),
            Key::Known => torn.known,
            Key::Seen => false,
        }
    }
}
