//! The store's protocols, on a simulated key-value store whose clients are interleaved from a seed.

mod decoding;
mod forget;
mod format_1;
mod rollback;
mod simulator;

use std::{collections::BTreeSet, sync::Arc};

use cohortkit_core::{Error, Ids, Key, Period, Query, Result, Store, Unit};
use cohortkit_durable::{DurableStore, Encoded, Partition, Structure};
use cohortkit_roaring::Roaring;
use simulator::{Client, World};

fn open(client: Client) -> Result<DurableStore> {
    let structure = Structure::named("roaring");
    Encoded::store(Arc::new(client), structure, Partition::Ranges(64), || Ok(Roaring::default()))
}

fn day(index: i32) -> Period {
    Period { unit: Unit::Day, index }
}

/// Writes one batch in which the users are active in each period, with a flush after each.
fn write(store: &mut DurableStore, periods: &[Period], users: &[&str]) -> Result<()> {
    let ids = store.resolve(&Ids::from_iter(users.iter().copied()))?;
    for &period in periods {
        store.insert(&Key::active(period), &ids)?;
        store.record(period)?;
        store.flush()?;
    }
    store.commit()
}

fn count(store: &DurableStore, key: &Key) -> Result<Option<usize>> {
    let mut query = Query::default();
    let set = query.key(key.clone());
    query.count(set);
    Ok(store.run(&query)?.counts[0].map(|count| count.value as usize))
}

/// A set's members by their own ids, once they are known to be as many as a query counts.
#[track_caller]
fn members(store: &DurableStore, key: &Key) -> BTreeSet<String> {
    let mut members = BTreeSet::new();
    let sink = |_: &Key, users: &Ids| {
        members.extend(users.iter().map(|user| user.to_string()));
        Ok::<_, Error>(())
    };
    assert!(store.members(std::slice::from_ref(key), sink).unwrap().is_empty());
    assert_eq!(count(store, key), Ok(Some(members.len())), "{key:?} has {members:?}");
    members
}

#[test]
fn first_seen_does_not_begin_from_a_history_that_has_lost_an_index() {
    let world = World::new(0);
    let mut store = open(world.client()).unwrap();
    for (index, user) in [(0, "ada"), (1, "bob")] {
        write(&mut store, &[day(index * 31), Period { unit: Unit::Month, index }], &[user])
            .unwrap();
    }
    world.lose("index:month:0", 0);
    assert!(store.begin_first_seen().unwrap_err().to_string().contains("deleted or evicted"));

    store.clear(Unit::Month, 0..1).unwrap();
    write(&mut store, &[Period { unit: Unit::Month, index: 0 }], &["ada"]).unwrap();
    store.begin_first_seen().unwrap();
    assert_eq!(members(&store, &Key::Seen).len(), 2);
}
