use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use cohortkit_testkit::{RedisCluster, RedisServer, wait_until};
use serde_json::json;

use super::{Response, Server, events};
use crate::Folder;

#[test]
fn every_acknowledged_event_survives_a_kill_amid_the_load() {
    let (redis, cluster) = (RedisServer::start(&[]), RedisCluster::start());
    for store in ["s.cohorts", &redis.url(), &cluster.nodes[0].url()] {
        let (folder, batches) = (Folder::new(), AtomicU64::new(0));
        let server = Server::start(&folder, &format!("--store {store}"));
        let client = || {
            let mut acknowledged = Vec::new();
            loop {
                let first = batches.fetch_add(1, Relaxed) * 20;
                match server.try_send("POST /api/events", "", events(first..first + 20)) {
                    Ok(answer) => assert_eq!(answer.status, 200, "{answer:?}"),
                    Err(_) => return acknowledged,
                }
                acknowledged.extend(first..first + 20);
            }
        };
        let acknowledged = thread::scope(|scope| {
            let clients = [(); 6].map(|()| scope.spawn(client));
            wait_until(|| batches.load(Relaxed) > 40);
            server.signal("KILL");
            clients.map(|client| client.join().unwrap()).concat()
        });
        let stored = folder.ok(&format!("cohortkit export --store {store}"));
        assert!(acknowledged.len() >= 600);
        assert!(acknowledged.iter().all(|user| stored.contains(&format!("\nu{user},"))));

        let server = Server::start(&folder, &format!("--store {store}"));
        server.post("/api/events", events(0..batches.load(Relaxed) * 20)).ok();
        assert_eq!(server.active(), batches.load(Relaxed) * 20);
    }
}

#[test]
fn it_says_when_redis_is_away_and_recovers_with_it() {
    let (folder, mut redis) = (Folder::new(), RedisServer::start(&[]));
    redis.run::<()>("ACL SETUSER app on >hunter2 ~* +@all");
    let url = redis.url().replace("//", "//app:hunter2@");
    let server = Server::start(&folder, &format!("--store {url} --timeout 500ms --refresh 50ms"));
    server.post("/api/events", events(0..3)).ok();
    assert_eq!(server.active(), 3);

    redis.run::<()>("SAVE");
    redis.kill();
    let refusal = server.post("/api/events", events(3..5));
    assert!(refusal.header("retry-after") == "1" && !refusal.body.contains("hunter2"));
    refusal.refuses(503, "redis://127.0.0.1");
    server.post("/api/heartbeat", json!({"users": [1]})).refuses(503, "redis://127.0.0.1");
    server.get("/api/lifecycle").refuses(503, "the connection failed");
    assert_eq!((server.get("/health").status, server.metric("store_up")), (503, 0));
    wait_until(|| server.get("/api/active").header("cohortkit-cache") == "stale");
    assert_eq!(server.get("/api/active").json()["rows"][0]["users"], 3);

    redis.restart();
    redis.run::<()>("ACL SETUSER app on >hunter2 ~* +@all");
    wait_until(|| server.get("/health").status == 200);
    server.post("/api/events", events(3..5)).ok();
    server.post("/api/heartbeat", json!({"users": [1]})).ok();
    assert_eq!(server.active(), 5);
    assert_eq!(server.get("/api/store").json()["notes"], json!([]));

    // This leaves a worker that keeps writing its sign of life.
    server.post("/api/first-seen", json!({"users": [1]})).ok();
    redis.run::<()>("FLUSHALL");
    wait_until(|| server.post("/api/events", events([9])).status == 200);
    assert_eq!(server.active(), 1);
    assert!(server.fresh("/api/store").ok().contains("the store vanished"));
    let log = folder.read("log");
    assert!(log.contains("has failed") && log.contains("answers again"), "{log}");
    assert!(!log.contains("hunter2"));
}

