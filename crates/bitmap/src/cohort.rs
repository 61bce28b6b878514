use cohortkit_core::{Capabilities, Cohort, Estimate, IdSpace, Matrix, Result, Row};
use fearless_simd::{Level, dispatch};

use crate::{
    Bitmap,
    block::{Bits, Block},
    encoding, matrix,
};

impl Cohort for Bitmap {
    const CAPABILITIES: Capabilities = Capabilities::exact("bitmap", IdSpace::Dense);

    fn insert_many(&mut self, ids: &[u64]) {
        self.insert_batch(ids, |_, _| {});
    }

    fn insert_bits(&mut self, words: &[u64]) -> Result<()> {
        let (bytes, mut added) =
            (Vec::from_iter(words.iter().map(|word| word.to_le_bytes())), Self::new());
        added.append_bits(0, bytes.as_flattened())?;
        added.union_with(self)?;
        *self = added;
        Ok(())
    }

    fn count(&self) -> Estimate {
        Estimate::exact(self.len())
    }

    fn union_with(&mut self, other: &Self) -> Result<()> {
        let mut added = Vec::new();
        dispatch!(Level::new(), simd => for theirs in &other.blocks {
            match self.position(theirs.key) {
                Ok(mine) => self.blocks[mine].combine(simd, theirs, #[inline(always)] |a, b| a | b),
                Err(_) => added.push(theirs.clone()),
            }
        });
        self.add_blocks(added);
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

    fn overlap(&self, other: &Self) -> Result<Estimate> {
        Ok(Estimate::exact(matrix::count_pair(Level::new(), self, other)))
    }

    fn overlaps(rows: &[Row<&Self>], columns: &[&Self]) -> Result<Matrix> {
        matrix::count(Level::new(), rows, columns)
    }

    fn intersect_with(&mut self, other: &Self) -> Result<()> {
        dispatch!(Level::new(), simd => for mine in &mut self.blocks {
            match other.block(mine.key) {
                Some(theirs) => mine.combine(simd, theirs, #[inline(always)] |a, b| a & b),
                None => mine.len = 0,
            }
        });
        self.blocks.retain(|block| block.len > 0);
        Ok(())
    }

    fn difference_with(&mut self, other: &Self) -> Result<()> {
        dispatch!(Level::new(), simd => for mine in &mut self.blocks {
            if let Some(theirs) = other.block(mine.key) {
                mine.combine(simd, theirs, #[inline(always)] |a, b| a & !b);
            }
        });
        self.blocks.retain(|block| block.len > 0);
        Ok(())
    }

    fn contains_many(&self, ids: &[u64]) -> Result<Vec<bool>> {
        Ok(ids.iter().map(|&id| self.contains(id)).collect())
    }

    fn test_and_add(&mut self, ids: &[u64]) -> Result<Vec<bool>> {
        let mut are_new = vec![false; ids.len()];
        self.insert_batch(ids, |index, is_new| are_new[index] = is_new);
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
