//! `ingest`, and the commands on what it has stored.

use std::fmt::Write;

use cohortkit_testkit::{RedisCluster, RedisServer, random};

use crate::{Folder, online_retail};

const DAYS: &str = "user,time\nada,2026-06-01\nbob,2026-06-01\nada,2026-06-02\ncy,2026-06-03\nada,2026-06-04\ndee,2026-06-04\n";

/// Two months of 300 users with ids of every kind, events and segments, in order of time.
fn log() -> String {
    let mut log = String::from("user,time,event,country,variant\n");
    for (row, number) in random(5).take(4000).enumerate() {
        let (user, hour) = (number % (30 + row as u64 / 15), row * 1400 / 4000);
        let id = [format!("{user}"), format!("u{user}"), format!("{}", user << 40)];
        let (event, country) = (
            ["view", "view", "cart", "pay"][(number >> 20) as usize % 4],
            ["FR", "{x}", ""][(user + (number >> 60) / 15) as usize % 3],
        );
        _ = writeln!(
            log,
            "{},{},{event},{country},{}",
            id[user as usize % 3],
            1_780_272_000 + hour * 3600,
            user / 3 % 2
        );
    }
    log
}

/// A file, and a namespace of a server.
pub fn places(server: &RedisServer, name: &str) -> [String; 2] {
    [format!("--store {name}.store"), format!("--store {} --namespace {name}", server.url())]
}

/// One column of a command's CSV.
pub fn column(folder: &Folder, command: &str, name: &str) -> String {
    let csv = folder.ok(&format!("cohortkit {command} --format csv"));
    let position =
        csv.lines().next().unwrap().split(',').position(|column| column == name).unwrap();
    Vec::from_iter(csv.lines().skip(1).map(|row| row.split(',').nth(position).unwrap())).join(",")
}

#[test]
fn every_question_has_one_answer_from_files_and_stores_however_they_were_loaded() {
    let (folder, server) = (Folder::with("log.csv", &log()), RedisServer::start(&[]));
    folder.ok("head -1500 log.csv >early.csv; (head -1 log.csv; tail -n +1400 log.csv) >late.csv; printf 'u1\\n3\\n' >known.txt");
    let calendar = "--tz Asia/Kolkata --week-start sunday";
    let questions = [
        "retention",
        "retention --period hour --offsets 1,24-48 --to 2026-06-03",
        "retention --period day --start-event pay --return-event view --mode on-or-after --by country",
        "retention --where country=FR --where variant=1 --as-of 2026-07-11",
        "active --window 1,7 --by variant",
        "active --period month",
        "lifecycle --from 2026-06-20",
        "funnel --steps view,cart,pay --within 3 --per-cohort --period week --order period",
        "ab --by variant --offsets 1,7",
    ];
    let answers = |source: &str| {
        questions.map(|question| {
            let known = if source.contains(".csv") && !question.starts_with("active") {
                "--known known.txt"
            } else {
                ""
            };
            folder.ok(&format!("cohortkit {question} {source} {known} --format csv"))
        })
    };
    let expected = answers(&format!("log.csv {calendar}"));
    for backend in ["set", "bitmap", "roaring"] {
        let [file, redis] = places(&server, backend);
        for place in [&file, &redis] {
            let first = format!(
                "{calendar} --backend {backend} --period hour,day,week,month --segment country --segment variant"
            );
            folder.ok(&format!("cohortkit ingest late.csv {place} {first}"));
            folder.ok(&format!("cohortkit ingest early.csv {place} --known known.txt && cohortkit ingest late.csv {place}"));
        }
        for source in [&file, &redis, &format!("{redis} --count server")] {
            answers(source).iter().zip(&expected).zip(questions).for_each(
                |((got, expected), question)| assert!(got == expected, "{question} {source}"),
            );
        }
    }
}

#[test]
#[ignore = "needs COHORTKIT_DATASETS"]
fn online_retail_has_its_published_counts_in_every_place() {
    let (folder, server, cluster) = (Folder::new(), RedisServer::start(&[]), RedisCluster::start());
    // Another test holds these to the published table.
    let expected = folder.ok(&format!("cohortkit retention {} --format csv", online_retail()));
    assert_eq!(expected.lines().count(), 92);
    for backend in ["set", "bitmap", "roaring"] {
        for place in
            places(&server, backend)
                .into_iter()
                .chain([places(&cluster.nodes[1], backend)[1].clone()])
        {
            folder.ok(&format!("cohortkit ingest {} {place} --backend {backend}", online_retail()));
            assert_eq!(
                folder.ok(&format!("cohortkit retention {place} --period month --format csv")),
                expected
            );
        }
    }
}

