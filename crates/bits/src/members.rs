//! Iteration over a set that is cut into tiles.

use std::{
    fmt,
    iter::{Flatten, FusedIterator},
};

/// The members of a set, in ascending order.
pub struct Members<'a> {
    ids: Flatten<Box<dyn DoubleEndedIterator<Item = TileMembers> + Send + Sync + 'a>>,
    remaining: u64,
}

impl<'a> Members<'a> {
    /// The `len` members of some tiles, each given as its first id and its members' offsets.
    #[doc(hidden)]
    pub fn new(
        len: u64,
        tiles: impl DoubleEndedIterator<Item = (u64, Vec<u16>)> + Send + Sync + 'a,
    ) -> Self {
        let tiles =
            tiles.map(|(first, offsets)| TileMembers { first, offsets: offsets.into_iter() });
        let tiles: Box<dyn DoubleEndedIterator<Item = _> + Send + Sync + 'a> = Box::new(tiles);
        Self { ids: tiles.flatten(), remaining: len }
    }
}

impl Iterator for Members<'_> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        self.remaining = self.remaining.checked_sub(1)?;
        self.ids.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let remaining = usize::try_from(self.remaining).ok();
        (remaining.unwrap_or(usize::MAX), remaining)
    }

    #[inline]
    fn fold<T, F: FnMut(T, u64) -> T>(self, initial: T, step: F) -> T {
        self.ids.fold(initial, step)
    }
}

impl DoubleEndedIterator for Members<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<u64> {
        self.remaining = self.remaining.checked_sub(1)?;
        self.ids.next_back()
    }
}

#[cfg(target_pointer_width = "64")]
impl ExactSizeIterator for Members<'_> {}

impl FusedIterator for Members<'_> {}

impl fmt::Debug for Members<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Members").field("remaining", &self.remaining).finish_non_exhaustive()
    }
}

struct TileMembers {
    first: u64,
    offsets: std::vec::IntoIter<u16>,
}

impl Iterator for TileMembers {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        Some(self.first + u64::from(self.offsets.next()?))
    }
}

impl DoubleEndedIterator for TileMembers {
    #[inline]
    fn next_back(&mut self) -> Option<u64> {
        Some(self.first + u64::from(self.offsets.next_back()?))
    }
}
