//! The commands on `--backend sample-RATE`.

use std::fmt::Write;

use cohortkit_core::Sample;
use cohortkit_testkit::{RedisServer, random};

use crate::Folder;

const QUESTIONS: [&str; 8] = [
    "retention --period day",
    "retention --by country --start-event view --return-event pay",
    "retention --return-event refund --where country=IS",
    "active --window 1,7 --by country",
    "lifecycle --by country",
    "funnel --steps view,cart,pay --within 3 --order period",
    "funnel --steps view,refund --by country --order period",
    "ab --by variant --offsets 1,3",
];

fn is_sampled(user: &str) -> bool {
    Sample::new(0.2).unwrap().contains(user)
}

/// Three weeks of 1,000 users. The first and last rows, the event `refund` and the country `IS`
/// belong to one user who is not in the sample.
fn log() -> String {
    let outsider = (0..).map(|user| format!("x{user}")).find(|user| !is_sampled(user)).unwrap();
    let mut log = String::from("user,time,event,country,variant\n");
    writeln!(log, "{outsider},2026-06-01,view,IS,a").unwrap();
    for (row, number) in random(3).take(6000).enumerate() {
        let user = number % (100 + row as u64 * 900 / 6000);
        let id = if user.is_multiple_of(2) { user.to_string() } else { format!("u{user}") };
        let day = 2 + row * 19 / 6000;
        let event = ["view", "view", "cart", "pay"][(number >> 20) as usize % 4];
        let country = ["FR", "NZ", ""][user as usize % 3];
        let variant = ["a", "b"][user as usize / 7 % 2];
        writeln!(log, "{id},2026-06-{day:02},{event},{country},{variant}").unwrap();
    }
    writeln!(log, "{outsider},2026-06-21,refund,IS,a").unwrap();
    log
}

/// A file, and a namespace of a server.
fn places(server: &RedisServer, name: &str) -> [String; 2] {
    [format!("--store {name}.store"), format!("--store {} --namespace {name}", server.url())]
}

#[test]
fn files_and_stores_give_the_same_answers() {
    let folder = Folder::with("log.csv", &log());
    let server = RedisServer::start(&[]);
    folder.ok("head -2500 log.csv >early.csv; (head -1 log.csv; tail -n +2400 log.csv) >late.csv");
    for place in places(&server, "s") {
        let shape = "--backend sample-0.2 --segment country --segment variant";
        folder.ok(&format!("cohortkit ingest late.csv {place} {shape}"));
        folder.ok(&format!("cohortkit ingest early.csv {place}"));
        for question in QUESTIONS {
            let expected =
                folder.json(&format!("cohortkit {question} log.csv --backend sample-0.2"));
            assert_eq!(
                folder.json(&format!("cohortkit {question} {place}")),
                expected,
                "{question}"
            );
        }
    }
}

#[test]
fn signups_and_known_users_give_the_same_answers_from_files_and_stores() {
    let folder = Folder::with("log.csv", &log());
    let server = RedisServer::start(&[]);
    folder
        .ok("seq 0 2 60 >known.txt; (echo user,time; seq -f '%g,2026-05-29' 0 2 400) >signups.csv");
    let joining = "--known known.txt --signups signups.csv --backend sample-0.2";
    let question = "cohortkit retention --period day --offsets 2,3";
    let expected = folder.json(&format!("{question} log.csv {joining}"));
    // The log begins on June 1, with nobody who is sampled.
    assert_eq!(expected["rows"][0]["state"], "missing");
    assert_eq!(expected["rows"][1]["state"], "complete");
    for place in places(&server, "s") {
        folder.ok(&format!("cohortkit ingest log.csv {place} {joining}"));
        assert_eq!(folder.json(&format!("{question} {place}")), expected);
    }
}

#[test]
fn a_sample_of_everyone_agrees_with_an_exact_backend_and_is_not_called_exact() {
    let folder = Folder::with("log.csv", &log());
    for question in QUESTIONS {
        let on = |backend| format!("cohortkit {question} log.csv --backend {backend}");
        let [found, truth] =
            ["sample-1", "set"].map(|name| folder.ok(&(on(name) + " --format csv")));
        assert_eq!(found, truth, "{question}");
        let table = folder.run(&on("sample-1"));
        assert!(table.out.contains("on sample-1"), "{}", table.out);
        assert!(!(table.out + &table.err).to_lowercase().contains("exact"));
    }
}

