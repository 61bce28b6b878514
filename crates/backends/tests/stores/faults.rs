//! What goes wrong with servers. Each ends in the right answer or a clear error.

use std::{net::TcpListener, sync::Arc, time::Duration};

use cohortkit_backends::{Redis, Scratch};
use cohortkit_core::{Error, Subject};
use cohortkit_testkit::{RedisCluster, RedisServer, wait_until};

use super::*;

/// Three days of the same 2,000 users, spread over several chunks.
fn filled(server: &RedisServer, backend: &str, counting: Counting) -> DurableStore {
    let mut store =
        create(&redis(&server.url(), &format!("{backend}{counting:?}"), counting), backend);
    store.fit(&(0..140_000).collect()).unwrap();
    (0..3).for_each(|index| write(&mut store, index, &(0..140_000).step_by(70).collect()).unwrap());
    store
}

fn present(store: &DurableStore) -> Vec<bool> {
    actives(store, 0..3).iter().map(Option::is_some).collect()
}

#[test]
fn a_lost_chunk_or_index_is_missing_until_the_period_is_replaced() {
    let server = RedisServer::start(&[]);
    for (backend, counting) in
        ALL.iter().flat_map(|backend| [(backend, Counting::Fetch), (backend, Counting::Server)])
    {
        let (mut store, prefix) =
            (filled(&server, backend, counting), format!("cohortkit:{backend}{counting:?}"));
        assert_eq!(
            server
                .run::<u8>(&format!("DEL {prefix}:active:day:0:{{0}} {prefix}:index:day:1:{{0}}")),
            2
        );
        assert_eq!(present(&store), [false, false, true], "{backend}");

        // A late event must not pass for the whole chunk.
        (0..2).for_each(|index| write(&mut store, index, &Ids::from_iter([1])).unwrap());
        assert_eq!(present(&store), [false, false, true], "{backend}");
        assert!(store.damaged().contains(&Key::active(day(0))));

        store.clear(Unit::Day, 0..1).unwrap();
        write(&mut store, 0, &Ids::from_iter([1])).unwrap();
        assert_eq!(actives(&store, 0..1), [Some(1)]);
        store.drop_before(day(2)).unwrap();
        assert_eq!(counts(&store, [Key::Earlier(Subject::Active, Unit::Day)]).unwrap(), [None]);
    }
}

#[test]
fn a_lost_dictionary_or_header_is_an_error() {
    let server = RedisServer::start(&[]);
    let place = redis(&server.url(), "a", Counting::Fetch);
    let mut store = create(&place, "bitmap");
    write(&mut store, 0, &names(0..1000)).unwrap();
    server.run::<()>(&format!("DEL {}", server.keys("cohortkit:a:ids:*")[0]));
    assert_fails(
        write(&mut create(&place, "bitmap"), 1, &names(0..1000)),
        "id dictionary has been deleted or evicted",
    );

    server.run::<()>("DEL cohortkit:a:header:{0}");
    assert_fails(counts(&store, [Key::Seen]), "the store has been deleted");
    assert_fails(
        place.create(&Backend::named("bitmap").unwrap(), 0),
        "holds data, but no store's header",
    );
}

#[test]
fn eviction_never_gives_a_smaller_number() {
    let server = RedisServer::start(&["--maxmemory-policy allkeys-lfu"]);
    let mut store = create(&redis(&server.url(), "a", Counting::Fetch), "bitmap");
    (0..60).for_each(|index| write(&mut store, index, &(0..400_000).step_by(8).collect()).unwrap());
    (0..100).for_each(|_| _ = store.recorded(Unit::Day));
    server.run::<()>(&format!(
        "CONFIG SET maxmemory {}",
        server.info::<u64>("used_memory").unwrap() - 200_000
    ));
    wait_until(|| server.info::<u64>("evicted_keys") > Some(0));
    server.run::<()>("CONFIG SET maxmemory 0");
    let days = actives(&store, 0..60);
    assert!(days.contains(&None) && days.contains(&Some(50_000)), "{days:?}");
    assert!(days.iter().flatten().all(|&users| users == 50_000));
}

