use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use crate::{Error, Id, Ids, Result, hints};

/// Numbers distinct ids 0, 1, 2… in order of first appearance.
///
/// It compares whole ids, so two users never share an index, and its hash is randomly seeded.
/// Unlike a general hash map it fetches memory for many ids at once, which hides most of a look-up's cost once the table
/// outgrows the cache.
#[derive(Debug, Clone, Default)]
pub struct Dictionary {
    /// Open addressing with linear probing, at most three quarters full.
    slots: Vec<Slot>,
    ids: Ids,
    hasher: RandomState,
}

#[derive(Debug, Clone, Copy)]
struct Slot {
    /// Enough of the id's hash to place it, and to pass over other ids unread.
    hash: u32,
    index: u32,
}

const VACANT: Slot = Slot { hash: 0, index: u32::MAX };

/// Ids whose memory is fetched together.
const GROUP: usize = 256;

impl Dictionary {
    /// The most ids that a dictionary holds.
    pub const CAPACITY: u32 = VACANT.index;

    /// Each id's index, adding the ids that are new.
    pub fn resolve(&mut self, ids: &Ids) -> Result<Vec<u32>> {
        let mut indexes = vec![0; ids.len()];
        let (mut hashes, mut positions) = ([0; GROUP], [0; GROUP]);
        for (group, indexes) in indexes.chunks_mut(GROUP).enumerate() {
            self.reserve(indexes.len())?;
            let id = |offset: usize| ids.get(group * GROUP + offset).expect("it is in range");
            let (hashes, positions) =
                (&mut hashes[..indexes.len()], &mut positions[..indexes.len()]);
            for (offset, (hash, position)) in hashes.iter_mut().zip(&mut *positions).enumerate() {
                *hash = self.hash(id(offset));
                *position = self.home(*hash);
            }
            // A probe may run on into the next cache line.
            hints::warm(&self.slots, positions.iter().flat_map(|&home| [home, home + 4]));
            // The first slot with the same hash nearly always has the same id.
            for (position, &hash) in positions.iter_mut().zip(&*hashes) {
                *position = self.probe(*position, |slot| slot.hash == hash);
            }
            self.ids.warm(positions.iter().map(|&position| self.slots[position].index as usize));
            for (offset, index) in indexes.iter_mut().enumerate() {
                *index = self.find_or_add(id(offset), hashes[offset], positions[offset])?;
            }
        }
        Ok(indexes)
    }

    /// Every id, at the position of its index.
    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// The same, without the table that finds them.
    pub fn into_ids(self) -> Ids {
        self.ids
    }

    /// Gives back the memory that was held for growth.
    pub fn compact(&mut self) {
        let slots = (self.ids.len() * 4).div_ceil(3);
        if slots < self.slots.len() {
            // With no memory for the smaller table, the larger one still serves.
            _ = self.resize(slots);
        }
        self.ids.compact();
    }

    #[inline(always)]
    fn hash(&self, id: Id) -> u32 {
        (match id {
            Id::Integer(integer) => self.hasher.hash_one(integer),
            Id::Uuid(uuid) => self.hasher.hash_one(uuid),
            Id::Text(text) => self.hasher.hash_one(text),
        }) as u32
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 32) as usize
    }

    /// The first slot from `position` that is vacant or matches.
    #[inline(always)]
    fn probe(&self, mut position: usize, matches: impl Fn(Slot) -> bool) -> usize {
        while self.slots[position].index != VACANT.index && !matches(self.slots[position]) {
            position = if position + 1 == self.slots.len() { 0 } else { position + 1 };
        }
        position
    }

    #[inline(always)]
    fn find_or_add(&mut self, id: Id, hash: u32, from: usize) -> Result<u32> {
        let matches =
            |slot: Slot| slot.hash == hash && self.ids.get(slot.index as usize) == Some(id);
        let position = self.probe(from, matches);
        if self.slots[position].index == VACANT.index {
            if self.ids.len() == Self::CAPACITY as usize {
                return Err(Error::TooLarge(format!(
                    "a dictionary holds at most {} ids",
                    Self::CAPACITY
                )));
            }
            self.slots[position] = Slot { hash, index: self.ids.len() as u32 };
            self.ids.push(id);
        }
        Ok(self.slots[position].index)
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        let needed = ((self.ids.len() + more) * 4).div_ceil(3);
        if needed > self.slots.len() {
            self.resize(needed.max(self.slots.len() * 2))
        } else {
            Ok(())
        }
    }

    fn resize(&mut self, slots: usize) -> Result<()> {
        let slots = hints::table(VACANT, slots)
            .map_err(|_| Error::TooLarge("the id dictionary does not fit in memory".into()))?;
        let mut old = std::mem::replace(&mut self.slots, slots);
        // `retain` would branch on each slot, and guess wrong about half the time.
        let mut used = 0;
        for position in 0..old.len() {
            old[used] = old[position];
            used += usize::from(old[used].index != VACANT.index);
        }
        for &slot in &old[..used] {
            let position = self.probe(self.home(slot.hash), |_| false);
            self.slots[position] = slot;
        }
        Ok(())
    }
}
