use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use crate::{Error, Id, Ids, Result, hints};

/// Numbers distinct ids 0, 1, 2… in order of first appearance.
///
/// It compares whole ids, so two users never share an index, and its hash is randomly seeded.
/// Unlike a general hash map it fetches memory for the ids to come, which hides most of a look-up's
/// cost once the table outgrows the cache.
#[derive(Debug, Clone, Default)]
pub struct Dictionary {
    /// At most three quarters full. What does not fit in its own bucket goes in the next.
    buckets: Vec<Bucket>,
    ids: Ids,
    hasher: RandomState,
}

/// A cache line of slots, filled in order.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    /// Enough of each id's hash to place it, and to pass over other ids unread. A vacant slot has 0.
    hashes: [u32; SLOTS],
    indexes: [u32; SLOTS],
}

const SLOTS: usize = 8;
const IDS_PER_BUCKET: usize = SLOTS * 3 / 4;

/// How many ids lie between one step of a look-up and the next, while its memory arrives.
const AHEAD: usize = 12;

impl Bucket {
    /// The index with this hash if there is just one, and otherwise any number. On its own this
    /// compiles to a few vector instructions, but inlined, to a branch for each slot.
    #[inline(never)]
    fn guess(&self, hash: u32) -> u32 {
        let masked = |slot: usize| self.indexes[slot] * u32::from(self.hashes[slot] == hash);
        (0..SLOTS).map(masked).fold(0, |all, index| all | index)
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.hashes.iter().map(|&hash| u32::from(hash != 0)).sum::<u32>() as usize
    }
}

impl Dictionary {
    /// The most ids that a dictionary holds.
    pub const CAPACITY: u32 = u32::MAX;

    /// Each id's index, adding the ids that are new.
    pub fn resolve(&mut self, ids: &Ids) -> Result<Vec<u32>> {
        let hashes = ids.map(
            #[inline(always)]
            |id| self.hash(id),
        );
        let mut indexes = vec![0; hashes.len()];
        if self.buckets.is_empty() && !ids.is_empty() {
            self.resize(1)?;
        }
        for row in 0..hashes.len() {
            if let Some(&hash) = hashes.get(row + 3 * AHEAD) {
                hints::prefetch(&self.buckets[self.home(hash)]);
            }
            if let Some(&hash) = hashes.get(row + 2 * AHEAD) {
                let guess = self.buckets[self.home(hash)].guess(hash);
                indexes[row + 2 * AHEAD] = guess;
                self.ids.prefetch(guess as usize);
                self.ids.prefetch_text(indexes[row + AHEAD] as usize);
            }
            if !self.ids.is_same(indexes[row] as usize, ids, row) {
                indexes[row] = self.find_or_add(ids, row, hashes[row])?;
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
        let buckets = self.ids.len().div_ceil(IDS_PER_BUCKET);
        if buckets < self.buckets.len() {
            // With no memory for the smaller table, the larger one still serves.
            _ = self.resize(buckets);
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
            | 1
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, position: usize) -> usize {
        if position + 1 == self.buckets.len() { 0 } else { position + 1 }
    }

    #[inline(never)]
    fn find_or_add(&mut self, ids: &Ids, row: usize, hash: u32) -> Result<u32> {
        let mut position = self.home(hash);
        loop {
            let Bucket { hashes, indexes } = &self.buckets[position];
            let is_match = |&slot: &usize| {
                hashes[slot] == hash && self.ids.is_same(indexes[slot] as usize, ids, row)
            };
            match (0..SLOTS).find(is_match) {
                Some(slot) => return Ok(indexes[slot]),
                None if hashes[SLOTS - 1] == 0 => break,
                None => position = self.after(position),
            }
        }
        let index = self.ids.len();
        if index == Self::CAPACITY as usize {
            return Err(Error::TooLarge(format!("a dictionary holds at most {index} ids")));
        }
        if index == self.buckets.len() * IDS_PER_BUCKET {
            self.resize(self.buckets.len() * 2)?;
            self.ids.make_room(index * 2);
        }
        self.place(hash, index as u32);
        self.ids.push(ids.get(row).expect("it is in range"));
        Ok(index as u32)
    }

    #[inline(always)]
    fn place(&mut self, hash: u32, index: u32) {
        let mut position = self.home(hash);
        while self.buckets[position].hashes[SLOTS - 1] != 0 {
            position = self.after(position);
        }
        let bucket = &mut self.buckets[position];
        let slot = bucket.len();
        (bucket.hashes[slot], bucket.indexes[slot]) = (hash, index);
    }

    fn resize(&mut self, buckets: usize) -> Result<()> {
        let buckets = hints::table(Bucket::default(), buckets)
            .map_err(|_| Error::TooLarge("the id dictionary does not fit in memory".into()))?;
        for old in std::mem::replace(&mut self.buckets, buckets) {
            (0..old.len()).for_each(|slot| self.place(old.hashes[slot], old.indexes[slot]));
        }
        Ok(())
    }
}
