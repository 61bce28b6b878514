//! Projections from a part of a log, against a comparison on the whole of it.

use cohortkit_analytics::{Activity, Calendar, Recorder};
use cohortkit_compare::{Comparison, Design, IdKind, Job, Source, Target, Workload};
use cohortkit_core::{Ids, Time, Unit};
use cohortkit_testkit::random;

use crate::{assert_within_15_percent, logs::Log, quick};

const FAMILIES: [&str; 7] =
    ["set", "bitmap", "roaring", "hll-p14", "theta-k4096", "bloom-0.05", "sample-0.1"];

/// Memory must be within 15%, for each backend's sets and for the recommended store.
#[track_caller]
fn assert_projects(part: Log, target: Target, design: &Design) {
    let whole = Log { one_in: 1, periods: part.workload.periods, ..part };
    let design = Design { jobs: vec![Job::Retention], ..design.clone() };
    let comparison = Comparison { design, builds_stores: true, ..quick(&FAMILIES) };
    let measured = whole.compare(&comparison);
    let projected = part.compare(&Comparison { target, ..comparison });
    let projection = projected.projection.as_ref().unwrap();
    let what = (part.workload, target);
    assert_within_15_percent(projection.users, measured.workload.users, what);
    assert_eq!(projection.backends.len(), FAMILIES.len());
    for (backend, truth) in projection.backends.iter().zip(&measured.backends) {
        assert_within_15_percent(backend.bytes, truth.bytes.unwrap(), (&backend.name, what));
    }
    let chosen = projected.recommendations.retention.chosen().unwrap();
    let contenders = &measured.recommendations.retention.contenders;
    let truth = contenders.iter().find(|it| it.backend == chosen.backend).unwrap();
    assert!(!chosen.is_measured);
    assert_within_15_percent(chosen.memory.unwrap(), truth.memory.unwrap(), (chosen, what));
}

#[track_caller]
fn assert_projects_both_ways(log: Log, design: &Design) {
    let Workload { users, periods, .. } = log.workload;
    let more_users = Target { users: Some(users), periods: None };
    assert_projects(Log { one_in: 100, ..log }, more_users, design);
    let more_periods = Target { users: None, periods: Some(periods) };
    assert_projects(Log { periods: periods / 4, ..log }, more_periods, design);
}

fn log(users: u64, periods: usize, ids: IdKind) -> Log {
    Log::of(Workload { users, periods, unit: Unit::Day, ids, activity: None, seed: 5 })
}

#[test]
fn memory_is_projected_from_a_hundredth_of_the_users_or_a_quarter_of_the_periods() {
    // A sample of dense integers looks sparse, and must not be charged a dictionary.
    assert_projects_both_ways(log(200_000, 20, IdKind::Sequential), &Design::default());
    let design = Design { keep: vec![(Unit::Day, 9)], ..Design::default() };
    assert_projects_both_ways(Log { countries: 5, ..log(90_000, 24, IdKind::Uuid) }, &design);
}

/// The first days of a product that had its users already. A few of them make most of the events.
fn in_mid_life(days: i64) -> Activity {
    let mut recorder = Recorder::new(Calendar::utc(Unit::Day));
    for day in 0..days {
        let share = |number: u64| (number >> 11) as f64 / (1_u64 << 53) as f64;
        let user = |number| format!("user-{}", (share(number).powi(4) * 150_000.0) as u64);
        let users = Vec::from_iter(random(day as u64).take(4_000).map(user));
        let times = vec![Time::Utc((20_000 + day) * 86_400); users.len()];
        recorder.record(&Ids::from_iter(&users), &times, None, &[]).unwrap();
    }
    recorder.finish().unwrap()
}

#[test]
fn memory_is_projected_from_a_log_that_begins_in_mid_life() {
    let run = |days, target| {
        let comparison = Comparison { target, ..quick(&["set", "roaring", "sample-0.1"]) };
        let source = Source::Files { names: Vec::new(), events: 0, anonymous: 0 };
        comparison.run(&in_mid_life(days), source, |_| {}).unwrap()
    };
    let measured = run(120, Target::default());
    let projection = run(30, Target { users: None, periods: Some(120) }).projection.unwrap();
    for (backend, truth) in projection.backends.iter().zip(&measured.backends) {
        assert_within_15_percent(backend.bytes, truth.bytes.unwrap(), &backend.name);
    }
}

#[test]
#[ignore = "slow: compares on larger logs, with every kind of id"]
fn slow_memory_is_projected_for_every_kind_of_id() {
    for ids in IdKind::ALL {
        assert_projects_both_ways(log(500_000, 90, ids), &Design::default());
        assert_projects_both_ways(
            Log { countries: 8, ..log(300_000, 26, ids) },
            &Design::default(),
        );
    }
}

#[test]
fn a_sketch_that_is_exact_on_a_sample_says_where_it_stops_holding() {
    const BUDGET: f64 = 0.03;
    let whole = log(200_000, 30, IdKind::Sparse);
    let mut comparison = quick(&["hll-p12"]);
    comparison.design.start_event = Some("signup".into());
    comparison.budgets.max_error = Some(BUDGET);

    let on_sample = Log { one_in: 100, ..whole }.compare(&comparison).recommendations.retention;
    assert!(on_sample.chosen().unwrap().bound < Some(0.02));
    let limit = on_sample.max_users.unwrap();
    let fits = |users| {
        log(users, 30, IdKind::Sparse)
            .compare(&comparison)
            .recommendations
            .retention
            .backend
            .is_some()
    };
    assert!(fits(limit * 3 / 4) && !fits(limit * 5 / 4), "{limit}");

    comparison.target.users = Some(200_000);
    let projected = Log { one_in: 100, ..whole }.compare(&comparison).recommendations.retention;
    let measured = &whole.compare(&quick(&["hll-p12"])).backends[0].operations.retention;
    let truth = measured.ok().unwrap().error.unwrap();
    let bound = projected.contenders[0].bound.unwrap();
    assert!(projected.backend.is_none() && truth.max > BUDGET);
    assert!((0.9..1.2).contains(&(bound / truth.bound.unwrap())), "{bound} for {truth:?}");
}
