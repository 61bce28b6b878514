//! The plain recipes, the server's Bloom filter and Kvrocks, on real servers.

mod kvrocks;
mod recipes;
mod server_bloom;

use cohortkit_core::{Period, Unit};
use cohortkit_redis::{Counting, Options, Redis, Scratch};
use cohortkit_testkit::RedisServer;

fn connect(server: &RedisServer) -> Redis {
    Redis::connect(&server.url(), &Options::default()).unwrap()
}

fn scratch(server: &RedisServer) -> Scratch {
    Scratch::new(&connect(server)).unwrap()
}

fn emptied(scratch: &Scratch) -> Redis {
    scratch.empty(Counting::Server).unwrap()
}

fn day(index: usize) -> Period {
    Period { unit: Unit::Day, index: index as i32 }
}

#[track_caller]
fn assert_fails<T>(result: cohortkit_core::Result<T>, with: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(with), "{message}");
}
