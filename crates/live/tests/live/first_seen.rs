use std::collections::HashSet;

use cohortkit_backends::{Backend, Options, Place};
use cohortkit_bloom::Bloom;
use cohortkit_core::{Key, MemoryStore, Period, Store, Unit};
use cohortkit_live::{FirstSeen, Id, Ids};
use cohortkit_testkit::{RedisCluster, RedisServer, random};

const BACKENDS: [&str; 4] = ["set", "bitmap", "roaring", "bloom-0.000001"];

fn open(place: &Place, backend: &str) -> FirstSeen {
    FirstSeen::durable(place.create(&Backend::named(backend).unwrap(), 500).unwrap()).unwrap()
}

fn redis(url: &str, namespace: &str) -> Place {
    Place::at(url, &Options { namespace: namespace.into(), ..Options::default() }).unwrap()
}

fn in_every_place(check: impl Fn(&Place, &str)) {
    let (folder, server) = (tempfile::tempdir().unwrap(), RedisServer::start(&[]));
    for backend in BACKENDS {
        check(&Place::File(folder.path().join(backend)), backend);
        check(&redis(&server.url(), backend), backend);
    }
}

/// Small integers, huge ones and text, with repeats.
fn users(seed: u64, rows: usize) -> Vec<String> {
    let user = |number: u64| match number % 3 {
        0 => number.to_string(),
        1 => (number << 40).to_string(),
        _ => format!("user {number}"),
    };
    random(seed).take(rows).map(|number| user(number % 3000)).collect()
}

fn ids(users: &[&str]) -> Ids {
    users.iter().copied().collect()
}

#[test]
fn only_a_first_row_is_new() {
    let (known, rows) = (users(1, 300), users(2, 6000));
    let mut met = HashSet::<&String>::from_iter(&known);
    let expected = Vec::from_iter(rows.iter().map(|user| met.insert(user)));
    let check = |mut first_seen: FirstSeen| {
        first_seen.preload(&known.iter().collect()).unwrap();
        let mut marks = Vec::new();
        for (nth, batch) in rows.chunks(700).enumerate() {
            let (users, events) =
                (batch.iter().collect(), Vec::from_iter((nth as u64 * 700..).take(batch.len())));
            let marked = if nth < 5 {
                first_seen.mark(&users)
            } else {
                first_seen.mark_events(&users, &events)
            };
            marks.extend(marked.unwrap());
            if nth % 2 == 0 {
                first_seen.commit().unwrap();
            }
        }
        assert!(marks == expected);
        let count = first_seen.count().unwrap();
        assert!((count.value / met.len() as f64 - 1.0).abs() < 0.05, "{count:?}");
    };
    check(FirstSeen::in_memory());
    check(FirstSeen::new(Box::new(MemoryStore::new(|| Bloom::new(500, 1e-6)))).unwrap());
    in_every_place(|place, backend| check(open(place, backend)));
}

#[test]
fn workers_agree_on_one_first_row() {
    let cluster = RedisCluster::start();
    for (backend, has_identity) in
        BACKENDS.into_iter().flat_map(|name| [(name, false), (name, true)])
    {
        let work = |worker: u64| {
            let place = redis(&cluster.nodes[0].url(), &format!("{backend}{has_identity}"));
            let (mut first_seen, mut new) = (open(&place, backend), Vec::new());
            for (nth, batch) in (0..).zip(users(worker % 2, 3000).chunks(500)) {
                let events = Vec::from_iter((worker << 32 | nth << 16..).take(batch.len()));
                let marks = match has_identity {
                    true => first_seen.mark_events(&batch.iter().collect(), &events),
                    false => first_seen.mark(&batch.iter().collect()),
                };
                new.extend(
                    batch.iter().zip(marks.unwrap()).filter(|row| row.1).map(|row| row.0.clone()),
                );
                first_seen.commit().unwrap();
            }
            new
        };
        let mut new = std::thread::scope(|scope| {
            let workers = [0, 1, 2, 3].map(|worker| scope.spawn(move || work(worker)));
            Vec::from_iter(workers.into_iter().flat_map(|worker| worker.join().unwrap()))
        });
        let mut everyone = [users(0, 3000), users(1, 3000)].concat();
        new.sort();
        everyone.sort();
        everyone.dedup();
        assert!(new == everyone, "{backend}: {} for {}", new.len(), everyone.len());
    }
}

#[test]
fn a_mark_that_was_never_committed_is_given_again() {
    in_every_place(|place, backend| {
        let mut first = open(place, backend);
        assert_eq!(first.mark(&ids(&["a"])).unwrap(), [true]);
        first.commit().unwrap();
        assert_eq!(first.mark(&ids(&["a", "b", "b"])).unwrap(), [false, true, false]);
        drop(first);
        assert_eq!(
            open(place, backend).mark(&ids(&["a", "b", "b"])).unwrap(),
            [false, true, false]
        );
    });
}

