use cohortkit_core::{Error, Ids, Key, Query};
use cohortkit_redis::SERVER_BLOOM;
use cohortkit_testkit::RedisServer;

use crate::{assert_fails, connect, day, emptied, scratch};

#[test]
fn a_server_without_the_commands_says_so() {
    let server = RedisServer::start(&[]);
    assert_eq!(connect(&server).has_bloom_commands(), Ok(false));
    assert_fails(emptied(&scratch(&server)).server_bloom(1000, 0.01), "no BF.* commands");
}

#[test]
#[ignore = "needs Kvrocks"]
fn the_filter_is_a_store_of_who_has_been_seen() {
    let server = RedisServer::kvrocks();
    assert_eq!(connect(&server).has_bloom_commands(), Ok(true));
    let scratch = scratch(&server);
    assert_fails(emptied(&scratch).server_bloom(0, 0.01), "capacity");
    assert!(matches!(emptied(&scratch).server_bloom(u64::MAX, 0.01), Err(Error::TooLarge(_))));

    let mut store = emptied(&scratch).server_bloom(10_000, 0.01).unwrap();
    assert_eq!(store.capabilities(), SERVER_BLOOM);
    let names: Vec<String> = (0..10_000).map(|user| format!("user-{user}")).collect();
    let ids = store.resolve(&Ids::from_iter(&names)).unwrap();
    assert!(!store.has_seen(&ids).unwrap().contains(&true));
    store.insert(&Key::Seen, &ids[..2500]).unwrap();
    let are_new = store.test_and_add(&Key::Seen, &ids).unwrap();
    assert!(!are_new[..2500].contains(&true));
    assert!(are_new[2500..].iter().filter(|&&is_new| !is_new).count() < 75);
    assert!(!store.has_seen(&ids).unwrap().contains(&false));
    store.commit().unwrap();

    let key = server.keys("*filter*").remove(0);
    assert!(server.run::<bool>(&format!("BF.EXISTS {key} user-17")));
    let size: u64 = server.run(&format!("BF.INFO {key} SIZE"));
    assert_eq!(scratch.bytes(""), Ok(key.len() as u64 + size));
    assert_fails(store.insert(&Key::active(day(0)), &ids), "no periods");
    assert_fails(store.run(&Query::default()), "no periods");
    drop(scratch);
    assert_eq!(server.keys("*"), [""; 0]);
}
