//! Every question on random logs, against a calculation user by user.

use std::collections::{BTreeMap, BTreeSet};

use cohortkit_analytics::{AbTest, Active, AnyOf, Lifecycle, Mode, Offset, Scope, State};
use cohortkit_testkit::for_all;
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    cases::{Counts, add, cases},
    count,
};

/// Some events of which any counts, or none for all activity.
fn events() -> impl Strategy<Value = &'static [&'static str]> {
    select(vec![&[][..], &[], &["b"], &["a", "c"]])
}

#[test]
fn retention() {
    let named =
        select(vec![&[][..], &[], &["0", "1", "7", "30"], &["1-3", "2-9", "4-6", "5", "8-90"]]);
    for_all(150, (cases(), events(), named, any::<bool>()), |(case, event, named, onward)| {
        let named = Vec::from_iter(named.iter().map(|offset| offset.parse::<Offset>().unwrap()));
        let onward = onward && named.iter().all(|offset| offset.first == offset.last);
        let offsets = if named.is_empty() {
            (0..=case.last as u16).map(Offset::from).collect()
        } else {
            named.clone()
        };
        let (mut sizes, mut retained) = (Counts::new(), Counts::new());
        for (user, joined) in case.members() {
            add(&mut sizes, joined, user.segments(&case.scope, joined), 0, 1);
            for (column, offset) in offsets.iter().enumerate() {
                let last = if onward { case.last } else { joined + i64::from(offset.last) };
                let is_back =
                    (joined + i64::from(offset.first)..=last).any(|at| user.did_any(event, at));
                add(
                    &mut retained,
                    joined,
                    user.segments(&case.scope, joined),
                    column,
                    is_back.into(),
                );
            }
        }
        let question =
            case.retention(event, if onward { Mode::OnOrAfter } else { Mode::On }, named);
        case.check(&question, |matrix, _| {
            let (matrix, mut found) = (matrix.unwrap(), (Counts::new(), Counts::new()));
            let mut pools = BTreeMap::<_, (u64, u64)>::new();
            for cohort in matrix.cohorts() {
                let (joined, size) = (cohort.position as i64, count(cohort.size).unwrap());
                let segment = || vec![matrix.segments()[cohort.segment].clone()];
                add(&mut found.0, joined, segment(), 0, size);
                for (column, cell) in cohort.cells().enumerate() {
                    let state = match [cell.offset.first, cell.offset.last]
                        .map(|offset| joined + i64::from(offset))
                    {
                        [first, _] if first > case.last => State::Future,
                        [_, last] if last >= case.last => State::Partial,
                        _ => State::Complete,
                    };
                    assert_eq!((cell.state, cell.users.is_none()), (state, state == State::Future));
                    add(&mut found.1, joined, segment(), column, count(cell.users).unwrap_or(0));
                    if state == State::Complete {
                        let pool = pools.entry((cohort.segment, column)).or_default();
                        *pool = (pool.0 + count(cell.users).unwrap(), pool.1 + size);
                    }
                }
            }
            assert_eq!((&found.0, &found.1), (&sizes, &retained));
            for (segment, means) in matrix.means().into_iter().enumerate() {
                for (column, mean) in means.into_iter().enumerate() {
                    let pool = pools.get(&(segment, column));
                    assert_eq!(
                        mean.map(|mean| mean.value),
                        pool.map(|pool| pool.0 as f64 / pool.1 as f64)
                    );
                }
            }
        });
    });
}

#[test]
fn active_users() {
    for_all(100, (cases(), vec(1..40_usize, 1..4), events()), |(case, windows, did)| {
        let (negated, plain): (Vec<_>, _) =
            case.scope.filters.iter().cloned().partition(|filter| filter.is_negated);
        let kept = Scope { filters: plain, ..case.scope.clone() };
        let unwanted = Scope { filters: negated, ..Scope::default() };
        let mut expected = Counts::new();
        for (user, period) in
            case.shown.clone().flat_map(|period| case.users().map(move |user| (user, period)))
        {
            for (column, &window) in windows.iter().enumerate() {
                let periods = period + 1 - window as i64..=period;
                let mut segments = BTreeSet::new();
                let mut left_out = BTreeSet::new();
                for at in periods.filter(|&at| user.did_any(did, at)) {
                    let is_wanted = !user.segments(&unwanted, at).is_empty();
                    if is_wanted { &mut segments } else { &mut left_out }
                        .extend(user.segments(&kept, at));
                }
                segments.retain(|segment| !left_out.contains(segment));
                add(&mut expected, period, segments.into_iter().collect(), column, 1);
            }
        }
        case.check(
            &Active {
                windows: windows.clone(),
                did: AnyOf::new(did.iter().copied()),
                scope: case.scope.clone(),
            },
            |rows, first| {
                let mut found = Counts::new();
                for row in rows.unwrap() {
                    let period = i64::from(row.period.index) - first;
                    for (column, figure) in row.windows.iter().enumerate() {
                        let is_whole = (windows[column] as i64 - 1..case.last).contains(&period);
                        assert_eq!(
                            figure.state,
                            if is_whole { State::Complete } else { State::Partial }
                        );
                        add(
                            &mut found,
                            period,
                            vec![row.segment.clone()],
                            column,
                            count(figure.value).unwrap(),
                        );
                    }
                }
                assert_eq!(found, expected);
            },
        );
    });
}