#[test]
fn expired_periods_are_missing_and_their_users_are_never_new_again() {
    let (folder, server) = (Folder::with("log.csv", DAYS), RedisServer::start(&[]));
    folder.ok("printf 'user,time\\nbob,2026-06-05\\neve,2026-06-05\\n' >next.csv; printf 'user,time\\neve,2026-05-31\\n' >old.csv");
    for place in places(&server, "a") {
        folder.ok(&format!(
            "cohortkit ingest log.csv {place} && cohortkit ingest next.csv {place} --keep day=2"
        ));
        assert_eq!(column(&folder, &format!("active {place}"), "users"), ",,,2,2");
        assert_eq!(
            column(&folder, &format!("active {place} --window 2"), "state"),
            "missing,missing,missing,missing,partial"
        );
        let sizes =
            || column(&folder, &format!("retention {place} --period day --offsets 0"), "size");
        assert_eq!(sizes(), ",,,1,1");
        folder.ok(&format!("cohortkit ingest old.csv {place}"));
        assert_eq!(
            (&*sizes(), &*column(&folder, &format!("active {place} --period week"), "users")),
            (",,,,1", "1,5")
        );
    }
    assert_eq!(server.keys("*:active:day:*").len(), 3);
    assert!(server.keys("*").iter().all(|key| server.run::<i64>(&format!("TTL {key}")) == -1));
}

#[test]
fn a_dropped_visit_does_not_hide_a_first_purchase() {
    let folder = Folder::with(
        "log.csv",
        "user,time,event\na,2026-06-01,view\nb,2026-06-01,pay\na,2026-06-02,pay\nb,2026-06-02,pay\n",
    );
    folder.ok("cohortkit ingest log.csv --store s --keep day=1");
    assert_eq!(
        column(&folder, "retention --store s --period day --start-event pay --offsets 0", "size"),
        ",1"
    );
}

#[test]
fn a_gap_or_a_deleted_day_is_missing_until_it_is_mended() {
    let (folder, server) = (Folder::with("log.csv", DAYS), RedisServer::start(&[]));
    let [_, place] = places(&server, "a");
    let users =
        |period: &str| column(&folder, &format!("active {place} --period {period}"), "users");
    folder.ok(&format!("head -3 log.csv | cohortkit ingest - {place}"));
    let gap = folder.run(&format!("sed 2,4d log.csv | cohortkit ingest - {place}")).err;
    assert!(gap.contains("no ingest has covered 2026-06-02..2026-06-02"), "{gap}");
    assert_eq!([users("day"), users("week")], ["2,,1,2", ""]);
    folder.ok(&format!("cohortkit ingest {place} --covers 2026-06-02"));
    assert_eq!([users("day"), users("week")], ["2,0,1,2", "4"]);

    server.keys("*:active:day:20605:*").iter().for_each(|key| server.run(&format!("DEL {key}")));
    assert!(folder.run(&format!("cohortkit ingest log.csv {place}")).err.contains("--replace"));
    assert_eq!(users("day"), ",1,1,2");
    assert!(
        folder
            .ok(&format!("cohortkit export {place}"))
            .contains("\n,2026-06-01,2026-06-01,missing,,\n")
    );
    folder
        .ok(&format!("head -3 log.csv | cohortkit ingest - {place} --covers 2026-06-01 --replace"));
    assert_eq!([users("day"), users("week")], ["2,1,1,2", "4"]);
}

