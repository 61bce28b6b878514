//! An open-addressing table from keys to indexes. Unlike a general hash map it can prefetch a
//! key's slot, which hides most of a look-up's cost once the table outgrows the cache.

use crate::{Error, Result, hints};

/// Marks a free slot, and so bounds the indexes.
pub const VACANT: u32 = u32::MAX;

#[derive(Debug, Clone, Copy)]
#[repr(C, packed(4))]
struct Slot<K: Copy> {
    key: K,
    index: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Table<K: Copy> {
    slots: Vec<Slot<K>>,
    len: usize,
}

impl<K: Copy + Default> Table<K> {
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        // A probe often runs on into the next cache line.
        let home = self.home(hash);
        for position in [home, home + 64 / size_of::<Slot<K>>()] {
            if let Some(slot) = self.slots.get(position) {
                hints::prefetch(slot);
            }
        }
    }

    /// The index of the key that `matches`.
    #[inline]
    pub fn find(&self, hash: u64, matches: impl Fn(K) -> bool) -> Option<u32> {
        let index = self.slots.get(self.probe(hash, matches))?.index;
        (index != VACANT).then_some(index)
    }

    /// Adds a key that the table lacks.
    pub fn insert(&mut self, key: K, index: u32, hash: impl Fn(K) -> u64) -> Result<()> {
        if (self.len + 1) * 4 > self.slots.len() * 3 {
            self.resize((self.slots.len() * 2).max(16), &hash)?;
        }
        self.place(key, index, hash(key));
        self.len += 1;
        Ok(())
    }

    /// Shrinks to three quarters full.
    pub fn compact(&mut self, hash: impl Fn(K) -> u64) {
        let slots = (self.len * 4).div_ceil(3);
        if slots < self.slots.len() {
            // With no memory for the smaller table, the larger one still serves.
            self.resize(slots, hash).ok();
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (u32, K)> {
        self.slots.iter().filter(|slot| slot.index != VACANT).map(|slot| (slot.index, slot.key))
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    /// The position of the matching key, or of the free slot where it would go.
    #[inline]
    fn probe(&self, hash: u64, matches: impl Fn(K) -> bool) -> usize {
        let mut position = self.home(hash);
        while self.slots.get(position).is_some_and(|s| !matches(s.key) && s.index != VACANT) {
            position = if position + 1 == self.slots.len() { 0 } else { position + 1 };
        }
        position
    }

    fn place(&mut self, key: K, index: u32, hash: u64) {
        let position = self.probe(hash, |_| false);
        self.slots[position] = Slot { key, index };
    }

    fn resize(&mut self, slots: usize, hash: impl Fn(K) -> u64) -> Result<()> {
        let slots = hints::table(Slot { key: K::default(), index: VACANT }, slots)
            .map_err(|_| Error::TooLarge("the id dictionary does not fit in memory".into()))?;
        let old = std::mem::replace(self, Self { slots, len: self.len });
        old.entries().for_each(|(index, key)| self.place(key, index, hash(key)));
        Ok(())
    }
}
