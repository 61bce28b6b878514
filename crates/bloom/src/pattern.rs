//! Which bits stand for an id. Stored filters depend on all of this.
//!
//! A block is 16 lanes of 32 bits. An id sets one bit in each of `k` lanes, so its whole pattern
//! is one vector, and nearly as varied as `k` bits placed anywhere in the block.

use fearless_simd::{Simd, mask32x16, prelude::*, u32x16, u64x8};

pub const LANES: usize = 16;

/// Sets of `k` lanes, as bit masks, from which an id picks one.
pub type LaneSets = [u16; 256];

/// A multiplier for each lane, whose product's top five bits choose the lane's bit.
const SALTS: [u32; LANES] = {
    let (mut salts, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        salts[lane] = (scramble(lane as u64 + 1) >> 32) as u32 | 1;
        lane += 1;
    }
    salts
};

/// The lane sets for each `k`: every rotation of 16 random sets, so all lanes fill alike.
pub static LANE_SETS: [LaneSets; LANES + 1] = {
    let (mut table, mut set, mut draw) = ([[0; 256]; LANES + 1], 0, LANES as u64);
    while set < 256 {
        let mut lanes = 0_u16;
        while lanes != u16::MAX {
            draw += 1;
            lanes |= 1 << (scramble(draw) >> 60);
            let mut turn = 0;
            while turn < LANES {
                table[lanes.count_ones() as usize][set + turn] = lanes.rotate_left(turn as u32);
                turn += 1;
            }
        }
        set += LANES;
    }
    table
};

/// The SplitMix64 sequence.
const fn scramble(n: u64) -> u64 {
    let z = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// The block that a hash falls in. It uses all 64 bits, so a filter can pass 2^32 bits.
#[inline(always)]
pub fn block_of(hash: u64, blocks: usize) -> usize {
    ((u128::from(hash) * blocks as u128) >> 64) as usize
}

/// The ids of one block share their hashes' high bits; turning those over lets every lane vary.
#[inline(always)]
fn key_of(hash: u64) -> u64 {
    hash ^ hash << 32
}

/// The bits that a hash sets in its block.
#[inline(always)]
pub fn pattern<S: Simd>(simd: S, hash: u64, lane_sets: &LaneSets) -> u32x16<S> {
    let keys: u32x16<S> = u64x8::splat(simd, key_of(hash)).bitcast();
    let bits = u32x16::splat(simd, 1) << ((keys * u32x16::load_array(simd, SALTS)) >> 27);
    let lanes = mask32x16::from_bitmask(simd, lane_sets[usize::from(hash as u8)].into());
    lanes.select(bits, u32x16::splat(simd, 0))
}

#[cfg(test)]
mod tests {
    use cohortkit_testkit::{random, simd_levels};
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn patterns_match_a_naive_loop_at_every_simd_level() {
        for (hash, k) in random(1).zip((1..=LANES).cycle()).take(2000) {
            let naive: [u32; LANES] = std::array::from_fn(|lane| {
                let key = (key_of(hash) >> (lane % 2 * 32)) as u32;
                u32::from(LANE_SETS[k][hash as usize % 256] >> lane & 1)
                    << (key.wrapping_mul(SALTS[lane]) >> 27)
            });
            assert_eq!(naive.iter().map(|lane| lane.count_ones()).sum::<u32>(), k as u32);
            for level in simd_levels() {
                assert_eq!(
                    dispatch!(level, simd => pattern(simd, hash, &LANE_SETS[k]).to_array()),
                    naive
                );
            }
        }
    }

    #[test]
    fn blocks_past_four_billion_bits_get_their_share() {
        let blocks = 1 << 34;
        let far =
            random(2).take(10_000).filter(|&hash| block_of(hash, blocks) >= blocks / 2).count();
        assert!((4800..5200).contains(&far), "{far}");
        assert_eq!(block_of(u64::MAX, blocks), blocks - 1);
    }
}
