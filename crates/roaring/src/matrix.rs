//! A whole matrix of overlaps, one container key at a time.
//!
//! Cell by cell, each member of a sparse row is looked up once for every column. Cohorts have few
//! or no members in common, so each id can be labelled with its row instead. One pass over each
//! column's members then counts all its cells. Rows that are runs or plain bits are quicker to count
//! cell by cell, and so are the ids that an earlier row has labelled already.

use std::{borrow::Cow, ops::Range};

use cohortkit_bits::Tile;
use cohortkit_core::{Matrix, Result, Row, Shape};

use crate::{
    Roaring,
    container::{Container, Form, IDS},
    pairs::FEW,
};

/// A row's members under one key.
struct TileRow<'a> {
    /// The ids' highest 48 bits.
    key: u64,
    /// The members that have no label of this row, if there are any.
    unlabelled: Option<Cow<'a, Container>>,
    /// The label of its other members, or 0.
    label: u16,
    columns: Range<usize>,
    /// The position of its first cell in the matrix.
    first_cell: usize,
}

impl TileRow<'_> {
    fn array(&self) -> Option<&[u16]> {
        if let Form::Array(array) = &self.unlabelled.as_ref()?.form { Some(array) } else { None }
    }

    /// Whether it is counted much faster against plain bits than against an array or runs.
    fn prefers_bits(&self) -> bool {
        self.unlabelled.as_ref().is_some_and(|it| !matches!(it.form, Form::Runs(_)))
    }
}

pub fn overlaps(rows: &[Row<&Roaring>], columns: &[&Roaring]) -> Result<Matrix> {
    let shape = Shape::new(rows, columns.len())?;
    let mut tile_rows = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let Some(first_cell) = shape.position(index, row.columns.start) else { continue };
        tile_rows.extend(row.set.containers().map(|(key, container)| TileRow {
            key,
            unlabelled: Some(Cow::Borrowed(container)),
            label: 0,
            columns: row.columns.clone(),
            first_cell,
        }));
    }
    tile_rows.sort_by_key(|row| (row.key, row.columns.start));

    let mut counts = shape.filled(0)?;
    let mut containers = vec![None; columns.len()];
    let mut labels = Labels::default();
    let tiles = tile_rows.chunk_by_mut(|a, b| a.key == b.key);
    for rows in tiles.flat_map(|rows| rows.chunks_mut(u16::MAX.into())) {
        let end = rows.iter().map(|row| row.columns.end).max().unwrap_or(0);
        let wanted = rows[0].columns.start..end;
        for column in wanted.clone() {
            containers[column] = columns[column].container(rows[0].key);
        }
        let is_labelled = labels_pay(rows, &containers[wanted.clone()]);
        if is_labelled {
            labels.assign(rows);
        }
        rows.iter_mut().for_each(unpack_many_runs);
        let columns = wanted.map(|column| (column, containers[column]));
        count_tile(rows, columns, is_labelled.then_some(&mut labels), &mut counts);
        // The copies that were made for this tile are not needed again.
        rows.iter_mut().for_each(|row| row.unlabelled = None);
    }
    Ok(shape.with_counts(counts))
}

/// Whether labels take less work than counting cell by cell, in units of one look-up of a bit.
fn labels_pay(rows: &[TileRow], columns: &[Option<&Container>]) -> bool {
    const CLEARING: usize = 4000;
    const STARTING_A_CELL: usize = 10;
    let mut by_cell = 0;
    let mut by_label = CLEARING;
    for (row, array) in rows.iter().filter_map(|row| Some((row, row.array()?))) {
        by_cell += (array.len() + STARTING_A_CELL) * row.columns.len();
        by_label += 2 * array.len() + row.columns.len();
    }
    by_label += columns.iter().flatten().map(|column| 2 * column.len as usize).sum::<usize>();
    by_label < by_cell
}

/// Writes out a row of many runs as plain bits, which cost less in each of its cells.
fn unpack_many_runs(row: &mut TileRow) {
    if let Some(container) = &mut row.unlabelled
        && matches!(&container.form, Form::Runs(runs) if runs.len() > FEW)
    {
        container.to_mut().make_bits();
    }
}

