//! Random logs, and what each of their users did, worked out with none of the library's code.

use std::collections::{BTreeMap, BTreeSet};

use cohortkit_analytics::{
    Activity, AnyOf, Calendar, Catalog, Filter, Mode, Needs, Offset, Question, Recorder, Retention,
    Scope, WeekStart,
};
use cohortkit_backends::Backend;
use cohortkit_core::{Ids, Labels, Time, Unit};
use jiff::{Timestamp, ToSpan, civil::Weekday, tz::TimeZone};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::ZONES;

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

/// For each unit, the seconds between the instants that a row can have.
const STRIDES: [(Unit, i64); 4] =
    [(Unit::Hour, 30), (Unit::Day, 600), (Unit::Week, 3000), (Unit::Month, 9000)];

const COLUMNS: [&str; 2] = ["country", "plan"];

#[derive(Debug, Clone)]
pub struct Row {
    user: u64,
    pub second: i64,
    /// Counted from the log's first period.
    pub period: i64,
    pub event: &'static str,
    pub values: [&'static str; 2],
}

/// A log, and the options that most questions share.
#[derive(Debug, Clone)]
pub struct Case {
    calendar: (Unit, &'static str, WeekStart),
    pub rows: Vec<Row>,
    known: Vec<u64>,
    /// Each user's earliest is their signup. Only the user and the time count.
    signups: Vec<Row>,
    pub start_event: Option<&'static str>,
    pub scope: Scope,
    /// The periods that the scope shows, and the log's last.
    pub shown: std::ops::RangeInclusive<i64>,
    pub last: i64,
}

pub fn cases() -> impl Strategy<Value = Case> {
    let units = select(&STRIDES[..]);
    let calendars = (units, select(ZONES), select(vec![WeekStart::Monday, WeekStart::Sunday]));
    // Just before clocks change in New York, Auckland and Santiago, and before 1970.
    let starts =
        select(vec![1_772_930_000_i64, 1_793_490_000, 1_775_280_000, 1_788_640_000, -50_000]);
    let (event, country) = (|| select(&["a", "b", "c"][..]), select(&["fr", "us", ""][..]));
    // Some rows share their instants.
    let step = prop_oneof![3 => 0..3600_i64, 1 => (0..4_i64).prop_map(|step| step * 1000)];
    let rows = vec((0..40_u64, step, event(), country, 0..12_u64), 0..250);
    let signups = option::weighted(0.25, vec((0..50_u64, 0..3600_i64), 1..50));
    let joining = (vec(0..40_u64, 0..6), signups, option::weighted(0.3, event()));
    let by = select(vec![&[][..], &[], &["country"], &["plan", "country"]]);
    let filters = select(vec![
        &[][..],
        &[],
        &["plan=x"],
        &["plan=y", "country="],
        &["country!=fr"],
        &["country in fr,"],
        &["plan=x", "country not in us,(none)"],
    ]);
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
pub struct User<'a> {
    id: u64,
    pub rows: Vec<&'a Row>,
    pub joined: Option<i64>,
}

impl User<'_> {
    pub fn did(&self, event: Option<&str>, periods: std::ops::RangeInclusive<i64>) -> bool {
        self.rows.iter().any(|row| {
            periods.contains(&row.period) && event.is_none_or(|event| event == row.event)
        })
    }

    pub fn values(&self, column: &str, period: i64) -> BTreeSet<&str> {
        let column = COLUMNS.iter().position(|&known| known == column).unwrap();
        let values =
            self.rows.iter().filter(|row| row.period == period).map(|row| row.values[column]);
        let values = BTreeSet::from_iter(values.filter(|value| !value.is_empty()));
        let is_present = self.joined == Some(period) || self.did(None, period..=period);
        if values.is_empty() && is_present { ["(none)"].into() } else { values }
    }

    /// The segments that they were in during a period.
    pub fn segments(&self, scope: &Scope, period: i64) -> Vec<Option<String>> {
        let holds = |filter: &Filter| {
            let carried = self.values(&filter.column, period);
            filter.values.iter().any(|value| carried.contains(shown(value))) != filter.is_negated
        };
        let everyone = Vec::from_iter(scope.filters.iter().all(holds).then_some(None));
        scope.by.iter().fold(everyone, |names, column| {
            let longer = |name: &Option<String>, value: &str| {
                Some(name.as_ref().map_or(value.to_string(), |name| format!("{name} / {value}")))
            };
            let values = self.values(column, period);
            names
                .iter()
                .flat_map(|name| values.iter().map(move |value| longer(name, value)))
                .collect()
        })
    }

    /// Whether they did any of some events in a period, or with no events, anything.
    pub fn did_any(&self, events: &[&str], period: i64) -> bool {
        let did = |event| self.did(event, period..=period);
        if events.is_empty() { did(None) } else { events.iter().copied().map(Some).any(did) }
    }
}

/// A value as answers name it.
pub fn shown(value: &str) -> &str {
    if value.is_empty() { "(none)" } else { value }
}

impl Row {
    pub fn value(&self, column: &str) -> &str {
        shown(self.values[COLUMNS.iter().position(|&known| known == column).unwrap()])
    }
}

/// Counts above 0, by period, segment and column.
pub type Counts = BTreeMap<(i64, Option<String>, usize), u64>;

pub fn add(
    counts: &mut Counts,
    period: i64,
    segments: Vec<Option<String>>,
    column: usize,
    users: u64,
) {
    for segment in segments.into_iter().filter(|_| users > 0) {
        *counts.entry((period, segment, column)).or_default() += users;
    }
}

impl Case {
    pub fn users(&self) -> impl Iterator<Item = User<'_>> {
        self.users_active_by(&[])
    }

