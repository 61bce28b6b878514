//! Every question on random logs, against a calculation user by user that shares no code with it.

use std::collections::{BTreeMap, BTreeSet};

use cohortkit_analytics::{
    AbTest, Active, Calendar, Catalog, Filter, Funnel, Lifecycle, Mode, Offset, Question, Recorder,
    Retention, Scope, State, WeekStart,
};
use cohortkit_backends::Backend;
use cohortkit_core::{Ids, Labels, Time, Unit};
use cohortkit_testkit::for_all;
use jiff::{Timestamp, ToSpan, civil::Weekday, tz::TimeZone};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::{ZONES, count};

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

const COLUMNS: [&str; 2] = ["country", "plan"];

#[derive(Debug, Clone)]
struct Row {
    user: u64,
    second: i64,
    /// Counted from the log's first period.
    period: i64,
    event: &'static str,
    values: [&'static str; 2],
}

/// A log, and the options that most questions share.
#[derive(Debug, Clone)]
struct Case {
    calendar: (Unit, &'static str, WeekStart),
    rows: Vec<Row>,
    known: Vec<u64>,
    /// Each user's earliest is their signup. Only the user and the time count.
    signups: Vec<Row>,
    start_event: Option<&'static str>,
    scope: Scope,
    /// The periods that the scope shows, and the log's last.
    shown: std::ops::RangeInclusive<i64>,
    last: i64,
}

fn cases() -> impl Strategy<Value = Case> {
    let units =
        select(vec![(Unit::Hour, 30), (Unit::Day, 600), (Unit::Week, 3000), (Unit::Month, 9000)]);
    let calendars = (units, select(ZONES), select(vec![WeekStart::Monday, WeekStart::Sunday]));
    // Just before clocks change in New York, Auckland and Santiago, and before 1970.
    let starts =
        select(vec![1_772_930_000_i64, 1_793_490_000, 1_775_280_000, 1_788_640_000, -50_000]);
    let (event, country) = (|| select(&["a", "b", "c"][..]), select(&["fr", "us", ""][..]));
    let rows = vec((0..40_u64, 0..3600_i64, event(), country, 0..12_u64), 0..250);
    let signups = option::weighted(0.25, vec((0..50_u64, 0..3600_i64), 1..50));
    let joining = (vec(0..40_u64, 0..6), signups, option::weighted(0.3, event()));
    let by = select(vec![&[][..], &[], &["country"], &["plan", "country"]]);
    let filters = select(vec![&[][..], &[], &["plan=x"], &["plan=y", "country="]]);
    let scope =
        (by, filters, option::weighted(0.3, 0..1800_i64), option::weighted(0.3, 1800..3600_i64));
    (calendars, starts, rows, joining, scope).prop_map(|(calendar, start, rows, joining, scope)| {
        let (((unit, stride), zone, week_start), (known, signups, start_event)) =
            (calendar, joining);
        let period = |second| {
            naive_period(second, unit, zone, week_start)
                - naive_period(start, unit, zone, week_start)
        };
        let row = |(user, step, event, country, luck): (u64, i64, _, _, u64)| {
            // Most users keep one plan.
            let (second, plan) =
                (start + step * stride, if (user % 2 == 0) == (luck > 0) { "x" } else { "y" });
            Row { user, second, period: period(second), event, values: [country, plan] }
        };
        // These give the log every name, and its two ends.
        let fixed = [(60, 0, "a", "fr", 1), (61, 0, "b", "us", 1), (62, 3599, "c", "", 1)];
        let rows = Vec::from_iter(rows.into_iter().chain(fixed).map(row));
        let signups = signups.iter().flatten().map(|&(user, step)| row((user, step, "", "", 1)));

        let (by, filters, from, to) = scope;
        let date = |second: i64| {
            Timestamp::from_second(second)
                .unwrap()
                .to_zoned_datetime(TimeZone::get(zone).unwrap())
                .date()
        };
        // The periods of a step's day, found a quarter of an hour at a time.
        let periods_of_day = |step: i64| {
            let near = (-110..110).map(move |quarter| start + step * stride + quarter * 900);
            near.filter(move |&second| date(second) == date(start + step * stride)).map(period)
        };
        let first_shown = from.and_then(|step| periods_of_day(step).min());
        let last_shown = to.and_then(|step| periods_of_day(step).max());
        let last = period(start + 3599 * stride);
        let signups = Vec::from_iter(signups);
        Case {
            calendar: (unit, zone, week_start),
            rows,
            known,
            start_event: start_event.filter(|_| signups.is_empty()),
            signups,
            scope: Scope {
                from: from.map(|step| date(start + step * stride)),
                to: to.map(|step| date(start + step * stride)),
                by: by.iter().map(|&column| column.into()).collect(),
                filters: filters.iter().map(|filter| filter.parse().unwrap()).collect(),
            },
            shown: first_shown.unwrap_or(0).max(0)..=last_shown.unwrap_or(last).min(last),
            last,
        }
    })
}

/// One user's rows, and the period in which they joined.
struct User<'a> {
    rows: Vec<&'a Row>,
    joined: Option<i64>,
}

impl User<'_> {
    fn did(&self, event: Option<&str>, periods: std::ops::RangeInclusive<i64>) -> bool {
        self.rows.iter().any(|row| {
            periods.contains(&row.period) && event.is_none_or(|event| event == row.event)
        })
    }

