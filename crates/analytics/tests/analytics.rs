//! The worked cases, and each metric against a calculation user by user.

use std::collections::{BTreeMap, BTreeSet};

use cohortkit_analytics::{
    Activity, Calendar, Entry, Recorder, Retention, State, Timeline, WeekStart, active_users,
    retention,
};
use cohortkit_backends::Backend;
use cohortkit_core::{Ids, Key, Period, Store, Time, Unit};
use cohortkit_testkit::for_all;
use jiff::{
    Timestamp, ToSpan,
    civil::{DateTime, Weekday},
    tz::TimeZone,
};
use proptest::{collection::vec, sample::select};

const ZONES: &[&str] =
    &["UTC", "America/New_York", "Asia/Kathmandu", "America/Santiago", "Pacific/Auckland"];

fn time(text: &str) -> Time {
    match text.parse::<Timestamp>() {
        Ok(instant) => Time::Utc(instant.as_second()),
        Err(_) => Time::Local(time(&format!("{}Z", text.parse::<DateTime>().unwrap())).seconds()),
    }
}

fn record(mut recorder: Recorder, events: &[(u64, &str)]) -> cohortkit_core::Result<Activity> {
    for &(user, at) in events {
        recorder.record(&Ids::from_iter([user]), &[time(at)], None, &[])?;
    }
    recorder.finish()
}

fn load(activity: &Activity, backend: &str) -> Box<dyn Store> {
    let mut store = Backend::named(backend).unwrap().open(activity.users()).unwrap();
    activity.load(&mut *store).unwrap();
    store
}

fn matrix(activity: &Activity) -> Retention {
    retention(&*load(activity, "bitmap"), activity.timeline(), Entry::Signup).unwrap()
}

fn counts(matrix: &Retention) -> Vec<Vec<Option<u64>>> {
    let row = |cohort: cohortkit_analytics::CohortRow| {
        cohort.cells().map(|cell| Some(cell.users?.value as u64)).collect()
    };
    matrix.cohorts().map(row).collect()
}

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

fn calendar(unit: Unit, zone: &str) -> Calendar {
    Calendar::new(unit, zone, WeekStart::Monday).unwrap()
}

