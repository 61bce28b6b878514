//! What a sample's history says of all the users.
//!
//! A small sample has no arrival in most periods, and one in a few. Were that simply multiplied, all
//! the users would arrive in those few periods, and most of the store's sets would be missing.

use super::{History, share};

/// A period's level is judged from as many of its neighbours as have this count between them.
const ENOUGH: f64 = 30.0;

/// The fewest periods on each side that it is judged from.
const LEAST_REACH: usize = 3;

/// If this many were expected and none came, the period was empty for everyone, as on a holiday.
/// Chance would do that less than once in a hundred times.
const TELLING_ABSENCE: f64 = 5.0;

impl History {
    /// Takes the sampling noise out of the first `observed` periods. `unseen` is the share of all
    /// users that the sample lacks.
    pub(super) fn smooth(&mut self, observed: usize, unseen: f64) {
        let rhythm = self.rhythms().first().copied().unwrap_or(1);
        let smooth = |counts: &[f64]| smoothed(counts, rhythm, unseen);
        // The first period is unlike its neighbours.
        let logged = self.log_start.max(1)..observed;
        let returning = |period| self.pace[period] * self.usually_returning(period);
        let returning = smooth(&Vec::from_iter(logged.clone().map(returning)));

        let arrivals = smooth(&self.arrivals[1..observed]);
        self.arrivals[1..observed].copy_from_slice(&arrivals);
        for (period, returning) in logged.clone().zip(returning) {
            self.set_pace(period, returning);
        }
        let groups =
            [(self.known, &mut self.known_activity), (self.arrivals[0], &mut self.first_activity)];
        for (users, activity) in groups {
            let chances = &mut activity[logged.clone()];
            let active = smooth(&Vec::from_iter(chances.iter().map(|chance| chance * users)));
            for (chance, active) in chances.iter_mut().zip(active) {
                *chance = share(active, users).min(1.0);
            }
        }
    }

    /// Makes everyone this many times as likely to come back.
    pub(super) fn scale_activity(&mut self, factor: f64) {
        self.pace.iter_mut().for_each(|pace| *pace *= factor);
        for chance in self.known_activity.iter_mut().chain(&mut self.first_activity[1..]) {
            *chance = (*chance * factor).min(1.0);
        }
    }
}

/// Moves each count toward its neighbours' level, by the part of its difference that is likely to
/// be chance (empirical Bayes). Small counts move far, and large ones hardly. The sum is kept.
fn smoothed(counts: &[f64], rhythm: usize, unseen: f64) -> Vec<f64> {
    let levels = local_levels(counts, rhythm);
    let pairs = || counts.iter().zip(&levels);
    // Chance gives a count a variance equal to its level. The rest is the periods' own.
    let excess: f64 = pairs().map(|(count, level)| (count - level).powi(2) - level).sum();
    let relative_variance = share(excess, levels.iter().map(|level| level * level).sum()).max(0.0);
    let estimate = |(&count, &level): (&f64, &f64)| {
        if count == 0.0 && level >= TELLING_ABSENCE {
            return 0.0;
        }
        let due_to_chance = 1.0 / (1.0 + level * relative_variance);
        count + (level - count) * due_to_chance * unseen
    };
    let estimates = Vec::from_iter(pairs().map(estimate));
    let scale = share(counts.iter().sum(), estimates.iter().sum());
    estimates.into_iter().map(|estimate| estimate * scale).collect()
}

/// The count to expect in each period, from its neighbours and its place in the rhythm.
fn local_levels(counts: &[f64], rhythm: usize) -> Vec<f64> {
    // With few repeats, a trend or chance would pass for a rhythm.
    let rhythm = if counts.len() >= 4 * rhythm { rhythm } else { 1 };
    let mean_at = |place: usize| {
        let alike = counts.iter().skip(place).step_by(rhythm);
        share(alike.clone().sum(), alike.count() as f64)
    };
    let means = Vec::from_iter((0..rhythm).map(mean_at));
    let usual = Vec::from_iter((0..counts.len()).map(|period| means[period % rhythm]));
    let level = |period: usize| {
        let mut reach = LEAST_REACH;
        loop {
            let near = period.saturating_sub(reach)..(period + reach + 1).min(counts.len());
            let count: f64 = counts[near.clone()].iter().sum();
            if count >= ENOUGH || near.len() == counts.len() {
                return usual[period] * share(count, usual[near].iter().sum());
            }
            reach *= 2;
        }
    };
    (0..counts.len()).map(level).collect()
}
