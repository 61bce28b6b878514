//! A fixed share of all users, and what counts of them say about everyone.

use std::{fmt, num::NonZeroU64};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Error, Estimate, Id, Ids, Result};

// Each kind of id has its own seed, so that an integer and a text with the same bytes are unrelated.
// Stored samples depend on these arbitrary values.
const INTEGER_SEED: u64 = 0x6f1d_93c4_b8a2_57e1;
const UUID_SEED: u64 = 0xd24b_7e08_3c95_a16f;
const TEXT_SEED: u64 = 0x39e7_c05a_f46d_8b23;

/// The number of 64-bit hashes.
const ALL_HASHES: f64 = (1_u128 << 64) as f64;

/// Counts are whole, and the normal curve is not. Moving a count half a user toward each end of its
/// interval keeps the coverage near 95% for the smallest sets, where it would otherwise fall to 84%.
const CONTINUITY_CORRECTION: f64 = 0.5;

/// A fixed share of users, chosen by a hash of their ids.
///
/// A user is in or out of every set alike, so intersections and differences of sampled sets are
/// samples too. Whoever is in a sample is also in every larger one.
///
/// ```
/// use cohortkit_core::Sample;
///
/// let sample = Sample::new(0.1)?;
/// let sampled = (0..50_000).filter(|&user| sample.contains(user)).count();
/// assert!(sample.estimate(sampled as u64).contains(50_000));
///
/// // Finding nobody does not show that there is nobody.
/// assert!(sample.estimate(0).high > 10.0);
/// # Ok::<(), cohortkit_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sample {
    /// The bits of the rate. In this form a sample is `Eq`, and an optional one takes one word.
    rate: NonZeroU64,
}

/// A sample is written as its rate.
#[cfg(feature = "serde")]
impl serde::Serialize for Sample {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.rate())
    }
}

impl Sample {
    /// The version of [`hash`](Self::hash). Stores record it, since another hash picks other users.
    pub const HASH_VERSION: u32 = 1;

    /// The lowest rate: one user in a billion.
    pub const MIN_RATE: f64 = 1e-9;

    /// What every user outside the sample resolves to. A store adds it to no set.
    pub const OUTSIDE: u64 = u64::MAX;

    /// A blank id, which is in no sample below rate 1, and so can stand for those who are left out.
    pub const STAND_IN: Id<'static> = Id::Text(b"");

    /// The sample that holds this share of users. Fails unless the rate is from
    /// [`MIN_RATE`](Self::MIN_RATE) to 1.
    pub fn new(rate: f64) -> Result<Self> {
        match NonZeroU64::new(rate.to_bits()) {
            Some(bits) if (Self::MIN_RATE..=1.0).contains(&rate) => Ok(Self { rate: bits }),
            _ => Err(Error::Invalid(format!(
                "a sample's rate is the share of users to keep, from {} to 1, such as 0.05",
                Self::MIN_RATE
            ))),
        }
    }

    /// Each user's chance of being in the sample.
    #[inline]
    pub fn rate(self) -> f64 {
        f64::from_bits(self.rate.get())
    }

    /// Whether the rate is 1.
    #[inline]
    pub fn keeps_everyone(self) -> bool {
        self.rate() == 1.0
    }

    /// The largest hash of a user who is in the sample.
    #[inline]
    pub fn threshold(self) -> u64 {
        // The conversion saturates, so a rate of 1 admits every hash.
        (self.rate() * ALL_HASHES) as u64
    }

    /// The hash that decides whether a user is sampled, and that a store keeps in place of their id.
    ///
    /// It is unrelated to the hashes that sketches and experiments use.
    #[inline(always)]
    pub fn hash(user: Id) -> u64 {
        match user {
            Id::Integer(integer) => xxh3_64_with_seed(&integer.to_le_bytes(), INTEGER_SEED),
            Id::Uuid(uuid) => xxh3_64_with_seed(&uuid.to_be_bytes(), UUID_SEED),
            Id::Text([]) => u64::MAX,
            Id::Text(text) => xxh3_64_with_seed(text, TEXT_SEED),
        }
    }

    /// Whether a user is in the sample.
    pub fn contains<'a>(self, user: impl Into<Id<'a>>) -> bool {
        Self::hash(user.into()) <= self.threshold()
    }

    /// The positions of the users who are in the sample, in ascending order, and their hashes.
    #[doc(hidden)]
    pub fn select(self, users: &Ids) -> (Vec<usize>, Vec<u64>) {
        let threshold = self.threshold();
        let mut hashes = users.map(Self::hash);
        let positions = (0..hashes.len()).filter(|&row| hashes[row] <= threshold).collect();
        hashes.retain(|&hash| hash <= threshold);
        (positions, hashes)
    }

    /// Maps users to the ids that a store's sets hold. `dictionary` gives an index for the hash of
    /// each user who is in the sample, and the others become [`OUTSIDE`](Self::OUTSIDE).
    #[doc(hidden)]
    pub fn resolve_by(
        self,
        users: &Ids,
        dictionary: impl FnOnce(&[u64]) -> Result<Vec<u32>>,
    ) -> Result<Vec<u64>> {
        let (positions, hashes) = self.select(users);
        let indexes = dictionary(&hashes)?;
        let mut ids = vec![Self::OUTSIDE; users.len()];
        for (position, index) in positions.into_iter().zip(indexes) {
            ids[position] = u64::from(index);
        }
        Ok(ids)
    }

    /// The resolved ids that belong in a set: all but [`OUTSIDE`](Self::OUTSIDE).
    pub fn members(ids: &[u64]) -> Vec<u64> {
        ids.iter().copied().filter(|&id| id != Self::OUTSIDE).collect()
    }

    /// The size of a set, given how many of its users are in the sample.
    pub fn estimate(self, sampled: u64) -> Estimate {
        if self.keeps_everyone() {
            return Estimate::exact(sampled);
        }
        let sampled = sampled as f64;
        let fewer = Estimate::scaled((sampled - CONTINUITY_CORRECTION).max(0.0), self.rate());
        let more = Estimate::scaled(sampled + CONTINUITY_CORRECTION, self.rate());
        Estimate::new(sampled / self.rate(), fewer.low.max(sampled), more.high)
    }

    /// The number of sampled users behind an [`estimate`](Self::estimate), or behind a sum of them.
    pub fn sampled(self, estimate: f64) -> u64 {
        (estimate * self.rate()).round() as u64
    }

    /// The share of a set's users who are in a part of it, given how many of each are in the
    /// sample. There is none if nobody in the set was sampled.
    pub fn share(self, part: u64, whole: u64) -> Option<Estimate> {
        let part = part.min(whole) as f64;
        let whole = whole as f64;
        let correction = if self.keeps_everyone() { 0.0 } else { CONTINUITY_CORRECTION };
        let fewer = Estimate::proportion((part - correction).max(0.0), whole, self.rate())?;
        let more = Estimate::proportion((part + correction).min(whole), whole, self.rate())?;
        // Rounding must not move an end off 0 or 1.
        let low = if part == 0.0 { 0.0 } else { fewer.low };
        let high = if part == whole { 1.0 } else { more.high };
        Some(Estimate::new(part / whole, low, high))
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sample").field("rate", &self.rate()).finish()
    }
}
