//! One log in many forms gives one answer, and a bad one gives an error that says where.

mod archives;
mod forms;
mod json;
mod log;
mod relay;
mod tables;
mod times;
mod typed;

use std::{
    io::{Read, Write},
    path::Path,
};

use cohortkit_core::Time;
use cohortkit_events::{Options, Source, Summary};
use flate2::{Compression, write::GzEncoder};

const NINE_THIRTY: i64 = 1_780_306_200;

/// The user, the time, and the event's name and segments.
type Events = Vec<(String, Time, Vec<String>)>;

fn read_all(options: &Options, sources: Vec<Source>) -> Result<(Events, Summary), String> {
    let mut events = Events::new();
    let summary = cohortkit_events::read(sources, options, |batch| {
        let columns = batch.events.iter().chain(&batch.segments);
        let mut columns = Vec::from_iter(columns.map(|column| column.iter()));
        for (user, &time) in batch.users.iter().zip(&batch.times) {
            let labels = columns.iter_mut().map(|column| column.next().unwrap());
            events.push((user.to_string(), time, labels.collect()));
        }
        Ok(())
    });
    let summary = summary.map_err(|error| error.to_string())?;
    assert_eq!(summary.events, events.len() as u64);
    Ok((events, summary))
}

fn read_with(options: &Options, bytes: impl Read + Send) -> Result<Events, String> {
    read_all(options, vec![Source::new("log", bytes)]).map(|(events, _)| events)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Events, String> {
    read_with(&Options::default(), bytes.as_ref())
}

fn columns(user: &str, time: &str) -> Options {
    Options { user: Some(user.into()), time: Some(time.into()), ..Options::default() }
}

/// The users that are left, and how many rows were bad.
fn skipping(log: impl AsRef<[u8]>) -> Result<(Vec<String>, u64), String> {
    let options = Options { skip_bad_rows: true, ..Options::default() };
    let (events, summary) = read_all(&options, vec![Source::new("log", log.as_ref())])?;
    assert_eq!(summary.bad_row.is_some(), summary.bad_rows > 0);
    Ok((events.into_iter().map(|event| event.0).collect(), summary.bad_rows))
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, String>, message: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("no error, where {message:?} was due"));
    assert!(error.contains(message), "{error}");
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}
