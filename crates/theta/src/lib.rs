#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations)]

mod cohort;
mod encoding;
mod sample;

use std::borrow::Cow;

pub use cohortkit_core::{Cohort, Error, Estimate, Id, Matrix, Result, Row, SketchKey};
use cohortkit_core::{KeyRule, insert_all};
use datasketches::theta::{
    CompactThetaSketch, ThetaSketch, ThetaSketchBuilder, ThetaSketchView, ThetaUnionBuilder,
};

/// A Theta sketch. [`Cohort`] has its count, set operations and encoding.
///
/// ```
/// use cohortkit_theta::{Cohort, Theta};
///
/// let mut only_ios: Theta = ["ada", "grace", "edsger"].into_iter().collect();
/// only_ios.difference_with(&Theta::from_iter(["grace"]))?;
/// assert_eq!(only_ios.count().value, 2.0);
/// # Ok::<(), cohortkit_theta::Error>(())
/// ```
#[derive(Clone)]
pub struct Theta {
    lg_k: u8,
    keys: KeyRule,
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
        Ok(Self { lg_k, keys: KeyRule::default(), settled: union(lg_k, []), recent: None })
    }

    /// The most hashes that it samples.
    pub fn k(&self) -> u32 {
        1 << self.lg_k
    }

    /// Adds a key.
    pub fn insert(&mut self, key: impl SketchKey) {
        self.insert_many(&[self.keys.fingerprint(&key)]);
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
        let mine = self.snapshot();
        let theirs = other.snapshot();
        let keys = self.keys.merged(mine.is_empty(), other.keys, theirs.is_empty());
        self.settled = combine(&mine, &theirs);
        self.keys = keys;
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

/// Sketches are equal if they have one size and the same sample.
impl PartialEq for Theta {
    fn eq(&self, other: &Self) -> bool {
        self.keys == other.keys && sample::Sample::of(self) == sample::Sample::of(other)
    }
}

impl Eq for Theta {}

impl<K: SketchKey> Extend<K> for Theta {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        let rule = self.keys;
        insert_all(self, keys.into_iter().map(|key| rule.fingerprint(&key)));
    }
}

/// Collects keys into a sketch of the default size.
impl<K: SketchKey> FromIterator<K> for Theta {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut sketch = Self::default();
        sketch.extend(keys);
        sketch
    }
}

impl std::fmt::Debug for Theta {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Theta(k {}, {})", self.k(), self.count())
    }
}
