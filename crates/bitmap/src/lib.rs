#![doc = include_str!("../README.md")]

mod block;
mod cohort;
mod encoding;
mod matrix;

use block::Block;
pub use cohortkit_core::{Cohort, Error, Estimate, Matrix, Result, Row};

/// An exact set with a bit for each id. [`Cohort`] has the batch and set operations.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Bitmap {
    /// Ascending by key; none is empty.
    blocks: Vec<Block>,
}

impl Bitmap {
    /// An empty bitmap, which allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an id, and says whether it was new.
    #[inline]
    pub fn insert(&mut self, id: u64) -> bool {
        let key = Block::key_of(id);
        let position = self.position(key).unwrap_or_else(|position| {
            self.blocks.insert(position, Block::new(key));
            position
        });
        self.blocks[position].insert(id)
    }

    /// Adds a string of bits, whose first byte's lowest bit stands for the id `first`. Fails unless
    /// that is a multiple of 16,384, and past every member.
    pub fn append_bits(&mut self, first: u64, bits: &[u8]) -> Result<()> {
        let key = Block::key_of(first);
        if !first.is_multiple_of(block::IDS as u64)
            || first.checked_add(bits.len() as u64 * 8).is_none()
            || self.blocks.last().is_some_and(|last| last.key >= key)
        {
            return Err(Error::Invalid(format!("bits cannot be appended at {first}")));
        }
        let blocks = (key..).zip(bits.chunks(block::IDS / 8));
        let blocks = blocks.map(|(key, bytes)| Block::from_bytes(key, bytes));
        self.blocks.extend(blocks.filter(|block| block.len > 0));
        Ok(())
    }

    /// Takes an id out, and says whether it was there.
    pub fn remove(&mut self, id: u64) -> bool {
        let Ok(position) = self.position(Block::key_of(id)) else { return false };
        let removed = self.blocks[position].remove(id);
        if self.blocks[position].len == 0 {
            self.blocks.remove(position);
        }
        removed
    }

    /// Whether an id is a member.
    #[inline]
    pub fn contains(&self, id: u64) -> bool {
        self.block(Block::key_of(id)).is_some_and(|block| block.contains(id))
    }

    /// The number of members.
    pub fn len(&self) -> u64 {
        self.blocks.iter().map(|block| u64::from(block.len)).sum()
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.blocks.iter().flat_map(Block::iter)
    }

    #[inline]
    fn block(&self, key: u64) -> Option<&Block> {
        self.position(key).ok().map(|position| &self.blocks[position])
    }

    /// Where a block is, or else where it belongs.
    #[inline]
    fn position(&self, key: u64) -> Result<usize, usize> {
        // With dense ids no block is absent, and the key gives the position.
        let guess = key.wrapping_sub(self.blocks.first().ok_or(0_usize)?.key) as usize;
        match self.blocks.get(guess) {
            Some(block) if block.key == key => Ok(guess),
            _ => self.blocks.binary_search_by_key(&key, |block| block.key),
        }
    }

    /// Adds ids in order, telling `report` each one's position and whether it was new.
    #[inline]
    fn insert_batch(&mut self, ids: &[u64], mut report: impl FnMut(usize, bool)) {
        // A new block far from the list's end waits here, so that scattered ids do not shift the
        // list once each. That distance never shrinks, so no key ends up in both places.
        let mut added = std::collections::BTreeMap::new();
        let mut index = 0;
        loop {
            // While ids fall in blocks that are where their keys say, the list stays in registers.
            let (first, blocks) =
                (self.blocks.first().map_or(0, |block| block.key), &mut self.blocks[..]);
            let is_large = blocks.len() > CACHED_BLOCKS;
            while let Some(&id) = ids.get(index)
                && let Some(block) = blocks.get_mut(Block::key_of(id).wrapping_sub(first) as usize)
                && block.key == Block::key_of(id)
            {
                report(index, block.insert(id));
                index += 1;
                if is_large
                    && let Some(&ahead) = ids.get(index + AHEAD)
                    && let Some(block) =
                        blocks.get(Block::key_of(ahead).wrapping_sub(first) as usize)
                {
                    block.prefetch(ahead);
                }
            }
            let Some(&id) = ids.get(index) else { break };
            let key = Block::key_of(id);
            let block = match self.position(key) {
                Ok(position) => &mut self.blocks[position],
                Err(position) if self.blocks.len() - position < SHIFTS_WORTH_MAKING => {
                    self.blocks.insert_mut(position, Block::new(key))
                }
                Err(_) => added.entry(key).or_insert_with(|| Block::new(key)),
            };
            report(index, block.insert(id));
            index += 1;
        }
        self.add_blocks(added.into_values().collect());
    }

    /// Takes in blocks whose keys are new and ascending.
    fn add_blocks(&mut self, blocks: Vec<Block>) {
        if !blocks.is_empty() {
            self.blocks.extend(blocks);
            self.blocks.sort_by_key(|block| block.key);
        }
    }
}

/// A bitmap with more blocks than this fetches the word of the id that is [`AHEAD`].
const CACHED_BLOCKS: usize = 256;
const AHEAD: usize = 24;

/// Moving this many list entries costs about as much as inserting a block's worth of ids.
const SHIFTS_WORTH_MAKING: usize = 8192;

impl FromIterator<u64> for Bitmap {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        let mut bitmap = Self::new();
        bitmap.insert_many(&Vec::from_iter(ids));
        bitmap
    }
}

impl std::fmt::Debug for Bitmap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Bitmap({} ids in {} blocks)", self.len(), self.blocks.len())
    }
}
