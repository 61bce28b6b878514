//! The worked cases of each question, and what a sketch makes of them.

use cohortkit_analytics::{
    Active, Activity, Calendar, Funnel, Lifecycle, Recorder, Retention, Scope, State,
};
use cohortkit_core::{Error, Ids, Unit};

use crate::{ask, count, counts, days_until, matrix, record, time};

fn daily(events: &[(u64, &str)]) -> Activity {
    record(Recorder::new(Calendar::utc(Unit::Day)), events).unwrap()
}

fn funnel(steps: &[&str]) -> Funnel {
    Funnel { steps: steps.iter().map(|&step| step.into()).collect(), ..Funnel::default() }
}

#[test]
fn the_mean_pools_complete_cells_with_empty_ones_included() {
    let mean = |sizes: [u64; 2], returning: u64| {
        let joins = (0..sizes[0] + sizes[1])
            .map(|user| (user, if user < sizes[0] { "2026-06-01" } else { "2026-06-02" }));
        let events = Vec::from_iter(joins.chain((0..returning).map(|user| (user, "2026-06-02"))));
        matrix(&record(days_until("2026-06-03"), &events).unwrap()).means()[0][1]
            .map(|mean| mean.value)
    };
    assert_eq!((mean([4, 4], 1), mean([2, 8], 2)), (Some(0.125), Some(0.2)));
}

#[test]
fn young_cohorts_and_later_events_stay_out_of_the_mean() {
    let events = [
        (1, "2026-06-01"),
        (2, "2026-06-01"),
        (1, "2026-06-08"),
        (3, "2026-06-09"),
        (4, "2026-06-09"),
        (5, "2026-06-11"),
    ];
    let activity = record(days_until("2026-06-10"), &events).unwrap();
    assert_eq!(
        (matrix(&activity).means()[0][7].map(|mean| mean.value), activity.users().len()),
        (Some(0.5), 4)
    );
}

#[test]
fn day_seven_is_in_the_future_for_a_young_cohort() {
    let events = [(1, "2026-06-01"), (2, "2026-06-01"), (1, "2026-06-08"), (3, "2026-06-09")];
    let question = Retention { offsets: vec![7.into()], ..Retention::default() };
    let matrix =
        ask(&record(days_until("2026-06-10"), &events).unwrap(), "set", &question).unwrap();
    let cells = matrix.cohorts().flat_map(|cohort| cohort.cells());
    let cells = Vec::from_iter(cells.map(|cell| (cell.state, count(cell.users))));
    assert_eq!(cells, [(State::Complete, Some(1)), (State::Future, None)]);
}

#[test]
fn those_who_stay_away_are_dormant() {
    let activity =
        daily(&[(1, "2026-06-01"), (2, "2026-06-01"), (20, "2026-06-01"), (1, "2026-06-02")]);
    let today = &ask(&activity, "bitmap", &Lifecycle::default()).unwrap()[1];
    assert_eq!(today.groups.map(|group| count(group.value).unwrap()), [0, 1, 0, 2]);
}

#[test]
fn a_user_is_new_only_on_their_earliest_day() {
    let rows = ask(&daily(&[(1, "2026-06-05"), (1, "2026-06-01")]), "set", &Lifecycle::default());
    let new = Vec::from_iter(rows.unwrap().iter().map(|row| count(row.groups[0].value).unwrap()));
    assert_eq!(new, [1, 0, 0, 0, 0]);
}

#[test]
fn ids_that_agree_in_their_low_bits_are_different_users() {
    let events =
        Vec::from_iter((1..=40).flat_map(|id| [id, id + (1 << 32)]).map(|id| (id, "2026-06-01")));
    for backend in ["set", "bitmap", "roaring"] {
        let rows = ask(&daily(&events), backend, &Active::default()).unwrap();
        assert_eq!(count(rows[0].windows[0].value), Some(80));
    }
}

#[test]
fn a_step_taken_too_early_does_not_count() {
    let activity = daily(&[(1, "2026-06-01 pay"), (1, "2026-06-02 view")]);
    let rows = ask(&activity, "roaring", &funnel(&["view", "pay"])).unwrap();
    assert_eq!(Vec::from_iter(rows[0].steps.iter().copied().map(count)), [Some(1), Some(0)]);
}

