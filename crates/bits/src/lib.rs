#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations)]

mod kernels;
mod members;
mod tiles;
mod words;

pub use fearless_simd::Level;
pub use kernels::{combine, combine_into, count, count_combined, count_ranges, list};
pub use members::Members;
pub use tiles::{Tile, combine_tiles, count_steps};
pub use words::{first_one, last_one, ones, set_range};

/// One cache line of bits, which the kernels treat as one vector.
pub type Line = [u64; 8];

/// The plain bits of a tile. Bit 0 of word 0 stands for the tile's first id.
#[derive(Debug, Clone, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Bits<const LINES: usize>(pub [Line; LINES]);

impl<const LINES: usize> Bits<LINES> {
    /// A tile with no member.
    pub const EMPTY: Self = Self([[0; 8]; LINES]);

    /// The bits as words.
    #[inline]
    pub fn words(&self) -> &[u64] {
        self.0.as_flattened()
    }

    /// The bits as words that can be changed.
    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64] {
        self.0.as_flattened_mut()
    }
}
