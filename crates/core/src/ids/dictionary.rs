use std::{hash::BuildHasher, hint::select_unpredictable, ops::Range};

use fearless_simd::{Level, Simd, dispatch, prelude::*, u32x8};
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

/// How many ids are looked up together. The memory that one step fetches for them is still in the
/// cache at the next.
const BLOCK: usize = 512;

/// How many ids ahead memory is fetched.
const AHEAD: usize = 24;

impl Bucket {
    /// A bit for each slot that has this hash.
    #[inline(always)]
    fn slots_with(&self, simd: impl Simd, hash: u32) -> u64 {
        u32x8::load_array_ref(simd, &self.hashes).simd_eq(hash).to_bitmask()
    }

    /// The first index with this hash, or any index if there is none. It takes no branch.
    #[inline(always)]
    fn guess(&self, simd: impl Simd, hash: u32) -> u32 {
        self.indexes[self.slots_with(simd, hash).trailing_zeros() as usize % SLOTS]
    }

    #[inline(always)]
    fn len(&self, simd: impl Simd) -> usize {
        SLOTS - self.slots_with(simd, 0).count_ones() as usize
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.hashes[SLOTS - 1] != 0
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
        let level = Level::new();
        let mut missed = [0; BLOCK];
        for start in (0..hashes.len()).step_by(BLOCK) {
            let rows = start..hashes.len().min(start + BLOCK);
            dispatch!(level, simd => self.guess_all(simd, &hashes[start..], &mut indexes[rows.clone()]));
            let missed = self.wrong_guesses(ids, &indexes, rows, &mut missed);
            dispatch!(level, simd => self.find_or_add_all(simd, ids, &hashes, missed, &mut indexes))?;
        }
        Ok(indexes)
    }

    /// Guesses the index of each of the first hashes from its home bucket, and starts loading the
    /// id that has that index.
    #[inline(always)]
    fn guess_all(&self, simd: impl Simd, hashes: &[u32], guesses: &mut [u32]) {
        for (row, guess) in guesses.iter_mut().enumerate() {
            if let Some(&later) = hashes.get(row + AHEAD) {
                hints::prefetch(&self.buckets[self.home(later)]);
            }
            *guess = self.buckets[self.home(hashes[row])].guess(simd, hashes[row]);
            self.ids.prefetch(*guess as usize);
        }
    }

    /// Lists those of a block's rows whose id does not have the index that was guessed. They come
    /// at random, so no branch depends on which they are.
    #[inline(never)]
    fn wrong_guesses<'a>(
        &self,
        ids: &Ids,
        guesses: &[u32],
        rows: Range<usize>,
        missed: &'a mut [usize; BLOCK],
    ) -> &'a [usize] {
        let mut count = 0;
        for row in rows {
            if let Some(&later) = guesses.get(row + AHEAD) {
                self.ids.prefetch_text(later as usize);
            }
            missed[count] = row;
            count += usize::from(!self.ids.is_same(guesses[row] as usize, ids, row));
        }
        &missed[..count]
    }

    /// Gives the right index to each of some rows, whose id is new or is not in its home bucket.
    #[inline(always)]
    fn find_or_add_all(
        &mut self,
        simd: impl Simd,
        ids: &Ids,
        hashes: &[u32],
        rows: &[usize],
        indexes: &mut [u32],
    ) -> Result<()> {
        // A search goes on from a full bucket to the next. Fetching those first overlaps the waits.
        for &row in rows {
            let home = self.home(hashes[row]);
            let next = select_unpredictable(self.buckets[home].is_full(), self.after(home), home);
            self.ids.prefetch(self.buckets[next].guess(simd, hashes[row]) as usize);
        }
        for &row in rows {
            indexes[row] = self.find_or_add(simd, ids, row, hashes[row])?;
        }
        Ok(())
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

    #[inline(always)]
    fn find_or_add(&mut self, simd: impl Simd, ids: &Ids, row: usize, hash: u32) -> Result<u32> {
        let mut position = self.home(hash);
        loop {
            let bucket = &self.buckets[position];
            let mut slots = bucket.slots_with(simd, hash);
            while slots != 0 {
                let index = bucket.indexes[slots.trailing_zeros() as usize];
                if self.ids.is_same(index as usize, ids, row) {
                    return Ok(index);
                }
                slots &= slots - 1;
            }
            if !bucket.is_full() {
                break;
            }
            position = self.after(position);
        }
        let index = self.ids.len();
        if index == Self::CAPACITY as usize {
            return Err(Error::TooLarge(format!("a dictionary holds at most {index} ids")));
        }
        if index == self.buckets.len() * IDS_PER_BUCKET {
            self.resize(self.buckets.len() * 2)?;
            self.ids.make_room(index * 2);
        }
        self.place(simd, hash, index as u32);
        self.ids.push(ids.get(row).expect("it is in range"));
        Ok(index as u32)
    }

    #[inline(always)]
    fn place(&mut self, simd: impl Simd, hash: u32, index: u32) {
        let mut position = self.home(hash);
        while self.buckets[position].is_full() {
            position = self.after(position);
        }
        let bucket = &mut self.buckets[position];
        let slot = bucket.len(simd);
        bucket.hashes[slot] = hash;
        bucket.indexes[slot] = index;
    }

    #[inline(never)]
    fn resize(&mut self, buckets: usize) -> Result<()> {
        let buckets = hints::table(Bucket::default(), buckets)
            .map_err(|_| Error::TooLarge("the id dictionary does not fit in memory".into()))?;
        let old_buckets = std::mem::replace(&mut self.buckets, buckets);
        dispatch!(Level::new(), simd => for old in &old_buckets {
            for slot in 0..old.len(simd) {
                self.place(simd, old.hashes[slot], old.indexes[slot]);
            }
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::simd_levels;

    use super::*;

    #[test]
    fn a_bucket_is_searched_alike_at_every_simd_level() {
        let bucket =
            Bucket { hashes: [5, 9, 5, 3, 7, 0, 0, 0], indexes: [10, 11, 12, 13, 14, 0, 0, 0] };
        for level in simd_levels() {
            dispatch!(level, simd => {
                assert_eq!(bucket.slots_with(simd, 5), 0b101);
                assert_eq!(bucket.slots_with(simd, 1), 0);
                assert_eq!(bucket.guess(simd, 7), 14);
                assert_eq!(bucket.len(simd), 5);
            });
        }
    }
}
