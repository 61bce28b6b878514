//! Operations on two containers of one key.

use cohortkit_bits::{Level, Tile, combine, count_combined, count_ranges};
use cohortkit_core::{count_common_by_blocks, exact::SetOperation, merge_sorted};
use fearless_simd::{dispatch, prelude::*, u16x16};

use crate::container::{Bits, Container, Form, Run, has_bit};

/// Searching a container for this many values costs about as much as writing it out as bits.
pub const FEW: usize = 32;

/// Merging arrays of this many values in all costs about as much as a trip through plain bits.
const MOST_MERGED: usize = 1024;

impl Container {
    /// The number of members that both have.
    pub fn intersection_len(&self, other: &Self) -> u32 {
        match (&self.form, &other.form) {
            _ if self.is_full() || other.is_full() => self.len.min(other.len),
            (_, Form::Bits(bits)) => self.count_in(bits),
            (Form::Bits(bits), _) => other.count_in(bits),
            (Form::Array(a), Form::Array(b)) => common_to_arrays(Level::new(), a, b),
            (Form::Runs(a), Form::Runs(b)) if a.len() <= b.len() => common_to_runs(a, b),
            (Form::Runs(a), Form::Runs(b)) => common_to_runs(b, a),
            (Form::Runs(runs), Form::Array(array)) if runs.len() <= FEW => in_runs(array, runs),
            (Form::Runs(_), Form::Array(array)) if array.len() <= FEW => {
                array.iter().filter(|&&low| self.contains(low)).count() as u32
            }
            (Form::Runs(_), Form::Array(_)) => other.count_in(&self.to_bits()),
            (Form::Array(_), Form::Runs(_)) => other.intersection_len(self),
        }
    }

    /// The number of its members whose bits are set.
    pub fn count_in(&self, bits: &Bits) -> u32 {
        let level = Level::new();
        match &self.form {
            Form::Array(array) => dispatch!(level, _ => {
                array.iter().map(|&low| u32::from(has_bit(bits, low))).sum()
            }),
            Form::Bits(mine) => count_combined(level, SetOperation::Intersection, &mine.0, &bits.0),
            Form::Runs(runs) => {
                count_ranges(level, bits.words(), runs.iter().map(|run| run.positions()))
            }
        }
    }

    /// Applies an operation in place. It may leave the container empty.
    pub fn combine(&mut self, operation: SetOperation, other: &Self) {
        use SetOperation::{Difference, Intersection, Union};
        match (operation, &self.form, &other.form) {
            (Union, ..) if self.is_full() => {}
            (Union, ..) if other.is_full() || self.len == 0 => *self = other.clone(),
            (Intersection, ..) if other.is_full() => {}
            (Intersection | Difference, Form::Array(_), _) => {
                self.filter_array(other, operation == Intersection);
            }
            (Intersection, _, Form::Array(_)) => {
                let mine = std::mem::replace(self, other.clone());
                self.filter_array(&mine, true);
            }
            (Union, Form::Array(a), Form::Array(b)) if a.len() + b.len() <= MOST_MERGED => {
                *self = Self::of_array(self.key, merge_sorted(a, b));
            }
            (_, Form::Runs(_), Form::Runs(_)) => {
                self.combine_as_bits(operation, other);
                self.compact();
            }
            _ => self.combine_as_bits(operation, other),
        }
    }

    fn combine_as_bits(&mut self, operation: SetOperation, other: &Self) {
        let bits = self.make_bits();
        if operation == SetOperation::Union && other.bits().is_none() {
            other.write_bits(bits.words_mut());
            self.recount();
        } else {
            let len = combine(Level::new(), operation, &mut bits.0, &other.to_bits().0);
            self.set_len(len);
        }
    }

    /// Keeps those members of an array that `other` has, or else those that it lacks.
    fn filter_array(&mut self, other: &Self, keeps_common: bool) {
        let Form::Array(array) = &mut self.form else { return };
        if array.len() <= FEW {
            array.retain(|&low| other.contains(low) == keeps_common);
        } else {
            let bits = other.to_bits();
            let bits: &Bits = &bits;
            let lows = &mut array[..];
            let mut kept = 0;
            // Which are kept cannot be predicted, so every value is written, and some overwritten.
            for position in 0..lows.len() {
                let low = lows[position];
                lows[kept] = low;
                kept += usize::from(has_bit(bits, low) == keeps_common);
            }
            array.truncate(kept);
        }
        self.len = array.len() as u32;
    }
}

/// The number of values in both of two strictly ascending arrays.
fn common_to_arrays(level: Level, a: &[u16], b: &[u16]) -> u32 {
    dispatch!(level, simd => count_common_by_blocks(a, b, #[inline(always)] |a, b| {
        let lows = u16x16::load_array_ref(simd, a);
        let mut found = lows.simd_eq(b[0]);
        for &low in &b[1..] {
            found |= lows.simd_eq(low);
        }
        found.to_bitmask().count_ones()
    })) as u32
}

/// The number of an array's values that lie in some runs.
fn in_runs(array: &[u16], runs: &[Run]) -> u32 {
    let within = |run: &Run| {
        array.partition_point(|&low| low <= run.last)
            - array.partition_point(|&low| low < run.first)
    };
    runs.iter().map(within).sum::<usize>() as u32
}

/// The number of values that two lists of runs share.
fn common_to_runs(fewer: &[Run], mut more: &[Run]) -> u32 {
    let mut common = 0;
    for run in fewer {
        more = &more[more.partition_point(|other| other.last < run.first)..];
        for other in more.iter().take_while(|other| other.first <= run.last) {
            let shared = Run { first: run.first.max(other.first), last: run.last.min(other.last) };
            common += shared.len();
        }
    }
    common
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn comparing_arrays_matches_a_naive_loop_at_every_simd_level() {
        let array = |seed, one_in: u64| {
            let kept = (0..=u16::MAX).zip(random(seed)).filter(|(_, draw)| draw % one_in == 0);
            Vec::from_iter(kept.map(|(low, _)| low))
        };
        for (seed, one_in) in [(1, 16), (2, 16), (2, 100), (1, 4000)] {
            let a = array(1, 16);
            let b = array(seed, one_in);
            let naive = a.iter().filter(|low| b.binary_search(low).is_ok()).count() as u32;
            for level in simd_levels() {
                assert_eq!(common_to_arrays(level, &a, &b), naive, "{level:?}");
                assert_eq!(common_to_arrays(level, &b, &a), naive, "{level:?}");
            }
        }
    }
}
