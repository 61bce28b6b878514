use std::collections::BTreeSet;

use cohortkit_analytics::{AbTest, Active, Calendar, Event, Lifecycle, Retention, Scope, Tracker};
use cohortkit_backends::Backend;
use cohortkit_core::{Ids, Time, Unit};
use fastrand::Rng;
use roxmltree::Document;

use crate::{
    answers::{Answer, Log, SEGMENTS},
    svg::{Chart, text},
};

/// The cells of each row of a page's first table, without its header.
fn first_table(answer: &Answer) -> Vec<Vec<String>> {
    let document = Document::parse(&answer.fragment).unwrap();
    let body = document.descendants().find(|node| node.has_tag_name("tbody")).unwrap();
    let rows = body.children().filter(|node| node.is_element());
    rows.map(|row| row.children().map(text).collect()).collect()
}

fn by_group(days: usize) -> Answer {
    let log = Log { days, regulars: 100, joining: 1, segments: SEGMENTS.len() };
    let question = Active { scope: Scope::by("group"), ..Active::default() };
    Answer::new(&log.record(&mut Rng::with_seed(1)), "set", &question)
}

#[test]
fn a_long_table_keeps_the_newest_periods_whole_and_says_what_it_leaves_out() {
    let answer = by_group(210);
    let table = first_table(&answer);
    assert_eq!(table.len(), 2000);
    for (shown, row) in table.iter().zip(answer.rows_with(&[("period", "2026-07-29")])) {
        let users = format!("*{}", row.text("users"));
        assert_eq!(shown, &[row.text("period"), row.text("segment"), &users]);
    }
    let omission = "Not in this table: the rows of 2026-01-01 to 2026-01-10.";
    assert!(answer.page.contains(&format!("{omission} --format csv has them all")));
    assert!(answer.fragment.contains(&format!("{omission} “Download CSV” has them all")));
}

#[test]
fn the_dashboards_fragment_names_no_flag() {
    let log = Log { days: 70, regulars: 1000, joining: 1, segments: SEGMENTS.len() };
    let activity = log.record(&mut Rng::with_seed(1));
    let shares = vec![("FR".into(), 9), ("DE".into(), 1)];
    let answers = [
        Answer::new(&activity, "set", &AbTest { shares, ..AbTest::by("group") }),
        Answer::new(
            &activity,
            "set",
            &Retention { scope: Scope::by("group"), ..Default::default() },
        ),
    ];
    for answer in answers {
        assert!(answer.page.split("<body>").nth(1).unwrap().contains(" --"));
        assert!(!answer.fragment.contains("--"));
    }
}

#[test]
fn a_terminal_tells_long_names_apart() {
    let table = by_group(1).table;
    let rows = table.lines().filter(|line| line.starts_with("2026-01-01"));
    let names = BTreeSet::from_iter(rows.map(|row| row.rsplit_once(' ').unwrap().0.trim_end()));
    assert_eq!(names.len(), SEGMENTS.len(), "{table}");
    assert!(table.contains("variant-a") && table.contains(SEGMENTS[4]), "{table}");
    assert!(table.lines().all(|line| unicode_width::UnicodeWidthStr::width(line) <= 80), "{table}");
}

#[test]
fn a_store_that_dropped_its_early_days_opens_on_data() {
    let calendar = Calendar::utc(Unit::Day);
    let day = |number: i64| Time::Utc(1_767_225_600 + number * 86_400);
    let store = Backend::named("set").unwrap().open(&Ids::default()).unwrap();
    let mut tracker = Tracker::new(store, &calendar, &[Unit::Day]).unwrap();
    for number in 0..20 {
        for user in number..number + 3 {
            tracker.track(Event::new(user as u64, day(number)).named("view")).unwrap();
        }
    }
    let mut catalog = tracker.catalog(Unit::Day).unwrap();
    let horizon = calendar.period(day(14)).unwrap();
    tracker.store_mut().drop_before(horizon).unwrap();
    catalog.horizon = Some(horizon);

    let store = tracker.store();
    let answers = [
        Answer::of_store(store, &catalog, &Retention::default()),
        Answer::of_store(store, &catalog, &Active::default()),
        Answer::of_store(store, &catalog, &Lifecycle::default()),
    ];
    for answer in &answers {
        let table = first_table(answer);
        assert!(table.iter().all(|row| row[0].as_str() >= "2026-01-15"), "{table:?}");
        assert!(answer.fragment.contains("Not shown: 2026-01-01 to 2026-01-14"));
        assert!(answer.table.contains("2026-01-01"));
    }
    let curves = &Chart::all(&answers[0].fragment)[0];
    assert_eq!(curves.legend[1].1, "2026-01-15");
    assert_eq!(curves.with("x").last().unwrap().text, "5");
}
