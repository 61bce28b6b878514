//! Questions on a sample of users, against exact answers.

use cohortkit_analytics::{
    AbTest, Active, Activity, Calendar, Event, Experiment, Funnel, Recorder, Retention, Scope,
    State, Tracker,
};
use cohortkit_backends::Backend;
use cohortkit_core::{Estimate, Ids, Labels, Sample, Time, Unit};
use cohortkit_testkit::random;

use crate::{ask, record};

const DAYS: u64 = 8;

struct Row {
    user: u64,
    day: u64,
    event: &'static str,
    country: &'static str,
}

/// A log whose users are its seed's own, with segments that range from large to tiny.
fn log(seed: u64, users: u64) -> Vec<Row> {
    let mut rows = Vec::new();
    for (user, number) in (seed * users..(seed + 1) * users).zip(random(seed)) {
        let country = match (number >> 8) % 100 {
            0 => "IS",
            1..10 => "NZ",
            _ => "FR",
        };
        let joined = number % DAYS;
        for (day, number) in (joined..DAYS).zip(random(number)) {
            if day == joined || number % 3 == 0 {
                let event = ["view", "view", "cart", "pay"][(number >> 8) as usize % 4];
                rows.push(Row { user, day, event, country });
            }
        }
    }
    rows
}

fn recorder(sample: Option<Sample>) -> Recorder {
    Recorder::new(Calendar::utc(Unit::Day)).sampling(sample).unwrap()
}

fn activity<'a>(rows: impl IntoIterator<Item = &'a Row>, sample: Option<Sample>) -> Activity {
    let mut recorder = recorder(sample);
    for rows in Vec::from_iter(rows).chunks(1000) {
        let users = Ids::from_iter(rows.iter().map(|row| row.user));
        let times = Vec::from_iter(rows.iter().map(|row| Time::Utc(row.day as i64 * 86_400)));
        let events = Labels::from_iter(rows.iter().map(|row| row.event));
        let countries = Labels::from_iter(rows.iter().map(|row| row.country));
        recorder.record(&users, &times, Some(&events), &[("country", &countries)]).unwrap();
    }
    recorder.finish().unwrap()
}

fn sample(rate: f64) -> Sample {
    Sample::new(rate).unwrap()
}

/// Users who are not in a sample.
fn outsiders(sample: Sample) -> impl Iterator<Item = u64> {
    (0..).filter(move |&user| !sample.contains(user))
}

/// How many intervals of one kind held the truth.
#[derive(Default, Debug)]
struct Coverage {
    hits: u32,
    tries: u32,
}

impl Coverage {
    fn add(&mut self, estimate: Option<Estimate>, truth: Option<Estimate>) {
        if let (Some(estimate), Some(truth)) = (estimate, truth) {
            self.tries += 1;
            self.hits += u32::from((estimate.low..=estimate.high).contains(&truth.value));
        }
    }
}

#[test]
fn every_kind_of_figure_is_covered() {
    let retention = Retention { scope: Scope::by("country"), ..Retention::default() };
    let active = Active { windows: vec![1, 4], did: None, scope: Scope::by("country") };
    let steps = ["view", "cart", "pay"].map(String::from).into();
    let funnel = Funnel { steps, scope: Scope::by("country"), ..Funnel::default() };
    let mut coverages: [Coverage; 6] = Default::default();
    let [counts, cells, small_cells, means, stickiness, conversions] = &mut coverages;
    for seed in 0..60 {
        let rate = [0.02, 0.1, 0.5][seed as usize % 3];
        let backend = format!("sample-{rate}");
        let rows = log(seed, 4000);
        let whole = activity(&rows, None);
        let sampled = activity(&rows, Some(sample(rate)));

        let truth = ask(&whole, "set", &retention).unwrap();
        let found = ask(&sampled, &backend, &retention).unwrap();
        for true_row in truth.cohorts() {
            let place = (true_row.period, true_row.segment);
            let row = found.cohorts().find(|row| (row.period, row.segment) == place).unwrap();
            let is_small = row.size.unwrap().value * rate < 10.0;
            // At offset 0 the rate is always 1, which would flatter the coverage.
            for (cell, true_cell) in row.cells().zip(true_row.cells()).skip(1) {
                counts.add(cell.users, true_cell.users);
                let coverage = if is_small { &mut *small_cells } else { &mut *cells };
                coverage.add(cell.rate(), true_cell.rate());
            }
        }
        for (found, truth) in found.means().iter().zip(truth.means()) {
            found.iter().zip(truth).skip(1).for_each(|(mean, truth)| means.add(*mean, truth));
        }

        let truth = ask(&whole, "set", &active).unwrap();
        for (row, truth) in ask(&sampled, &backend, &active).unwrap().iter().zip(&truth) {
            let [found, truth] = [row, truth].map(|row| active.stickiness(row).unwrap().value);
            stickiness.add(found, truth);
        }

        let truth = ask(&whole, "set", &funnel).unwrap();
        for (row, truth) in ask(&sampled, &backend, &funnel).unwrap().iter().zip(&truth) {
            conversions.add(row.rate(1), truth.rate(1));
            conversions.add(row.share(2, 1), truth.share(2, 1));
        }
    }
    println!("{coverages:?}");
    for Coverage { hits, tries } in coverages {
        assert!(tries > 200 && hits * 100 >= tries * 93, "{hits} of {tries}");
    }
}

