use cohortkit_core::{Capabilities, Cohort, IdSpace, Matrix, Result, Row};

use crate::{IdSet, encoding, matrix};

impl Cohort for IdSet {
    const CAPABILITIES: Capabilities = Capabilities::exact("set", IdSpace::Any);

    cohortkit_core::exact_cohort_methods!();

    fn insert_many(&mut self, ids: &[u64]) {
        self.0.extend(ids);
    }

    fn bytes(&self) -> usize {
        self.0.allocation_size()
    }

    fn encode(&self) -> Vec<u8> {
        encoding::encode(self)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::decode(bytes)
    }

    fn compact(&mut self) {
        self.0.shrink_to_fit();
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        matrix::overlaps(rows, columns)
    }

    fn test_and_add(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        Ok(ids.iter().map(|&id| self.insert(id)).collect())
    }

    fn remove_many(&mut self, ids: &[u64]) -> Result<()> {
        ids.iter().for_each(|&id| _ = self.remove(id));
        Ok(())
    }

    fn members(&self) -> Result<Vec<u64>> {
        Ok(self.sorted())
    }
}
