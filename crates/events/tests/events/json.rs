use std::io::{Read, repeat};

use cohortkit_core::Time;
use cohortkit_events::{Options, Source};
use cohortkit_testkit::{for_all, random};
use proptest::collection::vec;
use serde_json::json;

use crate::{NINE_THIRTY, assert_refused, read, read_all, read_with, skipping};

const ROW: &str = r#"{"user":"ada","time":"2026-06-01"}"#;

#[test]
fn a_bad_line_is_named_and_spoils_no_other() {
    let deep = format!(r#"{{"a":{}}}"#, "[".repeat(100_000));
    let cases = [
        (r#"{"user":"bob","time":"soon"}"#, ", column time: \"soon\" is not"),
        (r#"{"user":"bob"}"#, ", column time: the time is blank"),
        (r#"{"user":[1],"time":1}"#, ", column user: [1] is not a single value"),
        (
            r#"{"user":"\ud800","time":1}"#,
            ", column user: \"\\\\ud800\" is not a valid JSON string",
        ),
        (r#"{"user":1.2345678901234568e+17}"#, ", column user: the id"),
        (r#"{"user":"bob","time":"2026-"#, ": the JSON needs a string that ends on its line"),
        (r#"{"user":"bob","#, ": the JSON stops where it needs a name"),
        (r#"{"user":bob}"#, ": the JSON needs a value, but has: bob}"),
        (r#"{"user":1 "time":1}"#, ": the JSON needs a comma"),
        ("[1]", ": the JSON needs an object"),
        (&deep, ": the JSON is nested over 128 deep"),
    ];
    for (line, message) in cases {
        for ending in ["\n", "\r\n", "\r"] {
            let log = [ROW, "", line, ROW].join(ending);
            assert_refused(read(&log), &format!("log, line 3{message}"));
            assert_eq!(skipping(&log), Ok((vec!["ada".into(); 2], 1)));
        }
    }
}

#[test]
fn a_list_that_is_cut_short_or_malformed_is_never_a_shorter_result() {
    let list = format!("[{ROW},\n{ROW}]");
    for cut in 1..list.len() {
        assert!(skipping(&list[..cut]).is_err(), "{}", &list[..cut]);
    }
    assert_refused(
        skipping(format!("[{ROW},\n{{oops}},\n{ROW}]")),
        "line 2: the JSON needs a name",
    );
    assert_refused(read(format!(r#"[{ROW},{{"user":1}}]"#)), "log, record 2, column time");
    assert_refused(read("{'user': 1}"), "line 1: the JSON needs a name in double quotes");
    assert_refused(read("[ ]"), "empty");
    assert_refused(read(format!("// June\n{list}")), "line 2: this looks like JSON");
}

#[test]
fn an_endless_record_is_refused() {
    for start in [format!("{ROW}\n{{\"a\":\""), format!("[{ROW},\n{{\"a\":\"")] {
        let outcome = read_with(&Options::default(), start.as_bytes().chain(repeat(b'a')));
        assert_refused(outcome, "line 2: the record is longer than 16 MiB");
    }
}

#[test]
fn a_named_field_may_first_appear_late_or_in_another_file() {
    let options = Options { segments: vec!["traits.plan".into()], ..Options::default() };
    let early = format!("{ROW}\n").repeat(40_000);
    let late = format!(r#"{early}{{"user":1,"time":"2026-06-01","traits":{{"plan":2}}}}"#);
    let sources = [&early, &late, &early].map(|log| Source::new("log", log.as_bytes()));
    let (events, _) = read_all(&options, sources.into()).unwrap();
    assert_eq!([&events[0].2, &events[80_000].2], [&[""], &["2"]]);
    assert_refused(read_with(&options, early.as_bytes()), "there is no column \"traits.plan\"");
}

#[test]
fn chunks_part_between_records_whatever_their_strings_hold() {
    for_all(4, vec(r#"[a"\\{}\[\],:\né ]{0,40}"#, 1..30), |notes| {
        let (mut records, mut expected) = (Vec::new(), Vec::new());
        for (row, draw) in (0..12_000).zip(random(1)) {
            let note = |shift: u64| &*notes[(draw >> shift) as usize % notes.len()];
            let (user, time) = (format!("u{}{row}", note(0)), NINE_THIRTY + row);
            records.push(json!({"a": {note(16): [note(32)]}, "user": user, "time": time}));
            expected.push((user, Time::Utc(time), vec![]));
        }
        let lines = records.iter().map(|record| format!("{record}\n")).collect();
        let pretty = serde_json::to_string_pretty(&records).unwrap();
        for log in [lines, json!(records).to_string(), pretty] {
            assert!(read(&log).as_ref() == Ok(&expected));
            let place = match log.matches('\n').count() {
                0 => "record 12001".into(),
                breaks => format!("line {}", breaks + 1),
            };
            assert_refused(read(log + r#"{"user":1}"#), &format!("{place}, column time"));
        }
    });
}
