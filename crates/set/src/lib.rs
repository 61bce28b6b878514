#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations)]

mod cohort;
mod encoding;
mod matrix;

use std::ops::RangeInclusive;

use cohortkit_core::exact::SetOperation;
pub use cohortkit_core::{Cohort, Error, Estimate, Matrix, Result, Row};
use hashbrown::hash_set;

/// An exact set of 64-bit ids. [`Cohort`] adds matrices, batches and encoding.
///
/// ```
/// use cohortkit_set::IdSet;
///
/// let mut users = IdSet::from([1, u64::MAX]);
/// assert!(users.insert(2) && !users.insert(2));
/// users &= IdSet::from([2, 3]);
/// assert_eq!(Vec::from_iter(users), [2]);
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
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

    /// The lowest member. Finding it reads them all.
    pub fn min(&self) -> Option<u64> {
        self.iter().min()
    }

    /// The highest member. Finding it reads them all.
    pub fn max(&self) -> Option<u64> {
        self.iter().max()
    }

    /// The members, in no particular order.
    pub fn iter(&self) -> Iter<'_> {
        self.0.iter().copied()
    }

    /// The size of `self & other`, without building it.
    pub fn intersection_len(&self, other: &Self) -> u64 {
        self.0.intersection(&other.0).count() as u64
    }

    fn combine(&mut self, operation: SetOperation, other: &Self) {
        match operation {
            SetOperation::Union => self.0.extend(&other.0),
            SetOperation::Intersection => self.0 &= &other.0,
            SetOperation::Difference => self.0 -= &other.0,
            SetOperation::SymmetricDifference => self.0 ^= &other.0,
        }
    }

    fn fill(&mut self, range: RangeInclusive<u64>) -> u64 {
        let before = self.len();
        self.0.extend(range);
        self.len() - before
    }

    fn sorted(&self) -> Vec<u64> {
        let mut ids: Vec<u64> = self.iter().collect();
        ids.sort_unstable();
        ids
    }
}

cohortkit_core::exact_set_api!(IdSet);

/// The members of a borrowed [`IdSet`], in no particular order.
pub type Iter<'a> = std::iter::Copied<hash_set::Iter<'a, u64>>;

impl<'a> IntoIterator for &'a IdSet {
    type Item = u64;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl IntoIterator for IdSet {
    type Item = u64;
    type IntoIter = hash_set::IntoIter<u64>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
