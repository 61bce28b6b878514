use cohortkit_bits::count_steps;
use cohortkit_core::{
    Capabilities, Cohort, IdSpace, Matrix, Result, Row,
    exact::{CountSteps, SetOperation},
};

use crate::{
    Roaring,
    container::{Container, IDS},
    encoding, high_half, matrix,
    part::{Part, span},
};

impl Cohort for Roaring {
    const CAPABILITIES: Capabilities = Capabilities::exact("roaring", IdSpace::Dense);

    const COUNT_STEPS: Option<CountSteps<Self>> =
        Some(|steps| count_steps(steps, Self::containers));

    cohortkit_core::exact_cohort_methods!();

    fn insert_many(&mut self, ids: &[u64]) {
        let Some(span) = span(ids) else { return };
        let high = high_half(*span.start());
        if high == high_half(*span.end()) {
            return self.part_mut(high).insert_many(ids, span);
        }
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        for ids in ids.chunk_by(|&a, &b| high_half(a) == high_half(b)) {
            self.part_mut(high_half(ids[0])).insert_many(ids, ids[0]..=ids[ids.len() - 1]);
        }
    }

    fn insert_bits(&mut self, words: &[u64]) -> Result<()> {
        const WORDS: usize = IDS / 64;
        for (high, words) in (0..=u32::MAX).zip(words.chunks(WORDS << 16)) {
            let tiles = (0..=u16::MAX).zip(words.chunks(WORDS));
            let used = tiles.filter(|(_, words)| words.iter().any(|&word| word != 0));
            let containers = used.map(|(key, words)| Container::of_words(key, words)).collect();
            let added = Part { containers };
            if !added.is_empty() {
                self.part_mut(high).combine(SetOperation::Union, &added);
            }
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        // The tree's nodes are about half full.
        let tree = 2 * self.upper.len() * size_of::<(u32, Part)>();
        tree + self.parts().map(|(_, part)| part.bytes()).sum::<usize>()
    }

    fn encode(&self) -> Vec<u8> {
        encoding::encode(self)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::decode(bytes)
    }

    fn compact(&mut self) {
        self.lowest.compact();
        self.upper.values_mut().for_each(Part::compact);
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        matrix::overlaps(rows, columns)
    }

    fn test_and_add(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        Ok(match span(ids) {
            Some(span) if high_half(*span.start()) == high_half(*span.end()) => {
                self.part_mut(high_half(*span.start())).test_and_add(ids, span)
            }
            _ => ids.iter().map(|&id| self.insert(id)).collect(),
        })
    }

    fn remove_many(&mut self, ids: &[u64]) -> Result<()> {
        ids.iter().for_each(|&id| _ = self.remove(id));
        Ok(())
    }

    fn members(&self) -> Result<Vec<u64>> {
        Ok(self.iter().collect())
    }
}
