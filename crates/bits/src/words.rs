//! Single bits and ranges of them, in a list of words.

use std::ops::RangeInclusive;

/// The positions of a word's set bits, ascending.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// The position of the lowest set bit.
pub fn first_one(words: &[u64]) -> Option<usize> {
    let index = words.iter().position(|&word| word != 0)?;
    Some(index * 64 + words[index].trailing_zeros() as usize)
}

/// The position of the highest set bit.
pub fn last_one(words: &[u64]) -> Option<usize> {
    let index = words.iter().rposition(|&word| word != 0)?;
    Some(index * 64 + words[index].ilog2() as usize)
}

/// Sets the bits at a range of positions, which must not be empty.
#[inline]
pub fn set_range(words: &mut [u64], range: RangeInclusive<usize>) {
    let (first, last) = range.into_inner();
    let from_first = u64::MAX << (first % 64);
    let up_to_last = u64::MAX >> (63 - last % 64);
    match &mut words[first / 64..=last / 64] {
        [] => {}
        [only] => *only |= from_first & up_to_last,
        [head, middle @ .., tail] => {
            *head |= from_first;
            middle.fill(u64::MAX);
            *tail |= up_to_last;
        }
    }
}
