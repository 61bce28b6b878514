//! Funnels on random logs, against a search of every way to take the steps.

use std::{collections::BTreeMap, time::Duration};

use cohortkit_analytics::{Calendar, Filter, Funnel, FunnelRow, Order, Question, Recorder, Scope};
use cohortkit_core::{Estimate, Ids, Labels, Time, Unit};
use cohortkit_testkit::for_all;
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::cases::{Case, Counts, Row, User, add, cases, shown};

fn funnels() -> impl Strategy<Value = (Case, Funnel)> {
    let steps = vec(select(&["a", "b", "c"][..]), 1..5);
    let periods = option::weighted(0.4, 0..12_usize);
    let strides = option::weighted(0.4, prop_oneof![0..1500_i64, Just(0), Just(1000)]);
    (cases(), steps, periods, strides, prop::bool::weighted(0.25)).prop_map(
        |(case, steps, within, strides, per_cohort)| {
            let funnel = Funnel {
                steps: steps.into_iter().map(Into::into).collect(),
                within,
                within_time: strides.map(|it| Duration::from_secs((it * case.stride()) as u64)),
                order: None,
                per_cohort,
                start_event: case.start_event.map(Into::into),
                scope: case.scope.clone(),
            };
            (case, funnel)
        },
    )
}

/// Whether one row may pass the step after another's. `taken` has the rows used so far, in order.
type Follows = fn(taken: &[&Row], next: &Row) -> bool;

fn in_time_order(taken: &[&Row], next: &Row) -> bool {
    taken.iter().all(|&row| !std::ptr::eq(row, next) && row.second <= next.second)
}

fn in_period_order(taken: &[&Row], next: &Row) -> bool {
    taken.iter().all(|row| row.period <= next.period)
}

/// The most steps that can be passed after some that have been, trying every row for each.
fn longest<'a>(funnel: &Funnel, user: &User<'a>, taken: &[&'a Row], follows: Follows) -> usize {
    let Some(step) = funnel.steps.get(taken.len()) else { return taken.len() };
    let is_in_time = |row: &Row| {
        funnel.within.is_none_or(|limit| row.period - taken[0].period <= limit as i64)
            && funnel
                .within_time
                .is_none_or(|it| row.second - taken[0].second <= it.as_secs() as i64)
    };
    let next = user.rows.iter().filter(|row| row.event == step && is_in_time(row));
    let next = next.filter(|row| follows(taken, row));
    let depths = next.map(|&row| longest(funnel, user, &[taken, &[row]].concat(), follows));
    depths.max().unwrap_or(taken.len())
}

/// The users at each step, by cohort and segment. The cohort of a row for all is -1.
fn search(case: &Case, funnel: &Funnel, follows: Follows) -> Counts {
    let mut counts = Counts::new();
    for user in case.users() {
        let starts = user.rows.iter().copied().filter(|row| row.event == funnel.steps[0]);
        let mut cohort = -1;
        let mut starts_by_segment = BTreeMap::<_, Vec<_>>::new();
        if funnel.has_cohorts() {
            let Some(joined) = user.joined.filter(|at| case.shown.contains(at)) else { continue };
            cohort = if funnel.per_cohort { joined } else { -1 };
            for segment in user.segments(&case.scope, joined) {
                starts_by_segment.insert(segment, starts.clone().collect());
            }
        } else {
            let has = |row: &Row, filter: &Filter| {
                filter.values.iter().any(|value| shown(value) == row.value(&filter.column))
            };
            let Scope { filters, by, .. } = &case.scope;
            for row in starts.filter(|row| case.is_within_dates(row)) {
                if filters.iter().all(|filter| filter.is_negated || has(row, filter)) {
                    let values = Vec::from_iter(by.iter().map(|column| row.value(column)));
                    let segment = (!by.is_empty()).then(|| values.join(" / "));
                    starts_by_segment.entry(segment).or_default().push(row);
                }
            }
            let is_unwanted = |row: &&Row| filters.iter().any(|it| it.is_negated && has(row, it));
            starts_by_segment.retain(|_, starts| !starts.iter().any(is_unwanted));
        }
        for (segment, starts) in starts_by_segment {
            let depths = starts.into_iter().map(|row| longest(funnel, &user, &[row], follows));
            for step in 0..depths.max().unwrap_or(0) {
                add(&mut counts, cohort, vec![segment.clone()], step, 1);
            }
        }
    }
    counts
}

