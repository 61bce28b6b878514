use std::{cell::Cell, collections::BTreeSet};

use cohortkit_core::{Error, Subject};
use cohortkit_testkit::{RedisCluster, RedisServer, check_store, random};

use super::*;

/// `place` gives a new, empty one for each number.
fn check(backends: &[&str], place: impl Fn(usize) -> Place) {
    let made = Cell::new(0);
    let new = || place(made.replace(made.get() + 1));
    for backend in backends {
        check_store(|| Box::new(create(&new(), backend)));
        check_chunks(&new(), backend);
        if EXACT.contains(backend) {
            check_users(&new(), backend);
        }
    }
}

/// Sets of many chunks, written in two goes, give a whole matrix after reopening.
fn check_chunks(place: &Place, backend: &str) {
    assert!(place.open().unwrap().is_none());
    let days =
        [0, 1, 2].map(|index| Vec::from_iter(random(index).take(6000).map(|id| id % 30_000 * 17)));
    let mut store = create(place, backend);
    store.fit(&(0..510_000).collect()).unwrap();
    for (index, users) in (0..).zip(&days) {
        users
            .chunks(3500)
            .for_each(|users| write(&mut store, index, &users.iter().copied().collect()).unwrap());
    }
    drop(store);

    let (store, mut query) = (place.open().unwrap().unwrap(), Query::default());
    let sets = [0, 1, 2].map(|index| query.key(Key::active(day(index))));
    sets.iter().for_each(|&set| query.column(set));
    let (exact, oracle) = (store.capabilities().exact, days.map(BTreeSet::from_iter));
    let earlier = query.union(sets[0], sets[1]);
    let (row, truth) = match exact {
        true => (query.difference(sets[2], earlier), &oracle[2] - &(&oracle[0] | &oracle[1])),
        false => (earlier, &oracle[0] | &oracle[1]),
    };
    query.row(sets[0], 0..3);
    query.row(row, 1..3);
    let answer = store.run(&query).unwrap();
    for (row, members, column) in
        [(0, &oracle[0], 0), (0, &oracle[0], 2), (1, &truth, 1), (1, &truth, 2)]
    {
        let (cell, truth) =
            (answer.cell(row, column).unwrap(), (members & &oracle[column]).len() as f64);
        let allowed = if exact { 0.0 } else { cell.high - cell.low };
        assert!(
            (cell.value - truth).abs() <= allowed && allowed < 800.0,
            "{backend}: {cell} for {truth}"
        );
    }
    assert_fails(place.create(&Backend::named("theta-k16").unwrap(), 1), "the store's backend is");
}

/// Users are listed by their own ids, and can be forgotten.
fn check_users(place: &Place, backend: &str) {
    let long = "x".repeat(300);
    let odd = [
        "0",
        "7",
        "10204510554222024",
        "007",
        "{a}:*",
        "0a1b2c3d-0000-4000-8000-00000000000f",
        &long,
    ];
    let mut users = Ids::from_iter(odd);
    users.extend(100..3000);
    users.extend(names(0..900).iter());
    let mut store = create(place, backend);
    let key =
        Key::Period(Subject::Segment { column: "a:{b}".into(), value: "é %41".into() }, day(1));
    let ids = store.resolve(&users).unwrap();
    store.insert(&key, &ids).unwrap();
    write(&mut store, 0, &users).unwrap();
    write(&mut store, 1, &Ids::from_iter(["007"])).unwrap();
    store.drop_before(day(1)).unwrap();

    let keys = store.keys().unwrap();
    assert_eq!(keys, [Key::active(day(1)), key.clone(), Key::Earlier(Subject::Active, Unit::Day)]);
    let list = |store: &DurableStore| {
        let mut listed = BTreeSet::new();
        let sink = |_: &Key, users: &Ids| {
            listed.extend(users.iter().map(|id| id.to_string()));
            Ok::<_, Error>(())
        };
        assert!(store.members(&keys[1..2], sink).unwrap().is_empty());
        listed
    };
    let mut expected = BTreeSet::from_iter(users.iter().map(|id| id.to_string()));
    assert_eq!(list(&store), expected);

    let forgotten = store.forget(&Ids::from_iter(["007", "7", "nobody", "5"])).unwrap();
    assert_eq!((forgotten.memberships, forgotten.not_found), (5, vec![2, 3]));
    store.commit().unwrap();
    expected.retain(|user| user != "007" && user != "7");
    assert_eq!(list(&store), expected);
    assert_eq!(counts(&store, keys).unwrap(), [0, 3805, 3805].map(Some));
    assert_ne!(
        store.resolve(&Ids::from_iter(["007"])).unwrap(),
        [ids[3]],
        "the dictionary forgot too"
    );
}

