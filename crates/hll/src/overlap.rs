//! Overlaps of sketches, singly and as a matrix.

use std::cell::OnceCell;

use cohortkit_core::{Cohort, Estimate, Matrix, Result, Row, Shape};
use fearless_simd::Level;

use crate::{Hll, State, joint, planes::Planes};

/// The rows whose planes are held at once. Planes take several times a sketch's own memory, and
/// this many stay in the cache while the columns pass by.
const ROWS_AT_ONCE: usize = 16;

pub fn matrix(rows: &[Row<&Hll>], columns: &[&Hll]) -> Result<Matrix> {
    let shape = Shape::new(rows, columns.len())?;
    let mut cells = shape.filled(Estimate::exact(0))?;
    let column_counts = Vec::from_iter(columns.iter().map(|column| column.count()));
    for (first, group) in (0..).step_by(ROWS_AT_ONCE).zip(rows.chunks(ROWS_AT_ONCE)) {
        let operands = Vec::from_iter(group.iter().map(|row| Operand::new(row.set)));
        let start = group.iter().map(|row| row.columns.start).min().unwrap_or(0);
        let end = group.iter().map(|row| row.columns.end).max().unwrap_or(0);
        for column in start..end {
            let other = Operand::with_count(columns[column], column_counts[column]);
            for (row, operand) in (first..).zip(&operands) {
                if let Some(position) = shape.position(row, column) {
                    cells[position] = operand.overlap(&other)?;
                }
            }
        }
    }
    Ok(shape.with_estimates(cells))
}

/// A sketch, with what every overlap of it needs.
pub struct Operand<'a> {
    sketch: &'a Hll,
    count: Estimate,
    planes: OnceCell<Planes>,
}

impl<'a> Operand<'a> {
    pub fn new(sketch: &'a Hll) -> Self {
        Self::with_count(sketch, sketch.count())
    }

    fn with_count(sketch: &'a Hll, count: Estimate) -> Self {
        Self { sketch, count, planes: OnceCell::new() }
    }

    fn side(&self) -> joint::Side<'_> {
        let planes =
            self.planes.get_or_init(|| Planes::new(Level::new(), &self.sketch.registers()));
        joint::Side { planes, count: self.count.value }
    }

    pub fn overlap(&self, other: &Self) -> Result<Estimate> {
        self.sketch.check_alike(other.sketch)?;
        let overlap = match (&self.sketch.state, &other.sketch.state) {
            _ if self.count.high == 0.0 || other.count.high == 0.0 => Estimate::exact(0),
            (State::Sparse(a), State::Sparse(b)) => a.overlap(b),
            _ => joint::overlap(Level::new(), self.side(), other.side()),
        };
        Ok(overlap.within(self.count, other.count))
    }
}
