//! What takes more than one row, or more than one file, to judge.

use std::fs;

use cohortkit_core::Time;
use cohortkit_events::{Options, Source, Summary};

use crate::{assert_refused, fixture, gzip, read, read_all, skipping};

/// More rows than can wait for a judgement.
fn many(time: &str) -> String {
    format!("{},{time}\n", "u".repeat(4000)).repeat(18_000)
}

/// Keeps only the first time, since the log is large.
fn first_time(options: &Options, source: Source) -> Result<(Time, Summary), String> {
    let mut first = None;
    let summary = source.read(options, |batch| {
        first = first.or(batch.times.first().copied());
        Ok(())
    });
    summary.map(|summary| (first.unwrap(), summary)).map_err(|error| error.to_string())
}

#[test]
fn a_folder_is_one_log() {
    let folder = tempfile::tempdir().unwrap();
    let files: [(&str, &[u8]); 7] = [
        ("a.csv", b"user,time\nfirst,01/06/2026\n"),
        ("b/c.json.gz", &gzip(br#"{"uid":"second","date":"13/06/2026"}"#)),
        ("b/empty", b""),
        ("d", &fixture("log-pyarrow.parquet")),
        ("_SUCCESS", b"?"),
        (".git/config", b"?"),
        ("~$book.xlsx", b"?"),
    ];
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }
    let (events, summary) =
        read_all(&Options::default(), Source::open_all(folder.path()).unwrap()).unwrap();
    assert_eq!(events[..2], read("user,time\nfirst,2026-06-01\nsecond,2026-06-13").unwrap());
    assert_eq!((events.len(), summary.columns.len(), summary.empty.len()), (6, 3, 1));
    assert!(Source::open_all(tempfile::tempdir().unwrap().path()).is_err());
}

#[test]
fn a_file_is_read_ahead_for_the_order_of_dates_but_a_stream_cannot_wait() {
    let log = format!("user,time\n{}{}1,06/13/2026", many("01/06/2026"), many("02/06/2026"));
    let (options, file) = (Options::default(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, &log).unwrap();
    let (time, summary) = first_time(&options, Source::open(file.path()).unwrap()).unwrap();
    assert_eq!((time, summary.events), (read("user,time\n1,2026-01-06").unwrap()[0].1, 36_001));
    assert_refused(
        first_time(&options, Source::new("log", log.as_bytes())),
        "a stream cannot wait",
    );
}

#[test]
fn a_few_times_far_from_the_rest_are_bad_rows() {
    let log =
        "user,time\nold,1970-01-01\na,2026-06-01\nb,2026-06-02\nnew,2099-01-01\nc,2017-01-01\n";
    assert_refused(
        read(log.replace("new,2099-01-01\n", "")),
        "log, line 2, column 2 (time): the time 1970-01-01 is over ten years from most others, \
         which run from 2017-01-01 to 2026-06-02",
    );
    assert_eq!(skipping(log), Ok((["a", "b", "c"].map(String::from).into(), 2)));
    assert_refused(skipping("user,time\na,1970-01-01\nb,2026-06-01"), "too many to skip");
    assert_eq!(read("user,time\na,1995-01-01\nb,2013-01-01\nc,2004-01-01").unwrap().len(), 3);
}

#[test]
fn strays_are_skipped_at_either_end_of_a_long_stream_but_a_long_run_is_not() {
    let options = Options { skip_bad_rows: true, ..Options::default() };
    let read = |rows: &[&str]| {
        first_time(
            &options,
            Source::new("log", ["user,time\n", &rows.concat()].concat().as_bytes()),
        )
    };
    let (old, new) = (many("1970-01-01"), many("2026-06-01"));
    let (time, summary) = read(&["a,1970-01-01\n", &new, "b,2099-01-01\n"]).unwrap();
    assert_eq!((summary.events, summary.bad_rows, summary.latest.unwrap().0), (18_000, 2, time));
    assert_refused(read(&[&old, &new, &new]), "ten years");
}