#[test]
fn a_store_refuses_what_conflicts_with_it() {
    let folder = Folder::with("log.csv", DAYS);
    folder.refuses("cohortkit retention --store s", "there is no store at s");
    folder.refuses(
        "printf 'user,time\\na,2026-06-01\\nb,never\\n' | cohortkit ingest - --store s",
        "never",
    );
    assert!(!folder.path("s").exists());
    folder.ok("cohortkit ingest log.csv --store s --period day,week --tz Europe/Paris");
    let refusals = [
        ("ingest log.csv --backend set", "backend is roaring, not set"),
        ("ingest log.csv --tz UTC", "the zone Europe/Paris"),
        ("ingest log.csv --period day", "the periods day,week"),
        ("ingest --covers 2026-06-05 --segment user", "no segment columns"),
        ("ingest log.csv --keep month=1", "no months"),
        ("ingest log.csv --keep 3", "such as --keep day=3"),
        ("ingest --covers 2026-06-01 --replace", "need a log"),
        ("export --out ./s", "the store itself"),
        ("retention --backend hll", "backend is roaring"),
        ("retention --week-start sunday", "weeks that start on monday"),
        ("retention --period month", "no months"),
        ("retention --as-of 2026-06-02", "within the week 2026-W23"),
        ("retention --as-of 2026-06-09", "last day is 2026-06-04"),
        ("retention --namespace a", "is for Redis"),
    ];
    refusals.iter().for_each(|(command, cause)| {
        folder.refuses(&format!("cohortkit {command} --store s"), cause)
    });
    assert_eq!(
        column(&folder, "active --store s --as-of 2026-06-02 --tz europe/paris", "state"),
        "complete,complete"
    );
    folder.refuses("cohortkit ingest log.csv --store log.csv", "cannot open the store");
    for slip in [
        "--store redis:/:hunter2@127.0.0.1",
        "--store :hunter2@127.0.0.1:1",
        "redis://:hunter2@127.0.0.1",
        "--period redis://:hunter2@a",
    ] {
        let typo = folder.run(&format!("cohortkit active {slip}"));
        assert!(typo.code == 2 && !typo.err.contains("hunter2"), "{}", typo.err);
    }
}

#[test]
fn a_sketch_store_needs_a_signup_event_and_cannot_list_or_forget() {
    let (folder, server) = (
        Folder::with(
            "log.csv",
            "user,time,event\na,2026-06-01,join\nb,2026-06-01,join\na,2026-06-08,view\n",
        ),
        RedisServer::start(&[]),
    );
    for backend in ["hll", "theta", "bloom --capacity 1000"] {
        for place in places(&server, &backend[..3]) {
            folder.ok(&format!("cohortkit ingest log.csv {place} --backend {backend}"));
            folder.refuses(&format!("cohortkit retention {place}"), "--start-event");
            let cell =
                &folder.json(&format!("cohortkit retention {place} --start-event join"))["rows"][1];
            assert!((cell["users"].as_f64().unwrap() - 1.0).abs() < 0.1, "{cell}");
            folder.refuses(&format!("cohortkit forget a {place}"), "cannot forget a user");
            folder.refuses(&format!("cohortkit export {place}"), "cannot list its users");
        }
    }
}

#[test]
fn an_export_gives_the_same_matrix_and_a_forgotten_user_is_gone() {
    let (folder, server) = (
        Folder::with("log.csv", &(log() + "=secret@example.com,1780272000,view,FR,1\n")),
        RedisServer::start(&[]),
    );
    let matrix = |source: &str| folder.ok(&format!("cohortkit retention {source} --format csv"));
    for place in places(&server, "a") {
        folder.ok(&format!("cohortkit ingest log.csv {place} --segment country"));
        let csv = folder.ok(&format!("cohortkit export {place} --period week | tee out.csv"));
        assert!(
            csv.contains("\n\"'=secret@example.com\",2026-W23,2026-06-01,segment,country,FR\n")
        );
        folder.ok(&format!("cohortkit export {place} --out out.parquet"));
        for export in ["out.csv", "out.parquet"] {
            assert_eq!(matrix(&format!("{export} --time start")), matrix("log.csv"));
        }
        folder.ok(&format!("cohortkit forget =secret@example.com 3 {place}"));
        assert_eq!(
            matrix(&place),
            folder.ok("grep -v '^3,\\|secret' log.csv | cohortkit retention - --format csv")
        );
    }
    server.run::<()>("CONFIG SET rdbcompression no");
    server.run::<()>("SAVE");
    let (_, saved): (String, String) = server.run("CONFIG GET dir");
    for file in ["a.store".into(), format!("{saved}/dump.rdb")] {
        folder.ok(&format!("grep -q u10 {file} && ! grep -q secret@ {file}"));
    }
}

#[test]
fn an_ingest_into_a_file_is_all_or_nothing() {
    let folder = Folder::new();
    folder.ok("cohortkit generate --users 60k --periods 20 >log.csv; head -9 log.csv | cohortkit ingest - --store s");
    let users = || column(&folder, "active --store s", "users");
    let after = column(&folder, "active log.csv", "users");
    folder.refuses(
        "trap '' XFSZ; ulimit -f 1000; cohortkit ingest log.csv --store s",
        "nothing was stored",
    );
    assert_eq!(users(), "8");
    // Killed as soon as the file grows.
    folder.run("size=$(wc -c <s); cohortkit ingest log.csv --store s & while kill -0 $! && [ $(wc -c <s) -le $size ]; do :; done; kill -9 $!; wait");
    assert!(["8", &after].contains(&&*users()));
    folder.ok("cohortkit ingest log.csv --store s");
    assert_eq!(users(), after);
}

