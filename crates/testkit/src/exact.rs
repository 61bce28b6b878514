//! Exact sets of every density: their operators, their matrices and whole queries of them.

use std::borrow::Cow;

use cohortkit_core::{Cohort, Estimate, Key, Period, Query, Row, Unit};

use crate::{Oracle, random};

/// Sets that are empty, tiny, sparse, dense, full or made of runs, and that cross the edges of
/// blocks, of 32 bits and of 64.
pub fn shapes() -> Vec<Oracle> {
    let drawn = |seed, count, ids: std::ops::Range<u64>| -> Oracle {
        random(seed).take(count).map(|draw| ids.start + draw % (ids.end - ids.start)).collect()
    };
    vec![
        Oracle::new(),
        Oracle::from([0, 63, 64, 16_384, 65_535, 65_536, 1 << 32, u64::MAX]),
        drawn(1, 300, 0..200_000),
        drawn(2, 3000, 0..70_000),
        drawn(3, 4300, 0..65_536),
        drawn(4, 20_000, 30_000..140_000),
        drawn(5, 9000, (1 << 32) - 20_000..(1 << 32) + 20_000),
        (0..4096).map(|id| id * 16).collect(),
        (65_000..131_100).collect(),
        (100..900).chain(40_000..46_000).chain(u64::MAX - 70..=u64::MAX).collect(),
        (0..80_000).filter(|id| id % 400 < 37).collect(),
    ]
}

fn build<C: Cohort>(empty: &C, members: &Oracle, is_compact: bool) -> C {
    let mut set = empty.clone();
    set.insert_many(&Vec::from_iter(members.iter().copied()));
    if is_compact {
        set.compact();
    }
    set
}

pub fn check<C: Cohort>(empty: &C) {
    check_large_batches(empty);
    check_counts(empty);
    check_matrices(empty);
}

/// Batches of each size and spread go into a set that already has members of each form.
fn check_large_batches<C: Cohort>(empty: &C) {
    let mut oracle: Oracle = shapes().swap_remove(10);
    let mut inserted = build(empty, &oracle, true);
    let mut tested = inserted.clone();
    let batches =
        [(40, 1 << 30), (300, 300_000), (2000, 300_000), (9000, 200_000), (40_000, 5_000_000)];
    for (seed, (count, spread)) in (10..).zip(batches) {
        let ids = Vec::from_iter(random(seed).take(count).map(|draw| draw % spread));
        let are_new = Vec::from_iter(ids.iter().map(|&id| oracle.insert(id)));
        assert!(tested.test_and_add(&ids).unwrap() == are_new);
        inserted.insert_many(&ids);
        for set in [&inserted, &tested] {
            assert_eq!(set.count(), Estimate::exact(oracle.len() as u64));
            assert!(C::decode(&set.encode()).unwrap().members().unwrap().iter().eq(&oracle));
        }
    }
    let words = Vec::from_iter(random(1).take(3000).map(|word| word * u64::from(word % 3 == 0)));
    inserted.insert_bits(&words).unwrap();
    oracle.extend((0..3000 * 64).filter(|&id| words[id as usize / 64] >> (id % 64) & 1 == 1));
    assert!(inserted.members().unwrap().iter().eq(&oracle));
}

/// Random queries that only count, in which one stored set is missing.
fn check_counts<C: Cohort>(empty: &C) {
    let shapes = shapes();
    let sets = Vec::from_iter(shapes.iter().map(|shape| build(empty, shape, true)));
    for seed in 0..4 {
        let mut draws = random(seed).map(|draw| draw as usize);
        let mut query = Query::default();
        let mut named = Vec::new();
        for index in 0..=shapes.len() {
            let set = query.key(Key::active(Period { unit: Unit::Day, index: index as i32 }));
            named.push((set, shapes.get(index).cloned()));
        }
        for _ in 0..30 {
            let [(a, in_a), (b, in_b)] =
                [(); 2].map(|()| &named[draws.next().unwrap() % named.len()]);
            let operands = in_a.as_ref().zip(in_b.as_ref());
            named.push(match draws.next().unwrap() % 4 {
                0 => (query.intersection(*a, *b), operands.map(|(a, b)| a & b)),
                1 => (query.difference(*a, *b), operands.map(|(a, b)| a - b)),
                _ => (query.union(*a, *b), operands.map(|(a, b)| a | b)),
            });
        }
        named.retain(|_| draws.next().unwrap() % 3 > 0);
        named.iter().for_each(|(set, _)| query.count(*set));
        let answer = query.evaluate(|key| match key {
            Key::Period(_, period) => Ok(sets.get(period.index as usize).map(Cow::Borrowed)),
            _ => unreachable!("only periods were named"),
        });
        let exact = |members: &Oracle| Estimate::exact(members.len() as u64);
        let truth = Vec::from_iter(named.iter().map(|(_, members)| members.as_ref().map(exact)));
        assert_eq!(answer.unwrap().counts, truth);
    }
}

