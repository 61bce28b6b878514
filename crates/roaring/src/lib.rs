#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations)]

// The containers are this crate's own, and not the `roaring` crate's, because that crate keeps them
// private. Counting a matrix or a whole query needs to read them in place.
mod cohort;
mod container;
mod encoding;
mod matrix;
mod pairs;
mod part;
mod portable;

use std::{collections::BTreeMap, iter::once, ops::RangeInclusive};

pub use cohortkit_bits::Members;
use cohortkit_core::exact::SetOperation;
pub use cohortkit_core::{Cohort, Error, Estimate, Matrix, Result, Row};
use container::Container;
use part::Part;

/// An exact, compressed set of 64-bit ids. [`Cohort`] adds matrices, batches and encoding.
///
/// ```
/// use cohortkit_roaring::Roaring;
///
/// let mut users = Roaring::from([3, 1 << 40]);
/// assert_eq!(users.insert_range(0..1_000_000), 999_999);
/// users -= Roaring::from([0, 1]);
/// assert_eq!((users.min(), users.max()), (Some(2), Some(1 << 40)));
/// ```
#[derive(Clone, Default)]
pub struct Roaring {
    /// The ids below 2^32, which in most sets are all of them.
    lowest: Part,
    /// The other ids, by their high halves. No part is empty.
    upper: BTreeMap<u32, Part>,
}

#[inline]
fn high_half(id: u64) -> u32 {
    (id >> 32) as u32
}

/// The highest 48 bits of a container's members.
#[inline]
fn full_key(high: u32, container: &Container) -> u64 {
    u64::from(high) << 16 | u64::from(container.key)
}

impl Roaring {
    /// An empty set, which allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an id, and says whether it was new. `extend` is faster for many.
    #[inline]
    pub fn insert(&mut self, id: u64) -> bool {
        self.part_mut(high_half(id)).insert(id)
    }

    /// Takes an id out, and says whether it was there.
    pub fn remove(&mut self, id: u64) -> bool {
        let high = high_half(id);
        if high == 0 {
            return self.lowest.remove(id);
        }
        let Some(part) = self.upper.get_mut(&high) else { return false };
        let was_there = part.remove(id);
        if part.is_empty() {
            self.upper.remove(&high);
        }
        was_there
    }

    /// Whether an id is a member.
    #[inline]
    pub fn contains(&self, id: u64) -> bool {
        self.part(high_half(id)).is_some_and(|part| part.contains(id))
    }

    /// The number of members.
    pub fn len(&self) -> u64 {
        self.parts().map(|(_, part)| part.len()).sum()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.lowest.is_empty() && self.upper.is_empty()
    }

    /// The lowest member.
    pub fn min(&self) -> Option<u64> {
        let (key, container) = self.containers().next()?;
        Some(key << 16 | u64::from(container.min()?))
    }

    /// The highest member.
    pub fn max(&self) -> Option<u64> {
        let (key, container) = self.containers().next_back()?;
        Some(key << 16 | u64::from(container.max()?))
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> Members<'_> {
        Members::new(self.len(), self.containers().map(|(key, it)| (key << 16, it.to_array())))
    }

    /// The size of `self & other`, without building it.
    pub fn intersection_len(&self, other: &Self) -> u64 {
        let common = |(high, part): (u32, &Part)| Some(part.intersection_len(other.part(high)?));
        self.parts().filter_map(common).sum()
    }

    fn combine(&mut self, operation: SetOperation, other: &Self) {
        self.lowest.combine(operation, &other.lowest);
        if !operation.keeps_first() {
            self.upper.retain(|high, _| other.upper.contains_key(high));
        }
        for (&high, theirs) in &other.upper {
            if let Some(mine) = self.upper.get_mut(&high) {
                mine.combine(operation, theirs);
                if mine.is_empty() {
                    self.upper.remove(&high);
                }
            } else if operation.keeps_second() {
                self.upper.insert(high, theirs.clone());
            }
        }
    }

    fn fill(&mut self, range: RangeInclusive<u64>) -> u64 {
        let (first, last) = range.into_inner();
        let fill_part = |high: u32| {
            let start = u64::from(high) << 32;
            self.part_mut(high).fill(first.max(start)..=last.min(start | u64::from(u32::MAX)))
        };
        (high_half(first)..=high_half(last)).map(fill_part).sum()
    }

    #[inline]
    fn part(&self, high: u32) -> Option<&Part> {
        if high == 0 { Some(&self.lowest) } else { self.upper.get(&high) }
    }

    /// The part with this high half. The caller must not leave it empty.
    #[inline]
    fn part_mut(&mut self, high: u32) -> &mut Part {
        if high == 0 { &mut self.lowest } else { self.upper.entry(high).or_default() }
    }

    /// Each part and its high half, ascending. The first may be empty.
    fn parts(&self) -> impl DoubleEndedIterator<Item = (u32, &Part)> {
        once((0, &self.lowest)).chain(self.upper.iter().map(|(&high, part)| (high, part)))
    }

    /// The container of the ids with these highest 48 bits.
    #[inline]
    fn container(&self, key: u64) -> Option<&Container> {
        self.part((key >> 16) as u32)?.container(key as u16)
    }

    /// Each container and its members' highest 48 bits, ascending.
    fn containers(&self) -> impl DoubleEndedIterator<Item = (u64, &Container)> {
        self.parts().flat_map(|(high, part)| {
            part.containers.iter().map(move |container| (full_key(high, container), container))
        })
    }
}

cohortkit_core::exact_set_api!(Roaring);

impl PartialEq for Roaring {
    fn eq(&self, other: &Self) -> bool {
        // Equal sets may hold their containers in different forms.
        self.len() == other.len() && self.is_subset(other)
    }
}

impl Eq for Roaring {}

impl<'a> IntoIterator for &'a Roaring {
    type Item = u64;
    type IntoIter = Members<'a>;

    fn into_iter(self) -> Members<'a> {
        self.iter()
    }
}

impl IntoIterator for Roaring {
    type Item = u64;
    type IntoIter = Members<'static>;

    fn into_iter(self) -> Members<'static> {
        let len = self.len();
        let tiles = once((0, self.lowest)).chain(self.upper).flat_map(|(high, part)| {
            part.containers.into_iter().map(move |it| (full_key(high, &it) << 16, it.to_array()))
        });
        Members::new(len, tiles)
    }
}
