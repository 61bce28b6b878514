//! Filters, segment values, rows that are left out, and flags that would have no effect.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, funnels::column};

const COUNTRIES: &str = "user_id,timestamp,event,country,age
a,2026-06-01,view,FR,20
b,2026-06-01,pay,DE,30
c,2026-06-01,like,US,40
d,2026-06-01,view,\"Korea, South\",50
a,2026-06-02,pay,US,20
b,2026-06-02,like,DE,30
c,2026-06-02,view,US,40
";

/// A folder with a log, and a store of it that has one segment column.
fn stored(log: &str, segment: &str) -> Folder {
    let folder = Folder::with("log", log);
    folder.ok(&format!("cohortkit ingest log --store store --segment {segment}"));
    folder
}

/// A column of an answer, which must be the same from the log and from the store.
#[track_caller]
fn from_both(folder: &Folder, question: &str, name: &str) -> Value {
    let answer = |source| column(&folder.json(&format!("cohortkit {question} {source}")), name);
    let from_log = answer("log");
    assert_eq!(from_log, answer("--store store"), "{question}");
    from_log
}

#[test]
fn a_negated_filter_keeps_exactly_the_users_that_the_plain_one_leaves_out() {
    let folder = stored(COUNTRIES, "country");
    let active = |flags: &str| from_both(&folder, &format!("active {flags}"), "users");
    assert_eq!(active("--where country!=US"), json!([3, 1]));
    assert_eq!(active("--where country=US --window 2"), json!([1, 2]));
    assert_eq!(active("--where country!=US --window 2"), json!([3, 2]));
    assert_eq!(active("--where 'country in FR,\"Korea, South\"'"), json!([2, 0]));
    assert_eq!(active("--where 'country not in FR, DE'"), json!([2, 2]));
    assert_eq!(active("--where country=FR --where country=US"), json!([0, 0]));
    let retention = "retention --period day --where country!=US";
    assert_eq!(from_both(&folder, retention, "users"), json!([3, 2]));
}

#[test]
fn an_operator_that_is_lacking_is_an_error() {
    let folder = Folder::with("log", COUNTRIES);
    for operator in [">=", "<=", ">", "<", "<>", "~=", "~"] {
        let command = format!("cohortkit active log --where 'age{operator}30'");
        folder.refuses(&command, &format!("the operator {operator} is not supported"));
    }
    folder.refuses("cohortkit active log --where 'age like 3%'", "expected COLUMN=VALUE");
    folder.refuses("cohortkit active log --where 'country not in FR,UK'", "\"UK\"");
}

#[test]
fn only_some_events_may_count_as_activity_or_as_returns() {
    let folder = stored(COUNTRIES, "country");
    let users = |question| from_both(&folder, question, "users");
    assert_eq!(users("active --did pay"), json!([1, 1]));
    assert_eq!(users("active --did pay --did like --where country=DE"), json!([1, 1]));
    assert_eq!(users("lifecycle --period day --did pay"), json!([1, 0, 0, 0, 1, 0, 0, 1]));
    assert_eq!(
        users("retention --period day --return-event pay --return-event like"),
        json!([2, 2])
    );
}

#[test]
fn an_event_given_as_the_event_column_is_an_error_that_names_did() {
    let folder = Folder::with("log", COUNTRIES);
    folder.refuses("cohortkit active log --event pay", "no column \"pay\"");
    folder.refuses("cohortkit active log --event pay", "--did");
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let folder = stored(COUNTRIES, "country");
    for flag in ["--user id", "--time at", "--event event", "--skip-bad-rows", "--sheet one"] {
        folder.refuses(&format!("cohortkit active --store store {flag}"), "cannot be used with");
    }
    for flag in ["--namespace a", "--count server", "--timeout 1s", "--allow-gaps"] {
        folder.refuses(&format!("cohortkit active log {flag}"), "cannot be used with");
    }
    for command in ["active --count server", "active --timeout 1s", "export --timeout 1s"] {
        folder.refuses(&format!("cohortkit {command} --store store"), "is for Redis");
    }
    for command in ["ingest log", "export", "forget a", "first-seen log"] {
        folder.refuses(&format!("cohortkit {command} --store store --count server"), "--count");
    }
    for command in ["active log", "ingest log --store store"] {
        folder.refuses(&format!("cohortkit {command} --sheet one"), "no file is one");
    }
    folder.refuses("cohortkit funnel log --steps view --known log", "--per-cohort");
}

#[test]
fn the_blank_segment_has_only_the_users_with_no_value_in_the_period() {
    let log = "user_id,timestamp,event,source
a,2026-06-01T09:00,land,ads
a,2026-06-01T09:01,view,
b,2026-06-01T09:00,land,seo
b,2026-06-01T09:01,view,
c,2026-06-01T09:00,view,
a,2026-06-02T09:00,view,
";
    let folder = stored(log, "source");
    let retention = "retention --period day --by source --offsets 0";
    assert_eq!(from_both(&folder, retention, "segment"), json!(["(none)", "ads", "seo"]));
    assert_eq!(from_both(&folder, retention, "size"), json!([1, 1, 1]));
    assert_eq!(from_both(&folder, "active --where source=", "users"), json!([1, 1]));

    // A store with no difference of sets cannot take out those who also had a value.
    folder.ok("cohortkit ingest log --store sketches --segment source --backend hll");
    let answer = folder.json("cohortkit active --store sketches --by source");
    assert_eq!(answer["rows"][0]["segment"], "(none on some event)");
}

