//! The expected members of each set, and where in the range of ids they lie.

use std::ops::Range;

use crate::{IdKind, Workload};

/// The most periods that are worked out one by one. More are sampled evenly.
const SAMPLES: usize = 64;

/// A workload, cut into periods of one length.
#[derive(Clone)]
pub struct Population {
    pub users: f64,
    pub periods: usize,
    pub first_kept: usize,
    /// The chance of being active at each age.
    pub retention: Vec<f64>,
    /// Whether ids follow the order of joining, as a dictionary's do.
    pub in_order: bool,
}

/// Stretches of the id range, ascending, each with the share of its ids that are members.
pub struct Set(pub Vec<(Range<f64>, f64)>);

impl Set {
    pub fn members(&self) -> f64 {
        self.0.iter().map(|(ids, density)| (ids.end - ids.start) * density).sum()
    }
}

impl Population {
    /// Each period spans `length` of the workload's, in which users are active independently.
    pub fn new(workload: &Workload, length: f64, kept: usize) -> Self {
        let periods = (workload.periods as f64 / length).ceil() as usize;
        let at_age = |age: usize| {
            let idle = 1.0 - workload.retention_at((age as f64 * length).round() as usize);
            1.0 - idle.powf(length)
        };
        Self {
            users: workload.users as f64,
            periods,
            first_kept: periods.saturating_sub(kept),
            retention: (0..periods).map(at_age).collect(),
            in_order: workload.ids != IdKind::Shuffled,
        }
    }

    pub fn cohort_size(&self) -> f64 {
        self.users / self.periods as f64
    }

    /// Kept periods, each with the number of periods that it stands for.
    pub fn kept_periods(&self) -> impl Iterator<Item = (usize, f64)> + use<> {
        sample(self.first_kept..self.periods)
    }

    /// This share of a period's active users.
    pub fn active(&self, period: usize, share: f64) -> Set {
        self.set(
            (0..=period)
                .map(|cohort| (cohort..cohort + 1, self.retention[period - cohort] * share)),
        )
    }

    /// This share of the users of the dropped periods.
    pub fn dropped(&self, share: f64) -> Set {
        self.set([(0..self.first_kept, share)].into_iter())
    }

    /// Everyone who joined in these periods.
    pub fn joined(&self, periods: Range<usize>) -> Set {
        self.set([(periods, 1.0)].into_iter())
    }

    fn set(&self, cohorts: impl Iterator<Item = (Range<usize>, f64)>) -> Set {
        let ids = |cohorts: Range<usize>| {
            cohorts.start as f64 * self.cohort_size()..cohorts.end as f64 * self.cohort_size()
        };
        let set = Set(cohorts.map(|(cohorts, density)| (ids(cohorts), density)).collect());
        if self.in_order { set } else { Set(vec![(0.0..self.users, set.members() / self.users)]) }
    }
}

/// The middles of equal parts of a range, each with its part's length.
pub fn sample(range: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
    let parts = range.len().min(SAMPLES);
    let length = range.len() as f64 / parts as f64;
    (0..parts).map(move |part| (range.start + ((part as f64 + 0.5) * length) as usize, length))
}
