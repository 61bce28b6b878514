use std::fs;

use cohortkit_testkit::{RedisServer, wait_until};
use serde_json::json;

use super::{DAY, Server, days_ago, events};
use crate::Folder;

fn in_each_place(check: impl Fn(&Folder, &str)) {
    let redis = RedisServer::start(&[]);
    for store in ["s.cohorts", &redis.url()] {
        check(&Folder::new(), &format!("--store {store}"));
    }
}

#[test]
fn each_question_has_the_answer_that_the_command_gives_on_the_same_events() {
    let days = Vec::from_iter((5..25).map(days_ago));
    let event = |n: usize| {
        let (user, time) = (n * n % 97, &days[n * 7 % 20]);
        let (name, variant) = (["view", "cart", "pay"][n % 3], ["a", "b"][user % 2]);
        json!({"user_id": user, "time": time, "event": name, "variant": variant})
    };
    let log = Vec::from_iter((0..300).map(event));
    in_each_place(|folder, store| {
        let server = Server::start(folder, &format!("{store} --segment variant"));
        server.get("/api/active").refuses(400, "no events yet");
        for batch in log.chunks(100) {
            assert_eq!(server.post("/api/events", json!(batch)).json()["stored"], 100);
        }
        fs::write(folder.path("log.json"), json!(log).to_string()).unwrap();
        for query in [
            "retention?period=day&offsets=1,2-4&by=variant&return-event=pay",
            "active?window=1,7&where=variant=a",
            "lifecycle?period=day",
            "funnel?steps=view,cart,pay&within=2&per-cohort&order=period",
            "funnel?step=view&step=pay&within=36h&where=variant!=a&order=period",
            "active?did=pay&did=cart&where=variant!=a",
            "ab?by=variant&control=b&offsets=1,3",
        ] {
            let flags = query.replace(['?', '&'], " --");
            let command = format!("cohortkit {flags} log.json --backend roaring");
            assert_eq!(server.get(&format!("/api/{query}")).json(), folder.json(&command));
            let csv = server.get(&format!("/api/{query}&format=csv")).ok();
            assert_eq!(csv, folder.ok(&format!("cohortkit {flags} {store} --format csv")));
        }
        let described = server.get("/api/store").json();
        assert_eq!(described["segments"], json!({"variant": ["a", "b"]}));
        assert_eq!([&described["first_day"], &described["last_day"]], [&days[19], &days[0]]);
    });
}

