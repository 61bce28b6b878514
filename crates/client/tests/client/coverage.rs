//! Which days a client covers, and which events it refuses.

use cohortkit_analytics::OTHER;
use cohortkit_client::{Event, Events, Retention, Unit};
use cohortkit_core::{Ids, Store};

use crate::{Site, at, write};

#[test]
fn a_quiet_day_is_zero_while_it_runs_and_missing_while_it_does_not() {
    let site = Site::new(&[Unit::Day, Unit::Week], at(0, 9));
    let client = site.client();
    write(&client, "ada", at(0, 9));
    site.run_until(&client, at(2, 1));
    assert_eq!(site.active(Unit::Day), "1? 0 0?");
    drop(client);

    site.skip_to(at(5, 9));
    let client = site.client();
    write(&client, "ada", at(5, 9));
    // One late event is no sign that the rest of its day's will come.
    write(&client, "bob", at(4, 9));
    assert_eq!(site.active(Unit::Day), "1? 0 0? - - 1?");
    assert_eq!(site.active(Unit::Week), "-");
}

#[test]
fn a_restart_leaves_a_day_whole_and_a_long_stop_does_not() {
    let site = Site::new(&[Unit::Day], at(0, 23));
    let first = site.client();
    write(&first, "ada", at(0, 23));
    site.run_until(&first, at(1, 12));
    drop(first);
    let second = site.client();
    write(&second, "ada", at(1, 12));
    site.run_until(&second, at(2, 12));
    drop(second);

    site.skip_to(at(2, 14));
    let third = site.client();
    write(&third, "ada", at(2, 14));
    site.run_until(&third, at(3, 1));
    assert_eq!(site.active(Unit::Day), "1? 1 1? 0?");
}

#[test]
fn a_history_in_any_order_covers_its_own_days_and_not_the_present() {
    for days in [[0, 2, 4], [4, 2, 0], [2, 4, 0]] {
        let site = Site::new(&[Unit::Day], at(100, 23));
        let client = site.client();
        days.into_iter().for_each(|day| write(&client, "ada", at(day, 9)));
        site.run_until(&client, at(101, 1));
        assert_eq!(site.active(Unit::Day), "1 0 1 0 1?");
    }
}

#[test]
fn a_straggler_from_before_a_live_store_began_makes_no_day_zero() {
    let site = Site::new(&[Unit::Day], at(3, 9));
    let client = site.client();
    write(&client, "ada", at(3, 9));
    write(&client, "bob", at(0, 9));
    write(&client, "bob", at(1, 9));
    assert_eq!(site.active(Unit::Day), "1?");
    let notes = client.ask(Unit::Day, Retention::default()).wait().unwrap().notes;
    assert!(notes[0].contains("--covers 2026-06-01..2026-06-03"), "{notes:?}");
}

#[test]
fn hours_are_covered_one_by_one() {
    let site = Site::new(&[Unit::Hour, Unit::Day], at(0, 9));
    let client = site.client();
    write(&client, "ada", at(0, 9));
    site.run_until(&client, at(0, 11));
    drop(client);
    site.skip_to(at(0, 13));
    write(&site.client(), "bob", at(0, 13));
    assert_eq!(site.active(Unit::Hour), "1 0 0? - 1?");
    assert_eq!(site.active(Unit::Day), "2?");
}

#[test]
fn a_fast_clock_does_not_end_the_day_and_a_stray_time_is_refused() {
    let now = at(0, 23);
    let site = Site::new(&[Unit::Day], now);
    let client = site.client();
    write(&client, "ada", now);
    write(&client, "bob", at(1, 0));
    for (user, time, cause) in [
        ("eve", at(2, 0), "in the future"),
        ("eve", at(-400, 0), "a year before the store's first day, 2026-06-01"),
        (&"e".repeat(2000), now, "longer than 1024 bytes"),
        ("null", now, "means no user"),
        (" ", now, "blank"),
    ] {
        let error = client.track(Event::new(user, time)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(site.active(Unit::Day), "1?");
    site.run_until(&client, at(1, 1));
    assert_eq!(site.active(Unit::Day), "1? 1?");
}

#[test]
fn values_past_a_columns_limit_count_as_other_and_their_events_are_kept() {
    let now = at(0, 9);
    let site = Site::new(&[Unit::Day], now);
    let client = site.client();
    let limit = cohortkit_analytics::MAX_SEGMENT_VALUES as u64;
    let junk = |user: u64| Event::new(user, now).with("page", &format!("junk-{user}"));
    let written = client.write((0..limit + 100).map(junk).collect()).wait().unwrap();
    assert_eq!(written.events, limit + 100);
    assert!((100..=102).contains(&written.other), "{written:?}");

    let good = Events::from_iter([Event::new("ada", now).with("page", "home").with("plan", "pro")]);
    assert_eq!(client.write(good).wait().unwrap().other, 1);
    let answer = client.ask(Unit::Day, Retention::default()).wait().unwrap();
    assert!(answer.catalog.values("page").contains(&OTHER));
    assert!(answer.catalog.values("plan").contains(&"pro"));
    assert!(answer.notes.iter().any(|note| note.contains(OTHER)));
    assert_eq!(site.active(Unit::Day), format!("{}?", limit + 101));
}

#[test]
fn small_integers_stand_for_themselves_however_scattered_the_first_are() {
    let now = at(0, 0);
    let users = [5_u64, 900_000, 16_000_000];
    let client = Site::new(&[Unit::Day], now).client();
    client.write(users.into_iter().map(|user| Event::new(user, now)).collect()).wait().unwrap();
    assert_eq!(client.archive().unwrap().store.resolve(&Ids::from_iter(users)).unwrap(), users);
}
