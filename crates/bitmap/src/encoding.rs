//! Version 1: the number of blocks, then for each, in ascending order, its first id and its 256
//! words. Bit 0 of word 0 is that first id.

use cohortkit_core::{
    Result,
    encoding::{ensure, open, seal},
};

use crate::{
    Bitmap,
    block::{Block, IDS, WORDS},
};

const VERSION: u8 = 1;

pub fn encode(bitmap: &Bitmap) -> Vec<u8> {
    seal::<Bitmap>(VERSION, |out| {
        out.extend((bitmap.blocks.len() as u64).to_le_bytes());
        for block in &bitmap.blocks {
            out.extend(block.first_id().to_le_bytes());
            out.extend(block.bits.words().iter().flat_map(|word| word.to_le_bytes()));
        }
    })
}

pub fn decode(bytes: &[u8]) -> Result<Bitmap> {
    open(bytes, VERSION, |data| {
        let mut blocks = Vec::new();
        for _ in 0..data.u64()? {
            let first = data.u64()?;
            ensure(first.is_multiple_of(IDS as u64), "a block starts between boundaries")?;
            let block = Block::from_bytes(Block::key_of(first), data.take(WORDS * 8)?);
            ensure(block.len > 0, "a block is empty")?;
            blocks.push(block);
        }
        ensure(blocks.is_sorted_by(|a, b| a.key < b.key), "the blocks are out of order")?;
        Ok(Bitmap { blocks })
    })
}

#[cfg(feature = "serde")]
cohortkit_core::serde_as_encoded!(Bitmap);
