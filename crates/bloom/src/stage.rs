//! A filter of fixed size.

use cohortkit_core::{Error, Estimate, Result, hash_id, hints};
use fearless_simd::{Level, Simd, dispatch, prelude::*, u32x16};

use crate::{
    pattern::{LANE_SETS, LANES, LaneSets, block_of, pattern},
    sizing::{Model, Plan},
};

/// Ids between the one whose block is being fetched and the one being tested.
const AHEAD: usize = 64;

/// One cache line.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Block(pub [u32; LANES]);

#[derive(Clone)]
pub struct Stage {
    pub plan: Plan,
    /// The ids that it found new, or after a merge an estimate of them.
    pub len: u64,
    pub blocks: Vec<Block>,
}

impl Stage {
    pub fn new(plan: Plan) -> Result<Self> {
        let blocks = usize::try_from(plan.blocks).ok();
        let blocks = blocks.and_then(|len| hints::table(Block([0; LANES]), len).ok());
        let cause = || format!("a Bloom filter for {} ids does not fit in memory", plan.capacity);
        Ok(Self { plan, len: 0, blocks: blocks.ok_or_else(|| Error::TooLarge(cause()))? })
    }

    /// With these blocks, whose lanes are little-endian.
    pub fn from_bytes(plan: Plan, blocks: &[[u8; 64]]) -> Result<Self> {
        let mut stage = Self::new(plan)?;
        for (block, bytes) in stage.blocks.iter_mut().zip(blocks) {
            block.0 = std::array::from_fn(|lane| u32::from_le_bytes(bytes.as_chunks().0[lane]));
        }
        Ok(stage)
    }

    /// The new ids that it can still take.
    pub fn room(&self) -> usize {
        self.plan.capacity.saturating_sub(self.len).try_into().unwrap_or(usize::MAX)
    }

    pub fn false_positive_rate(&self) -> f64 {
        Model::new(self.plan.k).rate_at(self.count_with(self).value / self.blocks.len() as f64)
    }

    pub fn clear(&mut self) {
        self.blocks.fill(Block([0; LANES]));
        self.len = 0;
    }

    /// Sets its tally of ids from the share of bits that are set.
    pub fn recount(&mut self) {
        self.len = self.count_with(self).value.ceil() as u64;
    }

    pub fn contains(&self, level: Level, id: u64) -> bool {
        let hash = hash_id(id);
        let lane_sets = &LANE_SETS[usize::from(self.plan.k)];
        let block = &self.blocks[block_of(hash, self.blocks.len())];
        dispatch!(level, simd => has_pattern(simd, block, hash, lane_sets))
    }

    /// Adds an id, for which it must have room, and says whether it was new.
    pub fn insert(&mut self, level: Level, id: u64) -> bool {
        let hash = hash_id(id);
        let lane_sets = &LANE_SETS[usize::from(self.plan.k)];
        let position = block_of(hash, self.blocks.len());
        let block = &mut self.blocks[position];
        let is_new = dispatch!(level, simd => set_pattern(simd, block, hash, lane_sets));
        self.len += u64::from(is_new);
        is_new
    }

    /// Sets the flag of each id that it has.
    pub fn flag_members(&self, level: Level, ids: &[u64], flags: &mut [bool]) {
        let lane_sets = &LANE_SETS[usize::from(self.plan.k)];
        dispatch!(level, simd => {
            let mut hashes = Lookahead::new(ids, &self.blocks);
            for (position, flag) in flags[..ids.len()].iter_mut().enumerate() {
                let hash = hashes.take(position, &self.blocks);
                let block = &self.blocks[block_of(hash, self.blocks.len())];
                *flag |= has_pattern(simd, block, hash, lane_sets);
            }
        });
    }

    /// Adds the ids that are not flagged, and makes each flag say whether its id was new. Stops at
    /// the first new id that it has no room for, and returns how many ids it dealt with.
    pub fn add_unless_flagged(&mut self, level: Level, ids: &[u64], flags: &mut [bool]) -> usize {
        if self.room() == 0 {
            self.flag_members(level, ids, flags);
            let old = flags.iter().take_while(|&&flag| flag).count();
            flags[..old].fill(false);
            return old;
        }
        let (lane_sets, blocks) = (&LANE_SETS[usize::from(self.plan.k)], &mut self.blocks[..]);
        dispatch!(level, simd => {
            let mut hashes = Lookahead::new(ids, blocks);
            for (position, flag) in flags[..ids.len()].iter_mut().enumerate() {
                let hash = hashes.take(position, blocks);
                if *flag {
                    *flag = false;
                    continue;
                }
                let block = &mut blocks[block_of(hash, blocks.len())];
                *flag = set_pattern(simd, block, hash, lane_sets);
            }
        });
        self.len += flags.iter().filter(|&&is_new| is_new).count() as u64;
        ids.len()
    }

    /// The ids in this stage or another of the same plan, from the share of bits set.
    pub fn count_with(&self, other: &Self) -> Estimate {
        let set = dispatch!(Level::new(), simd => count_bits(simd, &self.blocks, &other.blocks));
        if set == 0 {
            return Estimate::exact(0);
        }
        let (bits, k) = (self.blocks.len() as f64 * 512.0, f64::from(self.plan.k));
        let per_id = -(-k / bits).ln_1p();
        let fill = -((bits - set as f64).max(0.5) / bits).ln();
        // Bits collide as in linear counting; and blocks differ in load, which moves k bits at once.
        let collisions = bits * (fill.exp_m1() - fill);
        let crowding = bits * fill * fill * k * (k - 1.0) / 1024.0;
        Estimate::normal(fill / per_id, (collisions + crowding + 1.0).sqrt() / k)
    }