#[test]
fn a_signal_lets_the_request_in_hand_finish() {
    let (folder, body) = (Folder::new(), events(0..3));
    let mut server = Server::start(&folder, "--store s.cohorts");
    let _idle = TcpStream::connect(&server.address).unwrap();
    let headers = format!("Expect: 100-continue\r\nContent-Length: {}\r\n", body.len());
    let mut begun = server.begin("POST /api/events", &headers).unwrap();
    begun.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    server.signal("TERM");
    wait_until(|| TcpStream::connect(&server.address).is_err());
    begun.write_all(body.as_bytes()).unwrap();
    assert_eq!(Response::read(begun).unwrap().json()["stored"], 3);
    assert!(server.process.wait().unwrap().success());
    assert_eq!(folder.json("cohortkit active --store s.cohorts")["rows"][0]["users"], 3);
}

#[test]
fn a_user_can_be_forgotten_while_their_events_keep_coming() {
    let redis = RedisServer::start(&[]);
    for store in ["s.cohorts", &redis.url()] {
        let folder = Folder::new();
        let server = Server::start(&folder, &format!("--store {store}"));
        let forget = || folder.ok(&format!("cohortkit forget u0 nobody --store {store} 2>&1"));
        let mut users = 0;
        thread::scope(|scope| {
            let forgetter = scope.spawn(|| (0..5).for_each(|_| _ = forget()));
            while !forgetter.is_finished() {
                users += 1;
                server.post("/api/events", events([0, users])).ok();
            }
        });
        server.post("/api/heartbeat", json!({"users": ["u0"]})).ok();
        assert!(forget().contains("\"nobody\" was not found"));
        assert_eq!(server.active(), users);
        assert!(!folder.ok(&format!("cohortkit export --store {store}")).contains("\nu0,"));
    }
    let has_name = |key: &String| redis.run(&format!("HEXISTS {key} u0"));
    assert!(!redis.keys("*:names:{*").iter().any(has_name));
}

#[test]
fn it_reports_a_lone_server_that_goes_back_in_time_and_carries_on() {
    let folder = Folder::new();
    let mut redis = RedisServer::start(&[]);
    let server = Server::start(&folder, &format!("--store {}", redis.url()));
    let post = |users: std::ops::Range<u64>| {
        let event = |user| json!({"user": format!("u{user}"), "time": *super::DAY});
        server.post("/api/events", json!(Vec::from_iter(users.map(event)))).status == 200
    };
    assert!(post(0..100));
    redis.run::<()>("SAVE");
    assert!(post(100..500));
    redis.restart();

    wait_until(|| server.fresh("/api/store").body.contains("those days are partial"));
    assert_eq!(server.active(), 100);
    // These would get the numbers of the lost users, whom the server must not take for them.
    wait_until(|| post(500..900));
    assert!(post(100..500));
    assert_eq!(server.active(), 900);
    folder.ok(&format!("cohortkit ingest --store {} --covers {}", redis.url(), *super::DAY));
    assert!(!server.fresh("/api/store").body.contains("back in time"));
}

#[test]
fn it_recovers_from_the_death_of_the_node_in_its_url() {
    let folder = Folder::new();
    let mut cluster = RedisCluster::start();
    let replica = cluster.add_replica(0);
    let server = Server::start(&folder, &format!("--store {}", cluster.nodes[0].url()));
    server.post("/api/events", events(0..10)).ok();
    let heartbeat = || server.post("/api/heartbeat", json!({"users": Vec::from_iter(0..50)}));
    heartbeat().ok();
    let offset = |node: &RedisServer| node.info::<u64>("master_repl_offset");
    wait_until(|| offset(&replica) == offset(&cluster.nodes[0]));

    // Until every node has heard from the replica, none could say where the slots have gone.
    let port = format!(":{}@", replica.port());
    let is_linked = |line: &str| line.contains(&port) && line.contains(" connected");
    let knows = |node: &RedisServer| node.run::<String>("CLUSTER NODES").lines().any(is_linked);
    wait_until(|| cluster.nodes.iter().all(knows));
    wait_until(|| replica.run::<String>("CLUSTER INFO").contains("cluster_state:ok"));

    cluster.nodes[0].kill();
    replica.run::<()>("CLUSTER FAILOVER TAKEOVER");
    wait_until(|| server.post("/api/events", events(10..20)).status == 200);
    wait_until(|| heartbeat().status == 200);
    assert_eq!(server.active(), 20);
}