#[test]
fn lifecycle() {
    for_all(100, (cases(), events()), |(case, did)| {
        let mut expected = Counts::new();
        for (user, now) in case
            .shown
            .clone()
            .flat_map(|period| case.users_active_by(did).map(move |user| (user, period)))
        {
            let ([was, is], is_new) =
                ([now - 1, now].map(|at| user.did_any(did, at)), user.joined == Some(now));
            let groups = [
                (is_new, now),
                (is && was, now),
                (is && !was && !is_new, now),
                (was && !is, now - 1),
            ];
            for (column, (belongs, carried)) in groups.into_iter().enumerate() {
                add(
                    &mut expected,
                    now,
                    user.segments(&case.scope, carried),
                    column,
                    belongs.into(),
                );
            }
        }
        let question = Lifecycle {
            start_event: case.start_event.map(Into::into),
            did: AnyOf::new(did.iter().copied()),
            scope: case.scope.clone(),
        };
        case.check(&question, |rows, first| {
            let mut found = Counts::new();
            for row in rows.unwrap() {
                for (column, group) in row.groups.into_iter().enumerate() {
                    let period = i64::from(row.period.index) - first;
                    add(
                        &mut found,
                        period,
                        vec![row.segment.clone()],
                        column,
                        count(group.value).unwrap(),
                    );
                }
            }
            assert_eq!(found, expected);
        });
    });
}

#[test]
fn ab_tests() {
    for_all(100, cases(), |mut case| {
        case.scope.by = vec!["plan".into()];
        case.scope.filters.retain(|filter| filter.column != "plan");
        // For each variant: those enrolled, and at each offset those mature and those retained.
        let (mut expected, mut left_out) = (BTreeMap::<String, [u64; 5]>::new(), [0, 0]);
        for (user, joined) in case.members() {
            let plans = BTreeSet::from_iter(user.rows.iter().map(|row| row.values[1]));
            let Some(Some(variant)) = user.segments(&case.scope, joined).pop() else { continue };
            if plans.len() > 1 || variant == "(none)" {
                left_out[usize::from(plans.len() <= 1)] += 1;
                continue;
            }
            let sums = expected.entry(variant).or_default();
            sums[0] += 1;
            for (column, at) in
                [(1, joined + 1), (3, joined + 4)].into_iter().filter(|(_, at)| *at < case.last)
            {
                sums[column] += 1;
                sums[column + 1] += u64::from(user.did(None, at..=at));
            }
        }
        let retention = case.retention(&[], Mode::On, vec![1.into(), 4.into()]);
        case.check(&AbTest { retention, ..AbTest::by("plan") }, |result, _| {
            assert_eq!(result.is_ok(), expected.len() == 2, "{result:?}");
            let Ok(result) = result else { return };
            let found = result.variants.iter().map(|variant| {
                let [a, b] = [0, 1].map(|offset| variant.outcomes[offset].unwrap().retained);
                (
                    variant.name.clone(),
                    [variant.enrolled.unwrap(), a.size, a.users, b.size, b.users],
                )
            });
            assert_eq!(BTreeMap::from_iter(found), expected);
            assert_eq!([result.in_two_variants, result.in_no_variant], left_out.map(Some));
        });
    });
}

#[test]
fn an_ab_test_on_a_log_counts_no_return_from_before_the_start() {
    for_all(150, (cases(), events()), |(mut case, returns)| {
        case.scope = Scope::by("plan");
        let mut expected = 0;
        for (user, joined) in case.users().filter_map(|user| user.joined.map(|at| (user, at))) {
            let plans = BTreeSet::from_iter(user.rows.iter().map(|row| row.values[1]));
            let started = case.started(&user).unwrap();
            let is_back = user.rows.iter().any(|row| {
                let is_return = returns.is_empty() || returns.contains(&row.event);
                is_return && row.period == joined && row.second >= started
            });
            expected += u64::from(is_back && plans.len() == 1 && joined < case.last);
        }
        let retention = case.retention(returns, Mode::On, vec![0.into()]);
        case.check_log(&AbTest { retention, ..AbTest::by("plan") }, |result, _| match result {
            Ok(result) => {
                let outcomes = result.variants.iter().map(|variant| variant.outcomes[0].unwrap());
                assert_eq!(outcomes.map(|it| it.retained.users).sum::<u64>(), expected);
            }
            Err(error) => assert!(error.to_string().contains("fewer than two variants")),
        });
    });
}
