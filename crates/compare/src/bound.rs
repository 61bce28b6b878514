//! From the noise of each figure to a bound on the worst of them.
//!
//! The chance that any figure errs by more than some amount is at most the sum of each one's
//! chance, however the figures depend on each other. The bound is the amount at which that sum is
//! small. Figures that share sketches err together, so the bound errs on the safe side.

use cohortkit_backends::model::Noise;
use statrs::function::{erf::erfc, gamma::ln_gamma};

/// The share of hashings that are expected to pass a bound. The promise is 5%, and the rest is a
/// margin for what the models leave out.
const RISK: f64 = 0.02;

/// Rates that are merged into one [`Figures`] differ from their mean by up to this factor.
const RATE_SPREAD: f64 = 1.25;

/// The mean distance of a normal variable from its centre, in standard deviations.
const MEAN_DISTANCE: f64 = 0.797_884_560_8;

/// Errors are looked for between these. Anything smaller is rounding.
const LEAST_ERROR: f64 = 1e-9;
const GREATEST_ERROR: f64 = 100.0;

/// Figures that have the same noise.
#[derive(Debug, Clone, Copy)]
pub struct Figures {
    pub count: f64,
    pub noise: Noise,
    /// How far the estimate can be below the truth, and above it.
    pub room_below: f64,
    pub room_above: f64,
}

impl Figures {
    /// Retention rates, which stay between 0 and 1.
    pub fn of_rates(count: f64, noise: Noise, rate: f64) -> Self {
        let room_below = (rate * RATE_SPREAD).min(1.0);
        Self { count, noise, room_below, room_above: 1.0 - rate / RATE_SPREAD }
    }

    /// Counts, whose error is relative.
    pub fn of_counts(count: f64, noise: Noise) -> Self {
        Self { count, noise, room_below: 1.0, room_above: f64::INFINITY }
    }

    /// How many of them are expected to err by more than `error`.
    ///
    /// The error leans toward the side with more room. That side gets the long tail of a Poisson
    /// number of steps, and the other gets a normal tail.
    pub fn expected_past(&self, error: f64) -> f64 {
        let Noise { deviation, step, chance_of_none } = self.noise;
        // A figure with no estimate counts as wrong by 100%.
        let mut chance = if error < 1.0 { chance_of_none } else { 0.0 };
        if deviation > 0.0 && error < self.room_below.max(self.room_above) {
            chance += poisson_tail((deviation / step).powi(2), error / step);
        }
        if deviation > 0.0 && error < self.room_below.min(self.room_above) {
            chance += erfc(error / deviation / std::f64::consts::SQRT_2) / 2.0;
        }
        self.count * chance.min(1.0)
    }
}

/// The chance that a Poisson count passes its mean by `excess`, or a little more than that chance.
fn poisson_tail(mean: f64, excess: f64) -> f64 {
    // Past this, the terms below would lose their digits, and the count is normal anyway.
    if mean > 1e7 {
        return erfc(excess / (2.0 * mean).sqrt()) / 2.0;
    }
    let count = (mean + excess).max(1.0);
    let first_term = (count * mean.ln() - mean - ln_gamma(count + 1.0)).exp();
    // Each later term is at most this fraction of the one before it.
    let ratio = mean / (count + 1.0);
    (first_term / (1.0 - ratio)).min(0.5)
}

/// Whether the bound on the worst error is within a budget. It stops as soon as it is not.
pub fn is_within(mut figures: impl Iterator<Item = Figures>, budget: f64) -> bool {
    let mut expected = 0.0;
    figures.all(|figures| {
        expected += figures.expected_past(budget.max(LEAST_ERROR));
        expected <= RISK
    })
}

/// The error that the worst figure stays under in at least 95% of hashings.
pub fn bound(figures: &[Figures]) -> Option<f64> {
    error_passed_by(figures, RISK)
}

/// The error that the worst figure passes in about half of all hashings.
pub fn likely_worst(figures: &[Figures]) -> Option<f64> {
    let count: f64 = figures.iter().map(|figures| figures.count).sum();
    error_passed_by(figures, std::f64::consts::LN_2.min(count / 2.0))
}

/// The least error that only `expected` figures are expected to pass. `None` with no figures.
fn error_passed_by(figures: &[Figures], expected: f64) -> Option<f64> {
    let is_enough =
        |error| figures.iter().map(|figures| figures.expected_past(error)).sum::<f64>() <= expected;
    if figures.is_empty() {
        return None;
    }
    if is_enough(LEAST_ERROR) {
        return Some(0.0);
    }
    let mut too_small = LEAST_ERROR;
    let mut enough = GREATEST_ERROR;
    // The search is over ratios, and ends with the two within 0.01% of each other.
    for _ in 0..18 {
        let middle = (too_small * enough).sqrt();
        if is_enough(middle) { enough = middle } else { too_small = middle }
    }
    // Many figures stop at exactly 100%, which the search only comes near.
    Some(if too_small < 1.0 { enough.min(1.0) } else { enough })
}

/// The mean error over all the figures. `None` with no figures.
pub fn mean(figures: &[Figures]) -> Option<f64> {
    let total_of = |figures: &Figures| {
        let Noise { deviation, step, chance_of_none } = figures.noise;
        // Where steps are rare, most figures have none, and the mean is that of a few whole steps.
        let rare = if step > 0.0 { 2.0 * deviation * deviation / step } else { 0.0 };
        let typical = (MEAN_DISTANCE * deviation).min(rare);
        let estimated = (typical.min(figures.room_below) + typical.min(figures.room_above)) / 2.0;
        figures.count * (chance_of_none + (1.0 - chance_of_none) * estimated)
    };
    let count: f64 = figures.iter().map(|figures| figures.count).sum();
    (count > 0.0).then(|| figures.iter().map(total_of).sum::<f64>() / count)
}
