use std::collections::BTreeSet;

use cohortkit_core::{Error, Estimate, Ids, Key, Query, Store, Subject, Unit};
use cohortkit_redis::Recipe;
use cohortkit_testkit::{RedisCluster, RedisServer, check_store, random};

use crate::{assert_fails, connect, day, emptied, scratch};

const RECIPES: [Recipe; 3] = [Recipe::Set, Recipe::Bitmap, Recipe::HyperLogLog];

type Oracle = BTreeSet<u64>;

fn write(store: &mut dyn Store, index: usize, users: &Ids) -> cohortkit_core::Result<()> {
    let ids = store.resolve(users)?;
    store.insert(&Key::active(day(index)), &ids)?;
    store.record(day(index))?;
    store.commit()
}

/// Writes five days of users. Later days reach higher ids, so the bitmaps differ in length.
fn write_days(store: &mut dyn Store) -> Vec<Oracle> {
    let users = |index: u64| random(index).take(3000).map(|id| id % (4000 * (index + 1))).collect();
    let days: Vec<Oracle> = (0..5).map(users).collect();
    for (index, users) in days.iter().enumerate() {
        write(store, index, &users.iter().copied().collect()).unwrap();
    }
    days
}

/// An exact store must be right, and a sketch's interval must be narrow and hold the truth.
#[track_caller]
fn assert_counts(store: &dyn Store, estimate: Option<Estimate>, truth: &Oracle) {
    let estimate = estimate.expect("the figure is missing");
    if store.capabilities().exact {
        assert_eq!(estimate, Estimate::exact(truth.len() as u64));
    } else {
        assert!(estimate.contains(truth.len() as u64), "{estimate} for {}", truth.len());
        assert!(estimate.high - estimate.low < 600.0, "{estimate}");
    }
}

/// Rolling unions, a retention matrix, and a day that was never recorded.
fn check_windows_and_matrix(store: &dyn Store, days: &[Oracle]) {
    let mut query = Query::default();
    let sets = [0, 1, 2, 3, 4, 5].map(|index| query.key(Key::active(day(index))));
    for window in sets.windows(3) {
        let two = query.union(window[0], window[1]);
        let three = query.union(two, window[2]);
        query.count(three);
    }
    let dormant = query.difference(sets[4], sets[0]);
    query.count(dormant);
    for (index, &set) in sets.iter().enumerate() {
        query.column(set);
        query.row(set, index..sets.len());
    }

    let answer = store.run(&query).unwrap();
    for (window, &count) in days.windows(3).zip(&answer.counts) {
        assert_counts(store, count, &window.iter().flatten().copied().collect());
    }
    assert_eq!(answer.counts[3], None);
    assert_counts(store, answer.counts[4], &(&days[4] - &days[0]));
    for row in 0..days.len() {
        for column in row..days.len() {
            assert_counts(store, answer.cell(row, column), &(&days[row] & &days[column]));
        }
        assert_eq!(answer.cell(row, 5), None);
    }
}

/// A cohort of new users within a segment, which only an exact recipe can build.
fn check_built_rows(store: &dyn Store, days: &[Oracle]) {
    let mut query = Query::default();
    let sets = [0, 1, 2, 3].map(|index| query.key(Key::active(day(index))));
    let new = query.difference(sets[2], sets[0]);
    let in_segment = query.intersection(new, sets[1]);
    query.column(sets[3]);
    query.row(new, 0..1);
    query.row(in_segment, 0..1);

    let answer = store.run(&query);
    if !store.capabilities().exact {
        return assert!(matches!(answer, Err(Error::Unsupported { backend: "plain-hll", .. })));
    }
    let answer = answer.unwrap();
    let retained = &(&days[2] - &days[0]) & &days[3];
    assert_counts(store, answer.cell(0, 0), &retained);
    assert_counts(store, answer.cell(1, 0), &(&retained & &days[1]));
}

fn check_dropping(store: &mut dyn Store, days: &[Oracle]) {
    store.drop_before(day(2)).unwrap();
    let mut query = Query::default();
    for key in [Key::active(day(1)), Key::Earlier(Subject::Active, Unit::Day)] {
        let set = query.key(key);
        query.count(set);
    }
    let counts = store.run(&query).unwrap().counts;
    assert_eq!(counts[0], None);
    assert_counts(store, counts[1], &(&days[0] | &days[1]));
}

fn check_first_seen(store: &mut dyn Store) {
    let ids = store.resolve(&Ids::from_iter([7, 900, 7, 3])).unwrap();
    if !store.capabilities().exact {
        return assert_fails(store.test_and_add(&Key::Seen, &ids), "test-and-add");
    }
    assert_eq!(store.has_seen(&ids).unwrap(), [false; 4]);
    assert_eq!(store.test_and_add(&Key::Seen, &ids[..3]).unwrap(), [true, true, false]);
    assert_eq!(store.has_seen(&ids).unwrap(), [true, true, true, false]);
}