#[test]
fn an_interrupted_ingest_into_redis_says_so_and_is_mended_by_running_it_again() {
    let (folder, mut server) = (Folder::new(), RedisServer::start(&["--appendonly yes"]));
    folder.ok("cohortkit generate --users 60k --periods 20 >log.csv");
    let expected = column(&folder, "retention log.csv", "users");
    for (name, backend) in [("killed", "set"), ("restarted", "bitmap"), ("full", "roaring")] {
        let [_, place] = places(&server, name);
        let ingest = format!("cohortkit ingest log.csv {place} --backend {backend}");
        if name == "full" {
            server.run::<()>(&format!(
                "CONFIG SET maxmemory {}",
                server.info::<u64>("used_memory").unwrap() + 900_000
            ));
            folder.refuses(&ingest, "out of memory");
            server.run::<()>("CONFIG SET maxmemory 0");
        } else {
            // Writes are held from the moment that the dictionary appears.
            let mut writer = folder.spawn(&ingest);
            cohortkit_testkit::wait_until(|| {
                server.run(&format!("EXISTS cohortkit:{name}:ids:10:{{0}}"))
            });
            server.run::<()>("CLIENT PAUSE 60000 WRITE");
            if name == "killed" {
                writer.kill().unwrap();
            }
            server.restart();
            let output = writer.wait_with_output().unwrap();
            assert_eq!(
                String::from_utf8_lossy(&output.stderr).contains("running it again mends it"),
                name == "restarted"
            );
        }
        let cut_off = folder.run(&format!("cohortkit retention {place} --format csv"));
        assert!(
            cut_off.err.contains("was interrupted")
                && cut_off.out.lines().skip(1).all(|row| row.contains("missing")),
            "{}",
            cut_off.err
        );
        folder.ok(&ingest);
        assert_eq!(column(&folder, &format!("retention {place}"), "users"), expected);
    }
    assert!(server.keys("*temporary*").is_empty());
}

#[test]
fn stores_of_format_1_open_and_take_more() {
    assert_fixture_opens("stores-1.tar.gz");
}

#[test]
fn stores_of_format_2_open_and_take_more() {
    assert_fixture_opens("stores-2.tar.gz");
}

/// The fixture has its log, and stores that were made from it as the new ones are here.
fn assert_fixture_opens(name: &str) {
    let folder = Folder::new();
    folder.ok(&format!("tar xzf '{}/tests/fixtures/{name}'", env!("CARGO_MANIFEST_DIR")));
    let server = RedisServer::start(&[&format!("--dir {}", folder.path("").display())]);
    for backend in ["set", "bitmap", "roaring", "hll", "theta", "bloom"] {
        for (old, new) in
            places(&server, backend).into_iter().zip(places(&server, &format!("new-{backend}")))
        {
            folder.ok(&format!(
                "cohortkit ingest log.csv {new} --backend {backend} --segment country --keep day=3"
            ));
            let answers = |place: &str| {
                ["retention --period day --start-event join", "active --period week --by country"]
                    .map(|question| {
                        folder.ok(&format!("cohortkit {question} {place} --format csv"))
                    })
            };
            assert_eq!(answers(&old), answers(&new), "{old}");
            folder.ok(&format!("cohortkit ingest log.csv {old}"));
            assert_eq!(answers(&old), answers(&new), "{old}");
        }
    }
}

#[test]
fn a_later_ingest_adds_a_column_and_names_which_earlier_days_lack_until_they_are_loaded_again() {
    let rows = |day: &str| format!("user,time,what,plan\nada,{day},pay,pro\nbob,{day},view,free\n");
    let folder = Folder::with("1.csv", &rows("2026-06-01"));
    folder.write("2.csv", rows("2026-06-02"));
    folder.ok("cohortkit ingest 1.csv --store s");
    let notes = folder.run("cohortkit ingest 2.csv --store s --segment plan --event what").err;
    assert!(notes.contains("2026-06-01..2026-06-01 were loaded without \"plan\""), "{notes}");

    let users =
        |flags: &str| column(&folder, &format!("active --store s --window 1 {flags}"), "users");
    assert_eq!(users(""), "2,2");
    for flags in ["--where plan=pro", "--where plan!=pro", "--did pay"] {
        assert_eq!(users(flags), ",1", "{flags}");
        assert_eq!(users(&format!("{flags} --period week")), "", "{flags}");
    }
    folder.ok("cohortkit ingest 1.csv --store s");
    assert_eq!(users("--where plan=pro --did pay"), "1,1");
    assert_eq!(users("--where plan=pro --period week"), "1");
}