#[test]
fn returns_from_before_the_log_began_are_missing_and_the_silent_stay_in_the_cohort() {
    let mut recorder = days_until("2026-06-03");
    recorder.record_signups(&Ids::from_iter([1, 2, 3]), &[time("2026-06-01"); 3], &[]).unwrap();
    let matrix = matrix(&record(recorder, &[(1, "2026-06-02"), (9, "2026-06-03")]).unwrap());
    assert_eq!(counts(&matrix), [[None, Some(1), Some(0)]]);
    assert_eq!(count(matrix.cohorts().next().unwrap().size), Some(3));
}

#[test]
fn disjoint_sets_on_a_sketch_give_an_interval_that_holds_zero() {
    let day = |user| (user, if user < 20_000 { "2026-06-01" } else { "2026-06-02" });
    let activity = daily(&Vec::from_iter((0..40_000).map(day)));
    for backend in ["hll", "theta", "bloom"] {
        let matrix = ask(&activity, backend, &Retention::default()).unwrap();
        let users = matrix.cohorts().next().unwrap().cell(1).unwrap().users.unwrap();
        assert!(users.contains(0) && users.value >= 0.0, "{backend}: {users}");
        let groups = ask(&activity, backend, &Lifecycle::default()).unwrap()[1].groups;
        let [new, returning, resurrected, dormant] = groups.map(|group| group.value.unwrap());
        assert!(returning.contains(0) && resurrected.contains(0), "{backend}: {groups:?}");
        for users in [new, dormant] {
            assert!((users.value - 20_000.0).abs() < users.high - users.low, "{backend}: {users}");
        }
    }
}

#[test]
fn a_backend_with_no_intersection_refuses_funnels_and_segmented_cohorts() {
    let activity = daily(&[(1, "2026-06-01 view plan=pro")]);
    let segmented = Retention { scope: Scope::by("plan"), ..Retention::default() };
    for backend in ["hll", "bloom"] {
        assert!(matches!(
            ask(&activity, backend, &funnel(&["view"])),
            Err(Error::Unsupported { .. })
        ));
        assert!(matches!(ask(&activity, backend, &segmented), Err(Error::Unsupported { .. })));
        let rows = ask(
            &activity,
            backend,
            &Active { windows: vec![7], did: None, scope: Scope::by("plan") },
        );
        assert!(rows.unwrap()[0].windows[0].value.unwrap().contains(1));
    }
    assert_eq!(counts(&ask(&activity, "theta", &segmented).unwrap()), [[Some(1)]]);
}

#[test]
fn an_unknown_name_is_an_error_that_lists_the_near_ones() {
    let activity =
        daily(&[(1, "2026-06-01 view country=France"), (1, "2026-06-01 purchase country=Peru")]);
    let error = |steps, filter: &str| {
        let scope = Scope { filters: vec![filter.parse().unwrap()], ..Scope::default() };
        ask(&activity, "set", &Funnel { scope, ..funnel(steps) }).unwrap_err().to_string()
    };
    assert!(
        error(&["purchse"], "country=Peru")
            .ends_with(r#"event "purchse": did you mean "purchase"?"#)
    );
    assert!(error(&["zzz"], "country=Peru").ends_with(r#"choose from "purchase", "view""#));
    assert!(error(&["view"], "county=Peru").ends_with(r#"did you mean "country"?"#));
    assert!(error(&["view"], "country=france").ends_with(r#"did you mean "France"?"#));
}

#[test]
fn empty_cohorts_of_a_long_timeline_have_no_rows() {
    let events = [(1, "2025-06-01T00:00"), (2, "2026-05-31T22:00"), (1, "2026-05-31T23:00")];
    let counts =
        counts(&matrix(&record(Recorder::new(Calendar::utc(Unit::Hour)), &events).unwrap()));
    assert_eq!((counts.len(), counts[0].len(), counts[0][8759]), (2, 8760, Some(1)));
    assert_eq!(counts[1], [Some(1), Some(0)]);
}
