//! A log's profile at the size to choose for.

use cohortkit_core::{Error, Result, Z_95};

use super::{History, Judged, Profile, ids, regression::Side, trend::Trend};
use crate::{Target, design::MAX_USERS, units};

/// A profile at the size to choose for.
pub struct Outlook {
    pub likely: Profile,
    /// The profiles at the ends of what the log leaves open, if it was projected. They are for
    /// memory only, and have no figures to judge error by.
    pub extremes: Vec<Profile>,
}

/// Stretches a log's profile to a target.
pub(super) struct Projector<'a> {
    pub present: &'a Profile,
    pub target: Target,
    /// `None` if the target has no more periods than the log.
    pub trend: Option<Trend>,
    /// The relative standard error of how often users come back, were the log a small sample.
    pub activity_error: f64,
}

impl Projector<'_> {
    /// Fails if the trend leads past the most users that a projection covers.
    pub fn outlook(&self) -> Result<Outlook> {
        let mut likely = self.profile(Side::Likely, Side::Likely);
        if likely.users().round() > MAX_USERS as f64 {
            return Err(Error::Invalid(format!(
                "the trend of arrivals leads past the limit of {} users: give the users to expect \
                 with --grow-to, or a shorter --horizon",
                units::count(MAX_USERS)
            )));
        }
        likely.judged = Judged::expected(&likely);
        // With the users fixed, it is early arrivals that take more memory, so every pair is tried.
        let ends = [Side::Low, Side::High];
        let arrivals = if self.trend.is_some() { &ends[..] } else { &[Side::Likely] };
        let extremes =
            arrivals.iter().flat_map(|&arrivals| ends.map(|it| self.profile(arrivals, it)));
        Ok(Outlook { likely, extremes: extremes.collect() })
    }

    /// The profile, if arrivals and activity each turn out on one side of their ranges.
    fn profile(&self, arrivals: Side, activity: Side) -> Profile {
        let present = self.present;
        let mut profile = Profile { judged: Judged::default(), ..present.clone() };
        let mut observed = present.history.periods();
        if let Some(trend) = &self.trend {
            observed = trend.observed();
            profile.history = trend.history(arrivals, activity);
            if let Some(users) = self.target.users {
                profile.history.slow_down_to(users as f64, observed);
            }
            // Ids that follow the order of joining go on rising. Scattered ones fill their gaps.
            let ordered = present.ids.integers.map_or(0.0, |integers| integers.ordered);
            let widening = 1.0 + ordered * (profile.users() / present.users() - 1.0);
            profile.ids = ids::with_range(present.ids, widening, profile.users());
        }
        let Some(users) = self.target.users else { return profile };
        let factor = users as f64 / profile.users();
        let unseen = (1.0 - 1.0 / factor).max(0.0);
        self.allow_for_sampling(&mut profile.history, observed, unseen, activity);
        profile.scaled(factor)
    }

    fn allow_for_sampling(&self, history: &mut History, observed: usize, unseen: f64, side: Side) {
        history.smooth(observed, unseen);
        let margin = Z_95 * self.activity_error * unseen.sqrt();
        match side {
            Side::Low => history.scale_activity((-margin).exp()),
            Side::Likely => {}
            Side::High => history.scale_activity(margin.exp()),
        }
    }
}
