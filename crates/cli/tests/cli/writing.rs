//! Which days a store covers, and how mistakes are taken back.

use std::fmt::Write;

use cohortkit_testkit::{RedisServer, wait_until};

use crate::{
    Folder,
    stores::{column, places},
};

/// Rows of users `u0`, `u1` and so on, at noon of a day.
fn rows(day: &str, users: usize) -> String {
    (0..users).fold(String::new(), |mut rows, user| {
        _ = writeln!(rows, "u{user},{day}T12:00:00Z");
        rows
    })
}

/// Ingests rows from standard input.
fn ingest(rows: &str, flags: &str) -> String {
    format!("printf 'user,time\n{rows}' | cohortkit ingest - {flags}")
}

/// Runs a test with the flags of a file, and then with those of a server.
fn in_both_places(test: impl Fn(&Folder, &str)) {
    let server = RedisServer::start(&[]);
    places(&server, "a").iter().for_each(|place| test(&Folder::new(), place));
}

fn users(folder: &Folder, place: &str, period: &str) -> String {
    column(folder, &format!("active {place} --period {period}"), "users")
}

#[test]
fn one_late_row_does_not_cover_the_days_that_were_missed() {
    in_both_places(|folder, place| {
        folder.ok(&ingest(&rows("2026-06-01", 50), place));
        let late = folder.run(&ingest(&(rows("2026-06-02", 1) + &rows("2026-06-06", 50)), place));
        assert!(late.err.contains("cover nothing: 1"), "{}", late.err);
        assert_eq!(users(folder, place, "day"), "50,,,,,50");
    });
}

#[test]
fn a_row_years_away_moves_neither_end() {
    for (stray, flags) in [("2035-01-01", ""), ("2019-01-01", "--covers 2026-06-02")] {
        in_both_places(|folder, place| {
            folder.ok(&ingest(&rows("2026-06-01", 50), place));
            let log = rows("2026-06-02", 40) + &format!("stray,{stray}T12:00:00Z\n");
            folder.ok(&ingest(&log, &format!("{place} {flags}")));
            assert_eq!(users(folder, place, "day"), "50,40");
            let retention = format!("retention {place} --period day");
            assert_eq!(column(folder, &retention, "users"), "50,40");
        });
    }
}

#[test]
fn a_utc_days_file_in_another_zone_keeps_its_cohorts() {
    let folder = Folder::new();
    let log = rows("2026-06-02", 50) + &rows("2026-06-02", 10).replace("T12", "T01");
    folder.ok(&ingest(&log, "--store s --tz America/New_York --covers 2026-06-02"));
    assert_eq!(column(&folder, "retention --store s --period day", "size"), "50");
}

#[test]
fn what_must_be_a_mistake_is_refused_and_stores_nothing() {
    let day = rows("2026-06-02", 30);
    let mistakes = [
        (day.clone(), "--covers 2026-06-03", "has no event in 2026-06-03"),
        (day.clone(), "--covers 2062-06-03", "2062-06-03"),
        (day, "--covers 2026-06-02..2062-06-03", "in the future"),
        (rows("2099-06-02", 30), "", "in the future"),
        (rows("1970-01-02", 30), "", "1970"),
    ];
    in_both_places(|folder, place| {
        let refuse_all = || {
            for (log, flags, cause) in &mistakes {
                folder.refuses(&ingest(log, &format!("{place} {flags}")), cause);
            }
        };
        refuse_all();
        folder.refuses(&format!("cohortkit active {place}"), "there is no store");
        folder.ok(&ingest(&rows("2026-06-01", 50), place));
        let before = folder.ok(&format!("cohortkit export {place}"));
        refuse_all();
        folder.refuses(&format!("cohortkit ingest {place} --covers 2062-06-03"), "in the future");
        assert_eq!(folder.ok(&format!("cohortkit export {place}")), before);
    });
}

