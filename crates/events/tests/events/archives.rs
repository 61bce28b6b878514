//! Zip archives, and files that unpack to far more than they hold.

use std::io::{Cursor, Read, Write, repeat};

use cohortkit_events::{Options, Source};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{assert_refused, fixture, gzip, read, read_all, read_with};

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_zip_is_read_as_its_folder_would_be() {
    let event = |id: u8| {
        let fields = r#""user_id":null,"event_time":"2026-06-01 09:00:00""#;
        gzip(format!(r#"{{"amplitude_id":{id},{fields}}}"#).as_bytes())
    };
    let archive = zipped(&[
        ("123/app=web/123_2026-06-01_9#1.json.gz", &event(2)),
        ("123/app=ios/123_2026-06-01_9#0.json.gz", &event(1)),
        ("__MACOSX/123/._note", b"\0\0"),
    ]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &archive).unwrap();
    let options = Options { segments: vec!["app".into()], ..Options::default() };
    for sources in [Source::open_all(file.path()).unwrap(), vec![Source::new("log", &archive[..])]]
    {
        let (events, _) = read_all(&options, sources).unwrap();
        let found = events.iter().map(|(user, _, labels)| (&**user, &*labels[0]));
        assert_eq!(Vec::from_iter(found), [("1", "ios"), ("2", "web")]);
    }
}

#[test]
fn a_zip_may_hold_any_format() {
    for name in ["log-pyarrow.parquet", "log.xlsx"] {
        let file = fixture(name);
        assert_eq!(read(zipped(&[(name, &file)])).unwrap(), read(&file).unwrap());
    }
}

#[test]
fn a_damaged_zip_is_never_a_shorter_log() {
    let archive = zipped(&[("a.csv", b"user,time\nada,2026-06-01\nbob,2026-06-02\n")]);
    let whole = read(&archive).unwrap();
    for at in 4..archive.len() {
        assert_refused(read(&archive[..at]), "cannot read log");
        let mut damaged = archive.clone();
        damaged[at] ^= 0x10;
        assert!(read(damaged).ok().is_none_or(|events| events == whole), "byte {at}");
    }
    assert_refused(read(zipped(&[("a.csv", b"user,time\nada,soon\n")])), "log/a.csv, line 2");
    assert_refused(read(zipped(&[("table/_delta_log/0.json", b"{}")])), "Delta Lake");
}

/// The fixture's workbook, with a text of 65 MiB that no cell uses.
fn swollen_workbook() -> Vec<u8> {
    let mut book = ZipArchive::new(Cursor::new(fixture("log.xlsx"))).unwrap();
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file("xl/sharedStrings.xml", SimpleFileOptions::default()).unwrap();
    let mut strings =
        b"<sst><si><t>".chain(repeat(b'a').take(65 << 20)).chain(&b"</t></si></sst>"[..]);
    std::io::copy(&mut strings, &mut writer).unwrap();
    for index in 0..book.len() {
        let part = book.by_index_raw(index).unwrap();
        if part.name().unwrap() != "xl/sharedStrings.xml" {
            writer.raw_copy_file(part).unwrap();
        }
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_workbook_that_swells_is_refused_whatever_size_it_declares() {
    let mut book = swollen_workbook();
    assert_refused(read(&book), "over the limit of 100 times its size");

    let true_size = ((65_u32 << 20) + 27).to_le_bytes();
    while let Some(at) = book.windows(4).position(|bytes| bytes == true_size) {
        book[at..at + 4].copy_from_slice(&1000_u32.to_le_bytes());
    }
    assert_refused(read(&book), "it is not a whole xlsx workbook");
}

#[test]
fn endless_blank_lines_are_refused() {
    for start in ["user,time\nada,2026-06-01\n", "{\"user\":1,\"time\":\"2026-06-01\"}\n"] {
        let endless = start.as_bytes().chain(repeat(b'\n'));
        assert_refused(
            read_with(&Options::default(), endless),
            "16 million lines in a row are blank",
        );
    }
}
