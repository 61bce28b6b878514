//! A filter that threads share without a lock.
//!
//! Bits are only ever set, each by an atomic OR, so no thread's write can undo another's. An insert
//! returns only when all of its key's bits are set, by it or by others. Whatever happens after that
//! insert therefore finds the key, and since the bits guard no other data, relaxed ordering is enough.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cohortkit_core::{Result, SketchKey, hash_id};
use fearless_simd::{Level, Simd, dispatch, prelude::*, u64x8};

use crate::{
    BATCH, Bloom, find,
    pattern::{LANE_SETS, LaneSets, block_of, pattern},
    sizing::Plan,
    stage::{Block, Lookahead, Stage},
};

/// A [`Block`], with two lanes in each word.
#[repr(C, align(64))]
struct SharedBlock([AtomicU64; 8]);

/// A Bloom filter that threads can read and add to at once, without a lock.
///
/// It never forgets a key. Threads that add the same new key at the same moment may each be told
/// that it is new. Unlike [`Bloom`] it does not grow, so past its capacity its false-positive rate
/// rises. To count, merge or store it, take a [`snapshot`](Self::snapshot).
///
/// ```
/// use cohortkit_bloom::AtomicBloom;
///
/// let seen = AtomicBloom::new(10_000, 0.01)?;
/// std::thread::scope(|scope| {
///     scope.spawn(|| seen.insert("ada"));
///     scope.spawn(|| seen.insert_each(0..5000));
/// });
/// assert!(seen.contains("ada") && seen.contains(4999));
/// assert!(seen.snapshot()?.false_positive_rate() < 0.01);
/// # Ok::<(), cohortkit_bloom::Error>(())
/// ```
pub struct AtomicBloom {
    /// The filter that it was made from, less its last stage. This part never changes.
    earlier: Bloom,
    /// The dimensions of that last stage, and its bits.
    plan: Plan,
    blocks: Vec<SharedBlock>,
}

impl AtomicBloom {
    /// A filter with the size and the rate of [`Bloom::new`], which fails as that does.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self> {
        Bloom::new(capacity, error_rate).map(Self::from)
    }

    /// Adds a key, and says whether it was new. A new key is called old at the false-positive rate.
    #[inline]
    pub fn insert(&self, key: impl SketchKey) -> bool {
        let id = self.fingerprint(&key);
        !self.earlier.has(id) && self.visit::<true>(id)
    }

    /// Whether a key may be a member. `false` is certain.
    #[inline]
    pub fn contains(&self, key: impl SketchKey) -> bool {
        self.has(self.fingerprint(&key))
    }

    /// Adds keys in order, and says of each whether it was new. In a large filter this is several
    /// times faster than [`insert`](Self::insert).
    pub fn insert_each(&self, keys: impl IntoIterator<Item: SketchKey>) -> Vec<bool> {
        self.visit_each::<true>(&self.fingerprints(keys))
    }

    /// Whether each key may be a member. In a large filter this is several times faster than
    /// [`contains`](Self::contains).
    pub fn contains_each(&self, keys: impl IntoIterator<Item: SketchKey>) -> Vec<bool> {
        let are_absent = self.visit_each::<false>(&self.fingerprints(keys));
        are_absent.into_iter().map(|is_absent| !is_absent).collect()
    }

    /// A copy that has every key whose insertion had finished. Fails if its memory cannot be
    /// allocated.
    pub fn snapshot(&self) -> Result<Bloom> {
        let mut last = Stage::new(self.plan)?;
        for (block, shared) in last.blocks.iter_mut().zip(&self.blocks) {
            for (lanes, word) in block.0.as_chunks_mut().0.iter_mut().zip(&shared.0) {
                let bytes = word.load(Relaxed).to_ne_bytes();
                *lanes = [0, 1].map(|lane| u32::from_ne_bytes(bytes.as_chunks().0[lane]));
            }
        }
        last.recount();
        let mut filter = self.earlier.clone();
        filter.stages.push(last);
        Ok(filter)
    }

    #[inline]
    fn fingerprint(&self, key: &impl SketchKey) -> u64 {
        self.earlier.keys.find(key, |id| self.has(id))
    }

    fn fingerprints(&self, keys: impl IntoIterator<Item: SketchKey>) -> Vec<u64> {
        keys.into_iter().map(|key| self.fingerprint(&key)).collect()
    }

    #[inline]
    fn has(&self, id: u64) -> bool {
        self.earlier.has(id) || !self.visit::<false>(id)
    }

    /// Whether the last stage lacked an id, which it is then given if `ADDS`.
    fn visit<const ADDS: bool>(&self, id: u64) -> bool {
        let lane_sets = &LANE_SETS[usize::from(self.plan.k)];
        let hash = hash_id(id);
        dispatch!(Level::new(), simd => visit::<_, ADDS>(simd, &self.blocks, hash, lane_sets))
    }

    /// Whether every stage lacked each id, which the last is then given if `ADDS`.
    fn visit_each<const ADDS: bool>(&self, ids: &[u64]) -> Vec<bool> {
        let mut flags = vec![false; ids.len()];
        find(&self.earlier.stages, ids, &mut flags);
        let lane_sets = &LANE_SETS[usize::from(self.plan.k)];
        dispatch!(Level::new(), simd => {
            let mut hashes = Lookahead::new(ids, &self.blocks);
            for (position, flag) in flags.iter_mut().enumerate() {
                let hash = hashes.take(position, &self.blocks);
                *flag = !*flag && visit::<_, ADDS>(simd, &self.blocks, hash, lane_sets);
            }
        });
        flags
    }
}

