use cohortkit_bitmap::Bitmap;
use cohortkit_core::{Answer, Capabilities, Cohort, Query, Result};
use cohortkit_durable::{Layout, Name, Partition, Target, Window, Write};

use super::BUILT;
use crate::{Redis, counting};

/// With Redis's own six bytes, a string this long just fills an allocation of 8 KiB.
const BYTES: usize = 8184;

/// The ids in a chunk of a Redis bitmap.
pub const BITMAP_CHUNK: u64 = BYTES as u64 * 8;

/// A chunk is a string with a bit for each id.
pub struct Bitmaps(pub Redis);

impl Bitmaps {
    fn strings(&self, chunks: &[Name]) -> Result<Vec<Option<Vec<u8>>>> {
        self.0.read(chunks, 64, |string| (string.len() == BYTES).then_some(string))
    }

    /// Sets each id's bit to `value`, and says whether that changed it.
    fn set(&self, writes: &[Write], value: bool) -> Result<Vec<Option<Vec<bool>>>> {
        let before = self.0.sliced::<Vec<bool>>(writes, |target, ids| {
            let fields = ids.iter().map(|id| ("SET", "u1", id % BITMAP_CHUNK, value));
            self.0.guarded(target, BYTES, "BITFIELD").args(fields)
        })?;
        let changed =
            |slices: Vec<Vec<bool>>| slices.into_iter().flatten().map(|old| old != value).collect();
        Ok(before.into_iter().map(|slices| slices.map(changed)).collect())
    }
}

impl Layout for Bitmaps {
    fn capabilities(&self) -> Capabilities {
        Bitmap::CAPABILITIES
    }

    fn partition(&self) -> Partition {
        Partition::Ranges(BITMAP_CHUNK)
    }

    fn add(&self, writes: &[Write]) -> Result<Vec<bool>> {
        self.0.add_bits(writes, (BYTES, 1), |chunk, id| [(id - chunk.part * BITMAP_CHUNK) as usize])
    }

    fn merge(&self, merges: &[(Target, Name)]) -> Result<Vec<bool>> {
        self.0.merge(merges, "BITOP")
    }

    fn answer(&self, query: &Query, window: &Window) -> Result<Answer> {
        if let Some(answer) = counting::exactly(&self.0, query, window, counting::BITMAPS)? {
            return Ok(answer);
        }
        // A count does not depend on which bit is whose, so the strings are taken as they lie.
        let first = window.chunks().iter().map(|chunk| chunk.part).min().unwrap_or(0);
        window.evaluate(query, self.strings(window.chunks())?, |chunks| {
            let mut bitmap = Bitmap::new();
            for (part, string) in chunks {
                bitmap.append_bits((part - first) << 16, &string)?;
            }
            Ok(bitmap)
        })
    }

    fn contains(&self, reads: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        let mut found = Vec::new();
        for reads in reads.chunks(BUILT / BYTES) {
            let strings = self.strings(&Vec::from_iter(reads.iter().map(|read| read.0.chunk)))?;
            for (string, (_, ids)) in strings.into_iter().zip(reads) {
                let bits = ids.iter().map(|id| (id % BITMAP_CHUNK) as usize);
                found.push(
                    string.map(|string| {
                        bits.map(|bit| string[bit / 8] << (bit % 8) >= 0x80).collect()
                    }),
                );
            }
        }
        Ok(found)
    }

    fn test_and_add(&self, writes: &[Write]) -> Result<Vec<Option<Vec<bool>>>> {
        self.set(writes, true)
    }

    fn remove(&self, writes: &[Write]) -> Result<Vec<usize>> {
        let removed =
            |changed: Option<Vec<bool>>| changed.into_iter().flatten().filter(|&was| was).count();
        Ok(self.set(writes, false)?.into_iter().map(removed).collect())
    }

    fn members(&self, chunks: &[Name]) -> Result<Vec<Option<Vec<u64>>>> {
        let members = |(string, chunk): (Option<Vec<u8>>, &Name)| {
            Some(ones(&string?).map(|bit| chunk.part * BITMAP_CHUNK + bit).collect())
        };
        Ok(self.strings(chunks)?.into_iter().zip(chunks).map(members).collect())
    }
}

/// The set bits of a string, numbered as Redis does: from the first byte's highest.
pub fn ones(string: &[u8]) -> impl Iterator<Item = u64> {
    let used = (0_u64..).zip(string).filter(|&(_, &byte)| byte != 0);
    used.flat_map(|(at, &byte)| {
        (0..8).filter(move |bit| byte << bit >= 0x80).map(move |bit| at * 8 + bit)
    })
}
