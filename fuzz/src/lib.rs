//! Inputs that several fuzz targets share.

use arbitrary::Arbitrary;
use cohortkit_core::Cohort;

/// A check that any backend should pass.
pub trait Check {
    /// More ids than any input has, since a filter that has grown refuses to count unions.
    const BLOOM_CAPACITY: u64 = 250_000;

    fn run<C: Cohort>(self, empty: C);
}

/// HLL and Theta are small, so that a few thousand ids take them past their exact forms.
#[derive(Debug, Arbitrary)]
pub enum Backend {
    Set,
    Bitmap,
    Roaring,
    Hll,
    Theta,
    Bloom,
}

impl Backend {
    pub fn check<C: Check>(&self, check: C) {
        match self {
            Self::Set => check.run(cohortkit_set::IdSet::new()),
            Self::Bitmap => check.run(cohortkit_bitmap::Bitmap::new()),
            Self::Roaring => check.run(cohortkit_roaring::Roaring::new()),
            Self::Hll => check.run(cohortkit_hll::Hll::new(10).unwrap()),
            Self::Theta => check.run(cohortkit_theta::Theta::new(256).unwrap()),
            Self::Bloom => check.run(cohortkit_bloom::Bloom::new(C::BLOOM_CAPACITY, 0.01).unwrap()),
        }
    }
}

/// A few bytes that stand for many ids.
#[derive(Debug, Arbitrary)]
pub enum Batch {
    Few([u64; 3]),
    /// Evenly spaced, from near the edge of a block or of a width of integer.
    Run {
        edge: u8,
        start: u8,
        step: u8,
        count: u8,
    },
}

impl Batch {
    pub fn ids(&self) -> Vec<u64> {
        const EDGES: [u64; 5] = [0, 16_300, 65_400, (1 << 32) - 200, u64::MAX - 300];
        match *self {
            Self::Few(ids) => ids.into(),
            Self::Run { edge, start, step, count } => {
                let first = EDGES[usize::from(edge) % EDGES.len()] + u64::from(start);
                let count = u64::from(count).pow(3) / 900;
                (0..count).map(|n| first.wrapping_add(n * u64::from(step))).collect()
            }
        }
    }
}
