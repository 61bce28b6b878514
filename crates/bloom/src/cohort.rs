use cohortkit_core::{Capabilities, Cohort, Error, Estimate, Matrix, Operation, Result, Row};

use crate::{BATCH, Bloom, encoding, find, sizing::Model, stage::Block};

impl Cohort for Bloom {
    const CAPABILITIES: Capabilities = Capabilities::sketch(
        "bloom",
        &[Operation::Membership, Operation::TestAndAdd],
        "ids share its bits, so it cannot tell whose a bit is",
    );

    fn insert_many(&mut self, ids: &[u64]) {
        for ids in ids.chunks(BATCH) {
            self.add(ids, &mut [false; BATCH][..ids.len()]);
        }
    }

    fn count(&self) -> Estimate {
        let counts = self.stages.iter().map(|stage| (stage, stage.count_with(stage)));
        if self.stages_overlap {
            // All that is known is that there are no fewer than in one stage, and no more than in all.
            let (low, high) = counts.fold((0.0, 0.0), |(low, high), (_, count)| {
                (count.low.max(low), count.high + high)
            });
            let high = high / (1.0 - self.error_rate);
            return Estimate::new((low + high) / 2.0, low, high);
        }
        let (mut total, mut admitted) = (Estimate::exact(0), 1.0);
        for (stage, count) in counts {
            // A later stage never saw the ids that an earlier one mistook for its own.
            let mistaken = count.value / admitted - count.value;
            total = total.plus(count).plus(Estimate::normal(mistaken, mistaken.sqrt()));
            if self.stages.len() > 1 {
                let load = count.value / stage.blocks.len() as f64;
                admitted *= 1.0 - Model::new(stage.plan.k).rate_at(load).min(0.5);
            }
        }
        total
    }

    fn union_with(&mut self, other: &Self) -> Result<()> {
        self.check_alike(other)?;
        let either_is_empty = self.is_empty() || other.is_empty();
        self.keys = self.keys.merged(self.is_empty(), other.keys, other.is_empty());
        for theirs in &other.stages {
            let mut alike = self.stages.iter_mut().filter(|mine| mine.plan == theirs.plan);
            if !alike.any(|mine| mine.absorb(theirs)) {
                self.stages.push(theirs.clone());
            }
        }
        self.stages.sort_by_key(|stage| stage.plan.tier);
        self.stages_overlap |= other.stages_overlap || (self.stages.len() > 1 && !either_is_empty);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.stages.iter().map(|stage| stage.blocks.capacity() * size_of::<Block>()).sum()
    }

    fn encode(&self) -> Vec<u8> {
        encoding::encode(self)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::decode(bytes)
    }

    fn union_count(&self, other: &Self) -> Result<Estimate> {
        self.check_alike(other)?;
        match (&self.stages[..], &other.stages[..]) {
            ([a], [b]) if a.plan == b.plan => Ok(a.count_with(b)),
            // One id may be in a different stage of each, and nothing shows that it is the same id.
            _ => Err(Error::TooLarge(format!(
                "a Bloom filter has grown past its capacity of {}, so unions and overlaps cannot be counted",
                self.capacity
            ))),
        }
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        Matrix::by_inclusion_exclusion(rows, columns)
    }

    fn contains_many(&self, ids: &[u64]) -> Result<Vec<bool>> {
        let mut found = vec![false; ids.len()];
        find(&self.stages, ids, &mut found);
        Ok(found)
    }

    fn test_and_add(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        let mut are_new = vec![false; ids.len()];
        self.add(ids, &mut are_new);
        Ok(are_new)
    }
}
