//! Counts and intervals from sampled hashes, without building a sketch for each answer.

use cohortkit_core::{Error, Estimate, Result, count_common};

use crate::Theta;

/// The hashes of a set that fall below a threshold, ascending.
#[derive(PartialEq)]
pub struct Sample {
    k: u32,
    hashes: Vec<u64>,
    /// The threshold as a share of all hashes: each member's chance of being sampled.
    theta: f64,
}

impl Sample {
    pub fn of(sketch: &Theta) -> Self {
        let snapshot = sketch.snapshot();
        let hashes = snapshot.iter().map(|entry| entry.hash()).collect();
        Self { k: sketch.k(), hashes, theta: snapshot.theta() }
    }

    pub fn overlap(&self, other: &Self) -> Result<Estimate> {
        Error::unless_equal("k", self.k, other.k)?;
        // Above either last hash nothing can match, which leaves little of a much smaller set.
        let last = self.hashes.last().min(other.hashes.last());
        let [mine, theirs] = [self, other].map(|Self { hashes, .. }| {
            &hashes[..hashes.partition_point(|hash| Some(hash) <= last)]
        });
        let common = count_common(mine, theirs);
        Ok(estimate(common, self.theta.min(other.theta)).within(self.count(), other.count()))
    }

    fn count(&self) -> Estimate {
        estimate(self.hashes.len(), self.theta)
    }
}

/// The size of a set of which `sampled` members were drawn, each with probability `theta`.
pub fn estimate(sampled: usize, theta: f64) -> Estimate {
    if theta >= 1.0 {
        return Estimate::exact(sampled as u64);
    }
    Estimate::scaled(sampled as f64, theta)
}
