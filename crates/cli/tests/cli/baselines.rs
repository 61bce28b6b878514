//! The plain Redis recipes and the server's Bloom filter, in `compare` and `plan`.

use cohortkit_testkit::RedisServer;
use serde_json::Value;

use crate::{Folder, redis::named};

const BASELINES: &str = "--backends redis-roaring,plain-set,plain-bitmap,plain-hll,bf";

fn operation<'a>(results: &'a Value, backend: &str, operation: &str) -> &'a Value {
    &named(&results["backends"], "name", backend)["operations"][operation]
}

#[test]
fn the_recipes_are_measured_as_planned_and_never_recommended() {
    let folder = Folder::new();
    let server = RedisServer::start(&[]);
    let workload = "--users 30k --periods 6 --period week --ids shuffled --max-error 20%";
    let results =
        folder.json(&format!("cohortkit compare {workload} {BASELINES} --redis {}", server.url()));
    let plan = folder.json(&format!("cohortkit plan {workload} {BASELINES}"));
    for name in ["redis-plain-set", "redis-plain-bitmap", "redis-plain-hll"] {
        let matrix = operation(&results, name, "retention");
        let error = &matrix["error"];
        assert!(
            error["max"].as_f64() <= error["bound"].as_f64() && error["bound"].as_f64() < Some(0.1)
        );
        // Sets and growing strings take other sizes on each version of the server.
        let planned = named(&plan["rows"], "backend", name)["bytes"].as_f64().unwrap();
        assert!(
            (0.7..1.8).contains(&(planned / matrix["bytes"].as_f64().unwrap())),
            "{name}: {planned}"
        );
    }
    let filter = operation(&results, "redis-bf-0.01", "first_seen");
    assert!(
        filter["status"] == "unsupported" && filter["reason"].as_str().unwrap().contains("BF.*")
    );
    assert_eq!(results["recommendations"]["active"]["backend"], "redis-roaring");
    assert!(folder.read("cohortkit-report/report.md").contains("SINTERCARD 2 signup:COHORT"));
    assert_eq!(server.run::<u64>("DBSIZE"), 0);
}

#[test]
fn a_plain_bitmap_is_not_given_ids_that_would_harm_the_server() {
    let folder = Folder::with("log.csv", "user,time\n7,2026-06-01\n4000000000,2026-06-02\n");
    let server = RedisServer::start(&[]);
    let bitmap = |events: &str| {
        let compare =
            format!("cohortkit compare {events} --backends plain-bitmap --redis {}", server.url());
        folder.json(&compare)["backends"][0].take()
    };
    let sparse = bitmap("log.csv");
    assert!(
        sparse["status"] == "skipped"
            && sparse["reason"].as_str().unwrap().contains("keys would take"),
        "{sparse}"
    );
    assert_eq!(bitmap("--users 100 --ids uuid")["status"], "unsupported");
    assert!(server.info::<u64>("used_memory_peak") < Some(50_000_000));
}

#[test]
fn existing_keys_are_compared_with_their_segments_and_their_size() {
    let folder = Folder::new();
    let server = RedisServer::start(&[]);
    let sets = [
        "on:2026-06-01 a b c",
        "on:2026-06-02 a c",
        "on:2026-06-03 b",
        "plan:pro a",
        "plan:free b c",
    ];
    sets.iter().for_each(|set| server.run::<()>(&format!("SADD {set}")));
    let keys = format!(
        "--from-redis {} --active-keys 'on:{{period}}' --segment-keys 'plan=plan:{{value}}'",
        server.url()
    );
    let text = folder.ok(&format!("cohortkit compare {keys} --period day --backends roaring"));
    assert!(text.contains("Those 5 keys take") && text.contains("segments by plan"), "{text}");
    folder.ok(text.lines().find(|line| line.contains("--store retention.cohorts")).unwrap());
    let answer = folder.json("cohortkit active --store retention.cohorts --where plan=free");
    assert_eq!(answer["rows"][0]["users"], 2);
}

#[test]
#[ignore = "needs Kvrocks"]
fn the_servers_own_filter_is_measured_where_there_is_one() {
    let server = RedisServer::kvrocks();
    let compare = format!(
        "cohortkit compare --users 20k --periods 3 --backends bf,redis-bloom --redis {}",
        server.url()
    );
    let results = Folder::new().json(&compare);
    let filter = operation(&results, "redis-bf-0.01", "first_seen");
    assert!((20_000..80_000).contains(&filter["bytes"].as_u64().unwrap()), "{filter}");
    assert!((0.0..0.01).contains(&filter["error"]["max"].as_f64().unwrap()), "{filter}");
    assert_eq!(operation(&results, "redis-bf-0.01", "retention")["status"], "unsupported");
}
