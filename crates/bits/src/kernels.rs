//! Loops over whole tiles, compiled for each instruction set. Operands have one length.

use std::ops::RangeInclusive;

use cohortkit_core::exact::SetOperation;
use fearless_simd::{Level, Simd, dispatch, prelude::*, u64x8};

use crate::Line;

/// Expands `$body` once for each operation, with `$apply` bound to it, so that the choice is made
/// outside the loop.
macro_rules! for_operation {
    ($operation:expr, $simd:ident, |$apply:ident| $body:expr) => {
        match $operation {
            SetOperation::Union => for_operation!(@ $simd, |a, b| a | b, $apply, $body),
            SetOperation::Intersection => for_operation!(@ $simd, |a, b| a & b, $apply, $body),
            SetOperation::Difference => for_operation!(@ $simd, |a, b| a & !b, $apply, $body),
            SetOperation::SymmetricDifference => {
                for_operation!(@ $simd, |a, b| a ^ b, $apply, $body)
            }
        }
    };
    (@ $simd:ident, |$a:ident, $b:ident| $result:expr, $apply:ident, $body:expr) => {{
        let $apply = on_lines($simd, #[inline(always)] |$a, $b| $result);
        $body
    }};
}

/// Turns an operation on vectors into one on lines.
#[inline(always)]
fn on_lines<S: Simd>(
    simd: S,
    apply: impl Fn(u64x8<S>, u64x8<S>) -> u64x8<S>,
) -> impl Fn(&Line, &Line) -> u64x8<S> {
    #[inline(always)]
    move |a, b| apply(u64x8::load_array_ref(simd, a), u64x8::load_array_ref(simd, b))
}

/// The number of set bits.
pub fn count(level: Level, lines: &[Line]) -> u32 {
    dispatch!(level, simd => {
        let mut ones = u64x8::splat(simd, 0);
        for line in lines {
            ones += u64x8::load_array_ref(simd, line).count_ones();
        }
        ones.reduce_sum() as u32
    })
}

/// The number of set bits in some ranges of positions, none of which is empty.
pub fn count_ranges(
    level: Level,
    words: &[u64],
    ranges: impl Iterator<Item = RangeInclusive<usize>>,
) -> u32 {
    dispatch!(level, _ => {
        let mut ones = 0;
        for range in ranges {
            let (first, last) = range.into_inner();
            for word in &words[first / 64..=last / 64] {
                ones += u64::from(word.count_ones());
            }
            let before = words[first / 64] & !(u64::MAX << (first % 64));
            let after = words[last / 64] & !(u64::MAX >> (63 - last % 64));
            ones -= u64::from(before.count_ones() + after.count_ones());
        }
        ones as u32
    })
}

/// The number of set bits that an operation would give.
pub fn count_combined(level: Level, operation: SetOperation, a: &[Line], b: &[Line]) -> u32 {
    dispatch!(level, simd => {
        let mut ones = u64x8::splat(simd, 0);
        for_operation!(operation, simd, |apply| for (a, b) in a.iter().zip(b) {
            ones += apply(a, b).count_ones();
        });
        ones.reduce_sum() as u32
    })
}

/// Applies an operation in place, and returns the number of set bits.
pub fn combine(level: Level, operation: SetOperation, lines: &mut [Line], other: &[Line]) -> u32 {
    dispatch!(level, simd => {
        let mut ones = u64x8::splat(simd, 0);
        for_operation!(operation, simd, |apply| for (line, other) in lines.iter_mut().zip(other) {
            let result = apply(line, other);
            result.store_array(line);
            ones += result.count_ones();
        });
        ones.reduce_sum() as u32
    })
}

/// Writes the result of an operation to `out`.
pub fn combine_into(
    level: Level,
    operation: SetOperation,
    a: &[Line],
    b: &[Line],
    out: &mut [Line],
) {
    dispatch!(level, simd => {
        for_operation!(operation, simd, |apply| for ((a, b), out) in a.iter().zip(b).zip(out) {
            apply(a, b).store_array(out);
        });
    });
}

/// Replaces the contents of `positions` by those of the set bits, ascending. There must be `len` of
/// them, among at most 65,536 bits.
pub fn list(level: Level, words: &[u64], len: usize, positions: &mut Vec<u16>) {
    positions.resize(len + 8, 0);
    let out = &mut positions[..];
    dispatch!(level, _ => if len > 2 * words.len() {
        list_in_steps::<8>(words, out);
    } else {
        list_in_steps::<3>(words, out);
    });
    positions.truncate(len);
}

/// A loop over each word's bits would mispredict at almost every word. This one writes `STEP`
/// positions at a time, and the next word overwrites those that were too many.
#[inline(always)]
fn list_in_steps<const STEP: usize>(words: &[u64], out: &mut [u16]) {
    let mut written = 0;
    for (index, mut word) in words.iter().copied().enumerate() {
        let mut next = written;
        written += word.count_ones() as usize;
        loop {
            for position in &mut out[next..next + STEP] {
                *position = (index * 64 + word.trailing_zeros() as usize) as u16;
                word &= word.wrapping_sub(1);
            }
            next += STEP;
            if next >= written {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;
    use crate::{Bits, set_range};

    const BITS: usize = 128 * 512;

    /// A tile in which one bit in `one_in` is set.
    fn tile(seed: u64, one_in: u64) -> Bits<128> {
        let mut tile = Bits::EMPTY;
        for (bit, _) in (0..BITS).zip(random(seed)).filter(|(_, draw)| draw % one_in == 0) {
            set_range(tile.words_mut(), bit..=bit);
        }
        tile
    }

    fn has(tile: &Bits<128>, bit: usize) -> bool {
        tile.words()[bit / 64] >> (bit % 64) & 1 == 1
    }

    #[test]
    fn combining_matches_a_naive_loop_at_every_simd_level() {
        let a = tile(1, 2);
        let b = tile(2, 3);
        let truth_tables = [
            (SetOperation::Union, [false, true, true, true]),
            (SetOperation::Intersection, [false, false, false, true]),
            (SetOperation::Difference, [false, false, true, false]),
            (SetOperation::SymmetricDifference, [false, true, true, false]),
        ];
        for (operation, table) in truth_tables {
            let naive = |bit| table[usize::from(has(&a, bit)) * 2 + usize::from(has(&b, bit))];
            let len = (0..BITS).filter(|&bit| naive(bit)).count() as u32;
            for level in simd_levels() {
                let mut in_place = a.clone();
                assert_eq!(combine(level, operation, &mut in_place.0, &b.0), len);
                assert!((0..BITS).all(|bit| has(&in_place, bit) == naive(bit)));
                let mut written = Bits::EMPTY;
                combine_into(level, operation, &a.0, &b.0, &mut written.0);
                assert!(written == in_place);
                assert_eq!(count_combined(level, operation, &a.0, &b.0), len);
                assert_eq!(count(level, &written.0), len);
            }
        }
    }

    #[test]
    fn listing_and_counting_ranges_match_a_naive_loop_at_every_simd_level() {
        let ranges = [0..=0, 3..=63, 64..=127, 200..=9000, 65_535..=65_535];
        for one_in in [1, 2, 12, 50, 5000] {
            let tile = tile(3, one_in);
            let naive = Vec::from_iter((0..=u16::MAX).filter(|&bit| has(&tile, bit.into())));
            let in_ranges = ranges.iter().cloned().flatten().filter(|&bit| has(&tile, bit)).count();
            for level in simd_levels() {
                let mut listed = vec![7; 20];
                list(level, tile.words(), naive.len(), &mut listed);
                assert_eq!(listed, naive);
                let counted = count_ranges(level, tile.words(), ranges.iter().cloned());
                assert_eq!(counted as usize, in_ranges);
            }
        }
    }
}
