//! Carrying a history on past the end of its log.

use super::{
    History,
    regression::{Forecast, Series, Side},
    shapes, share,
};

/// Active users are level if a log's first and last thirds differ by less than this share.
const LEVEL: f64 = 0.1;

/// A history of finished periods, and a forecast of each of its series.
pub struct Trend {
    history: History,
    arrivals: Forecast,
    known_activity: Forecast,
    first_activity: Forecast,
    retention: Forecast,
    pace: Forecast,
    /// The active users, if the log shows them to be level.
    level_activity: Option<Forecast>,
}

impl Trend {
    /// The trend up to `periods` in all. The history's periods must all be finished, and at least
    /// three must follow the log's first.
    pub fn new(mut history: History, periods: usize) -> Self {
        let ahead = periods - history.periods();
        let of_activity = shapes::of_activity();
        let known_activity = history.group_series(history.known, &history.known_activity);
        let first_activity = history.group_series(history.arrivals[0], &history.first_activity);
        let pace = history.pace_series();
        let active = Some(history.active_series()).filter(is_level);
        // Only the first period's arrivals have reached the greatest age, so it is forecast too.
        history.retention.pop();
        Self {
            arrivals: history.arrival_series().forecast(&shapes::of_arrivals(), ahead),
            known_activity: known_activity.forecast(&of_activity, ahead),
            first_activity: first_activity.forecast(&of_activity, ahead),
            retention: history.retention_series().forecast(&of_activity, ahead + 1),
            pace: pace.forecast(&shapes::steady(), ahead),
            level_activity: active.map(|active| active.forecast(&shapes::steady(), ahead)),
            history,
        }
    }

    /// How many periods it was fitted to.
    pub fn observed(&self) -> usize {
        self.history.periods()
    }

    /// The whole history, if arrivals and activity each turn out on one side of their ranges.
    pub fn history(&self, arrivals: Side, activity: Side) -> History {
        let chances = |forecast: &Forecast| {
            Vec::from_iter(forecast.rates(activity).iter().map(|rate| rate.min(1.0)))
        };
        let mut history = self.history.clone();
        history.arrivals.extend(self.arrivals.rates(arrivals));
        history.known_activity.extend(chances(&self.known_activity));
        history.first_activity.extend(chances(&self.first_activity));
        history.retention.extend(chances(&self.retention));
        history.pace.extend(self.pace.rates(activity));
        // In a log that began in mid-life, those who are met later are the less active, so the
        // retention of the earlier ones would overstate them. The level is the better guide.
        let levels = self.level_activity.iter().flat_map(|level| level.rates(activity));
        for (period, &users) in (self.observed()..).zip(levels) {
            history.hold_active_at(period, users);
        }
        history
    }
}

impl History {
    /// Thins the arrivals from `first` on, if they would lead to more than this many users.
    pub(super) fn slow_down_to(&mut self, users: f64, first: usize) {
        let excess = self.users() - users;
        let later = &mut self.arrivals[first..];
        let total: f64 = later.iter().sum();
        if excess > 0.0 && total > 0.0 {
            later.iter_mut().for_each(|arrivals| *arrivals *= (1.0 - excess / total).max(0.0));
        }
    }

    /// The users who are active in a period, and did not arrive in it.
    fn coming_back(&self, period: usize) -> f64 {
        let of_known = self.known * self.known_activity[period];
        let of_first = self.arrivals[0] * self.first_activity[period];
        of_known + of_first + self.usually_returning(period) * self.pace[period]
    }

    /// Scales everyone's chance of coming back in a period, so that this many users are active.
    fn hold_active_at(&mut self, period: usize, users: f64) {
        let arriving = self.arrivals[period] * self.retention[0];
        let factor = share((users - arriving).max(0.0), self.coming_back(period));
        self.known_activity[period] = (self.known_activity[period] * factor).min(1.0);
        self.first_activity[period] = (self.first_activity[period] * factor).min(1.0);
        self.pace[period] *= factor;
    }

    /// The active users of each period after the log's first.
    fn active_series(&self) -> Series {
        let active = |period| self.arrivals[period] * self.retention[0] + self.coming_back(period);
        let active = Vec::from_iter((0..self.periods()).map(active));
        self.series(&active, self.log_start + 1, |_| 1.0)
    }

    /// The log's arrivals. Its first period is left out, since that may be only part of a period,
    /// and may have everyone who was there before.
    fn arrival_series(&self) -> Series {
        let counts = self.arrivals[self.log_start + 1..].to_vec();
        let exposures = vec![1.0; counts.len()];
        Series { counts, exposures, first_time: 1.5, rhythms: self.rhythms() }
    }

    /// The activity of the known users, or of the first period's arrivals.
    fn group_series(&self, users: f64, activity: &[f64]) -> Series {
        let first = self.log_start + settled(self.periods() - self.log_start);
        self.series(activity, first, |_| users)
    }

    fn retention_series(&self) -> Series {
        self.series(&self.retention, settled(self.retention.len()), |age| self.seen_at(age))
    }

    fn pace_series(&self) -> Series {
        self.series(&self.pace, self.log_start + 1, |period| self.usually_returning(period))
    }

    /// The counts behind some rates, from position `first` on.
    fn series(&self, rates: &[f64], first: usize, exposure: impl Fn(usize) -> f64) -> Series {
        let exposures = Vec::from_iter((first..rates.len()).map(exposure));
        let counts = rates[first..].iter().zip(&exposures).map(|(rate, exposure)| rate * exposure);
        let counts = counts.collect();
        Series { counts, exposures, first_time: first as f64, rhythms: self.rhythms() }
    }
}

/// Whether a series ends as it began. Each end is a third of it, in whole rhythms if it has room.
fn is_level(series: &Series) -> bool {
    let counts = &series.counts;
    let third = counts.len() / 3;
    let rhythm = series.rhythms.first().copied().filter(|&rhythm| rhythm <= third).unwrap_or(1);
    let length = third / rhythm * rhythm;
    let first: f64 = counts[..length].iter().sum();
    let last: f64 = counts[counts.len() - length..].iter().sum();
    (first - last).abs() < LEVEL * last
}

/// Where a curve of this length has settled into its tail. Its first third is too steep to go by.
fn settled(length: usize) -> usize {
    (length / 3).max(1)
}
