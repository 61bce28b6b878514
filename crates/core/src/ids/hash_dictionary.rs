//! The dictionary of a sample, which holds users' hashes in place of their ids.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use crate::{Dictionary, Error, Id, Ids, Result, hints};

/// How many hashes are looked up between checks of whether the recent ones should be packed.
const BATCH: usize = 1 << 14;

/// The recent hashes are not packed until there are this many.
const MIN_RECENT: usize = 1 << 16;

/// The most entries that a bucket has on average. It has at least half as many.
const BUCKET_LOAD: usize = 8;

/// How many hashes lie between one step of a look-up and the next, while its memory arrives.
const AHEAD: usize = 12;

/// Numbers distinct 64-bit hashes 0, 1, 2… in order of first appearance, in 9.5 to 10 bytes each
/// once it is compacted.
///
/// Most hashes are in a packed table, which has no room to grow. New ones go to an ordinary
/// dictionary, and the table is rebuilt when that reaches half its size, so loading takes linear time.
#[derive(Debug, Clone)]
pub struct HashDictionary {
    /// A random odd number. A hash times this is its *key*: no two hashes share one, and keys are
    /// spread evenly, although a sample's hashes are all small and could be chosen by an attacker.
    multiplier: u64,
    packed: PackedTable,
    /// The keys that came since the table was built. Their indexes follow the table's.
    recent: Dictionary,
}

impl Default for HashDictionary {
    fn default() -> Self {
        Self {
            multiplier: RandomState::default().hash_one(0_u8) | 1,
            packed: PackedTable::default(),
            recent: Dictionary::default(),
        }
    }
}

impl HashDictionary {
    /// Each hash's index, adding the hashes that are new.
    pub fn resolve(&mut self, hashes: &[u64]) -> Result<Vec<u32>> {
        let mut indexes = Vec::with_capacity(hashes.len());
        for batch in hashes.chunks(BATCH) {
            if self.recent.ids().len() >= MIN_RECENT.max(self.packed.len() / 2) {
                self.pack()?;
            }
            self.resolve_batch(batch, &mut indexes)?;
        }
        Ok(indexes)
    }

    /// Gives back the memory that was held for growth.
    pub fn compact(&mut self) {
        if !self.recent.ids().is_empty() {
            // With no memory for a new table, the present ones still serve.
            _ = self.pack();
        }
    }

    /// Appends each hash's index to `indexes`.
    fn resolve_batch(&mut self, hashes: &[u64], indexes: &mut Vec<u32>) -> Result<()> {
        let keys = Vec::from_iter(hashes.iter().map(|hash| hash.wrapping_mul(self.multiplier)));
        let mut other_keys = Ids::default();
        let mut other_rows = Vec::new();
        for (row, &key) in keys.iter().enumerate() {
            if let Some(&later) = keys.get(row + 2 * AHEAD) {
                self.packed.prefetch_start(later);
                self.packed.prefetch_entries(keys[row + AHEAD]);
            }
            let found = self.packed.find(key);
            if found.is_none() {
                other_keys.push(Id::Integer(key));
                other_rows.push(indexes.len());
            }
            indexes.push(found.unwrap_or_default());
        }

        let recent_indexes = self.recent.resolve(&other_keys)?;
        let limit = Dictionary::CAPACITY as usize;
        if self.packed.len() + self.recent.ids().len() > limit {
            return Err(Error::TooLarge(format!("a dictionary holds at most {limit} ids")));
        }
        for (row, index) in other_rows.into_iter().zip(recent_indexes) {
            indexes[row] = self.packed.len() as u32 + index;
        }
        Ok(())
    }

    /// Moves the recent keys into the packed table.
    fn pack(&mut self) -> Result<()> {
        let recent_keys = self.recent.ids().integers().unwrap_or_default();
        let recent_indexes = self.packed.len() as u32..Dictionary::CAPACITY;
        let recent = recent_keys.iter().copied().zip(recent_indexes);
        let len = self.packed.len() + recent.len();
        self.packed = PackedTable::new(self.packed.iter().chain(recent), len)?;
        self.recent = Dictionary::default();
        Ok(())
    }
}

/// Keys and their indexes, grouped into buckets by the keys' top bits, with no gaps.
///
/// An entry need not repeat the bits that chose its bucket, so it keeps most of its index in their
/// place. A larger table has longer indexes but also more buckets, so nine bytes always suffice.
#[derive(Debug, Clone, Default)]
struct PackedTable {
    /// How many of a key's bits choose its bucket. At least 1, unless the table is empty.
    bucket_bits: u32,
    /// The position of each bucket's first entry, and then the number of entries.
    starts: Vec<u32>,
    entries: Vec<Entry>,
}

#[derive(Debug, Clone, Copy, Default)]
#[repr(C, packed)]
struct Entry {
    /// The key without its bucket's bits, followed by the index without its lowest byte.
    word: u64,
    low_byte: u8,
}

