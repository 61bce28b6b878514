//! `copy` and `check`, and the permissions that each command needs.

use cohortkit_testkit::{RedisCluster, RedisServer};

use crate::Folder;

const SHAPE: &str = "--segment plan --keep day=6";
const QUESTIONS: [&str; 3] = [
    "retention --period day --start-event join",
    "active --period week --by plan",
    "active --period day --window 1,3",
];

/// Ten days of users with ids of both kinds.
fn folder() -> Folder {
    let mut log = String::from("row,user,time,event,plan\n");
    for day in 1..=10 {
        for user in day * 50..day * 50 + 200 {
            let id = if user % 3 == 0 { format!("u{user}") } else { user.to_string() };
            let event = if user >= day * 50 + 150 { "join" } else { "visit" };
            log += &format!("{day}-{user},{id},2026-06-{day:02},{event},p{}\n", user % 4);
        }
    }
    Folder::with("log.csv", &log)
}

fn answers(folder: &Folder, place: &str) -> [String; 3] {
    QUESTIONS.map(|question| folder.ok(&format!("cohortkit {question} {place} --format csv")))
}

#[test]
fn a_store_goes_round_every_place_with_its_answers_and_its_first_seen_marks() {
    let folder = folder();
    let server = RedisServer::start(&[]);
    let cluster = RedisCluster::start();
    let mark = |store: &str| {
        folder.ok(&format!("cohortkit first-seen log.csv --event-id row --store {store}"))
    };
    let marks = mark("first");
    folder.ok(&format!("cohortkit ingest log.csv --store first {SHAPE}"));
    let expected = answers(&folder, "--store first");
    let exported = |store: &str| folder.ok(&format!("cohortkit export --store {store} | sort"));

    let places = ["first".into(), server.url(), cluster.nodes[1].url(), "last".into()];
    for ([from, to], backend) in places.array_windows().zip(["set", "bitmap", "roaring"]) {
        folder.ok(&format!("cohortkit copy --store {from} --to {to} --backend {backend}"));
        assert_eq!(answers(&folder, &format!("--store {to}")), expected, "{to}");
        assert_eq!(exported(to), exported("first"));
        assert_eq!(mark(to), marks, "{to}");
        assert!(folder.ok(&format!("cohortkit check --store {to}")).contains("is sound"));
    }
    folder.refuses("cohortkit copy --store first --to last", "holds a store already");
}

#[test]
fn a_copy_to_a_sketch_or_a_sample_is_what_an_ingest_would_have_made() {
    let folder = folder();
    let server = RedisServer::start(&[]);
    folder.ok(&format!("cohortkit ingest log.csv --store exact {SHAPE}"));
    for backend in ["theta", "hll-p12", "sample-0.3"] {
        folder
            .ok(&format!("cohortkit ingest log.csv --store {backend} --backend {backend} {SHAPE}"));
        let expected = answers(&folder, &format!("--store {backend}"));
        folder.ok(&format!("cohortkit copy --store exact --to new-{backend} --backend {backend}"));
        assert_eq!(answers(&folder, &format!("--store new-{backend}")), expected, "{backend}");

        let url = server.url();
        folder.ok(&format!("cohortkit copy --store {backend} --to {url} --to-namespace {backend}"));
        assert_eq!(answers(&folder, &format!("--store {url} --namespace {backend}")), expected);
        let to_exact = format!("cohortkit copy --store {backend} --to {url} --backend roaring");
        folder.refuses(&to_exact, "no ids to give");
        assert_eq!(server.keys("cohortkit:default:*"), [""; 0]);
    }
}

#[test]
fn check_finds_a_lost_key_and_its_advice_mends_it() {
    let folder = folder();
    let server = RedisServer::start(&[]);
    let store = format!("--store {}", server.url());
    folder.ok(&format!("cohortkit ingest log.csv {store}"));
    server.run::<()>(&format!("DEL {}", server.keys("*:event:join:day:20607:*")[0]));

    let found = folder.run(&format!("cohortkit check {store}"));
    assert_eq!(found.code, 1);
    assert!(found.out.starts_with("the day 2026-06-03 has lost data"), "{}", found.out);
    folder.refuses(&format!("cohortkit copy {store} --to backup"), "cohortkit check");
    assert_eq!(folder.ok("ls"), "log.csv\n");

    let advice = found.out.split('`').nth(1).unwrap();
    folder.ok(&format!("cohortkit {advice} log.csv {store} && cohortkit check {store}"));
}

/// The rules of `docs/redis.md`, by the first words of their row.
fn documented_rules(row: &str) -> String {
    let page = include_str!("../../../../docs/redis.md");
    let row = page.lines().find(|line| line.starts_with(&format!("| {row}"))).unwrap();
    row.split('`').nth(1).unwrap().replace("\\|", "|").replace("NAMESPACE", "default")
}

#[test]
fn the_documented_permissions_are_enough_for_each_command() {
    let folder = folder();
    let server = RedisServer::start(&[]);
    let cluster = RedisCluster::start();
    for (nodes, database) in [(std::slice::from_ref(&server), "/3"), (&cluster.nodes[..], "")] {
        for (user, row) in [("reader", "To read"), ("writer", "To write"), ("judge", "To compare")]
        {
            let rules = documented_rules(row);
            nodes.iter().for_each(|it| it.run(&format!("ACL SETUSER {user} on >word {rules}")));
        }
        let url = |user| nodes[0].url().replace("//", &format!("//{user}:word@")) + database;
        for command in [
            &format!("ingest log.csv {SHAPE}"),
            "first-seen log.csv",
            "first-seen log.csv --event-id row",
            "forget u51 52",
            "erase --event join",
        ] {
            folder.ok(&format!("cohortkit {command} --store {}", url("writer")));
        }
        for command in ["retention", "active --by plan", "export", "check", "copy --to backup"] {
            folder.ok(&format!("cohortkit {command} --store {} && rm -f backup", url("reader")));
        }
        folder.ok(&format!(
            "cohortkit compare log.csv --backends redis-bitmap --redis {}",
            url("judge")
        ));
    }
}

#[test]
fn a_user_who_may_not_list_a_clusters_nodes_is_told_what_to_allow() {
    let cluster = RedisCluster::start();
    cluster.nodes.iter().for_each(|node| node.run("ACL SETUSER reader on >word ~* +@read"));
    let url = cluster.nodes[0].url().replace("//", "//reader:word@");
    let command = format!("cohortkit active --from-redis {url} --active-keys 'dau:{{period}}'");
    Folder::new().refuses(&command, "+cluster|slots");
}
