//! What becomes of a store as its users grow, with the same habits over the same periods.

use cohortkit_core::Result;

use super::{Growth, GrowthPoint, Judge};
use crate::{Backend, Interval, Job, design::MAX_USERS, prediction::memory_medium};

/// A chart follows a store over this many factors of ten, at two points to each.
const DECADES: i32 = 3;

impl Judge<'_> {
    /// The users past which a backend breaks a budget of memory or error, to three digits. `None`
    /// if it holds for [`MAX_USERS`].
    pub(super) fn max_users(&self, backend: &Backend, jobs: &[Job]) -> Result<Option<u64>> {
        let users = self.brief.profile.users();
        let greatest = MAX_USERS as f64 / users;
        // Error does not rise steadily, so the search goes up by steps before it closes in.
        let mut holding = 1.0;
        let mut breaking = loop {
            let next = f64::min(2.0 * holding, greatest);
            if next <= holding {
                return Ok(None);
            }
            if !self.holds_at(next, backend, jobs)? {
                break next;
            }
            holding = next;
        };
        for _ in 0..7 {
            let middle = (holding * breaking).sqrt();
            if self.holds_at(middle, backend, jobs)? { holding = middle } else { breaking = middle }
        }
        let limit = users * holding;
        let last_digit = 10_f64.powf(limit.log10().floor() - 2.0).max(1.0);
        Ok(Some(((limit / last_digit).floor() * last_digit).max(users).round() as u64))
    }

    /// The memory that the log leaves possible for a backend, if it was projected. An extreme that
    /// is past the structure's limits gives no range.
    pub(super) fn memory_range(
        &self,
        backend: &Backend,
        jobs: &[Job],
        likely: f64,
    ) -> Option<Interval> {
        let memory = |profile| Some(self.size(profile, backend, jobs).ok()?.memory);
        let extremes: Vec<f64> = self.brief.extremes.iter().map(memory).collect::<Option<_>>()?;
        self.brief.is_projected.then(|| Interval::of_modelled_bytes(likely, &extremes))
    }

    fn holds_at(&self, factor: f64, backend: &Backend, jobs: &[Job]) -> Result<bool> {
        let budgets = self.brief.budgets;
        let profile = self.brief.profile.scaled(factor);
        if let Some(budget) = budgets.max_bytes
            && self.size(&profile, backend, jobs)?.memory > budget as f64
        {
            return Ok(false);
        }
        let prediction = self.brief.predict(&profile, backend, memory_medium(backend))?;
        let budget = budgets.max_error.filter(|_| !backend.capabilities().exact);
        Ok(prediction.zip(budget).is_none_or(|(prediction, budget)| {
            jobs.iter().all(|&job| prediction.is_within(job, budget))
        }))
    }

    pub(super) fn growth(&self, backend: &Backend, job: Job) -> Result<Growth> {
        let mut points = Vec::new();
        for step in 0..=2 * DECADES {
            let profile = self.brief.profile.scaled(10_f64.powf(f64::from(step) / 2.0));
            let memory = self.size(&profile, backend, &[job])?.memory;
            if step > 0 && (profile.users() > MAX_USERS as f64 || !memory.is_finite()) {
                break;
            }
            let prediction = self.brief.predict(&profile, backend, memory_medium(backend))?;
            points.push(GrowthPoint {
                users: profile.users().round() as u64,
                memory: memory.round() as u64,
                bound: prediction.and_then(|prediction| prediction.bound(job)),
            });
        }
        Ok(Growth { backend: backend.name().into(), points })
    }
}