    fn values(&self, column: &str, period: i64) -> BTreeSet<&str> {
        let column = COLUMNS.iter().position(|&known| known == column).unwrap();
        let values =
            self.rows.iter().filter(|row| row.period == period).map(|row| row.values[column]);
        let values = BTreeSet::from_iter(
            values.map(|value| if value.is_empty() { "(none)" } else { value }),
        );
        if values.is_empty() && self.joined == Some(period) { ["(none)"].into() } else { values }
    }

    /// The segments that they were in during a period.
    fn segments(&self, scope: &Scope, period: i64) -> Vec<Option<String>> {
        let holds = |Filter { column, value }: &Filter| {
            self.values(column, period).contains(if value.is_empty() {
                "(none)"
            } else {
                value.as_str()
            })
        };
        let everyone = Vec::from_iter(scope.filters.iter().all(holds).then_some(None));
        scope.by.iter().fold(everyone, |names, column| {
            let longer = |name: &Option<String>, value| {
                Some(name.as_ref().map_or(format!("{value}"), |name| format!("{name} / {value}")))
            };
            let values = self.values(column, period);
            names
                .iter()
                .flat_map(|name| values.iter().map(move |value| longer(name, value)))
                .collect()
        })
    }

    fn active_segments(&self, scope: &Scope, period: i64) -> Vec<Option<String>> {
        if self.did(None, period..=period) { self.segments(scope, period) } else { Vec::new() }
    }
}

/// Counts above 0, by period, segment and column.
type Counts = BTreeMap<(i64, Option<String>, usize), u64>;

fn add(counts: &mut Counts, period: i64, segments: Vec<Option<String>>, column: usize, users: u64) {
    for segment in segments.into_iter().filter(|_| users > 0) {
        *counts.entry((period, segment, column)).or_default() += users;
    }
}

impl Case {
    fn users(&self) -> impl Iterator<Item = User<'_>> {
        (0..63).map(|id| {
            let rows = Vec::from_iter(self.rows.iter().filter(|row| row.user == id));
            let entries = if self.signups.is_empty() { &self.rows } else { &self.signups };
            let entries = entries.iter().filter(|row| {
                row.user == id && self.start_event.is_none_or(|event| event == row.event)
            });
            User {
                rows,
                joined: entries.map(|row| row.period).min().filter(|_| !self.known.contains(&id)),
            }
        })
    }

    fn members(&self) -> impl Iterator<Item = (User<'_>, i64)> {
        self.users().filter_map(|user| {
            user.joined.filter(|joined| self.shown.contains(joined)).map(|joined| (user, joined))
        })
    }

    /// Checks the answer of each exact backend, with cohorts from an exact pass and by difference.
    /// `check` is also given the index of the log's first period.
    fn check<Q: Question>(
        &self,
        question: &Q,
        check: impl Fn(cohortkit_core::Result<Q::Answer>, i64),
    ) {
        let (unit, zone, week_start) = self.calendar;
        let mut recorder = Recorder::new(Calendar::new(unit, zone, week_start).unwrap());
        let users = |rows: &[Row]| Ids::from_iter(rows.iter().map(|row| row.user << 20));
        let times = |rows: &[Row]| Vec::from_iter(rows.iter().map(|row| Time::Utc(row.second)));
        for rows in self.rows.chunks(70) {
            let events = Labels::from_iter(rows.iter().map(|row| row.event));
            let values =
                [0, 1].map(|column| Labels::from_iter(rows.iter().map(|row| row.values[column])));
            let segments = Vec::from_iter(COLUMNS.into_iter().zip(&values));
            recorder.record(&users(rows), &times(rows), Some(&events), &segments).unwrap();
        }
        recorder.record_signups(&users(&self.signups), &times(&self.signups), &[]).unwrap();
        recorder.record_known(&Ids::from_iter(self.known.iter().map(|user| user << 20))).unwrap();
        let activity = recorder.finish().unwrap();
        let first = activity.timeline().indexes().start.into();

        for backend in ["set", "bitmap", "roaring"] {
            check(crate::ask(&activity, backend, question), first);
            let mut store = Backend::named(backend).unwrap().open(&Ids::default()).unwrap();
            let ids = store.resolve(activity.users()).unwrap();
            for (key, users) in activity.sets() {
                store
                    .insert(&key, &Vec::from_iter(users.iter().map(|&user| ids[user as usize])))
                    .unwrap();
            }
            activity.timeline().periods().for_each(|period| store.record(period).unwrap());
            let catalog = Catalog::of_store(&*store, activity.calendar().clone()).unwrap();
            // If every signup is of a known user, the store has none.
            if catalog.has_signups() != self.signups.is_empty() {
                check(question.ask(&*store, &catalog), first);
            }
        }
    }

    fn retention(&self, return_event: Option<&str>, mode: Mode, offsets: Vec<Offset>) -> Retention {
        let [start_event, return_event] =
            [self.start_event, return_event].map(|event| event.map(Into::into));
        Retention { start_event, return_event, mode, offsets, scope: self.scope.clone() }
    }
}

