//! Any query gives the oracle's answer on an exact backend, and a well-formed one on a sketch.
#![no_main]

use std::{borrow::Cow, collections::BTreeSet};

use arbitrary::Arbitrary;
use cohortkit_core::{Cohort, Error, Estimate, Key, Period, Query, SetId, Unit};
use cohortkit_fuzz::{Backend, Batch, Check};

const MAX_PARTS: usize = 24;

#[derive(Debug, Arbitrary)]
struct Input {
    /// A day's users, or none if it is missing.
    days: [Option<Batch>; 4],
    parts: Vec<Part>,
}

/// Sets are given by their position among those named so far.
#[derive(Debug, Arbitrary)]
enum Part {
    Union(u8, u8),
    Intersection(u8, u8),
    Difference(u8, u8),
    Count(u8),
    Column(u8),
    /// Against the columns so far, but for the first few.
    Row(u8, u8),
}

type Oracle = Option<BTreeSet<u64>>;

fn day(index: usize) -> Key {
    Key::active(Period { unit: Unit::Day, index: index as i32 })
}

fn both(
    a: &Oracle,
    b: &Oracle,
    combine: fn(&BTreeSet<u64>, &BTreeSet<u64>) -> BTreeSet<u64>,
) -> Oracle {
    Some(combine(a.as_ref()?, b.as_ref()?))
}

impl Check for Input {
    fn run<C: Cohort>(self, empty: C) {
        let mut query = Query::default();
        let days = self.days.map(|batch| batch.map(|batch| batch.ids()));
        let named = |(index, ids)| (query.key(day(index)), Option::map(ids, BTreeSet::from_iter));
        let mut sets: Vec<(SetId, Oracle)> =
            days.clone().into_iter().enumerate().map(named).collect();
        let (mut counted, mut columns, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for part in self.parts.into_iter().take(MAX_PARTS) {
            let set = |position: u8| &sets[usize::from(position) % sets.len()];
            let id = |position| set(position).0;
            let pair = |a, b, combine| both(&set(a).1, &set(b).1, combine);
            match part {
                Part::Union(a, b) => {
                    sets.push((query.union(id(a), id(b)), pair(a, b, |a, b| a | b)))
                }
                Part::Intersection(a, b) => {
                    sets.push((query.intersection(id(a), id(b)), pair(a, b, |a, b| a & b)))
                }
                Part::Difference(a, b) => {
                    sets.push((query.difference(id(a), id(b)), pair(a, b, |a, b| a - b)))
                }
                Part::Count(a) => {
                    query.count(id(a));
                    counted.push(set(a).1.clone());
                }
                Part::Column(a) => {
                    query.column(id(a));
                    columns.push(set(a).1.clone());
                }
                Part::Row(a, skip) => {
                    let range = usize::from(skip) % (columns.len() + 1)..columns.len();
                    query.row(id(a), range.clone());
                    rows.push((set(a).1.clone(), range));
                }
            }
        }

        let fetch = |key: &Key| {
            let ids = (0..days.len())
                .find(|&index| day(index) == *key)
                .and_then(|index| days[index].as_ref());
            let mut cohort = empty.clone();
            Ok(ids.map(|ids| cohort.insert_many(ids)).map(|()| Cow::<C>::Owned(cohort)))
        };
        let answer = match query.evaluate(fetch) {
            Err(Error::Unsupported { operation, .. }) if !C::CAPABILITIES.supports(operation) => {
                return;
            }
            answer => answer.unwrap(),
        };
        let check = |estimate: Option<Estimate>, truth: &Oracle| match (estimate, truth) {
            (Some(count), Some(truth)) if C::CAPABILITIES.exact => {
                assert_eq!(count, Estimate::exact(truth.len() as u64));
            }
            (Some(Estimate { value, low, high }), Some(_)) => {
                assert!(0.0 <= low && low <= value && value <= high && high.is_finite());
            }
            _ => assert_eq!(estimate.is_some(), truth.is_some(), "absent is not zero"),
        };
        assert_eq!(answer.counts.len(), counted.len());
        answer.counts.iter().zip(&counted).for_each(|(&count, truth)| check(count, truth));
        for (row, (set, range)) in rows.iter().enumerate() {
            for (column, other) in columns.iter().enumerate() {
                let truth = range.contains(&column).then(|| both(set, other, |a, b| a & b));
                check(answer.cell(row, column), &truth.flatten());
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: (Backend, Input)| input.0.check(input.1));
