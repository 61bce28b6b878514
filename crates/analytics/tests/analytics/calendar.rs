//! Which period a time is in, and what a recording holds.

use std::collections::BTreeMap;

use cohortkit_analytics::{Calendar, MAX_SEGMENT_VALUES, Recorder, State, WeekStart};
use cohortkit_core::{Ids, Labels, Time, Unit};
use cohortkit_testkit::for_all;
use proptest::{collection::vec, sample::select};

use crate::{ZONES, calendar, counts, matrix, record};

/// The label and counts of one user's cohort.
fn one_user(calendar: Calendar, times: &[&str]) -> (String, Vec<u64>) {
    let activity =
        record(Recorder::new(calendar), &Vec::from_iter(times.iter().map(|&at| (1, at)))).unwrap();
    let matrix = matrix(&activity);
    assert_eq!(matrix.cohorts().len(), 1);
    (
        activity.calendar().label(activity.timeline().period(0)),
        counts(&matrix).concat().into_iter().flatten().collect(),
    )
}

#[test]
fn weeks_run_across_the_turn_of_the_year() {
    let weeks = || Calendar::utc(Unit::Week);
    assert_eq!(one_user(weeks(), &["2025-12-30", "2026-01-06"]), ("2026-W01".into(), vec![1, 1]));
    assert_eq!(one_user(weeks(), &["2026-12-22", "2027-01-01", "2027-01-04"]).1, [1, 1, 1]);
    assert_eq!(one_user(weeks(), &["2027-01-01"]).0, "2026-W53");
}

#[test]
fn the_week_start_decides_whether_sunday_is_a_return() {
    let weekend = ["2026-06-06", "2026-06-07"];
    assert_eq!(one_user(Calendar::utc(Unit::Week), &weekend), ("2026-W23".into(), vec![1]));
    let sundays = Calendar::new(Unit::Week, "UTC", WeekStart::Sunday).unwrap();
    assert_eq!(one_user(sundays, &weekend), ("2026-05-31".into(), vec![1, 1]));
}

#[test]
fn days_follow_the_zones_clock() {
    let evening = ["2026-06-01T16:30Z", "2026-06-01T17:30Z"];
    assert_eq!(one_user(calendar(Unit::Day, "Asia/Ho_Chi_Minh"), &evening).1, [1, 1]);
    assert_eq!(one_user(calendar(Unit::Day, "UTC"), &evening).1, [1]);
    let long_day = ["2026-11-01T04:30Z", "2026-11-02T04:30Z"];
    assert_eq!(one_user(calendar(Unit::Day, "America/New_York"), &long_day).1, [1]);
    assert!(Calendar::new(Unit::Day, "Mars/Olympus", WeekStart::Monday).is_err());
}

#[test]
fn hours_are_real_hours_when_the_clock_changes() {
    let hours = || calendar(Unit::Hour, "America/New_York");
    let repeated = one_user(hours(), &["2026-11-01T01:30-04:00", "2026-11-01T01:30-05:00"]);
    assert_eq!(repeated, ("2026-11-01T01-04".into(), vec![1, 1]));
    assert_eq!(one_user(hours(), &["2026-03-08T01:30", "2026-03-08T03:30"]).1, [1, 1]);
}

#[test]
fn the_last_period_is_partial_unless_its_last_day_is_declared_finished() {
    let last_state = |recorder| {
        let matrix = matrix(&record(recorder, &[(1, "2026-06-30T23:59")]).unwrap());
        matrix
            .cohorts()
            .flat_map(|cohort| cohort.cells())
            .last()
            .map(|cell| (cell.offset.first, cell.state))
    };
    let until =
        |day: &str| Recorder::as_of(Calendar::utc(Unit::Month), day.parse().unwrap()).unwrap();
    assert_eq!(last_state(Recorder::new(Calendar::utc(Unit::Month))), Some((0, State::Partial)));
    assert_eq!(last_state(until("2026-06-30")), Some((0, State::Complete)));
    assert_eq!(last_state(until("2026-07-01")), Some((1, State::Partial)));
}

#[test]
fn an_earlier_event_that_arrives_later_sets_the_cohort() {
    let found = one_user(Calendar::utc(Unit::Day), &["2026-06-05", "2026-06-01"]);
    assert_eq!(found, ("2026-06-01".into(), vec![1, 0, 0, 0, 1]));
}

#[test]
fn impossible_times_and_endless_timelines_are_refused() {
    let error = |unit, events: &[(u64, &str)]| {
        record(Recorder::new(Calendar::utc(unit)), events).unwrap_err().to_string()
    };
    assert!(error(Unit::Hour, &[(1, "2024-01-01"), (1, "2026-06-01")]).contains("limit of 10000"));
    assert!(error(Unit::Day, &[(1, "0001-01-01")]).contains("1900"));
    assert!(error(Unit::Day, &[]).contains("no events"));
}

#[test]
fn longer_periods_roll_up_to_what_recording_them_gives() {
    let events = vec((0..40_u64, 0..2000_i64, "[ab]", "[xy]?"), 1..200);
    for_all(50, (select(ZONES), events), |(zone, events)| {
        let sets = |recorded: Unit, unit| {
            let mut recorder = Recorder::new(calendar(recorded, zone));
            for (user, step, event, plan) in &events {
                let (users, times) =
                    (Ids::from_iter([*user]), [Time::Utc(1_772_000_000 + step * 1999)]);
                let [event, plan] = [event, plan].map(|label| Labels::from_iter([label]));
                recorder.record(&users, &times, Some(&event), &[("plan", &plan)]).unwrap();
            }
            let activity = recorder.finish().unwrap().in_unit(unit).unwrap();
            (activity.timeline(), BTreeMap::from_iter(activity.sets()))
        };
        assert_eq!(sets(Unit::Hour, Unit::Day), sets(Unit::Day, Unit::Day));
        assert_eq!(sets(Unit::Day, Unit::Week), sets(Unit::Week, Unit::Week));
        assert_eq!(sets(Unit::Hour, Unit::Month), sets(Unit::Month, Unit::Month));
    });
}

#[test]
fn a_column_with_too_many_values_is_refused() {
    let record = |count: usize| {
        let values = Labels::from_iter((0..count).map(|value| value.to_string()));
        let (users, times) = (Ids::from_iter(0..count as u64), vec![Time::Utc(0); count]);
        Recorder::new(Calendar::utc(Unit::Day)).record(&users, &times, None, &[("city", &values)])
    };
    assert_eq!(record(MAX_SEGMENT_VALUES), Ok(()));
    let error = record(MAX_SEGMENT_VALUES + 1).unwrap_err().to_string();
    assert!(error.contains("\"city\"") && error.contains("limit of 1024"), "{error}");
}
