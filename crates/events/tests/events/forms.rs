//! One log, written in every form, gives one answer.

use cohortkit_core::Time;
use cohortkit_events::{Event, Options, Source};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{NINE_THIRTY, assert_refused, columns, fixture, gzip, read, read_all, read_with, zstd};

const UUID: &str = "0a1b2c3d-0000-4000-8000-00000000000f";

/// The user, the time, the event and the country. `fixtures/make.py` has the same rows.
const ROWS: [(&str, i64, &str, &str); 5] = [
    ("ada", NINE_THIRTY, "view", "España"),
    ("17850", 1_781_384_700, "pay", ""),
    ("", 1_780_444_800, "view", "de"),
    (UUID, 1_780_358_400, "view", "de"),
    ("18446744073709551615", 1_780_574_400, "view", "de"),
];

fn written(seconds: i64, format: &str) -> String {
    Timestamp::from_second(seconds).unwrap().strftime(format).to_string()
}

fn csv_with(time: impl Fn(i64) -> String) -> String {
    let row = |(user, at, event, country)| format!("{user},x,{},{event},{country}\n", time(at));
    "user_id,note,time,event,country\n".to_owned() + &ROWS.map(row).concat()
}

fn csv() -> String {
    csv_with(|time| written(time, "%FT%TZ"))
}

