//! The error of each structure's estimates.

use super::{
    Structure,
    population::{Population, sample},
};

/// The mean distance of a normal variable from its centre, in standard deviations.
const MEAN_DISTANCE: f64 = 0.797_884_560_8;

impl Structure {
    /// The mean error of a rate, and the median of the worst cell's.
    pub fn retention_error(&self, population: &Population) -> Option<(f64, f64)> {
        let (cohort, mut cells) = (population.cohort_size(), Vec::new());
        for (period, periods) in population.kept_periods() {
            let active = population.active(period, 1.0).members();
            for (age, ages) in sample(1..period - population.first_kept + 1) {
                let rate = population.retention[age];
                cells.push((self.rate_deviation(cohort, active, rate), rate, periods * ages));
            }
        }
        let count: f64 = cells.iter().map(|cell| cell.2).sum();
        // A rate is cut off at 0 and at 1.
        let mean = |&(deviation, rate, weight): &(f64, f64, f64)| {
            weight
                * [rate, 1.0 - rate]
                    .map(|room| (MEAN_DISTANCE * deviation).min(room))
                    .iter()
                    .sum::<f64>()
                / 2.0
        };
        let cells_past = |error: f64| -> f64 {
            let past = |&(deviation, rate, weight): &(f64, f64, f64)| {
                let sides = u8::from(error < rate) + u8::from(error < 1.0 - rate);
                weight * f64::from(sides) * upper_tail(error / deviation)
            };
            cells.iter().filter(|cell| cell.0 > 0.0).map(past).sum()
        };
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..20 {
            let middle = (low + high) / 2.0;
            *(if cells_past(middle) > std::f64::consts::LN_2.min(count / 2.0) {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        (count > 0.0).then(|| (cells.iter().map(mean).sum::<f64>() / count, low))
    }

    /// The mean relative error of a period's count.
    pub fn active_error(&self, population: &Population) -> f64 {
        let deviation = |members: f64| match self {
            Self::Set | Self::Bitmap | Self::Roaring => 0.0,
            Self::Hll(sketch) => {
                let m = f64::from(1 << sketch.precision());
                let linear_counting = (m * ((members / m).exp_m1() - members / m)).sqrt() / members;
                if members <= m / 4.0 { 0.0 } else { linear_counting.min(1.04 / m.sqrt()) }
            }
            Self::Theta { k } => (1.0 / k - 1.0 / members).max(0.0).sqrt(),
            Self::Bloom(_) => {
                self.collision_variance(members, members).sqrt() / members / 2_f64.sqrt()
            }
        };
        let errors = population
            .kept_periods()
            .map(|(period, weight)| weight * deviation(population.active(period, 1.0).members()));
        MEAN_DISTANCE * errors.sum::<f64>() / (population.periods - population.first_kept) as f64
    }

    /// `None` if it cannot test-and-add.
    pub fn first_seen_error(&self) -> Option<f64> {
        match self {
            Self::Set | Self::Bitmap | Self::Roaring => Some(0.0),
            Self::Hll(_) | Self::Theta { .. } => None,
            Self::Bloom(dimensions) => Some(dimensions.rate_while_filling),
        }
    }

    fn rate_deviation(&self, cohort: f64, active: f64, rate: f64) -> f64 {
        match self {
            Self::Set | Self::Bitmap | Self::Roaring => 0.0,
            Self::Hll(sketch) => sketch.expected_rate_error(cohort, active, cohort * rate),
            Self::Theta { k } => {
                // The overlap is sampled at the larger set's rate, and the cohort's own error cancels.
                let odds = |members: f64| (members / k - 1.0).max(0.0);
                ((rate * odds(active.max(cohort)) - rate * rate * odds(cohort)) / cohort).sqrt()
            }
            Self::Bloom(_) => {
                self.collision_variance(cohort * (1.0 - rate), active - cohort * rate).sqrt()
                    / cohort
            }
        }
    }

    /// The variance, in ids, that comes of two groups of ids setting the same bits of a filter.
    fn collision_variance(&self, a: f64, b: f64) -> f64 {
        let Self::Bloom(dimensions) = self else { return 0.0 };
        let (bits, k) = (dimensions.bytes as f64 * 8.0, f64::from(dimensions.bits_per_id));
        bits * (a * k / bits).exp_m1() * (b * k / bits).exp_m1() / (k * k)
    }
}

/// The chance that a standard normal variable exceeds `z >= 0`, within 2% (Börjesson and Sundberg).
fn upper_tail(z: f64) -> f64 {
    (-z * z / 2.0).exp()
        / (2.0 * std::f64::consts::PI).sqrt()
        / (0.661 * z + 0.339 * (z * z + 5.51).sqrt())
}
