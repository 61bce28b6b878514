//! The range of a projected figure.

use serde::{Deserialize, Serialize};

/// How far a model of memory may be from a measurement, even on a profile that is right.
const MODEL_ERROR: f64 = 0.05;

/// How far a range may reach from its figure, for that figure to be given alone.
const TOLERANCE: f64 = 0.15;

/// The values that a log leaves possible for a projected figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    /// The least.
    pub low: u64,
    /// The greatest.
    pub high: u64,
}

impl Interval {
    /// The narrowest one that holds a likely figure and its extremes.
    pub(crate) fn spanning(likely: f64, extremes: &[f64]) -> Self {
        let low = extremes.iter().copied().fold(likely, f64::min);
        let high = extremes.iter().copied().fold(likely, f64::max);
        Self { low: low.round() as u64, high: high.round() as u64 }
    }

    /// The same for bytes that come from a model, with room for that model's own error.
    pub(crate) fn of_modelled_bytes(likely: f64, extremes: &[f64]) -> Self {
        let Self { low, high } = Self::spanning(likely, extremes);
        let low = low as f64 * (1.0 - MODEL_ERROR);
        let high = high as f64 * (1.0 + MODEL_ERROR);
        Self::spanning(likely, &[low, high])
    }

    /// Whether it reaches more than 15% from its figure, which should then not be shown alone.
    pub fn is_wide_around(self, figure: u64) -> bool {
        let reach = figure.abs_diff(self.low).max(figure.abs_diff(self.high));
        reach as f64 > TOLERANCE * figure as f64
    }
}
