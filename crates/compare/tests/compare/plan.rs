//! Plans against measurements. The models have no fitted constants, and these shapes are arbitrary.

use std::time::{Duration, SystemTime};

use cohortkit_compare::{
    Backend, Comparison, Design, IdKind, Job, Meter, Workload,
    plan::{Cohorts, Plan, Presence, SegmentColumn},
};
use cohortkit_core::{Ids, Key, Period, Subject, Unit, hash_id};

use crate::{assert_within_15_percent, quick};

fn workload(users: u64, periods: usize, ids: IdKind, activity: Option<f64>) -> Workload {
    Workload { users, periods, unit: Unit::Day, ids, activity, seed: users }
}

fn check_against_comparison(workload: Workload) {
    let results = Comparison { backends: Backend::all(), ..quick(&[]) };
    let results = results.run(&workload.generate().unwrap(), workload.source(), |_| {}).unwrap();
    for (backend, measured) in Backend::all().iter().zip(&results.backends) {
        let (forecast, what) =
            (Plan { workload, ..Plan::default() }.forecast(backend).unwrap(), (backend, workload));
        assert_within_15_percent(forecast.bytes.unwrap(), measured.bytes.unwrap(), what);
        assert_within_15_percent(
            forecast.dictionary_bytes,
            measured.dictionary_bytes.unwrap(),
            what,
        );
        assert_within_15_percent(
            forecast.active_bytes.unwrap(),
            measured.operations.active.ok().unwrap().bytes,
            what,
        );
        let first_seen = measured.operations.first_seen.ok();
        assert_eq!(forecast.first_seen_bytes.is_some(), first_seen.is_some());

        // One run is one draw of each error, so only their size can be held to.
        let retention = measured.operations.retention.ok().unwrap().error.unwrap();
        let first_seen_error = first_seen.map(|measured| measured.error.unwrap().max);
        // Whether or not two ids collide moves the worst cell by a user or two.
        let two_users = 2.0 / workload.cohort(0).len() as f64;
        let errors = [
            (forecast.retention_error, Some(retention.mean), 0.001),
            (forecast.retention_worst, Some(retention.max), two_users.max(0.001)),
            (forecast.first_seen_error, first_seen_error, 0.001),
        ];
        for (predicted, measured, slack) in errors {
            let Some((predicted, measured)) = predicted.zip(measured) else { continue };
            assert!(
                predicted.max(measured) <= 2.5 * predicted.min(measured) + slack,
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
        for backend in ["set", "bitmap", "roaring", "hll", "theta", "bloom", "sample"]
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
            let column = |&values: &u64| SegmentColumn { name: values.to_string(), values };
            let design = Design { keep: vec![(Unit::Day, kept)], ..Design::default() };
            let segments = segments.iter().map(column).collect();
            let plan = Plan { workload, segments, design, ..Plan::default() };
            assert_within_15_percent(
                plan.forecast(&backend).unwrap().bytes.unwrap(),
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
        Plan { workload, design: Design { keep, ..Design::default() }, ..Plan::default() }
            .forecast(&Backend::named("roaring").unwrap())
            .unwrap()
            .bytes
            .unwrap()
    };
    assert_within_15_percent(
        bytes(daily, vec![(Unit::Week, 10)]) - bytes(daily, vec![]),
        bytes(weekly, vec![]),
        "weeks",
    );
}

#[test]
fn a_plan_chooses_as_a_comparison_of_its_workload_does() {
    for (ids, max_error) in [(IdKind::Uuid, 0.05), (IdKind::Shuffled, 0.02), (IdKind::Sparse, 0.1)]
    {
        let workload = workload(60_000, 10, ids, None);
        let mut comparison = Comparison { backends: Backend::all(), ..quick(&[]) };
        comparison.budgets.max_error = Some(max_error);
        let measured = comparison.run(&workload.generate().unwrap(), workload.source(), |_| {});
        let measured = measured.unwrap().recommendations;
        let plan = Plan { workload, budgets: comparison.budgets, ..Plan::default() };
        let planned = plan.verdict(&Backend::all(), None).unwrap().recommendations;
        for job in Job::ALL {
            let [planned, measured] = [&planned, &measured].map(|it| it.get(job).chosen().unwrap());
            // A sample's rate follows the very cells of a log, so its last digit may differ.
            let ratio = planned.memory.unwrap() as f64 / measured.memory.unwrap() as f64;
            let is_tie = (0.97..1.03).contains(&ratio);
            assert!(planned.kind() == measured.kind() || is_tie, "{ids} at {job}");
            assert_within_15_percent(planned.memory.unwrap(), measured.memory.unwrap(), (ids, job));
        }
    }
}

#[test]
fn presence_is_planned_at_its_peak() {
    let timeout = Duration::from_secs(120);
    for ids in [IdKind::Uuid, IdKind::Shuffled] {
        let workload = workload(50_000, 5, ids, None);
        let everyone: Ids = (0..50_000).map(workload.ids()).collect();
        // The last buckets of a numbering are written to the next one too.
        let (_board, measured) = Meter::measure(|| {
            let board = cohortkit_live::Presence::in_memory(timeout).unwrap();
            for bucket in 226..240 {
                board.heartbeat(&everyone, SystemTime::UNIX_EPOCH + timeout / 12 * bucket).unwrap();
            }
            board
        });
        let plan = Plan { workload, presence: Some(Presence { users: 50_000 }), ..Plan::default() };
        let planned = plan.verdict(&[], None).unwrap().presence.unwrap();
        assert_within_15_percent(planned.bytes.unwrap(), measured, ids);
    }
}

#[test]
fn a_plan_prices_only_what_can_answer_and_bounds_each_segment() {
    let [hll, theta] = ["hll-p14", "theta-k4096"].map(|name| Backend::named(name).unwrap());
    let whole = Plan::default();
    let segments = vec![SegmentColumn { name: "country".into(), values: 20 }];
    let by_country = Plan { segments, ..Plan::default() };
    let unsupported = by_country.forecast(&hll).unwrap();
    assert!(
        unsupported.retention_bound.is_none() && unsupported.note.unwrap().contains("by segment")
    );
    let bound = |plan: &Plan| plan.forecast(&theta).unwrap().retention_bound.unwrap();
    assert!(bound(&by_country) > 4.0 * bound(&whole));

    let no_signups = Plan { cohorts: Cohorts::FirstActivity, ..Plan::default() };
    assert!(no_signups.forecast(&hll).unwrap().note.unwrap().contains("cannot tell who is new"));
}