#[test]
fn weeks_and_months_follow_a_day_that_is_replaced_or_erased() {
    in_both_places(|folder, place| {
        let days = [("2026-06-01", 30), ("2026-06-02", 20), ("2026-06-03", 40)];
        let log: String = days.iter().map(|&(day, users)| rows(day, users)).collect();
        folder.ok(&ingest(&(log + "bot,2026-06-02T12:00:00Z\n"), place));
        let all = || ["day", "week", "month"].map(|period| users(folder, place, period));
        assert_eq!(all(), ["30,21,40", "41", "41"]);

        let replace = format!("{place} --replace --covers 2026-06-02");
        folder.ok(&ingest(&rows("2026-06-02", 20), &replace));
        assert_eq!(all(), ["30,20,40", "40", "40"]);
        folder.ok(&format!("cohortkit erase {place} --days 2026-06-02"));
        assert_eq!(all(), ["30,,40", "", ""]);
        folder.ok(&format!("cohortkit erase {place} --days 2026-06-02..2026-06-03"));
        assert_eq!(all(), ["30", "30", "30"]);
        folder.ok(&ingest(&rows("2026-06-02", 35), place));
        assert_eq!(all(), ["30,35", "35", "35"]);
    });
}

#[test]
fn erasing_a_name_or_a_value_leaves_its_users_active() {
    let log = "user,time,event,country\na,2026-06-01,view,FR\nb,2026-06-01,ping,XX\nb,2026-06-02,ping,XX\n";
    in_both_places(|folder, place| {
        folder.ok(&format!("printf '{log}' | cohortkit ingest - {place} --segment country"));
        folder.refuses(&format!("cohortkit erase {place} --event pong"), "pong");
        folder.ok(&format!("cohortkit erase {place} --event ping --days 2026-06-02"));
        assert_eq!(column(folder, &format!("active {place} --did ping"), "users"), "1,0");
        folder.ok(&format!("cohortkit erase {place} --event ping --where country=XX"));
        for period in ["day", "week", "month"] {
            let export = folder.ok(&format!("cohortkit export {place} --period {period}"));
            assert!(export.contains("FR") && !export.contains("XX") && !export.contains("ping"));
        }
        assert_eq!(users(folder, place, "day"), "2,1");
    });
}

#[test]
fn a_log_that_has_grown_mends_its_interrupted_ingest() {
    let folder = Folder::new();
    let mut server = RedisServer::start(&["--appendonly yes"]);
    let [_, place] = places(&server, "a");
    folder
        .ok("cohortkit generate --users 60k --periods 20 >log.csv; head -90000 log.csv >part.csv");
    let mut writer = folder.spawn(&format!("cohortkit ingest part.csv {place} --backend set"));
    wait_until(|| server.run("EXISTS cohortkit:a:ids:10:{0}"));
    server.run::<()>("CLIENT PAUSE 60000 WRITE");
    writer.kill().unwrap();
    writer.wait().unwrap();
    server.restart();
    assert!(folder.run(&format!("cohortkit active {place}")).err.contains("was interrupted"));

    folder.ok(&format!("cohortkit ingest log.csv {place}"));
    assert_eq!(users(&folder, &place, "day"), users(&folder, "log.csv", "day"));
}

#[test]
fn first_seen_does_not_begin_on_a_store_that_has_lost_an_index() {
    let folder = Folder::new();
    let server = RedisServer::start(&[]);
    let [_, place] = places(&server, "a");
    folder.ok(&ingest(&(rows("2026-05-31", 30) + &rows("2026-06-01", 20)), &place));
    server.run::<()>(&format!("DEL {}", server.keys("*:index:month:*").iter().min().unwrap()));
    folder.refuses(&format!("printf 'user\\nu25\\n' | cohortkit first-seen {place}"), "evicted");
}

#[test]
fn the_commands_read_what_a_tracker_wrote_between_two_ingests() {
    use cohortkit_analytics::{Calendar, Event, Tracker};
    use cohortkit_backends::{Options, Place};
    use cohortkit_core::{Time, Unit};

    let folder = Folder::new();
    let server = RedisServer::start(&[]);
    let place = format!("--store {}", server.url());
    let track = |day: i64| {
        let Place::Redis(redis) = Place::at(&server.url(), &Options::default()).unwrap() else {
            unreachable!("the location is a URL");
        };
        let store = Box::new(redis.bitmaps().unwrap());
        let units = [Unit::Day, Unit::Week, Unit::Month];
        let mut tracker = Tracker::new(store, &Calendar::utc(Unit::Day), &units).unwrap();
        tracker.track(Event::new("u0", Time::Utc((20_604 + day) * 86_400))).unwrap();
    };
    track(1);
    assert_eq!(users(&folder, &place, "day"), "1");
    folder.ok(&ingest(&rows("2026-06-02", 20), &place));
    track(3);
    folder.ok(&ingest(&rows("2026-06-04", 30), &place));
    assert_eq!(users(&folder, &place, "day"), "1,20,1,30");
    assert_eq!(users(&folder, &place, "week"), "30");
}
