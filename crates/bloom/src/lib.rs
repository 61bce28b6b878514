#![doc = include_str!("../README.md")]

mod cohort;
mod encoding;
mod pattern;
mod remote;
mod sizing;
mod stage;

pub use cohortkit_core::{Cohort, Error, Estimate, Id, Result};
use fearless_simd::Level;
pub use remote::{Geometry, Split};
pub use sizing::Dimensions;
use sizing::Plan;
use stage::Stage;

/// A blocked Bloom filter that grows in stages. [`Cohort`] has the batch and set operations.
#[derive(Clone)]
pub struct Bloom {
    capacity: u64,
    error_rate: f64,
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
        Ok(Self { capacity, error_rate, stages, stages_overlap: false })
    }

    /// What [`Bloom::new`] would make, without allocating it.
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

    /// The chance that it would now mistake a new id for a member.
    pub fn false_positive_rate(&self) -> f64 {
        1.0 - self.stages.iter().map(|stage| 1.0 - stage.false_positive_rate()).product::<f64>()
    }

    /// Adds an integer or text id, and says whether it was new. [`Cohort::test_and_add`] is
    /// several times faster for many.
    pub fn insert<'a>(&mut self, id: impl Into<Id<'a>>) -> bool {
        let mut is_new = [false];
        self.add(&[id.into().fingerprint()], &mut is_new);
        is_new[0]
    }

    /// Whether an id may be a member. `false` is certain.
    pub fn contains<'a>(&self, id: impl Into<Id<'a>>) -> bool {
        let mut found = [false];
        find(&self.stages, &[id.into().fingerprint()], &mut found);
        found[0]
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

impl std::fmt::Debug for Bloom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { capacity, error_rate, stages, .. } = self;
        write!(f, "Bloom(capacity {capacity}, error rate {error_rate}, {} stages)", stages.len())
    }
}