#[test]
fn retention() {
    let named =
        select(vec![&[][..], &[], &["0", "1", "7", "30"], &["1-3", "2-9", "4-6", "5", "8-90"]]);
    for_all(
        150,
        (cases(), option::of(Just("b")), named, any::<bool>()),
        |(case, event, named, onward)| {
            let named =
                Vec::from_iter(named.iter().map(|offset| offset.parse::<Offset>().unwrap()));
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
                    let last = if onward { i64::MAX } else { joined + i64::from(offset.last) };
                    let is_back = user.did(event, joined + i64::from(offset.first)..=last);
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
                        assert_eq!(
                            (cell.state, cell.users.is_none()),
                            (state, state == State::Future)
                        );
                        add(
                            &mut found.1,
                            joined,
                            segment(),
                            column,
                            count(cell.users).unwrap_or(0),
                        );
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
        },
    );
}

#[test]
fn active_users() {
    for_all(100, (cases(), vec(1..40_usize, 1..4)), |(case, windows)| {
        let mut expected = Counts::new();
        for (user, period) in
            case.shown.clone().flat_map(|period| case.users().map(move |user| (user, period)))
        {
            for (column, &window) in windows.iter().enumerate() {
                let periods = period + 1 - window as i64..=period;
                let segments = BTreeSet::from_iter(
                    periods.flat_map(|at| user.active_segments(&case.scope, at)),
                );
                add(&mut expected, period, segments.into_iter().collect(), column, 1);
            }
        }
        case.check(
            &Active { windows: windows.clone(), scope: case.scope.clone() },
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
    for_all(100, cases(), |case| {
        let mut expected = Counts::new();
        for (user, now) in
            case.shown.clone().flat_map(|period| case.users().map(move |user| (user, period)))
        {
            let ([was, is], is_new) =
                ([now - 1, now].map(|at| user.did(None, at..=at)), user.joined == Some(now));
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
        let question =
            Lifecycle { start_event: case.start_event.map(Into::into), scope: case.scope.clone() };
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
fn funnels() {
    let steps = vec(select(&["a", "b", "c"][..]), 1..5);
    for_all(
        200,
        (cases(), steps, option::of(0..12_usize), any::<bool>()),
        |(case, steps, within, per_cohort)| {
            // From each start in turn, take every step as early as can be.
            let depth = |user: &User| {
                let from = |start: i64| {
                    let end = within.map_or(case.last, |within| start + within as i64);
                    let next = |now: &mut i64, &step| {
                        (*now..=end).find(|&at| user.did(Some(step), at..=at)).map(|at| *now = at)
                    };
                    steps.iter().scan(start, next).count()
                };
                user.rows
                    .iter()
                    .filter(|row| row.event == steps[0])
                    .map(|row| from(row.period))
                    .max()
                    .unwrap_or(0)
            };
            let is_everyone =
                !per_cohort && case.start_event.is_none() && case.scope == Scope::default();
            let mut expected = Counts::new();
            for user in case.users() {
                let (cohort, segments) =
                    match user.joined.filter(|joined| case.shown.contains(joined)) {
                        _ if is_everyone => (-1, vec![None]),
                        Some(joined) => (
                            if per_cohort { joined } else { -1 },
                            user.segments(&case.scope, joined),
                        ),
                        None => continue,
                    };
                (0..depth(&user))
                    .for_each(|step| add(&mut expected, cohort, segments.clone(), step, 1));
            }
            let (steps, start_event) =
                (steps.iter().map(|&step| step.into()).collect(), case.start_event.map(Into::into));
            case.check(
                &Funnel { steps, within, per_cohort, start_event, scope: case.scope.clone() },
                |rows, first| {
                    let mut found = Counts::new();
                    for row in rows.unwrap() {
                        let cohort =
                            row.cohort.map_or(-1, |period| i64::from(period.index) - first);
                        for (step, &users) in row.steps.iter().enumerate() {
                            add(
                                &mut found,
                                cohort,
                                vec![row.segment.clone()],
                                step,
                                count(users).unwrap(),
                            );
                        }
                    }
                    assert_eq!(found, expected);
                },
            );
        },
    );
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
        let retention = case.retention(None, Mode::On, vec![1.into(), 4.into()]);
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
