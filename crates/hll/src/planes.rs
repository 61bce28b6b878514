//! Registers as bit planes, from which two sketches are compared without visiting each register.
//!
//! Plane `k` has a bit for each register, set if its rank is at least `k`. The number of registers
//! in which one sketch has at least `i` and another at least `j` is then the popcount of an AND.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::dense::load;

/// More than the highest rank.
pub const RANKS: usize = 64;

/// How many registers have each rank.
pub type Histogram = [u32; RANKS];

pub struct Planes {
    /// The number of registers.
    pub len: usize,
    /// The lowest and highest ranks that they have.
    pub lowest: usize,
    pub highest: usize,
    /// The planes from the lowest rank's, which is all ones, to that past the highest, all zeros.
    words: Vec<u64>,
    pub histogram: Histogram,
}

impl Planes {
    /// From a multiple of 64 registers.
    pub fn new(level: Level, registers: &[u8]) -> Self {
        let (lines, _) = registers.as_chunks::<64>();
        dispatch!(level, simd => {
            let mut lowest = load(simd, &lines[0]);
            let mut highest = lowest;
            for line in lines {
                lowest = lowest.min(load(simd, line));
                highest = highest.max(load(simd, line));
            }
            let lowest = usize::from(lowest.reduce_min());
            let highest = usize::from(highest.reduce_max());
            let mut words = vec![0; (highest + 2 - lowest) * lines.len()];
            let mut histogram = [0; RANKS];
            let mut higher = 0;
            for (rank, plane) in (lowest..highest + 1).zip(words.chunks_mut(lines.len())).rev() {
                for (word, line) in plane.iter_mut().zip(lines) {
                    *word = load(simd, line).simd_ge(rank as u8).to_bitmask();
                }
                let at_least: u32 = plane.iter().map(|word| word.count_ones()).sum();
                histogram[rank] = at_least - higher;
                higher = at_least;
            }
            Self { len: registers.len(), lowest, highest, words, histogram }
        })
    }

    #[inline(always)]
    fn at_least(&self, rank: usize) -> &[u64] {
        let position = rank.clamp(self.lowest, self.highest + 1) - self.lowest;
        &self.words[position * (self.len / 64)..][..self.len / 64]
    }
}

/// The rank of the lower register of each pair, where A's is lower, B's is, and they are equal.
pub fn compare(level: Level, a: &Planes, b: &Planes) -> [Histogram; 3] {
    let mut a_lower = [0; RANKS];
    let mut b_lower = [0; RANKS];
    let mut equal = [0; RANKS];
    dispatch!(level, _ => {
        // The pairs in which both are above the current rank.
        let mut both_above = 0;
        for rank in (a.lowest.min(b.lowest)..a.highest.min(b.highest) + 1).rev() {
            let of_a = a.at_least(rank).iter().zip(a.at_least(rank + 1));
            let of_b = b.at_least(rank).iter().zip(b.at_least(rank + 1));
            let mut sums = [0_u64; 3];
            for ((a, a_above), (b, b_above)) in of_a.zip(of_b) {
                sums[0] += u64::from((a & b).count_ones());
                sums[1] += u64::from((a & b_above).count_ones());
                sums[2] += u64::from((a_above & b).count_ones());
            }
            let [both_reach, b_above, a_above] = sums.map(|sum| sum as u32);
            a_lower[rank] = b_above - both_above;
            b_lower[rank] = a_above - both_above;
            equal[rank] = both_reach - both_above - a_lower[rank] - b_lower[rank];
            both_above = both_reach;
        }
    });
    [a_lower, b_lower, equal]
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn comparing_registers_matches_a_naive_loop_at_every_simd_level() {
        for (len, ranks_of_b) in [(128, 0..58), (4096, 0..58), (4096, 20..23), (256, 0..1)] {
            let registers = |seed, ranks: std::ops::Range<u64>| {
                let rank = |draw| (ranks.start + draw % (ranks.end - ranks.start)) as u8;
                Vec::from_iter(random(seed).take(len).map(rank))
            };
            let a = registers(1, 3..50);
            let b = registers(2, ranks_of_b);
            let mut naive = [[0; RANKS]; 3];
            let mut histogram = [0; RANKS];
            for (a, b) in a.iter().zip(&b) {
                let order = [a < b, b < a, a == b].iter().position(|&holds| holds).unwrap();
                naive[order][usize::from(*a.min(b))] += 1;
                histogram[usize::from(*b)] += 1;
            }
            for level in simd_levels() {
                let of_b = Planes::new(level, &b);
                assert_eq!(compare(level, &Planes::new(level, &a), &of_b), naive, "{level:?}");
                assert_eq!(of_b.histogram, histogram, "{level:?}");
            }
        }
    }
}
