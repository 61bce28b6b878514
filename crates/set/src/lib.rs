#![doc = include_str!("../README.md")]

mod cohort;
mod encoding;
mod matrix;

pub use cohortkit_core::{Cohort, Error, Estimate, Result};

/// An exact set of 64-bit ids. [`Cohort`] has the batch and set operations.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IdSet(
    // With the quicker default hash, an unlucky seed crowds dense ids together.
    hashbrown::HashSet<u64, foldhash::quality::RandomState>,
);

impl IdSet {
    /// An empty set, which allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an id, and says whether it was new.
    #[inline]
    pub fn insert(&mut self, id: u64) -> bool {
        self.0.insert(id)
    }

    /// Takes an id out, and says whether it was there.
    pub fn remove(&mut self, id: u64) -> bool {
        self.0.remove(&id)
    }

    /// Whether an id is a member.
    #[inline]
    pub fn contains(&self, id: u64) -> bool {
        self.0.contains(&id)
    }

    /// The number of members.
    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The members, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    fn sorted(&self) -> Vec<u64> {
        let mut ids: Vec<u64> = self.iter().collect();
        ids.sort_unstable();
        ids
    }
}

impl FromIterator<u64> for IdSet {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        Self(ids.into_iter().collect())
    }
}
