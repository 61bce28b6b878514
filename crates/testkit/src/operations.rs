//! Random sequences of operations on two cohorts, beside an oracle.

use cohortkit_core::{Cohort, Error, Operation, Result, Row};
use proptest::prelude::*;

use crate::{Oracle, assert_count, batches, for_all};

/// An operation on the first of two cohorts.
#[derive(Debug, Clone)]
pub enum Step {
    /// Inserts these ids.
    Insert(Vec<u64>),
    /// Tests and adds these.
    TestAndAdd(Vec<u64>),
    /// Removes these.
    Remove(Vec<u64>),
    /// Adds the second cohort.
    Union,
    /// Keeps what the second holds too.
    Intersect,
    /// Removes what the second holds.
    Subtract,
    /// Compacts it.
    Compact,
    /// Encodes and decodes it.
    Reload,
    /// Exchanges the two.
    Swap,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let plain = [Step::Union, Step::Intersect, Step::Subtract, Step::Compact, Step::Reload];
    let step = prop_oneof![
        4 => batches().prop_map(Step::Insert),
        1 => batches().prop_map(Step::TestAndAdd),
        1 => batches().prop_map(Step::Remove),
        4 => prop::sample::select(plain.to_vec()),
        3 => Just(Step::Swap),
    ];
    prop::collection::vec(step, 1..14)
}

/// Applies the steps to two copies of `empty` and to an oracle, then looks up the `probes`.
///
/// # Panics
/// If they disagree.
pub fn check_steps<C: Cohort>(empty: &C, steps: impl IntoIterator<Item = Step>, probes: &[u64]) {
    let mut this = Subject { cohort: empty.clone(), oracle: Oracle::new() };
    let mut other = this.clone();
    for step in steps {
        this.apply(step, &mut other);
        assert_count(this.cohort.count(), this.oracle.len(), C::CAPABILITIES.exact);
    }
    this.check_members(probes);
    this.check_counts_with(&other);
}

pub fn check<C: Cohort>(empty: &C) {
    for_all(96, (steps(), batches()), |(steps, probes)| check_steps(empty, steps, &probes));
    for_all(32, batches(), |ids| {
        let (mut at_once, mut piecemeal) = (empty.clone(), empty.clone());
        at_once.insert_many(&ids);
        ids.chunks(7).for_each(|ids| piecemeal.insert_many(ids));
        piecemeal.insert_many(&ids);
        assert_eq!(at_once.count(), piecemeal.count(), "batching or replaying changed the count");
        assert!(ids.is_empty() || at_once.bytes() > 0);
    });
}

#[derive(Clone)]
struct Subject<C> {
    cohort: C,
    oracle: Oracle,
}

impl<C: Cohort> Subject<C> {
    fn apply(&mut self, step: Step, other: &mut Self) {
        let Self { cohort, oracle } = self;
        match step {
            Step::Insert(ids) => {
                cohort.insert_many(&ids);
                oracle.extend(ids);
            }
            Step::TestAndAdd(ids) => {
                if let Some(are_new) =
                    Self::as_claimed(Operation::TestAndAdd, cohort.test_and_add(&ids))
                {
                    let were_old: Vec<bool> = ids.iter().map(|&id| !oracle.insert(id)).collect();
                    Self::assert_no_false_negative(
                        are_new.iter().map(|new| !new).collect(),
                        were_old,
                    );
                }
            }
            Step::Remove(ids) => {
                if Self::as_claimed(Operation::Removal, cohort.remove_many(&ids)).is_some() {
                    *oracle = &*oracle - &Oracle::from_iter(ids);
                }
            }
            Step::Union => {
                cohort.union_with(&other.cohort).unwrap();
                oracle.extend(&other.oracle);
            }
            Step::Intersect => {
                if Self::as_claimed(Operation::Intersection, cohort.intersect_with(&other.cohort))
                    .is_some()
                {
                    *oracle = &*oracle & &other.oracle;
                }
            }
            Step::Subtract => {
                if Self::as_claimed(Operation::Difference, cohort.difference_with(&other.cohort))
                    .is_some()
                {
                    *oracle = &*oracle - &other.oracle;
                }
            }
            Step::Compact | Step::Reload => {
                let before = cohort.count();
                match step {
                    Step::Compact => cohort.compact(),
                    _ => *cohort = C::decode(&cohort.encode()).unwrap(),
                }
                assert_eq!(cohort.count(), before);
            }
            Step::Swap => std::mem::swap(self, other),
        }
    }

    fn check_members(&self, probes: &[u64]) {
        let ids: Vec<u64> = self.oracle.iter().chain(probes).copied().collect();
        if let Some(found) =
            Self::as_claimed(Operation::Membership, self.cohort.contains_many(&ids))
        {
            Self::assert_no_false_negative(
                found,
                ids.iter().map(|id| self.oracle.contains(id)).collect(),
            );
        }
        if let Some(members) = Self::as_claimed(Operation::Enumeration, self.cohort.members()) {
            assert_eq!(members, Vec::from_iter(self.oracle.iter().copied()));
        }
    }

    fn check_counts_with(&self, other: &Self) {
        let (exact, subjects) = (C::CAPABILITIES.exact, [self, other]);
        let union = self.cohort.union_count(&other.cohort).unwrap();
        assert_count(union, self.oracle.union(&other.oracle).count(), exact);

        let cohorts = subjects.map(|subject| &subject.cohort);
        let matrix = C::overlaps(&Row::triangle(cohorts, 2), &cohorts).unwrap();
        for (row, column) in [(0, 0), (0, 1), (1, 1)] {
            let overlap = cohorts[row].overlap(cohorts[column]).unwrap();
            assert_count(overlap, (&subjects[row].oracle & &subjects[column].oracle).len(), exact);
            assert_eq!(matrix.get(row, column), Some(overlap));
        }
        assert_eq!(matrix.get(1, 0), None);
        assert!(C::overlaps(&Row::triangle(cohorts, 3), &cohorts).is_err(), "a column is absent");
    }

    /// The result of a claimed operation, or `None` once its refusal has been checked.
    fn as_claimed<T>(operation: Operation, result: Result<T>) -> Option<T> {
        if C::CAPABILITIES.supports(operation) {
            return Some(result.unwrap());
        }
        let refused = matches!(result, Err(Error::Unsupported { operation: named, .. }) if named == operation);
        assert!(refused, "{operation} is not claimed, so it must be refused as unsupported");
        None
    }

    fn assert_no_false_negative(found: Vec<bool>, truth: Vec<bool>) {
        assert_eq!(found.len(), truth.len());
        for (found, truth) in found.into_iter().zip(truth) {
            assert!(found == truth || (found && !C::CAPABILITIES.exact));
        }
    }
}
