//! Carrying a history on past the end of its log.

use std::ops::Range;

use cohortkit_core::Unit;

use super::History;

impl History {
    /// The same history over more periods. Its own must all be finished.
    pub(super) fn extended(mut self, periods: usize) -> Self {
        // Blocks of whole days or weeks keep a daily or weekly rhythm from passing for a trend.
        let rhythm = match self.unit {
            Unit::Hour => 24,
            Unit::Day => 7,
            Unit::Week | Unit::Month => 1,
        };
        let observed = self.periods();
        // The first period's arrivals include everyone who was there before.
        let arrivals = Arrivals::fit(&self.arrivals[1..], rhythm);
        self.arrivals.extend((1..=periods - observed).map(|later| arrivals.after(later)));
        extend_curve(&mut self.known_activity, self.log_start..observed, periods, rhythm);
        extend_curve(&mut self.first_activity, self.log_start..observed, periods, rhythm);
        // Only the first period's arrivals have reached the greatest age.
        extend_curve(&mut self.retention, 0..observed - 1, periods, rhythm);
        self
    }

    /// Thins the arrivals from `first` on, if they would lead to more than this many users.
    pub(super) fn slow_down_to(&mut self, users: f64, first: usize) {
        let excess = self.users() - users;
        let later = &mut self.arrivals[first..];
        let total: f64 = later.iter().sum();
        if excess > 0.0 && total > 0.0 {
            later.iter_mut().for_each(|arrivals| *arrivals *= (1.0 - excess / total).max(0.0));
        }
    }
}

/// Arrivals as a level, and a change that fades by a constant factor from block to block. That
/// covers steady growth, a steady level, and the fall toward a level that comes of a log meeting
/// its old users one by one.
struct Arrivals {
    block: usize,
    /// The mean of the last block.
    level: f64,
    /// From the block before it.
    change: f64,
    fading: f64,
}

impl Arrivals {
    /// Fits the last three blocks of a series of at least three periods.
    fn fit(series: &[f64], rhythm: usize) -> Self {
        if (rhythm + 1..3 * rhythm).contains(&series.len()) && rhythm > 1 {
            return Self::fit_short(series, rhythm);
        }
        let block = whole_rhythms(series.len() / 3, rhythm);
        let [first, second, last] = [3, 2, 1].map(|back| {
            let start = series.len() - back * block;
            mean(&series[start..start + block])
        });
        // Counts vary by their square root, so a block's mean does by this much.
        let deviation = (second.max(last) / block as f64).sqrt();
        let earlier_change = second - first;
        let change = last - second;
        let bend = change - earlier_change;
        let is_fading = bend.abs() > 5.0 * deviation && change.abs() < earlier_change.abs();
        if is_fading {
            let fading = (change / earlier_change).max(0.0);
            return Self { block, level: last, change, fading };
        }
        // A rise and then a larger fall, or the reverse, is no trend.
        let is_trend = (last - first).abs() > 3.0 * deviation
            && (change * earlier_change > 0.0 || bend.abs() <= 5.0 * deviation);
        match is_trend {
            true => Self { block, level: last, change: (last - first) / 2.0, fading: 1.0 },
            false => Self { block, level: second.midpoint(last), change: 0.0, fading: 1.0 },
        }
    }

    /// With too few whole rhythms for three blocks, each period is set against the one a rhythm
    /// before it. A fall may be a log meeting its old users, so it is taken to fade.
    fn fit_short(series: &[f64], rhythm: usize) -> Self {
        let pairs = series.len() - rhythm;
        let level = mean(&series[pairs..]);
        let earlier = mean(&series[..pairs]);
        let later = mean(&series[rhythm..]);
        let is_trend = (later - earlier).abs() > 3.0 * (later.max(earlier) / pairs as f64).sqrt();
        let change = if is_trend { later - earlier } else { 0.0 };
        let fading = if change < 0.0 { later / earlier } else { 1.0 };
        Self { block: rhythm, level, change, fading }
    }

    /// The arrivals this many periods after the series ends.
    fn after(&self, periods: usize) -> f64 {
        let blocks = (periods as f64 - 0.5) / self.block as f64 + 0.5;
        let changes = if self.fading < 0.999 {
            self.fading * (1.0 - self.fading.powf(blocks)) / (1.0 - self.fading)
        } else {
            blocks
        };
        (self.level + self.change * changes).max(0.0)
    }
}

/// Replaces what follows a curve's `observed` part by a power of age, which is how retention
/// usually falls. The power is the one between that part's last two thirds, and never rises.
fn extend_curve(curve: &mut Vec<f64>, observed: Range<usize>, periods: usize, rhythm: usize) {
    let block = whole_rhythms(observed.len() / 3, rhythm);
    let [(earlier_age, earlier), (later_age, later)] = [2, 1].map(|back| {
        let start = observed.end - back * block;
        (start as f64 + (block - 1) as f64 / 2.0, mean(&curve[start..start + block]))
    });
    let has_slope = earlier > 0.0 && later > 0.0;
    let slope =
        if has_slope { (later / earlier).ln() / (later_age / earlier_age).ln() } else { 0.0 };
    let at_age = |age: usize| later * (age as f64 / later_age).powf(slope.clamp(-2.0, 0.0));
    curve.truncate(observed.end);
    curve.extend((observed.end..periods).map(at_age));
}

/// A number of periods rounded down to whole rhythms, if it has any.
fn whole_rhythms(periods: usize, rhythm: usize) -> usize {
    if periods >= rhythm { periods - periods % rhythm } else { periods }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