#[test]
fn a_full_server_and_a_replica_answer_and_refuse_writes() {
    let server = RedisServer::start(&["--repl-diskless-sync-delay 0"]);
    let stores = ["set", "bitmap", "roaring", "hll"]
        .map(|backend| (backend, filled(&server, backend, Counting::Server)));
    let replica = RedisServer::start(&[&format!("--replicaof 127.0.0.1 {}", server.port())]);
    wait_until(|| replica.info::<String>("master_link_status").is_some_and(|link| link == "up"));
    let before = stores.each_ref().map(|(_, store)| actives(store, 0..3));
    server.run::<()>("CONFIG SET maxmemory 1");
    for ((backend, mut store), before) in stores.into_iter().zip(before) {
        let mut copy = redis(&replica.url(), &format!("{backend}Server"), Counting::Server)
            .open()
            .unwrap()
            .unwrap();
        let mut query = Query::default();
        let [a, b] = [0, 1].map(|index| query.key(Key::active(day(index))));
        let either = query.union(a, b);
        query.count(either);
        for (store, cause) in [(&mut store, "out of memory"), (&mut copy, "read-only replica")] {
            assert_fails(write(store, 1, &(1..2000).collect()), cause);
            assert_eq!(
                store.run(&query).unwrap().counts[0].map(|count| count.value.round() as u64),
                before[0]
            );
        }
    }
}

#[test]
fn reads_survive_a_restart_and_unconfirmed_writes_do_not() {
    let mut server = RedisServer::start(&[]);
    let mut store = filled(&server, "bitmap", Counting::Server);
    server.run::<()>("SAVE");
    server.restart();
    assert_eq!(actives(&store, 0..3), [Some(2000); 3]);

    let ids = store.resolve(&names(0..10)).unwrap();
    server.restart();
    store.insert(&Key::active(day(0)), &ids).unwrap();
    assert_fails(store.commit(), "the connection failed while writing");
    write(&mut store, 0, &names(0..10)).unwrap();
    assert_eq!(actives(&store, 0..1), [Some(2010)]);
}

#[test]
fn a_server_that_does_not_answer_times_out() {
    let (server, options) = (
        RedisServer::start(&[]),
        Options { timeout: Duration::from_millis(500), ..Options::default() },
    );
    let store = create(&Place::at(&server.url(), &options).unwrap(), "bitmap");
    server.run::<()>("CLIENT PAUSE 60000");
    assert_fails(counts(&store, [Key::Seen]), "no answer within 500ms");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_fails(
        Place::at(&format!("redis://{}", silent.local_addr().unwrap()), &options),
        "cannot connect",
    );
}

#[test]
fn a_slot_that_is_moving_still_answers() {
    let cluster = RedisCluster::start();
    let backends = [
        ("bitmap", Counting::Fetch),
        ("bitmap", Counting::Server),
        ("set", Counting::Server),
        ("roaring", Counting::Fetch),
    ];
    let mut stores =
        backends.map(|(backend, counting)| filled(&cluster.nodes[0], backend, counting));
    let check = |stores: &[DurableStore], users| {
        stores.iter().for_each(|store| {
            assert_eq!(actives(store, 0..3), [Some(2000), Some(2000), Some(users)])
        })
    };

    // Part 0, which has the header too, is on the last node.
    let ([to, _, from], slot) =
        (&cluster.nodes, cluster.nodes[0].run::<u16>("CLUSTER KEYSLOT {0}"));
    let [from_id, to_id] = [from, to].map(|node| node.run::<String>("CLUSTER MYID"));
    to.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    for key in from.keys("*{0}") {
        from.run::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", to.port()));
        check(&stores, 2000);
    }
    cluster
        .nodes
        .iter()
        .for_each(|node| node.run::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to_id}")));
    stores.iter_mut().for_each(|store| write(store, 2, &Ids::from_iter([1])).unwrap());
    check(&stores, 2001);
    assert!(cluster.nodes.iter().all(|node| node.keys("*temporary*").is_empty()));
}

#[test]
fn a_key_of_the_wrong_type_is_named() {
    let server = RedisServer::start(&[]);
    for backend in ALL {
        let (mut store, key) = (
            filled(&server, backend, Counting::Server),
            format!("cohortkit:{backend}Server:active:day:1:{{0}}"),
        );
        server.run::<()>(&format!("DEL {key}"));
        server.run::<()>(&format!("RPUSH {key} 1"));
        let cause = format!("the key {key} holds the wrong type");
        assert_fails(counts(&store, (0..3).map(day).map(Key::active)), &cause);
        assert_fails(write(&mut store, 1, &(0..400).collect()), &cause);
    }
    assert!(server.keys("*temporary*").is_empty());
}