    /// Takes in the ids of a stage of the same plan, unless they would overfill this one.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let (union, sum) = (self.count_with(other), self.len.saturating_add(other.len));
        // Twice the interval's margin, so that chance almost never splits a union that fits.
        let at_least = union.value - 2.0 * (union.value - union.low);
        if sum > self.plan.capacity && at_least > self.plan.capacity as f64 {
            return false;
        }
        for (mine, theirs) in self.blocks.iter_mut().zip(&other.blocks) {
            mine.0 = std::array::from_fn(|lane| mine.0[lane] | theirs.0[lane]);
        }
        self.len = (union.value as u64).clamp(self.len.max(other.len), sum);
        true
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, block: &Block) -> u32x16<S> {
    u32x16::load_array_ref(simd, &block.0)
}

#[inline(always)]
fn has_pattern<S: Simd>(simd: S, block: &Block, hash: u64, lane_sets: &LaneSets) -> bool {
    !any_set(pattern(simd, hash, lane_sets) & !load(simd, block))
}

/// Sets a hash's bits, and says whether any was clear.
#[inline(always)]
fn set_pattern<S: Simd>(simd: S, block: &mut Block, hash: u64, lane_sets: &LaneSets) -> bool {
    let before = load(simd, block);
    let bits = pattern(simd, hash, lane_sets);
    (before | bits).store_array(&mut block.0);
    any_set(bits & !before)
}

/// Folding the halves first leaves narrower processors one test, and no branch.
#[inline(always)]
fn any_set<S: Simd>(bits: u32x16<S>) -> bool {
    let (low, high) = bits.split();
    (low | high).simd_eq(0).any_false()
}

/// The bits set in either list of blocks.
#[inline(always)]
fn count_bits<S: Simd>(simd: S, a: &[Block], b: &[Block]) -> u64 {
    let mut sums = fearless_simd::u64x8::splat(simd, 0);
    for (a, b) in a.iter().zip(b) {
        sums += (load(simd, a) | load(simd, b)).bitcast::<fearless_simd::u64x8<S>>().count_ones();
    }
    sums.reduce_sum()
}

/// Hashes ids some way ahead of their use, and starts fetching their blocks.
pub struct Lookahead<'a> {
    ids: &'a [u64],
    hashes: [u64; AHEAD],
}

impl<'a> Lookahead<'a> {
    #[inline(always)]
    pub fn new<B>(ids: &'a [u64], blocks: &[B]) -> Self {
        let mut this = Self { ids, hashes: [0; AHEAD] };
        (0..ids.len().min(AHEAD)).for_each(|position| this.start(position, blocks));
        this
    }

    /// The hash of the id at `position`, which must go up by one from zero.
    #[inline(always)]
    pub fn take<B>(&mut self, position: usize, blocks: &[B]) -> u64 {
        let hash = self.hashes[position % AHEAD];
        self.start(position + AHEAD, blocks);
        hash
    }

    #[inline(always)]
    fn start<B>(&mut self, position: usize, blocks: &[B]) {
        if let Some(&id) = self.ids.get(position) {
            let hash = hash_id(id);
            hints::prefetch(&blocks[block_of(hash, blocks.len())]);
            self.hashes[position % AHEAD] = hash;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use cohortkit_testkit::{random, simd_levels};

    use super::*;

    #[test]
    fn kernels_match_a_naive_set_of_bits_at_every_simd_level() {
        let plan = Plan::new(5000, 0.2, 0).unwrap();
        let bits_of = |id: u64| {
            let hash = hash_id(id);
            let lanes = dispatch!(Level::baseline(), simd => pattern(simd, hash, &LANE_SETS[usize::from(plan.k)]).to_array());
            let block = block_of(hash, plan.blocks as usize);
            (0..LANES)
                .filter(move |&lane| lanes[lane] != 0)
                .map(move |lane| (block, lane, lanes[lane]))
        };
        let ids: Vec<u64> = random(1).take(5000).map(|id| id % 6000).collect();
        let mut naive = HashSet::new();
        let are_new: Vec<bool> = ids
            .iter()
            .map(|&id| bits_of(id).filter(|&bit| naive.insert(bit)).count() > 0)
            .collect();
        let probes: Vec<u64> = (0..12_000).collect();
        let found: Vec<bool> =
            probes.iter().map(|&id| bits_of(id).all(|bit| naive.contains(&bit))).collect();

        for level in simd_levels() {
            let (mut stage, mut flags) = (Stage::new(plan).unwrap(), vec![false; ids.len()]);
            stage.add_unless_flagged(level, &ids, &mut flags);
            assert_eq!(flags, are_new, "{level:?}");
            flags = vec![false; probes.len()];
            stage.flag_members(level, &probes, &mut flags);
            assert_eq!(flags, found, "{level:?}");
            assert!(probes.iter().map(|&id| stage.contains(level, id)).eq(found.iter().copied()));
            let mut singly = Stage::new(plan).unwrap();
            assert!(ids.iter().map(|&id| singly.insert(level, id)).eq(are_new.iter().copied()));
            let set = dispatch!(level, simd => count_bits(simd, &stage.blocks, &stage.blocks));
            assert_eq!(set, naive.len() as u64, "{level:?}");
        }
    }
}
