//! Random logs, and the answers to questions about them in each format.

use std::collections::BTreeMap;

use cohortkit_analytics::{Activity, Calendar, Catalog, Date, Offset, Recorder};
use cohortkit_backends::Backend;
use cohortkit_core::{Estimate, Ids, Labels, Store, Time, Unit};
use cohortkit_report::questions::{Reportable, Terminal};
use fastrand::Rng;

/// An exact backend, two sketches and a sample.
pub const BACKENDS: [&str; 4] = ["roaring", "theta-k1024", "hll-p10", "sample-0.3"];

pub const EVENTS: [&str; 3] =
    ["view", "added a product to the basket from the page of search results", "pay <now> & \"go\""];

pub const SEGMENTS: [&str; 10] = [
    "FR",
    "東京都千代田区丸の内一丁目の店舗で会員登録をした新しいお客様のグループ",
    "spring-campaign-for-returning-customers-in-the-northern-region-variant-a",
    "spring-campaign-for-returning-customers-in-the-northern-region-variant-b",
    "spring-campaign-for-returning-customers-in-the-southern-region-variant-b",
    "WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW",
    "<b>bold</b>",
    "Korea, South",
    "DE",
    "US",
];

/// 2026-01-01, in seconds.
const START: i64 = 1_767_225_600;

/// The shape of a log, which begins on 2026-01-01.
pub struct Log {
    pub days: usize,
    /// The users who are there from the first day.
    pub regulars: usize,
    /// The most users who join on each day.
    pub joining: usize,
    /// How many of [`SEGMENTS`] the column `group` has.
    pub segments: usize,
}

impl Log {
    pub fn random(random: &mut Rng) -> Self {
        Self {
            days: random.usize(2..90),
            regulars: random.usize(50..1500),
            joining: random.usize(1..30),
            segments: random.usize(2..=SEGMENTS.len()),
        }
    }

    pub fn record(&self, random: &mut Rng) -> Activity {
        let mut recorder = Recorder::new(Calendar::utc(Unit::Day));
        let mut users = self.regulars;
        for day in 0..self.days {
            let known = if day == 0 { 0 } else { users };
            users += random.usize(0..=self.joining);
            let mut rows = Vec::new();
            for user in 0..users {
                let chance = if user < self.regulars { 0.9 } else { 0.4 };
                if user >= known || random.f64() < chance {
                    rows.extend(EVENTS[..random.usize(1..=3)].iter().map(|&event| (user, event)));
                }
            }
            let ids = Ids::from_iter(rows.iter().map(|row| row.0 as u64));
            let times = vec![Time::Utc(START + day as i64 * 86_400); rows.len()];
            let events = Labels::from_iter(rows.iter().map(|row| row.1));
            let groups = Labels::from_iter(rows.iter().map(|row| SEGMENTS[row.0 % self.segments]));
            recorder.record(&ids, &times, Some(&events), &[("group", &groups)]).unwrap();
        }
        recorder.finish().unwrap()
    }
}

/// Calls `check` with a random log for each of some seeds and each backend.
pub fn for_random_logs(check: impl Fn(&Activity, &str, &mut Rng)) {
    for seed in 0..6 {
        let mut random = Rng::with_seed(seed);
        let activity = Log::random(&mut random).record(&mut random);
        for backend in BACKENDS {
            println!("seed {seed} on {backend}");
            check(&activity, backend, &mut random);
        }
    }
}

pub fn offsets(list: impl IntoIterator<Item = u16>) -> Vec<Offset> {
    list.into_iter().map(Offset::from).collect()
}

/// The number of days from 2026-01-01 to a date.
pub fn day_number(label: &str) -> f64 {
    let first = Date::constant(2026, 1, 1);
    f64::from((label.parse::<Date>().unwrap() - first).get_days())
}

/// One answer, in each format.
pub struct Answer {
    pub rows: Vec<Row>,
    pub json: serde_json::Value,
    pub fragment: String,
    pub page: String,
    /// For a terminal of 80 columns.
    pub table: String,
}

impl Answer {
    pub fn new(activity: &Activity, backend: &str, question: &impl Reportable) -> Self {
        let mut store = Backend::named(backend).unwrap().open(activity.users()).unwrap();
        activity.load(&mut *store, &question.needs().unwrap()).unwrap();
        Self::of_store(&*store, &activity.catalog(backend), question)
    }

    pub fn of_store(store: &dyn Store, catalog: &Catalog, question: &impl Reportable) -> Self {
        let answer = question.ask(store, catalog).unwrap();
        let report = question.report(catalog, &answer);
        let [mut csv, mut json, mut table] = [const { Vec::new() }; 3];
        report.write_csv(&mut csv).unwrap();
        report.write_json(&mut json).unwrap();
        report.write_table(&mut table, Terminal { width: Some(80), color: false }).unwrap();
        let rows = csv::Reader::from_reader(&csv[..]).into_deserialize();
        Self {
            rows: rows.map(|row| Row(row.unwrap())).collect(),
            json: serde_json::from_slice(&json).unwrap(),
            fragment: report.html_fragment(),
            page: report.html(),
            table: String::from_utf8(table).unwrap(),
        }
    }

    /// The CSV's rows that have all these values.
    pub fn rows_with(&self, values: &[(&str, &str)]) -> Vec<&Row> {
        let matches = |row: &&Row| values.iter().all(|(column, value)| row.text(column) == *value);
        self.rows.iter().filter(matches).collect()
    }
}

/// A row of CSV.
#[derive(Debug)]
pub struct Row(BTreeMap<String, String>);

impl Row {
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.text(column).parse().ok()
    }

    pub fn users(&self) -> Option<Estimate> {
        Some(Estimate::new(self.number("users")?, self.number("low")?, self.number("high")?))
    }

    /// The rate, with its own interval if the CSV has one, or else with that of its users.
    pub fn rate(&self, size: Option<f64>) -> Option<Estimate> {
        let rate = self.number("rate")?;
        let share = |column| Some(self.number(column)? / size?);
        let end = |own, users| self.number(own).or_else(|| share(users));
        Some(Estimate::new(rate, end("rate_low", "low")?, end("rate_high", "high")?.min(1.0)))
    }
}
