use crate::{Capabilities, Estimate, Matrix, Operation, Result, Row, bits, exact::CountSteps};

/// One set of `u64` ids in this process, exact or sketched.
///
/// Inserting is idempotent. A method that fails leaves the cohort as it was. The methods that
/// stand for an [`Operation`] return [`Error::Unsupported`](crate::Error::Unsupported) unless
/// [`CAPABILITIES`](Self::CAPABILITIES) lists it.
///
/// Code that is written against this trait runs on every backend:
///
/// ```
/// use cohortkit_core::{Cohort, Estimate, Result};
///
/// fn retained<C: Cohort>(empty: &C, signed_up: &[u64], active: &[u64]) -> Result<Estimate> {
///     let mut cohort = empty.clone();
///     cohort.insert_many(signed_up);
///     let mut week = empty.clone();
///     week.insert_many(active);
///     cohort.overlap(&week)
/// }
/// ```
pub trait Cohort: Clone + Send + Sync + 'static {
    /// What this structure can do.
    const CAPABILITIES: Capabilities;

    /// A way to count all the sets of a query at once, if the structure has a faster one than
    /// building them in turn.
    #[doc(hidden)]
    const COUNT_STEPS: Option<CountSteps<Self>> = None;

    /// Adds ids, in any order and with any repeats.
    fn insert_many(&mut self, ids: &[u64]);

    /// Adds the position of each bit that is set, counting from the first word's lowest.
    fn insert_bits(&mut self, words: &[u64]) -> Result<()> {
        bits::in_batches(words, |ids| {
            self.insert_many(ids);
            Ok(())
        })
    }

    /// How many distinct ids it holds.
    fn count(&self) -> Estimate;

    /// Adds all of `other`'s members. Fails if the two were built with unlike parameters.
    fn union_with(&mut self, other: &Self) -> Result<()>;

    /// The heap bytes that it holds, by its own reckoning.
    fn bytes(&self) -> usize;

    /// Its versioned, checksummed form for storage; see [`encoding`](crate::encoding).
    fn encode(&self) -> Vec<u8>;

    /// Reads what [`encode`](Self::encode) wrote, in this release or an earlier one.
    fn decode(bytes: &[u8]) -> Result<Self>;

    /// Takes its smallest form, for a set that is unlikely to change soon. No answer changes.
    fn compact(&mut self) {}

    /// How many ids are in either set.
    fn union_count(&self, other: &Self) -> Result<Estimate> {
        if Self::CAPABILITIES.exact && Self::CAPABILITIES.supports(Operation::Intersection) {
            return Ok(self.count().plus(other.count()).minus(self.overlap(other)?));
        }
        let mut union = self.clone();
        union.union_with(other)?;
        Ok(union.count())
    }

    /// How many ids are in both sets. A structure with only a union gets inclusion-exclusion.
    fn overlap(&self, other: &Self) -> Result<Estimate> {
        if !Self::CAPABILITIES.supports(Operation::Intersection) {
            return Ok(Estimate::overlap(self.count(), other.count(), self.union_count(other)?));
        }
        let mut common = self.clone();
        common.intersect_with(other)?;
        Ok(common.count())
    }

    /// The overlap of every row with each column in its range. Backends override this to share
    /// work between cells.
    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        Matrix::pairwise(rows, columns, |set| set, |row, column| row.overlap(column))
    }

    /// Keeps only the members that `other` also has.
    fn intersect_with(&mut self, _other: &Self) -> Result<()> {
        Self::CAPABILITIES.refuse(Operation::Intersection)
    }

    /// Takes out the members that `other` has.
    fn difference_with(&mut self, _other: &Self) -> Result<()> {
        Self::CAPABILITIES.refuse(Operation::Difference)
    }

    /// Whether each id is a member. A sketch may wrongly say yes, but never wrongly no.
    fn contains_many(&self, _ids: &[u64]) -> Result<Vec<bool>> {
        Self::CAPABILITIES.refuse(Operation::Membership)
    }

    /// Adds ids in order, and says of each whether it was new. A sketch may call a new id old,
    /// but never an old one new.
    fn test_and_add(&mut self, _ids: &[u64]) -> Result<Vec<bool>> {
        Self::CAPABILITIES.refuse(Operation::TestAndAdd)
    }

    /// Takes ids out. Those that are not members are ignored.
    fn remove_many(&mut self, _ids: &[u64]) -> Result<()> {
        Self::CAPABILITIES.refuse(Operation::Removal)
    }

    /// The members, in ascending order.
    fn members(&self) -> Result<Vec<u64>> {
        Self::CAPABILITIES.refuse(Operation::Enumeration)
    }
}

/// Adds any number of ids to a cohort, in batches that are large enough to be fast.
pub fn insert_all(cohort: &mut impl Cohort, ids: impl IntoIterator<Item = u64>) {
    const BATCH: usize = 1 << 16;
    let mut ids = ids.into_iter();
    let mut batch = Vec::new();
    loop {
        batch.extend(ids.by_ref().take(BATCH));
        cohort.insert_many(&batch);
        if batch.len() < BATCH {
            return;
        }
        batch.clear();
    }
}
