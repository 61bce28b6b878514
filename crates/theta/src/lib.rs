#![doc = include_str!("../README.md")]

mod cohort;
mod encoding;
mod sample;

use std::borrow::Cow;

pub use cohortkit_core::{Cohort, Error, Estimate, Id, Result};
use datasketches::theta::{
    CompactThetaSketch, ThetaSketch, ThetaSketchBuilder, ThetaSketchView, ThetaUnionBuilder,
};

/// A Theta sketch. [`Cohort`] has the batch and set operations.
#[derive(Debug, Clone)]
pub struct Theta {
    lg_k: u8,
    /// Ordered, with at most `k` hashes. The library cannot add to this form.
    settled: CompactThetaSketch,
    /// The ids inserted since `settled` was made.
    recent: Option<ThetaSketch>,
}

/// The library fails only on a size or a seed that it does not accept.
const CHECKED: &str = "k is in range and every sketch has the default seed";

impl Theta {
    /// The sample size of [`Theta::default`].
    pub const DEFAULT_K: u32 = 4096;

    /// An empty sketch that samples `k` hashes: a power of two from 16 to 2^26.
    pub fn new(k: u32) -> Result<Self> {
        if !k.is_power_of_two() || !(16..=1 << 26).contains(&k) {
            let cause = format!("a Theta sketch's k is a power of two from 16 to 2^26, not {k}");
            return Err(Error::Invalid(cause));
        }
        let lg_k = k.ilog2() as u8;
        Ok(Self { lg_k, settled: union(lg_k, []), recent: None })
    }

    /// The most hashes that it samples.
    pub fn k(&self) -> u32 {
        1 << self.lg_k
    }

    /// Adds an integer or text id.
    pub fn insert<'a>(&mut self, id: impl Into<Id<'a>>) {
        self.insert_many(&[id.into().fingerprint()]);
    }

    fn recent(&mut self) -> &mut ThetaSketch {
        let new = || ThetaSketchBuilder::default().lg_k(self.lg_k).build().expect(CHECKED);
        self.recent.get_or_insert_with(new)
    }

    /// The `k` smallest hashes, which do not depend on the order of insertion.
    fn snapshot(&self) -> Cow<'_, CompactThetaSketch> {
        match &self.recent {
            None => Cow::Borrowed(&self.settled),
            Some(recent) => {
                Cow::Owned(union(self.lg_k, [self.settled.as_view(), recent.as_view()]))
            }
        }
    }

    fn combine(
        &mut self,
        other: &Self,
        combine: impl FnOnce(&CompactThetaSketch, &CompactThetaSketch) -> CompactThetaSketch,
    ) -> Result<()> {
        Error::unless_equal("k", self.k(), other.k())?;
        self.settled = combine(&self.snapshot(), &other.snapshot());
        self.recent = None;
        Ok(())
    }
}

fn union<const N: usize>(lg_k: u8, sketches: [ThetaSketchView; N]) -> CompactThetaSketch {
    let mut union = ThetaUnionBuilder::default().lg_k(lg_k).build().expect(CHECKED);
    sketches.into_iter().for_each(|sketch| union.update(sketch).expect(CHECKED));
    union.to_sketch(true)
}

impl Default for Theta {
    fn default() -> Self {
        Self::new(Self::DEFAULT_K).expect(CHECKED)
    }
}
