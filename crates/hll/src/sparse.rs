//! A small set, as one 32-bit token for each member: the registers of a sketch of precision 26
//! that are not zero, with every rank that each has seen.

use cohortkit_core::{Estimate, Z_95, count_common_by_blocks, hash_id, merge_sorted};
use fearless_simd::{Level, dispatch, prelude::*, u32x8};

use crate::dense::rank;

const INDEX_BITS: u8 = 26;
const RANK_BITS: u8 = 32 - INDEX_BITS;

/// The chance that two ids have one token: the same index, and the same rank (one in three).
const COLLISION: f64 = 1.0 / (3 << INDEX_BITS) as f64;

/// Distinct tokens, ascending. The high bits of a token are its index and the low bits its rank.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tokens(pub Vec<u32>);

fn token(id: u64) -> u32 {
    let hash = hash_id(id);
    ((hash >> (64 - INDEX_BITS)) as u32) << RANK_BITS | u32::from(rank(hash, INDEX_BITS.into()))
}

fn parts(token: u32) -> (u32, u8) {
    (token >> RANK_BITS, (token % (1 << RANK_BITS)) as u8)
}

impl Tokens {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_valid(&self) -> bool {
        self.0.is_sorted_by(|a, b| a < b)
            && self.0.iter().all(|&token| (1..=65 - INDEX_BITS).contains(&parts(token).1))
    }

    pub fn insert_many(&mut self, ids: &[u64]) {
        if ids.len() < 16 {
            for token in ids.iter().copied().map(token) {
                if let Err(position) = self.0.binary_search(&token) {
                    self.0.insert(position, token);
                }
            }
        } else {
            let mut tokens: Vec<u32> = ids.iter().copied().map(token).collect();
            tokens.sort_unstable();
            tokens.dedup();
            self.merge(&tokens);
        }
    }

    /// Adds strictly ascending tokens.
    pub fn merge(&mut self, tokens: &[u32]) {
        self.0 = merge_sorted(&self.0, tokens);
    }

    /// Raises registers to what the same ids would have left in them.
    pub fn raise(&self, registers: &mut [u8]) {
        let spare_bits = u32::from(INDEX_BITS) - registers.len().ilog2();
        for (index, rank) in self.0.iter().copied().map(parts) {
            // The index bits that the smaller sketch does not use begin its rank.
            let rank = match index << (32 - spare_bits) {
                0 => spare_bits as u8 + rank,
                spare => spare.leading_zeros() as u8 + 1,
            };
            let register = &mut registers[(index >> spare_bits) as usize];
            *register = rank.max(*register);
        }
    }

    /// The number of tokens that both have.
    pub fn common(&self, other: &Self) -> usize {
        dispatch!(Level::new(), simd => {
            count_common_by_blocks(&self.0, &other.0, #[inline(always)] |mine, theirs| {
                let tokens = u32x8::load_array_ref(simd, mine);
                let mut found = tokens.simd_eq(theirs[0]);
                for &token in &theirs[1..] {
                    found |= tokens.simd_eq(token);
                }
                found.to_bitmask().count_ones()
            })
        })
    }

    pub fn overlap(&self, other: &Self) -> Estimate {
        let common = self.common(other);
        // Collisions pair up members of one set alone, and hide members of both.
        let pairs = ((self.len() - common) as f64) * ((other.len() - common) as f64) * COLLISION;
        let common = common as f64;
        let hidden = common * (common - 1.0).max(0.0) / 2.0 * COLLISION;
        Estimate::new(common + hidden - pairs, common - at_most(pairs), common + at_most(hidden))
    }
}

/// The size of a set that has this many tokens.
pub fn count(tokens: usize) -> Estimate {
    let len = tokens as f64;
    let hidden = len * (len - 1.0).max(0.0) / 2.0 * COLLISION;
    Estimate::new(len + hidden, len, len + at_most(hidden))
}

/// An upper 97.5% limit on rare events with this mean.
fn at_most(mean: f64) -> f64 {
    mean + Z_95 * mean.sqrt() + (mean * 40.0).min(1.0)
}
