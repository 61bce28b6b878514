//! Parquet and workbooks.

use std::sync::Arc;

use cohortkit_core::Time;
use cohortkit_events::{Options, Source};
use parquet::{
    basic::{Compression, Encoding},
    data_type::{ByteArray, ByteArrayType, Int64Type},
    file::{
        properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion},
        writer::SerializedFileWriter,
    },
    schema::parser::parse_message_type,
};

use crate::{NINE_THIRTY, assert_refused, columns, fixture, read, read_all, read_with};

#[test]
fn parquet_types_mean_what_their_text_would() {
    let file = fixture("types.parquet");
    let first =
        |options: Options| read_with(&options, &file[..]).map(|mut events| events.remove(0));
    let ids = [
        ("uuid", "0a1b2c3d-0000-4000-8000-00000000000f"),
        ("u64", "18446744073709551615"),
        ("u32", "4294967295"),
        ("negative", "-5"),
        ("decimal", "17850"),
        ("double", "17850"),
    ];
    for (column, id) in ids {
        assert_eq!(first(columns(column, "date")).unwrap().0, id);
    }
    for column in ["rounded_double", "rounded_float"] {
        assert_refused(first(columns(column, "date")), &format!("row 1, column {column}: the id"));
    }
    let (midnight, instant) = (Time::Local(NINE_THIRTY - 34_200), Time::Utc(NINE_THIRTY));
    let times = [
        ("date", midnight),
        ("compact", midnight),
        ("millis", instant),
        ("unix_micros", instant),
        ("unix_float", instant),
        ("nanos", Time::Local(NINE_THIRTY)),
        ("text", Time::Local(NINE_THIRTY)),
    ];
    for (column, time) in times {
        assert_eq!(first(columns("u32", column)).unwrap().1, time, "{column}");
    }
    let segments = ["flag", "price", "date", "u32"].map(String::from).into();
    let labels = first(Options { segments, ..columns("u32", "date") }).unwrap().2;
    assert_eq!(labels, ["true", "-1.25", "2026-06-01", "4294967295"]);
}

