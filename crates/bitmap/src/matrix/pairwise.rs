//! AND and popcount for each cell. Costs cells × lines, so it suits few or narrow rows.

use cohortkit_core::hints::prefetch;
use fearless_simd::{Level, Simd, prelude::*, u64x8};

use super::{TileRow, columns_of, hull};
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
        // A batch pays for the hull of its rows' lines and columns, so those must be alike.
        let area = |row: &TileRow| row.span.len() * row.columns.len();
        let alike =
            batch.iter().map(area).sum::<usize>() * 3 > LINES * columns_of(batch).len() * BATCH * 2;
        match batch.as_array::<BATCH>() {
            Some(batch) if alike => count_rows(simd, batch, columns, counts),
            _ => {
                for row in batch {
                    count_rows(simd, std::array::from_ref(row), columns, counts);
                }
            }
        }
    }
}

#[inline(always)]
fn count_rows<S: Simd, const N: usize>(
    simd: S,
    rows: &[TileRow; N],
    columns: &[Option<&Block>],
    counts: &mut [u64],
) {
    let span = hull(rows.iter().map(|row| &row.span));
    let lines = rows.each_ref().map(|row| &row.block.bits.0[span.clone()]);
    let wanted = columns_of(rows);
    for index in wanted.clone() {
        let Some(column) = columns[index] else { continue };
        let upcoming = columns[(index + AHEAD).min(wanted.end - 1)].unwrap_or(column);
        let common =
            and_count(simd, lines, &column.bits.0[span.clone()], &upcoming.bits.0[span.clone()]);
        for (row, common) in rows.iter().zip(common) {
            if let Some(cell) = row.cells(counts).get_mut(index.wrapping_sub(row.columns.start)) {
                *cell += common;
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
