//! The rules of the verdict.

use cohortkit_analytics::{Activity, Calendar, Recorder};
use cohortkit_compare::{
    Backend, Budgets, Comparison, Contender, Design, IdKind, Job, Results, Source, Task, Workload,
};
use cohortkit_core::{Ids, Labels, Time, Unit};
use cohortkit_hll::Hll;
use cohortkit_testkit::random;

use crate::{logs::Log, quick};

fn log(users: u64, periods: usize) -> Log {
    Log::of(Workload { users, periods, ids: IdKind::Uuid, ..Workload::default() })
}

fn within(max_error: f64, names: &[&str]) -> Comparison {
    let budgets = Budgets { max_error: Some(max_error), ..Budgets::default() };
    Comparison { budgets, ..quick(names) }
}

fn compare(activity: &Activity, comparison: &Comparison) -> Results {
    let source = Source::Files { names: Vec::new(), events: 0, anonymous: 0 };
    comparison.run(activity, source, |_| {}).unwrap()
}

fn day(number: u64) -> Time {
    Time::Utc(1_780_272_000 + number as i64 * 86_400)
}

#[test]
fn the_choice_is_the_smallest_unless_an_exact_or_faster_structure_is_close() {
    let contender = |name: &str, memory, median_ns| Contender {
        backend: name.into(),
        exact: !name.starts_with("hll"),
        memory: Some(memory),
        median_ns: Some(median_ns),
        ..Contender::default()
    };
    let choose = |field: &[Contender]| Contender::choose(field).unwrap().backend.clone();
    // The times favour another backend each time, and play no part.
    for (fast, slow) in [(1, 90), (90, 1)] {
        let roaring = contender("roaring", 1000, fast);
        assert_eq!(choose(&[roaring.clone(), contender("bitmap", 1200, slow)]), "bitmap");
        assert_eq!(choose(&[roaring.clone(), contender("bitmap", 1300, slow)]), "roaring");
        assert_eq!(choose(&[roaring.clone(), contender("hll-p10", 900, slow)]), "roaring");
        assert_eq!(choose(&[roaring, contender("hll-p10", 700, slow)]), "hll-p10");
    }
}

#[test]
fn when_nothing_fits_the_closest_is_the_smallest() {
    let mut comparison = quick(&["set", "bitmap", "roaring", "hll-p10"]);
    comparison.budgets.max_bytes = Some(0);
    let choice = log(8000, 8).compare(&comparison).recommendations.retention;
    let exact = choice.contenders.iter().filter(|contender| contender.exact);
    let smallest = exact.min_by_key(|contender| contender.memory).unwrap();
    let expected = format!("No backend fits the budgets: the closest, {}, takes", smallest.backend);
    assert!(choice.backend.is_none() && choice.reason.starts_with(&expected), "{}", choice.reason);
}

#[test]
fn a_bloom_filter_is_judged_when_full_and_sized_to_the_budget() {
    let mut comparison = within(0.0125, &[]);
    comparison.backends = Backend::sizes("bloom").unwrap();
    let results = log(100_000, 3).compare(&comparison);
    assert_eq!(results.recommendations.first_seen.backend.as_deref(), Some("bloom-0.012"));
    let error = results.backends[0].operations.first_seen.ok().unwrap().error.unwrap();
    assert!(error.mean < 0.0125 && (0.03..0.05).contains(&error.max), "bloom-0.05: {error:?}");
}

#[test]
fn a_sketch_is_ruled_out_where_its_store_could_not_answer() {
    let ruled_out = |log: Log, start_event: Option<&str>| {
        let mut comparison = within(0.5, &["hll-p12", "theta-k1024", "sample-0.5"]);
        comparison.design.start_event = start_event.map(Into::into);
        let contenders = log.compare(&comparison).recommendations.retention.contenders;
        Vec::from_iter(contenders.into_iter().map(|it| it.ruled_out.unwrap_or_default()))
    };
    let [hll, theta, sample] = &ruled_out(log(4000, 4), None)[..] else { panic!() };
    assert!(hll.contains("cannot tell who is new") && theta.contains("--start-event"));
    assert_eq!(sample, "");
    assert_eq!(ruled_out(log(4000, 4), Some("signup")), ["", "", ""]);
    let by_country = ruled_out(Log { countries: 2, ..log(4000, 4) }, Some("signup"));
    assert!(by_country[0].contains("by segment") && by_country[1..] == ["", ""]);
}

