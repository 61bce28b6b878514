#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations)]

mod batch;
mod block;
mod cohort;
mod encoding;
mod matrix;

use std::ops::RangeInclusive;

use block::{Block, IDS};
pub use cohortkit_bits::Members;
use cohortkit_bits::{Level, combine_tiles, first_one, last_one, set_range};
use cohortkit_core::exact::SetOperation;
pub use cohortkit_core::{Cohort, Error, Estimate, Matrix, Result, Row};

/// An exact set with a bit for each id. [`Cohort`] adds matrices, batches and encoding.
///
/// ```
/// use cohortkit_bitmap::Bitmap;
///
/// let monday = Bitmap::from([1, 2, 3]);
/// let tuesday: Bitmap = (2..6).collect();
/// assert_eq!(monday.intersection_len(&tuesday), 2);
/// assert_eq!(Vec::from_iter(&monday ^ &tuesday), [1, 4, 5]);
/// ```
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

    /// Adds an id, and says whether it was new. `extend` is faster for many.
    #[inline]
    pub fn insert(&mut self, id: u64) -> bool {
        self.block_mut(Block::key_of(id)).insert(id)
    }

    /// Adds a string of bits, whose first byte's lowest bit stands for the id `first`. Fails unless
    /// that is a multiple of 16,384, and past every member.
    pub fn append_bits(&mut self, first: u64, bits: &[u8]) -> Result<()> {
        let key = Block::key_of(first);
        if !first.is_multiple_of(IDS as u64)
            || first.checked_add(bits.len() as u64 * 8).is_none()
            || self.blocks.last().is_some_and(|last| last.key >= key)
        {
            return Err(Error::Invalid(format!("bits cannot be appended at {first}")));
        }
        let blocks = (key..).zip(bits.chunks(IDS / 8));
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

    /// The lowest member.
    pub fn min(&self) -> Option<u64> {
        let block = self.blocks.first()?;
        Some(block.first_id() + first_one(block.bits.words())? as u64)
    }

    /// The highest member.
    pub fn max(&self) -> Option<u64> {
        let block = self.blocks.last()?;
        Some(block.first_id() + last_one(block.bits.words())? as u64)
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> Members<'_> {
        Members::new(self.len(), self.blocks.iter().map(Block::members))
    }

    /// The size of `self & other`, without building it.
    pub fn intersection_len(&self, other: &Self) -> u64 {
        matrix::count_pair(Level::new(), self, other)
    }

    fn combine(&mut self, operation: SetOperation, other: &Self) {
        let level = Level::new();
        let combine = |mine: &mut Block, theirs: &Block| {
            mine.len = cohortkit_bits::combine(level, operation, &mut mine.bits.0, &theirs.bits.0);
            mine.len > 0
        };
        combine_tiles(operation, &mut self.blocks, &other.blocks, |block| block.key, combine);
    }

    fn fill(&mut self, range: RangeInclusive<u64>) -> u64 {
        let (first, last) = range.into_inner();
        let mut added = 0;
        for key in Block::key_of(first)..=Block::key_of(last) {
            let block = self.block_mut(key);
            let from = first.saturating_sub(block.first_id()) as usize;
            let to = (last - block.first_id()).min(IDS as u64 - 1) as usize;
            let before = block.len;
            set_range(block.bits.words_mut(), from..=to);
            block.recount();
            added += u64::from(block.len - before);
        }
        added
    }

    /// The block of a key. The caller must not leave it empty.
    #[inline]
    fn block_mut(&mut self, key: u64) -> &mut Block {
        match self.position(key) {
            Ok(position) => &mut self.blocks[position],
            Err(position) => self.blocks.insert_mut(position, Block::new(key)),
        }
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
}

cohortkit_core::exact_set_api!(Bitmap);

impl<'a> IntoIterator for &'a Bitmap {
    type Item = u64;
    type IntoIter = Members<'a>;

    fn into_iter(self) -> Members<'a> {
        self.iter()
    }
}

impl IntoIterator for Bitmap {
    type Item = u64;
    type IntoIter = Members<'static>;

    fn into_iter(self) -> Members<'static> {
        Members::new(self.len(), self.blocks.into_iter().map(|block| block.members()))
    }
}
