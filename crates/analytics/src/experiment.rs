use cohortkit_core::{Error, Id, Result};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Assigns users to variants by a salted hash, the same way on every machine and in every release.
///
/// ```
/// use cohortkit_analytics::Experiment;
///
/// let experiment = Experiment::new("checkout-2026", [("control", 9), ("one-click", 1)])?;
/// assert_eq!(experiment.assign("17850.0"), experiment.assign(17850));
/// # Ok::<(), cohortkit_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Experiment {
    seed: u64,
    variants: Vec<(String, u32)>,
    /// For each variant, the sum of the weights up to and including its own.
    limits: Vec<u64>,
}

impl Experiment {
    /// Variants with their weights. Experiments with unlike salts split users independently.
    pub fn new(
        salt: &str,
        variants: impl IntoIterator<Item = (impl Into<String>, u32)>,
    ) -> Result<Self> {
        let variants =
            Vec::from_iter(variants.into_iter().map(|(name, weight)| (name.into(), weight)));
        let mut total = 0;
        let limits = Vec::from_iter(variants.iter().map(|(_, weight)| {
            total += u64::from(*weight);
            total
        }));
        if total == 0 {
            return Err(Error::Invalid(
                "an experiment needs a variant with a weight above 0".into(),
            ));
        }
        Ok(Self { seed: xxh3_64(salt.as_bytes()), variants, limits })
    }

    /// A user's variant.
    pub fn assign<'a>(&self, user: impl Into<Id<'a>>) -> &str {
        let hash = xxh3_64_with_seed(&user.into().fingerprint().to_le_bytes(), self.seed);
        let total = self.limits[self.limits.len() - 1];
        let point = ((u128::from(hash) * u128::from(total)) >> 64) as u64;
        &self.variants[self.limits.partition_point(|&limit| limit <= point)].0
    }

    /// The variants and their weights, as [`AbTest::shares`](crate::AbTest::shares) takes them.
    pub fn shares(&self) -> &[(String, u32)] {
        &self.variants
    }
}
