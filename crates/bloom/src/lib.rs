#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations)]

mod atomic;
mod cohort;
mod encoding;
mod pattern;
mod remote;
mod sizing;
mod stage;

pub use atomic::AtomicBloom;
use cohortkit_core::KeyRule;
pub use cohortkit_core::{Cohort, Error, Estimate, Id, Result, SketchKey};
use fearless_simd::Level;
#[doc(hidden)]
pub use remote::{Geometry, Split};
pub use sizing::Dimensions;
use sizing::Plan;
use stage::Stage;

/// The keys that are hashed before any of them is looked up.
const BATCH: usize = 4096;

/// A blocked Bloom filter that grows in stages. [`Cohort`] has its count, unions and encoding.
///
/// Two filters are equal if they have the same parameters and the same bits.
///
/// ```
/// use cohortkit_bloom::Bloom;
///
/// let mut seen = Bloom::new(1000, 0.001)?;
/// seen.extend(["ada", "grace"]);
/// assert!(seen.contains("ada") && !seen.contains("Ada"));
/// # Ok::<(), cohortkit_bloom::Error>(())
/// ```
#[derive(Clone)]
pub struct Bloom {
    capacity: u64,
    error_rate: f64,
    keys: KeyRule,
    /// Ascending by tier, and never empty. New ids go to the last.
    stages: Vec<Stage>,
    /// Whether a merge may have left an id in two stages.
    stages_overlap: bool,
}

