//! The worked cases, and each metric against a calculation user by user.

mod calendar;
mod cases;
mod experiments;
mod funnels;
mod oracle;
mod questions;
mod sample;
mod stores;

use cohortkit_analytics::{
    Activity, Calendar, CohortRow, Question, Recorder, Retention, RetentionMatrix, WeekStart,
};
use cohortkit_backends::Backend;
use cohortkit_core::{Estimate, Ids, Labels, Result, Time, Unit};
use jiff::{Timestamp, civil::DateTime};

const ZONES: &[&str] =
    &["UTC", "America/New_York", "Asia/Kathmandu", "America/Santiago", "Pacific/Auckland"];

fn time(text: &str) -> Time {
    match text.parse::<Timestamp>() {
        Ok(instant) => Time::Utc(instant.as_second()),
        Err(_) => Time::Local(time(&format!("{}Z", text.parse::<DateTime>().unwrap())).seconds()),
    }
}

/// Each event is a time, then optionally a name, then segment values such as `plan=pro`.
fn record(mut recorder: Recorder, events: &[(u64, &str)]) -> Result<Activity> {
    for &(user, event) in events {
        let mut words = event.split(' ');
        let (at, name) =
            (time(words.next().unwrap()), words.next().map(|name| Labels::from_iter([name])));
        let values = words.map(|word| word.split_once('=').unwrap());
        let values =
            Vec::from_iter(values.map(|(column, value)| (column, Labels::from_iter([value]))));
        let segments = Vec::from_iter(values.iter().map(|(column, value)| (*column, value)));
        recorder.record(&Ids::from_iter([user]), &[at], name.as_ref(), &segments)?;
    }
    recorder.finish()
}

fn ask<Q: Question>(activity: &Activity, backend: &str, question: &Q) -> Result<Q::Answer> {
    let mut store = Backend::named(backend)?.open(activity.users())?;
    activity.load(&mut *store, &question.needs()?)?;
    question.ask(&*store, &activity.catalog(backend))
}

fn matrix(activity: &Activity) -> RetentionMatrix {
    ask(activity, "bitmap", &Retention::default()).unwrap()
}

fn count(estimate: Option<Estimate>) -> Option<u64> {
    estimate.map(|estimate| estimate.value as u64)
}

fn counts(matrix: &RetentionMatrix) -> Vec<Vec<Option<u64>>> {
    let row = |cohort: CohortRow| cohort.cells().map(|cell| count(cell.users)).collect();
    matrix.cohorts().map(row).collect()
}

fn calendar(unit: Unit, zone: &str) -> Calendar {
    Calendar::new(unit, zone, WeekStart::Monday).unwrap()
}

fn days_until(last_day: &str) -> Recorder {
    Recorder::as_of(Calendar::utc(Unit::Day), last_day.parse().unwrap()).unwrap()
}
