//! What the exact sets share: the API of std's collections, written once.

use std::{
    fmt,
    ops::{Bound, RangeBounds, RangeInclusive},
};

/// A way to make one set of two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetOperation {
    /// The members of either.
    Union,
    /// The members of both.
    Intersection,
    /// The members of the first alone.
    Difference,
    /// The members of exactly one.
    SymmetricDifference,
}

impl SetOperation {
    /// Whether the result has the members that only the first set has.
    pub fn keeps_first(self) -> bool {
        self != Self::Intersection
    }

    /// Whether the result has the members that only the second set has.
    pub fn keeps_second(self) -> bool {
        matches!(self, Self::Union | Self::SymmetricDifference)
    }
}

/// One set of a query that only counts.
#[derive(Debug)]
pub enum Step<'a, C> {
    /// A stored set.
    Stored(&'a C),
    /// A set that is made of two earlier ones.
    Combined {
        /// How it is made.
        operation: SetOperation,
        /// The positions of its operands among the steps.
        operands: [usize; 2],
        /// Whether its count is wanted.
        is_counted: bool,
    },
}

/// Gives a number for each step, which is its count if it is combined and counted.
pub type CountSteps<C> = fn(&[Step<'_, C>]) -> Vec<u64>;

/// The first and last ids of a range, unless it is empty.
pub fn inclusive(range: impl RangeBounds<u64>) -> Option<RangeInclusive<u64>> {
    let first = match range.start_bound() {
        Bound::Included(&first) => first,
        Bound::Excluded(before) => before.checked_add(1)?,
        Bound::Unbounded => 0,
    };
    let last = match range.end_bound() {
        Bound::Included(&last) => last,
        Bound::Excluded(after) => after.checked_sub(1)?,
        Bound::Unbounded => u64::MAX,
    };
    (first <= last).then_some(first..=last)
}

/// Writes a set's name, and its members if they are few, or else their number.
pub fn debug(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    len: u64,
    members: impl Iterator<Item = u64>,
) -> fmt::Result {
    const MOST_LISTED: u64 = 16;
    if len > MOST_LISTED {
        return write!(f, "{name}({len} ids)");
    }
    write!(f, "{name}{:?}", std::collections::BTreeSet::from_iter(members))
}

/// Gives an exact set its operators, comparisons and collection traits.
///
/// The set must implement `Default` and `Cohort`, and have the methods `len`, `iter`,
/// `intersection_len`, `combine(SetOperation, &Self)` and `fill(RangeInclusive<u64>) -> u64`.
#[doc(hidden)]
#[macro_export]
macro_rules! exact_set_api {
    ($set:ident) => {
        impl $set {
            /// Adds every id of a range, and returns how many were new. Memory grows with the
            /// range's length, so it should have an end.
            pub fn insert_range(&mut self, range: impl ::std::ops::RangeBounds<u64>) -> u64 {
                $crate::exact::inclusive(range).map_or(0, |range| self.fill(range))
            }

            /// Removes every member, and frees the memory.
            pub fn clear(&mut self) {
                *self = Self::default();
            }

            /// The size of `self | other`, without building it.
            pub fn union_len(&self, other: &Self) -> u64 {
                self.difference_len(other) + other.len()
            }

            /// The size of `self - other`, without building it.
            pub fn difference_len(&self, other: &Self) -> u64 {
                self.len() - self.intersection_len(other)
            }

            /// The size of `self ^ other`, without building it.
            pub fn symmetric_difference_len(&self, other: &Self) -> u64 {
                self.len() + other.len() - 2 * self.intersection_len(other)
            }

            /// Whether `other` has every member of this set.
            pub fn is_subset(&self, other: &Self) -> bool {
                self.len() <= other.len() && self.difference_len(other) == 0
            }

            /// Whether this set has every member of `other`.
            pub fn is_superset(&self, other: &Self) -> bool {
                other.is_subset(self)
            }

            /// Whether the two have no member in common.
            pub fn is_disjoint(&self, other: &Self) -> bool {
                self.intersection_len(other) == 0
            }
        }

        impl ::std::fmt::Debug for $set {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                $crate::exact::debug(f, stringify!($set), self.len(), self.iter())
            }
        }

        impl Extend<u64> for $set {
            fn extend<I: IntoIterator<Item = u64>>(&mut self, ids: I) {
                $crate::insert_all(self, ids);
            }
        }

        impl<'a> Extend<&'a u64> for $set {
            fn extend<I: IntoIterator<Item = &'a u64>>(&mut self, ids: I) {
                self.extend(ids.into_iter().copied());
            }
        }

        impl FromIterator<u64> for $set {
            fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
                let mut set = Self::default();
                set.extend(ids);
                set
            }
        }

        impl<'a> FromIterator<&'a u64> for $set {
            fn from_iter<I: IntoIterator<Item = &'a u64>>(ids: I) -> Self {
                ids.into_iter().copied().collect()
            }
        }

        impl<const N: usize> From<[u64; N]> for $set {
            fn from(ids: [u64; N]) -> Self {
                Self::from_iter(ids)
            }
        }

        $crate::exact_set_api!($set, Union, BitOr::bitor, BitOrAssign::bitor_assign);
        $crate::exact_set_api!($set, Intersection, BitAnd::bitand, BitAndAssign::bitand_assign);
        $crate::exact_set_api!($set, Difference, Sub::sub, SubAssign::sub_assign);
        $crate::exact_set_api!(
            $set,
            SymmetricDifference,
            BitXor::bitxor,
            BitXorAssign::bitxor_assign
        );
    };

    // One operator, for owned and borrowed sets on either side.
    ($set:ident, $operation:ident, $binary:ident::$apply:ident, $assigning:ident::$assign:ident) => {
        $crate::exact_set_api!($set, $set, $operation, $binary::$apply, $assigning::$assign);
        $crate::exact_set_api!($set, &$set, $operation, $binary::$apply, $assigning::$assign);
    };

    ($set:ident, $other:ty, $operation:ident, $binary:ident::$apply:ident, $assigning:ident::$assign:ident) => {
        impl ::std::ops::$assigning<$other> for $set {
            fn $assign(&mut self, other: $other) {
                let other: &$set = ::std::borrow::Borrow::borrow(&other);
                self.combine($crate::exact::SetOperation::$operation, other);
            }
        }

        impl ::std::ops::$binary<$other> for $set {
            type Output = $set;

            fn $apply(mut self, other: $other) -> $set {
                ::std::ops::$assigning::$assign(&mut self, other);
                self
            }
        }

        impl ::std::ops::$binary<$other> for &$set {
            type Output = $set;

            fn $apply(self, other: $other) -> $set {
                ::std::ops::$binary::$apply(self.clone(), other)
            }
        }
    };
}

/// The methods of `Cohort` that follow from an exact set's own, for use inside its `impl`.
#[doc(hidden)]
#[macro_export]
macro_rules! exact_cohort_methods {
    () => {
        fn count(&self) -> $crate::Estimate {
            $crate::Estimate::exact(self.len())
        }

        fn overlap(&self, other: &Self) -> $crate::Result<$crate::Estimate> {
            Ok($crate::Estimate::exact(self.intersection_len(other)))
        }

        fn union_with(&mut self, other: &Self) -> $crate::Result<()> {
            *self |= other;
            Ok(())
        }

        fn intersect_with(&mut self, other: &Self) -> $crate::Result<()> {
            *self &= other;
            Ok(())
        }

        fn difference_with(&mut self, other: &Self) -> $crate::Result<()> {
            *self -= other;
            Ok(())
        }

        fn contains_many(&self, ids: &[u64]) -> $crate::Result<Vec<bool>> {
            Ok(ids.iter().map(|&id| self.contains(id)).collect())
        }
    };
}