impl Bloom {
    /// A filter sized for `capacity` ids, with an `error_rate` from 0.000001 to 0.5.
    ///
    /// Fails if the memory cannot be allocated.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self> {
        let stages = vec![Stage::new(Plan::new(capacity, error_rate, 0)?)?];
        Ok(Self { capacity, error_rate, keys: KeyRule::default(), stages, stages_overlap: false })
    }

    /// What [`Bloom::new`] would make, without allocating it.
    ///
    /// ```
    /// let dimensions = cohortkit_bloom::Bloom::dimensions(1_000_000_000, 0.01)?;
    /// assert!(dimensions.bytes < 1_400_000_000);
    /// # Ok::<(), cohortkit_bloom::Error>(())
    /// ```
    pub fn dimensions(capacity: u64, error_rate: f64) -> Result<Dimensions> {
        Ok(Plan::new(capacity, error_rate, 0)?.dimensions())
    }

    /// The ids that it holds before it grows.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The false-positive rate that it was asked to stay within.
    pub fn error_rate(&self) -> f64 {
        self.error_rate
    }

    /// The chance that it would now mistake a new key for a member.
    pub fn false_positive_rate(&self) -> f64 {
        let passes: f64 =
            self.stages.iter().map(|stage| 1.0 - stage.false_positive_rate()).product();
        // A key that has two forms has two chances.
        1.0 - if self.keys == KeyRule::Mixed { passes * passes } else { passes }
    }

    /// Whether it has been given no key.
    pub fn is_empty(&self) -> bool {
        self.stages.iter().all(|stage| stage.len == 0)
    }

    /// Forgets every key, and frees the stages that it has grown.
    pub fn clear(&mut self) {
        self.stages.truncate(1);
        self.stages[0].clear();
        self.stages_overlap = false;
        self.keys = KeyRule::default();
    }

    /// Adds a key, and says whether it was new. A new key is called old at the false-positive rate.
    #[inline]
    pub fn insert(&mut self, key: impl SketchKey) -> bool {
        let id = self.fingerprint(&key);
        if let [only] = &mut self.stages[..]
            && only.room() > 0
        {
            return only.insert(Level::new(), id);
        }
        let mut is_new = [false];
        self.add(&[id], &mut is_new);
        is_new[0]
    }

    /// Whether a key may be a member. `false` is certain.
    #[inline]
    pub fn contains(&self, key: impl SketchKey) -> bool {
        self.has(self.fingerprint(&key))
    }

    /// Adds keys in order, and says of each whether it was new. In a large filter this is several
    /// times faster than [`insert`](Self::insert), because their memory is fetched together.
    ///
    /// ```
    /// let mut seen = cohortkit_bloom::Bloom::new(1000, 0.001)?;
    /// assert_eq!(seen.insert_each(["ada", "grace", "ada"]), [true, true, false]);
    /// assert_eq!(seen.contains_each(["grace", "edsger"]), [true, false]);
    /// # Ok::<(), cohortkit_bloom::Error>(())
    /// ```
    pub fn insert_each(&mut self, keys: impl IntoIterator<Item: SketchKey>) -> Vec<bool> {
        let ids = self.fingerprints(keys);
        let mut are_new = vec![false; ids.len()];
        self.add(&ids, &mut are_new);
        are_new
    }

    /// Whether each key may be a member. In a large filter this is several times faster than
    /// [`contains`](Self::contains).
    pub fn contains_each(&self, keys: impl IntoIterator<Item: SketchKey>) -> Vec<bool> {
        let ids = self.fingerprints(keys);
        let mut found = vec![false; ids.len()];
        find(&self.stages, &ids, &mut found);
        found
    }

    #[inline]
    fn fingerprint(&self, key: &impl SketchKey) -> u64 {
        self.keys.find(key, |id| self.has(id))
    }

    fn fingerprints(&self, keys: impl IntoIterator<Item: SketchKey>) -> Vec<u64> {
        keys.into_iter().map(|key| self.fingerprint(&key)).collect()
    }

    #[inline]
    fn has(&self, id: u64) -> bool {
        self.stages.iter().any(|stage| stage.contains(Level::new(), id))
    }

    /// Sets each of `are_new`, which starts all `false`.
    fn add(&mut self, mut ids: &[u64], mut are_new: &mut [bool]) {
        while !ids.is_empty() {
            let (last, earlier) = self.stages.split_last_mut().expect("there is always a stage");
            // As many as could all be new, or when it is full, a batch that may hold no new id.
            let room = last.room();
            let batch = &ids[..ids.len().min(if room > 0 { room } else { 1024 })];
            let flags = &mut are_new[..batch.len()];
            find(earlier, batch, flags);
            let done = last.add_unless_flagged(Level::new(), batch, flags);
            if done < batch.len() {
                flags[done..].fill(false);
                self.grow();
            }
            (ids, are_new) = (&ids[done..], &mut are_new[done..]);
        }
    }

    fn grow(&mut self) {
        let tier = self.stages.last().map_or(0, |stage| stage.plan.tier + 1);
        let stage = Plan::new(self.capacity, self.error_rate, tier).and_then(Stage::new);
        // Like any growing collection, it cannot go on without memory.
        self.stages.push(stage.expect("memory for the Bloom filter's next stage"));
    }

    fn check_alike(&self, other: &Self) -> Result<()> {
        Error::unless_equal("capacity", self.capacity, other.capacity)?;
        Error::unless_equal("error rate", self.error_rate, other.error_rate)
    }
}

/// Sets the flag of each id that any of these stages has.
fn find(stages: &[Stage], ids: &[u64], found: &mut [bool]) {
    stages.iter().for_each(|stage| stage.flag_members(Level::new(), ids, found));
}

impl<K: SketchKey> Extend<K> for Bloom {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        let mut keys = keys.into_iter();
        while self.insert_each(keys.by_ref().take(BATCH)).len() == BATCH {}
    }
}

impl PartialEq for Bloom {
    fn eq(&self, other: &Self) -> bool {
        // A stage's tally of new ids depends on their order, so it is left out.
        let is_same = |(a, b): (&Stage, &Stage)| a.plan == b.plan && a.blocks == b.blocks;
        self.check_alike(other).is_ok()
            && self.keys == other.keys
            && self.stages.len() == other.stages.len()
            && self.stages.iter().zip(&other.stages).all(is_same)
    }
}

impl Eq for Bloom {}

impl std::fmt::Debug for Bloom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { capacity, error_rate, stages, .. } = self;
        write!(f, "Bloom(capacity {capacity}, error rate {error_rate}, {} stages)", stages.len())
    }
}
