//! Several writers at once.

use std::thread;

use cohortkit_core::{Operation, Subject};
use cohortkit_testkit::RedisServer;

use super::*;

fn together<T: Send>(work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        [0, 1, 2, 3]
            .map(|nth| scope.spawn(move || work(nth)))
            .map(|writer| writer.join().unwrap())
            .into()
    })
}

#[test]
fn writers_lose_nothing_and_agree_on_who_is_new() {
    let (server, folder) = (RedisServer::start(&[]), tempfile::tempdir().unwrap());
    for (backend, on_redis) in ALL.iter().flat_map(|backend| [(backend, true), (backend, false)]) {
        let place = |name: &str| match on_redis {
            true => redis(&server.url(), &format!("{backend}{name}"), Counting::Fetch),
            false => Place::File(folder.path().join(format!("{backend}{name}"))),
        };
        if !on_redis {
            create(&place(""), backend).commit().unwrap();
        }
        let found_new = together(|nth| {
            let (mut store, mut found_new) = (create(&place(""), backend), 0);
            for step in 0..10 {
                // Each shares half its users with the next.
                let users = names(step * 1000 + nth * 200..step * 1000 + nth * 200 + 400);
                write(&mut store, 0, &users).unwrap();
                if store.capabilities().supports(Operation::TestAndAdd) {
                    let ids = store.resolve(&users).unwrap();
                    found_new += store
                        .test_and_add(&Key::Seen, &ids)
                        .unwrap()
                        .iter()
                        .filter(|&&is_new| is_new)
                        .count();
                    store.commit().unwrap();
                }
            }
            found_new
        });
        let mut alone = create(&place("-alone"), backend);
        write(&mut alone, 0, &names(0..10_000)).unwrap();
        assert_eq!(
            actives(&place("").open().unwrap().unwrap(), 0..1),
            actives(&alone, 0..1),
            "{backend}"
        );
        let expected = match *backend {
            "hll" | "theta" => 0..=0,
            "bloom" => 9980..=10_000,
            _ => 10_000..=10_000,
        };
        assert!(expected.contains(&found_new.iter().sum::<usize>()), "{backend}: {found_new:?}");
    }
}

#[test]
fn periods_that_are_dropped_under_a_writer_still_reach_the_earlier_set() {
    let server = RedisServer::start(&[]);
    for backend in EXACT {
        let open = || create(&redis(&server.url(), backend, Counting::Fetch), backend);
        together(|nth| {
            let mut store = open();
            for index in 0..25 {
                let first = index as u64 * 200 + nth / 2 * 100;
                match nth % 2 {
                    0 => write(&mut store, index, &names(first..first + 100)).unwrap(),
                    _ => store.drop_before(day(index + 1)).unwrap(),
                }
            }
        });
        let mut store = open();
        store.drop_before(day(25)).unwrap();
        assert_eq!(
            counts(&store, [Key::Earlier(Subject::Active, Unit::Day)]).unwrap(),
            [Some(5000)]
        );
    }
}