/// Adds one tile's overlaps to the counts. The rows ascend by their first column.
fn count_tile<'a>(
    rows: &[TileRow],
    columns: impl Iterator<Item = (usize, Option<&'a Container>)>,
    mut labels: Option<&mut Labels>,
    counts: &mut [u64],
) {
    let shares_bits = rows.iter().filter(|row| row.prefers_bits()).count() > 1;
    let mut waiting = rows.iter().peekable();
    let mut current: Vec<&TileRow> = Vec::with_capacity(rows.len());
    let mut next_end = usize::MAX;
    for (index, column) in columns {
        if index >= next_end {
            current.retain(|row| index < row.columns.end);
            next_end = current.iter().map(|row| row.columns.end).min().unwrap_or(usize::MAX);
        }
        while let Some(row) = waiting.next_if(|row| row.columns.start <= index) {
            current.push(row);
            next_end = next_end.min(row.columns.end);
            if let Some(labels) = &mut labels {
                // Earlier columns have counted its members too.
                labels.take_count(row.label);
            }
        }
        let Some(column) = column.filter(|_| !current.is_empty()) else { continue };
        if let Some(labels) = &mut labels {
            labels.count_members(column);
        }
        let is_worth_unpacking = shares_bits && column.len as usize > FEW && !column.is_full();
        let mut bits = None;
        for row in &current {
            let labelled = labels.as_mut().map_or(0, |labels| labels.take_count(row.label));
            let others = row.unlabelled.as_ref().map_or(0, |members| {
                if is_worth_unpacking && column.bits().is_none() && row.prefers_bits() {
                    members.count_in(bits.get_or_insert_with(|| column.to_bits()))
                } else {
                    members.intersection_len(column)
                }
            });
            let common = others + if row.label > 0 { labelled } else { 0 };
            counts[row.first_cell + (index - row.columns.start)] += u64::from(common);
        }
    }
}

/// Neighbouring members count in separate lanes, so that an increment seldom waits for the last.
const LANES: usize = 4;

/// The row of each id of a tile, and a counter for each row.
#[derive(Default)]
struct Labels {
    /// Empty until the first tile is labelled. An id that no row has is 0.
    of_id: Vec<u16>,
    counters: Vec<[u32; LANES]>,
    /// Room for a column's members.
    buffer: Vec<u16>,
}

impl Labels {
    /// Labels the members of the rows that are arrays, of which there are at most 65,535.
    fn assign(&mut self, rows: &mut [TileRow]) {
        self.of_id.clear();
        self.of_id.resize(IDS, 0);
        self.counters.resize(rows.len() + 1, [0; LANES]);
        let of_id = &mut self.of_id[..IDS];
        for (row, label) in rows.iter_mut().zip(1..=u16::MAX) {
            let Some(array) = row.array() else { continue };
            let mut taken = Vec::new();
            for &low in array {
                match &mut of_id[usize::from(low)] {
                    free @ 0 => *free = label,
                    _ => taken.push(low),
                }
            }
            let taken = Container::of_array(row.key as u16, taken);
            row.unlabelled = (taken.len > 0).then_some(Cow::Owned(taken));
            row.label = label;
        }
    }

    /// Adds each of a column's members to the counter of its label.
    fn count_members(&mut self, column: &Container) {
        let of_id = &self.of_id[..IDS];
        let counters = &mut self.counters[..];
        let mut add = |lane: usize, low: u16| {
            // The counters of rows that do not want these columns are never read, and may wrap.
            let counter = &mut counters[usize::from(of_id[usize::from(low)])][lane];
            *counter = counter.wrapping_add(1);
        };
        let (groups, rest) = column.members(&mut self.buffer).as_chunks::<LANES>();
        for group in groups {
            group.iter().enumerate().for_each(|(lane, &low)| add(lane, low));
        }
        rest.iter().for_each(|&low| add(0, low));
    }

    /// Returns a label's count, and sets it to zero.
    #[inline]
    fn take_count(&mut self, label: u16) -> u32 {
        std::mem::take(&mut self.counters[usize::from(label)])
            .into_iter()
            .fold(0, u32::wrapping_add)
    }
}