#[test]
fn a_bad_batch_is_refused_whole_and_the_cause_is_named() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s.cohorts --segment country");
    server.post("/api/events", events(0..3)).ok();
    for (last, cause) in [
        (r#"{"user": "x", "time": "soon"}"#.into(), "line 2"),
        (r#"{"user": "x", "#.into(), "line 2"),
        (json!({"user": "x", "time": "2150-01-01"}).to_string(), "2150-01-01"),
        (json!({"user": "x", "time": days_ago(900)}).to_string(), "before the store's first day"),
    ] {
        server.post("/api/events", events([9]) + &last).refuses(400, cause);
    }
    server.post("/api/events", "user,time\n").refuses(400, "as JSON");
    server.post("/api/events", json!({"user": "x"})).refuses(400, "time");
    assert_eq!(server.post("/api/events", "[]").json()["stored"], 0);
    assert_eq!(server.active(), 3);

    let rows = json!([{"a": {"b": 5}, "ts": *DAY}, {"a": {"b": 6}, "ts": "soon"}, {"ts": *DAY}]);
    let answer = server.post("/api/events?user=a.b&skip_bad_rows=true", rows).json();
    assert_eq!(answer, json!({"stored": 1, "anonymous": 1, "bad_rows": 1}));
    assert_eq!((server.active(), server.metric("events_total")), (4, 4));

    server.get("/api/retention?period=year").refuses(400, "year");
    server.get("/api/retention?store=other").refuses(400, r#"no parameter "store""#);
    server.get("/api/active?by=contry").refuses(400, r#"did you mean "country""#);
    server.get("/api/funnel").refuses(400, "steps");
    server.get("/api/events").refuses(405, "method");
    server.get("/api/nothing").refuses(404, "path");
}

#[test]
fn an_answer_is_cached_by_its_whole_question_and_refreshed_unasked() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s.cohorts --refresh 1000s");
    server.post("/api/events", events(0..3)).ok();
    let found = |path| server.get(path).header("cohortkit-cache").to_owned();
    let paths = ["/api/active", "/api/active?window=1&period=day", "/api/active?window=2"];
    assert_eq!(paths.map(found), ["miss", "hit", "miss"]);
    server.post("/api/events", events(3..5)).ok();
    let old = server.get("/api/active");
    assert!(old.header("age").parse::<u64>().is_ok());
    assert_eq!((old.json()["rows"][0]["users"].as_u64(), server.active()), (Some(3), 5));
    assert_eq!(server.metric("computations_total"), 3);
    drop(server);

    let server = Server::start(&folder, "--store s.cohorts --refresh 20ms --read-only");
    server.get("/api/active").ok();
    fs::write(folder.path("more.json"), events([5]).replace('}', r#","event":"pay"}"#)).unwrap();
    folder.ok("cohortkit ingest more.json --store s.cohorts");
    let before = server.metric("computations_total");
    wait_until(|| server.metric("computations_total") >= before + 2);
    let new = server.get("/api/active");
    assert_eq!(new.header("cohortkit-cache"), "hit");
    assert_eq!(new.json()["rows"][0]["users"], 6);
    server.post("/api/events", events([6])).refuses(403, "read-only");
    server.get("/api/online").refuses(400, "the server that takes the heartbeats");
}

#[test]
fn a_live_store_shows_the_days_that_nothing_covered_as_missing() {
    let folder = Folder::with("old.json", &events(0..3));
    folder.ok("cohortkit ingest old.json --store s.cohorts");
    let server = Server::start(&folder, "--store s.cohorts");
    server.post("/api/events", json!({"user": "u0", "time": days_ago(0)})).ok();
    let states = || {
        let rows = server.fresh("/api/active").json()["rows"].take();
        [0, 3].map(|day| (rows[day]["state"].clone(), rows[day]["users"].as_u64()))
    };
    assert_eq!(states(), [(json!("complete"), Some(3)), (json!("missing"), None)]);
    assert!(server.get("/api/store").ok().contains("no ingest has covered"));
    folder.ok(&format!("cohortkit ingest --store s.cohorts --covers {}..{}", *DAY, days_ago(1)));
    assert_eq!(states()[1], (json!("complete"), Some(0)));
}

#[test]
fn first_seen_answers_a_retry_alike_and_remembers_across_a_kill() {
    in_each_place(|folder, store| {
        let mark =
            |server: &Server, rows| server.post("/api/first-seen", rows).json()["is_new"].take();
        let rows = json!({"users": ["ada", 7, "7", "ada"], "event_ids": ["a", "b", "c", 4]});
        let server = Server::start(folder, store);
        // A user whose event is stored first is still new.
        server.post("/api/events", events([1])).ok();
        assert_eq!(mark(&server, json!({"users": ["u1", "u1"]})), json!([true, false]));
        assert_eq!(mark(&server, rows.clone()), json!([true, true, false, false]));
        drop(server);

        let server = Server::start(folder, store);
        assert_eq!(mark(&server, rows), json!([true, true, false, false]));
        assert_eq!(mark(&server, json!({"users": ["u1", 7, "bob"]})), json!([false, false, true]));
        for (rows, cause) in [
            (json!({"users": ["x", " "]}), "users[1] is blank"),
            (json!({"users": [1e20]}), "integer of 64 bits"),
            (json!({"users": ["x"], "event_ids": []}), "one id for each"),
            (json!({"user": "x"}), "unknown field"),
        ] {
            server.post("/api/first-seen", rows).refuses(400, cause);
        }
        assert_eq!(mark(&server, json!({"users": ["x"]})), json!([true]));
    });
}

#[test]
fn a_sketch_takes_events_and_refuses_what_it_cannot_tell() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s.cohorts --backend hll");
    server.post("/api/first-seen", json!({"users": ["ada"]})).refuses(400, "hll does not support");
    server.post("/api/events", events(0..3)).ok();
    assert_eq!(server.get("/api/active").json()["rows"][0]["users"].as_f64().unwrap().round(), 3.0);
    server.get("/api/retention").refuses(400, "cannot tell who is new");
}

#[test]
fn users_are_online_from_a_heartbeat_until_they_sign_out() {
    in_each_place(|folder, store| {
        let server = Server::start(folder, &format!("{store} --presence-timeout 600s"));
        server.post("/api/heartbeat", json!({"users": ["ada", 7, "bob"]})).ok();
        server.post("/api/sign-out", json!({"users": ["bob"]})).ok();
        let online = server.post("/api/online", json!({"users": ["7", "bob", "ada", "eve"]}));
        assert_eq!(online.json(), json!({"online": [true, false, true, false]}));
        assert_eq!(server.get("/api/online").json(), json!({"count": 2, "timeout_seconds": 600.0}));
        assert_eq!(server.metric(r#"request_seconds_count{route="/api/online"}"#), 2);
    });
}
