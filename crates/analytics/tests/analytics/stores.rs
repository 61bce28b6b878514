//! Tracking, and stores that lack some periods.

use cohortkit_analytics::{
    AbTest, Active, Calendar, Event, Funnel, Lifecycle, Mode, Retention, Scope, State, Tracker,
};
use cohortkit_backends::Backend;
use cohortkit_core::{Ids, Key, Period, Subject, Time, Unit};

use crate::{count, counts};

const DAY: Unit = Unit::Day;

fn event(user: u64, day: i64) -> Event<'static> {
    Event::new(user, Time::Utc(day * 86_400))
}

fn tracker(backend: &str) -> Tracker {
    let store = Backend::named(backend).unwrap().open(&Ids::default()).unwrap();
    Tracker::new(store, &Calendar::utc(DAY), &[DAY, Unit::Month]).unwrap()
}

/// Users 1 and 2 view on days 0 and 1. Nothing tracks day 2. Then 2 pays and 3 views on day 3.
fn with_a_gap() -> Tracker {
    let view =
        |user, day| event(user, day).named("view").with("arm", ["a", "b"][user as usize % 2]);
    let mut first = tracker("set");
    first.track_all(&[view(1, 0), view(1, 1), view(2, 1)]).unwrap();
    let mut second = Tracker::new(first.into_store(), &Calendar::utc(DAY), &[DAY]).unwrap();
    second.track_all(&[event(2, 3).named("pay"), view(3, 3)]).unwrap();
    second
}

fn funnel(from: Option<&str>) -> Funnel {
    let scope = Scope { from: from.map(|day| day.parse().unwrap()), ..Scope::default() };
    Funnel { steps: vec!["view".into(), "pay".into()], scope, ..Funnel::default() }
}

fn windows(tracker: &Tracker, window: usize) -> Vec<Option<u64>> {
    let rows = tracker.ask(DAY, &Active { windows: vec![window], ..Active::default() }).unwrap();
    rows.iter().map(|row| count(row.windows[0].value)).collect()
}

#[test]
fn whatever_depends_on_an_unrecorded_period_is_missing() {
    let tracker = with_a_gap();
    let matrix = |question: Retention| counts(&tracker.ask(DAY, &question).unwrap());
    // Who was new on day 3 depends on day 2.
    let on =
        [&[Some(1), Some(1), None, Some(0)][..], &[Some(1), None, Some(1)], &[None; 2], &[None]];
    assert_eq!(matrix(Retention::default()), on);
    assert_eq!(
        matrix(Retention { mode: Mode::OnOrAfter, ..Retention::default() })[0],
        [None, None, None, Some(0)]
    );
    assert_eq!(
        matrix(Retention { offsets: vec!["1-3".parse().unwrap()], ..Retention::default() })[0],
        [None]
    );
    assert_eq!(windows(&tracker, 2), [Some(1), Some(2), None, None]);
    let lifecycle = tracker.ask(DAY, &Lifecycle::default()).unwrap();
    assert_eq!(lifecycle[3].groups.map(|group| group.state), [State::Missing; 4]);
    assert_eq!(tracker.ask(DAY, &funnel(None)).unwrap()[0].steps, [None, None]);
    let test = tracker.ask(DAY, &AbTest::by("arm")).unwrap();
    assert_eq!((test.variants[0].outcomes[0], test.split_p_value), (None, None));
}

