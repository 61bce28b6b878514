//! Nodes that go back in time, at any step, beside writers that may crash, readers and drops.

use std::sync::Mutex;

use cohortkit_core::{Subject, hash_id};

use super::*;

const NODES: u64 = 3;
const DAYS: i32 = 8;

/// Some users of the day before, and as many new ones. One in five has an integer id.
fn users_of(index: i32) -> Vec<String> {
    let name = |user: i32| if user % 5 == 0 { user.to_string() } else { format!("user-{user}") };
    (index * 20..index * 20 + 40).map(name).collect()
}

fn load(store: &mut DurableStore, index: i32) -> Result<()> {
    let users = users_of(index);
    write(store, &[day(index)], &Vec::from_iter(users.iter().map(String::as_str)))
}

/// The users of a day, and those of them who were also there the day before.
fn figures(store: &DurableStore, index: i32) -> Result<Vec<Option<usize>>> {
    let mut query = Query::default();
    let today = query.key(Key::active(day(index)));
    let yesterday = query.key(Key::active(day(index - 1)));
    let both = query.intersection(today, yesterday);
    query.count(today);
    query.count(both);
    Ok(store.run(&query)?.counts.iter().map(|count| count.map(|it| it.value as usize)).collect())
}

/// Whatever depends only on acknowledged days must be right or missing.
#[track_caller]
fn assert_right_or_missing(store: &DurableStore, acknowledged: &BTreeSet<i32>, seed: u64) {
    for &index in acknowledged {
        let Ok(figures) = figures(store, index) else { continue };
        assert!(matches!(figures[0], None | Some(40)), "seed {seed}, day {index}: {figures:?}");
        if acknowledged.contains(&(index - 1)) {
            assert!(matches!(figures[1], None | Some(20)), "seed {seed}, day {index}: {figures:?}");
        }
    }
}

/// Runs one seed, and returns whether any acknowledged day was lost.
fn simulate(seed: u64) -> bool {
    let draw = |purpose: u64, bound: u64| hash_id(seed << 8 | purpose) % bound;
    let world = World::with_nodes(seed, NODES as usize);
    load(&mut open(world.client()).unwrap(), 0).unwrap();
    let acknowledged = Mutex::new(BTreeSet::from([0]));
    let is_dropping = draw(0, 3) == 0;

    let writer = |number: i32| {
        let acknowledged = &acknowledged;
        let life = if draw(number as u64, 3) == 0 { draw(5, 1500) } else { u64::MAX };
        move |client: Client| {
            let Ok(mut store) = open(client.crashing_after(life)) else { return };
            for index in (number..DAYS).step_by(2) {
                if load(&mut store, index).is_ok() {
                    acknowledged.lock().unwrap().insert(index);
                }
            }
        }
    };
    let reader = |client: Client| {
        let store = open(client).unwrap();
        for _ in 0..8 {
            let so_far = acknowledged.lock().unwrap().clone();
            assert_right_or_missing(&store, &so_far, seed);
        }
    };
    let dropper = |client: Client| {
        client.idle(draw(6, 500));
        let mut store = open(client).unwrap();
        if is_dropping {
            _ = store.drop_before(day(2)).and_then(|()| store.commit());
        }
    };
    let failure = |client: Client| {
        client.idle(draw(7, 600));
        let snapshot = world.snapshot();
        client.idle(draw(8, 600) >> draw(9, 5));
        world.roll_back(draw(10, NODES), &snapshot);
    };
    world.run(vec![
        Box::new(writer(1)),
        Box::new(writer(2)),
        Box::new(reader),
        Box::new(dropper),
        Box::new(failure),
    ]);

    let acknowledged = acknowledged.into_inner().unwrap();
    let mut store = open(world.client()).unwrap();
    assert_right_or_missing(&store, &acknowledged, seed);

    // The store's notes say which days to send again.
    let losses = store.notes().unwrap().losses;
    let lost = BTreeSet::from_iter(losses.into_iter().flat_map(|(_, _, days)| days));
    for index in (0..DAYS).filter(|it| lost.contains(it) || !acknowledged.contains(it)) {
        load(&mut store, index).unwrap();
    }
    assert_whole(&mut store, is_dropping, seed);
    !lost.is_disjoint(&acknowledged)
}

#[track_caller]
fn assert_whole(store: &mut DurableStore, is_dropping: bool, seed: u64) {
    let mut expected = Vec::from_iter((0..DAYS).map(|it| (Key::active(day(it)), users_of(it))));
    if is_dropping {
        store.drop_before(day(2)).unwrap();
        let earlier = Key::Earlier(Subject::Active, Unit::Day);
        expected.splice(..2, [(earlier, [users_of(0), users_of(1)].concat())]);
    }
    for (key, users) in expected {
        let users = BTreeSet::from_iter(users);
        assert_eq!(count(store, &key), Ok(Some(users.len())), "seed {seed}: {key:?}");
        assert_eq!(members(store, &key), users, "seed {seed}: {key:?}");
    }
    for index in 3..DAYS {
        assert_eq!(figures(store, index), Ok(vec![Some(40), Some(20)]), "seed {seed}");
    }
}

#[test]
fn after_a_rollback_figures_are_right_or_missing_and_sending_the_days_again_mends_them() {
    // In these a recovery comes in the middle of another writer's batch, which is rare.
    let rare = [847, 1730, 2858, 3051, 3325];
    let losses = (0..300).chain(rare).filter(|&seed| simulate(seed)).count();
    assert!(losses > 30, "only {losses} seeds lost a day");
}

#[test]
#[ignore = "slow: many more seeds"]
fn slow_rollbacks_from_many_seeds() {
    let fails = |&seed: &u64| std::panic::catch_unwind(|| simulate(seed)).is_err();
    assert_eq!(Vec::from_iter((300..6_000).filter(fails)), [0; 0]);
}

#[test]
fn a_recovery_that_is_cut_off_anywhere_is_finished_by_the_next_writer() {
    for node in 0..NODES {
        for accesses in 0.. {
            let world = World::with_nodes(0, NODES as usize);
            let mut store = open(world.client()).unwrap();
            (0..3).for_each(|index| load(&mut store, index).unwrap());
            let snapshot = world.snapshot();
            (3..DAYS).for_each(|index| load(&mut store, index).unwrap());
            world.roll_back(node, &snapshot);

            let dying = open(world.client().crashing_after(accesses));
            let outcome =
                dying.and_then(|mut store| store.fit(&Ids::default()).and(store.commit()));
            let mut store = open(world.client()).unwrap();
            assert_eq!(figures(&store, 2), Ok(vec![Some(40), Some(20)]));
            assert_eq!(figures(&store, 3), Ok(vec![None, None]));
            (3..DAYS).for_each(|index| load(&mut store, index).unwrap());
            assert_whole(&mut store, false, accesses);
            if outcome.is_ok() {
                break;
            }
        }
    }
}

#[test]
fn a_lost_key_gives_no_wrong_figure() {
    let filled = || {
        let world = World::with_nodes(0, NODES as usize);
        let mut store = open(world.client()).unwrap();
        (0..4).for_each(|index| load(&mut store, index).unwrap());
        (world, store)
    };
    for (path, part) in filled().0.snapshot().into_keys() {
        let (world, _) = filled();
        world.lose(&path, part);
        let Ok(mut store) = open(world.client()) else { continue };
        let mut acknowledged = BTreeSet::from_iter(0..4);
        assert_right_or_missing(&store, &acknowledged, part);
        acknowledged.extend(load(&mut store, 4).map(|()| 4));
        assert_right_or_missing(&store, &acknowledged, part);
    }
}
