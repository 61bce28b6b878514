//! For any rows: lists each one's members, then adds up their words, bit position by bit position.

use cohortkit_core::hints::prefetch;
use fearless_simd::{Simd, prelude::*, u64x8};

use super::{
    TileRow,
    transpose::{Activity, GROUP, Upcoming, spread},
};
use crate::block::{Bits, IDS, Line, WORDS, load, ones};

#[derive(Default)]
pub struct Lister {
    /// The members of row after row, as positions in an [`Activity`].
    members: Vec<u16>,
}

impl Lister {
    #[inline(always)]
    pub fn list<S: Simd>(&mut self, simd: S, rows: &[TileRow]) {
        self.members.resize(rows.iter().map(|row| row.block.len as usize).sum(), 0);
        let mut unwritten = &mut self.members[..];
        for (index, row) in rows.iter().enumerate() {
            let members;
            (members, unwritten) = unwritten.split_at_mut(row.block.len as usize);
            let upcoming = rows.get(index + 2).unwrap_or(row);
            list_members(simd, &row.block.bits, &upcoming.block.bits, members);
        }
    }

    /// Adds up the group of columns that starts at `first`, for the rows that were listed.
    #[inline(always)]
    pub fn count<S: Simd>(
        &self,
        simd: S,
        rows: &[TileRow],
        (first, activity): (usize, &Activity),
        mut upcoming: Upcoming,
        counts: &mut [u64],
    ) {
        let (activity, mut unread) = (activity.0.as_flattened().as_flattened(), &self.members[..]);
        for row in rows {
            let members;
            (members, unread) = unread.split_at(row.block.len as usize);
            if row.columns.start < first + GROUP && first < row.columns.end {
                for members in members.chunks(u8::MAX.into()) {
                    row.add(first, &add_up(simd, activity, members, &mut upcoming), counts);
                }
            }
        }
    }
}

/// Fills `members` with the position in [`Activity`] of each set bit, in no particular order.
///
/// A loop over each word's bits would mispredict at almost every word. Instead each round takes
/// one bit from every word that still has any, and keeps those that have more.
#[inline(always)]
fn list_members<S: Simd>(simd: S, bits: &Bits, upcoming: &Bits, members: &mut [u16]) {
    let (mut words, mut bases, mut live) = ([0; WORDS], [0; WORDS], 0);
    for (quarter, lines) in bits.0.as_chunks::<8>().0.iter().enumerate() {
        let mut used = 0;
        for (index, line) in lines.iter().enumerate() {
            prefetch(&upcoming.0[quarter * 8 + index]);
            used |= load(simd, line).simd_ne(0).to_bitmask() << (index * 8);
        }
        for word in ones(used) {
            let word = quarter * 64 + word;
            words[live % WORDS] = bits.words()[word % WORDS];
            bases[live % WORDS] = (word / 8 * 512 + word % 8) as u16;
            live += 1;
        }
    }
    let mut unwritten = members;
    while live > 0 {
        let round;
        (round, unwritten) = unwritten.split_at_mut(live);
        live = 0;
        for (index, member) in round.iter_mut().enumerate() {
            let (word, base) = (words[index % WORDS], bases[index % WORDS]);
            *member = base + word.trailing_zeros() as u16 * 8;
            let rest = word & word.wrapping_sub(1);
            (words[live % WORDS], bases[live % WORDS]) = (rest, base);
            live += usize::from(rest != 0);
        }
    }
}

/// A byte for each column of the group: how many of these at most 255 members it has.
#[inline(always)]
fn add_up<S: Simd>(simd: S, activity: &[u64], members: &[u16], upcoming: &mut Upcoming) -> Line {
    let mut sums = u64x8::splat(simd, 0);
    let (fours, rest) = members.as_chunks::<4>();
    for four in fours {
        // Only the rows that want this group are counted, which is about half of the ids.
        upcoming.fetch_line();
        for &member in four {
            sums += spread(simd, activity[usize::from(member) % IDS]);
        }
    }
    for &member in rest {
        sums += spread(simd, activity[usize::from(member) % IDS]);
    }
    sums.to_array()
}
