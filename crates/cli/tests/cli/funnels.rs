//! Funnels and the order of events, on logs and on stores.

use std::fs;

use serde_json::{Value, json};

use crate::Folder;

const OUT_OF_ORDER: &str = "user_id,timestamp,event
a,2026-06-01T09:00,pay
a,2026-06-01T09:30,view
b,2026-06-01T09:00,view
b,2026-06-01T09:30,pay
c,2026-06-01T09:00,pay
";

const PLATFORMS: &str = "user_id,timestamp,event,platform
a,2026-06-01,view,web
a,2026-06-02,view,ios
a,2026-06-02,pay,ios
b,2026-06-02,view,ios
";

/// One column of an answer's rows.
pub fn column(answer: &Value, name: &str) -> Value {
    answer["rows"].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

/// The users at each step of a funnel on a log.
#[track_caller]
fn users(log: &str, flags: &str) -> Value {
    column(&Folder::with("log", log).json(&format!("cohortkit funnel log {flags}")), "users")
}

#[test]
fn steps_are_in_time_order_on_every_backend() {
    for backend in ["set", "bitmap", "roaring", "theta", "sample-1"] {
        let flags = format!("--steps view,pay --backend {backend}");
        assert_eq!(users(OUT_OF_ORDER, &flags), json!([2, 1]));
    }
    assert_eq!(users(OUT_OF_ORDER, "--steps view,pay --order period"), json!([2, 2]));
}

#[test]
fn one_event_passes_one_step() {
    let log = "user_id,timestamp,event
a,2026-06-01 10:00,buy
b,2026-06-01 10:00,buy
b,2026-06-03 10:00,buy
";
    assert_eq!(users(log, "--steps buy,buy"), json!([2, 1]));
}

#[test]
fn fractions_of_a_second_decide_the_order_and_the_limit() {
    for [early, late] in [
        ["2026-06-01T09:00:00.100Z", "2026-06-01T09:00:00.9Z"],
        ["1780304400100", "1780304400900"],
        ["1780304400.1", "1780304400.9"],
    ] {
        let log = format!("user_id,timestamp,event\na,{late},view\na,{early},pay\n");
        assert_eq!(users(&log, "--steps view,pay"), json!([1, 0]));
        assert_eq!(users(&log, "--steps pay,view --within 800ms"), json!([1, 1]));
        assert_eq!(users(&log, "--steps pay,view --within 799ms"), json!([1, 0]));
    }
}

#[test]
fn a_limit_is_elapsed_time_or_periods() {
    // The clocks go forward in this night, so these are 30 minutes apart.
    let log = "user_id,timestamp,event\na,2026-03-29T01:45,view\na,2026-03-29T03:15,pay\n";
    let within =
        |limit| users(log, &format!("--steps view,pay --tz Europe/Paris --within {limit}"));
    assert_eq!(["30m", "1d", "0"].map(within), [0; 3].map(|_| json!([1, 1])));
    assert_eq!(["29m", "0 --period hour"].map(within), [0; 2].map(|_| json!([1, 0])));
    let folder = Folder::with("log", log);
    for limit in ["soon", "-1h", "1mo"] {
        folder.refuses(&format!("cohortkit funnel log --steps view --within={limit}"), "30m, 24h");
    }
}

#[test]
fn dates_and_values_are_those_of_the_first_step() {
    let log = "user_id,timestamp,event
a,2026-05-01,view
a,2026-06-02,view
a,2026-06-03,pay
b,2026-06-02,view
";
    assert_eq!(users(log, "--steps view,pay --from 2026-06-01"), json!([2, 1]));
    assert_eq!(users(log, "--steps view,pay --to 2026-06-01 --period month"), json!([1, 1]));
    assert_eq!(users(log, "--steps view,pay --from 2026-06-01 --per-cohort"), json!([1, 0]));
    assert_eq!(users(PLATFORMS, "--steps view,pay --where platform=ios"), json!([2, 1]));
    assert_eq!(users(PLATFORMS, "--steps view,pay --where platform!=web"), json!([1, 0]));
    assert_eq!(users(PLATFORMS, "--steps view,pay --by platform --within 0"), json!([2, 1, 1, 0]));
    Folder::with("log", PLATFORMS).refuses(
        "cohortkit funnel log --steps view --where platform=ios --where platform=web",
        "'platform in A,B'",
    );
}

#[test]
fn a_step_may_have_a_comma_in_its_name() {
    let log = "user_id,timestamp,event\na,2026-06-01,\"Viewed, home\"\na,2026-06-02,buy\n";
    assert_eq!(users(log, "--step 'Viewed, home' --step buy"), json!([1, 1]));
    assert_eq!(users(log, "--steps '\"Viewed, home\",buy'"), json!([1, 1]));
}

#[test]
fn a_sample_is_followed_in_time_order() {
    let mut log = String::from("user_id,timestamp,event\n");
    for user in 0..4000 {
        let paid = if user % 4 == 0 { "10:00" } else { "08:00" };
        log += &format!("{user},2026-06-01T09:00,view\n{user},2026-06-01T{paid},pay\n");
    }
    let folder = Folder::with("log", &log);
    let answer = folder.json("cohortkit funnel log --steps view,pay --backend sample-0.2");
    let figure = |name: &str| answer["rows"][1][name].as_f64().unwrap();
    assert!(figure("low") < 1000.0 && (1000.0..1300.0).contains(&figure("high")), "{answer}");
    assert!((figure("rate_low")..figure("rate_high")).contains(&0.25), "{answer}");
}

#[test]
fn a_store_gives_bounds_and_says_so_in_every_format() {
    let folder =
        Folder::with("log", &format!("{OUT_OF_ORDER}d,2026-06-01,view\nd,2026-06-02,pay\n"));
    folder.ok("cohortkit ingest log --store store");
    let command = "cohortkit funnel --store store --steps view,pay";
    let answer = folder.json(command);
    let figures = ["users", "low", "high"].map(|name| column(&answer, name));
    assert_eq!(figures, [json!([3, 3]), json!([3, 1]), json!([3, 3])]);
    assert_eq!(answer["definition"]["upper_bound"], true);
    for format in ["table", "html"] {
        let text = folder.ok(&format!("{command} --format {format}"));
        assert!(text.contains("upper bound") && text.contains("1-3"), "{text}");
    }
    assert!(folder.run(&format!("{command} --format csv")).err.contains("upper bound"));
    // Steps on consecutive days may be a moment apart, or nearly two days.
    let low = |limit| column(&folder.json(&format!("{command} --within {limit}")), "low");
    assert_eq!(["47h", "48h"].map(low), [json!([3, 0]), json!([3, 1])]);
    folder.refuses(&format!("{command} --order time"), "needs the log");
}

#[test]
fn a_plain_funnel_covers_the_periods_that_a_store_has_kept() {
    let folder = Folder::with("log", &format!("{PLATFORMS}c,2026-06-01,view,web\n"));
    folder.ok("cohortkit ingest log --store store --keep day=1");
    let answer = folder.json("cohortkit funnel --store store --steps view,pay");
    assert_eq!(column(&answer, "users"), json!([2, 1]));
    assert_eq!(answer["definition"]["kept_from"], "2026-06-02");
    assert!(answer["warnings"].to_string().contains("only first steps from 2026-06-02"));
}

#[test]
fn an_ab_test_counts_no_return_from_before_the_start() {
    let log = "user_id,timestamp,event,variant
a,2026-06-01T08:00,pay,
a,2026-06-01T20:00,exposed,control
b,2026-06-01T08:00,exposed,new
";
    let folder = Folder::with("log", log);
    let test = "cohortkit ab --by variant --return-event pay --offsets 0 --as-of 2026-06-01";
    let answer = folder.json(&format!("{test} log --start-event exposed"));
    assert_eq!([column(&answer, "size"), column(&answer, "users")], [json!([1, 1]), json!([0, 0])]);

    let assigned = "user_id,timestamp\na,2026-06-01T20:00\nb,2026-06-01T08:00\n";
    fs::write(folder.path("assigned"), assigned).unwrap();
    let answer = folder.json(&format!("{test} log --signups assigned"));
    assert_eq!(column(&answer, "users"), json!([0, 0]));

    folder.ok("cohortkit ingest log --store store --segment variant");
    let answer = folder.json(&format!("{test} --store store --start-event exposed"));
    assert!(answer["warnings"].to_string().contains("Offset 0 is an upper bound"));
    assert_eq!([column(&answer, "low"), column(&answer, "high")], [json!([0, 0]), json!([1, 0])]);
}

#[test]
fn an_ab_test_on_a_store_bounds_the_count_on_the_log() {
    // One user pays only before starting, one after starting, and one the next day.
    let log = "user_id,timestamp,event,variant
a,2026-06-01T08:00,pay,
a,2026-06-01T09:00,exposed,control
b,2026-06-01T09:00,exposed,control
b,2026-06-01T10:00,pay,
c,2026-06-01T09:00,exposed,control
c,2026-06-02T10:00,pay,
d,2026-06-01T09:00,exposed,new
";
    let folder = Folder::with("log", log);
    folder.ok("cohortkit ingest log --store store --segment variant");
    let test = "cohortkit ab --by variant --start-event exposed --as-of 2026-06-02";
    for offsets in ["--offsets 0-1", "--offsets 0 --mode on-or-after"] {
        let test = format!("{test} --return-event pay {offsets}");
        assert_eq!(column(&folder.json(&format!("{test} log")), "users"), json!([2, 0]));
        let answer = folder.json(&format!("{test} --store store"));
        assert_eq!(column(&answer, "low"), json!([1, 0]));
        assert_eq!(column(&answer, "high"), json!([3, 0]));
        assert!(folder.ok(&format!("{test} --store store")).contains(" 1-3 "));
    }
    // A start that is itself a return cannot be too early.
    let exact = folder.ok(&format!("{test} --return-event exposed --offsets 0 --store store"));
    assert!(!exact.contains("upper bound"));
}
