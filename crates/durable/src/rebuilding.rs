//! Deleting some of a period's sets, and building a long period again from short ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use cohortkit_core::{Key, Period, Result, Unit};

use crate::{
    DurableStore,
    catalog::{Header, Index, Shelf},
};

impl DurableStore {
    /// Deletes the sets with these keys, which then read as empty. A set whose deletion is cut off
    /// reads as missing until it is deleted again.
    pub fn delete_sets(&mut self, keys: &[Key]) -> Result<()> {
        let header = self.interrupt_others()?;
        // Chunks go first. One that outlived its entry would come back with the set's next write.
        let sets = self.locate(&header, keys.iter())?;
        self.space.delete(&Vec::from_iter(sets.iter().flat_map(|set| set.chunks(0..u64::MAX))))?;

        for key in keys {
            if let Key::Period(_, period) = key {
                self.note_emptied(*period);
            }
        }
        self.secure_writes()?;

        let mut names = BTreeMap::<String, Vec<String>>::new();
        for (shelf, name) in keys.iter().map(Shelf::of) {
            names.entry(shelf.index_path()).or_default().push(name);
        }
        let paths = Vec::from_iter(names.keys().map(String::as_str));
        self.space.update(&paths, |position, index: &mut Option<Index>| {
            if let Some(index) = index {
                names[paths[position]].iter().for_each(|name| _ = index.remove(name));
            }
            Ok(())
        })
    }

    /// Adds to a period's sets those of the shorter periods with these indexes. Returns `false` if
    /// any of them had lost data, so that the period is not whole.
    pub fn merge_periods(&mut self, into: Period, unit: Unit, indexes: Range<i32>) -> Result<bool> {
        let before = self.interrupt_others()?;
        let shelves = indexes.map(|index| Shelf::Period(Period { unit, index }));
        let shelves = Vec::from_iter(shelves.filter(|&shelf| before.lists(shelf)));
        let mut is_whole = true;
        let mut merged_keys = BTreeSet::new();
        // One period at a time, since a write changes each chunk once.
        for (shelf, index) in shelves.iter().zip(before.indexes(&*self.space, &shelves)?) {
            is_whole &= index.is_some();
            let names = Vec::from_iter(index.into_iter().flatten().map(|(name, _)| name));
            let sources = Vec::from_iter(names.iter().map(|name| shelf.key(name)));
            let targets = Vec::from_iter(names.iter().map(|name| Shelf::Period(into).key(name)));
            let header = self.header()?;
            let sets = self.locate(&header, sources.iter())?;
            let mut merges = Vec::new();
            for (set, target) in sets.iter().zip(&targets) {
                merges.extend(set.chunks(0..u64::MAX).map(|chunk| (target, chunk.part, chunk)));
            }
            let (merged, _) =
                self.write(&header, &merges, &BTreeSet::new(), |all| self.layout.merge(all))?;
            is_whole &= sets.len() == sources.len() && !merged.contains(&false);
            merged_keys.extend(targets.iter().cloned());
        }
        self.note_emptied(into);
        self.sweep_after_merge(&before, &Vec::from_iter(merged_keys))?;
        Ok(is_whole)
    }

    /// Takes out of some sets any user whom a `forget` was erasing while others were merged into
    /// them, given the header from before the merge.
    pub(crate) fn sweep_after_merge(&self, before: &Header, keys: &[Key]) -> Result<()> {
        let after = self.header()?;
        if after.erasures != before.erasures || !after.erasures.ids.is_empty() {
            self.sweep(&after, keys, &self.load_barred(&after)?.ids())?;
        }
        Ok(())
    }

    /// Makes every query and every write that is under way begin again, and returns the header.
    fn interrupt_others(&mut self) -> Result<Header> {
        self.flush()?;
        self.change_header(|header| {
            header.revision += 1;
            Ok(())
        })
    }
}
