//! The error of one estimate, over independent hashings.

use super::Cell;

/// How far an estimate strays from the truth.
///
/// A sketch's error is a sum of many small chance events, such as a user being sampled or two ids
/// colliding. Where there are few, the error has a longer tail than a normal one, so the size of
/// one event is given with the deviation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Noise {
    /// The standard deviation.
    pub deviation: f64,
    /// How far one chance event moves the estimate.
    pub step: f64,
    /// The chance that there is no estimate at all, as when none of a cohort is sampled.
    pub chance_of_none: f64,
}

impl Noise {
    /// That of an exact figure.
    pub const NONE: Self = Self { deviation: 0.0, step: 0.0, chance_of_none: 0.0 };

    /// That of a figure which the structure cannot give.
    pub const NO_ANSWER: Self = Self { chance_of_none: 1.0, ..Self::NONE };

    /// That of independent events, of which this many are expected.
    pub(crate) fn of_rare_events(expected: f64, step: f64) -> Self {
        Self { deviation: expected.max(0.0).sqrt() * step, step, chance_of_none: 0.0 }
    }

    /// That of a count that is scaled up from a sample at this rate.
    pub(crate) fn of_sampled_count(members: f64, rate: f64) -> Self {
        let sampled = members * rate;
        Self::of_rare_events(sampled * (1.0 - rate), 1.0 / sampled)
    }

    /// That of a retention rate whose cohort is counted from one sample, and whose retained users
    /// are counted from a part of that sample.
    pub(crate) fn of_sampled_rate(cell: Cell, cohort_rate: f64, overlap_rate: f64) -> Self {
        let odds = |rate: f64| 1.0 / rate - 1.0;
        let share = cell.retained / cell.cohort;
        // The two counts err together, so part of the overlap's variance cancels.
        let variance = share * odds(overlap_rate) - share * share * odds(cohort_rate);
        // A cohort's sample may come out small, which widens the error on average.
        let widening = 1.0 + odds(cohort_rate) / cell.cohort;
        Self {
            deviation: (variance.max(0.0) * widening / cell.cohort).sqrt(),
            step: 1.0 / (cell.cohort * overlap_rate),
            chance_of_none: (1.0 - cohort_rate).powf(cell.cohort),
        }
    }
}
