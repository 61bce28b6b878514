//! Every backend in every durable place.

mod conformance;
mod faults;
mod sample;
mod writers;

use std::ops::Range;

use cohortkit_backends::{Backend, Counting, Options, Place};
use cohortkit_core::{Ids, Key, Period, Query, Store, Unit};
use cohortkit_durable::DurableStore;

const EXACT: [&str; 3] = ["set", "bitmap", "roaring"];
const ALL: [&str; 6] = ["set", "bitmap", "roaring", "hll", "theta", "bloom"];

fn redis(url: &str, namespace: &str, counting: Counting) -> Place {
    Place::at(url, &Options { namespace: namespace.into(), counting, ..Options::default() })
        .unwrap()
}

fn create(place: &Place, backend: &str) -> DurableStore {
    place.create(&Backend::named(backend).unwrap(), 20_000).unwrap()
}

fn day(index: i32) -> Period {
    Period { unit: Unit::Day, index }
}

fn names(users: Range<u64>) -> Ids {
    Ids::from_iter(&Vec::from_iter(users.map(|user| format!("user-{user}"))))
}

fn write(store: &mut dyn Store, index: i32, users: &Ids) -> cohortkit_core::Result<()> {
    let ids = store.resolve(users)?;
    store.insert(&Key::active(day(index)), &ids)?;
    store.record(day(index))?;
    store.commit()
}

fn counts(
    store: &dyn Store,
    keys: impl IntoIterator<Item = Key>,
) -> cohortkit_core::Result<Vec<Option<u64>>> {
    let mut query = Query::default();
    for key in keys {
        let set = query.key(key);
        query.count(set);
    }
    Ok(store
        .run(&query)?
        .counts
        .iter()
        .map(|count| count.map(|count| count.value.round() as u64))
        .collect())
}

fn actives(store: &dyn Store, days: Range<i32>) -> Vec<Option<u64>> {
    counts(store, days.map(day).map(Key::active)).unwrap()
}

#[track_caller]
fn assert_fails<T>(result: cohortkit_core::Result<T>, with: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(with), "{message}");
}
