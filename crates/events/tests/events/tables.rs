//! Delimited text that is malformed, or hard to cut.

use std::io::Read;

use cohortkit_core::Time;
use cohortkit_events::{Options, Source};
use cohortkit_testkit::{for_all, random};
use proptest::{collection::vec, sample::select};

use crate::{NINE_THIRTY, assert_refused, columns, read, read_with, skipping};

const LOG: &str = "user_id,note,time\nada,,2026-06-01T09:30:00Z\n17850,x,2026-06-02\n";

#[test]
fn bad_input_names_the_file_line_and_column() {
    let cases = [
        ("bob,,soon", "line 4, column 3 (time): \"soon\" is not"),
        ("bob,,", "line 4, column 3 (time): the time is blank"),
        ("bob,,0001-01-01", "line 4, column 3 (time): the time \"0001-01-01\" is outside"),
        ("bob,\"a\nb\",2026-06-01\nbob,,\x1b[2J", "line 6, column 3 (time): \"\\u{1b}[2J\""),
        (
            "1.23457E+15,,2026-06-01",
            "line 4, column 1 (user_id): the id \"1.23457E+15\" has been rounded",
        ),
        ("1.2345678901234568E17,,2026-06-01", "line 4, column 1 (user_id): the id"),
        ("bob,2026-06-01", "line 4, column 3 (time): the row has 2 fields"),
        ("bob,a,b,2026-06-01", "line 4, column 4: the row has 4 fields"),
        (
            "bob,\"oops,2026-06-01\ncy,,2026-06-01",
            "line 4, column 2 (note): this field's opening quote",
        ),
        (
            "bob,\"oops,2026-06-01\ncy,\"fine\",2026-06-01",
            "line 4, column 2 (note): this field opens",
        ),
    ];
    for (rows, message) in cases {
        for ending in ["\n", "\r\n", "\r"] {
            let error = read(format!("{LOG}{rows}\n").replace('\n', ending)).unwrap_err();
            assert!(error.starts_with(&format!("log, {message}")), "{error}");
        }
    }
}

#[test]
fn bad_rows_can_be_skipped_but_a_quote_that_may_swallow_others_cannot() {
    let bad =
        "a,,soon\nb,2026-06-01\nc,,,2026-06-01\n1.2E+15,,2026-06-01\nd,\"5\" nail,2026-06-01\n";
    let users = ["ada", "17850", "cy"].map(String::from).into();
    assert_eq!(skipping(format!("{LOG}{bad}cy,,2026-06-01")), Ok((users, 5)));
    assert_refused(read(format!("{LOG}{bad}")), "add --skip-bad-rows");
    assert_refused(skipping(format!("{LOG}a,\"b,2026-06-01\n{LOG}")), "never closed");
    assert_refused(skipping(format!("{LOG}a,\"b,2026-06-01\nc,\"d\",2026-06-01")), "text after");
}

#[test]
fn an_unsettled_header_lists_the_columns_and_the_flag() {
    assert_refused(read("user,user_id,time\n"), "name one of \"user\", \"user_id\" with --user");
    assert_refused(read("user;when\n1;2\n"), "name one of \"user\", \"when\" with --time");
    assert_refused(read("user id,customer,event time\n"), "several columns could be the user");
    assert_refused(read("ada,2026-06-01\n"), "by number, such as --user 1 --time 2");
    assert_refused(read_with(&columns("1", "2"), &b"ada,2026-13-01\n"[..]), "line 1, column 2: ");
    assert_refused(read(" \n"), "empty");
    assert_refused(read("\x7fELF\0\0"), "not CSV");
    assert_refused(read("PK\x03\x04\0\0"), "not a whole zip");
    assert_refused(read("BZh91AY"), "unpack it");
}

#[test]
fn a_segment_must_be_there_and_be_utf8() {
    let by = |name: &str| Options { segments: vec![name.into()], ..Options::default() };
    assert_refused(read_with(&by("plan"), LOG.as_bytes()), "there is no column \"plan\"");
    let latin = LOG.as_bytes().chain(&b"bob,caf\xe9,2026-06-01"[..]);
    assert_refused(
        read_with(&by("note"), latin),
        "line 4, column 2 (note): \"caf\u{fffd}\" is not UTF-8",
    );
}