#[test]
fn counts_are_those_of_the_sampled_users_scaled_up() {
    let rows = log(1, 4000);
    let sample = sample(0.25);
    let only_sampled = activity(rows.iter().filter(|row| sample.contains(row.user)), None);
    let truth = ask(&only_sampled, "set", &Retention::default()).unwrap();
    // The users may be dropped by the store or by the recorder, whose sample may be a larger one.
    for recorded in [None, Some(sample), Sample::new(0.5).ok()] {
        let found = ask(&activity(&rows, recorded), "sample-0.25", &Retention::default()).unwrap();
        assert_eq!(found.cohorts().len(), DAYS as usize);
        for (row, true_row) in found.cohorts().zip(truth.cohorts()) {
            for (cell, true_cell) in row.cells().zip(true_row.cells()) {
                assert_eq!(cell.users.unwrap().value, true_cell.users.unwrap().value * 4.0);
                assert_eq!(cell.rate().unwrap().value, true_cell.rate().unwrap().value);
            }
        }
    }
}

#[test]
fn a_recorder_holds_only_the_sample_and_suits_no_larger_store() {
    let rows = log(1, 4000);
    let sampled = activity(&rows, Some(sample(0.05)));
    let expected = (4000..8000).filter(|&user| sample(0.05).contains(user)).count();
    assert_eq!(sampled.users().len(), expected + 1);
    assert_eq!(sampled.events(), rows.len() as u64);
    assert!(sampled.user_count().contains(4000));
    for backend in ["roaring", "hll", "sample-0.1"] {
        let error = ask(&sampled, backend, &Retention::default()).unwrap_err();
        assert!(error.to_string().contains("recorded with a sample of 0.05"), "{error}");
    }

    let mut begun = recorder(None);
    begun.record_known(&Ids::from_iter([1])).unwrap();
    assert!(begun.sampling(Some(sample(0.05))).is_err());
}

#[test]
fn a_log_with_nobody_sampled_keeps_its_periods_events_and_segments() {
    let users = Vec::from_iter(outsiders(sample(0.1)).take(2));
    let events = [(users[0], "2026-06-01 view plan=pro"), (users[1], "2026-06-03 pay plan=free")];
    let activity = record(recorder(Some(sample(0.1))), &events).unwrap();
    let question = Retention {
        return_event: Some("pay".into()),
        scope: Scope::by("plan"),
        ..Retention::default()
    };
    let matrix = ask(&activity, "sample-0.1", &question).unwrap();
    assert_eq!(matrix.cohorts().len(), 3 * 2);
    for cohort in matrix.cohorts() {
        let size = cohort.size.unwrap();
        assert!(size.value == 0.0 && size.contains(1));
        assert_eq!(cohort.cell(0).unwrap().rate(), None);
    }
}

#[test]
fn returns_before_the_log_began_are_missing_and_unsampled_ones_are_not() {
    let user = outsiders(sample(0.1)).next().unwrap();
    let mut recorder = recorder(Some(sample(0.1)));
    recorder.record_signups(&Ids::from_iter([user]), &[crate::time("2026-06-01")], &[]).unwrap();
    let activity = record(recorder, &[(user, "2026-06-03"), (user, "2026-06-04")]).unwrap();
    let matrix = ask(&activity, "sample-0.1", &Retention::default()).unwrap();
    let states = Vec::from_iter(matrix.cohorts().next().unwrap().cells().map(|cell| cell.state));
    assert_eq!(states, [State::Missing, State::Missing, State::Complete, State::Partial]);
}

#[test]
fn an_experiment_is_independent_of_the_sample_and_is_tested_on_sampled_counts() {
    let experiment = Experiment::new("", [("control", 1), ("new", 1)]).unwrap();
    let store = Backend::named("sample-0.1").unwrap().in_memory(0).unwrap();
    let mut tracker = Tracker::new(store, &Calendar::utc(Unit::Day), &[Unit::Day]).unwrap();
    let event = |user: u64, day: i64| {
        Event::new(user, Time::Utc(day * 86_400)).with("arm", experiment.assign(user))
    };
    let joins = (0..20_000).map(|user| event(user, 0));
    let returns = (0..5000).map(|user| event(user, 1));
    tracker.track_all(&Vec::from_iter(joins.chain(returns))).unwrap();
    tracker.cover(Time::Utc(2 * 86_400)).unwrap();

    let result = tracker.ask(Unit::Day, &AbTest::by("arm")).unwrap();
    assert_eq!(result.sample, Some(sample(0.1)));
    assert!(result.split_p_value.unwrap() > 0.01);
    assert_eq!((result.in_two_variants, result.in_no_variant), (Some(0), Some(0)));
    for variant in &result.variants {
        let counts =
            |user: &u64| sample(0.1).contains(*user) && experiment.assign(*user) == variant.name;
        let retained = variant.outcomes[0].unwrap().retained;
        assert_eq!(retained.size, (0..20_000).filter(counts).count() as u64);
        assert_eq!(retained.users, (0..5000).filter(counts).count() as u64);
        assert_eq!(variant.enrolled, Some(retained.size));
    }
}