#[test]
fn a_cohort_with_nobody_sampled_has_a_size_of_about_0_and_no_rate() {
    let folder = Folder::with("log.csv", &log());
    let answer = folder.json("cohortkit retention log.csv --period day --backend sample-0.2");
    let first = &answer["rows"][0];
    assert_eq!(first["cohort"], "2026-06-01");
    assert!(first["size"] == 0 && first["rate"].is_null() && first["high"].as_f64() > Some(1.0));
    assert_eq!(answer["definition"]["as_of"], "2026-06-21");

    let rows = answer["rows"].as_array().unwrap();
    let row = rows.iter().find(|row| row["cohort"] == "2026-06-02" && row["offset"] == 1).unwrap();
    let [low, rate, high] =
        ["rate_low", "rate", "rate_high"].map(|name| row[name].as_f64().unwrap());
    assert!(low < rate && rate < high, "{row}");
}

#[test]
fn counts_that_are_of_the_sample_say_so() {
    let folder = Folder::with("log.csv", &log());
    let test = folder.json("cohortkit ab log.csv --by variant --backend sample-0.2");
    assert!(test["warnings"][0].as_str().unwrap().contains("not scaled up"));

    let users = folder.ok("tail -n +2 log.csv | cut -d, -f1 | sort -u");
    let sampled = users.lines().filter(|user| is_sampled(user)).count();
    let notice = folder.run("cohortkit ingest log.csv --store s --backend sample-0.2").err;
    let expected = format!("the {sampled} sampled users of a log of 6,002 events");
    assert!(notice.contains(&expected), "{notice}");
}

#[test]
fn users_can_be_forgotten_but_not_exported() {
    let user = (0..).map(|user| format!("u{user}")).find(|user| is_sampled(user)).unwrap();
    let folder = Folder::with("log.csv", &format!("user,time\n{user},2026-06-01\n"));
    let server = RedisServer::start(&[]);
    for place in places(&server, "s") {
        let active =
            || folder.json(&format!("cohortkit active {place}"))["rows"][0]["users"].take();
        folder.ok(&format!("cohortkit ingest log.csv {place} --backend sample-0.2"));
        folder.refuses(&format!("cohortkit export {place}"), "there are no ids to give");
        assert_eq!(active(), 5);
        folder.ok(&format!("cohortkit forget {user} {place}"));
        assert_eq!(active(), 0);
    }
}

#[test]
fn only_a_sample_of_everyone_does_first_seen() {
    let folder = Folder::with("log.csv", "user,time\nada,2026-06-01\n");
    let server = RedisServer::start(&[]);
    folder.ok("printf 'user\\nada\\nbob\\nbob\\n' >rows.csv");
    let expected =
        folder.ok("cohortkit ingest log.csv --store e && cohortkit first-seen --store e <rows.csv");
    for place in places(&server, "all") {
        folder.ok(&format!("cohortkit ingest log.csv {place} --backend sample-1"));
        assert_eq!(folder.ok(&format!("cohortkit first-seen {place} <rows.csv")), expected);
    }
    for place in places(&server, "some") {
        folder.ok(&format!("cohortkit ingest log.csv {place} --backend sample-0.2"));
        folder.refuses(&format!("cohortkit first-seen {place} <rows.csv"), "only some users");
    }
}

/// The fixture has its log, a file and a Redis snapshot, made by the commands that this test runs.
#[test]
fn sample_stores_of_format_1_open_and_take_more() {
    let folder = Folder::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/sample-stores-1.tar.gz");
    folder.ok(&format!("tar xzf '{fixture}'"));
    let server = RedisServer::start(&[&format!("--dir {}", folder.path("").display())]);
    let answers = |place: &str| {
        ["retention --period day", "active --period week --by country"]
            .map(|question| folder.ok(&format!("cohortkit {question} {place} --format csv")))
    };
    for (old, new) in places(&server, "sample").iter().zip(places(&server, "new")) {
        let shape = "--backend sample-0.5 --segment country --keep day=3";
        folder.ok(&format!("cohortkit ingest log.csv {new} {shape}"));
        assert_eq!(answers(old), answers(&new), "{old}");
        folder.ok(&format!("cohortkit ingest log.csv {old}"));
        assert_eq!(answers(old), answers(&new), "{old}");
    }
}
