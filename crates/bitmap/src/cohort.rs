use cohortkit_bits::count_steps;
use cohortkit_core::{Capabilities, Cohort, IdSpace, Matrix, Result, Row, exact::CountSteps};
use fearless_simd::Level;

use crate::{
    Bitmap,
    block::{Bits, Block, WORDS},
    encoding, matrix,
};

impl Cohort for Bitmap {
    const CAPABILITIES: Capabilities = Capabilities::exact("bitmap", IdSpace::Dense);

    const COUNT_STEPS: Option<CountSteps<Self>> = Some(|steps| {
        count_steps(steps, |set: &Self| set.blocks.iter().map(|block| (block.key, block)))
    });

    cohortkit_core::exact_cohort_methods!();

    fn insert_many(&mut self, ids: &[u64]) {
        self.insert_batch(ids, &mut vec![(); ids.len()], |_| ());
    }

    fn insert_bits(&mut self, words: &[u64]) -> Result<()> {
        let tiles = (0..).zip(words.chunks(WORDS));
        let used = tiles.filter(|(_, words)| words.iter().any(|&word| word != 0));
        let added =
            Self { blocks: used.map(|(key, words)| Block::from_words(key, words)).collect() };
        let earlier = std::mem::replace(self, added);
        *self |= earlier;
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.blocks.capacity() * size_of::<Block>() + self.blocks.len() * size_of::<Bits>()
    }

    fn encode(&self) -> Vec<u8> {
        encoding::encode(self)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        encoding::decode(bytes)
    }

    fn compact(&mut self) {
        self.blocks.shrink_to_fit();
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        matrix::count(Level::new(), rows, columns)
    }

    fn test_and_add(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        let mut are_new = vec![false; ids.len()];
        self.insert_batch(ids, &mut are_new, |is_new| is_new);
        Ok(are_new)
    }

    fn remove_many(&mut self, ids: &[u64]) -> Result<()> {
        for &id in ids {
            if let Ok(position) = self.position(Block::key_of(id)) {
                self.blocks[position].remove(id);
            }
        }
        self.blocks.retain(|block| block.len > 0);
        Ok(())
    }

    fn members(&self) -> Result<Vec<u64>> {
        Ok(self.iter().collect())
    }
}
