use std::ops::Range;

use cohortkit_core::hints::prefetch;
use fearless_simd::{Level, Simd, dispatch, prelude::*, u64x8};

/// One cache line of bits, which the kernels treat as one vector.
pub type Line = [u64; 8];

pub const LINES: usize = 32;
pub const WORDS: usize = LINES * 8;
pub const IDS: usize = WORDS * 64;

#[derive(Clone, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Bits(pub [Line; LINES]);

impl Bits {
    pub const EMPTY: Self = Self([[0; 8]; LINES]);

    #[inline]
    pub fn words(&self) -> &[u64] {
        self.0.as_flattened()
    }
}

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

    /// From little-endian words. Those that are left out are zero.
    pub fn from_bytes(key: u64, bytes: &[u8]) -> Self {
        let mut block = Self::new(key);
        let (words, (whole, rest)) = (block.bits.0.as_flattened_mut(), bytes.as_chunks());
        if let Some(word) = words.get_mut(whole.len()) {
            *word = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        }
        dispatch!(Level::new(), _ => {
            words.iter_mut().zip(whole).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
            block.len = words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>() as u32;
        });
        block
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
        let word = &mut self.bits.0.as_flattened_mut()[word_of(id)];
        let is_new = std::mem::replace(word, *word | bit_of(id)) & bit_of(id) == 0;
        self.len += u32::from(is_new);
        is_new
    }

    #[inline]
    pub fn prefetch(&self, id: u64) {
        prefetch(&self.bits.words()[word_of(id)]);
    }

    pub fn remove(&mut self, id: u64) -> bool {
        let was_there = self.contains(id);
        self.bits.0.as_flattened_mut()[word_of(id)] &= !bit_of(id);
        self.len -= u32::from(was_there);
        was_there
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.bits.words().iter().enumerate().flat_map(|(index, &word)| {
            let first = self.key * IDS as u64 + index as u64 * 64;
            ones(word).map(move |bit| first + bit as u64)
        })
    }

    /// The lines from the first that has a member to the last.
    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        let used = |line: &Line| line.iter().fold(0, |any, word| any | word) != 0;
        let lines = &self.bits.0;
        lines.iter().position(used).unwrap_or(0)..lines.iter().rposition(used).map_or(0, |i| i + 1)
    }

    /// Replaces each word by `combine` of it and `other`'s, and recounts.
    #[inline(always)]
    pub fn combine<S: Simd>(
        &mut self,
        simd: S,
        other: &Self,
        combine: impl Fn(u64x8<S>, u64x8<S>) -> u64x8<S>,
    ) {
        let mut len = u64x8::splat(simd, 0);
        for (mine, theirs) in self.bits.0.iter_mut().zip(&other.bits.0) {
            let line = combine(load(simd, mine), load(simd, theirs));
            line.store_array(mine);
            len += line.count_ones();
        }
        self.len = len.reduce_sum() as u32;
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, line: &Line) -> u64x8<S> {
    u64x8::load_array_ref(simd, line)
}

/// The positions of a word's set bits, ascending.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

#[inline]
fn word_of(id: u64) -> usize {
    (id / 64 % WORDS as u64) as usize
}

#[inline]
fn bit_of(id: u64) -> u64 {
    1 << (id % 64)
}
