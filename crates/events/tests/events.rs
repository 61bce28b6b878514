//! One log in many forms gives one answer, and a bad one gives an error that says where.

use std::io::{Read, Write};

use cohortkit_core::Time;
use cohortkit_events::{Options, Source};
use cohortkit_testkit::{for_all, random};
use flate2::{Compression, write::GzEncoder};
use proptest::{collection::vec, sample::select};

const LOG: &str = "user_id,note,time\nada,,2026-06-01T09:30:00Z\n17850,x,2026-06-02\n";
const NINE_THIRTY: i64 = 1_780_306_200;

type Events = Vec<(String, Time)>;

fn read_with(options: &Options, bytes: impl Read + Send) -> Result<Events, String> {
    let mut events = Vec::new();
    let summary = Source::new("log.csv", bytes).read(options, |batch| {
        events.extend(
            batch.users.iter().map(|user| user.to_string()).zip(batch.times.iter().copied()),
        );
        Ok(())
    });
    assert_eq!(summary.map_err(|error| error.to_string())?.events, events.len() as u64);
    Ok(events)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Events, String> {
    read_with(&Options::default(), bytes.as_ref())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_form_of_a_log_gives_the_same_events() {
    let expected =
        vec![("ada".into(), Time::Utc(NINE_THIRTY)), ("17850".into(), Time::Local(1_780_358_400))];
    let texts = [
        LOG.into(),
        LOG.trim_end().into(),
        LOG.replace('\n', "\r\n"),
        LOG.replace('\n', "\r"),
        LOG.replace(',', ";"),
        LOG.replace(',', "\t"),
        LOG.replace(',', "|"),
        LOG.replace(',', " , "),
        LOG.replace('\n', ",,\n"),
        LOG.replace('\n', "\n\n,,\n"),
        LOG.replace("user_id", "User ID"),
        LOG.replace("17850", "17850.0"),
        LOG.replace("17850", "1.785e+04"),
        LOG.replace("17850", "1.785E4"),
        LOG.replace("ada", "\"ada\""),
        LOG.replace(",x,", ",\"a,\"\"b\"\"\nc\","),
        LOG.replace(",x,", ",5\" nail,"),
        format!("\u{feff}{LOG}"),
        format!("Events, June\n\n{LOG}"),
        format!("{LOG}NULL,,2026-06-03\n,,2026-06-03\n"),
    ];
    let (head, tail) = LOG.as_bytes().split_at(25);
    let bytes = [
        gzip(LOG.as_bytes()),
        [gzip(head), gzip(tail)].concat(),
        format!("\u{feff}{LOG}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        LOG.bytes().map(|byte| if byte == b'x' { 0xe9 } else { byte }).collect(),
    ];
    for form in texts.map(String::into_bytes).into_iter().chain(bytes) {
        assert_eq!(read(&form).as_ref(), Ok(&expected), "{}", form.escape_ascii());
    }
}

#[test]
fn times_are_read_in_every_unambiguous_form() {
    let time = |text: &str, format: Option<&str>| {
        let options = Options { time_format: format.map(Into::into), ..Options::default() };
        read_with(&options, format!("user;time\n1;{text}").as_bytes()).map(|events| events[0].1)
    };
    let instants = [
        "2026-06-01T09:30:00.999Z",
        "2026-06-01 09:30:00 UTC",
        "2026-06-01 09:30 UTC",
        "2026-06-01T15:15:00+05:45",
        "2026-06-01 05:30:00 -0400",
        "1780306200",
        "1780306200.5",
        "1780306200999",
        "1780306200000000",
        "1780306200000000000",
    ];
    for text in instants {
        assert_eq!(time(text, None), Ok(Time::Utc(NINE_THIRTY)), "{text}");
    }
    for text in ["2026-06-01 09:30:00", "2026-06-01T09:30", "2026/6/1 9:30", "20260601T093000"] {
        assert_eq!(time(text, None), Ok(Time::Local(NINE_THIRTY)), "{text}");
    }
    assert_eq!(time("01/06/2026 09:30", Some("%d/%m/%Y %H:%M")), Ok(Time::Local(NINE_THIRTY)));
    assert_eq!(time("2026-06", Some("%Y-%m")), time("2026-06-01", None));
    for text in [
        "01/06/2026",
        "2026060109",
        "2026-02-30",
        "2026-06-01 25:00:00",
        "46174",
        "2026-06-01[Asia/Tokyo]",
    ] {
        assert!(time(text, None).unwrap_err().contains("--time-format"), "{text}");
    }
}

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
            assert!(error.starts_with(&format!("log.csv, {message}")), "{error}");
        }
    }
}

#[test]
fn an_unsettled_header_lists_the_columns_and_the_flag() {
    let error = |log: &str| read(log).unwrap_err();
    assert!(
        error("user,user_id,time\n").ends_with("name one of \"user\", \"user_id\" with --user")
    );
    assert!(error("user;when\n1;2\n").ends_with("name one of \"user\", \"when\" with --time"));
    assert!(error("").contains("empty") && error("PK\x03\x04\0\0").contains("not CSV"));
}

#[test]
fn a_cut_archive_and_an_endless_row_are_errors() {
    let archive = gzip(LOG.as_bytes());
    assert!(
        (2..archive.len())
            .all(|cut| read(&archive[..cut]).unwrap_err().starts_with("cannot read log.csv"))
    );
    let endless = LOG.as_bytes().chain(&b"bob,\""[..]).chain(std::io::repeat(b'\n'));
    let error = read_with(&Options::default(), endless).unwrap_err();
    assert!(error.contains("line 4, column 2 (note): the row is longer than 16 MiB"), "{error}");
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
            expected.push((user, Time::Utc(NINE_THIRTY + row)));
        }
        let log = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert!(read(&log) == Ok(expected));

        let line = log.replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
        let error = read(format!("{log},1,bad,\n{log}")).unwrap_err();
        assert!(error.contains(&format!("line {line}, column 3")), "{error}");
    });
}

#[test]
fn no_text_makes_the_reader_panic() {
    for_all(3000, "[1a\",;\n\r .:TZ\\-]{0,30}", |rows: String| {
        let log = format!("time,user\n2026-06-01{rows}");
        assert!(
            read(&log).map_or_else(
                |error| error.starts_with("log.csv, line "),
                |events| events.len() <= 1
            )
        );
    });
}

#[test]
fn event_names_and_segments_come_with_their_rows() {
    let log =
        "user,Country,event,time\n1, fr ,\"a,b\",2026-06-01\n,de,x,2026-06-01\n2,,c,2026-06-01\n";
    let event = cohortkit_events::Event::Usual;
    let options = Options { event, segments: vec!["country".into()], ..Options::default() };
    let mut labels = Vec::new();
    let summary = Source::new("log.csv", log.as_bytes()).read(&options, |batch| {
        labels.extend(batch.events.iter().chain(&batch.segments).flat_map(|column| column.iter()));
        Ok(())
    });
    assert_eq!(labels, ["a,b", "c", "fr", ""]);
    assert_eq!(summary.unwrap().event_column.as_deref(), Some("event"));
}
