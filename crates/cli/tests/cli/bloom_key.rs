//! `first-seen --bloom-key`. The filters are so large for their users that none is a false positive.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    process::Stdio,
};

use cohortkit_testkit::RedisServer;

use crate::{
    Folder,
    first_seen::{firsts, log, rows},
};

const LOWER: &str = "0a1b2c3d-0000-4000-8000-00000000000f";
const UPPER: &str = "0A1B2C3D-0000-4000-8000-00000000000F";

fn first_seen(server: &RedisServer, key: &str) -> String {
    let size = "--capacity 1M --error-rate 0.001%";
    format!("cohortkit first-seen --store {} --bloom-key '{key}' {size}", server.url())
}

/// The marks that a run gives to one row for each of these users.
fn marks(server: &RedisServer, key: &str, users: &[&str]) -> Vec<bool> {
    let lines: String = users.iter().map(|user| format!("1,{user}\n")).collect();
    let folder = Folder::with("log.csv", &format!("id,user\n{lines}"));
    let output = folder.ok(&format!("{} log.csv", first_seen(server, key)));
    rows(&output).map(|(_, _, is_new)| is_new).collect()
}

#[test]
#[ignore = "needs Kvrocks"]
fn a_new_key_gives_the_exact_marks_and_remembers_them() {
    let server = RedisServer::kvrocks();
    let folder = Folder::with("log.csv", &log(8000, 1));
    let exact = folder.ok("cohortkit first-seen log.csv");
    let command = format!("{} log.csv", first_seen(&server, "{a} b"));
    let run = folder.run(&command);
    assert_eq!(run.out, exact);
    assert!(run.err.contains("there was no key {a} b"), "{}", run.err);
    assert!(run.err.contains("of its capacity of 1,000,000"), "{}", run.err);

    let again = folder.run(&format!("{command} --only-new"));
    assert_eq!(again.out, "id,user,is_new\n");
    assert!(again.err.contains("exists and keeps its size"), "{}", again.err);

    let with_event_ids = format!("{} log.csv --event-id id", first_seen(&server, "rows"));
    for _ in 0..2 {
        assert_eq!(folder.ok(&with_event_ids), exact);
    }
}

#[test]
#[ignore = "needs Kvrocks"]
fn users_of_another_program_are_recognised_however_they_are_spelled() {
    let server = RedisServer::kvrocks();
    let mixed = "0a1B2c3D-0000-4000-8000-00000000000f";
    let cases = [
        (UPPER, UPPER),
        (UPPER, LOWER),
        (LOWER, UPPER),
        (LOWER, mixed),
        (mixed, mixed),
        ("17", "17.0"),
        ("17.0", "17.0"),
        ("1.2345678E7", "1.2345678E7"),
        ("ada", " ada "),
    ];
    for (number, (in_filter, in_log)) in cases.into_iter().enumerate() {
        let key = format!("theirs:{number}");
        server.run::<()>(&format!("BF.ADD {key} {in_filter}"));
        assert_eq!(marks(&server, &key, &["bo", in_log]), [true, false], "{in_filter}, {in_log}");
    }
    // A user who was found under an unusual spelling stays known under the usual one.
    assert_eq!(marks(&server, "theirs:6", &["17"]), [false]);

    server.run::<()>("BF.MADD json 18.0 José");
    let output = Folder::new().ok(&format!(
        r#"printf '%s\n' '{{"user":18.0}}' '{{"user":"Jos\u00e9"}}' '{{"user":19}}' | {} --only-new"#,
        first_seen(&server, "json")
    ));
    assert_eq!(output, "{\"user\":19,\"is_new\":true}\n");
}

#[test]
#[ignore = "needs Kvrocks"]
fn new_users_are_added_as_the_log_spells_them() {
    let server = RedisServer::kvrocks();
    assert_eq!(marks(&server, "seen", &[UPPER, "17.0", LOWER, "ada"]), [true, true, false, true]);
    let held: Vec<bool> = server.run(&format!("BF.MEXISTS seen {UPPER} {LOWER} 17.0 ada"));
    assert_eq!(held, [true, false, true, true]);
    assert_eq!(marks(&server, "seen", &[LOWER, "17"]), [false, false]);
}

#[test]
#[ignore = "needs Kvrocks"]
fn known_users_go_into_the_filter() {
    let server = RedisServer::kvrocks();
    let folder = Folder::with("known", &format!("ada\n{UPPER}\n"));
    folder.ok(&format!("echo user,x | {} --known known", first_seen(&server, "seen")));
    assert_eq!(marks(&server, "seen", &["ada", UPPER, "bo"]), [false, false, true]);
}

#[test]
#[ignore = "needs Kvrocks"]
fn workers_agree_on_one_first_row() {
    let server = RedisServer::kvrocks();
    let folder = Folder::new();
    for seed in 1..=3 {
        fs::write(folder.path(&format!("{seed}.csv")), log(8000, seed)).unwrap();
    }
    for (key, flags) in [("workers", ""), ("rows", "--event-id id")] {
        let command = first_seen(&server, key);
        let output = folder.ok(&format!(
            "seq 3 | xargs -P3 -I@ sh -c \"{command} @.csv {flags} >@.out\" && cat ?.out"
        ));
        assert_eq!(rows(&output).count(), 24_000);
        assert!(firsts(&output).values().all(|rows| rows.len() == 1), "{key}");
    }
}

