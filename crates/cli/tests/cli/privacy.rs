//! Passwords and ids reach only those who should have them, and data cannot command a terminal.

use std::{fs, os::unix::fs::MetadataExt};

use cohortkit_testkit::{RedisServer, wait_until};

use crate::Folder;

const LOG: &str = "user,time,plan\nada,2026-06-01,\u{1b}[31mred\n";

#[test]
fn the_environment_names_the_store_wherever_the_flag_could() {
    let folder = Folder::with("log.csv", LOG);
    let with_store = |command: &str| format!("COHORTKIT_STORE=s cohortkit {command}");
    folder.refuses(&with_store("active"), "there is no store at s");
    assert_eq!(folder.json(&with_store("active log.csv"))["rows"][0]["users"], 1);
    folder.ok(&with_store("ingest log.csv"));
    assert_eq!(folder.json(&with_store("active"))["definition"]["backend"], "roaring");
    assert!(folder.ok(&with_store("first-seen log.csv")).contains("false"));
    folder.refuses(&with_store("active --store t"), "there is no store at t");
    folder.refuses(&with_store("active --period year"), "year");
    folder.ok(&with_store("generate --users 5"));
    assert!(folder.ok(&with_store("help ingest")).contains("--covers"));
}

#[test]
fn a_password_may_come_from_the_environment_and_is_never_shown() {
    let folder = Folder::with("log.csv", LOG);
    let server = RedisServer::start(&[]);
    let url = server.url();
    server.run::<()>("CONFIG SET requirepass hunter2");
    folder.refuses(&format!("cohortkit ingest log.csv --store {url}"), "COHORTKIT_REDIS_PASSWORD");
    folder.ok(&format!("COHORTKIT_REDIS_PASSWORD=hunter2 cohortkit ingest log.csv --store {url}"));

    for command in [
        "cohortkit ingest log.csv --store 'redis//:hunter2@127.0.0.1'",
        "cohortkit ingest log.csv --store ':hunter2@127.0.0.1'",
        "cohortkit active 'redis//:hunter2@127.0.0.1'",
        "COHORTKIT_STORE='redis//:hunter2@127.0.0.1' cohortkit active",
    ] {
        let slip = folder.run(command);
        assert!(slip.code == 2 && !slip.err.contains("hunter2"), "{}", slip.err);
    }
    assert_eq!(folder.ok("ls"), "log.csv\n");

    let url = url.replace("://", "://:hunter2@");
    let mut serving = folder.spawn(&format!("cohortkit serve --listen 0 --store {url} 2>said"));
    wait_until(|| fs::read_to_string(folder.path("said")).is_ok_and(|it| it.contains("Listening")));
    let listed = folder.ok(&format!("ps -ww -o args= -p {}", serving.id()));
    serving.kill().unwrap();
    serving.wait().unwrap();
    assert!(listed.contains("redis://***@") && !listed.contains("hunter2"), "{listed}");
}

#[test]
fn an_export_is_private_when_new_and_keeps_what_it_replaces() {
    let folder = Folder::with("log.csv", LOG);
    let mode = |name: &str| fs::metadata(folder.path(name)).unwrap().mode() & 0o777;
    folder.ok("cohortkit ingest log.csv --store s && cohortkit export --store s --out new.csv");
    assert_eq!([mode("s"), mode("new.csv")], [0o600; 2]);

    folder.ok("touch old.csv && chmod 640 old.csv && ln -s old.csv link.csv");
    folder.ok("cohortkit export --store s --out link.csv && test -L link.csv");
    assert_eq!(mode("old.csv"), 0o640);
    assert_eq!(folder.read("old.csv"), folder.read("new.csv"));

    let piped = "mkfifo pipe; cat pipe & cohortkit export --store s --out pipe; wait; test -p pipe";
    assert_eq!(folder.ok(piped), folder.read("new.csv"));
    assert_eq!(folder.ok("ls -A | wc -l").trim(), "6");
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_no_control_characters_and_a_pipe_gets_the_data() {
    let folder = Folder::with("log.csv", LOG);
    folder.ok("cohortkit ingest log.csv --store s --segment plan");
    for command in
        ["active log.csv --by plan --format csv", "export --store s", "first-seen log.csv"]
    {
        assert!(folder.ok(&format!("cohortkit {command}")).contains("\u{1b}[31mred"));
        let shown = folder.ok(&format!("TERM=dumb script -qec 'cohortkit {command}' /dev/null"));
        assert!(shown.contains("\u{fffd}[31mred"), "{shown}");
    }
    assert!(!folder.run("cohortkit active $'\\e[31m.csv'").err.contains('\u{1b}'));
}
