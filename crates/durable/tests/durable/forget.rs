//! `forget` beside writers, drops, other erasures and crashes.

use cohortkit_core::Subject;

use super::*;

/// One user whom the dictionary numbers, and one whose integer stands for itself.
const VICTIMS: [&str; 2] = ["ada@example.com", "7654321"];
const EVERYONE: [&str; 4] = [VICTIMS[0], VICTIMS[1], "bob", "7654322"];

/// A store in which everyone was active on days 0 and 1.
fn history(seed: u64) -> (World, DurableStore) {
    let world = World::new(seed);
    let mut store = open(world.client()).unwrap();
    store.fit(&(7_654_000..7_655_000).collect()).unwrap();
    write(&mut store, &[day(0), day(1)], &EVERYONE).unwrap();
    (world, store)
}

fn forget(client: Client) -> Result<()> {
    open(client)?.forget(&Ids::from_iter(VICTIMS)).map(drop)
}

fn others() -> BTreeSet<String> {
    EVERYONE[2..].iter().map(|user| user.to_string()).collect()
}

#[track_caller]
fn assert_gone(world: &World, store: &DurableStore) {
    for key in store.keys().unwrap() {
        assert_eq!(members(store, &key), others(), "{key:?}");
    }
    assert!(!VICTIMS.iter().any(|user| world.holds(user)));
}

#[test]
fn a_batch_beside_a_forget_has_a_user_everywhere_or_nowhere() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..600 {
        let (world, store) = history(seed);
        let writer = |days: [i32; 3]| {
            move |client| write(&mut open(client).unwrap(), &days.map(day), &EVERYONE).unwrap()
        };
        let mut processes: Vec<simulator::Process> =
            vec![Box::new(writer([1, 2, 3])), Box::new(writer([4, 5, 6]))];
        for _ in 0..=seed % 2 {
            processes.push(Box::new(|client| forget(client).unwrap()));
        }
        world.run(processes);

        let days = [0, 1, 2, 3, 4, 5, 6].map(|index| members(&store, &Key::active(day(index))));
        assert_eq!(days[0], others(), "seed {seed}");
        for batch in days[1..].chunks(3) {
            assert!(batch.iter().all(|users| *users == batch[0]), "seed {seed}: {batch:?}");
            assert!(batch[0].is_superset(&others()), "seed {seed}");
            outcomes.insert(batch[0].len());
        }
        forget(world.client()).unwrap();
        assert_gone(&world, &store);
    }
    assert_eq!(outcomes, BTreeSet::from([2, 3, 4]), "the seeds reach every outcome");
}

#[test]
fn a_drop_carries_nobody_past_a_forget() {
    for seed in 0..400 {
        let (world, store) = history(seed);
        world.run(vec![
            Box::new(|client| open(client).unwrap().drop_before(day(2)).unwrap()),
            Box::new(|client| forget(client).unwrap()),
        ]);
        let earlier = members(&store, &Key::Earlier(Subject::Active, Unit::Day));
        assert_eq!(earlier, others(), "seed {seed}");
    }
}

#[test]
fn a_forget_that_is_cut_off_anywhere_is_finished_by_the_next() {
    for accesses in 0.. {
        let (world, mut store) = history(0);
        let outcome = forget(world.client().crashing_after(accesses));
        // A user who returns meanwhile is stored, under an index that the dictionary knows.
        write(&mut store, &[day(2)], &[VICTIMS[0], "bob", "7654322"]).unwrap();
        assert!(members(&store, &Key::active(day(2))).contains(VICTIMS[0]));
        forget(world.client()).unwrap();
        assert_gone(&world, &store);
        if outcome.is_ok() {
            return assert!(accesses > 10);
        }
    }
}

#[test]
fn a_writer_cannot_bring_back_a_retired_index() {
    let (world, mut store) = history(0);
    let ids = store.resolve(&Ids::from_iter([VICTIMS[0], "bob", "7654322"])).unwrap();
    forget(world.client()).unwrap();
    store.insert(&Key::Known, &ids).unwrap();
    assert_eq!(store.test_and_add(&Key::Seen, &ids).unwrap(), [true; 3]);
    store.commit().unwrap();
    assert_gone(&world, &store);
}

#[test]
fn ids_are_taken_as_logs_spell_them_and_those_not_found_are_named() {
    let (world, mut store) = history(0);
    let users = Ids::from_iter(["nobody", "7.654321E6", "7654323", " ada@example.com"]);
    let forgotten = store.forget(&users).unwrap();
    assert_eq!((forgotten.memberships, forgotten.not_found), (4, vec![0, 2]));
    assert_gone(&world, &store);
    assert_eq!(store.forget(&users).unwrap().not_found, [0, 1, 2, 3]);
}