/// One row group, in which every third user is null.
fn parquet(times: &[i64]) -> Vec<u8> {
    let schema = parse_message_type("message log { optional int64 user; required int64 time; }");
    let mut file =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::default()).unwrap();
    let levels = Vec::from_iter((0..times.len()).map(|row| i16::from(row % 3 != 0)));
    let users = Vec::from_iter((0..times.len() as i64).filter(|row| row % 3 != 0));
    let mut group = file.next_row_group().unwrap();
    for (values, levels) in [(&users[..], Some(&levels[..])), (times, None)] {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int64Type>().write_batch(values, levels, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn a_large_row_group_is_read_in_order_and_its_rows_are_numbered() {
    let mut times = Vec::from_iter(NINE_THIRTY..NINE_THIRTY + 800_001);
    let expected = (0..800_001).filter(|row| row % 3 != 0);
    let expected = expected.map(|row| (row.to_string(), Time::Utc(NINE_THIRTY + row), vec![]));
    assert!(read(parquet(&times)).unwrap().into_iter().eq(expected));
    times[700_000] = -1;
    assert_refused(read(parquet(&times)), "log, row 700001, column time: \"-1\" is not");
}

/// A row's user, which is seldom null or not what it seems, and its city, which is often null.
fn texts(row: usize) -> [Option<String>; 2] {
    let user = match row % 10_007 {
        7 => None,
        5000 => Some("NULL".into()),
        _ => Some(format!("user {}", row * row % 5003)),
    };
    [user, (row % 700 > 90).then(|| format!("city {}", row / 20 % 300))]
}

fn parquet_of_texts(rows: usize, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let schema =
        "message log { optional binary user; optional binary city; required binary time; }";
    let (schema, properties) = (parse_message_type(schema).unwrap(), properties.build());
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for index in 0..3 {
        let text =
            |row| texts(row).get(index).cloned().unwrap_or(Some("2026-06-01T09:30:00Z".into()));
        let levels = Vec::from_iter((0..rows).map(|row| i16::from(text(row).is_some())));
        let values = Vec::from_iter((0..rows).filter_map(text).map(|text| ByteArray::from(&*text)));
        let mut column = group.next_column().unwrap().unwrap();
        let levels = (index < 2).then_some(&levels[..]);
        column.typed::<ByteArrayType>().write_batch(&values, levels, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn parquet_text_is_the_same_in_every_encoding() {
    let options = Options { segments: vec!["city".into()], ..Options::default() };
    let pages = |version| {
        WriterProperties::builder().set_writer_version(version).set_data_page_row_count_limit(3000)
    };
    let [first, second] = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0].map(pages);
    let plain = |pages: WriterPropertiesBuilder| {
        pages.set_dictionary_enabled(false).set_encoding(Encoding::PLAIN)
    };
    for (rows, properties) in [
        // Enough for threads to share the row group, and so to skip pages.
        (530_000, first.clone().set_dictionary_page_size_limit(20_000)),
        (30_000, plain(first)),
        (30_000, plain(second.clone()).set_compression(Compression::SNAPPY)),
        (30_000, second.clone()),
        (30_000, second.set_dictionary_enabled(false)),
    ] {
        let expected = (0..rows).map(texts).filter_map(|[user, city]| {
            Some((
                user.filter(|user| user != "NULL")?,
                Time::Utc(NINE_THIRTY),
                vec![city.unwrap_or_default()],
            ))
        });
        assert!(
            read_with(&options, &parquet_of_texts(rows, properties)[..])
                .unwrap()
                .into_iter()
                .eq(expected)
        );
    }
}

#[test]
fn a_damaged_page_of_text_causes_no_panic() {
    let options = Options { segments: vec!["city".into()], ..Options::default() };
    let file = parquet_of_texts(120, WriterProperties::builder());
    for at in (5..file.len()).step_by(3) {
        let mut file = file.clone();
        file[at] ^= 0x85;
        _ = read_with(&options, &file[..]);
    }
}

#[test]
fn a_workbook_names_its_sheets_and_rows() {
    let book = fixture("two-sheets.xlsx");
    let sheet = |name: &str| {
        read_with(&Options { sheet: Some(name.into()), ..Options::default() }, &book[..])
    };
    assert_refused(
        read(&book),
        "several sheets hold events: name one of \"May\", \"June\" with --sheet",
    );
    assert_refused(sheet("July"), "there is no sheet \"July\"");
    assert_refused(
        sheet("May"),
        "log, sheet \"May\", row 3, column 1 (user_id): the id \"1.23456789012346E+15\" has been rounded",
    );
}

#[test]
fn a_file_that_is_cut_short_is_an_error() {
    for file in ["log-pyarrow.parquet", "log.xlsx"].map(fixture) {
        for cut in (5..file.len()).step_by(97) {
            assert_refused(read(&file[..cut]), "cannot read log");
        }
    }
}

#[test]
fn a_field_is_found_in_a_map_a_struct_or_a_column_of_json() {
    let file = fixture("maps.parquet");
    let values = |name: &str| {
        let events =
            read_with(&Options { segments: vec![name.into()], ..Options::default() }, &file[..]);
        events.map(|events| Vec::from_iter(events.into_iter().flat_map(|event| event.2)))
    };
    assert_eq!(values("properties.plan").unwrap(), ["pro", "", "", "free"]);
    assert_eq!(values("traits.plan").unwrap(), ["pro", "", "", "free"]);
    assert_eq!(values("device.cores").unwrap(), ["8", "", "", "2"]);
    assert_refused(values("properties.plna"), "no row's map has that key");
    assert_refused(values("traits.plna"), "no row has it inside \"traits\"");
}

#[test]
fn a_typed_date_is_joined_to_a_typed_time_of_day() {
    for name in ["maps.parquet", "date-and-time.xlsx"] {
        assert_eq!(read(fixture(name)).unwrap()[0].1, Time::Local(NINE_THIRTY), "{name}");
    }
}

#[test]
fn a_workbooks_dates_are_read_in_its_own_epoch_and_never_half_swapped() {
    let expected = read("user,time\na,2026-06-15\nb,2026-06-15").unwrap();
    assert_eq!(read(fixture("epoch-1904.xlsx")).unwrap(), expected);
    assert_refused(
        read(fixture("half-swapped.xlsx")),
        "row 4, column 2 (time): date cells (row 2) are mixed with day-first",
    );
}

#[test]
fn a_parquet_file_from_before_a_column_was_added_has_blanks_there() {
    let files = [parquet(&[NINE_THIRTY; 2]), fixture("log-pyarrow.parquet")];
    let sources = files.iter().map(|file| Source::new("log", &file[..]));
    let options = Options { segments: vec!["country".into()], ..Options::default() };
    let (events, _) = read_all(&options, sources.collect()).unwrap();
    assert_eq!([&events[0].2[0], &events[1].2[0]], ["", "España"]);
}