    /// The users, where only these events count as activity if there are any.
    pub fn users_active_by<'a>(&'a self, did: &'a [&str]) -> impl Iterator<Item = User<'a>> {
        let by_activity = self.signups.is_empty() && self.start_event.is_none() && !did.is_empty();
        (0..63).map(move |id| {
            let rows = Vec::from_iter(self.rows.iter().filter(|row| row.user == id));
            let entries = if self.signups.is_empty() { &self.rows } else { &self.signups };
            let entries = entries.iter().filter(|row| {
                row.user == id
                    && self.start_event.is_none_or(|event| event == row.event)
                    && (!by_activity || did.contains(&row.event))
            });
            User {
                id,
                rows,
                joined: entries.map(|row| row.period).min().filter(|_| !self.known.contains(&id)),
            }
        })
    }

    pub fn members(&self) -> impl Iterator<Item = (User<'_>, i64)> {
        self.users().filter_map(|user| {
            user.joined.filter(|joined| self.shown.contains(joined)).map(|joined| (user, joined))
        })
    }

    /// Whether a row is on a day from the scope's first to its last.
    pub fn is_within_dates(&self, row: &Row) -> bool {
        let zone = TimeZone::get(self.calendar.1).unwrap();
        let date = Timestamp::from_second(row.second).unwrap().to_zoned_datetime(zone).date();
        self.scope.from.is_none_or(|from| from <= date) && self.scope.to.is_none_or(|to| date <= to)
    }

    /// The time between two consecutive instants that a row can have.
    pub fn stride(&self) -> i64 {
        STRIDES.iter().find(|(unit, _)| *unit == self.calendar.0).unwrap().1
    }

    /// When a user started: their signup, their first start event, or their first event.
    pub fn started(&self, user: &User) -> Option<i64> {
        let entries = if self.signups.is_empty() { &self.rows } else { &self.signups };
        let is_start = |row: &&Row| self.start_event.is_none_or(|event| event == row.event);
        let own = entries.iter().filter(|row| row.user == user.id);
        own.filter(is_start).map(|row| row.second).min()
    }

    /// The log, recorded for one question or for any.
    pub fn activity(&self, needs: Option<&Needs>) -> Activity {
        let (unit, zone, week_start) = self.calendar;
        let calendar = Calendar::new(unit, zone, week_start).unwrap();
        let mut recorder = Recorder::new(calendar);
        if let Some(needs) = needs {
            recorder = recorder.for_question(needs).unwrap();
        }
        let users = |rows: &[Row]| Ids::from_iter(rows.iter().map(|row| row.user << 20));
        let times = |rows: &[Row]| Vec::from_iter(rows.iter().map(|row| Time::Utc(row.second)));
        recorder.record_signups(&users(&self.signups), &times(&self.signups), &[]).unwrap();
        for rows in self.rows.chunks(70) {
            let events = Labels::from_iter(rows.iter().map(|row| row.event));
            let values =
                [0, 1].map(|column| Labels::from_iter(rows.iter().map(|row| row.values[column])));
            let segments = Vec::from_iter(COLUMNS.into_iter().zip(&values));
            recorder.record(&users(rows), &times(rows), Some(&events), &segments).unwrap();
        }
        recorder.record_known(&Ids::from_iter(self.known.iter().map(|user| user << 20))).unwrap();
        recorder.finish().unwrap()
    }

    /// Checks the answer from a recording for this question, unless that took some rows for strays.
    /// `check` is also given the index of the log's first period.
    pub fn check_log<Q: Question>(
        &self,
        question: &Q,
        check: impl Fn(cohortkit_core::Result<Q::Answer>, i64),
    ) {
        let activity = self.activity(Some(&question.needs().unwrap()));
        if activity.events() == self.rows.len() as u64 {
            let first = activity.timeline().indexes().start.into();
            check(crate::ask(&activity, "roaring", question), first);
            if let Some(tallied) = question.tally(&activity).transpose() {
                check(tallied, first);
            }
        }
    }

    /// Checks every way of answering a question that does not depend on the order of events.
    pub fn check<Q: Question>(
        &self,
        question: &Q,
        check: impl Fn(cohortkit_core::Result<Q::Answer>, i64),
    ) {
        self.check_log(question, &check);
        self.check_sets(question, &check);
    }

    /// Checks the answer of each exact backend, with cohorts from an exact pass and by difference.
    pub fn check_sets<Q: Question>(
        &self,
        question: &Q,
        check: impl Fn(cohortkit_core::Result<Q::Answer>, i64),
    ) {
        let activity = self.activity(None);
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

    pub fn retention(&self, return_events: &[&str], mode: Mode, offsets: Vec<Offset>) -> Retention {
        let start_event = self.start_event.map(Into::into);
        let return_event = AnyOf::new(return_events.iter().copied());
        Retention { start_event, return_event, mode, offsets, scope: self.scope.clone() }
    }
}
