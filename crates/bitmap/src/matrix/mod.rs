//! The whole-matrix count.
//!
//! The work is cut into tiles, one for each block key that a row has, so every block is read from
//! memory once. A row's full block needs only the columns' stored counts. The tile's other rows go
//! to whichever of two kernels costs less.

mod labelled;
mod listed;
mod pairwise;
#[cfg(test)]
mod tests;
mod transpose;

use std::ops::Range;

use cohortkit_core::{Matrix, Result, Row, Shape};
use fearless_simd::{Level, Simd, dispatch};
use transpose::{GROUP, Transposer};

use crate::{
    Bitmap,
    block::{Block, Line},
};

/// A row's part of a tile.
struct TileRow<'a> {
    block: &'a Block,
    /// The lines of the block that have members.
    span: Range<usize>,
    columns: Range<usize>,
    /// The position of its first cell in the matrix.
    first_cell: usize,
}

impl TileRow<'_> {
    #[inline(always)]
    fn cells<'a>(&self, counts: &'a mut [u64]) -> &'a mut [u64] {
        &mut counts[self.first_cell..][..self.columns.len()]
    }

    /// Adds what it wants of a byte for each of a group of columns that starts at `first`.
    #[inline(always)]
    fn add(&self, first: usize, sums: &Line, counts: &mut [u64]) {
        let (start, end) = (self.columns.start.max(first), self.columns.end.min(first + GROUP));
        if start < end {
            let cells = &mut self.cells(counts)[start - self.columns.start..][..end - start];
            for (cell, &sum) in
                cells.iter_mut().zip(&sums.map(u64::to_le_bytes).as_flattened()[start - first..])
            {
                *cell += u64::from(sum);
            }
        }
    }
}

/// The columns from the first that any of these rows wants to the last.
#[inline(always)]
fn columns_of(rows: &[TileRow]) -> Range<usize> {
    let ranges = rows.iter().map(|row| row.columns.clone());
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

pub fn count(level: Level, rows: &[Row<&Bitmap>], columns: &[&Bitmap]) -> Result<Matrix> {
    count_with(level, rows, columns, |rows| transpose::cost(rows) < pairwise::cost(level, rows))
}

pub fn count_pair(level: Level, a: &Bitmap, b: &Bitmap) -> u64 {
    let (fewer, more) = if a.blocks.len() <= b.blocks.len() { (a, b) } else { (b, a) };
    dispatch!(level, simd => {
        let mut total = 0;
        for a in &fewer.blocks {
            total += match more.block(a.key) {
                None => 0,
                Some(b) if a.is_full() || b.is_full() => a.len.min(b.len).into(),
                Some(b) => pairwise::and_count(simd, [&a.bits.0], &b.bits.0, &b.bits.0)[0],
            };
        }
        total
    })
}

fn count_with(
    level: Level,
    rows: &[Row<&Bitmap>],
    columns: &[&Bitmap],
    transpose: impl Fn(&[TileRow]) -> bool,
) -> Result<Matrix> {
    let shape = Shape::new(rows, columns.len())?;
    let mut tile_rows = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let Some(first_cell) = shape.position(index, row.columns.start) else { continue };
        let part = |block| TileRow { block, span: 0..0, columns: row.columns.clone(), first_cell };
        tile_rows.extend(row.set.blocks.iter().map(part));
    }
    tile_rows.sort_by_key(|row| (row.block.key, !row.block.is_full()));

    let mut counts = shape.filled(0)?;
    let mut column_blocks = vec![None; columns.len()];
    let mut transposer = None;
    let mut next_blocks = Vec::new();
    let mut tiles = tile_rows.chunk_by_mut(|a, b| a.block.key == b.block.key).peekable();
    while let Some(tile) = tiles.next() {
        for column in columns_of(tile) {
            column_blocks[column] = columns[column].block(tile[0].block.key);
        }
        next_blocks.clear();
        if let Some(next) = tiles.peek().filter(|_| transposer.is_some()) {
            let first_group = columns[columns_of(next)].iter().take(GROUP);
            next_blocks.extend(first_group.map(|column| column.block(next[0].block.key)));
        }
        let blocks = (&column_blocks[..], &next_blocks[..]);
        dispatch!(level, simd => {
            count_tile(simd, tile, blocks, &mut counts, &transpose, &mut transposer)
        });
    }
    Ok(shape.with_counts(counts))
}

#[inline(always)]
fn count_tile<S: Simd>(
    simd: S,
    rows: &mut [TileRow],
    (columns, next_tile): (&[Option<&Block>], &[Option<&Block>]),
    counts: &mut [u64],
    transpose: impl Fn(&[TileRow]) -> bool,
    transposer: &mut Option<Transposer>,
) {
    let (full, rows) = rows.split_at_mut(rows.partition_point(|row| row.block.is_full()));
    for row in full {
        for (cell, column) in row.cells(counts).iter_mut().zip(&columns[row.columns.clone()]) {
            *cell += column.map_or(0, |block| u64::from(block.len));
        }
    }
    for row in rows.iter_mut() {
        row.span = row.block.span();
    }
    if transpose(rows) {
        let transposer = transposer.get_or_insert_with(Transposer::new);
        transposer.count(simd, rows, columns, next_tile, counts);
    } else {
        pairwise::count(simd, rows, columns, counts);
    }
}