#[test]
fn spellings_of_one_value_are_one_segment() {
    let values = [
        "NULL", "\\N", "", "NA", "1", "1.0", "1.1", "1.10", "True", "true", "TRUE", "\u{e9}",
        "e\u{301}",
    ];
    let rows =
        values.iter().enumerate().map(|(user, value)| format!("{user},2026-06-01,{value}\n"));
    let folder = stored(&format!("user_id,timestamp,v\n{}", String::from_iter(rows)), "v");
    let segments = json!(["(none)", "1", "1.1", "1.10", "NA", "true", "\u{e9}"]);
    assert_eq!(from_both(&folder, "active --by v", "segment"), segments);
    assert_eq!(from_both(&folder, "active --by v", "users"), json!([3, 2, 1, 1, 1, 3, 2]));
    assert_eq!(from_both(&folder, "active --where 'v in 1.00,tRUE'", "users"), json!([5]));
}

/// An experiment in which each variant has some users, of whom four come back with another label.
fn experiment(variants: &[(&str, u32, &str)]) -> Folder {
    let mut log = String::from("user_id,timestamp,variant\n");
    for &(variant, users, on_return) in variants {
        for user in 0..users {
            log += &format!("{variant}u{user},2026-06-01,{variant}\n");
            if user < 4 {
                log += &format!("{variant}u{user},2026-06-02,{on_return}\n");
            }
        }
    }
    stored(&log, "variant")
}

#[test]
fn a_null_or_a_float_makes_no_further_variant() {
    let test = "ab --by variant --offsets 1 --as-of 2026-06-02";
    for variants in
        [[("control", 10, "NULL"), ("t", 10, "NULL")], [("0", 10, "0.0"), ("1", 10, "1.0")]]
    {
        let folder = experiment(&variants);
        assert_eq!(from_both(&folder, test, "size"), json!([10, 10]));
        assert_eq!(from_both(&folder, test, "users"), json!([4, 4]));
    }
}

#[test]
fn shares_may_leave_a_variant_out() {
    let folder = experiment(&[("a", 1000, "a"), ("b", 1000, "b"), ("qa", 2, "qa")]);
    let test = "cohortkit ab log --by variant --offsets 1";
    assert!(folder.json(test)["warnings"].to_string().contains("Sample ratio mismatch"));
    let answer = folder.json(&format!("{test} --shares a=1,b=1"));
    assert_eq!(column(&answer, "variant"), json!(["a", "b"]));
    assert_eq!(
        answer["warnings"],
        json!(["Users left out for being in qa, which has no share: 2."])
    );
}

#[test]
fn rows_with_no_user_are_stated_in_the_answer() {
    let folder = Folder::with("log", &format!("{COUNTRIES},2026-06-01,view,FR,1\n"));
    for format in ["table", "json", "html"] {
        let answer = folder.ok(&format!("cohortkit active log --format {format}"));
        assert!(answer.contains("Rows left out for having no user id: 1."), "{answer}");
    }
    assert_eq!(folder.json("cohortkit retention log")["rows_left_out"]["without_user"], 1);
}

#[test]
fn a_far_off_row_changes_no_answer_and_can_be_counted_on_request() {
    let row = |n: u32| format!("{},2026-06-{:02},view,v{}\n", n % 47, n % 30 + 1, n % 3);
    let month = format!("user_id,timestamp,event,v\n{}", String::from_iter((0..300).map(row)));
    let folder = Folder::with("month", &month);
    for (day, flag) in
        [("2026-09-15", "--as-of"), ("2031-01-01", "--as-of"), ("2024-01-01", "--from")]
    {
        let with_stray = month.replacen('\n', &format!("\n7,{day},view,v0\n"), 1);
        fs::write(folder.path("log"), with_stray).unwrap();
        for question in
            ["retention --period day --by v", "lifecycle", "funnel --steps view,view --within 0"]
        {
            let [answer, expected] =
                ["log", "month"].map(|log| folder.json(&format!("cohortkit {question} {log}")));
            assert_eq!(answer["rows"], expected["rows"]);
            assert_eq!(answer["definition"], expected["definition"]);
            assert_eq!(answer["rows_left_out"]["far_off"], 1);
        }
        let advice = format!("{flag} {day}");
        assert!(folder.run("cohortkit active log --format csv").err.contains(&advice));
        let followed = folder.json(&format!("cohortkit active log {advice}"));
        assert!(column(&followed, "period").as_array().unwrap().contains(&json!(day)));
    }
}

#[test]
fn a_breakdown_by_many_values_is_tallied_to_the_same_answer() {
    let row = |n: u32| format!("{},2026-06-{:02},c{}\n", n % 701, n * 7 % 30 + 1, n % 401);
    let log = format!("user_id,timestamp,city\n{}", String::from_iter((0..5000).map(row)));
    let folder = Folder::with("log", &log);
    let question = "cohortkit retention log --period day --offsets 0,1,7,30 --by city";
    let tallied = folder.json(question);
    assert_eq!(tallied["definition"]["backend"], "tally");
    assert_eq!(tallied["rows"], folder.json(&format!("{question} --backend roaring"))["rows"]);
}
