use std::ops::Range;

pub use cohortkit_bits::{Line, ones};
use cohortkit_bits::{Tile, count, list};
use cohortkit_core::hints::prefetch;
use fearless_simd::{Level, Simd, prelude::*, u64x8};

pub const LINES: usize = 32;
pub const WORDS: usize = LINES * 8;
pub const IDS: usize = WORDS * 64;

pub type Bits = cohortkit_bits::Bits<LINES>;

/// The members that share a key: [`IDS`] consecutive ids.
#[derive(Clone, PartialEq, Eq)]
pub struct Block {
    pub key: u64,
    pub len: u32,
    pub bits: Box<Bits>,
}

impl Block {
    #[inline]
    pub fn key_of(id: u64) -> u64 {
        id / IDS as u64
    }

    pub fn new(key: u64) -> Self {
        Self { key, len: 0, bits: Box::new(Bits::EMPTY) }
    }

    /// From at most a block's words. Those that are left out are zero.
    pub fn from_words(key: u64, words: &[u64]) -> Self {
        let mut block = Self::new(key);
        block.bits.words_mut()[..words.len()].copy_from_slice(words);
        block.recount();
        block
    }

    /// The same from the words' little-endian bytes.
    pub fn from_bytes(key: u64, bytes: &[u8]) -> Self {
        let mut block = Self::new(key);
        let words = block.bits.words_mut();
        let (whole, rest) = bytes.as_chunks();
        if let Some(word) = words.get_mut(whole.len()) {
            *word = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        }
        words.iter_mut().zip(whole).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        block.recount();
        block
    }

    /// The id that its lowest bit stands for.
    #[inline]
    pub fn first_id(&self) -> u64 {
        self.key * IDS as u64
    }

    pub fn recount(&mut self) {
        self.len = count(Level::new(), &self.bits.0);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len as usize == IDS
    }

    #[inline]
    pub fn contains(&self, id: u64) -> bool {
        self.bits.words()[word_of(id)] & bit_of(id) != 0
    }

    #[inline]
    pub fn insert(&mut self, id: u64) -> bool {
        let is_new = self.set_bit(id);
        self.len += u32::from(is_new);
        is_new
    }

    /// Like [`insert`](Self::insert), but the caller must [`recount`](Self::recount).
    #[inline]
    pub fn set_bit(&mut self, id: u64) -> bool {
        let word = &mut self.bits.words_mut()[word_of(id)];
        std::mem::replace(word, *word | bit_of(id)) & bit_of(id) == 0
    }

    #[inline]
    pub fn prefetch(&self, id: u64) {
        prefetch(&self.bits.words()[word_of(id)]);
    }

    pub fn remove(&mut self, id: u64) -> bool {
        let was_there = self.contains(id);
        self.bits.words_mut()[word_of(id)] &= !bit_of(id);
        self.len -= u32::from(was_there);
        was_there
    }

    /// Its first id, and each member's distance from that, ascending.
    pub fn members(&self) -> (u64, Vec<u16>) {
        let mut offsets = Vec::new();
        list(Level::new(), self.bits.words(), self.len as usize, &mut offsets);
        (self.first_id(), offsets)
    }

    /// The lines from the first that has a member to the last.
    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        let used = |line: &Line| line.iter().fold(0, |any, word| any | word) != 0;
        let lines = &self.bits.0;
        lines.iter().position(used).unwrap_or(0)..lines.iter().rposition(used).map_or(0, |i| i + 1)
    }
}

impl Tile<LINES> for Block {
    #[inline]
    fn bits(&self) -> Option<&Bits> {
        Some(&self.bits)
    }

    fn write_bits(&self, words: &mut [u64]) {
        words.iter_mut().zip(self.bits.words()).for_each(|(to, from)| *to |= from);
    }

    #[inline]
    fn used_lines(&self) -> usize {
        LINES
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, line: &Line) -> u64x8<S> {
    u64x8::load_array_ref(simd, line)
}

#[inline]
fn word_of(id: u64) -> usize {
    (id / 64 % WORDS as u64) as usize
}

#[inline]
fn bit_of(id: u64) -> u64 {
    1 << (id % 64)
}
