//! What every store must do, wherever it keeps its sets.

use cohortkit_core::{Error, Ids, Key, Operation, Period, Query, Store, Subject, Unit};
use proptest::collection::vec;

use crate::{Oracle, assert_count, batches, for_all};

fn day(index: usize) -> Period {
    Period { unit: Unit::Day, index: index as i32 }
}

fn write(store: &mut dyn Store, index: usize, users: &[u64]) {
    let ids = store.resolve(&users.iter().copied().collect()).unwrap();
    store.insert(&Key::active(day(index)), &ids).unwrap();
    store.record(day(index)).unwrap();
    store.commit().unwrap();
}

/// The conformance suite for stores. `open` gives a new, empty one.
///
/// # Panics
/// With the smallest failing case, if the store does not conform.
pub fn check_store(open: impl Fn() -> Box<dyn Store>) {
    for_all(24, vec(batches(), 3), |days| {
        let mut store = open();
        // Backwards, and twice: neither may matter.
        for index in [2, 1, 0, 2] {
            write(&mut *store, index, &days[index]);
        }
        store.compact().unwrap();
        let sets: Vec<Oracle> = days.iter().map(|ids| ids.iter().copied().collect()).collect();
        check_query(&*store, &sets);
        check_dropping(&mut *store, &sets);
    });
    check_ids(&mut *open());
}

fn check_query(store: &dyn Store, sets: &[Oracle]) {
    let capabilities = store.capabilities();
    let mut query = Query::default();
    let [a, b, c, unrecorded] = [0, 1, 2, 3].map(|index| query.key(Key::active(day(index))));
    let (either, oracle) = (query.union(a, b), &sets[0] | &sets[1]);
    let counted = [
        (a, Some(sets[0].len())),
        (query.union(a, a), Some(sets[0].len())),
        (query.union(either, c), Some((&oracle | &sets[2]).len())),
        (query.intersection(either, c), Some((&oracle & &sets[2]).len())),
        (query.difference(either, c), Some((&oracle - &sets[2]).len())),
        (query.key(Key::signup(day(0))), Some(0)),
        (unrecorded, None),
        (query.union(either, unrecorded), None),
    ];
    counted.iter().for_each(|&(set, _)| query.count(set));
    [c, unrecorded].into_iter().for_each(|set| query.column(set));
    [either, unrecorded].into_iter().for_each(|set| query.row(set, 0..2));

    let answer = store.run(&query).unwrap();
    for (count, (_, truth)) in answer.counts.iter().zip(counted) {
        assert_eq!(count.is_some(), truth.is_some(), "absent is not zero");
        count
            .zip(truth)
            .into_iter()
            .for_each(|(n, truth)| assert_count(n, truth, capabilities.exact));
    }
    assert_count(answer.cell(0, 0).unwrap(), (&oracle & &sets[2]).len(), capabilities.exact);
    assert_eq!([answer.cell(0, 1), answer.cell(1, 0)], [None, None]);

    // A row must be built, which not every backend can do for a difference.
    let only_a = query.difference(a, b);
    query.row(only_a, 0..1);
    match store.run(&query) {
        Ok(answer) => {
            let truth = (&(&sets[0] - &sets[1]) & &sets[2]).len();
            assert_count(answer.cell(2, 0).unwrap(), truth, capabilities.exact);
        }
        Err(error) => assert_eq!(Err(error), capabilities.require(Operation::Difference)),
    }
}

fn check_dropping(store: &mut dyn Store, sets: &[Oracle]) {
    store.drop_before(day(2)).unwrap();
    store.drop_before(day(1)).unwrap();
    write(store, 0, &[123_456_789]);
    assert_eq!(store.recorded(Unit::Day).unwrap(), [day(2)]);
    assert_eq!(store.horizon(Unit::Day).unwrap(), Some(day(2)));

    let mut query = Query::default();
    for key in [Key::active(day(0)), Key::Earlier(Subject::Active, Unit::Day)] {
        let set = query.key(key);
        query.count(set);
    }
    let counts = store.run(&query).unwrap().counts;
    assert_eq!(counts[0], None);
    assert_count(counts[1].unwrap(), (&sets[0] | &sets[1]).len() + 1, store.capabilities().exact);
}

fn check_ids(store: &mut dyn Store) {
    let uuid = "0a1b2c3d-0000-4000-8000-00000000000f";
    let spellings =
        ["0", "7", "18446744073709551615", "007", "ada", uuid, "7.0", &uuid.to_uppercase()];
    let ids = store.resolve(&Ids::from_iter(spellings)).unwrap();
    assert_eq!((Oracle::from_iter(ids.clone()).len(), ids[6], ids[7]), (6, ids[1], ids[5]));

    match store.test_and_add(&Key::Seen, &ids) {
        Ok(are_new) => assert_eq!(are_new, [true, true, true, true, true, true, false, false]),
        Err(error) => {
            assert!(matches!(error, Error::Unsupported { .. }));
            assert!(!store.capabilities().supports(Operation::TestAndAdd));
        }
    }
}
