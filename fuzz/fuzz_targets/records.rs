//! Any bytes as a log, in any format: batches are well formed, skipping changes nothing in a log
//! with no bad row, and whatever serde_json accepts can be walked past.
#![no_main]

use cohortkit_core::Time;
use cohortkit_events::{Error, Event, Options, Source};

fn read(log: &[u8], options: &Options) -> Result<(Vec<(String, Time)>, u64), Error> {
    let mut events = Vec::new();
    let summary = Source::new("log", log).read(options, |batch| {
        assert_eq!(batch.users.len(), batch.times.len());
        assert!(
            batch
                .events
                .iter()
                .chain(&batch.segments)
                .all(|labels| labels.len() == batch.times.len())
        );
        assert!(batch.times.iter().all(|time| Time::RANGE.contains(&time.seconds())));
        events.extend(
            batch.users.iter().map(|user| user.to_string()).zip(batch.times.iter().copied()),
        );
        Ok(())
    })?;
    assert_eq!(summary.events, events.len() as u64);
    Ok((events, summary.bad_rows))
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let named = Options { event: Event::Usual, ..Options::default() };
    let [user, time, segment] = ["1", "2", "3"].map(String::from);
    let numbered =
        Options { user: Some(user), time: Some(time), segments: vec![segment], ..named.clone() };
    for strict in [named, numbered] {
        let lenient = read(log, &Options { skip_bad_rows: true, ..strict.clone() });
        match (read(log, &strict), lenient) {
            (Ok(strict), lenient) => assert_eq!(strict, lenient.unwrap()),
            (Err(error), Ok((_, bad_rows))) => {
                assert!(matches!(error, Error::Row(_)) && bad_rows > 0)
            }
            (Err(_), Err(_)) => {}
        }
    }

    let list = [br#"[{"rest":["#, log, br#"],"user":7,"time":1780306200}]"#].concat();
    if serde_json::from_slice::<serde_json::Value>(log).is_ok() && !log.contains(&0) {
        let options =
            Options { user: Some("user".into()), time: Some("time".into()), ..Options::default() };
        match read(&list, &options) {
            Ok((events, _)) => assert_eq!(events, [("7".into(), Time::Utc(1_780_306_200))]),
            Err(error) => assert!(error.to_string().contains("nested over"), "{error}"),
        }
    }
});