#[test]
fn in_a_file() {
    let folder = tempfile::tempdir().unwrap();
    check(&ALL, |nth| Place::File(folder.path().join(nth.to_string())));
}

#[test]
fn on_a_server() {
    let server = RedisServer::start(&[]);
    server.run::<()>("SET other 1");
    check(&ALL, |nth| redis(&server.url(), &format!("{{{nth}}}*"), Counting::Fetch));
    assert_eq!(server.keys("*").len(), server.keys("cohortkit:%7B*").len() + 1);
    assert!(server.keys("*temporary*").is_empty() && server.run::<u8>("GET other") == 1);
}

#[test]
fn counting_in_the_server() {
    let server = RedisServer::start(&[]);
    check(&["set", "bitmap", "hll"], |nth| {
        redis(&server.url(), &nth.to_string(), Counting::Server)
    });
    assert!(server.keys("*temporary*").is_empty());
    for command in ["sintercard", "sdiffstore", "bitcount", "pfcount"] {
        assert!(
            server.info::<String>(&format!("cmdstat_{command}")).is_some(),
            "{command} was not used"
        );
    }
}

#[test]
fn on_a_cluster() {
    let cluster = RedisCluster::start();
    let way = |nth: usize| if nth.is_multiple_of(2) { Counting::Fetch } else { Counting::Server };
    check(&ALL, |nth| redis(&cluster.nodes[nth % 3].url(), &nth.to_string(), way(nth / 2)));
    for backend in EXACT {
        let mut store = create(&redis(&cluster.nodes[0].url(), backend, Counting::Server), backend);
        write(&mut store, 0, &(0..260_000).step_by(4).collect()).unwrap();
        assert_eq!(actives(&store, 0..1), [Some(65_000)]);
        assert!(
            cluster
                .nodes
                .iter()
                .all(|node| !node.keys(&format!("cohortkit:{backend}:active:*")).is_empty())
        );
    }
}

#[test]
fn redis_reads_our_hyperloglogs_and_bitmaps() {
    let server = RedisServer::start(&[]);
    let [mut sketches, mut bitmaps] =
        ["hll", "bitmap"].map(|name| create(&redis(&server.url(), name, Counting::Fetch), name));
    for (index, users) in [(0, 40), (1, 1000), (2, 50_000)] {
        write(&mut sketches, index, &(0..users).collect()).unwrap();
        let theirs: u64 = server.run(&format!("PFCOUNT cohortkit:hll:active:day:{index}:{{0}}"));
        assert!(
            actives(&sketches, index..index + 1)[0].unwrap().abs_diff(theirs) <= 1 + theirs / 2000
        );
    }
    // The last was built here, and is what the server would have built.
    server.run::<()>(&format!(
        "PFADD theirs {}",
        Vec::from_iter((0..50_000).map(|id| id.to_string())).join(" ")
    ));
    let registers = |key: &str| server.run::<Vec<u8>>(&format!("GETRANGE {key} 16 -1"));
    assert!(registers("theirs") == registers("cohortkit:hll:active:day:2:{0}"));
    write(&mut bitmaps, 0, &(3..103).collect()).unwrap();
    assert_eq!(server.run::<u64>("BITPOS cohortkit:bitmap:active:day:0:{0} 1"), 3);
    assert!(server.run::<u64>("MEMORY USAGE cohortkit:bitmap:active:day:0:{0}") < 8400);
}

#[test]
fn scattered_integers_take_kilobytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let mut store = create(&Place::File(path.clone()), "bitmap");
    write(&mut store, 0, &(1..=40).collect()).unwrap();
    write(&mut store, 1, &random(1).take(2000).collect()).unwrap();
    assert_eq!(actives(&store, 0..2), [Some(40), Some(2000)]);
    drop(store);
    assert!(path.metadata().unwrap().len() < 800_000);
}

#[test]
fn a_bloom_filter_on_redis_grows_within_its_error_rate() {
    let server = RedisServer::start(&[]);
    let mut store = redis(&server.url(), "a", Counting::Fetch)
        .create(&Backend::named("bloom").unwrap(), 5000)
        .unwrap();
    let ids = Vec::from_iter(random(1).take(60_000));
    let mut called_old = 0;
    // Few enough to be read block by block, and then many.
    for batch in ids[..40_000].chunks(7000).chain(ids[40_000..].chunks(20)) {
        called_old += store
            .test_and_add(&Key::Seen, batch)
            .unwrap()
            .iter()
            .filter(|&&is_new| !is_new)
            .count();
    }
    assert!((1..600).contains(&called_old), "{called_old}");
    assert!(!store.test_and_add(&Key::Seen, &ids).unwrap().contains(&true));
    assert!(counts(&store, [Key::Seen]).unwrap()[0].unwrap().abs_diff(60_000) < 1500);
}
