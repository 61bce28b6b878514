//! What a feed covers and refuses, by a clock that the tests drive.

use cohortkit_analytics::{Active, Question, Recorder};
use cohortkit_archive::{Archive, Definition, Feed};
use cohortkit_core::{Ids, Labels, Result, Store, Time, Unit};
use cohortkit_embedded::File;
use cohortkit_roaring::Roaring;
use tempfile::TempDir;

struct Site(TempDir, Definition);

/// An hour of a day, counted from 2026-06-01.
fn at(day: i64, hour: i64) -> Time {
    Time::Utc((20_605 + day) * 86_400 + hour * 3600)
}

impl Site {
    fn new(units: &[Unit]) -> Self {
        Self(TempDir::new().unwrap(), Definition { units: units.into(), ..Definition::default() })
    }

    fn archive(&self) -> Archive {
        let store = File::create(self.0.path().join("store")).unwrap().exact::<Roaring>().unwrap();
        Archive::create(store, self.1.clone()).unwrap()
    }

    fn feed(&self) -> Feed {
        Feed::new(self.archive()).unwrap()
    }

    fn add(&self, feed: &mut Feed, user: &str, time: Time, now: Time) -> Result<()> {
        let mut recorder = Recorder::new(self.1.finest_calendar()?);
        recorder.record(&Ids::from_iter([user]), &[time], None, &[])?;
        feed.add(&[&recorder.finish()?], now)?.remove(0)
    }

    /// Each period's active users, with a dash where they are missing.
    fn active(&self, unit: Unit) -> String {
        let archive = self.archive();
        let rows = Active::default().ask(&archive.store, &archive.catalog(unit, None).unwrap());
        let users = rows.unwrap().into_iter().map(|row| row.windows[0].value);
        users.map(|users| users.map_or("-".into(), |users| users.value.to_string())).collect()
    }
}

#[test]
fn a_quiet_day_is_zero_while_it_runs_and_missing_while_it_does_not() {
    let site = Site::new(&[Unit::Day, Unit::Week]);
    let mut feed = site.feed();
    site.add(&mut feed, "ada", at(0, 9), at(0, 9)).unwrap();
    feed.add(&[], at(1, 0)).unwrap();
    assert_eq!((site.active(Unit::Day), site.active(Unit::Week)), ("10".into(), "1".into()));

    let mut feed = site.feed();
    site.add(&mut feed, "ada", at(4, 9), at(4, 9)).unwrap();
    // One late event is no sign that the rest of its day's will come.
    site.add(&mut feed, "bob", at(3, 9), at(4, 9)).unwrap();
    assert_eq!((site.active(Unit::Day), site.active(Unit::Week)), ("10--1".into(), "-".into()));
}

#[test]
fn a_history_in_any_order_covers_its_own_days_and_not_the_present() {
    for days in [[0, 2, 4], [4, 2, 0], [2, 4, 0]] {
        let site = Site::new(&[Unit::Day]);
        let mut feed = site.feed();
        for day in days {
            site.add(&mut feed, "ada", at(day, 9), at(100, 0)).unwrap();
        }
        feed.add(&[], at(101, 0)).unwrap();
        assert_eq!(site.active(Unit::Day), "10101");
    }
}

#[test]
fn a_straggler_from_before_a_live_store_began_makes_no_day_zero() {
    let (site, now) = (Site::new(&[Unit::Day]), at(3, 9));
    let mut feed = site.feed();
    site.add(&mut feed, "ada", now, now).unwrap();
    site.add(&mut feed, "bob", at(0, 9), now).unwrap();
    site.add(&mut feed, "bob", at(1, 9), now).unwrap();
    assert_eq!(site.active(Unit::Day), "1");
    assert!(site.archive().explain_missing().unwrap()[0].contains("2026-06-01..2026-06-03"));

    site.add(&mut site.feed(), "eve", at(2, 9), now).unwrap();
    assert_eq!(site.active(Unit::Day), "1111");
    assert!(site.archive().explain_missing().unwrap().is_empty());
}

#[test]
fn hours_are_covered_one_by_one() {
    let site = Site::new(&[Unit::Hour, Unit::Day]);
    let mut feed = site.feed();
    site.add(&mut feed, "ada", at(0, 9), at(0, 9)).unwrap();
    feed.add(&[], at(0, 10)).unwrap();
    site.add(&mut site.feed(), "bob", at(0, 12), at(0, 12)).unwrap();
    assert_eq!((site.active(Unit::Hour), site.active(Unit::Day)), ("10-1".into(), "2".into()));
}

#[test]
fn a_fast_clock_does_not_end_the_day_and_a_stray_time_is_refused() {
    let (site, now) = (Site::new(&[Unit::Day]), at(0, 23));
    let mut feed = site.feed();
    site.add(&mut feed, "ada", now, now).unwrap();
    site.add(&mut feed, "bob", at(1, 0), now).unwrap();
    for (user, time, cause) in [
        ("eve", at(2, 0), "in the future"),
        ("eve", at(-400, 0), "a year before the store's first day, 2026-06-01"),
        (&"e".repeat(2000), now, "longer than 1024 bytes"),
    ] {
        let error = site.add(&mut feed, user, time, now).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(site.active(Unit::Day), "1");
    feed.add(&[], at(1, 0)).unwrap();
    assert_eq!(site.active(Unit::Day), "11");
}

#[test]
fn the_limit_on_a_columns_values_holds_across_logs_and_spares_the_others() {
    let site = Site::new(&[Unit::Day]);
    let log = |numbers: std::ops::Range<u64>| {
        let (users, mut values) = (Ids::from_iter(numbers.clone()), Labels::default());
        numbers.for_each(|number| values.push(&number.to_string()));
        let mut recorder = Recorder::new(site.1.finest_calendar().unwrap());
        recorder.record(&users, &vec![at(0, 0); users.len()], None, &[("page", &values)]).unwrap();
        recorder.finish().unwrap()
    };
    let verdicts = site.feed().add(&[&log(0..1000), &log(1000..1100), &log(2000..2001)], at(0, 0));
    assert_eq!(Vec::from_iter(verdicts.unwrap().iter().map(Result::is_ok)), [true, false, true]);
    assert_eq!(site.active(Unit::Day), "1001");
}

#[test]
fn small_integers_stand_for_themselves_however_scattered_the_first_are() {
    let (site, users) = (Site::new(&[Unit::Day]), [5, 900_000, 16_000_000]);
    let mut recorder = Recorder::new(site.1.finest_calendar().unwrap());
    recorder.record(&Ids::from_iter(users), &[at(0, 0); 3], None, &[]).unwrap();
    site.feed().add(&[&recorder.finish().unwrap()], at(0, 0)).unwrap();
    assert_eq!(site.archive().store.resolve(&Ids::from_iter(users)).unwrap(), users);
}
