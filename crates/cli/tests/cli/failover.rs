//! Real servers that fail over, or restart from an older snapshot.

use cohortkit_testkit::{RedisCluster, RedisServer, wait_until};

use crate::{Folder, stores::column};

/// A day of June with 3,000 users, of whom 1,000 were there the day before.
fn write_day(folder: &Folder, day: usize) -> String {
    let row = |user| format!("user-{user},2026-06-{day:02}T12:00:00Z\n");
    let rows: String = (day * 2000..day * 2000 + 3000).map(row).collect();
    let name = format!("{day}.csv");
    folder.write(&name, format!("user,time\n{rows}"));
    name
}

fn ingest(folder: &Folder, day: usize, place: &str) {
    folder.ok(&format!("cohortkit ingest {} {place}", write_day(folder, day)));
}

fn wait_for(cluster: &RedisCluster) {
    let is_up = |node: &RedisServer| node.run::<String>("CLUSTER INFO").contains("state:ok");
    wait_until(|| cluster.nodes.iter().all(is_up));
}

/// Checks a store that has lost some of days 2 and 3, then mends it.
#[track_caller]
fn assert_mends(folder: &Folder, place: &str) {
    let users = || column(folder, &format!("active {place} --window 1"), "users");
    assert_eq!(users().trim_end_matches(','), "3000");
    let notes = folder.run(&format!("cohortkit active {place}")).err;
    assert!(notes.contains("lost events of 2026-06-02..2026-06-03"), "{notes}");
    assert_eq!(column(folder, &format!("active {place} --period month --window 1"), "users"), "");

    ingest(folder, 4, place);
    assert_eq!(users(), "3000,,,3000");
    [2, 3].into_iter().for_each(|day| ingest(folder, day, place));
    for question in ["retention --period day", "active --period month", "lifecycle --period day"] {
        let answer = |source| folder.ok(&format!("cohortkit {question} {source} --format csv"));
        assert_eq!(answer(place), answer("1.csv 2.csv 3.csv 4.csv"), "{question}");
    }
}

#[test]
fn any_node_may_restart_from_an_older_snapshot() {
    let folder = Folder::new();
    let mut cluster = RedisCluster::start();
    for (node, backend) in ["roaring", "set", "bitmap"].into_iter().enumerate() {
        let place = format!("--store {} --namespace {backend}", cluster.nodes[0].url());
        ingest(&folder, 1, &format!("{place} --backend {backend}"));
        cluster.nodes[node].run::<()>("SAVE");
        [2, 3].into_iter().for_each(|day| ingest(&folder, day, &place));
        cluster.nodes[node].restart();
        wait_for(&cluster);
        assert_mends(&folder, &place);
    }
}

#[test]
fn the_headers_node_may_fail_over_to_a_replica_that_lags() {
    let folder = Folder::new();
    let mut cluster = RedisCluster::start();
    // The header's key is in slot 13907, which the last node has.
    let replica = cluster.add_replica(2);
    let place = format!("--store {}", cluster.nodes[0].url());
    ingest(&folder, 1, &place);
    let keys = |node: &RedisServer| node.run::<u64>("DBSIZE");
    let offset = |node: &RedisServer| node.info::<u64>("master_repl_offset");
    let primary = &cluster.nodes[2];
    wait_until(|| keys(&replica) == keys(primary) && offset(&replica) == offset(primary));

    // With a wrong password the replica cannot reconnect, so it hears of nothing more.
    replica.run::<()>("CONFIG SET masteruser nobody masterauth wrong");
    primary.run::<()>("CLIENT KILL TYPE replica");
    [2, 3].into_iter().for_each(|day| ingest(&folder, day, &place));
    cluster.nodes[2].kill();
    replica.run::<()>("CLUSTER FAILOVER TAKEOVER");
    cluster.nodes[2] = replica;
    let promoted = format!(":{}@", cluster.nodes[2].port());
    let is_promoted = |line: &str| line.contains(&promoted) && line.ends_with("-16383");
    let knows = |node: &RedisServer| node.run::<String>("CLUSTER NODES").lines().any(is_promoted);
    wait_until(|| cluster.nodes.iter().all(knows));
    assert_mends(&folder, &place);
}
