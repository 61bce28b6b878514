//! The commands on Kvrocks, whose bitmaps and HyperLogLogs are not strings.

use cohortkit_testkit::RedisServer;

use crate::{Folder, first_seen::log, segment_keys};

#[test]
#[ignore = "needs Kvrocks"]
fn every_backend_answers_as_it_does_in_a_file() {
    let server = RedisServer::kvrocks();
    let folder = Folder::new();
    folder.ok("cohortkit generate --users 3000 --periods 4 >log.csv");
    for backend in ["set", "bitmap", "roaring", "hll", "theta", "bloom"] {
        let on_server = format!("{} --namespace {backend}", server.url());
        let answers = [backend, &on_server].map(|store| {
            folder.ok(&format!("cohortkit ingest log.csv --store {store} --backend {backend}"));
            folder.ok(&format!("cohortkit active --store {store} --format csv"))
        });
        assert!(answers[0].lines().count() > 4);
        assert_eq!(answers[0], answers[1], "{backend}");
    }
}

#[test]
#[ignore = "needs Kvrocks"]
fn first_seen_remembers_users_in_a_store() {
    let server = RedisServer::kvrocks();
    let folder = Folder::with("log.csv", &log(2000, 1));
    let exact = folder.ok("cohortkit first-seen log.csv");
    for backend in ["set", "bitmap", "roaring", "bloom --capacity 1M"] {
        let store = format!("--store {} --namespace '{backend}'", server.url());
        let command = format!("cohortkit first-seen log.csv {store} --backend {backend}");
        assert_eq!(folder.ok(&command), exact, "{backend}");
        assert_eq!(folder.ok(&format!("{command} --only-new")), "id,user,is_new\n");
    }
}

#[test]
#[ignore = "needs Kvrocks"]
fn existing_sets_and_bitmaps_are_read() {
    segment_keys::check_against_a_log(&RedisServer::kvrocks());
}
