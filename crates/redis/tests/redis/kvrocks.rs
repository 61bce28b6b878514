use cohortkit_core::{Ids, Key, Store};
use cohortkit_redis::{Counting, Redis};
use cohortkit_testkit::{RedisServer, check_store};

use crate::{recipes::check_recipes, scratch};

#[test]
#[ignore = "needs Kvrocks"]
fn every_store_conforms() {
    let server = RedisServer::kvrocks();
    let scratch = scratch(&server);
    let bloom_filters = |redis: &Redis| redis.bloom_filters(20_000, 0.01);
    for open in [Redis::sets, Redis::bitmaps, Redis::hyperloglogs, bloom_filters] {
        check_store(|| Box::new(open(&scratch.empty(Counting::Fetch).unwrap()).unwrap()));
    }
    check_store(|| Box::new(scratch.empty(Counting::Server).unwrap().sets().unwrap()));
}

#[test]
#[ignore = "needs Kvrocks"]
fn recipes_agree_with_exact_sets() {
    check_recipes(&[RedisServer::kvrocks()]);
}

#[test]
#[ignore = "needs Kvrocks"]
fn a_scratch_namespace_names_the_server_and_measures_a_store() {
    let server = RedisServer::kvrocks();
    let scratch = scratch(&server);
    assert!(scratch.server().unwrap().starts_with("Kvrocks "));
    let mut store = scratch.empty(Counting::Fetch).unwrap().bitmaps().unwrap();
    let ids = store.resolve(&Ids::from_iter((0..50_000).step_by(2))).unwrap();
    store.insert(&Key::Seen, &ids).unwrap();
    store.commit().unwrap();
    let bytes = scratch.bytes("").unwrap();
    assert!((6250..12_000).contains(&bytes), "{bytes}");
}