#[test]
fn a_dropped_user_is_not_new_again_and_no_figure_shrinks() {
    let mut tracker = with_a_gap();
    tracker.cover(Time::Utc(0)).unwrap();
    assert_eq!(windows(&tracker, 2), [Some(1), Some(2), Some(2), Some(2)]);
    tracker.store_mut().drop_before(Period { unit: DAY, index: 1 }).unwrap();

    let matrix = tracker.ask(DAY, &Retention::default()).unwrap();
    assert_eq!(counts(&matrix), [&[None; 4][..], &[Some(1), Some(0), Some(1)], &[Some(1)]]);
    assert_eq!(windows(&tracker, 2), [None, None, Some(2), Some(2)]);
    let groups = tracker.ask(DAY, &Lifecycle::default()).unwrap()[1].groups;
    assert_eq!(groups.map(|group| count(group.value)), [Some(1), None, None, None]);
    // Being active in a dropped period does not keep a user out of an event's cohort.
    tracker.track(event(1, 3).named("pay")).unwrap();
    let payers = Retention { start_event: Some("pay".into()), ..Retention::default() };
    assert_eq!(counts(&tracker.ask(DAY, &payers).unwrap()), [&[None; 4][..], &[Some(2)]]);
    let steps = |from| {
        Vec::from_iter(tracker.ask(DAY, &funnel(from)).unwrap()[0].steps.iter().copied().map(count))
    };
    assert_eq!([steps(None), steps(Some("1970-01-02"))], [[Some(3), Some(2)]; 2]);
}

#[test]
fn a_sketch_store_needs_a_start_event() {
    let mut tracker = tracker("hll");
    tracker
        .track_all(&[event(1, 0).named("signup"), event(2, 0).named("signup"), event(1, 1)])
        .unwrap();
    assert!(
        tracker.ask(DAY, &Retention::default()).unwrap_err().to_string().contains("--start-event")
    );
    let question = Retention { start_event: Some("signup".into()), ..Retention::default() };
    let matrix = tracker.ask(DAY, &question).unwrap();
    let cohort = matrix.cohorts().next().unwrap();
    assert!(cohort.size.unwrap().contains(2) && cohort.cell(1).unwrap().users.unwrap().contains(1));
}

#[test]
fn tracking_keeps_each_unit_in_any_order_and_a_quiet_day_is_zero() {
    let mut tracker = tracker("bitmap");
    assert!(tracker.ask(DAY, &Active::default()).is_err());
    for (user, day) in [(1, 32), (1, 29), (10_204_510_554_222_024, 29), (1, 32)] {
        tracker.track(event(user, day)).unwrap();
    }
    let matrix = |unit| counts(&tracker.ask(unit, &Retention::default()).unwrap()).concat();
    assert_eq!(matrix(DAY), [2, 0, 0, 1].map(Some));
    assert_eq!(matrix(Unit::Month), [2, 1].map(Some));
    assert_eq!(tracker.catalog(Unit::Month).unwrap().as_of.to_string(), "1970-02-02");
    assert!(tracker.catalog(Unit::Week).is_err());
}

#[test]
fn a_bad_batch_writes_nothing() {
    let mut tracker = tracker("set");
    tracker.track(event(1, 20_000)).unwrap();
    let blank = Event::new(" ", Time::Utc(0));
    for (mut batch, cause) in [(vec![event(2, 0)], "limit of 10000"), (vec![blank], "blank")] {
        batch.push(event(3, 20_000));
        assert!(tracker.track_all(&batch).unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert_eq!(windows(&tracker, 1), [Some(1)]);
}

#[test]
fn sets_that_were_stored_under_other_spellings_of_a_value_are_read_as_one() {
    let mut tracker = with_a_gap();
    let period = Period { unit: DAY, index: 0 };
    for (user, spelling) in [(11, "1.0"), (12, "1"), (13, "NULL"), (11, "NULL")] {
        let store = tracker.store_mut();
        let ids = store.resolve(&Ids::from_iter([user])).unwrap();
        let subject = Subject::Segment { column: "tier".into(), value: spelling.into() };
        store.insert(&Key::Period(subject, period), &ids).unwrap();
        store.insert(&Key::active(period), &ids).unwrap();
    }
    tracker.track(event(1, 0).with("tier", "1.00")).unwrap();
    let rows = tracker.ask(DAY, &Active { scope: Scope::by("tier"), ..Active::default() }).unwrap();
    let found = rows[..2].iter().map(|row| (row.segment.as_deref(), count(row.windows[0].value)));
    assert_eq!(Vec::from_iter(found), [(Some("(none)"), Some(1)), (Some("1"), Some(3))]);
}