#[test]
fn keeping_more_than_there_is_changes_nothing() {
    let folder = Folder::with("log.csv", DAYS);
    folder.ok("cohortkit ingest log.csv --store s --keep day=35,week=53");
    for question in ["retention --period day", "lifecycle", "active --window 7"] {
        let answer =
            |source: &str| folder.ok(&format!("cohortkit {question} {source} --format csv"));
        assert_eq!(answer("--store s"), answer("log.csv"));
    }
}

#[test]
fn an_event_in_the_future_does_not_decide_what_is_kept() {
    let folder = Folder::with("log.csv", &format!("{DAYS}eve,2035-01-01\n"));
    folder.ok("cohortkit ingest log.csv --store s --period day --keep 3");
    assert_eq!(column(&folder, "active --store s", "users"), ",1,1,2");
}

#[test]
fn events_outside_what_is_covered_leave_no_wrong_figure() {
    let folder = Folder::with("log.csv", DAYS);
    let sizes = || column(&folder, "retention --store s --period day --offsets 0", "size");
    let notes =
        folder.run("cohortkit ingest log.csv --store s --covers 2026-06-02..2026-06-03").err;
    assert!(notes.contains("--covers 2026-06-01..2026-06-01"), "{notes}");
    assert_eq!(column(&folder, "active --store s", "state"), "complete,complete,partial");
    folder.ok("cohortkit ingest --store s --covers 2026-06-01");
    assert_eq!(sizes(), "2,1,1");
}

#[test]
fn signups_from_before_the_log_are_cohorts_of_a_store_too() {
    let folder = Folder::with("log.csv", DAYS);
    folder.ok("printf 'user,time,plan\\nada,2026-05-30,pro\\ncy,2026-06-03,free\\n' >signups.csv");
    folder.ok("cohortkit ingest log.csv --store s --signups signups.csv --segment plan");
    let matrix = |source: &str| {
        folder.ok(&format!("cohortkit retention {source} --period day --by plan --format csv"))
    };
    assert_eq!(matrix("--store s"), matrix("log.csv --signups signups.csv"));
    folder.refuses("cohortkit active --store s --by plan", "signups alone");
}

#[test]
fn chunks_that_lost_their_index_do_not_come_back() {
    let (folder, server) = (Folder::with("log.csv", DAYS), RedisServer::start(&[]));
    let [_, place] = places(&server, "a");
    folder.ok(&format!("cohortkit ingest log.csv {place}"));
    server.run::<()>("DEL cohortkit:a:index:day:20605:{0}");
    folder
        .ok(&format!("head -2 log.csv | cohortkit ingest - {place} --covers 2026-06-01 --replace"));
    assert_eq!(column(&folder, &format!("active {place}"), "users"), "1,1,1,2");
    server.run::<()>("DEL cohortkit:a:index:day:20608:{0}");
    folder.ok(&format!("cohortkit forget dee {place}"));
    assert!(server.keys("*:day:20608:*").is_empty());
}

#[test]
fn a_store_that_only_first_seen_has_used_can_forget_and_lends_its_backend() {
    use cohortkit_backends::{Backend, Place};
    use cohortkit_core::{Ids, Key, Store};

    let folder = Folder::with("log.csv", "user,time\nada,2026-06-01\n");
    let place = Place::File(folder.path("s"));
    let mut store = place.create(&Backend::named("bitmap").unwrap(), 0).unwrap();
    let ids = store.resolve(&Ids::from_iter(["ada", "bob"])).unwrap();
    store.test_and_add(&Key::Seen, &ids).and_then(|_| store.commit()).unwrap();
    drop(store);

    folder.refuses("cohortkit active --store s", "holds no events");
    assert_eq!(folder.ok("cohortkit forget bob --store s 2>&1"), "Memberships erased: 1\n");
    folder.refuses("cohortkit ingest log.csv --store s --backend set", "backend is bitmap");
    folder.ok("cohortkit ingest log.csv --store s");
    assert_eq!(folder.json("cohortkit active --store s")["definition"]["backend"], "bitmap");
}
