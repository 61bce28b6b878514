//! Intervals for rates, and tests for an experiment.

use cohortkit_core::{Estimate, Sample};
use serde::Serialize;
use statrs::function::{erf::erfc, gamma::checked_gamma_ur};

/// Some users of a larger number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Proportion {
    /// How many.
    pub users: u64,
    /// Of how many.
    pub size: u64,
}

/// One rate less another, and the pooled two-sided z-test of that.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Difference {
    /// The difference of the rates.
    pub value: f64,
    /// In standard errors. It is 0 when the rates are both 0 or both 1.
    pub z: f64,
    /// The chance of a difference at least this large between equal variants.
    pub p_value: f64,
}

impl Proportion {
    /// The rate with its 95% Wilson interval, unless the size is 0.
    pub fn rate(self) -> Option<Estimate> {
        // An experiment asks about all the users who may come, so its population has no limit.
        Estimate::proportion(self.users as f64, self.size as f64, 0.0)
    }

    /// This rate less the control's, unless either size is 0.
    pub fn against(self, control: Self) -> Option<Difference> {
        let value = self.rate()?.value - control.rate()?.value;
        let (a, b) = (self.size as f64, control.size as f64);
        let pooled = (self.users as f64 + control.users as f64) / (a + b);
        let error = (pooled * (1.0 - pooled) * (1.0 / a + 1.0 / b)).sqrt();
        let z = if error > 0.0 { value / error } else { 0.0 };
        Some(Difference { value, z, p_value: erfc(z.abs() / std::f64::consts::SQRT_2) })
    }
}

/// Users as a share of a whole that they are part of, unless that is empty.
///
/// With a sample, the interval comes from the sampled counts. Otherwise it is the users' own.
#[inline]
pub fn share(users: Estimate, whole: f64, sample: Option<Sample>) -> Option<Estimate> {
    if let Some(sample) = sample {
        return sample.share(sample.sampled(users.value), sample.sampled(whole));
    }
    let [value, low, high] = [users.value, users.low, users.high].map(|n| (n / whole).min(1.0));
    (whole > 0.0).then_some(Estimate { value, low, high })
}

/// Pearson's chi-squared test of groups' sizes against the shares that they were meant to have.
pub fn split_p_value(groups: &[(u64, f64)]) -> Option<f64> {
    let total = groups.iter().map(|group| group.0).sum::<u64>() as f64;
    let term =
        |&(size, share): &(u64, f64)| (size as f64 - total * share).powi(2) / (total * share);
    match groups.iter().map(term).sum::<f64>() {
        _ if total == 0.0 => None,
        0.0 => Some(1.0),
        statistic => checked_gamma_ur((groups.len() as f64 - 1.0) / 2.0, statistic / 2.0).ok(),
    }
}