impl PackedTable {
    /// A table of `len` distinct keys, each with an index below `len`.
    fn new(pairs: impl Iterator<Item = (u64, u32)> + Clone, len: usize) -> Result<Self> {
        let buckets = len.div_ceil(BUCKET_LOAD).next_power_of_two().max(2);
        let too_large = |_| Error::TooLarge("the id dictionary does not fit in memory".into());
        let mut table = Self {
            bucket_bits: buckets.ilog2(),
            starts: hints::table(0, buckets + 1).map_err(too_large)?,
            entries: hints::table(Entry::default(), len).map_err(too_large)?,
        };

        // This is a counting sort. Each start first moves to its bucket's end, and then steps back
        // once for each entry that is placed.
        pairs.clone().for_each(|(key, _)| {
            let bucket = table.bucket_of(key);
            table.starts[bucket] += 1;
        });
        for bucket in 1..=buckets {
            table.starts[bucket] += table.starts[bucket - 1];
        }
        pairs.for_each(|(key, index)| {
            let bucket = table.bucket_of(key);
            table.starts[bucket] -= 1;
            let word = key << table.bucket_bits | u64::from(index >> 8);
            table.entries[table.starts[bucket] as usize] = Entry { word, low_byte: index as u8 };
        });
        Ok(table)
    }

    fn len(&self) -> usize {
        self.entries.len()
    }

    /// Every key with its index.
    fn iter(&self) -> impl Iterator<Item = (u64, u32)> + Clone {
        (0..self.starts.len().saturating_sub(1)).flat_map(move |bucket| {
            let top_bits = (bucket as u64) << (u64::BITS - self.bucket_bits);
            self.bucket(bucket).iter().map(move |&entry| {
                (top_bits | entry.word >> self.bucket_bits, self.index_of(entry))
            })
        })
    }

    #[inline(always)]
    fn find(&self, key: u64) -> Option<u32> {
        let rest_of_key = key & u64::MAX >> self.bucket_bits;
        let entries = self.bucket(self.bucket_of(key));
        let entry = entries.iter().find(|entry| entry.word >> self.bucket_bits == rest_of_key)?;
        Some(self.index_of(*entry))
    }

    /// Starts loading the position of a key's bucket.
    #[inline(always)]
    fn prefetch_start(&self, key: u64) {
        self.starts.get(self.bucket_of(key)).map(hints::prefetch);
    }

    /// Starts loading both ends of a key's bucket, some time after its position.
    #[inline(always)]
    fn prefetch_entries(&self, key: u64) {
        let entries = self.bucket(self.bucket_of(key));
        if let (Some(first), Some(last)) = (entries.first(), entries.last()) {
            hints::prefetch(first);
            hints::prefetch(&last.low_byte);
        }
    }

    #[inline(always)]
    fn bucket_of(&self, key: u64) -> usize {
        key.unbounded_shr(u64::BITS - self.bucket_bits) as usize
    }

    #[inline(always)]
    fn bucket(&self, bucket: usize) -> &[Entry] {
        match self.starts.get(bucket..bucket + 2) {
            Some(&[start, end]) => &self.entries[start as usize..end as usize],
            _ => &[],
        }
    }

    #[inline(always)]
    fn index_of(&self, entry: Entry) -> u32 {
        let high_bits = entry.word & ((1 << self.bucket_bits) - 1);
        (high_bits as u32) << 8 | u32::from(entry.low_byte)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use cohortkit_testkit::random;

    use super::*;

    /// Checks a batch's indexes against a plain map, which numbers hashes in the same order.
    fn check(dictionary: &mut HashDictionary, oracle: &mut HashMap<u64, u32>, hashes: &[u64]) {
        let indexes = dictionary.resolve(hashes).unwrap();
        assert_eq!(indexes.len(), hashes.len());
        for (&hash, index) in hashes.iter().zip(indexes) {
            let next = oracle.len() as u32;
            assert_eq!(index, *oracle.entry(hash).or_insert(next));
        }
    }

    #[test]
    fn small_tables_keep_every_index() {
        let mut dictionary = HashDictionary::default();
        let mut oracle = HashMap::new();
        for len in 0..300 {
            let edges = [0, u64::MAX, 1, 1 << 63].into_iter();
            let hashes = Vec::from_iter(edges.chain(random(1)).take(len));
            check(&mut dictionary, &mut oracle, &hashes);
            dictionary.compact();
        }
    }

    #[test]
    fn indexes_survive_growth_and_compaction() {
        let mut dictionary = HashDictionary::default();
        let mut oracle = HashMap::new();
        for seed in 0..6 {
            let hashes = Vec::from_iter(random(seed).take(90_000).map(|hash| hash % 400_000));
            check(&mut dictionary, &mut oracle, &hashes);
            if seed == 4 {
                assert!(dictionary.packed.len() > 2 * MIN_RECENT, "it should have packed twice");
                dictionary.compact();
            }
        }
    }

    #[test]
    fn a_compacted_dictionary_takes_ten_bytes_a_hash() {
        // One past a power of two is the worst case, since the buckets have just doubled.
        for len in [1000, 1 << 16, (1 << 16) + 1, 200_000] {
            let mut dictionary = HashDictionary::default();
            dictionary.resolve(&Vec::from_iter(random(1).take(len))).unwrap();
            dictionary.compact();
            let PackedTable { starts, entries, .. } = &dictionary.packed;
            let bytes = starts.capacity() * 4 + entries.capacity() * size_of::<Entry>();
            assert!(dictionary.recent.ids().is_empty());
            assert!(bytes <= 10 * len + 4, "{bytes} bytes for {len} hashes");
        }
    }
}
