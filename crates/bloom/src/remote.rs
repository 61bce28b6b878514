//! For a filter whose bits are kept outside this process.

use cohortkit_core::{Error, KeyRule, Result, hash_id};
use fearless_simd::{Level, dispatch, prelude::*};

use crate::{
    Bloom,
    pattern::{LANE_SETS, block_of, pattern},
    sizing::Plan,
    stage::Stage,
};

/// Where one stage of a filter puts each id.
#[derive(Debug, Clone, Copy)]
pub struct Geometry(Plan);

impl Geometry {
    /// The stage that [`Bloom::new`]'s filter adds once it has grown `tier` times.
    pub fn new(capacity: u64, error_rate: f64, tier: u8) -> Result<Self> {
        Plan::new(capacity, error_rate, tier).map(Self)
    }

    /// The new ids that it takes.
    pub fn capacity(&self) -> u64 {
        self.0.capacity
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.0.blocks as usize * 64
    }

    /// The offset of the 64 bytes that an id falls in.
    #[inline]
    pub fn offset(&self, id: u64) -> usize {
        block_of(hash_id(id), self.0.blocks as usize) * 64
    }

    /// That offset, and the bits that the id sets there.
    #[inline]
    pub fn locate(&self, id: u64) -> (usize, [u8; 64]) {
        let (hash, lane_sets) = (hash_id(id), &LANE_SETS[usize::from(self.0.k)]);
        let lanes = dispatch!(Level::new(), simd => pattern(simd, hash, lane_sets).to_array());
        let lanes = lanes.map(u32::to_le_bytes);
        (self.offset(id), std::array::from_fn(|i| lanes[i / 4][i % 4]))
    }
}

/// A large filter cut into independent ones of at most 1 MiB, among which ids are dealt by hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Split {
    /// How many there are.
    pub parts: u64,
    /// The capacity of each, with room for an uneven deal.
    pub capacity: u64,
}

impl Split {
    /// The most bytes of the whole filter that go to each part.
    pub const BYTES: u64 = 1_035_000;
}

impl Bloom {
    /// How to cut up the filter that [`Bloom::new`] would make.
    #[doc(hidden)]
    pub fn split(capacity: u64, error_rate: f64) -> Result<Split> {
        let parts = Self::dimensions(capacity, error_rate)?.bytes.div_ceil(Split::BYTES);
        let share = capacity.div_ceil(parts);
        Ok(Split { parts, capacity: share + if parts > 1 { 4 * share.isqrt() } else { 0 } })
    }

    /// The filter whose stages, laid out as [`Geometry`] says, lie end to end in `bits`.
    #[doc(hidden)]
    pub fn from_bits(capacity: u64, error_rate: f64, mut bits: &[u8]) -> Result<Self> {
        let mut stages = Vec::new();
        while stages.is_empty() || !bits.is_empty() {
            let geometry = Geometry::new(capacity, error_rate, stages.len() as u8)?;
            let blocks = bits.split_off(..geometry.bytes());
            let blocks = blocks.ok_or_else(|| Error::corrupt("a stage is cut short"))?;
            stages.push_mut(Stage::from_bytes(geometry.0, blocks.as_chunks().0)?).recount();
        }
        Ok(Self { capacity, error_rate, keys: KeyRule::default(), stages, stages_overlap: false })
    }
}