/// Ids are numbers where they can be, and what is blank is null.
fn records(record: impl Fn(Value, i64, &str, Value) -> Value) -> Vec<Value> {
    let text = |text: &str| if text.is_empty() { Value::Null } else { json!(text) };
    let id = |user: &str| user.parse().map_or(text(user), |id: u64| json!(id));
    ROWS.map(|(user, time, event, country)| record(id(user), time, event, text(country))).into()
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// Reads the form both as a stream and as a file.
#[track_caller]
fn check_with(options: Options, form: impl AsRef<[u8]>) {
    let (form, file) = (form.as_ref(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, form).unwrap();
    let expected = ROWS.iter().filter(|row| !row.0.is_empty());
    let expected = expected.map(|&(user, time, event, country)| {
        (user.into(), time, vec![event.into(), country.into()])
    });
    let expected: Vec<(String, i64, Vec<String>)> = expected.collect();
    for source in [Source::new("log", form), Source::open(file.path()).unwrap()] {
        let outcome = read_all(&options, vec![source]).map(|(events, summary)| {
            let events =
                events.into_iter().map(|(user, time, labels)| (user, time.seconds(), labels));
            (Vec::from_iter(events), summary.anonymous)
        });
        assert_eq!(outcome, Ok((expected.clone(), 1)), "{}", form.escape_ascii());
    }
}

fn by(country: &str) -> Options {
    Options { event: Event::Usual, segments: vec![country.into()], ..Options::default() }
}

#[track_caller]
fn check(form: impl AsRef<[u8]>) {
    check_with(by("country"), form);
}

#[test]
fn as_tables() {
    let log = csv();
    let (header, rows) = log.split_at(log.find("ada").unwrap());
    let filled =
        csv_with(|time| written(time, "%F %T")).replace(",\n", ",\"\"\n").replace("\n,", "\nNA,");
    let forms = [
        log.clone(),
        log.trim_end().into(),
        log.replace('\n', "\r\n"),
        log.replace('\n', "\r"),
        log.replace(',', ";"),
        log.replace(',', "\t"),
        log.replace(',', "|"),
        log.replace(',', " , "),
        log.replace('\n', ",,\n"),
        log.replace('\n', "\n\n,,\n"),
        log.replace("user_id", "User ID").replace("country", " COUNTRY "),
        log.replace("17850", "17850.0"),
        log.replace("17850", "1.785e+04"),
        log.replace("17850", "1.785E4"),
        log.replace(UUID, &UUID.to_uppercase()),
        log.replace("ada", "\"ada\""),
        log.replace("\n,", "\nNULL,"),
        log.replace(",x,", ",\"a,\"\"b\"\"\nc\","),
        log.replace(",x,", ",5\" nail,"),
        log.replace("\n17850", &format!("\n\u{feff}{header}17850")),
        format!("\u{feff}{log}"),
        format!("sep=,\n\"June\" events, by user and date\n\n{log}"),
        format!("{header}-----,-----\n{rows}\x1a"),
        filled.replace(',', " "),
        filled.replace(",x,", ",\"a  b\",").replace(',', "   ").replace('\n', " \r\n "),
        filled
            .replace("user_id,note,time", "User ID,note,Event Time")
            .replace(",x,", ",a b,")
            .replace(',', "  "),
    ];
    forms.iter().for_each(check);
    check(format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    check(format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    check(Vec::from_iter(log.bytes().map(|byte| if byte == b'x' { 0xe9 } else { byte })));

    let numbered = Options {
        event: Event::Column("4".into()),
        segments: vec!["5".into()],
        ..columns("1", "3")
    };
    let spaced = filled.split_once('\n').unwrap().1.replace(',', " ");
    for form in [rows, &log, &rows.replace(',', "\t").replace('x', "a,b,c,d,e,f"), &spaced] {
        check_with(numbered.clone(), form);
    }
}

#[test]
fn with_times_in_any_style() {
    let formats = [
        "%F %T",
        "%F %T.250 UTC",
        "%FT%R+00:00",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
        "%s",
        "%s.5",
        "%s000",
        "%s000000",
        "%s000000000",
        "%Y/%m/%d %R",
        "%d/%m/%Y %R",
        "%-m/%-d/%Y %-I:%M:%S %p",
        "%-m/%-d/%y %-H:%M",
        "%d.%m.%Y, %T",
        "%d-%b-%y %R",
        "%B %-d, %Y at %-I:%M%P",
        "%a, %d %b %Y %T GMT",
        "%a %b %e %T UTC %Y",
        "%d/%b/%Y:%T %z",
    ];
    for format in formats {
        check(csv_with(|time| format!("\"{}\"", written(time, format))));
    }
    check(csv_with(|time| format!("{:.6}", time as f64 / 86_400.0 + 25_569.0)));
}

#[test]
fn as_json() {
    let flat = records(
        |user, time, event, country| json!({"user": user, "time": time, "event": event, "country": country, "rest": [{"user": "\\\"}"}, {}, [], -1.5e30]}),
    );
    let pretty = |value: &Value| serde_json::to_string_pretty(value).unwrap();
    let forms = [
        lines(&flat),
        lines(&flat).trim_end().replace('\n', "\r\n\r\n"),
        lines(&flat).replace('\n', ""),
        lines(&flat).replace("\"country\":null,", "").replace("null", "NaN"),
        lines(&flat).replace('ñ', "\\u00f1").replace("\"time", "\"t\\u0069me"),
        format!("\u{feff}{}", json!(flat)),
        format!("[\n{}\n]\n", lines(&flat).trim_end().replace('\n', ",\n")),
        pretty(&json!(flat)),
        flat.iter().map(pretty).collect(),
    ];
    forms.iter().for_each(check);

    let nested = records(
        |user, time, event, country| json!({"who": {"id": user}, "a.b": {"Time": time}, "event": event, "geo": {"country": country}}),
    );
    check_with(Options { user: Some("who.id".into()), ..by("geo.country") }, lines(&nested));
}

#[test]
fn as_the_exports_of_analytics_products() {
    let iso = |time| written(time, "%FT%T.000Z");
    let mixpanel = records(
        |user, time, event, country| json!({"event": event, "country": country, "properties": {"time": time, "distinct_id": user, "$user_id": 1, "$insert_id": "a", "timestamp": 0}}),
    );
    let amplitude = records(
        |user, time, event, country| json!({"user_id": 1, "amplitude_id": user, "uuid": "a", "event_time": written(time, "%F %T.000000"), "client_event_time": 0, "event_type": event, "country": country, "user_properties": {"user_id": 1}}),
    );
    let segment = records(
        |user, time, event, country| json!({"userId": user, "anonymousId": "a", "type": "track", "event": event, "timestamp": iso(time), "receivedAt": 0, "originalTimestamp": 0, "country": country, "properties": {"date": 0}}),
    );
    let posthog = records(
        |user, time, event, country| json!({"uuid": "a", "distinct_id": 1, "person_id": user, "event": event, "timestamp": iso(time), "created_at": 0, "country": country}),
    );
    let ga4 = records(
        |user, time, event, country| json!({"event_date": "20260101", "event_timestamp": format!("{time}000000"), "event_name": event, "user_id": 1, "user_pseudo_id": user, "country": country, "event_params": [{"key": "a"}]}),
    );
    for export in [&mixpanel, &amplitude, &segment, &posthog, &ga4] {
        check(lines(export));
    }
    assert_eq!(read(lines(&amplitude)).unwrap()[0].1, Time::Utc(NINE_THIRTY));
    check(csv().replace("user_id,note", "distinct_id,$user_id,$insert_id").replace(",x,", ",x,x,"));
    check(csv().replace("user_id,note,time", "user_pseudo_id,user_id,event_timestamp"));
}

#[test]
fn as_parquet_and_workbooks() {
    for name in ["pyarrow", "int96-gzip", "polars-lz4", "duckdb-nested"] {
        check(fixture(&format!("log-{name}.parquet")));
    }
    check(fixture("log.xlsx"));
    check_with(Options { sheet: Some("june".into()), ..by("country") }, fixture("two-sheets.xlsx"));
}

#[test]
fn compressed_unless_cut_short() {
    let log = csv();
    let (head, tail) = log.as_bytes().split_at(40);
    for compress in [gzip, zstd] {
        check([compress(head), compress(tail)].concat());
        check(compress(&fixture("log-pyarrow.parquet")));
        let archive = compress(log.as_bytes());
        check(&archive);
        let options = Options { skip_bad_rows: true, ..Options::default() };
        for cut in 4..archive.len() {
            assert_refused(read_with(&options, &archive[..cut]), "cannot read log");
        }
    }
}

#[test]
fn gzip_is_refused_if_damaged_or_followed_by_other_bytes() {
    let archive = gzip(csv().as_bytes());
    check([&archive[..], &gzip(b"")].concat());
    assert_refused(read([&archive[..], b"trailing text"].concat()), "cannot read log");
    // The ten bytes of the header say nothing about the content. The rest is the compressed data,
    // its checksum and its length.
    for position in 10..archive.len() {
        let mut damaged = archive.clone();
        damaged[position] ^= 1;
        assert_refused(read(damaged), "cannot read log");
    }
}
