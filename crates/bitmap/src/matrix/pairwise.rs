//! AND and popcount for each cell. Costs cells × lines, so it suits few or narrow rows.

use cohortkit_core::hints::prefetch;
use fearless_simd::{Level, Simd, prelude::*, u64x8};

use super::{TileRow, columns_of};
use crate::block::{Block, LINES, Line, load};

/// Rows that share each load of a column's line.
const BATCH: usize = 4;

/// Columns between the one being fetched and the one being counted.
const AHEAD: usize = 3;

/// Roughly the cycles that this kernel would take.
pub fn cost(level: Level, rows: &[TileRow]) -> usize {
    let line = if has_vector_popcount(level) { 2 } else { 6 };
    rows.iter().map(|row| row.columns.len() * (row.span.len() * line + 6)).sum()
}

fn has_vector_popcount(_level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    return _level.as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[inline(always)]
pub fn count<S: Simd>(simd: S, rows: &[TileRow], columns: &[Option<&Block>], counts: &mut [u64]) {
    for batch in rows.chunks(BATCH) {
        // Counting rows together pays for every line of each, so they must be wide.
        let lines: usize = batch.iter().map(|row| row.span.len()).sum();
        let together = batch.as_array::<BATCH>().filter(|_| lines * 3 > LINES * BATCH * 2);
        let wanted = columns_of(batch);
        for index in wanted.clone() {
            let Some(column) = columns[index] else { continue };
            let upcoming = columns[(index + AHEAD).min(wanted.end - 1)].unwrap_or(column);
            let (column, upcoming) = (&column.bits.0, &upcoming.bits.0);
            let mut common = [0; BATCH];
            if let Some(rows) = together {
                common = and_count(
                    simd,
                    rows.each_ref().map(|row| &row.block.bits.0[..]),
                    column,
                    upcoming,
                );
            } else {
                for (common, TileRow { block, span, .. }) in common.iter_mut().zip(batch) {
                    let [row, column, upcoming] =
                        [&block.bits.0, column, upcoming].map(|lines| &lines[span.clone()]);
                    [*common] = and_count(simd, [row], column, upcoming);
                }
            }
            for (row, common) in batch.iter().zip(common) {
                if let Some(cell) = row.cells(counts).get_mut(index.wrapping_sub(row.columns.start))
                {
                    *cell += common;
                }
            }
        }
    }
}

/// The members that each row shares with `column`, while `upcoming` is fetched. All the slices
/// have one length.
#[inline(always)]
pub fn and_count<S: Simd, const N: usize>(
    simd: S,
    rows: [&[Line]; N],
    column: &[Line],
    upcoming: &[Line],
) -> [u64; N] {
    assert!(upcoming.len() == column.len() && rows.iter().all(|row| row.len() == column.len()));
    let mut sums = [u64x8::splat(simd, 0); N];
    for index in 0..column.len() {
        prefetch(&upcoming[index]);
        let line = load(simd, &column[index]);
        for row in 0..N {
            sums[row] += (load(simd, &rows[row][index]) & line).count_ones();
        }
    }
    let mut totals = [0; N];
    for row in 0..N {
        totals[row] = sums[row].reduce_sum();
    }
    totals
}
