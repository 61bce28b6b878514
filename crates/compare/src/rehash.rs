//! A bound on the error of a backend that has no model, from hashing its ids afresh.

use cohortkit_core::{Result, hash_id};

use crate::{Backend, Job, accuracy, dataset::Dataset};

/// A further hashing is as likely as any of these to be the worst, so it passes their worst with a
/// chance of 1 in 40. That is half of what a bound may be passed by.
const HASHINGS: u64 = 39;

/// The worst error at retention or at active users, over many independent hashings.
pub fn bound(data: &Dataset, backend: &Backend, job: Job) -> Result<Option<f64>> {
    let mut worst = None::<f64>;
    for salt in (1..=HASHINGS).map(hash_id) {
        let mut store = backend.open(data.activity.users())?;
        data.fill(&mut *store, |ids| ids.iter_mut().for_each(|id| *id = hash_id(*id ^ salt)))?;
        let error = match job {
            Job::Retention => accuracy::of_retention(data, &data.retention(&*store)?).0,
            Job::Active => accuracy::of_active(data, &data.active(&*store)?),
            Job::FirstSeen => return Ok(None),
        };
        worst = error.map(|error| error.max.max(worst.unwrap_or(0.0)));
    }
    Ok(worst)
}
