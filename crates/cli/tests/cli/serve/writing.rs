//! The server beside the other writers.

use std::{fs, time::SystemTime};

use cohortkit::{Client, Event, Time};
use cohortkit_testkit::{RedisServer, random, wait_until};
use serde_json::{Value, json};

use super::{DAY, Server, days_ago, events};
use crate::{Folder, stores::column};

/// A user, a time in seconds, an event's name and a country.
type Row = (String, i64, &'static str, &'static str);

/// Forty days that ended ten days ago, with repeats, a quiet day and ids of several kinds.
fn random_rows(seed: u64) -> Vec<Row> {
    let start = (Time::from(SystemTime::now()).seconds() / 86_400 - 50) * 86_400;
    let row = |number: u64| {
        let user = number % 150;
        let id = [format!("{user}"), format!("u{user}"), format!("{}", user << 40)];
        let time = start + ((number >> 8) % (40 * 86_400)) as i64;
        let name = ["view", "view", "cart", "pay"][(number >> 40) as usize % 4];
        let country = ["FR", "US", "", "null"][(user + (number >> 61) / 7) as usize % 4];
        (id[user as usize % 3].clone(), time, name, country)
    };
    let is_busy = |row: &Row| (row.1 - start) / 86_400 != 17;
    let mut rows = Vec::from_iter(random(seed).take(900).map(row).filter(is_busy));
    rows.extend_from_within(..50);
    rows
}

/// The rows in another order, cut into batches of any size.
fn random_batches(rows: &[Row], seed: u64) -> Vec<Vec<Row>> {
    let mut numbered = Vec::from_iter(random(seed).zip(rows.iter().cloned()));
    numbered.sort_by_key(|(number, _)| *number);
    let mean = [2, 40, 400][seed as usize % 3];
    let batches = numbered.chunk_by(|_, (next, _)| next % mean != 0);
    batches.map(|batch| batch.iter().map(|(_, row)| row.clone()).collect()).collect()
}

fn lines(rows: &[Row]) -> String {
    let line = |(user, time, event, country): &Row| {
        format!("{}\n", json!({"user": user, "time": time, "event": event, "country": country}))
    };
    rows.iter().map(line).collect()
}

#[test]
fn the_same_events_give_the_same_answers_through_every_writer() {
    let redis = RedisServer::start(&[]);
    for seed in 0..3 {
        let rows = random_rows(seed);
        let folder = Folder::with("log.jsonl", &lines(&rows));
        let on_redis = format!("{} --namespace seed-{seed}", redis.url());

        for batch in random_batches(&rows, 3 * seed + 2) {
            fs::write(folder.path("batch.jsonl"), lines(&batch)).unwrap();
            folder.ok("cohortkit ingest batch.jsonl --store ingested --segment country");
        }
        let server = Server::start(&folder, &format!("--store {on_redis} --segment country"));
        for batch in random_batches(&rows, seed + 10) {
            server.post("/api/events", lines(&batch)).ok();
        }
        let client = Client::open(folder.path("tracked")).unwrap();
        for batch in random_batches(&rows, seed + 20) {
            for (user, time, name, country) in batch {
                let event = Event::new(user, Time::Utc(time)).named(name).with("country", country);
                client.track(event).unwrap();
            }
            client.flush().wait().unwrap();
        }

        for question in [
            "retention --period day --by country",
            "retention --period week --start-event pay",
            "active --window 1,7 --did cart",
            "lifecycle --period month",
            "funnel --steps view,pay --order period --per-cohort",
        ] {
            let ask =
                |source: &str| folder.ok(&format!("cohortkit {question} {source} --format csv"));
            let expected = ask("log.jsonl");
            for store in ["ingested", &on_redis, "tracked"] {
                assert!(ask(&format!("--store {store}")) == expected, "{seed} {question} {store}");
            }
        }
    }
}

#[test]
fn a_day_on_which_the_server_ran_for_a_moment_is_partial_until_it_is_declared() {
    let folder = Folder::new();
    let today = days_ago(0);
    let server = Server::start(&folder, "--store s");
    server.post("/api/events", json!({"user": "ada", "time": today})).ok();
    drop(server);
    let state = format!("active --store s --as-of {today}");
    assert_eq!(column(&folder, &state, "state"), "partial");
    folder.ok(&format!("cohortkit ingest --store s --covers {today}"));
    assert_eq!(column(&folder, &state, "state"), "complete");
}

#[test]
fn a_backfilled_user_is_known_and_a_forgotten_one_is_new() {
    let folder = Folder::with("log.csv", &format!("user,time,event\nada,{},view\n", *DAY));
    let server = Server::start(&folder, "--store s");
    let is_new = |user: &str| server.post("/api/first-seen", json!({"users": [user]})).json();
    assert_eq!(is_new("bob")["is_new"][0], true);
    folder.ok("cohortkit ingest log.csv --store s");
    assert_eq!(is_new("ada")["is_new"][0], false);

    let forgotten = server.post("/api/forget", json!({"users": ["ada", "eve", "None"]})).json();
    assert_eq!(forgotten["found"], json!([true, false, false]));
    assert_eq!(server.active(), 0);
    folder.ok("! grep -q ada s && cohortkit forget bob --store s");
    assert_eq!(is_new("bob")["is_new"][0], true);
}

#[test]
fn a_store_of_signups_takes_no_single_events() {
    let folder = Folder::with("log.csv", &format!("user,time\nada,{}\n", *DAY));
    folder.ok("cohortkit ingest log.csv --signups log.csv --store s");
    let server = Server::start(&folder, "--store s");
    server.post("/api/events", events([1])).refuses(400, "ingest --signups");
}

#[test]
fn junk_names_count_as_other_and_can_be_erased() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s --period day");
    let event = |name: String| json!({"user": "bot", "time": *DAY, "event": name});
    server.post("/api/events", event("view".into())).ok();
    let junk = Value::from_iter((0..10_050).map(|number| event(format!("junk-{number}"))));
    assert!(server.post("/api/events", junk).json()["other"].as_u64().unwrap() > 50);

    let pay = json!({"user": "ada", "time": *DAY, "event": "pay"});
    let answer = server.post("/api/events", &pay).json();
    assert_eq!([&answer["stored"], &answer["other"]], [1, 1]);
    assert!(server.fresh("/api/store").ok().contains("(other)"));

    folder.ok("cohortkit erase --store s --event junk-0 --event junk-1 --event junk-10");
    assert_eq!(server.post("/api/events", &pay).json()["other"], Value::Null);
    assert_eq!(column(&folder, "active --store s --did pay", "users"), "1");
}

#[test]
fn events_go_to_a_backup_that_is_moved_over_the_file() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--store s");
    server.post("/api/events", events([1])).ok();
    folder.ok("cp s backup");
    server.post("/api/events", events([2])).ok();
    folder.ok("mv backup s");
    wait_until(|| server.post("/api/events", events([3, 4])).status == 200);
    drop(server);
    assert_eq!(column(&folder, "active --store s", "users"), "3");
}
