//! Moving the dictionary of a store of format 1, which may be cut off or raced at any step.

use super::*;

const USERS: [&str; 3] = ["ada@example.com", "bob", "cy"];

/// A store with those users on day 0, whose trie has a marker and four buckets.
fn old_store(seed: u64) -> World {
    let world = World::new(seed);
    write(&mut open(world.client()).unwrap(), &[day(0)], &USERS).unwrap();
    let mut entries = vec![0];
    for ((path, part), value) in world.snapshot() {
        let content = &value[..value.len() - 8];
        if path.starts_with("ids:") {
            entries.extend(&content[1..]);
            world.lose(&path, part);
        } else if path == "header" {
            let mut header: serde_json::Value = serde_json::from_slice(content).unwrap();
            header["format"] = 1.into();
            header.as_object_mut().unwrap().remove("migration");
            world.put(&path, part, header.to_string().into());
        }
    }
    world.put("ids", 1, vec![2]);
    world.put("ids", 4, entries);
    (5..8).for_each(|node| world.put("ids", node, vec![0]));
    world
}

fn add_a_day(client: Client, index: i32) -> Result<()> {
    write(&mut open(client)?, &[day(index)], &["bob", "dee"])
}

#[track_caller]
fn assert_migrated(world: &World) {
    let store = open(world.client()).unwrap();
    assert_eq!(Vec::from_iter(members(&store, &Key::active(day(0)))), USERS);
    let mut query = Query::default();
    let days = [0, 1].map(|index| query.key(Key::active(day(index))));
    let everyone = query.union(days[0], days[1]);
    query.count(everyone);
    assert_eq!(store.run(&query).unwrap().counts[0].unwrap().value, 4.0);
    assert!(world.snapshot().keys().all(|(path, _)| path != "ids"));
}

#[test]
fn a_migration_that_is_cut_off_anywhere_leaves_the_store_readable_and_is_finished_later() {
    for accesses in 0.. {
        let world = old_store(0);
        let outcome = add_a_day(world.client().crashing_after(accesses), 1);
        let store = open(world.client()).unwrap();
        assert_eq!(Vec::from_iter(members(&store, &Key::active(day(0)))), USERS);
        add_a_day(world.client(), 1).unwrap();
        assert_migrated(&world);
        if outcome.is_ok() {
            return assert!(accesses > 30);
        }
    }
}

#[test]
fn two_writers_may_migrate_at_once() {
    for seed in 0..200 {
        let world = old_store(seed);
        world.run(vec![
            Box::new(|client| add_a_day(client, 1).unwrap()),
            Box::new(|client| add_a_day(client, 2).unwrap()),
        ]);
        assert_migrated(&world);
    }
}
