//! Plans against measurements. The models have no fitted constants, and these shapes are arbitrary.

use cohortkit_compare::{Backend, Comparison, IdKind, Meter, Workload, plan::Plan};
use cohortkit_core::{Ids, Key, Period, Subject, Unit, hash_id};

fn workload(users: u64, periods: usize, ids: IdKind, activity: Option<f64>) -> Workload {
    Workload { users, periods, unit: Unit::Day, ids, activity, seed: users }
}

#[track_caller]
fn assert_within_15_percent(predicted: u64, measured: u64, what: impl std::fmt::Debug) {
    assert!(
        predicted.abs_diff(measured) * 100 <= measured * 15,
        "{what:?}: {predicted} for {measured}"
    );
}

fn check_against_comparison(workload: Workload) {
    let results = Comparison { window: Some(1), ..Comparison::default() };
    let results = results.run(&workload.generate().unwrap(), workload.source(), |_| {}).unwrap();
    for (backend, measured) in Backend::all().iter().zip(&results.backends) {
        let (forecast, what) =
            (Plan { workload, ..Plan::default() }.forecast(backend).unwrap(), (backend, workload));
        assert_within_15_percent(forecast.bytes, measured.bytes.unwrap(), what);
        assert_within_15_percent(
            forecast.dictionary_bytes,
            measured.dictionary_bytes.unwrap(),
            what,
        );
        assert_within_15_percent(
            forecast.active_bytes,
            measured.operations.active.ok().unwrap().bytes,
            what,
        );
        let first_seen = measured.operations.first_seen.ok();
        assert_eq!(forecast.first_seen_bytes.is_some(), first_seen.is_some());

        // One run is one draw of each error, so only their size can be held to.
        let retention = measured.operations.retention.ok().unwrap().error.unwrap();
        let errors = [
            (forecast.retention_error, Some(retention.mean)),
            (forecast.retention_worst, Some(retention.max)),
            (forecast.first_seen_error, first_seen.map(|measured| measured.error.unwrap().max)),
        ];
        for (predicted, measured) in errors.into_iter().filter_map(|(a, b)| a.zip(b)) {
            assert!(
                predicted.max(measured) <= 2.5 * predicted.min(measured) + 0.001,
                "{what:?}: {predicted} for {measured}"
            );
        }
    }
}

#[test]
fn memory_is_within_15_percent_of_a_comparison() {
    check_against_comparison(workload(3_100, 41, IdKind::Uuid, None));
    check_against_comparison(workload(71_000, 9, IdKind::Sparse, Some(0.23)));
    check_against_comparison(workload(97_000, 17, IdKind::Shuffled, Some(0.004)));
    check_against_comparison(workload(133_000, 7, IdKind::Sequential, None));
}

#[test]
#[ignore = "slow: compares every backend on larger workloads"]
fn slow_memory_is_within_15_percent_at_scale() {
    check_against_comparison(workload(1_300_000, 11, IdKind::Shuffled, None));
    check_against_comparison(workload(830_000, 150, IdKind::Sequential, Some(0.015)));
    check_against_comparison(workload(410_000, 19, IdKind::Uuid, Some(0.9)));
    check_against_comparison(workload(23_000, 400, IdKind::Shuffled, None));
}

#[test]
fn memory_with_segments_and_dropped_periods_is_within_15_percent_of_a_store() {
    let (segments, kept) = (vec![3, 40], 6);
    for ids in IdKind::ALL {
        let workload = workload(90_000, 20, ids, Some(0.3));
        let (id, day) =
            (workload.ids(), |index: usize| Period { unit: Unit::Day, index: index as i32 });
        let everyone: Ids = (0..workload.users as u32).map(id).collect();
        for backend in ["set", "bitmap", "roaring", "hll", "theta", "bloom"]
            .map(|name| Backend::named(name).unwrap())
        {
            let mut store = backend.open(&everyone).unwrap();
            let ((), measured) = Meter::measure(|| {
                let resolved = store.resolve(&everyone).unwrap();
                for period in 0..workload.periods {
                    let mut insert = |subject, users: &mut dyn Iterator<Item = u32>| {
                        let ids = Vec::from_iter(users.map(|user| resolved[user as usize]));
                        store.insert(&Key::Period(subject, day(period)), &ids).unwrap();
                    };
                    let active = workload.active(period);
                    insert(Subject::Active, &mut active.iter().copied());
                    insert(Subject::Signup, &mut workload.cohort(period));
                    for (values, value) in segments
                        .iter()
                        .flat_map(|&values| (0..values).map(move |value| (values, value)))
                    {
                        let subject = Subject::Segment {
                            column: values.to_string(),
                            value: value.to_string(),
                        };
                        insert(
                            subject,
                            &mut active
                                .iter()
                                .copied()
                                .filter(|&user| hash_id(u64::from(user) << 8) % values == value),
                        );
                    }
                    store.drop_before(day((period + 1).saturating_sub(kept))).unwrap();
                }
                store.compact().unwrap();
            });
            let plan = Plan { workload, segments: segments.clone(), keep: vec![(Unit::Day, kept)] };
            assert_within_15_percent(
                plan.forecast(&backend).unwrap().bytes,
                measured,
                (backend, ids),
            );
        }
    }
}

#[test]
fn a_longer_unit_adds_what_its_own_sets_would_take() {
    let daily = workload(200_000, 70, IdKind::Sequential, Some(0.01));
    let weekly =
        Workload { periods: 10, unit: Unit::Week, activity: Some(1.0 - 0.99_f64.powi(7)), ..daily };
    let bytes = |workload, keep| {
        Plan { workload, keep, ..Plan::default() }
            .forecast(&Backend::named("roaring").unwrap())
            .unwrap()
            .bytes
    };
    assert_within_15_percent(
        bytes(daily, vec![(Unit::Week, 10)]) - bytes(daily, vec![]),
        bytes(weekly, vec![]),
        "weeks",
    );
}
