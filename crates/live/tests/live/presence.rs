use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use cohortkit_live::{Ids, Presence};
use cohortkit_redis::{Options, Redis};
use cohortkit_testkit::{RedisCluster, RedisServer, random, wait_until};

const MINUTE: Duration = Duration::from_secs(60);

/// Seconds after 2026-06-01T10:00:00Z, at which a bucket and an epoch begin.
fn at(seconds: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs((1_780_308_000 + seconds) as u64)
}

fn on_redis(url: &str, timeout: Duration) -> Presence {
    Presence::on_redis(&Redis::connect(url, &Options::default()).unwrap(), timeout).unwrap()
}

fn in_both_places(check: impl Fn(Presence)) {
    check(Presence::in_memory(MINUTE).unwrap());
    let cluster = RedisCluster::start();
    check(on_redis(&cluster.nodes[1].url(), MINUTE));
}

#[test]
fn nobody_flickers_at_an_edge_or_with_a_silent_device() {
    in_both_places(check_edges_and_devices);
}

#[test]
#[ignore = "needs Kvrocks"]
fn nobody_flickers_on_kvrocks() {
    let server = RedisServer::kvrocks();
    check_edges_and_devices(on_redis(&server.url(), MINUTE));
}

fn check_edges_and_devices(presence: Presence) {
    let users = Ids::from_iter(["7", "ada"]);
    let online = |seconds| presence.are_online(&users, at(seconds)).unwrap();
    presence.heartbeat(&users, at(-1)).unwrap();
    assert_eq!([online(1), online(59)], [[true; 2]; 2]);
    // Only Ada's other device goes on.
    presence.heartbeat(&Ids::from_iter(["ada"]), at(59)).unwrap();
    assert_eq!((online(65), presence.count(at(65)).unwrap()), (vec![false, true], 1));
    presence.sign_out(&users, at(66)).unwrap();
    assert_eq!((online(66), presence.count(at(66)).unwrap()), (vec![false, false], 0));
}

#[test]
fn it_follows_a_table_of_last_heartbeats_through_several_epochs() {
    let names = Vec::from_iter((0..60_u64).map(|n| match n % 4 {
        0 => n.to_string(),
        1 => (n << 50).to_string(),
        2 => format!("{n:08x}-0000-0000-0000-000000000000"),
        _ => format!("{{user}} {n}"),
    }));
    in_both_places(|presence| {
        let (mut dice, mut last, mut now) = (random(3), HashMap::new(), -100);
        let mut roll = |sides: u64| dice.next().unwrap() % sides;
        while now < 2500 {
            now += roll(20) as i64;
            let some = Vec::from_iter((0..8).map(|_| &names[roll(60) as usize]));
            presence.heartbeat(&some[..7].iter().copied().collect(), at(now)).unwrap();
            last.extend(some[..7].iter().map(|&user| (user, now)));
            presence.sign_out(&Ids::from_iter([some[7]]), at(now)).unwrap();
            last.remove(some[7]);

            let online = presence.are_online(&names.iter().collect(), at(now)).unwrap();
            for (user, &is_online) in names.iter().zip(&online) {
                let silence = last.get(user).map_or(i64::MAX, |last| now - last);
                assert!(if is_online { silence < 65 } else { silence > 60 }, "{user} at {now}");
            }
            assert_eq!(
                presence.count(at(now)).unwrap(),
                online.iter().map(|&is| u64::from(is)).sum::<u64>()
            );
        }
    });
}

#[test]
fn keys_expire_by_themselves_and_are_no_store() {
    let server = RedisServer::start(&[]);
    let crowd = Vec::from_iter((0..20_000).map(|n| format!("{}{n}", ["", "u"][n % 2])));
    let presence = on_redis(&server.url(), Duration::from_secs(1));
    presence.heartbeat(&crowd.iter().collect(), at(0)).unwrap();
    Redis::connect(&server.url(), &Options::default()).unwrap().bitmaps().unwrap();
    wait_until(|| server.keys("*presence*").is_empty());

    let presence = on_redis(&server.url(), MINUTE * 10);
    presence.heartbeat(&crowd.iter().collect(), at(0)).unwrap();
    assert_eq!(presence.count(at(0)).unwrap(), 20_000);
    assert!(Presence::in_memory(Duration::ZERO).is_err());
}

#[test]
fn a_forgotten_user_is_offline_and_nobody_inherits_their_bit() {
    in_both_places(check_forgetting);
}

#[test]
#[ignore = "needs Kvrocks"]
fn presence_forgets_on_kvrocks() {
    let server = RedisServer::kvrocks();
    check_forgetting(on_redis(&server.url(), MINUTE));
}

fn check_forgetting(presence: Presence) {
    let names = |first: u32| {
        Ids::from_iter(&Vec::from_iter((first..first + 100).map(|user| format!("user-{user}"))))
    };
    // Just before an epoch ends, a heartbeat is written in the next one too.
    presence.heartbeat(&Ids::from_iter(["7", "8", "ada"]), at(-1)).unwrap();
    presence.heartbeat(&names(0), at(-1)).unwrap();
    let users = Ids::from_iter(["7", "ada", "9", "nobody"]);
    assert_eq!(presence.forget(&users).unwrap(), [true, true, false, false]);
    assert_eq!(presence.forget(&users).unwrap(), [false; 4]);
    for now in [at(-1), at(1)] {
        assert_eq!(presence.are_online(&users, now).unwrap(), [false; 4]);
        assert_eq!(presence.count(now).unwrap(), 101);
    }
    presence.heartbeat(&names(100), at(1)).unwrap();
    assert_eq!(presence.count(at(1)).unwrap(), 201);
}

#[test]
fn no_name_is_left_on_redis_under_any_timeout() {
    let server = RedisServer::start(&[]);
    let users = Ids::from_iter(["ada"]);
    for timeout in [MINUTE, 5 * MINUTE] {
        on_redis(&server.url(), timeout).heartbeat(&users, at(-1)).unwrap();
    }
    let copies = || {
        let tables = server.keys("*:names:{*");
        tables.iter().filter(|key| server.run(&format!("HEXISTS {key} ada"))).count()
    };
    assert!(copies() > 2);
    let redis = Redis::connect(&server.url(), &Options::default()).unwrap();
    assert_eq!(Presence::forget_on_redis(&redis, &users).unwrap(), [true]);
    assert_eq!(copies(), 0);
    assert!(server.keys("*").iter().all(|key| server.run::<i64>(&format!("PTTL {key}")) > 0));
}