#[test]
fn passwords_and_users_work_and_are_never_shown() {
    let rules = "--user app on >p@ss/word ~cohortkit:a:* +@read +@write +@scripting -@dangerous";
    let server = RedisServer::start(&["--requirepass hunter2", rules]);
    let at = |credentials: &str, namespace: &str| {
        let options = Options { namespace: namespace.into(), ..Options::default() };
        let place =
            Place::at(&format!("redis://{credentials}127.0.0.1:{}", server.port()), &options)?;
        let mut store = place.create(&Backend::named("bitmap")?, 0)?;
        write(&mut store, 0, &names(0..500)).map(|()| (actives(&store, 0..1), store.describe()))
    };
    for credentials in [":hunter2@", "app:p%40ss%2Fword@"] {
        let (users, description) = at(credentials, "a").unwrap();
        assert_eq!(
            (users, description),
            (vec![Some(500)], format!("{} (cohortkit:a:*)", server.url()))
        );
    }
    let refused = [
        ("", "needs a password"),
        (":hunter3@", "WRONGPASS"),
        ("app:p%40ss%2Fword@", "NOPERM"),
        (":hunter/2@", "a Redis URL is"),
    ];
    for (credentials, cause) in refused {
        let message = at(credentials, "b").unwrap_err().to_string();
        assert!(
            message.contains(cause) && !message.contains("hunter") && !message.contains("%2F"),
            "{message}"
        );
    }
}

#[test]
fn a_scratch_namespace_is_measured_and_leaves_nothing() {
    let server = RedisServer::start(&[
        "--maxmemory 24mb --maxmemory-policy allkeys-lru --latency-tracking no",
    ]);
    ["theirs", "cohortkit:!dead:a", "cohortkit:!live:a", "cohortkit:!live:lease"]
        .iter()
        .for_each(|key| server.run::<()>(&format!("SET {key} 1")));
    let scratch = Arc::new(
        Scratch::new(&Redis::connect(&server.url(), &Options::default()).unwrap()).unwrap(),
    );
    let backend = Backend::named("bitmap").unwrap().on_redis(&scratch).remove(0);
    let (users, before) = (names(0..100_000), server.info::<u64>("used_memory").unwrap());
    let mut store = backend.open(&users).unwrap();
    for batch in (0..100_000).step_by(5000) {
        write(&mut *store, batch as i32, &names(batch..batch + 5000)).unwrap();
    }
    let (measured, used) =
        (scratch.bytes("").unwrap(), server.info::<u64>("used_memory").unwrap() - before);
    assert!(measured.abs_diff(used) < used / 5, "{measured} against {used}");

    let outcome = (0..2000).try_for_each(|index| write(&mut *store, index, &names(0..10)));
    assert!(matches!(outcome, Err(Error::TooLarge(_))), "{outcome:?}");
    drop((store, backend, scratch));
    assert_eq!(server.keys("*"), ["cohortkit:!live:a", "cohortkit:!live:lease", "theirs"]);
    assert_eq!(server.info::<u64>("evicted_keys"), Some(0));
}

#[test]
fn a_file_keeps_only_what_was_committed_and_refuses_what_is_not_ours() {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::File(folder.path().join("store"));
    let mut store = create(&place, "roaring");
    write(&mut store, 0, &names(0..10)).unwrap();
    let ids = store.resolve(&names(0..1000)).unwrap();
    store.insert(&Key::active(day(0)), &ids).unwrap();
    store.drop_before(day(1)).unwrap();
    assert_eq!(actives(&place.open().unwrap().unwrap(), 0..1), [Some(10)]);
    drop(store);
    assert_eq!(actives(&place.open().unwrap().unwrap(), 0..1), [Some(10)]);

    let log = folder.path().join("events.csv");
    std::fs::write(&log, "user,time\n").unwrap();
    assert_fails(
        Place::File(log.clone()).create(&Backend::named("set").unwrap(), 0),
        "cannot open the store",
    );
    assert_eq!(std::fs::read(log).unwrap(), b"user,time\n");
}