fn days_until(last_day: &str) -> Recorder {
    Recorder::as_of(Calendar::utc(Unit::Day), last_day.parse().unwrap()).unwrap()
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
fn the_mean_pools_complete_cells_with_empty_ones_included() {
    let mean = |sizes: [u64; 2], returning: u64| {
        let joins = (0..sizes[0] + sizes[1])
            .map(|user| (user, if user < sizes[0] { "2026-06-01" } else { "2026-06-02" }));
        let events = Vec::from_iter(joins.chain((0..returning).map(|user| (user, "2026-06-02"))));
        matrix(&record(days_until("2026-06-03"), &events).unwrap()).mean()[1].map(|mean| mean.value)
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
        (matrix(&activity).mean()[7].map(|mean| mean.value), activity.users().len()),
        (Some(0.5), 4)
    );
}

#[test]
fn the_last_period_is_partial_unless_its_last_day_is_declared_finished() {
    let last_state = |recorder| {
        let matrix = matrix(&record(recorder, &[(1, "2026-06-30T23:59")]).unwrap());
        matrix
            .cohorts()
            .flat_map(|cohort| cohort.cells())
            .last()
            .map(|cell| (cell.offset, cell.state))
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
fn stray_times_and_endless_timelines_are_refused() {
    let error = |unit, events: &[(u64, &str)]| {
        record(Recorder::new(Calendar::utc(unit)), events).unwrap_err().to_string()
    };
    assert!(
        error(Unit::Month, &[(1, "1970-01-01"), (1, "2026-06-01")])
            .contains("from 1970-01 to 2026-06")
    );
    assert!(error(Unit::Hour, &[(1, "2024-01-01"), (1, "2026-06-01")]).contains("limit of 10000"));
    assert!(error(Unit::Day, &[(1, "0001-01-01")]).contains("1900"));
    assert!(error(Unit::Day, &[]).contains("no events"));
}

#[test]
fn an_unrecorded_period_is_missing_and_a_dropped_user_is_not_new_again() {
    let day = |index| Period { unit: Unit::Day, index };
    let mut store = Backend::named("set").unwrap().open(&Ids::default()).unwrap();
    for (index, users) in [(0, &[1][..]), (1, &[1, 2]), (3, &[2, 3])] {
        store.insert(&Key::active(day(index)), users).unwrap();
        store.record(day(index)).unwrap();
    }
    store.drop_before(day(1)).unwrap();
    let timeline = Timeline::new(day(1), 3, true).unwrap();
    let matrix = retention(&*store, timeline, Entry::FirstActivity).unwrap();
    // Who was new on day 3 depends on day 2.
    assert_eq!(counts(&matrix), [vec![Some(1), None, Some(1)], vec![None, None], vec![None]]);
    assert_eq!(active_users(&*store, timeline, 2).unwrap(), [None, None]);

    let sketch = Backend::named("theta").unwrap().open(&Ids::default()).unwrap();
    assert!(retention(&*sketch, timeline, Entry::FirstActivity).is_err());
}

/// Periods since an arbitrary start, by the date library's own arithmetic.
fn naive_period(second: i64, unit: Unit, zone: &str, week_start: WeekStart) -> i64 {
    let zoned =
        Timestamp::from_second(second).unwrap().to_zoned_datetime(TimeZone::get(zone).unwrap());
    let days =
        |date: jiff::civil::Date| date.duration_since(jiff::civil::Date::ZERO).as_hours() / 24;
    let first_weekday =
        if week_start == WeekStart::Monday { Weekday::Monday } else { Weekday::Sunday };
    match unit {
        Unit::Hour => {
            (second - i64::from(zoned.minute()) * 60 - i64::from(zoned.second())).div_euclid(3600)
        }
        Unit::Day => days(zoned.date()),
        Unit::Week => days(zoned.date() - zoned.weekday().since(first_weekday).days()) / 7,
        Unit::Month => i64::from(zoned.year()) * 12 + i64::from(zoned.month()),
    }
}

#[test]
fn retention_and_active_users_match_a_calculation_user_by_user() {
    let units =
        select(vec![(Unit::Hour, 30), (Unit::Day, 600), (Unit::Week, 3000), (Unit::Month, 9000)]);
    let calendars = (units, select(ZONES), select(vec![WeekStart::Monday, WeekStart::Sunday]));
    // Just before clocks change in New York, Auckland and Santiago, and before 1970.
    let starts =
        select(vec![1_772_930_000_i64, 1_793_490_000, 1_775_280_000, 1_788_640_000, -50_000]);
    let inputs = (calendars, starts, vec((0..60_u64, 0..3600_i64), 1..300), 1..9_usize);
    for_all(200, inputs, |(((unit, stride), zone, week_start), start, events, window)| {
        let mut recorder = Recorder::new(Calendar::new(unit, zone, week_start).unwrap());
        let mut users = BTreeMap::<u64, BTreeSet<i64>>::new();
        for (user, step) in events {
            let second = start + step * stride;
            recorder
                .record(&Ids::from_iter([user << 20]), &[Time::Utc(second)], None, &[])
                .unwrap();
            users.entry(user).or_default().insert(naive_period(second, unit, zone, week_start));
        }
        let all = BTreeSet::from_iter(users.values().flatten().copied());
        let (first, last) = (*all.first().unwrap(), *all.last().unwrap());
        let count = |test: &dyn Fn(&BTreeSet<i64>) -> bool| {
            Some(users.values().filter(|periods| test(periods)).count() as u64)
        };
        let row = |cohort: i64| {
            Vec::from_iter((cohort..=last).map(|at| {
                count(&|periods| periods.first() == Some(&cohort) && periods.contains(&at))
            }))
        };
        let expected = Vec::from_iter((first..=last).map(row).filter(|row| row[0] > Some(0)));
        let run =
            |end: i64| count(&|periods| periods.range(end + 1 - window as i64..=end).count() > 0);
        let runs = Vec::from_iter((first + window as i64 - 1..=last).map(run));

        let activity = recorder.finish().unwrap();
        for store in ["set", "bitmap", "roaring"].map(|backend| load(&activity, backend)) {
            for entry in [Entry::Signup, Entry::FirstActivity] {
                assert_eq!(
                    counts(&retention(&*store, activity.timeline(), entry).unwrap()),
                    expected
                );
            }
            let active = active_users(&*store, activity.timeline(), window).unwrap();
            assert_eq!(
                Vec::from_iter(active.iter().map(|count| count.map(|count| count.value as u64))),
                runs
            );
        }
    });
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
                let [event, plan] =
                    [event, plan].map(|label| cohortkit_core::Labels::from_iter([label]));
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
