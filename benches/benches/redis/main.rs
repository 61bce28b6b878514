//! Our Redis stores beside the usual recipes, on servers of this benchmark's own. Each checks its
//! answer, and notes its memory and traffic beside criterion's files.

mod first_seen;
mod matrix;
mod track;

use std::time::Duration;

use cohortkit_redis::{Counting, Options, Redis};
use cohortkit_testkit::RedisServer;

fn connect(server: &RedisServer, counting: Counting) -> Redis {
    Redis::connect(&server.url(), &Options { counting, ..Options::default() }).unwrap()
}

fn plain(server: &RedisServer) -> redis::Connection {
    redis::Client::open(server.url()).unwrap().get_connection().unwrap()
}

/// The bytes that a server has read and written.
fn moved(server: &RedisServer) -> u64 {
    let total = |way| server.info::<u64>(&format!("total_net_{way}_bytes")).unwrap();
    total("input") + total("output")
}

fn main() {
    let mut criterion = cohortkit_benches::criterion(Duration::from_secs(2));
    matrix::bench(&mut criterion);
    first_seen::bench(&mut criterion);
    track::bench(&mut criterion);
    criterion.final_summary();
}
