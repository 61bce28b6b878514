#![doc = include_str!("../README.md")]

mod cohort;
mod encoding;

use std::collections::BTreeMap;

pub use cohortkit_core::{Cohort, Error, Estimate, Result};
use roaring::RoaringBitmap;

/// An exact, compressed set of 64-bit ids. [`Cohort`] has the batch and set operations.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Roaring {
    /// The low halves of the ids under each high half; none is empty. `RoaringTreemap` has the
    /// same layout, but hides the parts that batched insertion needs.
    parts: BTreeMap<u32, RoaringBitmap>,
}

#[inline]
fn halves(id: u64) -> (u32, u32) {
    ((id >> 32) as u32, id as u32)
}

impl Roaring {
    /// An empty set, which allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an id, and says whether it was new.
    #[inline]
    pub fn insert(&mut self, id: u64) -> bool {
        let (high, low) = halves(id);
        self.parts.entry(high).or_default().insert(low)
    }

    /// Takes an id out, and says whether it was there.
    pub fn remove(&mut self, id: u64) -> bool {
        let (high, low) = halves(id);
        let Some(part) = self.parts.get_mut(&high) else { return false };
        let removed = part.remove(low);
        if part.is_empty() {
            self.parts.remove(&high);
        }
        removed
    }

    /// Whether an id is a member.
    #[inline]
    pub fn contains(&self, id: u64) -> bool {
        let (high, low) = halves(id);
        self.parts.get(&high).is_some_and(|part| part.contains(low))
    }

    /// The number of members.
    pub fn len(&self) -> u64 {
        self.parts.values().map(RoaringBitmap::len).sum()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.parts.iter().flat_map(|(&high, part)| {
            part.iter().map(move |low| u64::from(high) << 32 | u64::from(low))
        })
    }
}

impl FromIterator<u64> for Roaring {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        let mut set = Self::new();
        set.insert_many(&Vec::from_iter(ids));
        set
    }
}
