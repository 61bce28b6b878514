//! For rows that share out a tile's ids among them, as cohorts do. Each id is labelled with its
//! row, and its word of columns is added to that row's counters, so no row's members are listed.

use cohortkit_core::hints::prefetch;
use fearless_simd::{Simd, prelude::*, u64x8};

use super::{
    TileRow,
    transpose::{Activity, Upcoming, spread, swap_squares},
};
use crate::block::{Bits, IDS, LINES, Line, load};

/// A byte for each of a line's ids: its row's position plus one, or 0. The id in bit `8k + j` of lane
/// `l` has byte `k` of `[j][l]`.
type Labels = [Line; 8];

/// A byte for each column of a group.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Counters(Line);

pub struct Labeller {
    labels: [Labels; LINES],
    counters: [Counters; 256],
    /// Lines in which no row has more members than a byte can count.
    stretch: usize,
}

impl Labeller {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            labels: [[[0; 8]; 8]; LINES],
            counters: [Counters([0; 8]); 256],
            stretch: 1,
        })
    }

    /// Labels the ids, unless the rows do not suit: they must be disjoint, evenly spread, and have
    /// most of the ids.
    #[inline(always)]
    pub fn label<S: Simd>(&mut self, simd: S, rows: &[TileRow]) -> bool {
        let lens = rows.iter().map(|row| row.block.len as usize);
        let (members, most) = (lens.clone().sum::<usize>(), lens.max().unwrap_or(0));
        if rows.len() > 255 || members < IDS * 2 / 3 || most > 200 * LINES {
            return false;
        }
        self.stretch = (200 * LINES / most).min(LINES);
        let mut blocks = [&Bits::EMPTY; 256];
        for (index, row) in rows.iter().enumerate() {
            blocks[index + 1] = &row.block.bits;
            let upcoming = &rows.get(index + 2).unwrap_or(row).block.bits.0;
            for (lines, upcoming) in
                row.block.bits.0.chunks(self.stretch).zip(upcoming.chunks(self.stretch))
            {
                let mut count = u64x8::splat(simd, 0);
                for (line, upcoming) in lines.iter().zip(upcoming) {
                    prefetch(upcoming);
                    count += load(simd, line).count_ones();
                }
                if count.reduce_sum() > u8::MAX.into() {
                    return false;
                }
            }
        }

        let mut labelled = u64x8::splat(simd, 0);
        for (line, labels) in self.labels.iter_mut().enumerate() {
            // One for each bit of the label.
            let mut planes = [u64x8::splat(simd, 0); 8];
            for (high, eight) in blocks.as_chunks::<8>().0[..=rows.len() / 8].iter().enumerate() {
                let mut any = u64x8::splat(simd, 0);
                for (low, block) in eight.iter().enumerate() {
                    let members = load(simd, &block.0[line]);
                    any |= members;
                    add_to_planes(&mut planes[..3], low, members);
                }
                add_to_planes(&mut planes[3..], high, any);
            }
            let mut any = planes[0];
            for plane in planes {
                any |= plane;
            }
            labelled += any.count_ones();
            swap_squares::<S, 1>(&mut planes);
            for (plane, labels) in planes.iter().zip(labels) {
                plane.store_array(labels);
            }
        }
        labelled.reduce_sum() as usize == members
    }

    /// Adds up the group of columns that starts at `first`, for the rows that were labelled.
    #[inline(always)]
    pub fn count<S: Simd>(
        &mut self,
        simd: S,
        rows: &[TileRow],
        (first, activity): (usize, &Activity),
        mut upcoming: Upcoming,
        counts: &mut [u64],
    ) {
        for (labels, lines) in self.labels.chunks(self.stretch).zip(activity.0.chunks(self.stretch))
        {
            self.counters[..=rows.len()].fill(Counters([0; 8]));
            for (labels, words) in labels.iter().zip(lines) {
                for (at, &labels) in labels.as_flattened().iter().enumerate() {
                    upcoming.fetch_line();
                    for byte in 0..8 {
                        let word = words.as_flattened()[byte * 64 + at];
                        let counters = &mut self.counters[(labels >> (byte * 8)) as usize % 256].0;
                        (load(simd, counters) + spread(simd, word)).store_array(counters);
                    }
                }
            }
            for (row, counters) in rows.iter().zip(&self.counters[1..]) {
                row.add(first, &counters.0, counts);
            }
        }
    }
}

#[inline(always)]
fn add_to_planes<S: Simd>(planes: &mut [u64x8<S>], label: usize, members: u64x8<S>) {
    for (bit, plane) in planes.iter_mut().enumerate() {
        if label >> bit & 1 == 1 {
            *plane |= members;
        }
    }
}
