//! A time is refused or in range, and one that jiff reads as an instant is that instant. Text after
//! a line break is the `--time-format`.
#![no_main]

use cohortkit_core::Time;
use cohortkit_events::{Options, Source};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (text, format) =
        input.split_once('\n').map_or((input, None), |(text, format)| (text, Some(format)));
    let log = serde_json::json!({"user": 1, "time": text}).to_string();
    let options = Options { time_format: format.map(Into::into), ..Options::default() };
    let mut times = Vec::new();
    let outcome = Source::new("log", log.as_bytes()).read(&options, |batch| {
        times.extend_from_slice(&batch.times);
        Ok(())
    });
    let instant = text.parse::<jiff::Timestamp>().ok().filter(|_| format.is_none());
    let instant = instant.map(|instant| instant.as_nanosecond().div_euclid(1_000_000_000) as i64);
    let instant = instant.filter(|seconds| Time::RANGE.contains(seconds));
    match (outcome, &times[..]) {
        (Ok(_), &[time]) => {
            assert!(Time::RANGE.contains(&time.seconds()));
            assert!(instant.is_none_or(|seconds| time == Time::Utc(seconds)), "{time:?}");
        }
        (Ok(_), _) => panic!("one row gave {times:?}"),
        (Err(error), _) => assert!(instant.is_none(), "{error}"),
    }
});
