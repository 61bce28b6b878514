//! Sets of ids as plain bits.

use crate::Result;

/// Passes the positions of the bits that are set to `take`, ascending, in batches that fit the cache.
pub fn in_batches(words: &[u64], mut take: impl FnMut(&[u64]) -> Result<()>) -> Result<()> {
    const WORDS: usize = 1024;
    let mut ids = Vec::new();
    for (first, words) in (0..).step_by(WORDS).zip(words.chunks(WORDS)) {
        ids.clear();
        for (index, mut word) in (first..).zip(words.iter().copied()) {
            ids.extend((0..word.count_ones()).map(|_| {
                let bit = word.trailing_zeros();
                word &= word - 1;
                index * 64 + u64::from(bit)
            }));
        }
        take(&ids)?;
    }
    Ok(())
}