/// One end of each count, in the same form. `first` is the index of the log's first period.
fn counts(rows: &[FunnelRow], first: i64, end: fn(Estimate) -> f64) -> Counts {
    let mut counts = Counts::new();
    for row in rows {
        let cohort = row.cohort.map_or(-1, |period| i64::from(period.index) - first);
        for (step, users) in row.steps.iter().enumerate() {
            add(&mut counts, cohort, vec![row.segment.clone()], step, end(users.unwrap()) as u64);
        }
    }
    counts
}

fn is_at_most(fewer: &Counts, more: &Counts) -> bool {
    fewer.iter().all(|(place, users)| more.get(place).is_some_and(|limit| users <= limit))
}

#[test]
fn a_log_gives_the_count_in_time_order() {
    for_all(600, funnels(), |(case, funnel)| {
        let expected = search(&case, &funnel, in_time_order);
        case.check_log(&funnel, |rows, first| {
            let rows = rows.unwrap();
            assert_eq!(counts(&rows, first, |users| users.low), expected);
            assert_eq!(counts(&rows, first, |users| users.high), expected);
        });
    });
}

#[test]
fn sets_give_bounds_that_hold_the_count_in_time_order() {
    for_all(200, funnels(), |(case, funnel)| {
        let truth = search(&case, &funnel, in_time_order);
        let funnel = Funnel { order: Some(Order::Period), ..funnel };
        case.check(&funnel, |rows, first| {
            let rows = rows.unwrap();
            assert!(is_at_most(&counts(&rows, first, |users| users.low), &truth));
            assert!(is_at_most(&truth, &counts(&rows, first, |users| users.value)));
        });
    });
}

#[test]
fn the_bounds_are_as_close_as_periods_allow() {
    let in_later_periods: Follows = |taken, next| taken.iter().all(|row| row.period < next.period);
    for_all(100, funnels(), |(mut case, mut funnel)| {
        funnel.within_time = None;
        if !funnel.has_cohorts() {
            case.scope = Scope::default();
            funnel.scope = Scope::default();
        }
        let [low, high] = [in_later_periods, in_period_order].map(|it| search(&case, &funnel, it));
        case.check_sets(&funnel, |rows, first| {
            let rows = rows.unwrap();
            assert_eq!(counts(&rows, first, |users| users.low), low);
            assert_eq!(counts(&rows, first, |users| users.high), high);
        });
    });
}

#[test]
fn a_log_of_many_users_in_no_order_gives_the_exact_count() {
    // Each user views at 100 and pays ten times. Every third pays once after viewing.
    let row = |n: u64| {
        let (user, turn) = (n % 20_000, n / 20_000);
        let is_late = turn == 3 && user % 3 == 0;
        if turn == 7 {
            (user, 100, "view")
        } else {
            (user, turn as i64 + 200 * i64::from(is_late), "pay")
        }
    };
    let funnel = Funnel { steps: vec!["view".into(), "pay".into()], ..Funnel::default() };
    let recorder = Recorder::new(Calendar::utc(Unit::Day));
    let mut recorder = recorder.for_question(&funnel.needs().unwrap()).unwrap();
    for rows in Vec::from_iter((0..220_000).map(|n| row(n * 7919 % 220_000))).chunks(9000) {
        let users = Ids::from_iter(rows.iter().map(|row| row.0));
        let times = Vec::from_iter(rows.iter().map(|row| Time::Utc(row.1)));
        let events = Labels::from_iter(rows.iter().map(|row| row.2));
        recorder.record(&users, &times, Some(&events), &[]).unwrap();
    }
    let rows = crate::ask(&recorder.finish().unwrap(), "bitmap", &funnel).unwrap();
    assert_eq!(rows[0].steps, [20_000, 6667].map(|users| Some(Estimate::exact(users))));
}