#[test]
fn a_list_of_users_needs_no_times_and_no_header() {
    for list in
        ["ada\n17850\n", "name,user\nA,ada\nB,17850\n", LOG, r#"[{"uid":"ada"},{"uid":17850}]"#]
    {
        let (options, mut users) = (Options { only_users: true, ..Options::default() }, Vec::new());
        let read = Source::new("list", list.as_bytes()).read(&options, |batch| {
            users.extend(batch.users.iter().map(|user| user.to_string()));
            Ok(())
        });
        assert_eq!((read.unwrap().events, users), (2, vec!["ada".into(), "17850".into()]));
    }
}

#[test]
fn a_file_can_be_asked_for_its_columns_but_a_stream_cannot() {
    let by = |name: &str| Options { segments: vec![name.into()], ..Options::default() };
    for log in [LOG, "user,note,time", r#"[{"user":1,"time":"soon","note":1}]"#] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, log).unwrap();
        let has = |name| Source::open(file.path()).unwrap().has_columns(&by(name));
        assert_eq!([has("note"), has("plan")], [Some(true), Some(false)]);
    }
    assert_eq!(Source::new("log", LOG.as_bytes()).has_columns(&by("note")), None);
}

#[test]
fn an_endless_row_is_refused() {
    let endless = LOG.as_bytes().chain(&b"bob,\""[..]).chain(std::io::repeat(b'\n'));
    let outcome = read_with(&Options::default(), endless);
    assert_refused(outcome, "line 4, column 2 (note): the record is longer than 16 MiB");
}

#[test]
fn chunks_part_between_records_whatever_their_fields_hold() {
    let notes = vec("[a\",\n\r ]{0,40}", 1..30);
    let styles = select(vec![csv::QuoteStyle::Necessary, csv::QuoteStyle::Always]);
    for_all(12, (notes, styles), |(notes, style)| {
        let mut writer = csv::WriterBuilder::new()
            .quote_style(style)
            .terminator(csv::Terminator::CRLF)
            .from_writer(Vec::new());
        writer.write_record(["before", "user", "time", "after"]).unwrap();
        let mut expected = Vec::new();
        for (row, draw) in (0..40_000).zip(random(1)) {
            let (user, note) =
                (format!("u\"{row}"), |shift: u64| &*notes[(draw >> shift) as usize % notes.len()]);
            writer
                .write_record([note(0), &user, &(NINE_THIRTY + row).to_string(), note(32)])
                .unwrap();
            expected.push((user, Time::Utc(NINE_THIRTY + row), vec![]));
        }
        let log = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert!(read(&log) == Ok(expected));

        let line = log.replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
        let error = read(format!("{log},1,bad,\n{log}")).unwrap_err();
        assert!(error.contains(&format!("line {line}, column 3")), "{error}");
    });
}

#[test]
fn an_unusual_row_among_plain_ones_reads_as_it_would_alone() {
    let plain = |row: usize| format!("u{row},2026-06-01T09:30:00Z,é{}", row % 7);
    let unusual = [
        "\"a,b\",2026-06-01T09:30:00Z,x",
        "a,2026-06-01T11:30:00+02:00,x",
        "a,2026-06-01T09:30:00Z,x,",
        "NULL,2026-06-01T09:30:00Z,x",
        "user,time,note",
        "",
        "a,2026-06-01T09:30:00Z,x\ra,2026-06-01T09:30:00Z,y",
    ];
    let options = Options { segments: vec!["note".into()], ..Options::default() };
    for (line_break, before) in [("\n", 3), ("\n", 700), ("\r\n", 512)] {
        let table = |rows: &[String]| {
            let lines = ["user,time,note"].into_iter().chain(rows.iter().map(String::as_str));
            String::from_iter(lines.flat_map(|line| [line, line_break]))
        };
        let events = |rows: &[String]| read_with(&options, table(rows).as_bytes());
        let first = Vec::from_iter((0..before).map(plain));
        let event =
            |row| (format!("u{row}"), Time::Utc(NINE_THIRTY), vec![format!("é{}", row % 7)]);
        let expected = Vec::from_iter((0..before).map(event));
        assert_eq!(events(&first).unwrap(), expected);

        for row in unusual {
            let rest = [row.to_owned(), plain(0)];
            let found = events(&[&first[..], &rest].concat()).unwrap();
            assert_eq!(found, [expected.clone(), events(&rest).unwrap()].concat(), "{row:?}");
        }
        // Together these two have as many fields as two rows should.
        let shifted = ["a,2026-06-01".to_owned(), "x,b,2026-06-01,y".to_owned()];
        assert_refused(events(&[&first[..], &shifted].concat()), &format!("line {}", before + 2));
    }
}

#[test]
fn no_text_makes_the_reader_panic() {
    for_all(3000, "[1a\",;\n\r .:TZ\\-]{0,30}", |rows: String| {
        let log = format!("time,user\n2026-06-01{rows}");
        assert!(
            read(&log)
                .map_or_else(|error| error.starts_with("log, line "), |events| events.len() <= 1)
        );
    });
}
