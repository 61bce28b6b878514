//! Turns 64 columns into one word for each id, whose bits are then added up row by row. Costs
//! ids × columns / 64 however many rows there are, so it suits many sparse rows: cohorts whose ids
//! are spread over the whole range.

use std::ops::Range;

use cohortkit_core::hints::prefetch;
use fearless_simd::{Simd, prelude::*, u64x8};

use super::{TileRow, columns_of, labelled::Labeller, listed::Lister};
use crate::block::{Bits, Block, IDS, LINES, Line, load};

/// Columns transposed together: the bits of a word.
pub const GROUP: usize = 64;

/// Roughly the cycles that this kernel would take.
pub fn cost(rows: &[TileRow]) -> usize {
    let row = |row: &TileRow| {
        let (members, groups) = (row.block.len as usize, row.columns.len() / GROUP + 1);
        200 + members * 3 + groups * (40 + members * 2)
    };
    columns_of(rows).len().div_ceil(GROUP) * IDS * 2 + rows.iter().map(row).sum::<usize>()
}

/// For each id of a block, which columns of a group have it. The id in bit `b` of lane `l` of
/// line `i` has the word at `[i][b][l]`, and column `8c + d` is its bit `8d + c`.
#[repr(C, align(64))]
pub struct Activity(pub [[Line; 64]; LINES]);

/// The kernel's working memory, kept from tile to tile.
pub struct Transposer {
    activity: Box<Activity>,
    labeller: Box<Labeller>,
    lister: Lister,
}

impl Transposer {
    pub fn new() -> Self {
        let activity = Box::new(Activity([[[0; 8]; 64]; LINES]));
        Self { activity, labeller: Labeller::new(), lister: Lister::default() }
    }

    #[inline(always)]
    pub fn count<S: Simd>(
        &mut self,
        simd: S,
        rows: &[TileRow],
        columns: &[Option<&Block>],
        next_tile: &[Option<&Block>],
        counts: &mut [u64],
    ) {
        let is_labelled = self.labeller.label(simd, rows);
        if !is_labelled {
            self.lister.list(simd, rows);
        }
        let wanted = columns_of(rows);
        for first in wanted.clone().step_by(GROUP) {
            transpose(simd, &group(columns, first..wanted.end), &mut self.activity);
            let upcoming = match first + GROUP {
                next if next < wanted.end => Upcoming::new(&columns[next..wanted.end]),
                _ => Upcoming::new(next_tile),
            };
            let group = (first, &*self.activity);
            match is_labelled {
                true => self.labeller.count(simd, rows, group, upcoming, counts),
                false => self.lister.count(simd, rows, group, upcoming, counts),
            }
        }
    }
}

/// The first of some columns, in the order in which an [`Activity`] has their bits.
#[inline(always)]
fn group<'a>(columns: &[Option<&'a Block>], wanted: Range<usize>) -> [&'a Bits; GROUP] {
    std::array::from_fn(|bit| {
        let column = columns[wanted.clone()].get(bit % 8 * 8 + bit / 8).copied().flatten();
        column.map_or(&Bits::EMPTY, |block| &block.bits)
    })
}

/// The lines of the group that is transposed next. Counting reads nothing from memory, so it fetches
/// these as it goes, in order, which memory serves faster than 64 blocks at once.
pub struct Upcoming<'a> {
    blocks: [&'a Bits; GROUP],
    fetched: usize,
}

impl<'a> Upcoming<'a> {
    #[inline(always)]
    fn new(columns: &[Option<&'a Block>]) -> Self {
        let bits = |index| columns.get(index).copied().flatten().map(|block: &Block| &*block.bits);
        Self {
            blocks: std::array::from_fn(|index| bits(index).unwrap_or(&Bits::EMPTY)),
            fetched: 0,
        }
    }

    /// Starts to fetch one more line. A call for every eight ids of a block fetches them all.
    #[inline(always)]
    pub fn fetch_line(&mut self) {
        prefetch(&self.blocks[self.fetched / LINES % GROUP].0[self.fetched % LINES]);
        self.fetched += 1;
    }
}

/// A word of an [`Activity`] as a byte for each column, in order.
#[inline(always)]
pub fn spread<S: Simd>(simd: S, word: u64) -> u64x8<S> {
    (u64x8::splat(simd, word) >> u64x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]))
        & 0x0101_0101_0101_0101
}

/// Transposes 64 × 64 bit matrices, one in each vector lane, by swapping ever smaller squares
/// (Hacker's Delight, section 7-3). Three of the six steps fit in registers at a time.
#[inline(always)]
fn transpose<S: Simd>(simd: S, columns: &[&Bits; GROUP], activity: &mut Activity) {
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
pub fn swap_squares<S: Simd, const UNIT: u32>(rows: &mut [u64x8<S>; 8]) {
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