/// Whether any of a hash's bits was clear. If `ADDS`, they are then set.
#[inline(always)]
fn visit<S: Simd, const ADDS: bool>(
    simd: S,
    blocks: &[SharedBlock],
    hash: u64,
    lane_sets: &LaneSets,
) -> bool {
    let words = &blocks[block_of(hash, blocks.len())].0;
    let wanted = pattern(simd, hash, lane_sets).bitcast::<u64x8<S>>().to_array();
    // A bit for each word that lacks something. Only those are written, so a key that is present
    // leaves its cache line shared between the cores.
    let mut lacking = 0_u32;
    for (index, (word, wanted)) in words.iter().zip(wanted).enumerate() {
        lacking |= u32::from(wanted & !word.load(Relaxed) != 0) << index;
    }
    let was_absent = lacking != 0;
    while ADDS && lacking != 0 {
        let index = lacking.trailing_zeros() as usize % 8;
        words[index].fetch_or(wanted[index], Relaxed);
        lacking &= lacking - 1;
    }
    was_absent
}

/// Shares a filter that has keys already. It has as much room as is left in its last stage.
impl From<Bloom> for AtomicBloom {
    fn from(mut filter: Bloom) -> Self {
        let last = filter.stages.pop().expect("there is always a stage");
        let share = |block: Block| {
            let bytes = block.0.map(u32::to_ne_bytes);
            let (words, _) = bytes.as_flattened().as_chunks();
            SharedBlock(std::array::from_fn(|word| u64::from_ne_bytes(words[word]).into()))
        };
        // The two kinds of block have one size, so this reuses the allocation and its huge pages.
        let blocks = last.blocks.into_iter().map(share).collect();
        Self { earlier: filter, plan: last.plan, blocks }
    }
}

impl<K: SketchKey> Extend<K> for &AtomicBloom {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        let mut keys = keys.into_iter();
        while self.insert_each(keys.by_ref().take(BATCH)).len() == BATCH {}
    }
}

impl<K: SketchKey> Extend<K> for AtomicBloom {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        (&*self).extend(keys);
    }
}

impl std::fmt::Debug for AtomicBloom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Bloom { capacity, error_rate, .. } = self.earlier;
        write!(f, "AtomicBloom(capacity {capacity}, error rate {error_rate})")
    }
}