/// The worker is killed while it waits to write, so it has marked rows that nobody will ever read.
#[test]
#[ignore = "needs Kvrocks"]
fn a_killed_worker_loses_no_new_user() {
    let server = RedisServer::kvrocks();
    let folder = Folder::with("log.csv", &log(40_000, 1));
    for (key, flags) in [("workers", ""), ("rows", "--event-id id")] {
        let command = format!("{} log.csv {flags}", first_seen(&server, key));
        let mut worker = folder.shell(&format!("exec {command}"));
        let mut worker = worker.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut before = [0; 1000];
        worker.stdout.as_mut().unwrap().read_exact(&mut before).unwrap();
        worker.kill().unwrap();
        worker.wait().unwrap();

        let after = folder.ok(&command);
        assert_eq!(rows(&after).count(), 40_000);
        let output = format!("{}\n{after}", str::from_utf8(&before).unwrap());
        assert!(firsts(&output).values().all(|rows| rows.len() == 1), "{key}");
    }
}

#[test]
#[ignore = "needs Kvrocks"]
fn a_filter_that_is_lost_during_a_run_is_an_error() {
    let server = RedisServer::kvrocks();
    let folder = Folder::new();
    let cases = [
        ("deleted", None, "deleted, evicted or replaced"),
        ("recreated", Some("BF.ADD recreated zed"), "deleted, evicted or replaced"),
        ("overwritten", Some("SADD overwritten zed"), "wrong type"),
    ];
    for (key, replacement, message) in cases {
        server.run::<()>(&format!("BF.MADD {key} ada bo cy"));
        // With event ids a row is committed before it is written, so the worker is then idle.
        let mut worker = folder.shell(&format!("{} --event-id id", first_seen(&server, key)));
        worker.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut worker = worker.spawn().unwrap();
        let mut input = worker.stdin.take().unwrap();
        let mut lines = BufReader::new(worker.stdout.take().unwrap()).lines();
        writeln!(input, r#"{{"id":1,"user":"dee"}}"#).unwrap();
        assert!(lines.next().unwrap().unwrap().ends_with("true}"));

        server.run::<()>(&format!("DEL {key}"));
        if let Some(command) = replacement {
            server.run::<()>(command);
        }
        writeln!(input, r#"{{"id":2,"user":"ada"}}"#).unwrap();
        drop(input);
        assert!(lines.next().is_none(), "{key}: a row was marked from the wrong filter");
        let ended = worker.wait_with_output().unwrap();
        let errors = String::from_utf8(ended.stderr).unwrap();
        assert!(ended.status.code() == Some(2) && errors.contains(message), "{key}: {errors}");
    }

    // Starting the worker again does not replace the lost filter either.
    let restart = format!("echo user,x | {}", first_seen(&server, "deleted"));
    folder.refuses(&restart, "delete the keys cohortkit:@deleted:* to start again");
    assert!(!server.run::<bool>("EXISTS deleted"));
    for key in server.keys("cohortkit:@deleted:*") {
        server.run::<()>(&format!("DEL {key}"));
    }
    assert_eq!(marks(&server, "deleted", &["ada", "dee"]), [true, true]);
}

#[test]
#[ignore = "needs Kvrocks"]
fn a_key_that_cannot_serve_is_an_error() {
    let server = RedisServer::kvrocks();
    let folder = Folder::with("log.csv", &log(400, 1));
    server.run::<()>("SADD members ada");
    let command = format!("{} log.csv", first_seen(&server, "members"));
    folder.refuses(&command, "the key members is a set, not a Bloom filter");

    server.run::<()>("BF.RESERVE small 0.01 10 NONSCALING");
    let run = folder.run(&format!("{} log.csv", first_seen(&server, "small")));
    assert!(run.code == 2 && run.err.contains("filter is full"), "{}", run.err);
}

#[test]
fn a_server_without_the_commands_and_conflicting_flags_are_refused() {
    let server = RedisServer::start(&[]);
    let folder = Folder::with("log.csv", &log(8, 1));
    let refuses = |flags: &str, message| {
        folder.refuses(&format!("cohortkit first-seen log.csv --bloom-key {flags}"), message)
    };
    let store = format!("--store {}", server.url());
    refuses(&format!("seen {store}"), "the server has no BF.* commands");
    refuses(&format!("seen {store} --backend bloom"), "cannot be used with");
    refuses(&format!("seen {store} --namespace shop"), "cannot be used with");
    refuses(&format!("seen {store} --capacity 0"), "at least 1");
    refuses(&format!("'' {store}"), "blank");
    refuses("seen", "--store");
    refuses("seen --store file", "--bloom-key needs a server");
    assert!(!folder.path("file").exists());
    assert_eq!(server.keys("*"), [""; 0]);
}
