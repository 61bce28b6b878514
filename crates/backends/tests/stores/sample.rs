//! Stores of a sample of users.

use std::sync::Arc;

use cohortkit_core::{Error, Estimate, Id, Operation, Sample, Subject};
use cohortkit_durable::{Encoded, Structure};
use cohortkit_embedded::File;
use cohortkit_roaring::Roaring;
use cohortkit_testkit::{RedisServer, check_store};

use super::*;

/// Runs a check in a new file, and in a namespace of a new server.
fn in_each_place(check: impl Fn(&Place)) {
    let folder = tempfile::tempdir().unwrap();
    check(&Place::File(folder.path().join("store")));
    let server = RedisServer::start(&[]);
    check(&redis(&server.url(), "sample", Counting::Fetch));
}

fn estimate(store: &dyn Store, key: Key) -> Estimate {
    let mut query = Query::default();
    let set = query.key(key);
    query.count(set);
    store.run(&query).unwrap().counts[0].unwrap()
}

#[test]
fn a_sample_of_everyone_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let server = RedisServer::start(&[]);
    let made = std::cell::Cell::new(0);
    let new_name = || made.replace(made.get() + 1).to_string();
    check_store(|| Backend::named("sample-1").unwrap().in_memory(0).unwrap());
    check_store(|| Box::new(create(&Place::File(folder.path().join(new_name())), "sample-1")));
    check_store(|| {
        Box::new(create(&redis(&server.url(), &new_name(), Counting::Fetch), "sample-1"))
    });
}

#[test]
fn a_reopened_store_counts_its_sample_and_forgets_users() {
    let sample = Sample::new(0.5).unwrap();
    let sampled = |users: Range<u64>| users.filter(move |&user| sample.contains(user));
    in_each_place(|place| {
        // These are enough for several chunks on Redis, whose counts must be added before scaling.
        write(&mut create(place, "sample-0.5"), 0, &(0..140_000).collect()).unwrap();
        let mut store = create(place, "sample-0.5");
        write(&mut store, 1, &(130_000..141_000).collect()).unwrap();

        let mut query = Query::default();
        let [first, second] = [0, 1].map(|index| query.key(Key::active(day(index))));
        query.count(first);
        query.column(second);
        query.row(first, 0..1);
        let answer = store.run(&query).unwrap();
        let expected = |users| Some(sample.estimate(sampled(users).count() as u64));
        assert_eq!(answer.counts, [expected(0..140_000)]);
        assert_eq!(answer.cell(0, 0), expected(130_000..140_000));

        let user = Ids::from_iter(sampled(0..100).take(1));
        let old_id = store.resolve(&user).unwrap();
        assert_eq!(store.forget(&(0..100).collect()).unwrap().memberships, sampled(0..100).count());
        assert_eq!(store.forget(&(200_000..200_100).collect()).unwrap().memberships, 0);
        store.commit().unwrap();
        assert_eq!(Some(estimate(&store, Key::active(day(0)))), expected(100..140_000));
        assert_ne!(store.resolve(&user).unwrap(), old_id, "the dictionary forgot too");
    });
}

#[test]
fn an_event_of_unsampled_users_is_known_even_after_its_period_is_dropped() {
    let sample = Sample::new(0.1).unwrap();
    let outsider = Ids::from_iter((0..).filter(|&user: &u64| !sample.contains(user)).take(1));
    let check = |store: &mut dyn Store| {
        let event = Subject::Event("refund".into());
        let key = Key::Period(event.clone(), day(0));
        let ids = store.resolve(&outsider).unwrap();
        store.insert(&key, &ids).unwrap();
        store.record(day(0)).unwrap();
        store.commit().unwrap();
        assert_eq!(estimate(store, key.clone()), sample.estimate(0));
        assert_eq!(store.may_have_users(&[key, Key::active(day(0))]), Ok(vec![true, false]));

        store.drop_before(day(1)).unwrap();
        store.commit().unwrap();
        assert_eq!(store.subjects(), Ok(vec![event]));
    };
    check(&mut *Backend::named("sample-0.1").unwrap().in_memory(0).unwrap());
    in_each_place(|place| check(&mut create(place, "sample-0.1")));
}

#[test]
fn a_sample_refuses_what_needs_every_user_or_their_ids() {
    let check = |store: &mut dyn Store| {
        assert!(store.capabilities().knows_users() && !store.capabilities().exact);
        assert_fails(store.test_and_add(&Key::Seen, &[0]), "only some users");
        assert_fails(store.has_seen(&[0]), "only some users");
    };
    check(&mut *Backend::named("sample-0.1").unwrap().in_memory(0).unwrap());
    in_each_place(|place| {
        let mut store = create(place, "sample-0.1");
        check(&mut store);
        let listed = store.members(&[], |_, _| Ok::<_, Error>(()));
        assert!(matches!(
            listed,
            Err(Error::Unsupported { operation: Operation::Enumeration, .. })
        ));
    });
}

#[test]
fn a_store_refuses_a_writer_that_would_sample_other_users() {
    let folder = tempfile::tempdir().unwrap();
    let open = |rate| {
        let file = Arc::new(File::create(folder.path().join("store"))?);
        let structure = Structure::named("mine");
        Encoded::<Roaring>::sampled_store(file, structure, File::RANGES, Sample::new(rate)?)?
            .commit()
    };
    open(0.1).unwrap();
    assert_fails(open(0.2), "samples users in a way");
    open(0.1).unwrap();
}

/// The same search finds every kind of id in a store of `roaring`, which shows that it could.
#[test]
fn no_raw_id_is_stored() {
    let integer = 0x1122_3344_5566_7788_u64;
    let uuid = 0x0a1b_2c3d_1111_4222_8333_4444_5555_666f_u128;
    let text = b"ada@example.com";
    let users = Ids::from_iter([Id::Integer(integer), Id::Uuid(uuid), Id::Text(text)]);
    let traces: [&[u8]; 3] = [&integer.to_le_bytes(), &uuid.to_be_bytes(), text];
    let search =
        |bytes: &[u8]| traces.map(|trace| bytes.windows(trace.len()).any(|it| it == trace));

    let folder = tempfile::tempdir().unwrap();
    let server = RedisServer::start(&[]);
    for (backend, is_found) in [("roaring", true), ("sample-1", false)] {
        let path = folder.path().join(backend);
        write(&mut create(&Place::File(path.clone()), backend), 0, &users).unwrap();
        assert_eq!(search(&std::fs::read(path).unwrap()), [is_found; 3]);

        let place = redis(&server.url(), backend, Counting::Fetch);
        write(&mut create(&place, backend), 0, &users).unwrap();
        let mut bytes = Vec::new();
        for key in server.keys(&format!("cohortkit:{backend}:*")) {
            bytes.extend(server.run::<Vec<u8>>(&format!("GET {key}")));
            bytes.extend(key.bytes());
        }
        assert_eq!(search(&bytes), [is_found; 3]);
    }
}

#[test]
fn integers_that_lie_close_together_do_not_stand_for_themselves() {
    in_each_place(|place| {
        let mut store = create(place, "sample-1");
        let users = Ids::from_iter(1000..1100);
        store.fit(&users).unwrap();
        assert_eq!(store.resolve(&users).unwrap(), Vec::from_iter(0..100));
    });
}
