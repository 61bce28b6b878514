//! Registers in four bits each.
//!
//! Nearly all of a sketch's registers lie within 15 of the lowest, so each is kept as its distance
//! from that. The few that are higher are listed apart. The form depends only on the registers.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::dense::load;

/// The distance that marks a register as listed apart.
const OVERFLOW: u8 = 15;

/// The registers in one line of 64 bytes. The first 64 take the low halves, and the rest the high.
const GROUP: usize = 128;

#[derive(Clone, PartialEq, Eq)]
pub struct Packed {
    /// The lowest register.
    base: u8,
    /// How many registers are that low.
    at_base: u32,
    distances: Box<[u8]>,
    /// The registers that are [`OVERFLOW`] or more above the base, as `index << 8 | rank`, ascending.
    overflows: Vec<u32>,
}

impl Packed {
    /// Packs a multiple of 128 registers.
    pub fn new(level: Level, registers: &[u8]) -> Self {
        let (lines, _) = registers.as_chunks::<64>();
        let mut distances = vec![0; registers.len() / 2].into_boxed_slice();
        let mut overflows = Vec::new();
        let mut at_base = 0;
        let base = dispatch!(level, simd => {
            let mut lowest = u8x64::splat(simd, u8::MAX);
            for line in lines {
                lowest = lowest.min(load(simd, line));
            }
            let base = lowest.reduce_min();
            let groups = lines.as_chunks::<2>().0.iter().zip(distances.as_chunks_mut::<64>().0);
            for (group, (halves, out)) in groups.enumerate() {
                let low = (load(simd, &halves[0]) - base).min(OVERFLOW);
                let high = (load(simd, &halves[1]) - base).min(OVERFLOW);
                (low | high << 4).store_array(out);
                at_base += low.simd_eq(0).to_bitmask().count_ones();
                at_base += high.simd_eq(0).to_bitmask().count_ones();
                if low.max(high).simd_eq(OVERFLOW).any_true() {
                    let mut listed = u128::from(low.simd_eq(OVERFLOW).to_bitmask())
                        | u128::from(high.simd_eq(OVERFLOW).to_bitmask()) << 64;
                    while listed != 0 {
                        let index = group * GROUP + listed.trailing_zeros() as usize;
                        overflows.push(overflow(index, registers[index]));
                        listed &= listed - 1;
                    }
                }
            }
            base
        });
        overflows.shrink_to_fit();
        Self { base, at_base, distances, overflows }
    }

    /// The number of registers.
    pub fn len(&self) -> usize {
        self.distances.len() * 2
    }

    /// The heap bytes that it holds.
    pub fn bytes(&self) -> usize {
        self.distances.len() + self.overflows.capacity() * size_of::<u32>()
    }

    /// A byte for each register.
    pub fn unpack(&self, level: Level) -> Vec<u8> {
        let mut registers = vec![0; self.len()];
        self.raise(level, &mut registers);
        registers
    }

    /// Raises each of as many registers to its own.
    pub fn raise(&self, level: Level, registers: &mut [u8]) {
        let (groups, _) = registers.as_chunks_mut::<64>().0.as_chunks_mut::<2>();
        dispatch!(level, simd => {
            for ([low, high], line) in groups.iter_mut().zip(self.distances.as_chunks().0) {
                let distances = load(simd, line);
                load(simd, low).max((distances & 0xf) + self.base).store_array(low);
                load(simd, high).max((distances >> 4) + self.base).store_array(high);
            }
        });
        for &listed in &self.overflows {
            let register = &mut registers[(listed >> 8) as usize];
            *register = (listed as u8).max(*register);
        }
    }

    /// Raises one register to at least `rank`.
    #[inline]
    pub fn raise_one(&mut self, index: usize, rank: u8) {
        let byte = index / GROUP * 64 + index % 64;
        let shift = index / 64 % 2 * 4;
        let distance = self.distances[byte] >> shift & 0xf;
        if rank > self.base + distance {
            self.distances[byte] += ((rank - self.base).min(OVERFLOW) - distance) << shift;
            self.at_base -= u32::from(distance == 0);
            if rank - self.base >= OVERFLOW {
                self.list_apart(index, rank);
            }
            if self.at_base == 0 {
                self.rebase();
            }
        }
    }

    #[cold]
    fn list_apart(&mut self, index: usize, rank: u8) {
        let entry = overflow(index, rank);
        match self.overflows.binary_search_by_key(&(entry >> 8), |listed| listed >> 8) {
            Ok(position) => self.overflows[position] = entry.max(self.overflows[position]),
            Err(position) => self.overflows.insert(position, entry),
        }
    }

    #[cold]
    fn rebase(&mut self) {
        *self = Self::new(Level::new(), &self.unpack(Level::new()));
    }
}

fn overflow(index: usize, rank: u8) -> u32 {
    (index as u32) << 8 | u32::from(rank)
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn packing_keeps_every_register_at_every_simd_level() {
        for (len, ranks) in [(128, 3), (128, 57), (1024, 20)] {
            let mut naive = vec![0; len];
            let mut one_by_one = Packed::new(Level::new(), &naive);
            for (step, draw) in random(1).take(len * 12).enumerate() {
                let index = draw as usize % len;
                let rank = ((draw >> 32) % ranks) as u8 + 1;
                naive[index] = naive[index].max(rank);
                one_by_one.raise_one(index, rank);
                for level in simd_levels().into_iter().filter(|_| step % 97 == 0) {
                    assert_eq!(one_by_one.unpack(level), naive, "{level:?}");
                    assert!(Packed::new(level, &naive) == one_by_one, "{level:?}");
                }
            }
            assert!(one_by_one.base > 0);
        }
    }
}
