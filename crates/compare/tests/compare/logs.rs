//! Logs with more to them than the built-in workload has.

use cohortkit_analytics::{Activity, Calendar, Date, Recorder};
use cohortkit_compare::{Comparison, Results, Source, Workload};
use cohortkit_core::{Ids, Labels, Period, hash_id};

/// The built-in workload, or a part of it, with events called `signup` and `visit`.
#[derive(Clone, Copy)]
pub struct Log {
    pub workload: Workload,
    /// The values of a `country` column, of which the first has half the users, the second a
    /// quarter, and so on. With 0 there is no such column.
    pub countries: u32,
    /// Only one user in this many is in the log.
    pub one_in: u64,
    /// Only this many periods are, and the last is still running.
    pub periods: usize,
}

impl Log {
    pub fn of(workload: Workload) -> Self {
        Self { workload, countries: 0, one_in: 1, periods: workload.periods }
    }

    pub fn activity(&self) -> Activity {
        let calendar = Calendar::utc(self.workload.unit);
        let first = calendar.period(Calendar::midnight(Date::constant(2026, 1, 5))).unwrap();
        let mut recorder = Recorder::new(calendar.clone());
        let id = self.workload.ids();
        for position in 0..self.periods {
            let mut users = self.workload.active(position);
            users.retain(|&user| hash_id(u64::from(user) + (1 << 40)).is_multiple_of(self.one_in));
            let cohort = self.workload.cohort(position);
            let event = |user| if cohort.contains(user) { "signup" } else { "visit" };
            let country = |&user: &u32| {
                let rank = hash_id(u64::from(user) + (1 << 41)).trailing_zeros();
                format!("country {}", rank.min(self.countries.saturating_sub(1)))
            };
            let events = Labels::from_iter(users.iter().map(event));
            let countries = Labels::from_iter(users.iter().map(country));
            let segments = [("country", &countries)];
            let segments = if self.countries > 0 { &segments[..] } else { &[] };
            let start = calendar.start(Period { index: first.index + position as i32, ..first });
            let ids = Ids::from_iter(users.iter().map(|&user| id(user)));
            recorder.record(&ids, &vec![start; ids.len()], Some(&events), segments).unwrap();
        }
        recorder.finish().unwrap()
    }

    pub fn compare(&self, comparison: &Comparison) -> Results {
        let source = Source::Files { names: Vec::new(), events: 0, anonymous: 0 };
        comparison.run(&self.activity(), source, |_| {}).unwrap()
    }
}