/// Rows that share out the ids as cohorts do, then rows of every shape that overlap them.
fn check_matrices<C: Cohort>(empty: &C) {
    const COHORTS: usize = 60;
    let shapes = shapes();
    let mut rows = vec![Oracle::new(); COHORTS];
    for (id, draw) in (0..100_000).zip(random(7)) {
        rows[draw as usize % COHORTS].insert(id);
    }
    rows.extend(shapes.iter().cloned());
    let common =
        |row: &Oracle| Vec::from_iter(shapes.iter().map(|it| it.intersection(row).count()));
    let truth = Vec::from_iter(rows.iter().map(common));
    for (is_compact, is_ragged) in [(false, false), (true, false), (true, true)] {
        let range = |row: usize| if is_ragged { row % 5..33 - row % 7 * 4 } else { 0..33 };
        let column_sets = Vec::from_iter(shapes.iter().map(|it| build(empty, it, is_compact)));
        let columns = Vec::from_iter(column_sets.iter().cycle().take(33));
        let row_sets = Vec::from_iter(rows.iter().map(|row| build(empty, row, is_compact)));
        for first in [0, COHORTS] {
            let with_range = |(row, set)| Row { set, columns: range(row) };
            let rows = Vec::from_iter(row_sets.iter().enumerate().skip(first).map(with_range));
            let matrix = C::overlaps(&rows, &columns).unwrap();
            for (row, column) in (first..truth.len()).flat_map(|r| (0..33).map(move |c| (r, c))) {
                let expected = Estimate::exact(truth[row][column % shapes.len()] as u64);
                let expected = range(row).contains(&column).then_some(expected);
                assert_eq!(matrix.get(row - first, column), expected, "{row}, {column}");
            }
        }
    }
}

/// Checks an exact set's own methods, operators and iterators against `BTreeSet`'s.
#[macro_export]
macro_rules! check_set_api {
    ($set:ty) => {{
        type Oracle = ::std::collections::BTreeSet<u64>;
        let assert_same = |set: $set, oracle: &Oracle| {
            assert_eq!(set.len(), oracle.len() as u64);
            assert_eq!(set.is_empty(), oracle.is_empty());
            assert_eq!(set.min(), oracle.first().copied());
            assert_eq!(set.max(), oracle.last().copied());
            assert_eq!(set.iter().len(), oracle.len());
            assert!(<$set>::decode(&set.encode()).unwrap() == set);
            let mut members = Vec::from_iter(set);
            members.sort_unstable();
            assert!(members.iter().eq(oracle));
        };
        let mut sets = Vec::new();
        for (index, oracle) in $crate::shapes().into_iter().enumerate() {
            let mut set: $set = oracle.iter().collect();
            if index != 4 {
                set.compact();
            }
            assert!((&set).into_iter().all(|id| oracle.contains(&id) && set.contains(id)));
            sets.push((set, oracle));
        }
        for (a, in_a) in &sets {
            for (b, in_b) in &sets {
                let results = [
                    (a | b, a.union_len(b), in_a | in_b),
                    (a & b.clone(), a.intersection_len(b), in_a & in_b),
                    (a.clone() - b, a.difference_len(b), in_a - in_b),
                    (a.clone() ^ b.clone(), a.symmetric_difference_len(b), in_a ^ in_b),
                ];
                for (set, len, oracle) in results {
                    assert_eq!(len, oracle.len() as u64);
                    assert_same(set, &oracle);
                }
                assert_eq!(a.is_subset(b), in_a.is_subset(in_b));
                assert_eq!(a.is_superset(b), in_a.is_superset(in_b));
                assert_eq!(a.is_disjoint(b), in_a.is_disjoint(in_b));
                assert_eq!(a == b, in_a == in_b);
            }
            let mut set = a.clone();
            let mut oracle = in_a.clone();
            for range in [5..=5, 60..=132_000, (1 << 32) - 9..=1 << 32, u64::MAX - 99..=u64::MAX] {
                let new = range.clone().filter(|&id| oracle.insert(id)).count();
                assert_eq!(set.insert_range(range), new as u64);
            }
            assert_eq!(set.insert_range(7..7) + set.insert_range(..0), 0);
            assert_same(set, &oracle);

            let mut set = a.clone();
            let mut oracle = in_a.clone();
            for id in (0..70_000).step_by(176).chain([u64::MAX]) {
                assert_eq!(set.insert(id ^ 1), oracle.insert(id ^ 1));
                assert_eq!(set.remove(id), oracle.remove(&id));
            }
            assert_same(set.clone(), &oracle);
            set.clear();
            assert_same(set, &Oracle::new());
        }
        assert!(format!("{:?}", <$set>::from([2, 1])).ends_with("{1, 2}"));
    }};
}
