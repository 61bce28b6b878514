//! A whole matrix of overlaps in one pass over the columns.
//!
//! Cell by cell, each member of a row is looked up once for every column. Cohorts have no member in
//! common, so each id can be labelled with its row instead. One look-up for each member of each
//! column then finds the cell that it counts in.

use cohortkit_core::{Cohort, Matrix, Result, Row, Shape};
use foldhash::quality::RandomState;
use hashbrown::HashMap;

use crate::IdSet;

pub fn overlaps(rows: &[Row<&IdSet>], columns: &[&IdSet]) -> Result<Matrix> {
    let shape = Shape::new(rows, columns.len())?;
    let labels = labels_pay(rows, columns).then(|| row_of_each_id(rows)).flatten();
    let Some(labels) = labels else {
        return Matrix::pairwise(rows, columns, |set| set, |row, column| row.overlap(column));
    };
    let mut counts = shape.filled(0)?;
    let mut of_row = vec![0; rows.len()];
    for (column, set) in columns.iter().enumerate() {
        set.iter().filter_map(|id| labels.get(&id)).for_each(|&row| of_row[row] += 1);
        for (row, count) in of_row.iter_mut().map(std::mem::take).enumerate() {
            if let Some(position) = shape.position(row, column) {
                counts[position] = count;
            }
        }
    }
    Ok(shape.with_counts(counts))
}

/// Whether labels take less work than counting cell by cell. Their table is larger than any one
/// set, so a look-up in it is reckoned to cost twice as much.
fn labels_pay(rows: &[Row<&IdSet>], columns: &[&IdSet]) -> bool {
    let cells_of = |row: &Row<&IdSet>| -> u64 {
        columns[row.columns.clone()].iter().map(|column| column.len().min(row.set.len())).sum()
    };
    let members = rows.iter().map(|row| row.set).chain(columns.iter().copied()).map(IdSet::len);
    let by_label = 2 * members.sum::<u64>() + (rows.len() * columns.len()) as u64;
    by_label < rows.iter().map(cells_of).sum()
}

/// `None` if two rows have a member in common.
fn row_of_each_id(rows: &[Row<&IdSet>]) -> Option<HashMap<u64, usize, RandomState>> {
    let members: u64 = rows.iter().map(|row| row.set.len()).sum();
    let mut labels = HashMap::default();
    labels.try_reserve(members as usize).ok()?;
    for (position, row) in rows.iter().enumerate() {
        if row.set.iter().any(|id| labels.insert(id, position).is_some()) {
            return None;
        }
    }
    Some(labels)
}