#[test]
fn a_start_event_that_repeats_counts_against_a_sketch() {
    // A sketch's store takes every visitor for a member of the cohort, and not only the first-timers.
    let mut comparison = within(0.05, &["theta-k16384", "sample-1"]);
    comparison.design.start_event = Some("visit".into());
    let choice = log(4000, 6).compare(&comparison).recommendations.retention;
    assert!(choice.contenders[0].bound > Some(0.25), "{:?}", choice.contenders[0]);
    assert_eq!(choice.backend.as_deref(), Some("sample-1"));
}

#[test]
fn a_sketch_of_your_own_is_bounded_by_rehashing() {
    let mut comparison = within(0.5, &["hll-p8"]);
    comparison.backends.push(Backend::new("mine", |_| Hll::new(8)));
    let contenders = log(5000, 6).compare(&comparison).recommendations.active.contenders;
    let ratio = contenders[1].bound.unwrap() / contenders[0].bound.unwrap();
    assert!((0.7..1.3).contains(&ratio), "{contenders:?}");
}

#[test]
fn a_costly_backend_that_cannot_win_is_skipped_with_its_size() {
    let log = Log::of(Workload {
        users: 400_000,
        periods: 100,
        activity: Some(0.001),
        ids: IdKind::Sequential,
        ..Workload::default()
    });
    let comparison = Comparison { skips_hopeless: true, ..quick(&["roaring", "bloom-0.000001"]) };
    let results = log.compare(&comparison);
    let bloom = &results.backends[1];
    assert!(bloom.reason.as_ref().unwrap().contains("cannot win, with about"), "{bloom:?}");
    assert!(bloom.operations.first_seen.ok().is_some() && results.backends[0].status == "ok");
}

/// Random events with a column whose values change from day to day, some known users, and perhaps
/// signups that begin before the events do.
fn untidy_log(seed: u64, has_signups: bool) -> Activity {
    let mut numbers = random(seed);
    let mut draw = |count: usize, below: u64| {
        Vec::from_iter(numbers.by_ref().take(count).map(|number| number % below))
    };
    let plans = |numbers: Vec<u64>| {
        Labels::from_iter(numbers.iter().map(|&n| ["", "free", "pro"][n as usize]))
    };
    let mut recorder = Recorder::new(Calendar::utc(Unit::Day));
    recorder.record_known(&Ids::from_iter(draw(20, 300))).unwrap();
    if has_signups {
        let times = Vec::from_iter(draw(200, 16).into_iter().map(day));
        let users = Ids::from_iter(draw(200, 300));
        recorder.record_signups(&users, &times, &[]).unwrap();
    }
    let times = Vec::from_iter(draw(900, 12).into_iter().map(|number| day(number + 3)));
    let events = Labels::from_iter(draw(900, 2).iter().map(|&n| ["view", "buy"][n as usize]));
    let users = Ids::from_iter(draw(900, 300));
    recorder.record(&users, &times, Some(&events), &[("plan", &plans(draw(900, 3)))]).unwrap();
    recorder.finish().unwrap()
}

#[test]
fn the_tally_and_the_exact_backends_agree_on_any_store_and_question() {
    for seed in 0..24 {
        let has_signups = seed % 3 == 0;
        let offsets = ["0", "1", "2-5", "3-4"].map(|offset| offset.parse().unwrap());
        let design = Design {
            start_event: (seed % 3 == 1).then(|| "buy".into()),
            offsets: if seed % 2 == 0 { offsets.into() } else { Vec::new() },
            keep: if seed % 4 < 2 { vec![(Unit::Day, 8)] } else { Vec::new() },
            ..Design::default()
        };
        let comparison = Comparison { design, window: Some(3), ..quick(&["set", "roaring"]) };
        let results = compare(&untidy_log(seed, has_signups), &comparison);
        for backend in &results.backends {
            for task in Job::ALL.map(Task::from) {
                let measured = backend.operations.get(task).ok().unwrap();
                let figures = (measured.wrong, measured.error.map(|error| error.max));
                assert_eq!(
                    figures,
                    (Some(0), Some(0.0)),
                    "seed {seed}, {} at {task:?}",
                    backend.name
                );
            }
        }
    }
}