/// Checks every recipe against exact sets, on a server or on the nodes of a cluster.
pub fn check_recipes(nodes: &[RedisServer]) {
    let keys = |glob| nodes.iter().flat_map(|node| node.keys(glob)).collect::<Vec<_>>();
    let scratch = scratch(&nodes[0]);
    for recipe in RECIPES {
        let mut store = emptied(&scratch).recipe(recipe).unwrap();
        assert_eq!(store.capabilities(), recipe.capabilities());
        let days = write_days(&mut *store);
        assert!(scratch.bytes("").unwrap() > 5000, "{recipe:?}");
        check_windows_and_matrix(&*store, &days);
        check_built_rows(&*store, &days);
        assert_eq!(keys("*{0}").len(), 5, "one key a day, and no temporary one");
        check_dropping(&mut *store, &days);
        assert_eq!(keys("*{0}").len(), 4);
        check_first_seen(&mut *store);
    }
    drop(scratch);
    assert_eq!(keys("*"), [""; 0]);
}

#[test]
fn recipes_agree_with_exact_sets() {
    check_recipes(&[RedisServer::start(&[])]);
}

#[test]
fn recipes_work_on_a_cluster() {
    check_recipes(&RedisCluster::start().nodes);
}

#[test]
fn recipes_that_take_any_id_conform() {
    let server = RedisServer::start(&[]);
    let scratch = scratch(&server);
    for recipe in [Recipe::Set, Recipe::HyperLogLog] {
        check_store(|| emptied(&scratch).recipe(recipe).unwrap());
    }
}

#[test]
fn keys_hold_the_raw_ids() {
    let server = RedisServer::start(&[]);
    let scratch = scratch(&server);
    let uuid = "0a1b2c3d-0000-4000-8000-00000000000f";
    let key_of = |recipe, users: Ids| {
        write(&mut *emptied(&scratch).recipe(recipe).unwrap(), 0, &users).unwrap();
        server.keys("*{0}").remove(0)
    };

    let set = key_of(Recipe::Set, Ids::from_iter(["ada", "17", uuid]));
    let members: BTreeSet<String> = server.run(&format!("SMEMBERS {set}"));
    assert_eq!(Vec::from_iter(members), [uuid, "17", "ada"]);
    let bitmap = key_of(Recipe::Bitmap, Ids::from_iter([70_001]));
    assert_eq!(server.run::<u64>(&format!("BITPOS {bitmap} 1")), 70_001);
    let sketch = key_of(Recipe::HyperLogLog, Ids::from_iter(["ada", "17", uuid]));
    assert_eq!(server.run::<u64>(&format!("PFADD {sketch} ada 17 {uuid}")), 0);
}

#[test]
fn what_a_recipe_cannot_hold_is_refused() {
    let server = RedisServer::start(&[]);
    assert_fails(connect(&server).recipe(Recipe::Set), "Scratch::empty");
    let scratch = scratch(&server);
    let mut bitmap = emptied(&scratch).recipe(Recipe::Bitmap).unwrap();
    for id in ["ada", "4294967296", "-1"] {
        assert!(matches!(bitmap.resolve(&Ids::from_iter([id])), Err(Error::Invalid(_))), "{id}");
    }
    let mut set = emptied(&scratch).recipe(Recipe::Set).unwrap();
    assert_fails(set.insert(&Key::Seen, &[5]), "not resolved");
}

#[test]
fn the_memory_guard_stops_writes_and_queries_before_any_eviction() {
    let server = RedisServer::start(&["--maxmemory 24mb --maxmemory-policy allkeys-lru"]);
    let scratch = scratch(&server);
    let assert_too_large =
        |result| assert!(matches!(result, Err(Error::TooLarge(_))), "{result:?}");

    let mut bitmap = emptied(&scratch).recipe(Recipe::Bitmap).unwrap();
    assert_too_large(write(&mut *bitmap, 0, &Ids::from_iter([u64::from(u32::MAX)])));
    let mut set = emptied(&scratch).recipe(Recipe::Set).unwrap();
    assert_too_large(write(&mut *set, 0, &random(1).take(600_000).collect()));

    // These days fit, but the unions that the matrix needs all at once do not.
    let mut bitmap = emptied(&scratch).recipe(Recipe::Bitmap).unwrap();
    write(&mut *bitmap, 0, &Ids::from_iter([4_000_000])).unwrap();
    let mut query = Query::default();
    let first = query.key(Key::active(day(0)));
    let mut union = first;
    for _ in 0..100 {
        union = query.union(union, first);
        query.row(union, 0..1);
    }
    query.column(union);
    assert_too_large(bitmap.run(&query).map(drop));
    assert_eq!(server.keys("*temporary*"), [""; 0]);
    assert_eq!(server.info::<u64>("evicted_keys"), Some(0));
}
