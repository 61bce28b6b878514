//! Turns 64 columns into one word for each id, then adds up the words of each row's members, bit
//! position by bit position. Costs ids × columns / 64 however many rows there are, so it suits
//! many sparse rows: cohorts whose ids are spread over the whole range.

use cohortkit_core::hints::{prefetch, warm};
use fearless_simd::{Simd, mask8x64, prelude::*, u8x64, u64x8};

use super::{TileRow, columns_of};
use crate::block::{Bits, Block, IDS, LINES, Line, WORDS, load, ones};

/// Columns transposed together: the bits of a word.
const GROUP: usize = 64;

/// Roughly the cycles that this kernel would take.
pub fn cost(rows: &[TileRow]) -> usize {
    let row = |row: &TileRow| {
        let (members, groups) = (row.block.len as usize, row.columns.len() / GROUP + 1);
        200 + members * 3 + groups * (40 + members * 2)
    };
    columns_of(rows).len().div_ceil(GROUP) * IDS * 2 + rows.iter().map(row).sum::<usize>()
}

/// For each id of a block, which columns of a group have it. The id in bit `b` of lane `l` of
/// line `i` has the word at `[i][b][l]`.
#[repr(C, align(64))]
struct Activity([[Line; 64]; LINES]);

/// The kernel's working memory, kept from tile to tile.
pub struct Transposer {
    activity: Box<Activity>,
    /// The members of row after row, as positions in `activity`.
    members: Vec<u16>,
}

impl Transposer {
    pub fn new() -> Self {
        Self { activity: Box::new(Activity([[[0; 8]; 64]; LINES])), members: Vec::new() }
    }

    #[inline(always)]
    pub fn count<S: Simd>(
        &mut self,
        simd: S,
        rows: &[TileRow],
        columns: &[Option<&Block>],
        counts: &mut [u64],
    ) {
        self.members.resize(rows.iter().map(|row| row.block.len as usize).sum(), 0);
        let mut unwritten = &mut self.members[..];
        for (index, row) in rows.iter().enumerate() {
            let members;
            (members, unwritten) = unwritten.split_at_mut(row.block.len as usize);
            let upcoming = rows.get(index + 2).unwrap_or(row);
            list_members(simd, &row.block.bits, &upcoming.block.bits, members);
        }

        let wanted = columns_of(rows);
        let group = |first: usize| -> [&Bits; GROUP] {
            let column = |index| columns[..wanted.end].get(first + index).copied().flatten();
            std::array::from_fn(|index| column(index).map_or(&Bits::EMPTY, |block| &block.bits))
        };
        for first in wanted.clone().step_by(GROUP) {
            transpose(simd, &group(first), &mut self.activity);
            let activity = self.activity.0.as_flattened().as_flattened();
            let mut unread = &self.members[..];
            for row in rows {
                let members;
                (members, unread) = unread.split_at(row.block.len as usize);
                let (start, end) =
                    (row.columns.start.max(first), row.columns.end.min(first + GROUP));
                if start >= end {
                    continue;
                }
                let cells = &mut row.cells(counts)[start - row.columns.start..][..end - start];
                for members in members.chunks(u8::MAX.into()) {
                    let sums = add_positions(simd, activity, members);
                    for (cell, &sum) in cells.iter_mut().zip(&sums[start - first..]) {
                        *cell += u64::from(sum);
                    }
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

/// Transposes 64 × 64 bit matrices, one in each vector lane, by swapping ever smaller squares
/// (Hacker's Delight, section 7-3). Three of the six steps fit in registers at a time.
#[inline(always)]
fn transpose<S: Simd>(simd: S, columns: &[&Bits; GROUP], activity: &mut Activity) {
    // Memory serves one block after another faster than 64 at once.
    for column in columns {
        warm(column.words(), (0..WORDS).step_by(8));
    }
    for (line, out) in activity.0.iter_mut().enumerate() {
        let mut vectors = [u64x8::splat(simd, 0); 8];
        for offset in 0..8 {
            for (index, vector) in vectors.iter_mut().enumerate() {
                *vector = load(simd, &columns[index * 8 + offset].0[line]);
            }
            swap_squares::<S, 8>(&mut vectors);
            for (index, vector) in vectors.iter().enumerate() {
                vector.store_array(&mut out[index * 8 + offset]);
            }
        }
        for out in out.as_chunks_mut::<8>().0 {
            for (vector, line) in vectors.iter_mut().zip(out.iter()) {
                *vector = load(simd, line);
            }
            swap_squares::<S, 1>(&mut vectors);
            for (vector, line) in vectors.iter().zip(out) {
                vector.store_array(line);
            }
        }
    }
}

/// The steps for squares of side `4 * UNIT`, `2 * UNIT` and `UNIT`, on rows that are `UNIT` apart.
#[inline(always)]
fn swap_squares<S: Simd, const UNIT: u32>(rows: &mut [u64x8<S>; 8]) {
    swap_step(rows, UNIT, 4, [0, 1, 2, 3]);
    swap_step(rows, UNIT, 2, [0, 1, 4, 5]);
    swap_step(rows, UNIT, 1, [0, 2, 4, 6]);
}

#[inline(always)]
fn swap_step<S: Simd>(rows: &mut [u64x8<S>; 8], unit: u32, gap: usize, uppers: [usize; 4]) {
    let side = unit * gap as u32;
    let low_halves = u64::MAX / ((1 << side) + 1);
    for upper in uppers {
        let changed = ((rows[upper] >> side) ^ rows[upper + gap]) & low_halves;
        rows[upper] ^= changed << side;
        rows[upper + gap] ^= changed;
    }
}

/// For each bit position, how many of these at most 255 members have it set.
#[inline(always)]
fn add_positions<S: Simd>(simd: S, activity: &[u64], members: &[u16]) -> [u8; GROUP] {
    let mut sums = u8x64::splat(simd, 0);
    for &member in members {
        let active = mask8x64::from_bitmask(simd, activity[usize::from(member) % IDS]);
        sums -= active.to_vector().cast_unsigned();
    }
    sums.to_array()
}