#[test]
fn a_live_workers_claim_stands() {
    let server = RedisServer::start(&[]);
    let [mut first, mut second] = [(); 2].map(|()| open(&redis(&server.url(), "a"), "bitmap"));
    assert_eq!(first.mark(&ids(&["a"])).unwrap(), [true]);
    assert_eq!(second.mark(&ids(&["a", "b"])).unwrap(), [false, true]);
    [first, second].iter_mut().for_each(|worker| worker.commit().unwrap());
    let claims = server
        .keys("*journal*")
        .into_iter()
        .map(|key| server.run::<u64>(&format!("HLEN {key}")) - 1);
    assert_eq!(claims.sum::<u64>(), 0);
}

#[test]
fn a_replayed_event_gets_the_same_answer_in_any_order() {
    in_every_place(|place, backend| {
        let mut first = open(place, backend);
        assert_eq!(
            first.mark_events(&ids(&["a", "a", "b"]), &[1, 2, 3]).unwrap(),
            [true, false, true]
        );
        first.commit().unwrap();
        let replayed = open(place, backend).mark_events(&ids(&["b", "a", "a", "b"]), &[4, 2, 1, 3]);
        assert_eq!(replayed.unwrap(), [false, false, true, true]);
    });
}

#[test]
fn the_journal_on_redis_outlasts_one_turn_and_not_two() {
    check_turns_of_the_journal(&RedisServer::start(&[]));
}

#[test]
#[ignore = "needs Kvrocks"]
fn the_journal_on_kvrocks_outlasts_one_turn_and_not_two() {
    check_turns_of_the_journal(&RedisServer::kvrocks());
}

fn check_turns_of_the_journal(server: &RedisServer) {
    let mut first_seen = open(&redis(&server.url(), "a"), "bitmap");
    for turn in 0..3_u64 {
        let crowd = Vec::from_iter(turn * 1000..turn * 1000 + 500);
        first_seen.mark_events(&crowd.iter().copied().collect(), &crowd).unwrap();
        assert_eq!(first_seen.mark_events(&ids(&["7"]), &[7]).unwrap(), [turn < 2]);
        // Two spaces are the empty field, which says when the generation began.
        server.keys("*journal:{*").iter().for_each(|key| server.run(&format!("HSET {key}  0")));
    }
}

#[test]
fn a_stores_history_is_known_and_a_forgotten_user_is_new() {
    in_every_place(|place, backend| {
        let create = || place.create(&Backend::named(backend).unwrap(), 500).unwrap();
        let (mut store, day) = (create(), |index| Period { unit: Unit::Day, index });
        let old = store.resolve(&ids(&["dropped", "active", "known"])).unwrap();
        for (key, id) in [Key::active(day(1)), Key::active(day(2)), Key::Known].iter().zip(old) {
            store.insert(key, &[id]).unwrap();
        }
        store.drop_before(day(2)).and_then(|()| store.commit()).unwrap();
        let mut first_seen = match FirstSeen::durable(create()) {
            Err(error) => return assert!(backend.starts_with("bloom"), "{error}"),
            Ok(first_seen) => first_seen,
        };
        let users = ids(&["dropped", "active", "known", "new"]);
        assert_eq!(
            first_seen.mark_events(&users, &[1, 2, 3, 4]).unwrap(),
            [false, false, false, true]
        );
        first_seen.commit().unwrap();
        store.forget(&ids(&["new"])).and_then(|_| store.commit()).unwrap();
        assert_eq!(first_seen.mark_events(&ids(&["new"]), &[5]).unwrap(), [true]);
    });
}

#[test]
fn what_cannot_be_known_is_an_error() {
    let hll = Backend::named("hll").unwrap().open(&Ids::default()).unwrap();
    assert!(FirstSeen::new(hll).err().unwrap().to_string().contains("not the ids"));
    assert!(FirstSeen::in_memory().mark(&Ids::from_iter([Id::from(" ")])).is_err());

    let server = RedisServer::start(&[]);
    for backend in BACKENDS {
        let mut first_seen = open(&redis(&server.url(), backend), backend);
        first_seen.mark(&ids(&["a"])).and_then(|_| first_seen.commit()).unwrap();
        server.keys("*:seen:ever:*").iter().for_each(|key| server.run(&format!("DEL {key}")));
        assert!(first_seen.mark(&ids(&["a"])).unwrap_err().to_string().contains("evicted"));
    }
}
