//! How a sketch's estimates fall around the truth over many seeds.

use cohortkit_core::{Cohort, Estimate};

/// Bias, error and interval coverage over fixed seeds.
#[derive(Debug, Clone, Copy)]
pub struct Accuracy {
    /// The mean of estimate minus truth, in users.
    pub bias: f64,
    /// The root mean square of the same.
    pub error: f64,
    /// The share of intervals that held the truth.
    pub coverage: f64,
    /// The mean half-width of the intervals, in users.
    pub margin: f64,
    trials: f64,
}

/// The sizes of two sets and of their overlap.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs)]
pub struct Overlap {
    pub a: u64,
    pub b: u64,
    pub both: u64,
}

impl Accuracy {
    /// Of `count`, on sets of `members` consecutive ids.
    pub fn of_count<C: Cohort>(empty: &C, members: u64, trials: u64) -> Self {
        Self::measure(members, trials, |first| filled(empty, first, members).count())
    }

    /// Of any estimator of an overlap, on sets of consecutive ids.
    pub fn of_overlap<C: Cohort>(
        empty: &C,
        Overlap { a, b, both }: Overlap,
        trials: u64,
        overlap: impl Fn(&C, &C) -> Estimate,
    ) -> Self {
        Self::measure(both, trials, |first| {
            overlap(&filled(empty, first, a), &filled(empty, first + a - both, b))
        })
    }

    /// Asserts that no bias shows, and that the intervals are 95% ones or wider. Each bound allows
    /// for the luck of the seeds: three and a half standard errors.
    #[track_caller]
    pub fn assert_honest(&self) -> &Self {
        assert!(
            self.bias.abs() <= 3.5 * self.error / self.trials.sqrt() + 0.05,
            "biased: {self:?}"
        );
        self.assert_covered()
    }

    /// Asserts only the coverage, for estimates that are biased by being cut off at zero or at a
    /// set's size.
    #[track_caller]
    pub fn assert_covered(&self) -> &Self {
        let luck = 3.5 * (0.95 * 0.05 / self.trials).sqrt();
        assert!(self.coverage >= 0.95 - luck, "the intervals are too narrow: {self:?}");
        self
    }

    fn measure(truth: u64, trials: u64, estimate: impl Fn(u64) -> Estimate) -> Self {
        let estimates: Vec<Estimate> = (0..trials).map(|seed| estimate(seed << 36)).collect();
        let trials = trials as f64;
        let mean = |of: &dyn Fn(&Estimate) -> f64| estimates.iter().map(of).sum::<f64>() / trials;
        Self {
            bias: mean(&|n| n.value - truth as f64),
            error: mean(&|n| (n.value - truth as f64).powi(2)).sqrt(),
            coverage: mean(&|n| n.contains(truth).into()),
            margin: mean(&|n| (n.high - n.low) / 2.0),
            trials,
        }
    }
}

fn filled<C: Cohort>(empty: &C, first: u64, members: u64) -> C {
    let mut cohort = empty.clone();
    cohort.insert_many(&Vec::from_iter(first..first + members));
    cohort
}
